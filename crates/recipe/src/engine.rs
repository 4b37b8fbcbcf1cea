//! What this crate needs to know of an engine: its name, its settings, and how to read them.

use formats::yaml::{YamlMapping, YamlValue};

use crate::RowDescriptor;

/// An engine (the code that does a recipe row's work) together with the `config` that one row gives it. The crate that
/// runs rows implements this trait.
pub trait ConfiguredEngine: Clone + 'static {
    /// Every engine that a row can name.
    const TYPES: &[EngineType<Self>];

    /// Returns what the row needs, writes and does with this engine and config.
    fn describe(&self) -> RowDescriptor;
}

/// The declaration of one engine that a recipe's row can name: its name, the keys of its `config`, and the function
/// that reads them. Both the parser and the JSON Schema are driven by these.
pub struct EngineType<E> {
    /// The value of a row's `engine`.
    pub name: &'static str,
    /// The keys of a row's `config`.
    pub keys: &'static [RecipeKey],
    /// Reads a row's `config`. Returns `None` once it has noted a fault there.
    pub read: fn(&YamlMapping<'_>) -> Option<E>,
}

/// The work that one row of a recipe does: its configured engine, with that engine's name and description of the row.
#[derive(Debug, Clone)]
pub struct RowWork<E> {
    /// The value of the row's `engine`.
    pub engine_name: &'static str,
    pub descriptor: RowDescriptor,
    pub engine: E,
}

/// The declaration of a YAML key that a recipe's row, or the row's `config`, may have. The parser and the JSON Schema
/// both use it.
pub struct RecipeKey {
    pub name: &'static str,
    /// The type of the key's value.
    pub value: RecipeValueType,
    /// The description that editors show.
    pub description: &'static str,
    pub is_required: bool,
}

/// The type of YAML value that a key in a recipe takes, as the recipe's JSON Schema states it.
#[derive(Clone, Copy)]
pub enum RecipeValueType {
    Text,
    /// One text, or a list of them.
    Texts,
    /// `true` or `false`.
    Flag,
    /// A whole number from 0 to 100.
    Count,
    /// A number from 0 to 1.
    Fraction,
    Mapping,
    /// One of these words.
    OneOf(&'static [&'static str]),
    /// The name of one of the [`ConfiguredEngine::TYPES`].
    EngineName,
}

impl RecipeKey {
    pub const fn optional(name: &'static str, value: RecipeValueType, about: &'static str) -> Self {
        Self { name, value, description: about, is_required: false }
    }

    pub const fn required(name: &'static str, value: RecipeValueType, about: &'static str) -> Self {
        Self { name, value, description: about, is_required: true }
    }

    pub(crate) fn names(keys: &[Self]) -> Vec<&'static str> {
        keys.iter().map(|key| key.name).collect()
    }
}

/// The keys of a row.
pub(crate) const ROW_KEYS: &[RecipeKey] = &[
    RecipeKey::required("name", RecipeValueType::Text, "ASCII letters, digits, `-` and `_`."),
    RecipeKey::required("engine", RecipeValueType::EngineName, "What the row does."),
    RecipeKey::optional("config", RecipeValueType::Mapping, "The engine's settings."),
    RecipeKey::optional("model", RecipeValueType::Texts, "The model for every agent of the row."),
    RecipeKey::optional(
        "segment",
        RecipeValueType::Text,
        "A bounce may not leave it. Rows without one form a segment together.",
    ),
    RecipeKey::optional("on_done", RecipeValueType::Text, "The next row. Without it the run is done."),
    RecipeKey::optional(
        "on_stuck",
        RecipeValueType::Text,
        "Where the row's findings bounce to. Without it the run stops for a person.",
    ),
    RecipeKey::optional(
        "max_bounces",
        RecipeValueType::Count,
        "How often this row may bounce in the whole task; 3 by default.",
    ),
];

impl<E: ConfiguredEngine> RowWork<E> {
    /// Reads a row's `engine` and `config`. Returns `None` once it has noted a fault in them.
    pub(crate) fn read(row: &YamlMapping<'_>) -> Option<Self> {
        let names = Vec::from_iter(E::TYPES.iter().map(|engine| engine.name));
        let name = row.require("engine", "Write")?.one_of(&names)?;
        let engine_type = E::TYPES.iter().find(|engine| engine.name == name)?;
        let engine = (engine_type.read)(&row.nested("config", &RecipeKey::names(engine_type.keys)))?;
        Some(Self { engine_name: name, descriptor: engine.describe(), engine })
    }
}

/// Reads the name of a row, a segment, a stencil or an artifact. Such names become parts of step ids and paths.
pub fn plain_name(value: &YamlValue<'_>) -> Option<String> {
    let name = value.text()?.trim();
    if name.len() <= 64 && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter)) {
        return Some(name.to_owned());
    }
    value.reject(format!("`{}` may hold only ASCII letters, digits, `-` and `_`, up to 64", value.key()))
}
