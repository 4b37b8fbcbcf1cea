//! Reads YAML values into a serde type. A wrong value is noted as a fault on its own line, and the reading goes on.

use std::{fmt, slice};

use serde::de::value::{MapAccessDeserializer, SeqDeserializer, StrDeserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, Expected, MapAccess, Unexpected, Visitor};
use serde::forward_to_deserialize_any;

use super::document::YamlValue;
use super::words::unknown_word_message;

/// A key of a mapping, spelled as the reader's type spells it, and the value that a document gives it.
pub type YamlEntry<'a> = (&'a str, &'a YamlValue<'a>);

/// Reads `entries` as the fields of a struct, or as the entries of a map. The values may be of different documents.
///
/// Each wrong entry is noted as a fault in its own document. Returns `None` if an entry is wrong, and also, without a
/// fault, if `T` needs a field that is not among the entries.
///
/// A `bool` is read by [`YamlValue::flag`], a `String` by [`YamlValue::text`], a list by [`YamlValue::items`], and any
/// other type is given the text of [`YamlValue::joined`]. A type that refuses a value with
/// [`de::Error::invalid_value`] or [`de::Error::unknown_variant`] gets a message that names the key.
pub fn deserialize_entries<T: DeserializeOwned>(entries: &[YamlEntry<'_>]) -> Option<T> {
    let mut reader = EntryReader { unread: entries.iter(), current: None };
    let result = T::deserialize(MapAccessDeserializer::new(&mut reader));
    // serde stops at the first error. Each further pass begins at the entry after it, only to find more faults.
    for _ in entries {
        if reader.unread.as_slice().is_empty() {
            break;
        }
        drop(T::deserialize(MapAccessDeserializer::new(&mut reader)));
    }
    result.ok()
}

/// The reason why a serde type has refused a value, before it is worded with the value's key and noted on its line.
#[derive(Debug)]
enum ValueError {
    /// The document already has a fault for the value.
    Noted,
    /// The text `found` is not what `expected` describes, such as "a size such as 8GiB".
    Invalid { found: String, expected: String },
    /// The text `found` is none of the `known` words.
    UnknownWord { found: String, known: &'static [&'static str] },
    /// A message that is complete without the key.
    Message(String),
}

impl ValueError {
    /// Notes this error as a fault on the line of `value`.
    fn note_at(self, value: &YamlValue<'_>) -> Self {
        let message = match self {
            Self::Noted => return self,
            Self::Invalid { expected, .. } => format!("`{}` must be {expected}", value.key()),
            Self::UnknownWord { found, known } => unknown_word_message(value.key(), &found, known),
            Self::Message(message) => message,
        };
        value.reject::<()>(message);
        Self::Noted
    }
}

impl de::Error for ValueError {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::Message(message.to_string())
    }

    fn invalid_value(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let found = if let Unexpected::Str(text) = found { text.to_owned() } else { found.to_string() };
        Self::Invalid { found, expected: expected.to_string() }
    }

    fn unknown_variant(found: &str, known: &'static [&'static str]) -> Self {
        Self::UnknownWord { found: found.to_owned(), known }
    }
}

/// serde requires this of an error. People are shown the wording of [`ValueError::note_at`].
impl fmt::Display for ValueError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}

impl std::error::Error for ValueError {}

/// Hands the key-value pairs of a YAML mapping to serde one by one, and notes each error at the pair that caused it.
struct EntryReader<'a> {
    unread: slice::Iter<'a, YamlEntry<'a>>,
    /// The entry whose key serde has just been given.
    current: Option<YamlEntry<'a>>,
}

impl<'de> MapAccess<'de> for EntryReader<'_> {
    type Error = ValueError;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, ValueError> {
        let Some(&(key, value)) = self.unread.next() else { return Ok(None) };
        self.current = Some((key, value));
        seed.deserialize(StrDeserializer::<ValueError>::new(key)).map(Some).map_err(|error| error.note_at(value))
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, ValueError> {
        let (key, value) = self.current.take().ok_or_else(|| ValueError::Message("a value has no key".to_owned()))?;
        seed.deserialize(ValueDeserializer { key, value }).map_err(|error| error.note_at(value))
    }
}

/// A serde deserializer of one YAML value that is a text or a list of texts.
struct ValueDeserializer<'a> {
    /// The value's key, as the reader's type spells it.
    key: &'a str,
    value: &'a YamlValue<'a>,
}

impl<'de> Deserializer<'de> for ValueDeserializer<'_> {
    type Error = ValueError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValueError> {
        visitor.visit_string(self.value.joined().ok_or(ValueError::Noted)?)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValueError> {
        visitor.visit_bool(self.value.flag().ok_or(ValueError::Noted)?)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValueError> {
        visitor.visit_str(self.value.text().ok_or(ValueError::Noted)?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValueError> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValueError> {
        visitor.visit_some(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValueError> {
        let items = self.value.items().ok_or(ValueError::Noted)?;
        visitor.visit_seq(SeqDeserializer::new(items.into_iter())).map_err(|error| match error {
            ValueError::Invalid { found, expected } => ValueError::Message(format!(
                "`{found}` is not {expected}; put commas between the items of `{}`",
                self.key
            )),
            other => other,
        })
    }

    forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char bytes byte_buf unit unit_struct newtype_struct tuple tuple_struct
        map struct enum identifier ignored_any
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;
    use crate::yaml::YamlDocument;

    #[derive(Debug, PartialEq, Deserialize)]
    struct Example {
        quiet: bool,
        name: Option<String>,
        paths: Vec<String>,
    }

    fn read(text: &str) -> (Option<Example>, Vec<String>) {
        let keys = ["quiet", "name", "paths"];
        let document = YamlDocument::parse("f", text).unwrap();
        let fields = document.root().fields(&keys);
        let entries = Vec::from_iter(keys.into_iter().filter_map(|key| Some((key, fields.get(key)?))));
        (deserialize_entries(&entries), document.faults().lines())
    }

    #[test]
    fn a_struct_is_read_from_loosely_written_values() {
        let example = Example { quiet: true, name: Some("7".into()), paths: vec!["a".into(), "b".into()] };
        assert_eq!(read("Quiet: Yes\nname: 7\npaths: a, b\n"), (Some(example), Vec::new()));
    }

    #[test]
    fn every_wrong_field_is_noted_once_on_its_line() {
        let (example, faults) = read("quiet: maybe\nname: [x]\npaths:\n  - a\n  -\n");
        assert_eq!(example, None);
        assert_eq!(Vec::from_iter(faults.iter().map(|it| it.split(' ').next().unwrap())), ["f:1:", "f:2:", "f:5:"]);
    }
}
