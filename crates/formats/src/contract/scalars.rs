//! Reads the unquoted values in a contract's examples as hashloom does, so that both tools compute the same hash.
//! hashloom reads YAML 1.1, and hashes what Python prints for each value.

use lazy_regex::{regex, regex_captures};
use yaml_edit::{Sequence, YamlFile, YamlNode};

use crate::yaml::same_word;

/// Reads the values of a contract's examples as the Python tool hashloom does, so that an unquoted `1.50` becomes
/// `1.5`. It holds the syntax tree of the `examples` list, which still shows which values are in quotes.
pub(super) struct PythonExampleReader(Option<Sequence>);

impl PythonExampleReader {
    /// Finds the examples in a contract's YAML. The text must have been accepted by [`crate::yaml`], which bounds what
    /// it reads.
    pub fn of(text: &str) -> Self {
        let root = text.parse::<YamlFile>().ok().and_then(|file| file.document()?.as_mapping());
        Self(root.and_then(|root| entry(&root, "examples")??.as_sequence().cloned()))
    }

    /// Returns hashloom's text for one `side`, `in` or `out`, of the example at index `place`. `None` if that side is
    /// quoted text, is missing, or cannot be printed as Python does.
    pub fn example(&self, place: usize, side: &str) -> Option<String> {
        match entry(self.0.as_ref()?.get(place)?.as_mapping()?, side)? {
            Some(ref node @ YamlNode::Scalar(ref scalar)) => match null_bool_or_number(node) {
                Some(flag) if flag == "True" || flag == "False" => Some(flag.to_lowercase()),
                other => other.or_else(|| {
                    unquoted_text(node).map(|typed| python_timestamp(&typed).unwrap_or(scalar.as_string()))
                }),
            },
            node => python_repr(node.as_ref()),
        }
    }
}

/// Returns the value at `key`. The outer `None` means that the key is missing, and the inner one that it has no value.
fn entry(mapping: &yaml_edit::Mapping, key: &str) -> Option<Option<YamlNode>> {
    let name = |entry: &yaml_edit::MappingEntry| Some(entry.key_node()?.as_scalar()?.as_string());
    mapping.entries().find(|it| name(it).is_some_and(|name| same_word(&name, key))).map(|it| it.value_node())
}

/// Returns Python's `repr` of the value, or `None` for one that this module cannot print, such as a timestamp.
fn python_repr(node: Option<&YamlNode>) -> Option<String> {
    let joined = |parts: Option<Vec<String>>| parts.map(|parts| parts.join(", "));
    let pair = |it: yaml_edit::MappingEntry| {
        Some(format!("{}: {}", python_repr(it.key_node().as_ref())?, python_repr(it.value_node().as_ref())?))
    };
    match node {
        None => Some("None".to_owned()),
        Some(YamlNode::Sequence(items)) => {
            Some(format!("[{}]", joined(items.values().map(|it| python_repr(Some(&it))).collect())?))
        }
        Some(YamlNode::Mapping(pairs)) => Some(format!("{{{}}}", joined(pairs.entries().map(pair).collect())?)),
        Some(node) if unquoted_text(node).is_some_and(|typed| python_timestamp(&typed).is_some()) => None,
        Some(node) => null_bool_or_number(node).or_else(|| {
            if let Some((_, year, month, day)) = regex_captures!(
                r"^(\d{4})-0?(\d\d?)-0?(\d\d?)$",
                &unquoted_text(node).filter(|it| it.len() == 10).unwrap_or_default()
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

/// Returns a scalar's text as it is typed, unless it is in quotes or is a block scalar.
fn unquoted_text(node: &YamlNode) -> Option<String> {
    Some(node.as_scalar().filter(|it| !it.is_quoted() && !it.is_block())?.value().trim().to_owned())
}

/// Returns a YAML 1.1 timestamp as Python prints it, or `None` if `typed` is no timestamp.
fn python_timestamp(typed: &str) -> Option<String> {
    let (_, year, month, day, hour, rest, fraction, zone, sign, hours, minutes) = regex_captures!(
        r"^(\d{4})-(\d\d?)-(\d\d?)(?:[Tt]|[ \t]+)(\d\d?)(:\d\d:\d\d)(?:\.(\d{0,6})\d*)?[ \t]*(Z|([-+])(\d\d?)(?::(\d\d))?)?$",
        typed
    )?;
    let fraction = if fraction.trim_matches('0').is_empty() { String::new() } else { format!(".{fraction:0<6}") };
    let zone = if zone.is_empty() { String::new() } else { format!("{sign:+<1}{hours:0>2}:{minutes:0>2}") };
    Some(format!("{year}-{month:0>2}-{day:0>2} {hour:0>2}{rest}{fraction}{zone}"))
}

/// Returns what Python prints for a scalar that YAML 1.1 reads as null, a boolean or a number. `None` for any other
/// node.
fn null_bool_or_number(node: &YamlNode) -> Option<String> {
    match unquoted_text(node)?.as_str() {
        "" | "~" | "null" | "Null" | "NULL" => Some("None".to_owned()),
        "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Some("True".to_owned()),
        "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Some("False".to_owned()),
        ".nan" | ".NaN" | ".NAN" => Some("nan".to_owned()),
        typed => {
            let (_, sign, digits) = regex_captures!(r"^([-+]?)(.*)$", typed)?;
            let can_be_signed = sign.is_empty() || !regex!(r"^\.\d").is_match(digits);
            let number =
                integer(digits).map(|it| it.to_string()).or_else(|| python_float(digits)).filter(|_| can_be_signed)?;
            Some(if sign == "-" && number != "0" { format!("-{number}") } else { number })
        }
    }
}

/// Parses a YAML 1.1 integer without a sign: decimal, binary, octal, hexadecimal or base 60.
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

/// Returns a YAML 1.1 float without a sign as Python prints it, or `None` if `typed` is no float.
fn python_float(typed: &str) -> Option<String> {
    if matches!(typed, ".inf" | ".Inf" | ".INF") {
        return Some("inf".to_owned());
    }
    if let Some((_, whole, part)) = regex_captures!(r"^([1-9][0-9_]*(?::[0-5]?[0-9])+)(\.[0-9_]*)$", typed) {
        return python_float(&format!("{}{part}", integer(whole)?));
    }
    let is_float = regex!(r"^([0-9][0-9_]*\.[0-9_]*|\.[0-9][0-9_]*)([eE][-+][0-9]+)?$").is_match(typed);
    let shortest = format!("{:?}", is_float.then(|| typed.replace('_', "").parse::<f64>().ok())??);
    Some(match shortest.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((digits, power)) => format!("{digits}e{power:+03}"),
        None => shortest,
    })
}
