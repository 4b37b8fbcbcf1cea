//! The gate, which inspects all that an agent or a hook has made before it enters a commit.
//!
//! A *stray* is a new file that neither a card nor the task's intent names. `bulk` has the limits on strays.

mod bulk;

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use git::{CommitId, Git, ImportPolicy, IncomingChanges, UncommittedChange, UncommittedChangeKind};
use lazy_regex::regex_is_match;
use sys::{IoContext, Result, fs};

use crate::SecretScanner;
use crate::secrets::FoundSecret;

/// The filter that decides which of an untrusted program's changes to one checkout may be committed.
///
/// It holds back secrets, links that lead out of the project, and new files that nobody asked for, such as installed
/// packages or very large files.
#[derive(Debug, Clone)]
pub struct CommitGate {
    pub checkout: Git,
    pub secrets: SecretScanner,
    /// The commits whose content belongs to the project already, such as the base, the task's last commit and one that
    /// is being merged.
    pub known_commits: Vec<CommitId>,
    /// The files and folders that the cards name.
    pub named_paths: BTreeSet<PathBuf>,
    /// The user's description of the task, which may name a file too.
    pub intent: String,
    /// The untracked files that were copied from the user's checkout.
    pub copied_files: BTreeSet<PathBuf>,
}

/// A file or a folder that the [`CommitGate`] keeps out of a commit, with the reason.
#[derive(Debug, PartialEq, Eq)]
pub struct GateFinding {
    pub path: PathBuf,
    pub reason: HoldBackReason,
    /// Whether the path is new and no card names it, so that the work can go on without it.
    pub is_stray: bool,
}

/// Why the [`CommitGate`] keeps a file or a folder out of a commit. Each variant displays as its explanation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum HoldBackReason {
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

/// A changed file that the gate is to inspect before it enters a commit, with its size in bytes.
struct CandidateFile<'a> {
    path: &'a Path,
    size: u64,
}

impl ImportPolicy for CommitGate {
    fn admits(&self, incoming: &IncomingChanges) -> Result<bool> {
        self.finds_nothing_in(incoming)
    }
}

impl CommitGate {
    /// Returns what must be held back of the checkout's uncommitted `changes`.
    pub fn findings_among(&self, changes: &[UncommittedChange]) -> Result<Vec<GateFinding>> {
        let top = self.checkout.folder();
        let mut candidates = Vec::new();
        let mut deleted = BTreeSet::new();
        for change in changes.iter().filter(|change| change.kind != UncommittedChangeKind::Repository) {
            match top.join(&change.path).symlink_metadata() {
                Ok(found) if found.is_dir() => {}
                Ok(found) => candidates.push(CandidateFile { path: &change.path, size: found.len() }),
                Err(_) => deleted.extend(change.path.file_name()),
            }
        }
        let strays = self.strays_among(&candidates)?;
        // A file that has only moved adds nothing to the repository, so the limits on strays do not apply.
        let has_moved = |path: &Path| path.file_name().is_some_and(|name| deleted.contains(name));
        let unmoved = candidates.iter().filter(|it| strays.contains(it.path) && !has_moved(it.path));
        let mut findings = self.bulk_among(unmoved)?;
        let held = BTreeSet::from_iter(findings.iter().map(|finding| finding.path.clone()));
        for CandidateFile { path, .. } in
            candidates.iter().filter(|it| !it.path.ancestors().any(|it| held.contains(it)))
        {
            let file = top.join(path);
            let reason = match file.read_link() {
                Ok(target) => self.is_a_new_link_out(path, &target)?.then_some(HoldBackReason::Link),
                Err(_) if !file.is_file() => None,
                Err(_) => match File::open(&file) {
                    Ok(mut content) => self.holds_a_secret(path, &mut content)?.then_some(HoldBackReason::Secret),
                    // If an unreadable file is no stray, git refuses to commit it, with its own message.
                    Err(_) => strays.contains(path).then_some(HoldBackReason::Unreadable),
                },
            };
            findings.extend(reason.map(|reason| GateFinding {
                path: path.into(),
                reason,
                is_stray: strays.contains(path),
            }));
        }
        Ok(findings)
    }

