//! Finding and making worktrees, and git's records of them.

use std::path::{Path, PathBuf};

use sys::{IoContext, Result, durable, fs, threads};

use crate::runner::{path, records};
use crate::{Branch, CommitId, Git};

/// The folder, among a checkout's git files, in which git-crypt keeps its keys.
pub(crate) const GIT_CRYPT: &str = "git-crypt";

/// The file, among a worktree's own git files, that marks it as lyx's.
pub(crate) const LYX_WORKTREE: &str = "lyx-worktree";

/// The settings with which git checks out a large tree on several cores. For a small one, starting them costs more.
const ALL_CORES: &str = "checkout.workers=0";
const FROM_MANY_FILES_ON: &str = "checkout.thresholdForParallelism=1000";

/// Where a checkout keeps its git files, read from disk as gitrepository-layout(5) describes it.
#[derive(Debug, Clone)]
pub struct Location {
    /// The files of this checkout alone: HEAD, the index.
    pub private: PathBuf,
    /// The files that all checkouts of the repository share.
    pub common: PathBuf,
}

#[derive(Debug, Clone)]
pub struct Checkout {
    pub folder: PathBuf,
    pub branch: Option<Branch>,
    pub is_bare: bool,
}

impl Location {
    /// `None` unless `folder` is the top of a checkout. It looks past an [`crate::OwnGit`] that stands in.
    pub fn of(folder: &Path) -> Option<Self> {
        let named = named_by(folder)?;
        let private = crate::own::stood_in_for(&named).map_or(named.clone(), Path::to_owned);
        let common = match std::fs::read(private.join("commondir")) {
            Ok(pointer) => private.join(path(pointer.trim_ascii_end())),
            Err(_) => private.clone(),
        };
        Some(Self { common: common.canonicalize().unwrap_or(common), private })
    }
}

impl Git {
    /// The path of one of this checkout's own git files.
    pub fn private_path(&self, name: &str) -> Result<PathBuf> {
        Ok(self.location()?.private.join(name))
    }

    pub fn location(&self) -> Result<Location> {
        Location::of(self.folder()).ok_or(std::io::ErrorKind::NotFound).cannot("find the git files of", self.folder())
    }

    /// The folders in which git has this checkout's files and objects.
    pub fn git_folders(&self) -> Result<Vec<PathBuf>> {
        let mut folders = vec![self.location()?.common];
        let mut stores = Vec::from_iter(folders.iter().map(|common| common.join("objects")));
        // Git follows alternates to a depth of five.
        for _ in 0..5 {
            let mut borrowed = Vec::new();
            for store in &stores {
                let alternates = fs::read(&store.join("info/alternates"))?.unwrap_or_default();
                let lines = alternates.split(|byte| *byte == b'\n').filter(|line| !line.is_empty());
                borrowed.extend(lines.map(|line| fs::without_dots(&store.join(path(line)))));
            }
            folders.extend(borrowed.clone());
            stores = borrowed;
        }
        Ok(folders)
    }

    /// The repository's checkouts, the main one first.
    pub fn checkouts(&self) -> Result<Vec<Checkout>> {
        let mut checkouts = Vec::<Checkout>::new();
        for record in records(&self.call(["worktree", "list", "--porcelain", "-z"]).bytes()?) {
            if let Some(folder) = record.strip_prefix(b"worktree ") {
                checkouts.push(Checkout { folder: path(folder), branch: None, is_bare: false });
            } else if let Some(checkout) = checkouts.last_mut() {
                checkout.is_bare |= record == b"bare";
                if let Some(reference) = record.strip_prefix(b"branch ") {
                    checkout.branch = Branch::from_reference(&String::from_utf8_lossy(reference));
                }
            }
        }
        Ok(checkouts)
    }

    /// The folders of the repository's checkouts. It reads git's records from disk, and so starts no process.
    pub fn recorded_checkouts(&self) -> Result<Vec<PathBuf>> {
        let common = self.location()?.common;
        let mut folders = Vec::from_iter(common.parent().filter(|_| common.ends_with(".git")).map(Path::to_owned));
        for record in fs::entries(&common.join("worktrees"))? {
            folders.extend(folder_in(&record)?);
        }
        Ok(folders)
    }

    /// Makes or moves `branch` at the commit `at`, with no upstream, and checks it out in a new worktree. Its hook is
    /// left to [`Git::run_checkout_hook`].
    pub fn add_worktree(&self, folder: &Path, branch: &Branch, at: &CommitId) -> Result<()> {
        self.add_worktree_with(folder, &["--no-track", "-B", &branch.0], at)
    }

