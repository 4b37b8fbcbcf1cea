//! A parsed YAML text, and the methods that read its values and note their faults.

use std::cell::RefCell;
use std::rc::Rc;
use std::str::FromStr;

use super::location::{SourceText, YamlLocation};
use super::node::{self, Node};
use super::words::{find_word, parse_flag, parse_word, same_word, split_items};
use crate::fault::nearest;
use crate::{FileFaults, did_you_mean};

/// A parsed YAML text, with the faults that its readers have found in it so far.
pub struct YamlDocument {
    source: Rc<SourceText>,
    root: Node,
    faults: RefCell<FileFaults>,
}

/// One value of a YAML document (a text, a list, a mapping or nothing), with its key and its position.
///
/// A method that reads it as some type returns `None` if it is not of that type, and notes a fault in the document.
#[derive(Clone)]
pub struct YamlValue<'a> {
    document: &'a YamlDocument,
    node: &'a Node,
    /// The key under which the value stands. An item of a list has the list's key.
    name: &'a str,
    /// The index of the item or entry at each level, from the top of the document down to the value.
    path: Vec<usize>,
}

/// The entries of one YAML mapping, which are looked up by key in any letter case.
pub struct YamlMapping<'a> {
    /// The mapping itself, on whose line a missing key is reported.
    owner: YamlValue<'a>,
    entries: Vec<YamlValue<'a>>,
}

impl YamlDocument {
    /// Parses `text`. `file` is the name that its faults carry.
    pub fn parse(file: &str, text: &str) -> Result<Self, FileFaults> {
        let root = node::parse(file, text)?;
        Ok(Self { source: SourceText::new(file, text), root, faults: RefCell::default() })
    }

    pub fn root(&self) -> YamlValue<'_> {
        YamlValue { document: self, node: &self.root, name: "the top level", path: Vec::new() }
    }

    /// Returns the faults that have been noted so far.
    pub fn faults(&self) -> FileFaults {
        self.faults.borrow().clone()
    }
}

