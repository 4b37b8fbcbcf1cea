use super::node::{self, Node};
use super::same_word;
use crate::{Fault, Faults};

/// Sets a top-level key of a YAML mapping, keeping every comment.
pub fn set(file: &str, text: &str, key: &str, value: &str) -> Result<String, Faults> {
    let by_hand = || Fault::in_file(file, format!("cannot set `{key}` in this file; edit it by hand"));
    let entry = |text: &str| -> Result<Option<(String, Node)>, Fault> {
        let Node::Map(entries) = node::parse(file, text)? else { return Ok(None) };
        Ok(entries.into_iter().find(|(name, _)| same_word(name, key)))
    };

    let ended = if text.is_empty() || text.ends_with('\n') { text.to_owned() } else { format!("{text}\n") };
    let (text, key) = match entry(&ended)? {
        Some((as_written, _)) => (ended, as_written),
        None => (format!("{ended}{key}: unset\n"), key.to_owned()),
    };
    let document: yaml_edit::YamlFile = text.parse().map_err(|_| by_hand())?;
    let mapping = document.document().and_then(|document| document.as_mapping()).ok_or_else(by_hand)?;
    match value.parse::<u32>() {
        Ok(number) if number.to_string() == value => mapping.set(key.as_str(), i64::from(number)),
        _ => mapping.set(key.as_str(), value),
    }

    // The editor and the reader are different parsers, so the reader has the last word.
    let edited = document.to_string();
    match entry(&edited) {
        Ok(Some((_, Node::Text(read)))) if read == value => Ok(edited),
        _ => Err(by_hand().into()),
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
    fn any_text_reads_back_as_it_was_given() {
        for value in
            ["", "no", "null", "007", "1.10", "a: b #c", "! grep x", "it's \"$(x)\"", "a\nb", " [x] ", "日本語"]
        {
            set("f", "version: 1\n", "verify", value).unwrap_or_else(|faults| panic!("{value:?}: {faults:?}"));
        }
    }
}
