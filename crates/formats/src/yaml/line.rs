//! Finds the line of a value. The parser tells positions only in errors, so this reads the text again and fails on
//! purpose at the value; that costs nothing until a fault is found.

use std::cell::Cell;
use std::fmt;
use std::rc::Rc;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::FileFault;

/// Each look-up reads the whole text, so the faults after this many go without a line.
const LOOKUP_LIMIT: u32 = 100;

#[derive(Debug)]
pub(super) struct Source {
    file: String,
    text: String,
    lookups: Cell<u32>,
}

/// Where a value stood, for faults that are found after parsing.
#[derive(Debug, Clone)]
pub struct Spot {
    pub(super) source: Rc<Source>,
    /// The index of the item or entry at each level.
    pub(super) path: Vec<usize>,
}

impl Source {
    pub fn new(file: &str, text: &str) -> Rc<Self> {
        Rc::new(Self { file: file.to_owned(), text: text.to_owned(), lookups: Cell::new(0) })
    }
}

impl Spot {
    pub fn fault(&self, message: impl Into<String>) -> FileFault {
        FileFault { line: self.line(), ..FileFault::in_file(&self.source.file, message) }
    }

    fn line(&self) -> Option<usize> {
        let lookups = &self.source.lookups;
        (lookups.replace(lookups.get() + 1) < LOOKUP_LIMIT).then_some(())?;
        let error = FailAt(&self.path).deserialize(serde_yaml::Deserializer::from_str(&self.source.text)).err()?;
        Some(line_of(&error, &self.source.text).unwrap_or(1))
    }
}

/// The parser's own count takes U+0085 and U+2028 for line ends, as no editor does.
pub(crate) fn line_of(error: &serde_yaml::Error, text: &str) -> Option<usize> {
    Some(text.bytes().take(error.location()?.index()).filter(|byte| *byte == b'\n').count() + 1)
}

struct FailAt<'a>(&'a [usize]);

impl<'de> DeserializeSeed<'de> for FailAt<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

/// Every scalar fails by the trait's defaults.
impl<'de> Visitor<'de> for FailAt<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("nothing")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<(), A::Error> {
        let (index, rest) = self.0.split_first().ok_or_else(|| serde::de::Error::custom("here"))?;
        for _ in 0..*index {
            sequence.next_element::<IgnoredAny>()?;
        }
        sequence.next_element_seed(FailAt(rest)).map(drop)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut mapping: A) -> Result<(), A::Error> {
        let (index, rest) = self.0.split_first().ok_or_else(|| serde::de::Error::custom("here"))?;
        for _ in 0..*index {
            mapping.next_entry::<IgnoredAny, IgnoredAny>()?;
        }
        if rest.is_empty() {
            return mapping.next_key_seed(FailAt(rest)).map(drop);
        }
        mapping.next_key::<IgnoredAny>()?;
        mapping.next_value_seed(FailAt(rest))
    }
}
