//! Where a module's files lie, and how their values are layered over its defaults.

use std::path::PathBuf;
use std::sync::OnceLock;

use fabric::Hub;
use formats::FileFaults;
use formats::yaml::{self, YamlDocument, YamlEntry, YamlMapping, YamlValue};
use serde::Serialize;
use sys::{Error, ErrorCode, Machine, Result, fs};

use crate::config::declare::SettingsStruct;
use crate::config::module::SettingsModule;

/// The version of the format of the settings files.
pub const VERSION: u32 = 1;

/// The folder of the user's own settings. It is the same for all that a process does.
static USERS_FOLDER: OnceLock<PathBuf> = OnceLock::new();

/// Makes this process read the user's own settings too. Without this call, only a hub's files count.
pub fn use_users_settings(machine: &Machine) {
    if let Some(folder) = machine.folder_from_variable("XDG_CONFIG_HOME", ".config") {
        USERS_FOLDER.get_or_init(|| folder.join("lyx"));
    }
}

/// One of the layers that a setting's value can come from. The first layer that has a value wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum SettingsLayer {
    /// The hub's file for this machine, which is outside the weft.
    Local,
    /// The hub's file on the board, which all machines share.
    Board,
    /// The user's own file, for all their hubs.
    User,
    /// The defaults that lyx ships.
    Default,
}

impl SettingsModule {
    /// Returns the path of the module's file, from the top of the board or of the hub's local folder.
    pub fn relative_path(self) -> String {
        format!("config/{self}.yaml")
    }

    /// Returns the path of the module's file in `hub`: the local one for that layer, and otherwise the board's.
    pub(super) fn path_in_hub(self, hub: &Hub, layer: SettingsLayer) -> PathBuf {
        if layer == SettingsLayer::Local { hub.local_folder() } else { hub.board_folder() }.join(self.relative_path())
    }

    /// Returns the path of the module's file in `layer`, or `None` if there is no folder for one.
    pub(super) fn path_in_layer(self, hub: Option<&Hub>, layer: SettingsLayer) -> Option<PathBuf> {
        match layer {
            SettingsLayer::User => Some(USERS_FOLDER.get()?.join(format!("{self}.yaml"))),
            SettingsLayer::Local | SettingsLayer::Board => Some(self.path_in_hub(hub?, layer)),
            SettingsLayer::Default => None,
        }
    }

    /// Returns the layers in which the module can have a file, the strongest first. No machine may override what the
    /// board says of a change's risk or its approval.
    pub(super) fn layers(self) -> &'static [SettingsLayer] {
        if matches!(self, Self::Risk | Self::Approval) {
            &[SettingsLayer::Board, SettingsLayer::User]
        } else {
            &[SettingsLayer::Local, SettingsLayer::Board, SettingsLayer::User]
        }
    }

    /// Fails with all faults of the module's files.
    pub fn check(self, hub: Option<&Hub>) -> Result<()> {
        ModuleFiles::read(hub, self)?.check()
    }

    /// Fails with the faults of every module.
    pub fn check_all(hub: Option<&Hub>) -> Result<()> {
        let join = |all: Error, more: Error| Error {
            message: format!("{all}\n{more}"),
            hints: [all.hints, more.hints].concat(),
            code: all.code,
        };
        Self::ALL.iter().filter_map(|module| module.check(hub).err()).reduce(join).map_or(Ok(()), Err)
    }
}

/// The path and the text of one module's YAML file in one layer.
#[derive(Clone)]
pub(super) struct SettingsFile {
    pub layer: SettingsLayer,
    pub path: PathBuf,
    pub text: String,
}

impl SettingsFile {
    /// Returns `None` if there is no such file.
    pub fn read(hub: Option<&Hub>, module: SettingsModule, layer: SettingsLayer) -> Result<Option<Self>> {
        let path = module.path_in_layer(hub, layer).filter(|path| fs::occupied(path));
        path.map(|path| Ok(Self { layer, text: fs::read_text(&path)?, path })).transpose()
    }

    /// Writes out a module's defaults as the file of the weakest layer.
    fn of_defaults(defaults: &[(&str, &str)]) -> Self {
        let defaults = defaults.iter().filter(|(_, default)| !default.is_empty());
        let text = defaults.map(|(key, default)| format!("{key}: {default}\n")).collect();
        Self { layer: SettingsLayer::Default, path: PathBuf::new(), text }
    }

    fn parse(&self) -> Result<YamlDocument, FileFaults> {
        YamlDocument::parse(&self.path.to_string_lossy(), &self.text)
    }
}

