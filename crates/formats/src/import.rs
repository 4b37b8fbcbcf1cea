//! Parses a list of tasks that is to be imported to the board: a Markdown checklist, or JSON lines.

use std::fmt;

use lazy_regex::{regex_captures, regex_is_match};
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::Value;

use crate::entry::{EntryFieldRules, EntryText};
use crate::fault::no_break_space_hint;
use crate::yaml::same_word;
use crate::{FileFault, FileFaults, did_you_mean};

/// The most faults that are reported for one file, since more would bury the first ones.
const FAULT_LIMIT: usize = 50;

/// Returns each task in `text`, with the number of its line. Beside the keys of `rules`, a task may have a `slug` among
/// its fields.
pub fn parse(file: &str, text: &str, rules: &EntryFieldRules<'_>) -> Result<Vec<(usize, EntryText)>, FileFaults> {
    let boxes = if regex_is_match!(r"\A\s*(\[\s*)?\{", text) { None } else { Some(checklist(text)) };
    // JSON lines under a comment or in a fence are read as such, so that the line in the way is named.
    let boxes = boxes.filter(|boxes| !boxes.is_empty() || !regex_is_match!(r#"(?m)^\{\s*"title""#, text));
    let mut found = Vec::new();
    let mut faults = FileFaults::default();
    for (line, item) in boxes.unwrap_or_else(|| json_lines(text, rules)) {
        match item.map(|item| (item.faults(rules), item)) {
            Ok((wrong, item)) if wrong.is_empty() => found.push((line, item)),
            Ok((wrong, _)) => faults.0.extend(wrong.into_iter().map(|why| FileFault::at(file, line, why))),
            Err(why) => faults.push(FileFault::at(file, line, why)),
        }
    }
    if found.is_empty() && faults.0.is_empty() && !regex_is_match!(r"\[[xX]\]", text) {
        faults.push(FileFault::in_file(
            file,
            r#"has no task; write each as a line `- [ ] Title`, or as a line {"title": "Title"}"#,
        ));
    }
    faults.0.truncate(FAULT_LIMIT);
    faults.into_result(Some(found))
}

/// The tasks of an imported list before they are validated: for each, its line number, and its content or the reason
/// why it cannot be read.
type ParsedTasks = Vec<(usize, Result<EntryText, String>)>;

/// Reads a Markdown checklist. Each unticked box that is not nested in another unticked one is a task, and what is
/// indented under it is its body. The text is read line by line, since a typo that Markdown would read as prose must
/// not make a task vanish.
fn checklist(text: &str) -> ParsedTasks {
    let mut items = ParsedTasks::new();
    // The mark that would close the open code block or comment, and the line on which that block or comment began.
    let mut open = None::<(&str, usize)>;
    let text = text.replace('\t', "    ");
    let lines = Vec::from_iter(text.lines());
    let mut index = 0;
    while let Some(line) = lines.get(index) {
        index += 1;
        let is_prose = open.is_none();
        open = match open {
            Some(("-->", _)) => open.filter(|_| !line.contains("-->")),
            Some((fence, _)) => open.filter(|_| !line.trim_start().starts_with(fence)),
            None if line.trim_start().starts_with("<!--") => (!line.contains("-->")).then_some(("-->", index)),
            None => regex_captures!(r"^\s*(```+|~~~+)[^`]*$", line).map(|(_, fence)| (fence, index)),
        };
        let item = regex_captures!(r"^[\s>]*(?:(?:[-*+•–]|[0-9]+[.)])\s*)?\[\s*\](?:\s+|$|([^(\[]))(.*)", line);
        if is_prose && regex_is_match!(r"\x1b\[.*\[\s*\]|\[\s*\].*\x1b\[", line) {
            items.push((index, Err("this box has a terminal's colour codes; save the list as plain text".to_owned())));
            continue;
        }
        let Some((_, first, rest)) = item.filter(|_| is_prose) else { continue };

        let is_wrapped = |next: &&&str| regex_is_match!(r"^[\pL(]", next);
        let wrapped: Vec<&str> = lines.iter().skip(index).take_while(is_wrapped).copied().collect();
        let is_under = |next: &&&str| next.trim().is_empty() || indentation(next) > indentation(line);
        let under: Vec<&str> = lines.iter().skip(index + wrapped.len()).take_while(is_under).copied().collect();
        let indent =
            under.iter().filter(|line| !line.trim().is_empty()).map(|line| indentation(line)).min().unwrap_or(0);
        let body =
            under.iter().map(|line| line.chars().skip(indent).collect::<String>()).collect::<Vec<_>>().join("\n");
        let title = format!("{first}{rest} {}", wrapped.join(" "));
        let item = if title.trim().is_empty() {
            Err("this box has no title".to_owned())
        } else {
            Ok(EntryText::from_plain_text(&format!("{title}\n{body}")))
        };
        items.push((index, item));
        index += wrapped.len() + under.len();
    }
    items.extend(
        open.map(|(mark, line)| (line, Err(format!("what begins here would hide the rest; close it with {mark}")))),
    );
    items
}

fn indentation(line: &str) -> usize {
    line.chars().take_while(|letter| letter.is_whitespace()).count()
}

/// Reads one task from each line that is not blank, as a JSON object.
fn json_lines(text: &str, rules: &EntryFieldRules<'_>) -> ParsedTasks {
    if text.trim_start().starts_with('[') {
        let line = text.lines().take_while(|line| line.trim().is_empty()).count() + 1;
        return vec![(
            line,
            Err("this is one JSON array; give one object on each line, as `jq -c '.[]'` makes".to_owned()),
        )];
    }
    let keys = [&["title", "body", "slug"][..], &rules.keys].concat();
    let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
    lines.map(|(number, line)| (number, json_line(line, &keys))).collect()
}

fn json_line(line: &str, keys: &[&str]) -> Result<EntryText, String> {
    let JsonObjectPairs(pairs) = serde_json::from_str(line).map_err(|error| {
        let said = error.to_string().replace(" at line 1 ", " at ");
        let cause = if line.contains(['“', '”']) {
            " (it has curly quotes; retype them as plain ones)"
        } else {
            no_break_space_hint(line)
        };
        format!("is not one whole JSON object ({said}){cause}")
    })?;
    let mut text = EntryText::default();
    for (name, value) in pairs {
        let key = keys.iter().find(|key| same_word(key, &name));
        let key = key.ok_or_else(|| format!("unknown key `{name}`; {}", did_you_mean(&name, keys)))?;
        let scalar = |value: &Value| match value {
            Value::String(text) => Ok(text.replace("\r\n", "\n").trim().to_owned()),
            Value::Null => Ok(String::new()),
            Value::Bool(_) | Value::Number(_) => Ok(value.to_string()),
            _ => Err(format!("`{key}` must be a text, or a list of texts")),
        };
        let items = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        let joined = items.iter().map(scalar).collect::<Result<Vec<_>, _>>()?.join(", ");
        if text.fields.insert(key.to_string(), joined).is_some() {
            return Err(format!("`{key}` is given twice; keep one"));
        }
    }
    text.fields.retain(|_, text| !text.is_empty());
    text.title = text.fields.remove("title").ok_or("`title` is missing")?;
    text.body = text.fields.remove("body").unwrap_or_default();
    Ok(text)
}

/// The keys and values of a JSON object, in order. Unlike a map it keeps a key that is given twice, so that the repeat
/// can be reported.
struct JsonObjectPairs(Vec<(String, Value)>);

impl<'de> Deserialize<'de> for JsonObjectPairs {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for JsonObjectPairs {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut object: A) -> Result<Self, A::Error> {
        while let Some(pair) = object.next_entry()? {
            self.0.push(pair);
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Vec<String> {
        match parse("f", text, &EntryFieldRules { keys: vec!["after"], check: &|_, _| Ok(()) }) {
            Ok(found) => {
                found.iter().map(|(line, it)| format!("{line} {}|{}|{:?}", it.title, it.body, it.fields)).collect()
            }
            Err(faults) => faults.lines(),
        }
    }

    #[test]
    fn open_boxes_are_tasks_however_they_are_typed() {
        let list = "# Soon\n- [ ] One\n\tWhy.\n\t- [ ] a part\n- [x] Done\n  * [] Two\n```\n- [ ] code\n```\n<!--\n- [ ] off\n-->\n\
                    1.\u{a0}[\u{a0}]\u{a0}Three\n-[ ]Four\n- [](link)\n";
        assert_eq!(read(list), ["2 One|Why.\n- [ ] a part|{}", "6 Two||{}", "13 Three||{}", "14 Four||{}"]);
        assert_eq!(read("- [ ] A long\ntitle\n```x``` stays\n- [ ] B"), ["1 A long title||{}", "4 B||{}"]);
        assert!(read("- [ ] A\n```\n- [ ] B")[0].starts_with("f:2: what begins here"));
        assert!(read("- [ ] A\n\x1b[32m- [ ] B\x1b[0m")[0].starts_with("f:2: this box has a terminal's colour codes"));
        assert!(read("- [x] Done").is_empty());
        assert!(read("- One\n- Two")[0].starts_with("f: has no task"));
    }

    #[test]
    fn json_lines_name_each_wrong_line() {
        assert_eq!(
            read("\n{\"Title\": \"A \\ud83d\\ude00\", \"after\": [\"b\", \"c\"], \"body\": null}"),
            [r#"2 A 😀||{"after": "b, c"}"#]
        );
        let wrong = format!(
            "{{\"titel\": 1}}\n{{\"title\": 1, \"title\": 2}}\n{{“title”: 1}}\n{{\"after\": {}",
            "[".repeat(100_000)
        );
        let found = read(&wrong);
        for (found, expected) in
            found.iter().zip(["did you mean `title`", "given twice", "curly quotes", "recursion limit"])
        {
            assert!(found.contains(expected), "{found}");
        }
        assert_eq!(found.len(), 4);
        assert!(read("# mine\n{\"title\": \"A\"}")[0].starts_with("f:1: is not one whole JSON object"));
    }
}
