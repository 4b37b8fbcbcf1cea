//! Turns a local model's answer into file edits. The answer is prose with fenced code blocks, each of which is a whole
//! file or a list of replacements in one.

use std::collections::{BTreeMap, BTreeSet};

use lazy_regex::{regex, regex_captures, regex_is_match};
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

/// The line that marks the end of an answer which the server has cut off at its limit of tokens.
pub const CUT_OFF: &str = "[cut off]";

/// The extensions that tell a file's name from a name in code, such as `os.path`.
const FILE_EXTENSIONS: &str =
    "c cfg cpp cs css go h html ini java js json jsx kt md php py rb rs sh sql toml ts tsx txt xml yaml yml";

/// The files that a local model may change, by path, each with its text before the change. `None` stands for a file
/// that the model is to create.
pub type OriginalFiles = BTreeMap<String, Option<String>>;

/// A fenced code block in a local model's answer, with the text around it that may say which file it is for.
struct FencedBlock {
    /// The last line of text before the block.
    label: String,
    /// The words after the opening fence, such as the language.
    info: String,
    text: String,
}

/// Returns the new text of each file that `answer` changes, by path. The error says, in words for the model, why the
/// answer cannot be used; one reason is that it changes more than `line_limit` lines.
pub fn edits(answer: &str, originals: &OriginalFiles, line_limit: usize) -> Result<BTreeMap<String, String>, String> {
    let answer = answer.rsplit("</think>").next().unwrap_or(answer).replace("\r\n", "\n");
    if regex_is_match!(r"\A\W*(NEED_CONTEXT|TASK_REJECT)", &answer) {
        return Err("It does not do the task, and there is no more to be shown.".to_owned());
    }
    let mut named = Vec::new();
    let mut unnamed = Vec::new();
    for block in blocks_in(&answer)? {
        match block.path(originals)? {
            Some(path) if block.is_shell_session() && !regex_is_match!(r"\.(\w*sh|txt)$|(^|/)[^.]+$", path) => {}
            Some(path) => named.push((path, block)),
            None => unnamed.extend(
                Some(block).filter(|it| !it.is_shell_session() || originals.keys().any(|it| it.ends_with("sh"))),
            ),
        }
    }
    // If only one file may change, blocks without a name are for that file. Of several whole texts the longest is the
    // file, and the others show how to use it.
    if let ([], [only]) = (&named[..], &Vec::from_iter(originals.keys())[..]) {
        let (replacing, whole): (Vec<_>, Vec<_>) = unnamed.into_iter().partition(FencedBlock::has_replacements);
        let blocks = if replacing.is_empty() {
            Vec::from_iter(whole.into_iter().max_by_key(|it| it.text.len()))
        } else {
            replacing
        };
        named.extend(blocks.into_iter().map(|block| (only.as_str(), block)));
    }
    if named.is_empty() {
        return Err(
            "It has no file. Write each file's path on a line, and then its text in a fenced code block.".to_owned()
        );
    }
    let old = |path: &str| originals.get(path).cloned().flatten().unwrap_or_default();
    // Of two whole texts for one file, the shorter shows a part of it, or how to use it.
    named.sort_by_key(|(_, block)| if block.has_replacements() { usize::MAX } else { block.text.len() });
    named.reverse();
    let mut whole = BTreeSet::new();
    named.retain(|(path, block)| block.has_replacements() || whole.insert(*path));
    let mut files = BTreeMap::new();
    for (path, block) in named.into_iter().rev() {
        let text = files.remove(path).unwrap_or_else(|| old(path).replace("\r\n", "\n"));
        files.insert(path.to_owned(), block.applied_to(path, text)?);
    }
    if let Some((path, _)) = originals.iter().find(|(path, text)| text.is_none() && !files.contains_key(*path)) {
        return Err(format!("It lacks {path}, which is to be created."));
    }
    files
        .iter_mut()
        .filter(|(path, _)| old(path).contains("\r\n"))
        .for_each(|(_, text)| *text = text.replace('\n', "\r\n"));
    files.retain(|path, text| originals.get(path) != Some(&Some(text.clone())));
    match files.iter().map(|(path, text)| lines_changed(&old(path), text)).sum::<usize>() {
        _ if files.is_empty() => Err("It changes nothing.".to_owned()),
        lines if lines > line_limit => Err(format!(
            "It changes {lines} lines, and the limit is {line_limit}. Keep all that the card does not ask to change."
        )),
        _ => Ok(files),
    }
}

