//! Reads and writes a contract in the YAML format of the tool hashloom, and computes its hash. `specs/contract.md`
//! describes both.

mod scalars;

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::json;

use self::scalars::PythonExampleReader;
use crate::yaml::{YamlDocument, YamlMapping, YamlValue};
use crate::{FileFault, FileFaults, repository_path};

/// The keys that a contract's YAML may have.
const KEYS: [&str; 8] = ["name", "signature", "deps", "invariants", "examples", "tests", "impl", "status"];
/// The most bytes that a contract's name may have.
const NAME_LIMIT: usize = 200;

/// The validated name of a contract. It has a `/` after each namespace, as in `billing/invoice`.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct ContractName(String);

/// The place of a contract's test or implementation in the repository, written as `PATH::NAME`. A path alone means all
/// that is in the file.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct CodeAddress {
    /// The file's path in the repository.
    pub path: String,
    /// The name of the test or definition in the file. Empty for the whole file.
    pub name: String,
}

/// An example of how a contract's code behaves: an input and the output that is expected for it, both as free text.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ContractExample {
    #[serde(rename = "in")]
    pub input: String,
    #[serde(rename = "out")]
    pub output: String,
}

/// Whether a contract is confirmed, or was only inferred from existing code. It is the contract's `status` key.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ContractProvenance {
    /// The contract states what its code is meant to do.
    #[default]
    Confirmed,
    /// The contract was read off the code, and nobody has reviewed it.
    Inferred,
}

/// The specification of one unit of code, such as a function: its signature, invariants and examples, the contracts
/// that it depends on, and where its implementation and its tests are.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Contract {
    pub name: ContractName,
    /// How the code is called, as free text.
    pub signature: String,
    /// The contracts that this one depends on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deps: Vec<ContractName>,
    /// What must always hold, in prose.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub invariants: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub examples: Vec<ContractExample>,
    /// The tests that verify the contract.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<CodeAddress>,
    /// The code that implements the contract.
    #[serde(rename = "impl", skip_serializing_if = "Option::is_none")]
    pub implementation: Option<CodeAddress>,
    #[serde(skip_serializing_if = "ContractProvenance::is_confirmed")]
    pub status: ContractProvenance,
}

impl Contract {
    /// Parses a contract's YAML file. It is a fault if the file is some other YAML.
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self, FileFaults> {
        let example = "is no contract, which needs `name: NAME` and `signature: \"(x) -> y\"`";
        Self::parse_if_contract(file, bytes)?.ok_or_else(|| FileFault::in_file(file, example).into())
    }

    /// As [`Contract::parse`], but returns `None` for YAML that has none of a contract's keys, other than `name` and
    /// `status`.
    pub fn parse_if_contract(file: &str, bytes: &[u8]) -> Result<Option<Self>, FileFaults> {
        let text = crate::text_of(file, bytes)?;
        let document = YamlDocument::parse(file, &text)?;
        let is_ours = |key: &&str| KEYS[1..7].iter().any(|ours| crate::yaml::same_word(ours, key));
        if !document.root().keys().iter().any(is_ours) {
            return Ok(None);
        }
        let contract = Self::read(&document.root().fields(&KEYS), &PythonExampleReader::of(&text));
        document.faults().into_result(contract).map(Some)
    }

    fn read(fields: &YamlMapping<'_>, python: &PythonExampleReader) -> Option<Self> {
        let example = |(place, item): (usize, &YamlValue<'_>)| {
            let sides = item.fields(&["in", "out"]);
            let side = |key: &str| {
                python.example(place, key).or_else(|| match sides.entry(key) {
                    Some(side) => side.text().map(String::from),
                    None => item.reject(format!("an example needs `{key}`; write `in: \"…\"` and `out: \"…\"`")),
                })
            };
            Some(ContractExample { input: side("in")?, output: side("out")? })
        };
        let texts = |key: &str| fields.list(key).into_iter().filter_map(|item| item.text().map(str::trim));
        let name = fields.require("name", "total").and_then(parsed);
        let signature = fields.require("signature", "\"(items) -> int\"").and_then(YamlValue::text);
        Some(Self {
            deps: fields.list("deps").iter().filter_map(parsed).collect(),
            invariants: texts("invariants").map(String::from).collect(),
            examples: fields.list("examples").iter().enumerate().filter_map(example).collect(),
            tests: fields.list("tests").iter().filter_map(parsed).collect(),
            implementation: fields.get("impl").and_then(parsed),
            status: fields.get("status").and_then(YamlValue::word).unwrap_or_default(),
            name: name?,
            signature: signature?.trim().to_owned(),
        })
    }

    /// Returns the contract as YAML. Each value is in double quotes, so that every YAML reader takes it for text.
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

    /// Returns the SHA-256 of what callers rely on: the name, the signature, the dependencies and the examples.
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
        self.status == ContractProvenance::Inferred
    }

    /// Returns the addresses of the contract's tests, and then that of its implementation.
    pub fn addresses(&self) -> impl Iterator<Item = &CodeAddress> {
        self.tests.iter().chain(&self.implementation)
    }

    pub fn addresses_mut(&mut self) -> impl Iterator<Item = &mut CodeAddress> {
        self.tests.iter_mut().chain(&mut self.implementation)
    }
}

/// Returns a clause that names the one of `names`, in any namespace, that is most like `typed`. The clause continues a
/// sentence which says that `typed` is unknown, and is empty if there are no names.
pub fn nearest_name_hint<T: AsRef<str>>(typed: &str, names: &[T]) -> String {
    let plain = |name: &str| sys::text::shorten(name, NAME_LIMIT).to_lowercase();
    let as_typed = sys::text::shorten(typed, NAME_LIMIT);
    let typed = plain(typed);
    let short = |name: &str| name.rsplit('/').next().unwrap_or(name).to_owned();
    let distance = |name: &&str| {
        let by_case = strsim::osa_distance(&as_typed, name);
        let name = plain(name);
        let edits = strsim::osa_distance(&short(&typed), &short(&name));
        // Typing only a part of a long name counts as one typo.
        let is_part = short(&typed).len() > 2 && short(&name).contains(&short(&typed));
        (if is_part { edits.min(1) } else { edits }, strsim::osa_distance(&typed, &name), by_case)
    };
    let nearest = names.iter().map(AsRef::as_ref).min_by_key(distance);
    nearest.map(|name| format!("; the nearest is `{name}`")).unwrap_or_default()
}

/// Parses the text of `value` as a `T`. If that fails, notes a fault in the document and returns `None`.
fn parsed<T: FromStr<Err = String>>(value: &YamlValue<'_>) -> Option<T> {
    value.text()?.parse().map_or_else(|why| value.reject(why), Some)
}

impl ContractProvenance {
    fn is_confirmed(&self) -> bool {
        *self == Self::Confirmed
    }
}

impl ContractName {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for ContractName {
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

impl FromStr for CodeAddress {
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

impl TryFrom<String> for ContractName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl TryFrom<String> for CodeAddress {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<CodeAddress> for String {
    fn from(address: CodeAddress) -> Self {
        address.to_string()
    }
}

impl AsRef<str> for ContractName {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for ContractName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

impl fmt::Display for CodeAddress {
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
