//! Reads YAML into a tree of bounded size.

use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, Visitor};

use super::{line_of, same_word};
use crate::FileFault;
use crate::fault::no_break_space_hint;

const BYTE_LIMIT: usize = 256 << 10;
/// What a value counts for beside its text, so that aliases cannot multiply small values without end.
const NODE_COST: usize = 16;
/// The parser's time grows with the square of the depth, so depth is limited before it runs.
const BRACKET_LIMIT: i32 = 500;
const KEY_LIMIT: usize = 200;

#[derive(Debug)]
pub(super) enum Node {
    Empty,
    /// Any scalar: `verify: true` is the command `true`.
    Text(String),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

impl Node {
    pub fn is_blank(&self) -> bool {
        matches!(self, Self::Empty) || matches!(self, Self::Text(text) if text.trim().is_empty())
    }
}

pub(super) fn parse(file: &str, text: &str) -> Result<Node, FileFault> {
    if text.len() > BYTE_LIMIT {
        return Err(FileFault::in_file(file, format!("has more than the limit of {} KiB of YAML", BYTE_LIMIT >> 10)));
    }
    let step = |byte| i32::from(matches!(byte, b'[' | b'{')) - i32::from(matches!(byte, b']' | b'}'));
    if text
        .bytes()
        .try_fold(0, |depth, byte| Some((depth + step(byte)).max(0)).filter(|d| *d <= BRACKET_LIMIT))
        .is_none()
    {
        return Err(FileFault::in_file(file, format!("has brackets nested more than {BRACKET_LIMIT} deep")));
    }
    let budget = Cell::new(2 * BYTE_LIMIT);
    Reader { budget: &budget, siblings: &[] }.deserialize(serde_yaml::Deserializer::from_str(text)).map_err(|error| {
        let said = error.to_string();
        let message = match said.split_once(OURS) {
            Some((_, ours)) => ours.split(" at line ").next().unwrap_or(ours).to_owned(),
            None => format!(
                "is not valid YAML ({said}); indent with spaces, and put text that holds `: `, `#`, brackets or \
                 backticks in double quotes{}",
                no_break_space_hint(text)
            ),
        };
        FileFault { line: line_of(&error, text), ..FileFault::in_file(file, message) }
    })
}

/// Marks the messages that [`Reader`] wrote, which the parser wraps in a path and a position.
const OURS: char = '\u{1}';

#[derive(Clone, Copy)]
struct Reader<'a> {
    budget: &'a Cell<usize>,
    /// When reading a key, the entries before it.
    siblings: &'a [(String, Node)],
}

impl Reader<'_> {
    fn spend<E: de::Error>(self, bytes: usize) -> Result<(), E> {
        let left = self.budget.get().checked_sub(bytes + NODE_COST);
        self.budget.set(left.ok_or_else(|| refuse("is too large once its aliases are expanded"))?);
        Ok(())
    }
}

fn refuse<E: de::Error>(message: impl fmt::Display) -> E {
    E::custom(format!("{OURS}{message}"))
}

impl<'de> DeserializeSeed<'de> for Reader<'_> {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! as_text {
    ($($visit:ident: $type:ty),*) => {
        $(fn $visit<E: de::Error>(self, value: $type) -> Result<Node, E> {
            self.visit_str(&format!("{value:?}"))
        })*
    };
}

impl<'de> Visitor<'de> for Reader<'_> {
    type Value = Node;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("text, a list or a mapping")
    }

    as_text!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64);

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Node, E> {
        self.spend(text.len())?;
        if self.siblings.iter().any(|(key, _)| same_word(key, text)) {
            return Err(refuse(format_args!("`{text}` is given twice; keep one")));
        }
        Ok(Node::Text(text.to_owned()))
    }

    fn visit_unit<E: de::Error>(self) -> Result<Node, E> {
        self.spend(0).map(|()| Node::Empty)
    }

    fn visit_none<E: de::Error>(self) -> Result<Node, E> {
        self.visit_unit()
    }

    fn visit_enum<A: EnumAccess<'de>>(self, _: A) -> Result<Node, A::Error> {
        Err(refuse("YAML takes a leading `!` for a tag; put the text in quotes"))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Node, A::Error> {
        self.spend(0)?;
        let mut items = Vec::new();
        while let Some(item) = sequence.next_element_seed(self)? {
            items.push(item);
        }
        Ok(Node::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut mapping: A) -> Result<Node, A::Error> {
        self.spend(0)?;
        let mut entries = Vec::new();
        while let Some(key) = mapping.next_key_seed(Reader { siblings: &entries, ..self })? {
            let Node::Text(key) = key else {
                return Err(refuse("a key must be a word; put text with braces in quotes"));
            };
            if entries.len() == KEY_LIMIT {
                return Err(refuse(format_args!("has more than the limit of {KEY_LIMIT} keys in one mapping")));
            }
            entries.push((key, mapping.next_value_seed(self)?));
        }
        Ok(Node::Map(entries))
    }
}
