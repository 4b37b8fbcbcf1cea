//! Listing what a program's commits and index would add to the user's repository, so that it can be checked first.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use sys::{IoContext, Result, fs, process};

use super::IsolatedGitDir;
use crate::output::{path, split_at_nuls};
use crate::{CommitId, Git};

const LINK_MODE: &str = "120000";
const SUBMODULE_MODE: &str = "160000";

/// The new file contents and commit messages that an untrusted program's commits and index would add to the user's
/// repository. A [`crate::ImportPolicy`] inspects them before anything is copied.
pub struct IncomingChanges {
    /// A `Git` that can read the program's objects.
    git: Git,
    /// The contents that the repository lacks. A path is listed once for each such content that it has had.
    pub files: Vec<IncomingFile>,
    /// The messages of the new commits, as one text.
    pub messages: String,
    /// The paths at which another repository's commit is recorded, as for a submodule.
    pub repositories: BTreeSet<PathBuf>,
}

/// One version of a file that an untrusted program has committed or staged, and whose content the user's repository
/// does not have yet.
pub struct IncomingFile {
    pub path: PathBuf,
    /// Whether it is a symbolic link.
    pub is_link: bool,
    /// The size in bytes. For a Git LFS pointer, it is the size of the file that the program has stored for it.
    pub size: u64,
    /// The path of that stored file, for a Git LFS pointer.
    pub(super) lfs_object: Option<PathBuf>,
    /// The id of the blob.
    id: String,
    /// The size of the blob itself, even if it is a Git LFS pointer.
    blob_size: u64,
}

/// One file of a git index or of a commit: its path, mode and object id.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct GitFileEntry {
    pub path: PathBuf,
    /// In an index, `0` or the number of a side of a conflict. It is empty for a file of a commit.
    pub stage: String,
    pub mode: String,
    pub id: String,
    /// Whether the file is marked `skip-worktree`, as when a sparse checkout leaves it out.
    pub is_skipped: bool,
}

/// The changes that a program has made to the index of its isolated git directory.
#[derive(Default)]
pub(super) struct IndexChange {
    /// The paths whose entries were added, changed or removed.
    pub paths: BTreeSet<PathBuf>,
    /// All entries that the index now has for those paths.
    pub entries: Vec<GitFileEntry>,
}

impl GitFileEntry {
    /// Returns whether the entry has content: it is neither a submodule nor a deletion.
    pub fn is_blob(&self) -> bool {
        self.mode != SUBMODULE_MODE && self.id.bytes().any(|digit| digit != b'0')
    }
}

impl IsolatedGitDir {
    /// Compares the program's index with the one that it started with.
    pub(super) fn index_change(&self) -> Result<IndexChange> {
        let index = self.directory().join("index");
        if !index.exists() || fs::read(&index)? == fs::read(&self.original("index"))? {
            return Ok(IndexChange::default());
        }
        let before = self.entries_of(&self.original("index"))?;
        let now = self.entries_of(&index)?;
        let paths = BTreeSet::from_iter(before.symmetric_difference(&now).map(|entry| entry.path.clone()));
        Ok(IndexChange { entries: now.into_iter().filter(|entry| paths.contains(&entry.path)).collect(), paths })
    }

    /// Returns the entries of the index file `index`.
    fn entries_of(&self, index: &Path) -> Result<BTreeSet<GitFileEntry>> {
        let list = self.isolated_git().call(["ls-files", "-z", "-t", "--stage"]).envs([("GIT_INDEX_FILE", index)]);
        let entry = |item: &[u8]| {
            let (facts, name) = item.split_at_checked(item.iter().position(|byte| *byte == b'\t')?)?;
            let [tag, mode, id, stage] = Vec::from_iter(str::from_utf8(facts).ok()?.split(' '))[..] else {
                return None;
            };
            let path = path(name.get(1..)?);
            Some(GitFileEntry { path, stage: stage.into(), mode: mode.into(), id: id.into(), is_skipped: tag == "S" })
        };
        Ok(split_at_nuls(&list.bytes()?).filter_map(entry).collect())
    }

    /// Returns the commits that the program has made in the history of `tip`, each after its parents. Those that the
    /// repository's refs or `fetched` contain are left out.
    pub(super) fn commits_made(&self, tip: &CommitId, fetched: &[CommitId]) -> Result<Vec<CommitId>> {
        if *tip == self.start.head {
            return Ok(Vec::new());
        }
        let tips = format!("{tip}\n{}", String::from_iter(fetched.iter().map(|commit| format!("^{commit}\n"))));
        let list = self.git_with_program_objects().call([
            "rev-list",
            "--reverse",
            "--topo-order",
            "--stdin",
            "--not",
            "--all",
        ]);
        Ok(list.input(tips).line()?.lines().map(|id| CommitId(id.to_owned())).collect())
    }

