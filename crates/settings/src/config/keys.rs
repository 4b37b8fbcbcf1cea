//! What users are told of a module and its keys, and the template of its file. All of it is derived from the schema
//! of the module's struct, so loading the settings uses nothing here.

use std::sync::LazyLock;

use schemars::SchemaGenerator;
use serde_json::Value;

use crate::config::declare::LOCAL_KEYWORD;
use crate::config::files::VERSION;
use crate::config::module::SettingsModule;

/// The schema of each module's struct, in the order of the modules.
static SCHEMAS: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let mut generator = SchemaGenerator::default();
    SettingsModule::ALL.iter().map(|module| (module.declaration().schema)(&mut generator).to_value()).collect()
});

/// The keys of each module, in the order of the modules.
static KEYS: LazyLock<Vec<Vec<SettingKey>>> =
    LazyLock::new(|| SettingsModule::ALL.iter().map(|it| it.derive_keys()).collect());

/// The description of one setting that a module declares: its name, its default, its meaning and its allowed values.
pub struct SettingKey {
    pub name: &'static str,
    /// The default, as a file would write it. It is empty if the setting has none.
    pub default: &'static str,
    /// What the setting means, on one line.
    pub about: String,
    /// The allowed values, if the setting is one of a few words.
    pub words: Vec<&'static str>,
    /// Whether the setting is a yes or a no.
    pub is_flag: bool,
    /// Whether `--set` keeps the value on this machine, unless told otherwise.
    pub is_local: bool,
}

impl SettingKey {
    /// Returns the comment lines that show the key and its default in a module's file.
    pub fn template(&self) -> String {
        format!("\n# {}\n{}\n", self.about, format!("# {}: {}", self.name, self.default).trim_end())
    }
}

impl SettingsModule {
    /// Returns the keys that the module declares, without any that the operator has added.
    pub fn keys(self) -> &'static [SettingKey] {
        &KEYS[self as usize]
    }

    /// Returns what the module is for, on one line.
    pub fn about(self) -> &'static str {
        SCHEMAS[self as usize]["title"].as_str().unwrap_or_default()
    }

    /// Returns the text that the module's file on the board starts as. It sets nothing, so that a later lyx's defaults
    /// reach every key that the operator has left alone.
    pub fn template(self) -> String {
        let about = self.about();
        let keys = self.keys().iter().map(SettingKey::template).collect::<String>();
        format!(
            "# yaml-language-server: $schema=../schemas/{self}.json\n# {about}. The defaults are shown as comments.\n\
             version: {VERSION}\n{keys}\n"
        )
    }

    fn derive_keys(self) -> Vec<SettingKey> {
        let key = |(name, default)| {
            let field = &SCHEMAS[self as usize]["properties"][name];
            SettingKey {
                name,
                default,
                about: field["description"].as_str().unwrap_or_default().replace('\n', " "),
                words: field["enum"].as_array().into_iter().flatten().filter_map(Value::as_str).collect(),
                is_flag: field["type"] == "boolean",
                is_local: field[LOCAL_KEYWORD] == true,
            }
        };
        (self.declaration().defaults)().into_iter().map(key).collect()
    }
}
