//! The gate that all which an agent or a hook has made must cross, before it enters a commit.

mod bulk;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use git::{Change, ChangeKind, CommitId, Git, Incoming, Receiver};
use lazy_regex::regex_is_match;
use sys::{Result, fs};

use crate::Secrets;
use crate::secrets::Found;

/// What may come back from one checkout.
#[derive(Debug, Clone)]
pub struct Gate {
    pub checkout: Git,
    pub secrets: Secrets,
    /// The commits whose files are the project's already: the base, the task's last, and one that is being merged.
    pub known: Vec<CommitId>,
    /// The files and folders that the cards name.
    pub named: BTreeSet<PathBuf>,
    /// The user's own words, which may name a file too.
    pub intent: String,
    /// The untracked files that were copied from the user's checkout.
    pub copies: BTreeSet<PathBuf>,
}

/// A file or a folder that is held back.
#[derive(Debug, PartialEq, Eq)]
pub struct Finding {
    pub path: PathBuf,
    pub reason: Reason,
    /// Whether it is new and no card names it, so that the work can go on without it.
    pub is_stray: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Reason {
    #[strum(to_string = "it holds a secret")]
    Secret,
    #[strum(to_string = "it is a link that leads out of the project")]
    Link,
    #[strum(to_string = "it holds installed packages or a cache")]
    Dependencies,
    #[strum(to_string = "it is larger than 10 MiB, and no card names it")]
    Large,
    #[strum(to_string = "it is among more than 1000 new files that no card names")]
    Many,
    #[strum(to_string = "it is among more than 50 MiB of new files that no card names")]
    Much,
    #[strum(to_string = "it is another checkout")]
    Checkout,
    #[strum(to_string = "it is an archive that no card names, and may hold your ignored files")]
    Archive,
    #[strum(to_string = "it cannot be read")]
    Unreadable,
}

/// A file that is to enter a commit.
struct Candidate<'a> {
    path: &'a Path,
    size: u64,
}

impl Receiver for Gate {
    fn admits(&self, incoming: &Incoming) -> Result<bool> {
        self.finds_nothing_in(incoming)
    }
}

impl Gate {
    /// What must be held back of the checkout's uncommitted `changes`.
    pub fn findings_among(&self, changes: &[Change]) -> Result<Vec<Finding>> {
        let top = self.checkout.folder();
        let mut candidates = Vec::new();
        let mut deleted = BTreeSet::new();
        for change in changes.iter().filter(|change| change.kind != ChangeKind::Repository) {
            match top.join(&change.path).symlink_metadata() {
                Ok(found) if found.is_dir() => {}
                Ok(found) => candidates.push(Candidate { path: &change.path, size: found.len() }),
                Err(_) => deleted.extend(change.path.file_name()),
            }
        }
        let strays = self.strays_among(&candidates)?;
        // A file that has only moved is no more bulk than it was.
        let has_moved = |path: &Path| path.file_name().is_some_and(|name| deleted.contains(name));
        let unmoved = candidates.iter().filter(|it| strays.contains(it.path) && !has_moved(it.path));
        let mut findings = self.bulk_among(unmoved)?;
        let held = BTreeSet::from_iter(findings.iter().map(|finding| finding.path.clone()));
        for Candidate { path, .. } in candidates.iter().filter(|it| !it.path.ancestors().any(|it| held.contains(it))) {
            let file = top.join(path);
            let reason = match file.read_link() {
                Ok(target) => self.is_a_new_link_out(path, &target)?.then_some(Reason::Link),
                Err(_) if !file.is_file() => None,
                Err(_) => match File::open(&file) {
                    Ok(mut content) => self.holds_a_secret(path, &mut content)?.then_some(Reason::Secret),
                    // Git refuses to commit one that is needed, in its own words.
                    Err(_) => strays.contains(path).then_some(Reason::Unreadable),
                },
            };
            findings.extend(reason.map(|reason| Finding {
                path: path.into(),
                reason,
                is_stray: strays.contains(path),
            }));
        }
        Ok(findings)
    }

