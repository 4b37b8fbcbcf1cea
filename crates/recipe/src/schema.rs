//! The JSON Schema of a recipe, by which editors complete and check one.

use serde_json::{Map, Value, json};

use crate::engine::ROW_KEYS;
use crate::parse::{BOUNCE_LIMIT, ROW_LIMIT, VERSION};
use crate::{ConfiguredEngine, EngineType, Recipe, RecipeKey, RecipeValueType};

const DRAFT: &str = "http://json-schema.org/draft-07/schema#";

impl<E: ConfiguredEngine> Recipe<E> {
    /// Returns the JSON Schema of a recipe file, with the `config` keys of every engine.
    pub fn schema() -> Value {
        let by_engine = |engine: &EngineType<E>| {
            let mut then = json!({ "properties": { "config": mapping_schema::<E>(engine.keys) } });
            if engine.keys.iter().any(|field| field.is_required) {
                then["required"] = json!(["config"]);
            }
            json!({ "if": { "properties": { "engine": { "const": engine.name } }, "required": ["engine"] }, "then": then })
        };
        let mut row = mapping_schema::<E>(ROW_KEYS);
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

/// Returns the schema of a YAML mapping that may have just these keys.
fn mapping_schema<E: ConfiguredEngine>(fields: &[RecipeKey]) -> Value {
    let property = |field: &RecipeKey| {
        let mut schema = match field.value {
            // `run: true` is a command.
            RecipeValueType::Text => json!({ "type": ["string", "number", "boolean"] }),
            RecipeValueType::Texts => json!({ "type": ["string", "array"] }),
            RecipeValueType::Flag => json!({ "type": "boolean" }),
            RecipeValueType::Count => json!({ "type": "integer", "minimum": 0, "maximum": BOUNCE_LIMIT }),
            RecipeValueType::Fraction => json!({ "type": "number", "minimum": 0, "maximum": 1 }),
            RecipeValueType::Mapping => json!({ "type": "object" }),
            RecipeValueType::EngineName => json!({ "enum": Vec::from_iter(E::TYPES.iter().map(|engine| engine.name)) }),
            RecipeValueType::OneOf(words) => json!({ "enum": words }),
        };
        schema["description"] = field.description.into();
        (field.name.to_owned(), schema)
    };
    let required: Vec<&str> = fields.iter().filter(|field| field.is_required).map(|field| field.name).collect();
    let properties: Map<_, _> = fields.iter().map(property).collect();
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}
