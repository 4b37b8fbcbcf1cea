//! All of lyx's YAML: a bounded reader whose values know their lines, and an editor that keeps comments.
//!
//! Keys and fixed words match in any letter case. A wrong value is noted as a fault and read as absent, so that one
//! pass finds them all.

mod edit;
mod line;
mod node;

use std::cell::RefCell;
use std::rc::Rc;
use std::str::FromStr;
use std::time::Duration;

pub use self::edit::{merge, set};
use self::line::Source;
pub use self::line::Spot;
pub(crate) use self::line::line_of;
use self::node::Node;
use crate::fault::nearest;
use crate::{FileFaults, did_you_mean};

pub struct Document {
    source: Rc<Source>,
    root: Node,
    faults: RefCell<FileFaults>,
}

/// A place in a document, and what stands there.
#[derive(Clone)]
pub struct Value<'a> {
    document: &'a Document,
    node: &'a Node,
    name: &'a str,
    path: Vec<usize>,
}

/// The entries of a mapping.
pub struct Fields<'a> {
    owner: Value<'a>,
    entries: Vec<Value<'a>>,
}

impl Document {
    pub fn parse(file: &str, text: &str) -> Result<Self, FileFaults> {
        let root = node::parse(file, text)?;
        Ok(Self { source: Source::new(file, text), root, faults: RefCell::default() })
    }

    pub fn root(&self) -> Value<'_> {
        Value { document: self, node: &self.root, name: "the top level", path: Vec::new() }
    }

    /// The faults noted so far.
    pub fn faults(&self) -> FileFaults {
        self.faults.borrow().clone()
    }
}

impl<'a> Value<'a> {
    pub fn key(&self) -> &'a str {
        self.name
    }

    pub fn spot(&self) -> Spot {
        Spot { source: self.document.source.clone(), path: self.path.clone() }
    }

    /// Notes a fault on this value's line.
    pub fn reject<T>(&self, message: impl Into<String>) -> Option<T> {
        self.document.faults.borrow_mut().push(self.spot().fault(message));
        None
    }

    pub fn text(&self) -> Option<&'a str> {
        match self.node {
            Node::Text(text) if text.contains('\0') => self.reject(format!("`{}` holds a NUL character", self.name)),
            Node::Text(text) => Some(text),
            Node::Empty => self.reject(format!("`{}` has an empty item; fill it in or remove it", self.name)),
            _ => self.reject(format!("`{}` must be one piece of text; put it in quotes", self.name)),
        }
    }

    /// A whole number from `least` to `most`.
    pub fn number(&self, least: u32, most: u32) -> Option<u32> {
        let number = self.text()?.trim().parse().ok().filter(|number| (least..=most).contains(number));
        number.or_else(|| self.reject(format!("`{}` must be a whole number from {least} to {most}", self.name)))
    }

    pub fn fraction(&self) -> Option<f64> {
        let number = self.text()?.trim().parse().ok().filter(|number| (0.0..=1.0).contains(number));
        number.or_else(|| self.reject(format!("`{}` must be a number from 0 to 1, such as 0.8", self.name)))
    }

    /// A time such as `90s`, `45m` or `2h`.
    pub fn duration(&self) -> Option<Duration> {
        let allowed = Duration::from_millis(1)..=Duration::from_secs(7 * 24 * 3600);
        let duration =
            humantime::parse_duration(&self.text()?.to_lowercase()).ok().filter(|time| allowed.contains(time));
        duration.or_else(|| self.reject(format!("`{}` must be a time such as 90s, 45m or 2h, up to 7d", self.name)))
    }

    /// A number of bytes, such as `512MiB` or `8GiB`.
    pub fn size(&self) -> Option<u64> {
        let size = parse_size::Config::new().with_binary().parse_size(self.text()?.trim()).ok();
        size.filter(|bytes| *bytes >= 1 << 20)
            .or_else(|| self.reject(format!("`{}` must be a size such as 512MiB or 8GiB", self.name)))
    }

    /// That of a server.
    pub fn address(&self) -> Option<String> {
        match self.text()?.trim() {
            url if url.starts_with("http://") || url.starts_with("https://") => Some(url.to_owned()),
            _ => self.reject(format!("`{}` must be an address such as http://localhost:11434", self.name)),
        }
    }

    /// The items of a list, which may also be written as one text with commas between them.
    pub fn items(&self) -> Option<Vec<String>> {
        let texts = self.list().iter().map(Self::text).collect::<Option<Vec<_>>>()?;
        Some(texts.into_iter().flat_map(items_of).collect())
    }

    pub fn flag(&self) -> Option<bool> {
        flag_in(self.name, self.text()?).map_or_else(|why| self.reject(why), Some)
    }

    /// The text, or the items of a list with commas between them.
    pub fn joined(&self) -> Option<String> {
        Some(self.list().iter().map(Self::text).collect::<Option<Vec<_>>>()?.join(", "))
    }

    /// As [`Value::joined`], and of a mapping its entries.
    pub fn shown(&self) -> Option<String> {
        let Node::Map(_) = self.node else { return self.joined() };
        let entries = self.fields(&self.keys()).entries;
        Some(
            Vec::from_iter(entries.iter().map(|it| format!("{}: {}", it.name, it.shown().unwrap_or_default())))
                .join("; "),
        )
    }

    /// Something that says itself what is wrong with a text. It may be written as a list.
    pub fn parsed<T: FromStr<Err = String>>(&self) -> Option<T> {
        self.joined()?.parse().map_or_else(|why| self.reject(why), Some)
    }

    /// The keys of a mapping, for one whose keys are its writer's to choose.
    pub fn keys(&self) -> Vec<&'a str> {
        if let Node::Map(entries) = self.node {
            entries.iter().map(|(key, _)| key.as_str()).collect()
        } else {
            Vec::new()
        }
    }

    /// One of an enum's names.
    pub fn word<T: FromStr + strum::VariantNames>(&self) -> Option<T> {
        word_in(self.name, self.text()?).map_or_else(|why| self.reject(why), Some)
    }

    /// One of `words`, in any letter case.
    pub fn one_of(&self, words: &[&'static str]) -> Option<&'static str> {
        word_among(self.name, self.text()?, words).map_or_else(|why| self.reject(why), Some)
    }

    /// The items of a list. A single value reads as a list of one.
    pub fn list(&self) -> Vec<Self> {
        match self.node {
            Node::List(items) => items.iter().enumerate().map(|(at, node)| self.child(at, self.name, node)).collect(),
            Node::Empty => Vec::new(),
            _ => vec![self.clone()],
        }
    }

    /// The entries of a mapping. A key that is not `known` is a fault.
    pub fn fields(&self, known: &[&str]) -> Fields<'a> {
        self.fields_but(known, |_| true)
    }

    /// As [`Value::fields`], but an extra key is let pass unless it looks like a slip for a known one.
    pub fn open_fields(&self, known: &[&str]) -> Fields<'a> {
        self.fields_but(known, |key| nearest(key, known).is_some())
    }

    fn fields_but(&self, known: &[&str], is_fault: impl Fn(&str) -> bool) -> Fields<'a> {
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
        Fields { owner: self.clone(), entries }
    }

    fn label(&self) -> String {
        if self.path.is_empty() { self.name.to_owned() } else { format!("`{}`", self.name) }
    }

    fn child(&self, index: usize, name: &'a str, node: &'a Node) -> Self {
        Self { document: self.document, node, name, path: [self.path.as_slice(), &[index]].concat() }
    }
}

