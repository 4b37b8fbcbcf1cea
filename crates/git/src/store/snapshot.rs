use std::path::{Path, PathBuf};

use git2::{ErrorCode, ObjectType, Oid, Tree};
use sys::Result;
use sys::clock::Timestamp;
use sys::fs::Files;
use sys::stored::{self, Stored};

use super::{Git2Result, Within};
use crate::pool::Pooled;
use crate::{Branch, CommitId};

/// The files of a store at one commit. Reading needs no lock and no checkout, and writes nothing.
pub struct Snapshot {
    pub(super) repository: Pooled,
    pub(super) head: Option<Oid>,
    /// Where the files would be checked out; errors name them by this.
    pub(super) folder: PathBuf,
}

impl Snapshot {
    /// The tip of `branch`. An unborn branch has no files.
    pub(super) fn new(repository: Pooled, branch: &Branch, folder: &Path) -> Result<Self> {
        let head = found(repository.refname_to_id(&branch.reference())).within(folder)?;
        Ok(Self { repository, head, folder: folder.to_owned() })
    }

    pub fn commit(&self) -> Option<CommitId> {
        self.head.map(|head| CommitId(head.to_string()))
    }

    /// The project's commit that this one belongs to. A person's commit names none, and goes by the one before it.
    pub fn warp_commit(&self) -> Option<CommitId> {
        let head = self.repository.find_commit(self.head?).ok();
        std::iter::successors(head, |commit| commit.parent(0).ok()).find_map(|commit| {
            let id = commit.message().ok()?.lines().last()?.strip_prefix(super::TRAILER)?;
            id.bytes().all(|byte| byte.is_ascii_hexdigit()).then(|| CommitId(id.to_owned()))
        })
    }

    /// Whether this commit is the one that has added the file at `path`.
    pub fn has_just_added(&self, path: &str) -> Result<bool> {
        let was_there = || {
            let parent = self.head.and_then(|head| self.repository.find_commit(head).ok()?.parent_id(0).ok());
            parent.map_or(Ok(None), |parent| found(self.tree_at(Some(parent))?.get_path(Path::new(path))))
        };
        Ok(self.has(path)? && was_there().within(&self.folder)?.is_none())
    }

    pub fn time(&self) -> Option<Timestamp> {
        Timestamp::from_second(self.repository.find_commit(self.head?).ok()?.time().seconds()).ok()
    }

    pub fn has(&self, path: &str) -> Result<bool> {
        Ok(self.entry(path).within(&self.folder)?.is_some())
    }

    pub fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let entry = self.entry(path).within(&self.folder)?.filter(|entry| entry.kind() == Some(ObjectType::Blob));
        entry.map(|entry| self.blob(entry.id())).transpose().within(&self.folder)
    }

    /// The file at `path`, or all files below it, by their full paths.
    pub fn read_all(&self, path: &str) -> Result<Files> {
        let mut files = Files::new();
        if let Some(entry) = self.entry(path).within(&self.folder)? {
            self.gather(path.to_owned(), &entry, &mut files).within(&self.folder)?;
        }
        Ok(files)
    }

    pub fn read_everything(&self) -> Result<Files> {
        self.names_in("")?.iter().try_fold(Files::new(), |mut files, name| {
            files.extend(self.read_all(name)?);
            Ok(files)
        })
    }

    /// The names in `folder`; for an empty one, those at the top.
    pub fn names_in(&self, folder: &str) -> Result<Vec<String>> {
        let tree = match folder {
            "" => self.head.map(|head| self.tree_at(Some(head))),
            _ => self.entry(folder).within(&self.folder)?.map(|entry| self.repository.find_tree(entry.id())),
        };
        let tree = tree.transpose().within(&self.folder)?;
        Ok(tree.iter().flatten().map(|entry| String::from_utf8_lossy(entry.name_bytes()).into_owned()).collect())
    }

    /// What has changed at or below `paths`, unless the repository lacks the earlier commit.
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
        write().within(&self.folder).map(|()| Some(text))
    }

    /// The oldest commit of this one's history that passes `test`.
    pub fn earliest(self, test: impl Fn(&Self) -> Result<bool>) -> Result<Option<Self>> {
        let commits = self.history();
        self.first_of(commits.into_iter().rev(), test)
    }

    /// The newest commit of this one's history that passes `test`.
    pub fn latest(self, test: impl Fn(&Self) -> Result<bool>) -> Result<Option<Self>> {
        let commits = self.history();
        self.first_of(commits.into_iter(), test)
    }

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

    pub fn load<T: Stored>(&self, path: &str) -> Result<Option<T>> {
        self.read(path)?.map(|bytes| stored::decode(&bytes, &self.folder.join(path))).transpose()
    }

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

    fn gather(&self, path: String, entry: &git2::TreeEntry<'_>, files: &mut Files) -> Git2Result<()> {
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

pub(super) fn found<T>(lookup: Git2Result<T>) -> Git2Result<Option<T>> {
    match lookup {
        Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
        other => other.map(Some),
    }
}
