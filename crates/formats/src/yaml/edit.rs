//! Changes the top-level keys of a YAML text, and keeps its comments.

use std::collections::{BTreeMap, BTreeSet};

use super::node::{self, Node};
use super::words::same_word;
use crate::{FileFault, FileFaults};

/// Returns `text` with a top-level key set to `value`, and every comment kept. `file` is the name that faults carry.
pub fn set(file: &str, text: &str, key: &str, value: &str) -> Result<String, FileFaults> {
    let cannot_edit = || FileFault::in_file(file, format!("cannot set `{key}` in this file; edit it by hand"));
    let entry = |text: &str| -> Result<Option<(String, Node)>, FileFault> {
        let Node::Map(entries) = node::parse(file, text)? else { return Ok(None) };
        Ok(entries.into_iter().find(|(name, _)| same_word(name, key)))
    };

    let ended = if text.is_empty() || text.ends_with('\n') { text.to_owned() } else { format!("{text}\n") };
    let (text, key) = match entry(&ended)? {
        Some((as_written, _)) => (ended, as_written),
        None => (format!("{ended}{key}: unset\n"), key.to_owned()),
    };
    let document: yaml_edit::YamlFile = text.parse().map_err(|_| cannot_edit())?;
    let mapping = document.document().and_then(|document| document.as_mapping()).ok_or_else(cannot_edit)?;
    match value.parse::<u32>() {
        Ok(number) if number.to_string() == value => mapping.set(key.as_str(), i64::from(number)),
        _ => mapping.set(key.as_str(), value),
    }

    // The editor and the reader are different parsers, so the edit counts only if the reader gets the value back.
    let edited = document.to_string();
    match entry(&edited) {
        Ok(Some((_, Node::Text(read)))) if read == value => Ok(edited),
        _ => Err(cannot_edit().into()),
    }
}

/// Merges our and their changes to a flat mapping, key by key. `draft` is their merge by lines, which has the
/// comments of both. Returns the merged text, and the keys that the two changed differently, for which our value is
/// taken. Returns `None` if our side or theirs is not a flat mapping.
pub fn merge([old, ours, theirs]: [&str; 3], draft: &str) -> Option<(String, Vec<String>)> {
    let mut text = if flat_values(draft).is_some() { draft } else { ours }.to_owned();
    let old = flat_values(old).unwrap_or_default();
    let ours = flat_values(ours)?;
    let theirs = flat_values(theirs)?;
    let drafted = flat_values(&text)?;
    let mut clashes = Vec::new();
    for key in ours.keys().chain(theirs.keys()).chain(drafted.keys()).collect::<BTreeSet<_>>() {
        let [old, ours, theirs, drafted] = [&old, &ours, &theirs, &drafted].map(|side| side.get(key));
        let wanted = if ours == old { theirs } else { ours };
        if theirs != old && theirs != wanted {
            clashes.push(key.clone());
        }
        if drafted != wanted {
            text = set("", &text, key, wanted.map_or("", String::as_str)).ok()?;
        }
    }
    Some((text, clashes))
}

/// Returns the values that are not empty, by their keys in lower case. `None` if `text` is not a mapping of scalars.
fn flat_values(text: &str) -> Option<BTreeMap<String, String>> {
    let value =
        |(key, node): (String, Node)| if let Node::Text(text) = node { Some((key.to_lowercase(), text)) } else { None };
    match node::parse("", text).ok()? {
        Node::Map(entries) => entries.into_iter().filter(|(_, node)| !node.is_blank()).map(value).collect(),
        other => other.is_blank().then(BTreeMap::new),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_survive_and_new_keys_go_last() {
        let text = "# top\nversion: 1\n\n# about host\nHost: auto # why\n# model: x";
        let text = set("f", &set("f", text, "host", "pty").unwrap(), "attempts", "2").unwrap();
        assert_eq!(text, "# top\nversion: 1\n\n# about host\nHost: pty # why\n# model: x\nattempts: 2\n");
    }

    #[test]
    fn a_merge_takes_each_key_from_the_side_that_changed_it() {
        let sides = ["a: 1\nb: 1\nc: 1\n", "a: 2 # ours\nb: 1\nc: 2\nnew: x\n", "a: 1\nB: 3\nc: 3\nnew: x\n"];
        let (text, clashes) = merge(sides, "new: x\nnew: x\n").unwrap();
        assert_eq!((text.as_str(), clashes), ("a: 2 # ours\nb: 3\nc: 2\nnew: x\n", vec!["c".to_owned()]));
        assert_eq!(merge(["", "a: [", "a: 1"], ""), None);
    }

    #[test]
    fn any_text_reads_back_as_it_was_given() {
        for value in
            ["", "no", "null", "007", "1.10", "a: b #c", "! grep x", "it's \"$(x)\"", "a\nb", " [x] ", "日本語"]
        {
            set("f", "version: 1\n", "verify", value).unwrap_or_else(|faults| panic!("{value:?}: {faults:?}"));
        }
    }
}
