//! One call of a tool, with its arguments checked.

use std::path::Path;

use fabric::{FolderContext, Hub};
use records::RecordStoreWriter;
use serde_json::{Value, json};
use sys::envelope::JsonFields;
use sys::{Error, ErrorCode, Interrupt, Machine, Result};

/// The actor of OKF that a tool's changes are by.
pub(crate) const ACTOR: &str = "process:mcp";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shape {
    /// Text that must be given.
    Needed,
    Text,
    Texts,
    Flag,
}

/// One call of a tool: its checked arguments, and the checkout that it is about.
pub(crate) struct Call<'a> {
    pub machine: &'a Machine,
    pub place: FolderContext,
    pub interrupt: &'a Interrupt,
    arguments: JsonFields,
}

impl Shape {
    pub fn schema(self) -> Value {
        match self {
            Self::Needed | Self::Text => json!({ "type": "string" }),
            Self::Texts => json!({ "type": "array", "items": { "type": "string" } }),
            Self::Flag => json!({ "type": "boolean" }),
        }
    }

    fn fits(self, value: &Value) -> bool {
        let is_text = |value: &Value| {
            value.as_str().is_some_and(|it| !it.contains('\0') && it.len() as u64 <= sys::fs::TEXT_LIMIT)
        };
        match self {
            Self::Needed => is_text(value),
            _ if value.is_null() => true,
            Self::Text => is_text(value),
            Self::Texts => value.as_array().is_some_and(|items| items.iter().all(is_text)),
            Self::Flag => value.is_boolean(),
        }
    }

    fn in_words(self) -> &'static str {
        match self {
            Self::Needed | Self::Text => "a string of up to 2 MiB",
            Self::Texts => "an array of strings",
            Self::Flag => "true or false",
        }
    }
}

impl<'a> Call<'a> {
    /// Fails unless `arguments` fit `expected`, the tool's names and shapes.
    pub fn new(
        machine: &'a Machine,
        folder: &Path,
        expected: &[(&str, Shape)],
        arguments: JsonFields,
        interrupt: &'a Interrupt,
    ) -> Result<Self> {
        let names = expected.iter().map(|(name, _)| *name);
        let refuse = |message| Err(Error::new(ErrorCode::Usage, message));
        if let Some(unknown) = arguments.keys().find(|key| names.clone().all(|name| name != *key)) {
            return refuse(format!(
                "unknown argument `{}`; {}",
                sys::text::shorten(unknown, 60),
                formats::did_you_mean(unknown, names)
            ));
        }
        match expected.iter().find(|(name, shape)| !shape.fits(arguments.get(*name).unwrap_or(&Value::Null))) {
            Some((name, _)) if !arguments.contains_key(*name) => refuse(format!("`{name}` is missing")),
            Some((name, shape)) => refuse(format!("`{name}` must be {}", shape.in_words())),
            None => Ok(Self { machine, place: FolderContext::of(folder)?, interrupt, arguments }),
        }
    }

    /// Empty if it is not given.
    pub fn text(&self, name: &str) -> &str {
        self.arguments.get(name).and_then(Value::as_str).unwrap_or_default()
    }

    pub fn texts(&self, name: &str) -> Vec<String> {
        let items = self.arguments.get(name).and_then(Value::as_array).into_iter().flatten();
        items.filter_map(Value::as_str).map(String::from).collect()
    }

    pub fn flag(&self, name: &str) -> bool {
        self.arguments.get(name) == Some(&Value::Bool(true))
    }

    /// Made now, if there is none.
    pub fn hub(&self) -> Result<Hub> {
        steering::adopt::adopt(self.machine, &self.place)
    }

    pub fn write<T>(&self, change: impl FnOnce(&mut RecordStoreWriter) -> Result<(String, T)>) -> Result<T> {
        steering::record_verbs::write(&self.hub()?, ACTOR, change)
    }
}
