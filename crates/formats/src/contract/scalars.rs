//! hashloom reads YAML 1.1, and hashes what Python prints of a value. So an example that is not in quotes is read
//! here as it is there.

use lazy_regex::{regex, regex_captures};
use yaml_edit::{Sequence, YamlFile, YamlNode};

use crate::yaml::same_word;

/// A contract's examples, with their quotes.
pub(super) struct AsPython(Option<Sequence>);

impl AsPython {
    /// The text must have passed the bounded reader.
    pub fn of(text: &str) -> Self {
        let root = text.parse::<YamlFile>().ok().and_then(|file| file.document()?.as_mapping());
        Self(root.and_then(|root| entry(&root, "examples")??.as_sequence().cloned()))
    }

    /// `None` if that side of the example is quoted text, or is not there.
    pub fn example(&self, place: usize, side: &str) -> Option<String> {
        match entry(self.0.as_ref()?.get(place)?.as_mapping()?, side)? {
            Some(ref node @ YamlNode::Scalar(ref scalar)) => match non_text(node) {
                Some(flag) if flag == "True" || flag == "False" => Some(flag.to_lowercase()),
                other => other.or_else(|| (!scalar.is_quoted() && !scalar.is_block()).then(|| scalar.as_string())),
            },
            node => printed(node.as_ref()),
        }
    }
}

fn entry(mapping: &yaml_edit::Mapping, key: &str) -> Option<Option<YamlNode>> {
    let name = |entry: &yaml_edit::MappingEntry| Some(entry.key_node()?.as_scalar()?.as_string());
    mapping.entries().find(|it| name(it).is_some_and(|name| same_word(&name, key))).map(|it| it.value_node())
}

/// Python's `repr`.
fn printed(node: Option<&YamlNode>) -> Option<String> {
    let joined = |parts: Option<Vec<String>>| parts.map(|parts| parts.join(", "));
    let pair = |it: yaml_edit::MappingEntry| {
        Some(format!("{}: {}", printed(it.key_node().as_ref())?, printed(it.value_node().as_ref())?))
    };
    match node {
        None => Some("None".to_owned()),
        Some(YamlNode::Sequence(items)) => {
            Some(format!("[{}]", joined(items.values().map(|it| printed(Some(&it))).collect())?))
        }
        Some(YamlNode::Mapping(pairs)) => Some(format!("{{{}}}", joined(pairs.entries().map(pair).collect())?)),
        Some(node) => non_text(node).or_else(|| {
            let text = node.as_scalar()?.as_string().replace('\\', r"\\").replace('\n', r"\n").replace('\t', r"\t");
            let needs_double = text.contains('\'') && !text.contains('"');
            Some(if needs_double { format!("\"{text}\"") } else { format!("'{}'", text.replace('\'', r"\'")) })
        }),
    }
}

fn non_text(node: &YamlNode) -> Option<String> {
    let typed = node.as_scalar().filter(|it| !it.is_quoted() && !it.is_block())?.value();
    match typed.trim() {
        "" | "~" | "null" | "Null" | "NULL" => Some("None".to_owned()),
        "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Some("True".to_owned()),
        "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Some("False".to_owned()),
        ".nan" | ".NaN" | ".NAN" => Some("nan".to_owned()),
        typed => {
            let (_, sign, digits) = regex_captures!(r"^([-+]?)(.*)$", typed)?;
            let number = integer(digits).map(|it| it.to_string()).or_else(|| fraction(digits))?;
            Some(if sign == "-" && number != "0" { format!("-{number}") } else { number })
        }
    }
}

fn integer(typed: &str) -> Option<u128> {
    let (digits, read) = (typed.replace('_', ""), |digits: &str, radix| u128::from_str_radix(digits, radix).ok());
    if regex!(r"^(0|[1-9][0-9_]*(:[0-5]?[0-9])*)$").is_match(typed) {
        return digits.split(':').try_fold(0_u128, |sum, part| sum.checked_mul(60)?.checked_add(read(part, 10)?));
    }
    match regex_captures!(r"^0([bx]?)([0-9a-fA-F]+)$", &digits)? {
        (_, "b", digits) => read(digits, 2),
        (_, "x", digits) => read(digits, 16),
        (_, _, digits) => read(digits, 8),
    }
}

fn fraction(typed: &str) -> Option<String> {
    if matches!(typed, ".inf" | ".Inf" | ".INF") {
        return Some("inf".to_owned());
    }
    let is_float = regex!(r"^([0-9][0-9_]*\.[0-9_]*|\.[0-9][0-9_]*)([eE][-+][0-9]+)?$").is_match(typed);
    let shortest = format!("{:?}", is_float.then(|| typed.replace('_', "").parse::<f64>().ok())??);
    Some(match shortest.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((digits, power)) => format!("{digits}e{power:+03}"),
        None => shortest,
    })
}