impl<'a> YamlValue<'a> {
    /// Returns the key under which this value stands, as it is written. An item of a list has the list's key.
    pub fn key(&self) -> &'a str {
        self.name
    }

    /// Returns this value's position, which can outlive the document.
    pub fn location(&self) -> YamlLocation {
        YamlLocation { source: self.document.source.clone(), path: self.path.clone() }
    }

    /// Notes a fault on this value's line, and returns `None`.
    pub fn reject<T>(&self, message: impl Into<String>) -> Option<T> {
        self.document.faults.borrow_mut().push(self.location().fault(message));
        None
    }

    /// Reads a single scalar as text, without trimming it.
    pub fn text(&self) -> Option<&'a str> {
        match self.node {
            Node::Text(text) if text.contains('\0') => self.reject(format!("`{}` holds a NUL character", self.name)),
            Node::Text(text) => Some(text),
            Node::Empty => self.reject(format!("`{}` has an empty item; fill it in or remove it", self.name)),
            _ => self.reject(format!("`{}` must be one piece of text; put it in quotes", self.name)),
        }
    }

    /// Reads a whole number from `least` to `most`.
    pub fn number(&self, least: u32, most: u32) -> Option<u32> {
        let number = self.text()?.trim().parse().ok().filter(|number| (least..=most).contains(number));
        number.or_else(|| self.reject(format!("`{}` must be a whole number from {least} to {most}", self.name)))
    }

    /// Reads a number from 0 to 1.
    pub fn fraction(&self) -> Option<f64> {
        let number = self.text()?.trim().parse().ok().filter(|number| (0.0..=1.0).contains(number));
        number.or_else(|| self.reject(format!("`{}` must be a number from 0 to 1, such as 0.8", self.name)))
    }

    /// Reads the items of a list, which may also be written as one text with commas between them.
    pub fn items(&self) -> Option<Vec<String>> {
        let texts = self.list().iter().map(Self::text).collect::<Option<Vec<_>>>()?;
        Some(texts.into_iter().flat_map(split_items).collect())
    }

    /// Reads `true`, `yes` or `on`, or their opposites.
    pub fn flag(&self) -> Option<bool> {
        parse_flag(self.name, self.text()?).map_or_else(|why| self.reject(why), Some)
    }

    /// Reads a text, or a list as one text with commas between its items.
    pub fn joined(&self) -> Option<String> {
        Some(self.list().iter().map(Self::text).collect::<Option<Vec<_>>>()?.join(", "))
    }

    /// Returns the value on one line, for people: as [`YamlValue::joined`] does, or a mapping as `key: value; ...`.
    pub fn display_text(&self) -> Option<String> {
        let Node::Map(_) = self.node else { return self.joined() };
        let entries = self.fields(&self.keys()).entries;
        Some(
            Vec::from_iter(entries.iter().map(|it| format!("{}: {}", it.name, it.display_text().unwrap_or_default())))
                .join("; "),
        )
    }

    /// Parses the text of [`YamlValue::joined`] as a `T`, whose error is the fault's message.
    pub fn parsed<T: FromStr<Err = String>>(&self) -> Option<T> {
        self.joined()?.parse().map_or_else(|why| self.reject(why), Some)
    }

    /// Returns the keys of a mapping as they are written, and none for any other value.
    pub fn keys(&self) -> Vec<&'a str> {
        if let Node::Map(entries) = self.node {
            entries.iter().map(|(key, _)| key.as_str()).collect()
        } else {
            Vec::new()
        }
    }

    /// Reads the name of one of an enum's variants, in any letter case.
    pub fn word<T: FromStr + strum::VariantNames>(&self) -> Option<T> {
        parse_word(self.name, self.text()?).map_or_else(|why| self.reject(why), Some)
    }

    /// Reads one of `words`, in any letter case.
    pub fn one_of(&self, words: &[&'static str]) -> Option<&'static str> {
        find_word(self.name, self.text()?, words).map_or_else(|why| self.reject(why), Some)
    }

    /// Returns the items of a list. A single value reads as a list of one.
    pub fn list(&self) -> Vec<Self> {
        match self.node {
            Node::List(items) => items.iter().enumerate().map(|(at, node)| self.child(at, self.name, node)).collect(),
            Node::Empty => Vec::new(),
            _ => vec![self.clone()],
        }
    }

    /// Reads the entries of a mapping. A key that is not `known` is a fault.
    pub fn fields(&self, known: &[&str]) -> YamlMapping<'a> {
        self.checked_fields(known, |_| true)
    }

    /// As [`YamlValue::fields`], but an unknown key is a fault only if it looks like a typo of a known one.
    pub fn open_fields(&self, known: &[&str]) -> YamlMapping<'a> {
        self.checked_fields(known, |key| nearest(key, known).is_some())
    }

    /// Reads the entries of a mapping. `is_fault` says whether a key that is not `known` is a fault.
    fn checked_fields(&self, known: &[&str], is_fault: impl Fn(&str) -> bool) -> YamlMapping<'a> {
        let entries: Vec<_> = match self.node {
            Node::Map(entries) => {
                entries.iter().enumerate().map(|(at, (key, node))| self.child(at, key, node)).collect()
            }
            Node::Empty => Vec::new(),
            _ => {
                let expected =
                    format!("{} must be `key: value` pairs, with the keys {}", self.label(), known.join(", "));
                self.reject(expected).unwrap_or_default()
            }
        };
        for entry in entries.iter().filter(|entry| !known.iter().any(|name| same_word(name, entry.name))) {
            let key = entry.name;
            if is_fault(key) {
                entry.reject::<()>(format!("unknown key `{key}`; {}", did_you_mean(key, known)));
            } else if matches!(entry.node, Node::Empty) {
                entry.reject::<()>(format!(
                    "`{key}` stands alone; inside `{{…}}`, put text that holds a comma in quotes"
                ));
            }
        }
        YamlMapping { owner: self.clone(), entries }
    }

    /// Returns how a message names this value.
    fn label(&self) -> String {
        if self.path.is_empty() { self.name.to_owned() } else { format!("`{}`", self.name) }
    }

    fn child(&self, index: usize, name: &'a str, node: &'a Node) -> Self {
        Self { document: self.document, node, name, path: [self.path.as_slice(), &[index]].concat() }
    }
}

