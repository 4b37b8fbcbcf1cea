//! The file of a task or a note on the board: front matter, a title, and a body.

use std::collections::BTreeMap;

use crate::markdown::MarkdownPage;
use crate::{FileFault, FileFaults, yaml};

/// The newest version of the format that this lyx reads, and the one that it gives a new file.
const VERSION: u32 = 1;
/// The most characters that a title may have.
const TITLE_LIMIT: usize = 300;
const HOLDS_NUL: &str = "it holds a NUL character; save it as UTF-8 text";

/// The content of a task or a note on the board: its title, its body, and the fields of its front matter as plain text.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct EntryText {
    pub title: String,
    pub body: String,
    /// The values of the front matter, by key. A list is one text, with commas between its items.
    pub fields: BTreeMap<String, String>,
}

/// The rules for the front matter of a board entry: which keys it may have, and how to check their values. The caller
/// supplies them, so that the parser need not know what the fields mean.
pub struct EntryFieldRules<'a> {
    pub keys: Vec<&'a str>,
    /// Takes a key and its value, and returns an error that says what is wrong with the value, if anything is.
    pub check: &'a dyn Fn(&str, &str) -> Result<(), String>,
}

impl EntryText {
    /// Parses the `text` of an entry's file, and checks its front matter by `rules`.
    pub fn parse(file: &str, text: &str, rules: &EntryFieldRules<'_>) -> Result<Self, FileFaults> {
        let page = MarkdownPage::split(file, text)?;
        let yaml = page.yaml(file)?;
        let front = yaml.root().fields(&[&rules.keys[..], &["version"]].concat());
        if let Err(found) = front.check_version(VERSION) {
            let message =
                format!("has format version {found}, and this lyx reads up to {VERSION}; install a newer lyx");
            return Err(FileFault::in_file(file, message).into());
        }
        let field = |key: &&str| {
            let value = front.get(key)?;
            let text = value.joined()?.trim().to_owned();
            (rules.check)(key, &text).map_or_else(|why| value.reject(why), |()| Some((key.to_string(), text)))
        };
        let fields = rules.keys.iter().filter_map(field).collect();
        let mut faults = yaml.faults();
        let parts = faults.ok_or_collect(page.title_and_prose(file));
        faults.0.extend(
            parts
                .as_ref()
                .and_then(|(title, _)| fault_in_title(title))
                .map(|why| FileFault::at(file, page.body_line, why)),
        );
        let line_with_nul = (1..).zip(text.lines()).find(|(_, line)| line.contains('\0'));
        faults.0.extend(line_with_nul.map(|(number, _)| FileFault::at(file, number, HOLDS_NUL)));
        faults.into_result(parts.map(|(title, body)| Self { title, body, fields }))
    }

    /// Returns all that would keep this entry from being read back once it is written.
    pub fn faults(&self, rules: &EntryFieldRules<'_>) -> Vec<String> {
        let fields = self.fields.iter().filter(|(_, text)| !text.is_empty());
        let mut faults: Vec<String> = fields.filter_map(|(key, text)| (rules.check)(key, text).err()).collect();
        faults.extend(fault_in_title(&self.title));
        if self.fields.values().chain([&self.title, &self.body]).any(|text| text.contains('\0')) {
            faults.push(HOLDS_NUL.to_owned());
        }
        if self.body.len() as u64 > sys::fs::TEXT_LIMIT / 2 {
            faults.push("the body is larger than the limit of 1 MiB; shorten it".to_owned());
        }
        faults
    }

    /// Returns the text of this entry's file, as an update of the file's `old` text. The comments of the old front
    /// matter are kept, and so are the keys that this entry lacks.
    pub fn write(&self, file: &str, old: &str) -> Result<String, FileFaults> {
        let page = MarkdownPage::split(file, old)?;
        let mut front =
            Some(page.yaml_text()).filter(|it| !it.is_empty()).map_or(format!("version: {VERSION}\n"), String::from);
        for (key, text) in &self.fields {
            front = yaml::set(file, &front, key, text)?;
        }
        let is_the_same =
            page.title_and_prose(file).is_ok_and(|(title, body)| (&title, &body) == (&self.title, &self.body));
        let words = if is_the_same { page.body } else { format!("# {}\n\n{}", self.title, self.body) };
        let end = if front.ends_with('\n') { "" } else { "\n" };
        Ok(format!("---\n{front}{end}---\n{}\n", words.trim_end()))
    }

    /// Returns the task's intent, which its agents are told: the title and the body.
    pub fn intent(&self) -> String {
        format!("{}\n\n{}", self.title, self.body).trim().to_owned()
    }

    /// Makes an entry whose title is the first line of `words`, and whose body is the rest. If that line is too long
    /// for a title, the title is its beginning and the body is the whole text.
    pub fn from_plain_text(words: &str) -> Self {
        let (title, body) = words.trim().split_once('\n').unwrap_or((words.trim(), ""));
        match title.trim() {
            long if long.chars().count() > TITLE_LIMIT => {
                Self { title: sys::text::shorten(long, 72), body: words.trim().to_owned(), ..Self::default() }
            }
            title => Self { title: title.to_owned(), body: body.trim().to_owned(), ..Self::default() },
        }
    }
}

fn fault_in_title(title: &str) -> Option<String> {
    let is_right = !title.trim().is_empty() && !title.contains(['\n', '\r']) && title.chars().count() <= TITLE_LIMIT;
    (!is_right).then(|| format!("a title is one line, of 1 to {TITLE_LIMIT} characters; put the rest in the body"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<EntryText, Vec<String>> {
        let check = |key: &str, text: &str| if text == "wrong" { Err(format!("`{key}` is wrong")) } else { Ok(()) };
        EntryText::parse("t", text, &EntryFieldRules { keys: vec!["after", "verify"], check: &check })
            .map_err(|faults| faults.lines())
    }

    #[test]
    fn any_text_reads_back_as_it_was_written_and_comments_stay() {
        let fields = [("verify".to_owned(), "! grep x\n---\nb: #c".to_owned())].into();
        let text = EntryText { title: "Fix `Vec<T>` in C #".into(), body: "---\n# Two\n\n日本".into(), fields };
        assert_eq!(parse(&text.write("t", "").unwrap()).unwrap(), text);
        let edited = text.write("t", "\n---\n# why\nafter: [a, b]\n---\n# Old\n").unwrap();
        assert!(edited.starts_with("---\n# why\n") && parse(&edited).unwrap().fields["after"] == "a, b");
    }

    #[test]
    fn each_fault_has_its_line() {
        assert_eq!(
            parse("---\naftr: a\nverify: wrong\n---\nNo title").unwrap_err(),
            [
                "t:2: unknown key `aftr`; did you mean `after`?",
                "t:3: `verify` is wrong",
                "t:5: the text must start with a heading `# Title`"
            ]
        );
        assert_eq!(parse("# Title\n\nBody\0").unwrap_err(), [format!("t:3: {HOLDS_NUL}")]);
    }
}
