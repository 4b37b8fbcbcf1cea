//! One call of a tool, with its arguments checked.

use std::path::Path;

use fabric::{FolderContext, Hub};
use records::RecordStoreWriter;
use serde_json::{Value, json};
use sys::envelope::JsonFields;
use sys::{Error, ErrorCode, Interrupt, Machine, Result};

/// The author that is recorded for the changes which tools make to records, as an actor of the Open Knowledge Format.
pub(crate) const ACTOR: &str = "process:mcp";

/// The JSON type that an argument of an MCP tool must have, and whether the argument is required.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ArgumentType {
    /// A string that must be given.
    RequiredText,
    /// An optional string.
    Text,
    /// An optional array of strings.
    TextList,
    /// An optional boolean.
    Flag,
}

/// One call of an MCP tool: its checked arguments, and the checkout that it acts on.
pub(crate) struct ToolCall<'a> {
    pub machine: &'a Machine,
    pub folder_context: FolderContext,
    /// Asks for a stop if the client cancels the call.
    pub interrupt: &'a Interrupt,
    arguments: JsonFields,
}

impl ArgumentType {
    /// Returns the type's JSON Schema.
    pub fn schema(self) -> Value {
        match self {
            Self::RequiredText | Self::Text => json!({ "type": "string" }),
            Self::TextList => json!({ "type": "array", "items": { "type": "string" } }),
            Self::Flag => json!({ "type": "boolean" }),
        }
    }

    /// Whether `value` is of this type. An argument that is left out is passed as `null`.
    fn accepts(self, value: &Value) -> bool {
        let is_text = |value: &Value| {
            value.as_str().is_some_and(|it| !it.contains('\0') && it.len() as u64 <= sys::fs::TEXT_LIMIT)
        };
        match self {
            Self::RequiredText => is_text(value),
            _ if value.is_null() => true,
            Self::Text => is_text(value),
            Self::TextList => value.as_array().is_some_and(|items| items.iter().all(is_text)),
            Self::Flag => value.is_boolean(),
        }
    }

    /// Returns the type in words, for an error message.
    fn description(self) -> &'static str {
        match self {
            Self::RequiredText | Self::Text => "a string of up to 2 MiB",
            Self::TextList => "an array of strings",
            Self::Flag => "true or false",
        }
    }
}

impl<'a> ToolCall<'a> {
    /// Makes a call that acts on the checkout of `folder`. Fails unless `arguments` fit `expected`, the names and types
    /// of the tool's arguments.
    pub fn new(
        machine: &'a Machine,
        folder: &Path,
        expected: &[(&str, ArgumentType)],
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
        match expected
            .iter()
            .find(|(name, argument_type)| !argument_type.accepts(arguments.get(*name).unwrap_or(&Value::Null)))
        {
            Some((name, _)) if !arguments.contains_key(*name) => refuse(format!("`{name}` is missing")),
            Some((name, argument_type)) => refuse(format!("`{name}` must be {}", argument_type.description())),
            None => Ok(Self { machine, folder_context: FolderContext::of(folder)?, interrupt, arguments }),
        }
    }

    /// Returns the string argument `name`, or an empty string if it is not given.
    pub fn text(&self, name: &str) -> &str {
        self.arguments.get(name).and_then(Value::as_str).unwrap_or_default()
    }

    /// Returns the array argument `name`, or an empty list if it is not given.
    pub fn text_list(&self, name: &str) -> Vec<String> {
        let items = self.arguments.get(name).and_then(Value::as_array).into_iter().flatten();
        items.filter_map(Value::as_str).map(String::from).collect()
    }

    /// Returns whether the boolean argument `name` is given and true.
    pub fn flag(&self, name: &str) -> bool {
        self.arguments.get(name) == Some(&Value::Bool(true))
    }

    /// Returns the checkout's hub, which is made now if there is none.
    pub fn hub_for_changes(&self) -> Result<Hub> {
        steering::adopt::adopt(self.machine, &self.folder_context)
    }

    /// Makes one commit of what `change` does to the records. `change` returns the commit's subject, and the value that
    /// this function returns.
    pub fn write_records<T>(&self, change: impl FnOnce(&mut RecordStoreWriter) -> Result<(String, T)>) -> Result<T> {
        steering::record_verbs::write(&self.hub_for_changes()?, ACTOR, change)
    }
}
