//! A branch of lyx's own repository. Its last commit is the truth, and its checkout is a view for people.

mod checkout;
mod depot;
mod draft;
mod merge;
mod snapshot;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use git2::{Oid, Repository, Signature};
use sys::fs::Files;
use sys::stored::{self, Stored};
use sys::{Code, Error, Result};

pub use self::depot::Depot;
pub use self::merge::merge_lines;
pub use self::snapshot::Snapshot;
use crate::pool::Pooled;
use crate::{Branch, CommitId};

/// Once it holds a reason, the stores that were given it refuse to commit.
pub type Fence = Arc<OnceLock<Error>>;

/// Starts the line of a commit's message that names the project's commit which it belongs to.
const TRAILER: &str = "Warp: ";

const SHARED_LOCK_PATIENCE: std::time::Duration = std::time::Duration::from_secs(2);

/// Replaces the user's git config while lyx has the repository open: every write is synced, and no filter or
/// ignore rule of theirs applies.
const SETTINGS: &str = "[core]
    fsyncObjectFiles = true
    logAllRefUpdates = false
    excludesFile = /dev/null
    attributesFile = /dev/null
";

/// The writer of one branch. Writes gather in memory, where reads see them, until [`Store::commit`].
///
/// The caller must hold a lock that makes it the branch's only writer.
pub struct Store {
    committed: Snapshot,
    branch: Branch,
    /// `None` removes the file.
    pending: BTreeMap<String, Option<Vec<u8>>>,
    /// The first parent of the next commit, if that is to continue another branch's history.
    graft: Option<Oid>,
    fence: Fence,
    is_own: fn(&str) -> bool,
}

/// What a [`Store`] and a [`Snapshot`] have in common, so that one reader serves a run and a view of it.
pub trait Shelf {
    fn load<T: Stored>(&self, path: &str) -> Result<Option<T>>;

    fn read(&self, path: &str) -> Result<Option<Vec<u8>>>;

    /// Returns a file's text, or `None` if there is no such file.
    fn read_text(&self, path: &str) -> Result<Option<String>> {
        self.read(path)?.map(|bytes| sys::text::decode_file(&bytes, Path::new(path))).transpose()
    }
}

impl Shelf for Store {
    fn load<T: Stored>(&self, path: &str) -> Result<Option<T>> {
        Self::load(self, path)
    }

    fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        Self::read(self, path)
    }
}

impl Shelf for Snapshot {
    fn load<T: Stored>(&self, path: &str) -> Result<Option<T>> {
        Self::load(self, path)
    }

    fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        Self::read(self, path)
    }
}

impl Store {
    /// Makes an empty repository. Repeating it is harmless, after a crash too.
    pub fn init(repository: &Path, first_branch: &Branch) -> Result<()> {
        ["config.lock", "HEAD.lock"].iter().try_for_each(|lock| sys::fs::remove_file(&repository.join(lock)))?;
        let mut options = git2::RepositoryInitOptions::new();
        options.bare(true).external_template(false).ref_format(git2::RefFormat::Files);
        Repository::init_opts(repository, &options).within(repository)?;
        let config = "[core]\n\trepositoryformatversion = 0\n\tbare = true\n\tautocrlf = false\n\thooksPath = /dev/null\n\
                      [commit]\n\tgpgSign = false\n";
        sys::fs::write(&repository.join("HEAD"), format!("ref: {}\n", first_branch.reference()))?;
        sys::durable::sync_names_up_to(repository)?;
        // Last, since it shows that the repository is whole.
        sys::fs::write(&repository.join("config"), config)
    }

    /// Opens `branch`, born or not, with its checkout at `folder`. Makes or mends the checkout as needed.
    pub fn open(repository: &Path, branch: &Branch, folder: &Path) -> Result<Self> {
        checkout::register(repository, branch, folder)?;
        let committed = Snapshot::new(open(folder)?, branch, folder)?;
        let store = Self {
            committed,
            branch: branch.clone(),
            pending: Default::default(),
            graft: None,
            fence: Default::default(),
            is_own: |_| false,
        };
        store.mend_index()?;
        store.update_checkout()?;
        Ok(store)
    }

    #[must_use]
    pub fn behind(self, fence: Fence) -> Self {
        Self { fence, ..self }
    }

