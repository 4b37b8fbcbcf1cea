//! All of lyx's YAML: a reader of bounded size whose values know their lines, and an editor that keeps comments.
//!
//! Keys and fixed words match in any letter case. A wrong value is noted as a fault and read as absent, so that one
//! pass finds all faults.
//!
//! - A [`YamlDocument`] is a parsed text. It is read value by value, or into a serde type by [`deserialize_entries`].
//! - [`set`] and [`merge`] change a text.

mod deserialize;
mod document;
mod edit;
mod location;
mod node;
mod words;

pub use self::deserialize::{YamlEntry, deserialize_entries};
pub use self::document::{YamlDocument, YamlMapping, YamlValue};
pub use self::edit::{merge, set};
pub use self::location::YamlLocation;
pub(crate) use self::location::line_of;
pub use self::words::{parse_flag, parse_word, same_word, split_items};