impl<'a> YamlMapping<'a> {
    /// Returns the value of `key`, unless it is left out or empty.
    pub fn get(&self, key: &str) -> Option<&YamlValue<'a>> {
        self.entry(key).filter(|entry| !entry.node.is_blank())
    }

    /// Returns the value of `key`, even if it is empty.
    pub fn entry(&self, key: &str) -> Option<&YamlValue<'a>> {
        self.entries.iter().find(|entry| same_word(key, entry.name))
    }

    /// Returns the trimmed text of `key`, unless it is left out, empty or not a text.
    pub fn text(&self, key: &str) -> Option<String> {
        self.get(key)?.text().map(|text| text.trim().to_owned())
    }

    /// Returns the items of the list under `key`, and none if it is left out.
    pub fn list(&self, key: &str) -> Vec<YamlValue<'a>> {
        self.get(key).map(YamlValue::list).unwrap_or_default()
    }

    /// Returns the mapping under `key`, which reads as empty if it is left out.
    pub fn nested(&self, key: &str, known: &[&str]) -> Self {
        self.get(key)
            .map_or_else(|| Self { owner: self.owner.clone(), entries: Vec::new() }, |value| value.fields(known))
    }

    /// As [`YamlMapping::get`], but absence is a fault; `example` shows a right value.
    pub fn require(&self, key: &str, example: &str) -> Option<&YamlValue<'a>> {
        self.get(key).or_else(|| self.owner.reject(format!("`{key}` is missing; add `{key}: {example}`")))
    }

    /// Fails with the mapping's `version` if that is newer than `known`. A mapping without one has version 1.
    pub fn check_version(&self, known: u32) -> Result<(), u32> {
        let version = self.get("version").and_then(|value| value.number(1, u32::MAX));
        version.filter(|version| *version > known).map_or(Ok(()), Err)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fault_of(text: &str) -> String {
        YamlDocument::parse("f", text).err().unwrap().lines().join("\n")
    }

    #[test]
    fn a_value_knows_its_line_at_any_depth() {
        let document =
            YamlDocument::parse("f", "# note\nrows:\n  - a: 1\n  - a: 2\n\n    bb: [x,\n      y]\n").unwrap();
        let rows = document.root().fields(&["rows"]).list("rows");
        let second = rows[1].fields(&["a", "b"]);
        second.list("bb")[1].number(1, 9);
        assert_eq!(
            document.faults().lines(),
            ["f:6: unknown key `bb`; did you mean `b`?", "f:7: `bb` must be a whole number from 1 to 9"]
        );
    }

    #[test]
    fn a_key_given_twice_in_any_case_is_a_fault() {
        assert!(fault_of("a: 1\nb: 2\nA: 3\n").starts_with("f:3: `A` is given twice"));
    }

    #[test]
    fn runaway_aliases_and_nesting_are_refused() {
        let flat = format!("a: &a [{}]\nb: [{}]\n", "x,".repeat(2000), "*a,".repeat(2000));
        assert!(fault_of(&flat).contains("too large"));
        let long = format!("a: &a {}\nb: [{}]\n", "x".repeat(100_000), "*a,".repeat(2000));
        assert!(fault_of(&long).contains("too large"));
        assert!(fault_of(&"[".repeat(200_000)).contains("nested"));
    }

    #[test]
    fn a_list_reads_the_same_however_it_is_written() {
        for list in ["[db/, '*.{a,b}']", "db/, *.{a,b},", "\"[db/, '*.{a,b}']\"", "|\n  db/\n  *.{a,b}\n"] {
            let document = YamlDocument::parse("f", &format!("paths: {list}")).unwrap();
            assert_eq!(document.root().fields(&["paths"]).get("paths").unwrap().items().unwrap(), ["db/", "*.{a,b}"]);
        }
    }

    #[test]
    fn a_no_break_space_is_named() {
        assert!(fault_of("a: 1\nb:\u{a0}2\nc: 3\n").contains("no-break space"));
    }

    #[test]
    fn a_shell_negation_is_not_dropped_as_a_tag() {
        assert!(fault_of("verify: ! grep -q TODO a.py\n").contains("quotes"));
    }
}
