//! A contract in hashloom's YAML, and its hash. `specs/contract.md` describes both.

mod scalars;

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::json;

use self::scalars::AsPython;
use crate::yaml::{Document, Fields, Value};
use crate::{Fault, Faults, repository_path};

const KEYS: [&str; 8] = ["name", "signature", "deps", "invariants", "examples", "tests", "impl", "status"];
const NAME_LIMIT: usize = 200;

/// With `/` after each namespace, as in `billing/invoice`.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

/// `PATH::NAME`, of a test or an implementation. A path alone means all that is in the file.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Address {
    pub path: String,
    pub name: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Example {
    #[serde(rename = "in")]
    pub input: String,
    #[serde(rename = "out")]
    pub output: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Provenance {
    #[default]
    Confirmed,
    /// It was read off the code, and nobody has reviewed it.
    Inferred,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Contract {
    pub name: Name,
    pub signature: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deps: Vec<Name>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub invariants: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub examples: Vec<Example>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<Address>,
    #[serde(rename = "impl", skip_serializing_if = "Option::is_none")]
    pub implementation: Option<Address>,
    #[serde(skip_serializing_if = "Provenance::is_confirmed")]
    pub status: Provenance,
}

impl Contract {
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self, Faults> {
        let example = "is no contract, which needs `name: NAME` and `signature: \"(x) -> y\"`";
        Self::parse_if_one(file, bytes)?.ok_or_else(|| Fault::in_file(file, example).into())
    }

    /// `None` for YAML that has no key of a contract's, other than `name`.
    pub fn parse_if_one(file: &str, bytes: &[u8]) -> Result<Option<Self>, Faults> {
        let text = crate::text_of(file, bytes)?;
        let document = Document::parse(file, &text)?;
        let is_ours = |key: &&str| KEYS[1..7].iter().any(|ours| crate::yaml::same_word(ours, key));
        if !document.root().keys().iter().any(is_ours) {
            return Ok(None);
        }
        let contract = Self::read(&document.root().fields(&KEYS), &AsPython::of(&text));
        document.faults().or(contract).map(Some)
    }

    fn read(fields: &Fields<'_>, python: &AsPython) -> Option<Self> {
        let example = |(place, item): (usize, &Value<'_>)| {
            let sides = item.fields(&["in", "out"]);
            let side = |key: &str| {
                python.example(place, key).or_else(|| match sides.entry(key) {
                    Some(side) => side.text().map(String::from),
                    None => item.reject(format!("an example needs `{key}`; write `in: \"…\"` and `out: \"…\"`")),
                })
            };
            Some(Example { input: side("in")?, output: side("out")? })
        };
        let texts = |key: &str| fields.list(key).into_iter().filter_map(|item| item.text().map(str::trim));
        let name = fields.require("name", "total").and_then(parsed);
        let signature = fields.require("signature", "\"(items) -> int\"").and_then(Value::text);
        Some(Self {
            deps: fields.list("deps").iter().filter_map(parsed).collect(),
            invariants: texts("invariants").map(String::from).collect(),
            examples: fields.list("examples").iter().enumerate().filter_map(example).collect(),
            tests: fields.list("tests").iter().filter_map(parsed).collect(),
            implementation: fields.get("impl").and_then(parsed),
            status: fields.get("status").and_then(Value::word).unwrap_or_default(),
            name: name?,
            signature: signature?.trim().to_owned(),
        })
    }

    /// Each value is in double quotes, which every YAML reader takes for text.
    pub fn to_yaml(&self) -> String {
        let quoted = |value: &serde_json::Value| {
            let escaped = |letter: char| match letter {
                '\u{7f}'..='\u{a0}' | '\u{2028}' | '\u{2029}' | '\u{feff}' => format!("\\u{:04x}", u32::from(letter)),
                _ => letter.to_string(),
            };
            value.to_string().chars().map(escaped).collect::<String>()
        };
        let item = |item: &serde_json::Value| match item.is_object() {
            true => format!("\n  - in: {}\n    out: {}", quoted(&item["in"]), quoted(&item["out"])),
            false => format!("\n  - {}", quoted(item)),
        };
        let entry = |(key, value): (String, serde_json::Value)| match value.as_array() {
            Some(items) => format!("{key}:{}\n", items.iter().map(item).collect::<String>()),
            None => format!("{key}: {}\n", quoted(&value)),
        };
        sys::envelope::fields(self).unwrap_or_default().into_iter().map(entry).collect()
    }

    /// Of what callers rely on: the name, the signature, the dependencies and the examples.
    pub fn hash(&self) -> String {
        let plain = |text: &str| {
            let is_space = |letter: char| letter.is_whitespace() || ('\x1c'..='\x1f').contains(&letter);
            Vec::from_iter(text.split(is_space).filter(|word| !word.is_empty())).join(" ")
        };
        let mut deps: Vec<String> = self.deps.iter().map(|name| plain(&name.0)).collect();
        deps.sort();
        let examples = self.examples.iter().map(|it| json!({ "in": plain(&it.input), "out": plain(&it.output) }));
        let examples = Vec::from_iter(examples);
        let name = plain(&self.name.0);
        let signature = plain(&self.signature);
        sys::text::sha256(
            json!({ "deps": deps, "examples": examples, "name": name, "signature": signature }).to_string(),
        )
    }

    pub fn is_inferred(&self) -> bool {
        self.status == Provenance::Inferred
    }

    pub fn addresses(&self) -> impl Iterator<Item = &Address> {
        self.tests.iter().chain(&self.implementation)
    }

    pub fn addresses_mut(&mut self) -> impl Iterator<Item = &mut Address> {
        self.tests.iter_mut().chain(&mut self.implementation)
    }
}

/// Goes on a sentence that says that `typed` is unknown, with the nearest of `names` in any namespace.
pub fn suggestion<T: AsRef<str>>(typed: &str, names: &[T]) -> String {
    let plain = |name: &str| sys::text::shorten(name, NAME_LIMIT).to_lowercase();
    let as_typed = sys::text::shorten(typed, NAME_LIMIT);
    let typed = plain(typed);
    let short = |name: &str| name.rsplit('/').next().unwrap_or(name).to_owned();
    let distance = |name: &&str| {
        let by_case = strsim::osa_distance(&as_typed, name);
        let name = plain(name);
        let edits = strsim::osa_distance(&short(&typed), &short(&name));
        // A part of a long name is as near as one slip.
        let is_part = short(&typed).len() > 2 && short(&name).contains(&short(&typed));
        (if is_part { edits.min(1) } else { edits }, strsim::osa_distance(&typed, &name), by_case)
    };
    let nearest = names.iter().map(AsRef::as_ref).min_by_key(distance);
    nearest.map(|name| format!("; the nearest is `{name}`")).unwrap_or_default()
}

fn parsed<T: FromStr<Err = String>>(value: &Value<'_>) -> Option<T> {
    value.text()?.parse().map_or_else(|why| value.reject(why), Some)
}

impl Provenance {
    fn is_confirmed(&self) -> bool {
        *self == Self::Confirmed
    }
}

impl Name {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Name {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let is_part = |part: &str| !part.trim().is_empty() && !part.starts_with(['.', '-']);
        if text.len() <= NAME_LIMIT
            && text.split('/').all(is_part)
            && !text.contains(|it: char| it.is_control() || it == '\\')
        {
            return Ok(Self(text.to_owned()));
        }
        Err(format!(
            "`{}` is no contract's name; write one of up to {NAME_LIMIT} bytes, such as `total` or `billing/invoice`",
            sys::text::shorten(text, 60)
        ))
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (path, name) = text.split_once("::").unwrap_or((text, ""));
        let path = if text.trim().contains(char::is_control) {
            Err("holds a control character")
        } else {
            repository_path(path)
        };
        path.map(|path| Self { path, name: name.trim().to_owned() }).map_err(|why| format!("`{text}` {why}"))
    }
}

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl TryFrom<String> for Address {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Address> for String {
    fn from(address: Address) -> Self {
        address.to_string()
    }
}

impl AsRef<str> for Name {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{}{}", self.path, if self.name.is_empty() { "" } else { "::" }, self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Contract, String> {
        Contract::parse("f", text.as_bytes()).map_err(|faults| faults.lines().join("\n"))
    }

    #[test]
    fn the_hash_is_of_the_canonical_json_and_of_nothing_else() {
        let contract = "name: a/é\nsignature: ' (x)\n  -> y'\ndeps: [z, B, z]\nexamples: [{out: '', in: \"1\"}]\n";
        let canonical =
            r#"{"deps":["B","z","z"],"examples":[{"in":"1","out":""}],"name":"a/é","signature":"(x) -> y"}"#;
        for rest in ["", "invariants: [x]\ntests: [t.py::t]\nimpl: a.py::a\nstatus: Inferred # no"] {
            assert_eq!(parse(&format!("{contract}{rest}")).unwrap().hash(), sys::text::sha256(canonical));
        }
    }

    #[test]
    fn an_example_without_quotes_reads_as_python_prints_it_and_is_written_back_as_that() {
        for (typed, meant) in [
            ("yes", "true"),
            ("\"yes\"", "yes"),
            ("~", "None"),
            ("", "None"),
            ("1.50", "1.5"),
            ("1e3", "1e3"),
            ("1.0e+20", "1e+20"),
            ("0.00001", "1e-05"),
            ("010", "8"),
            ("-0x1f", "-31"),
            ("1_000", "1000"),
            ("1:30", "90"),
            ("[1, x, yes, null, \"it's\", 1.0]", "[1, 'x', True, None, \"it's\", 1.0]"),
            ("{a: 1, b: [true]}", "{'a': 1, 'b': [True]}"),
            ("two words # and a comment", "two words"),
            ("\"a\\u0085\\nb\"", "a\u{85}\nb"),
        ] {
            let contract = parse(&format!("name: a\nsignature: s\nexamples:\n  - in: {typed}\n    out: x\n")).unwrap();
            assert_eq!(contract.examples[0].input, meant);
            assert_eq!(parse(&contract.to_yaml()), Ok(contract));
        }
    }

    #[test]
    fn a_slip_is_named_with_its_line() {
        for (rest, fault) in [
            ("signture: s\ndeps: []", "f:2: unknown key `signture`; did you mean `signature`?"),
            ("signature: s\nexamples:\n  - in: x", "f:4: an example needs `out`"),
            ("signature: s\ntests: [../t.py::a]", "f:3: `../t.py::a` is outside the repository"),
            ("signature: s\ndeps: [a//b]", "f:3: `a//b` is no contract's name"),
        ] {
            assert!(parse(&format!("name: a\n{rest}")).unwrap_err().contains(fault), "{rest}");
        }
    }
}
