//! The JSON Schema of a recipe, by which editors complete and check one.

use serde_json::{Map, Value, json};

use crate::engine::ROW_KEYS;
use crate::parse::{BOUNCE_LIMIT, ROW_LIMIT, VERSION};
use crate::{ConfiguredEngine, EngineType, Key, Recipe, ValueType};

const DRAFT: &str = "http://json-schema.org/draft-07/schema#";

impl<E: ConfiguredEngine> Recipe<E> {
    pub fn schema() -> Value {
        let by_engine = |engine: &EngineType<E>| {
            let mut then = json!({ "properties": { "config": mapping::<E>(engine.keys) } });
            if engine.keys.iter().any(|field| field.is_required) {
                then["required"] = json!(["config"]);
            }
            json!({ "if": { "properties": { "engine": { "const": engine.name } }, "required": ["engine"] }, "then": then })
        };
        let mut row = mapping::<E>(ROW_KEYS);
        row["allOf"] = E::TYPES.iter().map(by_engine).collect();
        json!({
            "$schema": DRAFT,
            "title": "A recipe of lyx",
            "type": "object",
            "properties": {
                "version": { "const": VERSION },
                "name": { "type": "string" },
                "description": { "type": "string", "description": "What it is for. A model goes by this under --recipe auto." },
                "rows": { "type": "array", "description": "The first is the entry.", "minItems": 1, "maxItems": ROW_LIMIT, "items": row },
            },
            "required": ["rows"],
            "additionalProperties": false,
        })
    }
}

fn mapping<E: ConfiguredEngine>(fields: &[Key]) -> Value {
    let property = |field: &Key| {
        let mut schema = match field.value {
            // `run: true` is a command.
            ValueType::Text => json!({ "type": ["string", "number", "boolean"] }),
            ValueType::Texts => json!({ "type": ["string", "array"] }),
            ValueType::Flag => json!({ "type": "boolean" }),
            ValueType::Count => json!({ "type": "integer", "minimum": 0, "maximum": BOUNCE_LIMIT }),
            ValueType::Fraction => json!({ "type": "number", "minimum": 0, "maximum": 1 }),
            ValueType::Mapping => json!({ "type": "object" }),
            ValueType::EngineName => json!({ "enum": Vec::from_iter(E::TYPES.iter().map(|engine| engine.name)) }),
            ValueType::OneOf(words) => json!({ "enum": words }),
        };
        schema["description"] = field.about.into();
        (field.name.to_owned(), schema)
    };
    let required: Vec<&str> = fields.iter().filter(|field| field.is_required).map(|field| field.name).collect();
    let properties: Map<_, _> = fields.iter().map(property).collect();
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}
