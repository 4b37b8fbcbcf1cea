//! Reads YAML into a tree of bounded size.

use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, Visitor};

use super::location::line_of;
use super::words::same_word;
use crate::FileFault;
use crate::fault::no_break_space_hint;

const BYTE_LIMIT: usize = 256 << 10;
/// The bytes that each value costs besides its text, so that aliases cannot multiply small values without end.
const NODE_COST: usize = 16;
/// The parser's time grows with the square of the depth, so depth is limited before it runs.
const BRACKET_LIMIT: i32 = 500;
/// The most keys in one mapping.
const KEY_LIMIT: usize = 200;

/// A parsed YAML value with all that it contains. Aliases are expanded, and a mapping keeps its order.
#[derive(Debug)]
pub(super) enum Node {
    Empty,
    /// Any scalar: `verify: true` is the command `true`.
    Text(String),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

impl Node {
    /// Returns whether the value is missing, or is nothing but white space.
    pub fn is_blank(&self) -> bool {
        matches!(self, Self::Empty) || matches!(self, Self::Text(text) if text.trim().is_empty())
    }
}

/// Parses `text` into a tree, or returns the first fault. `file` is the name that the fault carries.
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
    let reader = NodeReader { budget: &budget, siblings: &[] };
    reader.deserialize(serde_yaml::Deserializer::from_str(text)).map_err(|error| {
        let parser_message = error.to_string();
        let message = match parser_message.split_once(OWN_MESSAGE_MARK) {
            Some((_, own_message)) => own_message.split(" at line ").next().unwrap_or(own_message).to_owned(),
            None => format!(
                "is not valid YAML ({parser_message}); indent with spaces, and put text that holds `: `, `#`, \
                 brackets or backticks in double quotes{}",
                no_break_space_hint(text)
            ),
        };
        FileFault { line: line_of(&error, text), ..FileFault::in_file(file, message) }
    })
}

/// Marks the messages that [`NodeReader`] wrote, which the parser wraps in a path and a position.
const OWN_MESSAGE_MARK: char = '\u{1}';

/// A serde visitor that builds a [`Node`]. It refuses tags, repeated keys and a tree that grows too large.
#[derive(Clone, Copy)]
struct NodeReader<'a> {
    /// The bytes that the tree may still grow by.
    budget: &'a Cell<usize>,
    /// When reading a key, the entries before it.
    siblings: &'a [(String, Node)],
}

impl NodeReader<'_> {
    fn spend<E: de::Error>(self, bytes: usize) -> Result<(), E> {
        let left = self.budget.get().checked_sub(bytes + NODE_COST);
        self.budget.set(left.ok_or_else(|| own_error("is too large once its aliases are expanded"))?);
        Ok(())
    }
}

fn own_error<E: de::Error>(message: impl fmt::Display) -> E {
    E::custom(format!("{OWN_MESSAGE_MARK}{message}"))
}

impl<'de> DeserializeSeed<'de> for NodeReader<'_> {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        deserializer.deserialize_any(self)
    }
}

/// Defines visitor methods that read a boolean or a number as its text.
macro_rules! as_text {
    ($($visit:ident: $type:ty),*) => {
        $(fn $visit<E: de::Error>(self, value: $type) -> Result<Node, E> {
            self.visit_str(&format!("{value:?}"))
        })*
    };
}

impl<'de> Visitor<'de> for NodeReader<'_> {
    type Value = Node;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("text, a list or a mapping")
    }

    as_text!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64);

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Node, E> {
        self.spend(text.len())?;
        if self.siblings.iter().any(|(key, _)| same_word(key, text)) {
            return Err(own_error(format_args!("`{text}` is given twice; keep one")));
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
        Err(own_error("YAML takes a leading `!` for a tag; put the text in quotes"))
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
        while let Some(key) = mapping.next_key_seed(NodeReader { siblings: &entries, ..self })? {
            let Node::Text(key) = key else {
                return Err(own_error("a key must be a word; put text with braces in quotes"));
            };
            if entries.len() == KEY_LIMIT {
                return Err(own_error(format_args!("has more than the limit of {KEY_LIMIT} keys in one mapping")));
            }
            entries.push((key, mapping.next_value_seed(self)?));
        }
        Ok(Node::Map(entries))
    }
}
