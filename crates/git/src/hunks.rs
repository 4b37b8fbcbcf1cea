//! Parsing a diff into files and numbered lines, for showing it to people.

use serde::Serialize;
use sys::Result;

use crate::{CommitId, Git};

/// The most characters that are kept of a line. The rest of a longer line is dropped.
const LINE_WIDTH: usize = 5000;
/// The fewest bytes that a line counts for against the byte limit, however short it is.
const LEAST_LINE_COST: usize = 80;

/// The diff of one file between two commits, parsed into numbered lines for display.
#[derive(Debug, Serialize)]
pub struct FileDiff {
    /// The file's path; for a renamed file, the new one.
    pub path: String,
    /// Remarks on the file as a whole: that it is new, deleted, renamed or binary, or has another mode.
    pub facts: Vec<String>,
    /// The number of added lines, including any that `lines` leaves out.
    pub added: usize,
    /// The number of removed lines, including any that `lines` leaves out.
    pub removed: usize,
    /// Whether `lines` shows the whole change. It is false for a binary file, and if a line was shortened or left out.
    pub is_whole: bool,
    #[serde(skip)]
    pub lines: Vec<DiffLine>,
}

/// One line of a file's diff, with its line numbers in the old and the new version.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct DiffLine {
    pub kind: DiffLineKind,
    /// The line's number in the old version, if it is there.
    pub old: Option<u32>,
    /// The line's number in the new version, if it is there.
    pub new: Option<u32>,
    /// The line without its leading `+`, `-` or space.
    pub text: String,
}

/// The role of a line in a diff: a hunk's header, context, an added or removed line, or a remark of git's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum DiffLineKind {
    /// The `@@` line that starts a hunk.
    Hunk,
    /// An unchanged line, shown as context.
    Same,
    Added,
    Removed,
    /// Git's own remark, such as "No newline at end of file".
    Remark,
}

impl Git {
    /// Returns the diff of each file that differs between two commits. All lines are counted, but only as many are kept
    /// as fit in `byte_limit`, over all files together.
    pub fn file_diffs(&self, from: &CommitId, to: &CommitId, byte_limit: usize) -> Result<Vec<FileDiff>> {
        let output = self.call(["diff-tree", "-r", "-z", "--raw", "--patch", "-M", &from.0, &to.0]).bytes()?;
        Ok(parse(&String::from_utf8_lossy(&output), byte_limit))
    }
}

/// Parses the output of `git diff-tree -z --raw --patch`, keeping at most `room` bytes of lines. The paths come from
/// the raw items, which stand before the patch and are not quoted.
fn parse(output: &str, mut room: usize) -> Vec<FileDiff> {
    let (items, patch) = output.split_once("\0\0").unwrap_or_default();
    let mut sections = patch.split("\ndiff --git ");
    let mut items = items.split('\0');
    let mut files = Vec::new();
    while let Some((item, first)) = items.next().zip(items.next()) {
        let (old_mode, new_mode, status) = match item.trim_start_matches(':').split(' ').collect::<Vec<_>>()[..] {
            [old, new, _, _, status] => (old, new, status),
            _ => break,
        };
        let renamed_to = status.starts_with('R').then(|| items.next()).flatten();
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

/// Returns the words for a git file mode.
fn kind_of(mode: &str) -> &'static str {
    match mode {
        "100755" => "executable",
        "120000" => "symbolic link",
        "160000" => "submodule",
        _ => "plain file",
    }
}

impl FileDiff {
    /// Adds the lines of this file's `section` of a patch, and subtracts their cost from `room`, the bytes that are
    /// left.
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
                    (DiffLineKind::Hunk, None, None, line)
                }
                Some('+') => (DiffLineKind::Added, None, new.next(), letters.as_str()),
                Some('-') => (DiffLineKind::Removed, old.next(), None, letters.as_str()),
                Some('\\') => (DiffLineKind::Remark, None, None, letters.as_str().trim()),
                _ => (DiffLineKind::Same, old.next(), new.next(), letters.as_str()),
            };
            self.added += usize::from(kind == DiffLineKind::Added);
            self.removed += usize::from(kind == DiffLineKind::Removed);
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
