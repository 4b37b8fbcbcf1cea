//! A module's files, and the values that they give over its defaults.

use std::path::PathBuf;
use std::sync::OnceLock;

use fabric::Hub;
use formats::FileFaults;
use formats::yaml::{self, Document, Fields, Value};
use serde::Serialize;
use sys::{Error, ErrorCode, Machine, Result, fs};

use crate::config::{Module, VERSION};

/// The folder of the user's own settings. It is the same for all that a process does.
static USERS_FOLDER: OnceLock<PathBuf> = OnceLock::new();

/// From now on, the settings of this machine's user count in this process.
pub fn use_users_settings(machine: &Machine) {
    if let Some(folder) = machine.folder_from_variable("XDG_CONFIG_HOME", ".config") {
        USERS_FOLDER.get_or_init(|| folder.join("lyx"));
    }
}

impl Module {
    /// Where its file of `scope` would be, if there can be one.
    pub(super) fn place_of(self, hub: Option<&Hub>, scope: Scope) -> Option<PathBuf> {
        match scope {
            Scope::User => Some(USERS_FOLDER.get()?.join(format!("{self}.yaml"))),
            Scope::Local | Scope::Board => Some(self.file(hub?, scope)),
            Scope::Default => None,
        }
    }
}

/// Where a value comes from. The first that has one wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Scope {
    /// This machine's file, which is outside the weft.
    Local,
    Board,
    /// The user's own file, for all their hubs.
    User,
    Default,
}

#[derive(Clone)]
pub(super) struct File {
    pub scope: Scope,
    pub path: PathBuf,
    pub text: String,
}

#[derive(Clone)]
pub(super) struct Source {
    pub module: Module,
    pub files: Vec<File>,
}

pub(super) struct Values<'a> {
    layers: Vec<(Scope, Fields<'a>)>,
    /// The module's own, and then any that the operator has added.
    pub keys: Vec<&'a str>,
}

impl Values<'_> {
    pub fn read<'a, T>(&'a self, key: &str, parse: impl Fn(&Value<'a>) -> Option<T>) -> Option<T> {
        parse(self.layers.iter().find_map(|(_, fields)| fields.get(key))?)
    }

    pub fn text(&self, key: &str) -> Option<String> {
        self.read(key, Value::text).map(String::from)
    }

    pub fn scope_of(&self, key: &str) -> Scope {
        self.layers.iter().find(|(_, fields)| fields.get(key).is_some()).map_or(Scope::Default, |(scope, _)| *scope)
    }
}

impl File {
    /// `None` if there is no such file.
    pub fn read(hub: Option<&Hub>, module: Module, scope: Scope) -> Result<Option<Self>> {
        let path = module.place_of(hub, scope).filter(|path| fs::occupied(path));
        path.map(|path| Ok(Self { scope, text: fs::read_text(&path)?, path })).transpose()
    }

    pub fn parse(&self) -> Result<Document, FileFaults> {
        Document::parse(&self.path.to_string_lossy(), &self.text)
    }
}

impl Source {
    pub fn read(hub: Option<&Hub>, module: Module) -> Result<Self> {
        let files = module.scopes().iter().filter_map(|scope| File::read(hub, module, *scope).transpose());
        Ok(Self { module, files: files.collect::<Result<_>>()? })
    }

    pub fn defaults(module: Module) -> Self {
        Self { module, files: Vec::new() }
    }

    pub fn parse<T>(&self, build: impl Fn(&Values<'_>) -> Option<T>) -> Result<T> {
        let (built, faults) = self.parse_as_it_is(build)?;
        faults.into_result(built).map_err(|faults| self.broken(faults))
    }

    /// Fails only where a file is no YAML, or a newer lyx's.
    pub fn parse_as_it_is<T>(&self, build: impl Fn(&Values<'_>) -> Option<T>) -> Result<(Option<T>, FileFaults)> {
        let text = self.module.keys().iter().map(|key| format!("{}: {}\n", key.name, key.default)).collect();
        let defaults = File { scope: Scope::Default, path: PathBuf::new(), text };
        let files: Vec<&File> = self.files.iter().chain([&defaults]).collect();
        let documents = files.iter().map(|file| file.parse()).collect::<Result<Vec<_>, _>>();
        let documents = documents.map_err(|faults| self.broken(faults))?;

        let mut keys: Vec<&str> = self.module.keys().iter().map(|key| key.name).collect();
        for key in documents.iter().flat_map(|document| document.root().keys()).filter(|_| self.module.is_open()) {
            if !keys.iter().chain(&["version"]).any(|known| yaml::same_word(known, key)) {
                keys.push(key);
            }
        }
        let names = [&keys[..], &["version"]].concat();
        let mut layers = Vec::new();
        for (file, document) in files.iter().zip(&documents) {
            let fields = document.root().fields(&names);
            fields.check_version(VERSION).map_err(|found| sys::stored::newer_format(&file.path, found, VERSION))?;
            layers.push((file.scope, fields));
        }
        let built = build(&Values { layers, keys });
        Ok((built, FileFaults(documents.iter().flat_map(|document| document.faults().0).collect())))
    }

    pub fn broken(&self, faults: FileFaults) -> Error {
        let is_at_fault = |file: &&File| faults.0.iter().any(|fault| file.path.as_os_str() == fault.file.as_str());
        let flag = match self.files.iter().find(is_at_fault).map(|file| file.scope) {
            Some(Scope::Local) => " --local",
            Some(Scope::User) => " --user",
            _ => "",
        };
        let hint = format!("lyx config edit {}{flag}, or delete the file to get the defaults back", self.module);
        faults.into_error(ErrorCode::BadConfig).hint(hint)
    }
}
