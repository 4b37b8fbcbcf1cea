//! A change as files and numbered lines, for people to read.

use serde::Serialize;
use sys::Result;

use crate::{CommitId, Git};

/// In characters. The rest of a longer line is dropped.
const LINE_WIDTH: usize = 5000;
/// What a short line counts for, in bytes.
const LEAST_LINE_COST: usize = 80;

#[derive(Debug, Serialize)]
pub struct FileDiff {
    pub path: String,
    /// What git says of it beside its lines: that it is new, deleted, renamed, binary, or has another mode.
    pub facts: Vec<String>,
    pub added: usize,
    pub removed: usize,
    /// False if it is binary, or `lines` lacks something.
    pub is_whole: bool,
    #[serde(skip)]
    pub lines: Vec<DiffLine>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct DiffLine {
    pub kind: LineKind,
    pub old: Option<u32>,
    pub new: Option<u32>,
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum LineKind {
    /// The `@@` line before a run of lines.
    Hunk,
    Same,
    Added,
    Removed,
    /// Git's own remark, such as that the last line has no end.
    Remark,
}

impl Git {
    /// Counts all lines, and keeps those that fit in `byte_limit`.
    pub fn file_diffs(&self, from: &CommitId, to: &CommitId, byte_limit: usize) -> Result<Vec<FileDiff>> {
        let output = self.call(["diff-tree", "-r", "-z", "--raw", "--patch", "-M", &from.0, &to.0]).bytes()?;
        Ok(parse(&String::from_utf8_lossy(&output), byte_limit))
    }
}

/// Names come from the raw records, which stand before the patch and are not quoted.
fn parse(output: &str, mut room: usize) -> Vec<FileDiff> {
    let (records, patch) = output.split_once("\0\0").unwrap_or_default();
    let mut sections = patch.split("\ndiff --git ");
    let mut records = records.split('\0');
    let mut files = Vec::new();
    while let Some((record, first)) = records.next().zip(records.next()) {
        let (old_mode, new_mode, status) = match record.trim_start_matches(':').split(' ').collect::<Vec<_>>()[..] {
            [old, new, _, _, status] => (old, new, status),
            _ => break,
        };
        let renamed_to = status.starts_with('R').then(|| records.next()).flatten();
        let facts = match status {
            "A" if new_mode == "100644" => vec!["new".to_owned()],
            "A" => vec![format!("new {}", kind_of(new_mode))],
            "D" => vec!["deleted".to_owned()],
            _ => {
                let mode = (old_mode != new_mode).then(|| format!("{} to {}", kind_of(old_mode), kind_of(new_mode)));
                renamed_to.map(|_| format!("renamed from {first}")).into_iter().chain(mode).collect()
            }
        };
        let path = renamed_to.unwrap_or(first).to_owned();
        let mut file = FileDiff { path, facts, added: 0, removed: 0, is_whole: true, lines: Vec::new() };
        // Git writes a change of type as a deletion and a creation.
        sections.by_ref().take(if status == "T" { 2 } else { 1 }).for_each(|it| file.read(it, &mut room));
        files.push(file);
    }
    files
}

fn kind_of(mode: &str) -> &'static str {
    match mode {
        "100755" => "executable",
        "120000" => "symbolic link",
        "160000" => "submodule",
        _ => "plain file",
    }
}

impl FileDiff {
    fn read(&mut self, section: &str, room: &mut usize) {
        let mut lines = section.strip_suffix('\n').unwrap_or(section).split('\n').peekable();
        while let Some(header) = lines.next_if(|line| !line.starts_with("@@")) {
            self.is_whole &= !header.starts_with("Binary files ");
            self.facts.extend(header.starts_with("Binary files ").then(|| "binary".to_owned()));
        }
        let mut old = 0..;
        let mut new = 0..;
        for line in lines {
            let mut letters = line.chars();
            let (kind, old, new, text) = match letters.next() {
                Some('@') => {
                    let start = |sign| line.split(sign).nth(1)?.split([',', ' ']).next()?.parse().ok();
                    old = start('-').unwrap_or(0)..;
                    new = start('+').unwrap_or(0)..;
                    (LineKind::Hunk, None, None, line)
                }
                Some('+') => (LineKind::Added, None, new.next(), letters.as_str()),
                Some('-') => (LineKind::Removed, old.next(), None, letters.as_str()),
                Some('\\') => (LineKind::Remark, None, None, letters.as_str().trim()),
                _ => (LineKind::Same, old.next(), new.next(), letters.as_str()),
            };
            self.added += usize::from(kind == LineKind::Added);
            self.removed += usize::from(kind == LineKind::Removed);
            let text = sys::text::shorten(text, LINE_WIDTH);
            *room = room.saturating_sub(text.len().max(LEAST_LINE_COST));
            self.is_whole &= *room > 0 && line.ends_with(&text);
            self.lines.extend((*room > 0).then_some(DiffLine { kind, old, new, text }));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_diffs() {
        let sample = ":100644 100755 a b R090\0c\0d\0:000000 100644 0 e A\0f\0\0diff --git a/c b/d\n--- a/c\n+++ b/d\n\
            @@ -1,2 +1,2 @@ g\n h\n-i\n+j\n\\ No newline at end of file\ndiff --git a/f b/f\nBinary files a and b differ\n";
        fuzz::text(&[sample], |it| parse(it, 1000));
    }
}