impl<'a> Fields<'a> {
    /// The value of `key`, unless it is left out or empty.
    pub fn get(&self, key: &str) -> Option<&Value<'a>> {
        self.entry(key).filter(|entry| !entry.node.is_blank())
    }

    /// The value of `key`, even if it is empty.
    pub fn entry(&self, key: &str) -> Option<&Value<'a>> {
        self.entries.iter().find(|entry| same_word(key, entry.name))
    }

    pub fn text(&self, key: &str) -> Option<String> {
        self.get(key)?.text().map(|text| text.trim().to_owned())
    }

    pub fn list(&self, key: &str) -> Vec<Value<'a>> {
        self.get(key).map(Value::list).unwrap_or_default()
    }

    /// The mapping under `key`, which reads as empty if it is left out.
    pub fn nested(&self, key: &str, known: &[&str]) -> Self {
        self.get(key)
            .map_or_else(|| Self { owner: self.owner.clone(), entries: Vec::new() }, |value| value.fields(known))
    }

    /// As [`Fields::get`], but absence is a fault; `example` shows a right value.
    pub fn require(&self, key: &str, example: &str) -> Option<&Value<'a>> {
        self.get(key).or_else(|| self.owner.reject(format!("`{key}` is missing; add `{key}: {example}`")))
    }

    /// Refuses a file whose `version` is newer than `known`. One without a version is of the first.
    pub fn check_version(&self, known: u32) -> Result<(), u32> {
        let version = self.get("version").and_then(|value| value.number(1, u32::MAX));
        version.filter(|version| *version > known).map_or(Ok(()), Err)
    }
}

/// Reads the text of `key` as a yes or a no.
pub fn flag_in(key: &str, text: &str) -> Result<bool, String> {
    match text.trim().to_lowercase().as_str() {
        "true" | "yes" | "on" => Ok(true),
        "false" | "no" | "off" => Ok(false),
        _ => Err(format!("`{key}` must be true or false")),
    }
}

/// Reads the text of `key` as one of an enum's names.
pub fn word_in<T: FromStr + strum::VariantNames>(key: &str, text: &str) -> Result<T, String> {
    word_among(key, text, T::VARIANTS)?.parse().map_err(|_| format!("`{text}` cannot be a `{key}`"))
}

fn word_among(key: &str, text: &str, words: &[&'static str]) -> Result<&'static str, String> {
    let known = words.iter().copied().find(|word| same_word(word, text));
    known.ok_or_else(|| format!("`{text}` is not a known `{key}`; {}", did_you_mean(text, words)))
}

/// Splits at commas outside braces. `config --set KEY="[a, b]"` stores the brackets too, and they are dropped.
pub fn items_of(text: &str) -> Vec<String> {
    let bare = text.trim().strip_prefix('[').and_then(|it| it.strip_suffix(']')).filter(|it| !it.contains(['[', ']']));
    let mut depth = 0;
    let items = bare.unwrap_or(text).split(|letter| {
        depth += i32::from(letter == '{') - i32::from(letter == '}');
        letter == '\n' || (letter == ',' && depth <= 0)
    });
    items.map(|item| item.trim().trim_matches(['"', '\'']).to_owned()).filter(|item| !item.is_empty()).collect()
}

/// Equal but for letter case and the kind of separator.
pub fn same_word(one: &str, other: &str) -> bool {
    let plain = |word: &str| word.trim().to_lowercase().replace(['-', ' '], "_");
    plain(one) == plain(other)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fault_of(text: &str) -> String {
        Document::parse("f", text).err().unwrap().lines().join("\n")
    }

    #[test]
    fn a_value_knows_its_line_at_any_depth() {
        let document = Document::parse("f", "# note\nrows:\n  - a: 1\n  - a: 2\n\n    bb: [x,\n      y]\n").unwrap();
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
            let document = Document::parse("f", &format!("paths: {list}")).unwrap();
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