    /// Names the files that the caller restores from the commit if they differ, and whose copies in the checkout
    /// therefore need no sync.
    #[must_use]
    pub fn owning(self, is_own: fn(&str) -> bool) -> Self {
        Self { is_own, ..self }
    }

    pub fn last_commit(&self) -> &Snapshot {
        &self.committed
    }

    pub fn folder(&self) -> &Path {
        &self.committed.folder
    }

    pub fn has(&self, path: &str) -> Result<bool> {
        self.pending.get(path).map_or_else(|| self.committed.has(path), |content| Ok(content.is_some()))
    }

    pub fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        self.pending.get(path).cloned().map_or_else(|| self.committed.read(path), Ok)
    }

    /// The file at `path`, or all files below it, by their full paths.
    pub fn read_all(&self, path: &str) -> Result<Files> {
        let mut files = self.committed.read_all(path)?;
        for (name, content) in self.pending.iter().filter(|(name, _)| Path::new(name).starts_with(path)) {
            match content {
                Some(bytes) => files.insert(name.clone(), bytes.clone()),
                None => files.remove(name),
            };
        }
        Ok(files)
    }

    pub fn load<T: Stored>(&self, path: &str) -> Result<Option<T>> {
        self.read(path)?.map(|bytes| stored::decode(&bytes, &self.folder().join(path))).transpose()
    }

    pub fn write(&mut self, path: impl Into<String>, bytes: impl Into<Vec<u8>>) {
        self.pending.insert(path.into(), Some(bytes.into()));
    }

    pub fn save<T: Stored>(&mut self, path: impl Into<String>, value: &T) -> Result<()> {
        self.write(path, stored::encode(value)?);
        Ok(())
    }

    /// Removes the file at `path`, or all files below it.
    pub fn remove(&mut self, path: &str) -> Result<()> {
        self.pending.extend(self.read_all(path)?.into_keys().map(|name| (name, None)).collect::<Vec<_>>());
        Ok(())
    }

    /// Makes `files` the only ones.
    pub fn replace_everything(&mut self, files: Files) -> Result<()> {
        self.pending = self.committed.read_everything()?.into_keys().map(|path| (path, None)).collect();
        self.pending.extend(files.into_iter().map(|(path, content)| (path, Some(content))));
        Ok(())
    }

    /// Makes the next commit continue the history of `other`, a branch of the same repository.
    pub fn graft_onto(&mut self, other: &Snapshot) {
        self.graft = other.head.filter(|head| Some(*head) != self.committed.head);
    }

    /// Names the last commit by a rescue ref.
    pub fn keep_head(&self) -> Result<Option<String>> {
        self.committed.head.map(|head| self.keep("rescue", head)).transpose()
    }

    /// Forgets every write since the last commit, as a crash would.
    pub fn discard(&mut self) {
        self.pending.clear();
    }

    /// Makes the pending writes durable, all or none. Commits nothing if they change nothing.
    pub fn commit(&mut self, subject: &str) -> Result<()> {
        self.commit_for(subject, self.committed.warp_commit().as_ref())
    }

    /// As [`Store::commit`], for a commit of the project. That it is a new one counts as a change.
    pub fn commit_for(&mut self, subject: &str, warp: Option<&CommitId>) -> Result<()> {
        self.commit_after(subject, warp, || Ok(()))
    }

    /// As [`Store::commit_for`]. The objects are written first, and the branch moves only once `ready` has succeeded.
    pub fn commit_after(
        &mut self,
        subject: &str,
        warp: Option<&CommitId>,
        ready: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        self.fence.get().cloned().map_or(Ok(()), Err)?;
        let message = warp.map_or(subject.to_owned(), |warp| format!("{subject}\n\n{TRAILER}{warp}"));
        let is_needed = self.graft.is_some() || warp != self.committed.warp_commit().as_ref();
        let commit = self.make_commit(&self.pending, &message, is_needed)?;
        ready()?;
        if let Some(commit) = commit {
            self.undo_foreign_commits()?;
            let name = format_args!("committing to {}: {}", self.branch, message.lines().next().unwrap_or_default());
            sys::crash::around(name, || self.set_ref(&self.branch.reference(), commit))?;
            self.committed.head = Some(commit);
            self.graft = None;
        }
        self.pending.clear();
        self.update_checkout()
    }

    /// Deletes the branch, having kept it under `refs/<kind>/`, and gives its name there.
    pub fn put_away(self, kind: &str) -> Result<Option<String>> {
        let Some(head) = self.committed.head else { return Ok(None) };
        let reference = self.keep(kind, head)?;
        let branch = self.repository().find_reference(&self.branch.reference());
        let delete = || branch.and_then(|mut branch| branch.delete());
        sys::crash::around(format_args!("deleting {}", self.branch), delete).within(self.folder())?;
        sys::durable::sync_files([self.repository().commondir().join(self.branch.reference())])?;
        Ok(Some(reference))
    }

    /// Drops the repository's record of the checkout at `folder`.
    pub fn forget_checkout(repository: &Path, folder: &Path) -> Result<()> {
        sys::fs::Owned(repository).delete(&checkout::private_folder(repository, folder))
    }

    /// Removes the lock files that a writer of this branch leaves when it is killed.
    pub fn clear_locks(repository: &Path, branch: &Branch, folder: &Path) -> Result<()> {
        sys::fs::remove_file(&checkout::private_folder(repository, folder).join("index.lock"))?;
        // The writers of all branches take this one, but only for a moment.
        let shared = repository.join("packed-refs.lock");
        let made = || shared.metadata().and_then(|found| found.modified()).ok();
        if let Some(first_seen) = made() {
            std::thread::sleep(SHARED_LOCK_PATIENCE);
            (made() == Some(first_seen)).then(|| sys::fs::remove_file(&shared)).transpose()?;
        }
        sys::fs::remove_file(&repository.join(format!("{}.lock", branch.reference())))
    }

    /// Takes someone else's commits off the branch and keeps them under a ref. Their files then show as edits.
    pub fn undo_foreign_commits(&self) -> Result<()> {
        let tip = self.repository().refname_to_id(&self.branch.reference()).ok();
        if let Some((tip, head)) = tip.zip(self.committed.head).filter(|(tip, head)| tip != head) {
            let reference = self.keep("rescue", tip)?;
            log::warn!("a commit made in {} during the run is set aside as {reference}", self.folder().display());
            self.set_ref(&self.branch.reference(), head)?;
            self.reset_index(&[])?;
        }
        Ok(())
    }

    fn keep(&self, kind: &str, commit: Oid) -> Result<String> {
        let reference = format!("refs/{kind}/{}/{}", self.branch, sys::text::abbreviate(&commit.to_string()));
        // Only this branch's writer makes it, so a lock is a dead one's.
        sys::fs::remove_file(&self.repository().commondir().join(format!("{reference}.lock")))?;
        sys::crash::around(format_args!("keeping {reference}"), || self.set_ref(&reference, commit))?;
        Ok(reference)
    }

    fn set_ref(&self, reference: &str, commit: Oid) -> Result<()> {
        self.repository().reference(reference, commit, true, "lyx").map(drop).within(self.folder())
    }

    fn repository(&self) -> &Repository {
        &self.committed.repository
    }
}

fn author() -> Git2Result<Signature<'static>> {
    Signature::new("lyx", "lyx@localhost", &git2::Time::new(sys::clock::now().as_second(), 0))
}

fn oid(commit: &CommitId) -> Git2Result<Oid> {
    Oid::from_str(commit.as_str())
}

fn open(path: &Path) -> Result<Pooled> {
    let open = || {
        let repository = Repository::open(path)?;
        repository.set_config(&git2::Config::create_from_str(SETTINGS)?).map(|()| repository)
    };
    Pooled::take(path, "store", open).within(path)
}

type Git2Result<T> = Result<T, git2::Error>;

trait Within<T> {
    fn within(self, folder: &Path) -> Result<T>;
}

impl<T> Within<T> for Git2Result<T> {
    fn within(self, folder: &Path) -> Result<T> {
        self.map_err(|cause| {
            Error::new(Code::Git, format!("cannot use the weft at {}: {}", folder.display(), cause.message()))
                .hint("check that its disk has room and that you may write there")
                .hint("if both hold, look for damage with `git fsck` in that folder")
        })
    }
}
