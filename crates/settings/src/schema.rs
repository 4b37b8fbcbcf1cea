//! JSON Schemas of the settings modules, by which editors complete and check their files.

use serde_json::{Map, Value, json};

use crate::config::{self, SettingKey, SettingsModule};

/// Returns the JSON Schema of a module's file. It names no types, unlike the schema of the module's struct, since a
/// file may write any value as text, or leave it empty.
pub fn schema_of(module: SettingsModule) -> Value {
    let property = |key: &SettingKey| {
        let mut schema = json!({ "description": key.about });
        if key.is_flag {
            schema["enum"] = json!([true, false, "true", "false", "", null]);
            schema["default"] = json!(key.default.parse::<bool>().ok());
        } else if !key.default.is_empty() {
            schema["default"] = key.default.into();
        }
        if !key.words.is_empty() {
            schema["enum"] = key.words.iter().map(|word| json!(word)).chain([json!(""), json!(null)]).collect();
        }
        (key.name.to_owned(), schema)
    };
    let version = ("version".to_owned(), json!({ "const": config::VERSION }));
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": module.about(),
        "type": "object",
        "properties": Map::from_iter([version].into_iter().chain(module.keys().iter().map(property))),
        "additionalProperties": module.is_open(),
    })
}