    pub fn add_detached_worktree(&self, folder: &Path, at: &CommitId) -> Result<()> {
        self.add_worktree_with(folder, &["--detach"], at)
    }

    fn add_worktree_with(&self, folder: &Path, options: &[&str], at: &CommitId) -> Result<()> {
        let add = self.clone().without_hooks().call(["worktree", "add", "--quiet", "--no-checkout"]).args(options);
        add.args(["--".as_ref(), folder.as_os_str(), at.0.as_ref()]).run()?;
        let worktree = Self::at(folder);
        let own_files = worktree.location()?.private.canonicalize().cannot("find the git files of", folder)?;
        let marks = [LYX_WORKTREE, crate::hooks::OWES_CHECKOUT_HOOK].map(|name| (name.to_owned(), Vec::new()));
        fs::write_files(&own_files, &marks.into())?;
        // git-crypt looks for its keys among each worktree's own git files, and no file can be checked out without them.
        if let Some(keys) = self.git_crypt_keys()? {
            // A relative link still holds when the repository is moved.
            let relative = keys.strip_prefix(self.location()?.common).map(|it| Path::new("../..").join(it));
            fs::link(&relative.unwrap_or(keys), &own_files.join(GIT_CRYPT))?;
        }
        // Without these, git fails in all of the repository. The checkout's own files can be rebuilt from its index.
        let record = Vec::from_iter(fs::files_below(&own_files).chain([folder.join(".git")]));
        let check_out =
            || worktree.call(["-c", ALL_CORES, "-c", FROM_MANY_FILES_ON, "read-tree", "--reset", "-u", "HEAD"]).run();
        let (checked_out, synced) = threads::both(check_out, || durable::sync_files(record));
        checked_out.and(synced)
    }

    /// Drops git's record of the half-made worktree `name` if a power cut has torn it, since git would fail at that.
    pub fn forget_if_torn(&self, name: &str) -> Result<()> {
        let records = self.location()?.common.join("worktrees");
        let is_torn = |record: &PathBuf| {
            // Git adds a number to a name that is taken.
            let is_named_so =
                fs::name_of(record).strip_prefix(name).is_some_and(|it| it.bytes().all(|it| it.is_ascii_digit()));
            let is_lost = |file: &&str| !record.join(file).exists() || durable::looks_torn(&record.join(file));
            is_named_so && ["HEAD", "commondir", "gitdir"].iter().any(is_lost)
        };
        fs::entries(&records)?.into_iter().filter(is_torn).try_for_each(|record| fs::Owned(&records).delete(&record))
    }

    /// The folder with git-crypt's keys, if the repository is unlocked.
    pub(crate) fn git_crypt_keys(&self) -> Result<Option<PathBuf>> {
        let Location { private, common } = self.location()?;
        Ok([common, private].into_iter().map(|folder| folder.join(GIT_CRYPT)).find(|keys| keys.join("keys").is_dir()))
    }

    /// Whether `folder` and this repository know each other as a worktree and its owner.
    pub fn owns_worktree(&self, folder: &Path) -> bool {
        let owns = |ours: Location| {
            let theirs = Location::of(folder)?;
            Some(theirs.common == ours.common && folder_in(&theirs.private).ok()?? == folder)
        };
        !folder.is_symlink() && Location::of(self.folder()).and_then(owns).unwrap_or(false)
    }

    /// The folder of git's own files for the worktree that is, or was, at `folder`, even a half-made one.
    pub fn record_of(&self, folder: &Path) -> Result<Option<PathBuf>> {
        for record in fs::entries(&self.location()?.common.join("worktrees"))? {
            if folder_in(&record)?.map_or(record.file_name() == folder.file_name(), |known| known == folder) {
                return Ok(Some(record));
            }
        }
        Ok(None)
    }

    /// As [`Git::record_of`], for a worktree that may have been moved or copied to `folder` by hand.
    pub fn record_of_moved(&self, folder: &Path) -> Result<Option<PathBuf>> {
        let records = self.location()?.common.join("worktrees");
        if let Some(record) = Location::of(folder).map(|found| records.join(fs::name_of(&found.private)))
            && folder.join(".git").is_file()
            && folder_in(&record)?.is_some_and(|old| old.file_name() == folder.file_name() && !self.owns_worktree(&old))
        {
            return Ok(Some(record));
        }
        self.record_of(folder)
    }