    /// Whether commits that were made in a git directory of its own hold nothing that must be held back.
    fn finds_nothing_in(&self, incoming: &Incoming) -> Result<bool> {
        let candidates = Vec::from_iter(incoming.files.iter().map(|it| Candidate { path: &it.path, size: it.size }));
        let strays = self.strays_among(&candidates)?;
        let is_refused = candidates.iter().any(|it| self.copies.contains(it.path) && strays.contains(it.path))
            || self.has_a_stray_repository(incoming)?
            || !self.bulk_among(candidates.iter().filter(|it| strays.contains(it.path)))?.is_empty()
            || self.holds_a_secret(Path::new(""), &mut incoming.messages.as_bytes())?
            || incoming.any_content(|file, content| {
                if !file.is_link {
                    return self.holds_a_secret(&file.path, content);
                }
                let target = std::io::read_to_string(content.take(4096)).unwrap_or_default();
                self.is_a_new_link_out(&file.path, Path::new(&target))
            })?;
        Ok(!is_refused)
    }

    /// `git add --all` records a repository that lies in the checkout as a submodule, which nobody could then clone.
    fn has_a_stray_repository(&self, incoming: &Incoming) -> Result<bool> {
        let paths = Vec::from_iter(incoming.repositories.iter().map(PathBuf::as_path));
        let known = self.known_among(&paths)?;
        let declared = fs::read_text(&self.checkout.folder().join(".gitmodules")).unwrap_or_default();
        Ok(paths.iter().any(|path| !known.contains(*path) && !declared.contains(&*path.to_string_lossy())))
    }

    /// The text of the file at `path` without what makes it [`Reason::Secret`]; `None` if it is too large to hold.
    pub fn without_secrets(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        let file = self.checkout.folder().join(path);
        let is_small = file.metadata().is_ok_and(|found| found.len() <= fs::TEXT_LIMIT);
        let bytes = if is_small { fs::read(&file)? } else { None };
        Ok(bytes.and_then(|bytes| self.secrets.redact_unless(&bytes, |found| self.may_land(path, found) == Ok(true))))
    }

    /// The paths of those that are new, and that no card names.
    fn strays_among<'a>(&self, candidates: &[Candidate<'a>]) -> Result<BTreeSet<&'a Path>> {
        let unnamed = Vec::from_iter(candidates.iter().map(|it| it.path).filter(|path| !self.is_named(path)));
        let known = self.known_among(&unnamed)?;
        Ok(unnamed.into_iter().filter(|path| !known.contains(*path)).collect())
    }

    fn known_among(&self, paths: &[&Path]) -> Result<BTreeSet<PathBuf>> {
        let found = self.known.iter().filter(|_| !paths.is_empty()).map(|commit| self.checkout.found_in(commit, paths));
        Ok(found.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    fn is_named(&self, path: &Path) -> bool {
        let mut words = self.intent.split(|letter: char| letter.is_whitespace() || "`'\"(),;:".contains(letter));
        path.ancestors().any(|it| self.named.contains(it))
            || (self.intent.contains(&*path.to_string_lossy())
                && words.any(|it| Path::new(it.trim_end_matches('.')) == path))
    }

    fn is_a_new_link_out(&self, path: &Path, target: &Path) -> Result<bool> {
        let mut depth = Some(path.components().count() - 1);
        for component in target.components() {
            depth = match component {
                Component::Normal(name)
                    if depth == Some(0) && [".git", "_lyx", ".lyx"].iter().any(|it| name == *it) =>
                {
                    None
                }
                Component::Normal(_) => depth.map(|depth| depth + 1),
                Component::ParentDir => depth.and_then(|depth| depth.checked_sub(1)),
                Component::CurDir => depth,
                Component::RootDir | Component::Prefix(_) => None,
            };
        }
        for commit in self.known.iter().filter(|_| depth.is_none()) {
            if self
                .checkout
                .texts_in(commit, &[path])?
                .pop()
                .flatten()
                .is_some_and(|before| Path::new(&before) == target)
            {
                return Ok(false);
            }
        }
        Ok(depth.is_none())
    }

    fn holds_a_secret(&self, path: &Path, content: &mut dyn Read) -> Result<bool> {
        for found in self.secrets.find_in(path, content)? {
            if !self.may_land(path, &found)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// What the project has already is no secret of the user's, and a test may need a key of its own.
    fn may_land(&self, path: &Path, found: &Found) -> Result<bool> {
        Ok((!found.is_the_users && is_a_fixture(path) && self.is_named(path))
            || self.checkout.any_contains(&self.known, &found.text)?)
    }
}

fn is_a_fixture(path: &Path) -> bool {
    regex_is_match!(r"(?i)test|spec|fixture|example|sample|mock|fake|dummy", &path.to_string_lossy())
}