/// The parsed files of one module and its defaults, in which a key has the value of the strongest layer that sets it.
pub(super) struct LayeredValues<'a> {
    layers: Vec<(SettingsLayer, YamlMapping<'a>)>,
    /// The keys that the module declares, and then any that the operator has added.
    pub keys: Vec<&'a str>,
}

impl<'a> LayeredValues<'a> {
    /// Returns the value of `key`, unless it is left out or empty in every layer.
    pub fn get(&self, key: &str) -> Option<&YamlValue<'a>> {
        self.layers.iter().find_map(|(_, fields)| fields.get(key))
    }

    /// Returns the layer that gives `key` its value.
    pub fn layer_of(&self, key: &str) -> SettingsLayer {
        self.layers
            .iter()
            .find(|(_, fields)| fields.get(key).is_some())
            .map_or(SettingsLayer::Default, |(layer, _)| *layer)
    }

    /// Returns each key that has a value, with that value.
    fn entries(&self) -> Vec<YamlEntry<'_>> {
        self.keys.iter().filter_map(|key| Some((*key, self.get(key)?))).collect()
    }
}

/// The files of one settings module, the strongest layer first.
#[derive(Clone)]
pub(super) struct ModuleFiles {
    pub module: SettingsModule,
    pub files: Vec<SettingsFile>,
}

impl ModuleFiles {
    /// Reads those of the module's files that exist.
    pub fn read(hub: Option<&Hub>, module: SettingsModule) -> Result<Self> {
        let files = module.layers().iter().filter_map(|layer| SettingsFile::read(hub, module, *layer).transpose());
        Ok(Self { module, files: files.collect::<Result<_>>()? })
    }

    /// Returns no files, so that every key has its default.
    pub fn none(module: SettingsModule) -> Self {
        Self { module, files: Vec::new() }
    }

    /// Reads the values into `T`, which must be the module's struct. Fails with all faults of the files.
    pub fn deserialize<T: SettingsStruct>(&self) -> Result<T> {
        self.read_entries(T::read)
    }

    /// Fails with all faults of the files.
    pub fn check(&self) -> Result<()> {
        self.read_entries(self.module.declaration().check)
    }

    fn read_entries<T>(&self, read: fn(&[YamlEntry<'_>]) -> Option<T>) -> Result<T> {
        let (settings, faults) = self.inspect(|values| read(&values.entries()))?;
        faults.into_result(settings).map_err(|faults| self.error_for(faults))
    }

    /// Parses the files, and returns what `look` makes of their values, with the faults that were noted. Fails only if
    /// a file is not YAML, or has a newer version than this lyx knows.
    pub fn inspect<T>(&self, look: impl FnOnce(&LayeredValues<'_>) -> T) -> Result<(T, FileFaults)> {
        let defaults = (self.module.declaration().defaults)();
        let defaults_file = SettingsFile::of_defaults(&defaults);
        let files: Vec<&SettingsFile> = self.files.iter().chain([&defaults_file]).collect();
        let documents = files.iter().map(|file| file.parse()).collect::<Result<Vec<_>, _>>();
        let documents = documents.map_err(|faults| self.error_for(faults))?;

        let mut keys: Vec<&str> = defaults.iter().map(|(key, _)| *key).collect();
        if self.module.is_open() {
            for key in documents.iter().flat_map(|document| document.root().keys()) {
                if !keys.iter().chain(&["version"]).any(|known| yaml::same_word(known, key)) {
                    keys.push(key);
                }
            }
        }
        let allowed_keys = [&keys[..], &["version"]].concat();
        let mut layers = Vec::new();
        for (file, document) in files.iter().zip(&documents) {
            let fields = document.root().fields(&allowed_keys);
            fields.check_version(VERSION).map_err(|found| sys::stored::newer_format(&file.path, found, VERSION))?;
            layers.push((file.layer, fields));
        }
        let seen = look(&LayeredValues { layers, keys });
        Ok((seen, FileFaults(documents.iter().flat_map(|document| document.faults().0).collect())))
    }

    /// Turns `faults` into an error, whose hint says how to edit the strongest file that has one.
    pub fn error_for(&self, faults: FileFaults) -> Error {
        let has_fault = |file: &&SettingsFile| faults.0.iter().any(|it| file.path.as_os_str() == it.file.as_str());
        let flag = match self.files.iter().find(has_fault).map(|file| file.layer) {
            Some(SettingsLayer::Local) => " --local",
            Some(SettingsLayer::User) => " --user",
            _ => "",
        };
        let hint = format!("lyx config edit {}{flag}, or delete the file to get the defaults back", self.module);
        faults.into_error(ErrorCode::BadConfig).hint(hint)
    }
}
