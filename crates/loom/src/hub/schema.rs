//! JSON Schemas of the recipe and of each config module, by which editors complete and check those files.

use serde_json::{Map, Value, json};
use strum::VariantArray;
use sys::fs::Files;

use crate::config::{self, Key, Module};
use crate::recipe::engine::{self, Engine, Field, Shape};
use crate::recipe::{self, BOUNCE_LIMIT, ROW_LIMIT};

const DRAFT: &str = "http://json-schema.org/draft-07/schema#";

/// By their files' names.
pub fn all() -> Files {
    let modules = Module::ALL.iter().map(|module| (module.to_string(), of_module(*module)));
    let file = |(name, schema): (String, Value)| (format!("{name}.json"), format!("{schema:#}\n").into_bytes());
    modules.chain([("recipe".to_owned(), of_recipe())]).map(file).collect()
}

fn of_recipe() -> Value {
    let by_engine = |engine: &Engine| {
        let mut then = json!({ "properties": { "config": mapping(engine.fields()) } });
        if engine.fields().iter().any(|field| field.is_required) {
            then["required"] = json!(["config"]);
        }
        json!({ "if": { "properties": { "engine": { "const": engine.to_string() } }, "required": ["engine"] }, "then": then })
    };
    let mut row = mapping(engine::ROW);
    row["allOf"] = Engine::VARIANTS.iter().map(by_engine).collect();
    json!({
        "$schema": DRAFT,
        "title": "A recipe of lyx",
        "type": "object",
        "properties": {
            "version": { "const": recipe::VERSION },
            "name": { "type": "string" },
            "description": { "type": "string", "description": "What it is for. A model goes by this under --recipe auto." },
            "rows": { "type": "array", "description": "The first is the entry.", "minItems": 1, "maxItems": ROW_LIMIT, "items": row },
        },
        "required": ["rows"],
        "additionalProperties": false,
    })
}

fn mapping(fields: &[Field]) -> Value {
    let property = |field: &Field| {
        let mut schema = match field.shape {
            // `run: true` is a command.
            Shape::Text => json!({ "type": ["string", "number", "boolean"] }),
            Shape::Texts => json!({ "type": ["string", "array"] }),
            Shape::Flag => json!({ "type": "boolean" }),
            Shape::Count => json!({ "type": "integer", "minimum": 0, "maximum": BOUNCE_LIMIT }),
            Shape::Fraction => json!({ "type": "number", "minimum": 0, "maximum": 1 }),
            Shape::Mapping => json!({ "type": "object" }),
            Shape::OneOf(words) => json!({ "enum": words }),
        };
        schema["description"] = field.about.into();
        (field.name.to_owned(), schema)
    };
    let required: Vec<&str> = fields.iter().filter(|field| field.is_required).map(|field| field.name).collect();
    let properties: Map<_, _> = fields.iter().map(property).collect();
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

fn of_module(module: Module) -> Value {
    let property = |key: &Key| {
        let mut schema = json!({ "description": key.about });
        if let Ok(default) = key.default.parse::<bool>() {
            schema["enum"] = json!([true, false, "true", "false", "", null]);
            schema["default"] = default.into();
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
        "$schema": DRAFT,
        "title": module.about(),
        "type": "object",
        "properties": Map::from_iter([version].into_iter().chain(module.keys().iter().map(property))),
        "additionalProperties": module.is_open(),
    })
}
