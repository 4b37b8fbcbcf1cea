//! Reading the files and the history of one commit of the weft.

use std::path::{Path, PathBuf};

use git2::{ErrorCode, ObjectType, Oid, Tree};
use sys::Result;
use sys::clock::Timestamp;
use sys::fs::FilesByPath;
use sys::stored::{self, Stored};

use super::{Git2Result, WeftErrorContext};
use crate::pool::PooledRepository;
use crate::{Branch, CommitId};

/// A read-only view of the files at one commit of the weft, the git repository in which lyx keeps its own state.
/// Reading needs no lock and no checkout, and writes nothing.
pub struct StoreSnapshot {
    pub(super) repository: PooledRepository,
    /// The commit; `None` for an empty snapshot, as of a branch that does not exist yet.
    pub(super) head: Option<Oid>,
    /// The folder in which the files would be checked out. Errors name the files by it.
    pub(super) folder: PathBuf,
}

impl StoreSnapshot {
    /// Returns the snapshot of the tip of `branch`. A branch that does not exist has no files.
    pub(super) fn new(repository: PooledRepository, branch: &Branch, folder: &Path) -> Result<Self> {
        let head = found(repository.refname_to_id(&branch.reference())).weft_context(folder)?;
        Ok(Self { repository, head, folder: folder.to_owned() })
    }

    /// Returns the weft's commit that this shows, or `None` for an empty snapshot.
    pub fn commit(&self) -> Option<CommitId> {
        self.head.map(|head| CommitId(head.to_string()))
    }

    /// Returns the project's commit that this commit of the weft belongs to, as its message names it. If it names none,
    /// as a person's commit does not, the nearest earlier commit that names one decides.
    pub fn warp_commit(&self) -> Option<CommitId> {
        let head = self.repository.find_commit(self.head?).ok();
        std::iter::successors(head, |commit| commit.parent(0).ok()).find_map(|commit| {
            let id = commit.message().ok()?.lines().last()?.strip_prefix(super::TRAILER)?;
            id.bytes().all(|byte| byte.is_ascii_hexdigit()).then(|| CommitId(id.to_owned()))
        })
    }

    /// Returns whether this commit is the one that has added the file at `path`.
    pub fn has_just_added(&self, path: &str) -> Result<bool> {
        let was_there = || {
            let parent = self.head.and_then(|head| self.repository.find_commit(head).ok()?.parent_id(0).ok());
            parent.map_or(Ok(None), |parent| found(self.tree_at(Some(parent))?.get_path(Path::new(path))))
        };
        Ok(self.has(path)? && was_there().weft_context(&self.folder)?.is_none())
    }

    /// Returns when the commit was made.
    pub fn time(&self) -> Option<Timestamp> {
        Timestamp::from_second(self.repository.find_commit(self.head?).ok()?.time().seconds()).ok()
    }

    /// Returns whether there is a file or a folder at `path`.
    pub fn has(&self, path: &str) -> Result<bool> {
        Ok(self.entry(path).weft_context(&self.folder)?.is_some())
    }

