//! Finds the line of a value. The parser tells positions only in errors, so this reads the text again and fails on
//! purpose at the value; that costs nothing until a fault is found.

use std::cell::Cell;
use std::fmt;
use std::rc::Rc;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::FileFault;

/// Each look-up reads the whole text, so the faults after this many go without a line.
const LOOKUP_LIMIT: u32 = 100;

/// The name and the text of a parsed YAML file, which are kept to look up the lines of its values.
#[derive(Debug)]
pub(super) struct SourceText {
    file: String,
    text: String,
    /// How many lines have been asked for.
    lookups: Cell<u32>,
}

/// The position of a value in a YAML file. It gives a line to a fault that is found after the document is dropped.
#[derive(Debug, Clone)]
pub struct YamlLocation {
    pub(super) source: Rc<SourceText>,
    /// The index of the item or entry at each level, from the top of the document down to the value.
    pub(super) path: Vec<usize>,
}

impl SourceText {
    pub fn new(file: &str, text: &str) -> Rc<Self> {
        Rc::new(Self { file: file.to_owned(), text: text.to_owned(), lookups: Cell::new(0) })
    }
}

impl YamlLocation {
    /// Makes a fault on the value's line.
    pub fn fault(&self, message: impl Into<String>) -> FileFault {
        FileFault { line: self.line(), ..FileFault::in_file(&self.source.file, message) }
    }

    fn line(&self) -> Option<usize> {
        let lookups = &self.source.lookups;
        (lookups.replace(lookups.get() + 1) < LOOKUP_LIMIT).then_some(())?;
        let error = FailAtPath(&self.path).deserialize(serde_yaml::Deserializer::from_str(&self.source.text)).err()?;
        Some(line_of(&error, &self.source.text).unwrap_or(1))
    }
}

/// Returns the line of `text` at which the parser failed. The parser's own count is not used, since it takes
/// U+0085 and U+2028 for line ends, as no editor does.
pub(crate) fn line_of(error: &serde_yaml::Error, text: &str) -> Option<usize> {
    Some(text.bytes().take(error.location()?.index()).filter(|byte| *byte == b'\n').count() + 1)
}

/// A serde visitor that follows a path of indices into a document and fails there, so that the error has the position.
struct FailAtPath<'a>(&'a [usize]);

impl<'de> DeserializeSeed<'de> for FailAtPath<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

/// The trait's default methods already fail at every scalar.
impl<'de> Visitor<'de> for FailAtPath<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("nothing")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<(), A::Error> {
        let (index, rest) = self.0.split_first().ok_or_else(|| serde::de::Error::custom("here"))?;
        for _ in 0..*index {
            sequence.next_element::<IgnoredAny>()?;
        }
        sequence.next_element_seed(FailAtPath(rest)).map(drop)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut mapping: A) -> Result<(), A::Error> {
        let (index, rest) = self.0.split_first().ok_or_else(|| serde::de::Error::custom("here"))?;
        for _ in 0..*index {
            mapping.next_entry::<IgnoredAny, IgnoredAny>()?;
        }
        if rest.is_empty() {
            return mapping.next_key_seed(FailAtPath(rest)).map(drop);
        }
        mapping.next_key::<IgnoredAny>()?;
        mapping.next_value_seed(FailAtPath(rest))
    }
}