    /// Lists what `commits` and the `staged` entries would add to the repository.
    pub(super) fn incoming(&self, commits: &[CommitId], staged: &[GitFileEntry]) -> Result<IncomingChanges> {
        let git = self.git_with_program_objects();
        let ids = String::from_iter(commits.iter().map(|commit| format!("{commit}\n")));
        let mut committed = Vec::new();
        let mut messages = String::new();
        if !commits.is_empty() {
            // Of a merge, `-c` gives the files that differ from all its parents.
            let diff = git.call([
                "diff-tree",
                "--stdin",
                "-r",
                "-z",
                "-c",
                "--raw",
                "--root",
                "--no-renames",
                "--no-commit-id",
            ]);
            committed = entries_in_raw_diff(&diff.input(ids.clone()).bytes()?);
            messages = git.call(["rev-list", "--no-walk", "--stdin", "--format=%B"]).input(ids).line()?;
        }
        let blobs = Vec::from_iter(committed.iter().chain(staged).filter(|entry| entry.is_blob()));
        let known = sizes(&self.checkout, &blobs)?;
        let new = Vec::from_iter(blobs.into_iter().filter(|entry| !known.contains_key(&entry.id)));
        let sizes = sizes(&git, &new)?;
        let distinct = BTreeMap::from_iter(new.into_iter().map(|entry| ((&entry.path, &entry.id), entry)));
        let file = |entry: &GitFileEntry| {
            let size = *sizes.get(&entry.id)?;
            Some(IncomingFile {
                path: entry.path.clone(),
                is_link: entry.mode == LINK_MODE,
                size,
                lfs_object: None,
                blob_size: size,
                id: entry.id.clone(),
            })
        };
        let repositories = committed.iter().chain(staged).filter(|entry| entry.mode == SUBMODULE_MODE);
        let repositories = repositories.map(|entry| entry.path.clone()).collect();
        let mut incoming =
            IncomingChanges { files: distinct.into_values().filter_map(file).collect(), messages, repositories, git };
        self.follow_lfs_pointers(&mut incoming).map(|()| incoming)
    }
}

impl IncomingChanges {
    /// Returns the blob id of each file.
    pub(super) fn ids(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(|file| file.id.as_str())
    }

    /// Streams the content of each file to `holds`, and returns whether that was true for any of them. It stops at the
    /// first such file. No file is ever in memory as a whole.
    pub fn any_content(&self, mut holds: impl FnMut(&IncomingFile, &mut dyn Read) -> Result<bool>) -> Result<bool> {
        if self.files.is_empty() {
            return Ok(false);
        }
        let ids = String::from_iter(self.ids().map(|id| format!("{id}\n")));
        let input = process::anonymous_file(ids.as_bytes()).cannot("make a buffer for", "git")?;
        let mut call = self.git.call(["cat-file", "--batch"]);
        let mut git = process::spawn(call.command().stdin(input).stdout(Stdio::piped()))?;
        let output = git.stdout.take().ok_or(io::ErrorKind::BrokenPipe).cannot("read", "git's output")?;
        let mut output = BufReader::new(output);
        let mut is_one = |file: &IncomingFile| {
            // A heading, the content, and a newline.
            output.skip_until(b'\n').cannot("read", &file.path)?;
            let mut content = output.by_ref().take(file.blob_size);
            let found = match &file.lfs_object {
                Some(object) => holds(file, &mut File::open(object).cannot("read", object)?)?,
                None => holds(file, &mut content)?,
            };
            io::copy(&mut content, &mut io::sink()).cannot("read", &file.path)?;
            output.read_exact(&mut [0]).cannot("read", &file.path).map(|()| found)
        };
        let found = self.files.iter().map(&mut is_one).find(|found| *found != Ok(false)).unwrap_or(Ok(false));
        drop(output);
        git.wait().cannot("wait for", "git").and(found)
    }
}

/// Returns the sizes of those of `blobs` that `git` can read, by their ids.
fn sizes(git: &Git, blobs: &[&GitFileEntry]) -> Result<BTreeMap<String, u64>> {
    if blobs.is_empty() {
        return Ok(BTreeMap::new());
    }
    let ids = String::from_iter(blobs.iter().map(|entry| format!("{}\n", entry.id)));
    let ask = git.call(["cat-file", "--batch-check=%(objectname) %(objectsize)"]).envs([("GIT_NO_LAZY_FETCH", "1")]);
    let size = |line: &str| line.split_once(' ').and_then(|(id, size)| Some((id.to_owned(), size.parse().ok()?)));
    Ok(ask.input(ids).line()?.lines().filter_map(size).collect())
}

/// Parses the output of `git diff-tree -z -c --raw` into the resulting entry of each file. Each line has a colon for
/// each parent, then the modes and the ids of the parents and of the result.
fn entries_in_raw_diff(output: &[u8]) -> Vec<GitFileEntry> {
    let entry = |[facts, name]: &[&[u8]; 2]| {
        let facts = str::from_utf8(facts).ok()?;
        let parents = facts.bytes().take_while(|byte| *byte == b':').count();
        let words = Vec::from_iter(facts.trim_start_matches(':').split(' '));
        let mode = words.get(parents)?.to_string();
        let id = words.get(2 * parents + 1)?.to_string();
        Some(GitFileEntry { path: path(name), stage: String::new(), mode, id, is_skipped: false })
    };
    Vec::from_iter(split_at_nuls(output)).as_chunks().0.iter().filter_map(entry).collect()
}
