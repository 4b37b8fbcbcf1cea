//! Finding the paths that lead into another checkout of the project.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use git::Git;
use sys::{Result, fs};

/// The characters that may end a path in a variable or a command.
const DELIMITERS: &str = ":;,=?'\"`()<>&| \t\n";

/// The checkouts of a project other than the current one, used to recognise the paths that lead into them.
///
/// They are the user's own checkout, the user's worktrees, and the worktrees of other tasks.
#[derive(Debug)]
pub struct OtherCheckouts {
    /// The current checkout. A path in it never counts, even if it lies inside another checkout.
    own: PathBuf,
    others: BTreeSet<PathBuf>,
}

/// A path into another checkout of the project, found in a text such as a command or a variable's value.
#[derive(Debug, PartialEq, Eq)]
pub struct CheckoutMention {
    /// The byte range of the path in the text.
    pub span: Range<usize>,
    /// The path relative to the top of that checkout.
    pub relative: PathBuf,
}

impl OtherCheckouts {
    /// Finds all checkouts except `own` of the repository that is checked out at `source`.
    pub fn other_than(own: &Path, source: &Path) -> Result<Self> {
        let mut others = BTreeSet::from_iter(Git::at(source).checkout_folders()?);
        others.insert(source.to_owned());
        others.remove(own);
        Ok(Self { own: own.to_owned(), others })
    }

    pub(crate) fn others(&self) -> impl Iterator<Item = &Path> {
        self.others.iter().map(PathBuf::as_path)
    }

    /// If `path` lies in another checkout, or links into one, returns it relative to that checkout's top.
    pub fn locate(&self, path: &Path) -> Option<PathBuf> {
        let plain = fs::without_dots(path);
        // A link in a checkout may lead out of it, and a link outside may lead in.
        let mut resolved = plain.ancestors().filter_map(|start| {
            let rest = plain.strip_prefix(start).ok()?;
            Some(start.canonicalize().ok()?.join(rest))
        });
        self.locate_as_written(&plain).or_else(|| self.locate_as_written(&resolved.next()?))
    }

    /// As [`Self::locate`], without following links. A path in a checkout's `.git` does not count.
    fn locate_as_written(&self, path: &Path) -> Option<PathBuf> {
        let top = path.ancestors().find(|folder| *folder == self.own || self.others.contains(*folder))?;
        let relative = path.strip_prefix(top).ok()?;
        (top != self.own && !relative.starts_with(".git")).then(|| relative.components().collect())
    }

    /// Returns the absolute paths in `text` that lead into another checkout. Each reaches as far as it exists on disk.
    pub fn mentions(&self, text: &str) -> Vec<CheckoutMention> {
        let mut mentions: Vec<CheckoutMention> = Vec::new();
        for (start, _) in text.match_indices('/') {
            let is_inside_the_last = mentions.last().is_some_and(|last| start < last.span.end);
            let (before, rest) = text.split_at(start);
            if is_inside_the_last || !begins_a_path(before) || rest.starts_with("//") {
                continue;
            }
            if let Some(path) = longest_existing(rest)
                && let Some(relative) = self.locate(Path::new(path))
            {
                mentions.push(CheckoutMention { span: start..start + path.len(), relative });
            }
        }
        mentions
    }
}

/// Whether a slash after `before` is the first of a path: after a delimiter, a URL's scheme, or an option such as `-I`.
fn begins_a_path(before: &str) -> bool {
    let word = before.rsplit(|letter| DELIMITERS.contains(letter)).next().unwrap_or_default();
    word.chars().all(|letter| letter == '/') || (word.len() == 2 && word.starts_with('-'))
}

/// Returns the longest start of `text` that names something on disk. A path may hold spaces, so only the disk can tell
/// where it ends.
fn longest_existing(text: &str) -> Option<&str> {
    let boundaries = text.match_indices(|letter| letter == '/' || DELIMITERS.contains(letter)).skip(1);
    let mut longest = None;
    for (end, boundary) in boundaries.chain([(text.len(), "")]).take_while(|(end, _)| *end < 4096) {
        let candidate = text.get(..end)?;
        if fs::occupied(Path::new(candidate)) {
            longest = Some(candidate);
        } else if boundary == "/" {
            break;
        }
    }
    longest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checkout_is_found_in_lists_options_and_urls_and_through_links_and_its_neighbours_are_not() {
        let temporary = tempfile::tempdir().unwrap();
        let root = temporary.path().canonicalize().unwrap();
        for folder in ["my app/src", "my app/.git", "my app-hub/task", "my app2"] {
            fs::make_folder(&root.join(folder)).unwrap();
        }
        fs::link(&root.join("my app/src"), &root.join("shortcut")).unwrap();
        let checkouts = OtherCheckouts { own: root.join("my app-hub/task"), others: [root.join("my app")].into() };
        let found = |text: &str| {
            let mentions = checkouts.mentions(&text.replace("ROOT", root.to_str().unwrap()));
            Vec::from_iter(mentions.into_iter().map(|mention| format!("./{}", mention.relative.display()))).join(" ")
        };

        assert_eq!(found("/usr/lib:ROOT/my app/src:ROOT/my app"), "./src ./");
        assert_eq!(found("-O2 -IROOT/my app/src --root=ROOT/shortcut"), "./src ./src");
        assert_eq!(found("sqlite:///ROOT/my app/new.db"), "./");
        assert_eq!(found("cd 'ROOT/my app' && make"), "./");
        assert_eq!(found("ROOT/my app2 ROOT/my app-hub/task ROOT/my app/.git https://example.comROOT/my app"), "");
    }
}