    /// Makes the record of the worktree that was at `old` speak of `folder`, unless one does already.
    pub fn forward_record(&self, old: &Path, folder: &Path) -> Result<()> {
        match (self.record_of(old)?, self.record_of(folder)?) {
            (Some(record), None) => point_at(&record, folder),
            _ => Ok(()),
        }
    }

    /// Makes `record` and `folder` lead to each other. Unlike `git worktree repair`, it touches no other worktree.
    pub fn relink_worktree(&self, record: &Path, folder: &Path) -> Result<()> {
        fs::write(&folder.join(".git"), format!("gitdir: {}\n", record.display()))?;
        Self::at(folder).relink_submodules()?;
        point_at(record, folder)
    }

    /// What the record of a worktree that is gone still holds: its HEAD, with what was staged as a commit on top.
    pub fn remains_in(&self, record: &Path, message: &str) -> Result<Option<CommitId>> {
        let Some(head) = self.head_in(record)? else { return Ok(None) };
        let staged = if record.join("index").exists() { Self::bare(record).staged_tree()? } else { None };
        match staged.filter(|staged| self.tree_of(&head).is_ok_and(|committed| committed != *staged)) {
            Some(staged) => self.commit_object(&staged, &[&head], message).map(Some),
            None => Ok(Some(head)),
        }
    }

    pub fn head_in(&self, record: &Path) -> Result<Option<CommitId>> {
        let name = format!("worktrees/{}/HEAD^{{commit}}", fs::name_of(record));
        Ok(self.call(["rev-parse", "--quiet", "--verify", &name]).optional_line()?.map(CommitId))
    }

    /// Whether someone has asked, with `git worktree lock`, that this worktree be kept.
    pub fn is_locked_worktree(&self) -> Result<bool> {
        Ok(self.private_path("locked")?.exists())
    }

    /// The commits at which this checkout left a detached HEAD, and to which no ref leads.
    pub fn commits_left_behind(&self) -> Result<Vec<CommitId>> {
        let log = self.call(["log", "--walk-reflogs", "--format=%gs", "HEAD", "--"]).line()?;
        let mut left = Vec::new();
        let origins = log.lines().filter_map(|line| line.strip_prefix("checkout: moving from ")?.split(' ').next());
        for id in origins.filter(|id| id.len() >= 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit())) {
            if let Some(commit) = self.resolve(id)?
                && self.refs_containing(&commit)?.is_empty()
            {
                left.push(commit);
            }
        }
        Ok(left)
    }

    /// Where HEAD last was. Git does not read the log of a HEAD whose branch is gone.
    pub fn last_logged_head(&self) -> Result<Option<CommitId>> {
        let log = fs::read(&self.private_path("logs/HEAD")?)?.unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let last = log.lines().rev().filter_map(|line| line.split(' ').nth(1)).find(|id| id.contains(|it| it != '0'));
        let in_reftable = || {
            let repository = self.open()?;
            let log = repository.reflog("HEAD").ok()?;
            log.iter().map(|entry| entry.id_new()).find(|id| !id.is_zero()).map(|id| id.to_string())
        };
        last.map(String::from).or_else(in_reftable).map_or(Ok(None), |id| self.resolve(&id))
    }

    /// Drops git's record of the worktree at `folder`. Unlike `git worktree prune`, it leaves the user's other
    /// worktrees alone.
    pub fn forget_worktree(&self, folder: &Path) -> Result<()> {
        let records = self.location()?.common.join("worktrees");
        while let Some(record) = self.record_of(folder)? {
            fs::Owned(&records).delete(&record)?;
        }
        Ok(())
    }
}

/// The git directory that git finds at the top of the checkout `folder`.
pub(crate) fn named_by(folder: &Path) -> Option<PathBuf> {
    let dot_git = folder.join(".git");
    match std::fs::read(&dot_git) {
        Ok(pointer) => Some(folder.join(path(pointer.strip_prefix(b"gitdir: ")?.trim_ascii_end()))),
        Err(_) => dot_git.join("HEAD").exists().then_some(dot_git),
    }
}

fn point_at(record: &Path, folder: &Path) -> Result<()> {
    fs::write(&record.join("gitdir"), format!("{}\n", folder.join(".git").display()))
}

/// The worktree that a record leads to.
fn folder_in(record: &Path) -> Result<Option<PathBuf>> {
    let pointer = fs::read(&record.join("gitdir"))?.filter(|pointer| !pointer.trim_ascii().is_empty());
    Ok(pointer.map(|pointer| fs::without_dots(&record.join(path(pointer.trim_ascii_end())).join(".."))))
}