/// Returns the fenced code blocks of `answer`, or an error if the answer was cut off.
fn blocks_in(answer: &str) -> Result<Vec<FencedBlock>, String> {
    let mut blocks = Vec::new();
    let mut open = None;
    let mut is_cut_off = answer.trim_end().ends_with(CUT_OFF);
    for (event, range) in Parser::new(answer).into_offset_iter() {
        match (event, &mut open) {
            (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))), _) => {
                let label =
                    answer.get(..range.start).unwrap_or_default().trim_end().lines().next_back().unwrap_or_default();
                is_cut_off |= !regex_is_match!(r"\n[\s>]*(```+|~~~+)\s*$", answer.get(range).unwrap_or_default());
                open = Some(FencedBlock { label: label.to_owned(), info: info.to_string(), text: String::new() });
            }
            (Event::Text(text), Some(block)) => block.text += &text,
            (Event::End(TagEnd::CodeBlock), _) => blocks.extend(open.take()),
            _ => {}
        }
    }
    if is_cut_off {
        Err("It was cut off before its end. Write only the files, and no explanation.".to_owned())
    } else {
        Ok(blocks)
    }
}

impl FencedBlock {
    /// Returns which of `originals` the block is for, going by its fence, its label or a comment on its first line.
    /// `None` if it names no file, and an error if it names one that may not be changed.
    fn path<'a>(&self, originals: &'a OriginalFiles) -> Result<Option<&'a str>, String> {
        let comment = regex_captures!(r"\A(?:#|//|--) ?(?:[Ff]ile: )?(\S+)\n", &self.text).map_or("", |(_, path)| path);
        for line in [&self.info, &self.label, comment] {
            let words =
                Vec::from_iter(regex!(r"[\w./@+-]*\w").find_iter(line).map(|it| it.as_str().trim_start_matches("./")));
            let meant = |word: &str| {
                let short = Vec::from_iter(originals.keys().filter(|path| path.ends_with(&format!("/{word}"))));
                originals
                    .get_key_value(word)
                    .map(|(path, _)| path)
                    .or(short.first().copied().filter(|_| short.len() == 1))
            };
            let is_path = |word: &&&str| {
                let ending = regex_captures!(r"\w\.([A-Za-z]\w*)$", word).map(|(_, ending)| ending);
                ending.is_some_and(|ending| word.contains('/') || FILE_EXTENSIONS.split(' ').any(|it| it == ending))
            };
            let whole = originals.keys().find(|path| line.trim_matches(['`', '*', '#', ':', ' ']) == *path);
            match (whole.or_else(|| words.iter().rev().find_map(|word| meant(word))), words.last().filter(is_path)) {
                (Some(path), _) => return Ok(Some(path)),
                (None, Some(other)) if !self.is_shell_session() || other.ends_with("sh") => {
                    let allowed = Vec::from_iter(originals.keys().map(String::as_str)).join(" and ");
                    return Err(format!("It writes {other}, which is not the card's. Change only {allowed}."));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    /// Returns whether the block's language marks it as commands to type, or as what they print.
    fn is_shell_session(&self) -> bool {
        matches!(self.info.trim(), "sh" | "bash" | "shell" | "console" | "text" | "output")
    }

    /// Returns whether the block holds `SEARCH`/`REPLACE` pairs, and not a whole file.
    fn has_replacements(&self) -> bool {
        regex_is_match!(r"(?m)^<{5,} ?SEARCH", &self.text)
    }

    /// Returns the block as the file's whole new text, or an error if it seems to leave out much of the `old` text. A
    /// model that shows only a part of a file would otherwise delete the rest.
    fn whole_text(self, path: &str, old: &str) -> Result<String, String> {
        let elision = regex!(
            r"(?mi)^\s*(#|//|/\*|<!--|--)\W*(\.\.\.|…).*|^.*\b(rest of the|remains? unchanged|existing code)\b.*"
        );
        let new = BTreeSet::from_iter(self.text.lines().map(str::trim));
        let (kept, lost): (Vec<_>, Vec<_>) =
            old.lines().map(str::trim).filter(|it| !it.is_empty()).partition(|it| new.contains(it));
        if elision.find_iter(&self.text).any(|it| !old.contains(it.as_str().trim())) || lost.len() > kept.len().max(2) {
            return Err(format!("It leaves out much of {path}. Write all of it, also what does not change."));
        }
        Ok(self.text)
    }

    /// Returns the new text of the file at `path`, whose text so far is `text`.
    fn applied_to(self, path: &str, mut text: String) -> Result<String, String> {
        if !self.has_replacements() {
            return self.whole_text(path, &text);
        }
        let pairs = Vec::from_iter(
            regex!(r"(?ms)^<{5,} ?SEARCH *\n(.*?)^={5,} *\n(.*?)^>{5,} ?REPLACE").captures_iter(&self.text),
        );
        if pairs.len() != regex!(r"(?m)^<{5,} ?SEARCH").find_iter(&self.text).count() {
            return Err("A SEARCH lacks its line `=======` or `>>>>>>> REPLACE`.".to_owned());
        }
        for (_, [old, new]) in pairs.iter().map(|pair| pair.extract()) {
            let lines = format!("\n{text}{}", if text.is_empty() || text.ends_with('\n') { "" } else { "\n" });
            match lines.matches(&format!("\n{old}")).count() {
                1 => text = lines.replacen(&format!("\n{old}"), &format!("\n{new}"), 1).split_off(1),
                times => {
                    return Err(format!("These lines must stand in {path} exactly once, and do {times} times:\n{old}"));
                }
            }
        }
        Ok(text)
    }
}

/// Returns how many lines are added or how many are deleted, whichever is more. So a line that replaces another counts
/// once.
fn lines_changed(old: &str, new: &str) -> usize {
    let patch = diffy::create_patch(old, new);
    let count = |is_meant: fn(&&diffy::Line<'_, str>) -> bool| {
        patch.hunks().iter().flat_map(diffy::Hunk::lines).filter(is_meant).count()
    };
    count(|it| matches!(it, diffy::Line::Insert(_))).max(count(|it| matches!(it, diffy::Line::Delete(_))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn applied(answer: &str, others: &[&str]) -> Result<String, String> {
        let new = others.iter().map(|path| (path.to_string(), Some("a\nb\nc\n".to_owned())));
        let originals = new.chain([("src/a.py".to_owned(), Some("x = 1\r\ny = 2\r\n".to_owned()))]).collect();
        edits(answer, &originals, 3).map(|files| files["src/a.py"].clone())
    }

    #[test]
    fn the_file_is_found_however_it_is_labelled_and_keeps_its_line_ends() {
        for answer in [
            "src/a.py\n```python\nx = 3\ny = 2\n```",
            "Sure!\r\n\r\n**File: `./src/a.py`**\r\n```\r\nx = 3\r\ny = 2\r\n```\r\nRun a.py:\n```sh\npython a.py\n```\nDone.",
            "<think>```\nno\n```</think>Here is a.py, mended:\n\n~~~python\nx = 3\ny = 2\n~~~\n",
            "src/a.py\n```\nx = 3\ny = 2\n```\nUse a.py so:\n```\nx\n```\nOr with os.path:\n```\ny\n```",
            "```python title=src/a.py\nx = 3\ny = 2\n```\nUse it so:\n```python\nprint(x)\n```",
            "1. In `src/a.py`:\n   ```\n   <<<<<<< SEARCH\n   x = 1\n   =======\n   x = 3\n   >>>>>>> REPLACE\n   ```",
        ] {
            assert_eq!(applied(answer, &["b.py"]).as_deref(), Ok("x = 3\r\ny = 2\r\n"), "{answer}");
        }
        assert_eq!(
            applied("Here:\n```python\nx = 3\ny = 2\n```\n```python\nf()\n```", &[]).unwrap(),
            "x = 3\r\ny = 2\r\n"
        );
    }

    #[test]
    fn an_answer_that_cannot_be_used_is_told_why() {
        for (answer, why) in [
            ("src/a.py\n```python\nx = 3\n", "cut off"),
            ("src/a.py\n```\nx = 3\n```\nb.py\n[cut off]", "cut off"),
            (
                "src/a.py\n```\nx = 3\n```\nAlso update `../etc/c.py`:\n```\nz\n```",
                "../etc/c.py, which is not the card's",
            ),
            ("```python\n# tests/a.py\nx = 3\n```", "tests/a.py, which is not the card's"),
            ("I would set x to 3.", "no file"),
            ("NEED_CONTEXT: src/a.py\n```\nls -R\n```", "does not do the task"),
            ("src/a.py\n```\nx = 3\n# ... the others ...\n```", "leaves out much"),
            ("b.py\n```\nz\n```", "leaves out much"),
            ("```\nx = 3\n```", "no file"),
            ("src/a.py\n```\nx = 1\ny = 2\n```", "changes nothing"),
            ("src/a.py\n```\na\nb\nc\nd\n```", "changes 4 lines"),
            ("src/a.py\n```\n<<<<<<< SEARCH\n= 1\n=======\n>>>>>>> REPLACE\n```", "and do 0 times"),
        ] {
            assert!(applied(answer, &["b.py"]).unwrap_err().contains(why), "{answer}");
        }
    }
}