    /// Returns the content of the file at `path`, or `None` if there is no such file.
    pub fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let entry = self.entry(path).weft_context(&self.folder)?.filter(|entry| entry.kind() == Some(ObjectType::Blob));
        entry.map(|entry| self.blob(entry.id())).transpose().weft_context(&self.folder)
    }

    /// Returns the file at `path`, or all files below it, by their full paths.
    pub fn read_all(&self, path: &str) -> Result<FilesByPath> {
        let mut files = FilesByPath::new();
        if let Some(entry) = self.entry(path).weft_context(&self.folder)? {
            self.gather(path.to_owned(), &entry, &mut files).weft_context(&self.folder)?;
        }
        Ok(files)
    }

    /// Returns all files, by their full paths.
    pub fn read_everything(&self) -> Result<FilesByPath> {
        self.names_in("")?.iter().try_fold(FilesByPath::new(), |mut files, name| {
            files.extend(self.read_all(name)?);
            Ok(files)
        })
    }

    /// Returns the names of the entries in `folder`. An empty string stands for the top folder.
    pub fn names_in(&self, folder: &str) -> Result<Vec<String>> {
        let tree = match folder {
            "" => self.head.map(|head| self.tree_at(Some(head))),
            _ => self.entry(folder).weft_context(&self.folder)?.map(|entry| self.repository.find_tree(entry.id())),
        };
        let tree = tree.transpose().weft_context(&self.folder)?;
        Ok(tree.iter().flatten().map(|entry| String::from_utf8_lossy(entry.name_bytes()).into_owned()).collect())
    }

    /// Returns a patch of what has changed at or below `paths` since `earlier`, or `None` if the repository lacks that
    /// commit.
    pub fn diff_since(&self, earlier: &CommitId, paths: &[&str]) -> Result<Option<Vec<u8>>> {
        let Ok(old) = super::oid(earlier).and_then(|commit| self.tree_at(Some(commit))) else { return Ok(None) };
        let mut options = git2::DiffOptions::new();
        let mut text = Vec::new();
        let mut write = || {
            paths.iter().try_fold(&mut options, |options, path| options.pathspec(path))?;
            let diff =
                self.repository.diff_tree_to_tree(Some(&old), Some(&self.tree_at(self.head)?), Some(&mut options))?;
            for index in 0..diff.deltas().len() {
                let patch = git2::Patch::from_diff(&diff, index)?.map(|mut patch| patch.to_buf()).transpose()?;
                text.extend(patch.as_deref().unwrap_or_default());
            }
            Ok(())
        };
        write().weft_context(&self.folder).map(|()| Some(text))
    }

    /// Returns the oldest snapshot in this one's first-parent history that passes `test`.
    pub fn earliest(self, test: impl Fn(&Self) -> Result<bool>) -> Result<Option<Self>> {
        let commits = self.history();
        self.first_of(commits.into_iter().rev(), test)
    }

    /// Returns the newest snapshot in this one's first-parent history that passes `test`.
    pub fn latest(self, test: impl Fn(&Self) -> Result<bool>) -> Result<Option<Self>> {
        let commits = self.history();
        self.first_of(commits.into_iter(), test)
    }

    /// Returns this commit and its chain of first parents, the newest first.
    fn history(&self) -> Vec<Oid> {
        let parent = |commit: &Oid| self.repository.find_commit(*commit).ok()?.parent_id(0).ok();
        std::iter::successors(self.head, parent).collect()
    }

    fn first_of(
        mut self,
        commits: impl Iterator<Item = Oid>,
        test: impl Fn(&Self) -> Result<bool>,
    ) -> Result<Option<Self>> {
        for commit in commits {
            self.head = Some(commit);
            if test(&self)? {
                return Ok(Some(self));
            }
        }
        Ok(None)
    }

    /// Decodes the file at `path`. Returns `None` if there is no such file.
    pub fn load<T: Stored>(&self, path: &str) -> Result<Option<T>> {
        self.read(path)?.map(|bytes| stored::decode(&bytes, &self.folder.join(path))).transpose()
    }

    /// Returns the tree of `commit`, or the empty tree for `None`.
    pub(super) fn tree_at(&self, commit: Option<Oid>) -> Git2Result<Tree<'_>> {
        match commit {
            Some(commit) => self.repository.find_commit(commit)?.tree(),
            None => self.repository.find_tree(self.repository.treebuilder(None)?.write()?),
        }
    }

    pub(super) fn blob(&self, id: Oid) -> Git2Result<Vec<u8>> {
        Ok(self.repository.find_blob(id)?.content().to_vec())
    }

    fn entry(&self, path: &str) -> Git2Result<Option<git2::TreeEntry<'static>>> {
        self.head.map_or(Ok(None), |head| found(self.tree_at(Some(head))?.get_path(Path::new(path))))
    }

    /// Adds to `files` the file that `entry` is, or all files below it. `path` is the entry's full path.
    fn gather(&self, path: String, entry: &git2::TreeEntry<'_>, files: &mut FilesByPath) -> Git2Result<()> {
        match entry.kind() {
            Some(ObjectType::Blob) => drop(files.insert(path, self.blob(entry.id())?)),
            Some(ObjectType::Tree) => {
                for child in &self.repository.find_tree(entry.id())? {
                    self.gather(format!("{path}/{}", String::from_utf8_lossy(child.name_bytes())), &child, files)?;
                }
            }
            _ => {}
        }
        Ok(())
    }
}

/// Turns libgit2's "not found" error into `None`.
pub(super) fn found<T>(lookup: Git2Result<T>) -> Git2Result<Option<T>> {
    match lookup {
        Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
        other => other.map(Some),
    }
}
