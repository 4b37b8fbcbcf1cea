//! The JSON object with which every command and every web route answers: `ok`, any error, and the result's fields.

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::{Error, ErrorCode, Result};

/// The fields of a JSON reply by name, before `ok` and any error are added to them.
pub type JsonFields = Map<String, Value>;

/// Serializes `value` into the fields of a reply. Fails unless it serializes as a JSON object.
pub fn fields(value: impl Serialize) -> Result<JsonFields> {
    match serde_json::to_value(value) {
        Ok(Value::Object(fields)) => Ok(fields),
        _ => Err(Error::new(ErrorCode::BadInput, "the result cannot be written as JSON")
            .hint("use paths that are valid UTF-8")),
    }
}

/// Returns the whole reply: `ok`, then `error`, `code` and `hints` if there is an error, and `fields`.
pub fn build(fields: JsonFields, error: Option<&Error>) -> Value {
    let mut object = Map::from_iter([("ok".to_owned(), json!(error.is_none()))]);
    if let Some(Error { code, message, hints }) = error {
        let parts = [("error", json!(message)), ("code", json!(code)), ("hints", json!(hints))];
        object.extend(parts.map(|(key, value)| (key.to_owned(), value)));
    }
    object.extend(fields);
    object.into()
}
