//! What this crate needs to know of an engine: its name, its settings, and how to read them.

use formats::yaml::{Fields, Value};

use crate::Descriptor;

/// An engine together with the `config` of one row. The crate that runs rows implements it.
pub trait ConfiguredEngine: Clone + 'static {
    /// Every engine that a row can name.
    const TYPES: &[EngineType<Self>];

    fn describe(&self) -> Descriptor;
}

/// An engine as a recipe names it. The reader and the JSON Schema both go by this.
pub struct EngineType<E> {
    /// The value of a row's `engine`.
    pub name: &'static str,
    /// The keys of a row's `config`.
    pub keys: &'static [Key],
    /// Reads that `config`. Returns `None` once it has noted a fault in it.
    pub read: fn(&Fields<'_>) -> Option<E>,
}

/// What one row does: its engine, and what that says of the row.
#[derive(Debug, Clone)]
pub struct RowWork<E> {
    pub engine_name: &'static str,
    pub descriptor: Descriptor,
    pub engine: E,
}

/// A key of a row, or of its `config`.
pub struct Key {
    pub name: &'static str,
    pub value: ValueType,
    /// The description that editors show.
    pub about: &'static str,
    pub is_required: bool,
}

/// The kind of YAML value that a [`Key`] takes.
#[derive(Clone, Copy)]
pub enum ValueType {
    Text,
    /// One text, or a list of them.
    Texts,
    Flag,
    Count,
    /// A number from 0 to 1.
    Fraction,
    Mapping,
    OneOf(&'static [&'static str]),
    /// The name of one of the [`ConfiguredEngine::TYPES`].
    EngineName,
}

impl Key {
    pub const fn optional(name: &'static str, value: ValueType, about: &'static str) -> Self {
        Self { name, value, about, is_required: false }
    }

    pub const fn required(name: &'static str, value: ValueType, about: &'static str) -> Self {
        Self { name, value, about, is_required: true }
    }

    pub(crate) fn names(keys: &[Self]) -> Vec<&'static str> {
        keys.iter().map(|key| key.name).collect()
    }
}

/// The keys of a row.
pub(crate) const ROW_KEYS: &[Key] = &[
    Key::required("name", ValueType::Text, "ASCII letters, digits, `-` and `_`."),
    Key::required("engine", ValueType::EngineName, "What the row does."),
    Key::optional("config", ValueType::Mapping, "The engine's settings."),
    Key::optional("model", ValueType::Texts, "The model for every agent of the row."),
    Key::optional("segment", ValueType::Text, "A bounce may not leave it. Rows without one form a segment together."),
    Key::optional("on_done", ValueType::Text, "The next row. Without it the run is done."),
    Key::optional(
        "on_stuck",
        ValueType::Text,
        "Where the row's findings bounce to. Without it the run stops for a person.",
    ),
    Key::optional("max_bounces", ValueType::Count, "How often this row may bounce in the whole task; 3 by default."),
];

impl<E: ConfiguredEngine> RowWork<E> {
    /// Reads a row's `engine` and `config`. Returns `None` once it has noted a fault in them.
    pub(crate) fn read(row: &Fields<'_>) -> Option<Self> {
        let names = Vec::from_iter(E::TYPES.iter().map(|engine| engine.name));
        let name = row.require("engine", "Write")?.one_of(&names)?;
        let engine_type = E::TYPES.iter().find(|engine| engine.name == name)?;
        let engine = (engine_type.read)(&row.nested("config", &Key::names(engine_type.keys)))?;
        Some(Self { engine_name: name, descriptor: engine.describe(), engine })
    }
}

/// Reads the name of a row, a segment, a stencil or an artifact. Such names become parts of step ids and paths.
pub fn plain_name(value: &Value<'_>) -> Option<String> {
    let name = value.text()?.trim();
    if name.len() <= 64 && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter)) {
        return Some(name.to_owned());
    }
    value.reject(format!("`{}` may hold only ASCII letters, digits, `-` and `_`, up to 64", value.key()))
}