    /// Whether the commits that a program has made in its own git directory hold nothing that must be held back.
    fn finds_nothing_in(&self, incoming: &IncomingChanges) -> Result<bool> {
        let candidates =
            Vec::from_iter(incoming.files.iter().map(|it| CandidateFile { path: &it.path, size: it.size }));
        let strays = self.strays_among(&candidates)?;
        let is_refused = candidates.iter().any(|it| self.copied_files.contains(it.path) && strays.contains(it.path))
            || self.has_a_stray_repository(incoming)?
            || !self.bulk_among(candidates.iter().filter(|it| strays.contains(it.path)))?.is_empty()
            || self.holds_a_secret(Path::new(""), &mut incoming.messages.as_bytes())?
            || incoming.any_content(|file, content| {
                if !file.is_link {
                    return self.holds_a_secret(&file.path, content);
                }
                // A link's target may be any bytes, and leads out all the same.
                let mut target = Vec::new();
                content.take(4096).read_to_end(&mut target).cannot("read", &file.path)?;
                self.is_a_new_link_out(&file.path, Path::new(OsStr::from_bytes(&target)))
            })?;
        Ok(!is_refused)
    }

    /// Whether the commits add a submodule that `.gitmodules` does not declare. `git add --all` records any repository
    /// that lies in the checkout as a submodule, which nobody could then clone.
    fn has_a_stray_repository(&self, incoming: &IncomingChanges) -> Result<bool> {
        let paths = Vec::from_iter(incoming.repositories.iter().map(PathBuf::as_path));
        let known = self.known_among(&paths)?;
        let declared = fs::read_text(&self.checkout.folder().join(".gitmodules")).unwrap_or_default();
        Ok(paths.iter().any(|path| !known.contains(*path) && !declared.contains(&*path.to_string_lossy())))
    }

    /// Returns the content of the file at `path` with the secrets that the gate objects to redacted. Returns `None` if
    /// it has none, is missing, or is larger than [`fs::TEXT_LIMIT`].
    pub fn without_secrets(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        let file = self.checkout.folder().join(path);
        let is_small = file.metadata().is_ok_and(|found| found.len() <= fs::TEXT_LIMIT);
        let bytes = if is_small { fs::read(&file)? } else { None };
        Ok(bytes.and_then(|bytes| {
            self.secrets.redact_unless(&bytes, |found| self.may_be_committed(path, found) == Ok(true))
        }))
    }

    /// Returns the paths of the `candidates` that are new, and that neither a card nor the intent names.
    fn strays_among<'a>(&self, candidates: &[CandidateFile<'a>]) -> Result<BTreeSet<&'a Path>> {
        let unnamed = Vec::from_iter(candidates.iter().map(|it| it.path).filter(|path| !self.is_named(path)));
        let known = self.known_among(&unnamed)?;
        Ok(unnamed.into_iter().filter(|path| !known.contains(*path)).collect())
    }

    /// Returns the `paths` that exist in one of the known commits.
    fn known_among(&self, paths: &[&Path]) -> Result<BTreeSet<PathBuf>> {
        let found = self
            .known_commits
            .iter()
            .filter(|_| !paths.is_empty())
            .map(|commit| self.checkout.paths_existing_in(commit, paths));
        Ok(found.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    /// Whether a card names `path` or a folder around it, or the intent names `path`.
    fn is_named(&self, path: &Path) -> bool {
        let mut words = self.intent.split(|letter: char| letter.is_whitespace() || "`'\"(),;:".contains(letter));
        path.ancestors().any(|it| self.named_paths.contains(it))
            || (self.intent.contains(&*path.to_string_lossy())
                && words.any(|it| Path::new(it.trim_end_matches('.')) == path))
    }

    /// Whether a link at `path` to `target` leads out of the project, or into git's or lyx's files, and no known commit
    /// has the same link.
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
        for commit in self.known_commits.iter().filter(|_| depth.is_none()) {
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
            if !self.may_be_committed(path, &found)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the `found` secret may be committed in `path`. It may if the project has it already, or if it is not the
    /// user's and lies in a named fixture, since a test may need a key of its own.
    fn may_be_committed(&self, path: &Path, found: &FoundSecret) -> Result<bool> {
        Ok((!found.is_the_users && is_a_fixture(path) && self.is_named(path))
            || self.checkout.any_contains(&self.known_commits, &found.text)?)
    }
}

/// Whether the path suggests a test, an example or data for one.
fn is_a_fixture(path: &Path) -> bool {
    regex_is_match!(r"(?i)test|spec|fixture|example|sample|mock|fake|dummy", &path.to_string_lossy())
}
