//! Lists a module's values for `lyx config`. It works while the module's files have faults.

use std::path::PathBuf;

use fabric::Hub;
use formats::yaml::YamlValue;
use serde::Serialize;
use sys::Error;

use crate::config::files::{LayeredValues, ModuleFiles, SettingsFile, SettingsLayer};
use crate::config::module::SettingsModule;

/// What `lyx config` shows of one settings module: its files, the value of each key, and its faults.
#[derive(Debug, Serialize)]
pub struct ModuleDescription {
    /// The module's file on the board. `None` without a hub.
    pub path: Option<PathBuf>,
    /// This machine's file, if there is one.
    pub local_path: Option<PathBuf>,
    /// The user's file for all hubs, if there is one.
    pub user_path: Option<PathBuf>,
    pub settings: Vec<SettingDescription>,
    /// The error that keeps a run from using the module.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<Error>,
}

/// What `lyx config` shows of one setting: its value as text, the layer that the value comes from, and its meaning.
#[derive(Debug, Serialize)]
pub struct SettingDescription {
    pub key: String,
    /// The value as it is written, valid or not. It is empty if the key has none.
    pub value: String,
    pub is_default: bool,
    pub source: SettingsLayer,
    /// What the setting means. It is empty for a key that the operator has added.
    pub about: &'static str,
}

impl SettingsModule {
    /// Describes the module. A file that cannot be read or parsed gives no values, and is named in the fault.
    pub fn describe(self, hub: Option<&Hub>) -> ModuleDescription {
        let files = self.layers().iter().filter_map(|layer| SettingsFile::read(hub, self, *layer).ok()?);
        let parsable_files = files.filter(|file| self.describe_settings(vec![file.clone()]).is_some());
        ModuleDescription {
            path: hub.map(|hub| self.path_in_hub(hub, SettingsLayer::Board)),
            local_path: hub.map(|hub| self.path_in_hub(hub, SettingsLayer::Local)).filter(|path| path.exists()),
            user_path: self.path_in_layer(hub, SettingsLayer::User).filter(|path| path.exists()),
            settings: self.describe_settings(parsable_files.collect()).unwrap_or_default(),
            fault: self.check(hub).err(),
        }
    }

    /// Describes every key by `files`. Returns `None` if one of them cannot be parsed.
    fn describe_settings(self, files: Vec<SettingsFile>) -> Option<Vec<SettingDescription>> {
        let describe_all =
            |values: &LayeredValues<'_>| values.keys.iter().map(|key| self.describe_setting(values, key)).collect();
        let (settings, _faults) = ModuleFiles { module: self, files }.inspect(describe_all).ok()?;
        Some(settings)
    }

    fn describe_setting(self, values: &LayeredValues<'_>, key: &str) -> SettingDescription {
        let source = values.layer_of(key);
        SettingDescription {
            key: key.to_owned(),
            value: values.get(key).and_then(YamlValue::display_text).unwrap_or_default(),
            is_default: source == SettingsLayer::Default,
            source,
            about: self.keys().iter().find(|known| known.name == key).map_or("", |known| &known.about),
        }
    }
}
