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
                other => other.or_else(|| plain(node).map(|typed| moment(&typed).unwrap_or(scalar.as_string()))),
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
        Some(node) if plain(node).is_some_and(|typed| moment(&typed).is_some()) => None,
        Some(node) => non_text(node).or_else(|| {
            if let Some((_, year, month, day)) = regex_captures!(
                r"^(\d{4})-0?(\d\d?)-0?(\d\d?)$",
                &plain(node).filter(|it| it.len() == 10).unwrap_or_default()
            ) {
                return Some(format!("datetime.date({year}, {month}, {day})"));
            }
            let escaped = |letter: char| match letter {
                '\\' | '\n' | '\r' | '\t' => letter.escape_default().to_string(),
                '\0'..='\x1f' | '\x7f'..='\u{a0}' => format!("\\x{:02x}", u32::from(letter)),
                _ => letter.to_string(),
            };
            let text: String = node.as_scalar()?.as_string().chars().map(escaped).collect();
            let needs_double = text.contains('\'') && !text.contains('"');
            Some(if needs_double { format!("\"{text}\"") } else { format!("'{}'", text.replace('\'', r"\'")) })
        }),
    }
}

/// As it is typed, if that is without quotes.
fn plain(node: &YamlNode) -> Option<String> {
    Some(node.as_scalar().filter(|it| !it.is_quoted() && !it.is_block())?.value().trim().to_owned())
}

fn moment(typed: &str) -> Option<String> {
    let (_, year, month, day, hour, rest, fraction, zone, sign, hours, minutes) = regex_captures!(
        r"^(\d{4})-(\d\d?)-(\d\d?)(?:[Tt]|[ \t]+)(\d\d?)(:\d\d:\d\d)(?:\.(\d{0,6})\d*)?[ \t]*(Z|([-+])(\d\d?)(?::(\d\d))?)?$",
        typed
    )?;
    let fraction = if fraction.trim_matches('0').is_empty() { String::new() } else { format!(".{fraction:0<6}") };
    let zone = if zone.is_empty() { String::new() } else { format!("{sign:+<1}{hours:0>2}:{minutes:0>2}") };
    Some(format!("{year}-{month:0>2}-{day:0>2} {hour:0>2}{rest}{fraction}{zone}"))
}

fn non_text(node: &YamlNode) -> Option<String> {
    match plain(node)?.as_str() {
        "" | "~" | "null" | "Null" | "NULL" => Some("None".to_owned()),
        "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Some("True".to_owned()),
        "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Some("False".to_owned()),
        ".nan" | ".NaN" | ".NAN" => Some("nan".to_owned()),
        typed => {
            let (_, sign, digits) = regex_captures!(r"^([-+]?)(.*)$", typed)?;
            let can_be_signed = sign.is_empty() || !regex!(r"^\.\d").is_match(digits);
            let number =
                integer(digits).map(|it| it.to_string()).or_else(|| fraction(digits)).filter(|_| can_be_signed)?;
            Some(if sign == "-" && number != "0" { format!("-{number}") } else { number })
        }
    }
}

fn integer(typed: &str) -> Option<u128> {
    let digits = typed.replace('_', "");
    let read = |digits: &str, radix| u128::from_str_radix(digits, radix).ok();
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
    if let Some((_, whole, part)) = regex_captures!(r"^([1-9][0-9_]*(?::[0-5]?[0-9])+)(\.[0-9_]*)$", typed) {
        return fraction(&format!("{}{part}", integer(whole)?));
    }
    let is_float = regex!(r"^([0-9][0-9_]*\.[0-9_]*|\.[0-9][0-9_]*)([eE][-+][0-9]+)?$").is_match(typed);
    let shortest = format!("{:?}", is_float.then(|| typed.replace('_', "").parse::<f64>().ok())??);
    Some(match shortest.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((digits, power)) => format!("{digits}e{power:+03}"),
        None => shortest,
    })
}
