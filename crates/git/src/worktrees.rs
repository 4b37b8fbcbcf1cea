//! Finding, making and repairing worktrees.
//!
//! A worktree's *admin directory* is `.git/worktrees/NAME`, where git keeps its HEAD, its index and the path of its
//! folder.

use std::path::{Path, PathBuf};

use sys::{IoContext, Result, durable, fs, threads};

use crate::git_dirs::{LYX_WORKTREE, folder_in};
use crate::output::{path, split_at_nuls};
use crate::{Branch, CommitId, Git, GitDirs};

/// The folder, in a git directory, in which git-crypt keeps its keys.
pub(crate) const GIT_CRYPT: &str = "git-crypt";

/// The setting with which git checks out files on all cores.
const ALL_CORES: &str = "checkout.workers=0";
/// The setting that limits parallel checkout to large trees. For a small one, starting the workers costs more than it
/// saves.
const PARALLEL_THRESHOLD: &str = "checkout.thresholdForParallelism=1000";

/// One entry of `git worktree list`: the main checkout or a linked worktree of a repository, and its branch.
#[derive(Debug, Clone)]
pub struct ListedCheckout {
    pub folder: PathBuf,
    /// The branch that is checked out; `None` for a detached HEAD or a bare repository.
    pub branch: Option<Branch>,
    /// Whether the entry is a bare repository, which has no files checked out.
    pub is_bare: bool,
}

impl Git {
    /// Returns the repository's shared git directory, and the object folders that it borrows from as alternates.
    pub fn git_folders(&self) -> Result<Vec<PathBuf>> {
        let mut folders = vec![self.git_dirs()?.common];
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

    /// Returns the repository's checkouts, the main one first.
    pub fn checkouts(&self) -> Result<Vec<ListedCheckout>> {
        let mut checkouts = Vec::<ListedCheckout>::new();
        for item in split_at_nuls(&self.call(["worktree", "list", "--porcelain", "-z"]).bytes()?) {
            if let Some(folder) = item.strip_prefix(b"worktree ") {
                checkouts.push(ListedCheckout { folder: path(folder), branch: None, is_bare: false });
            } else if let Some(checkout) = checkouts.last_mut() {
                checkout.is_bare |= item == b"bare";
                if let Some(reference) = item.strip_prefix(b"branch ") {
                    checkout.branch = Branch::from_reference(&String::from_utf8_lossy(reference));
                }
            }
        }
        Ok(checkouts)
    }

    /// Returns the folders of the repository's checkouts. It reads the admin directories, and so starts no process.
    pub fn checkout_folders(&self) -> Result<Vec<PathBuf>> {
        let common = self.git_dirs()?.common;
        let mut folders = Vec::from_iter(common.parent().filter(|_| common.ends_with(".git")).map(Path::to_owned));
        for admin_dir in fs::entries(&common.join("worktrees"))? {
            folders.extend(folder_in(&admin_dir)?);
        }
        Ok(folders)
    }

    /// Makes or moves `branch` at the commit `at`, with no upstream, and checks it out in a new worktree at `folder`.
    /// The `post-checkout` hook is left to [`Git::run_checkout_hook`].
    pub fn add_worktree(&self, folder: &Path, branch: &Branch, at: &CommitId) -> Result<()> {
        self.add_worktree_with(folder, &["--no-track", "-B", &branch.0], at)
    }

    /// As [`Git::add_worktree`], with a detached HEAD instead of a branch.
    pub fn add_detached_worktree(&self, folder: &Path, at: &CommitId) -> Result<()> {
        self.add_worktree_with(folder, &["--detach"], at)
    }

    fn add_worktree_with(&self, folder: &Path, options: &[&str], at: &CommitId) -> Result<()> {
        let add = self.clone().without_hooks().call(["worktree", "add", "--quiet", "--no-checkout"]).args(options);
        add.args(["--".as_ref(), folder.as_os_str(), at.0.as_ref()]).run()?;
        let worktree = Self::at(folder);
        let own_files = worktree.git_dirs()?.private.canonicalize().cannot("find the git files of", folder)?;
        let marks = [LYX_WORKTREE, crate::hooks::CHECKOUT_HOOK_PENDING].map(|name| (name.to_owned(), Vec::new()));
        fs::write_files(&own_files, &marks.into())?;
        // git-crypt looks for its keys in each worktree's admin directory, and no file can be checked out without them.
        if let Some(keys) = self.git_crypt_keys()? {
            // A relative link still holds when the repository is moved.
            let relative = keys.strip_prefix(self.git_dirs()?.common).map(|it| Path::new("../..").join(it));
            fs::link(&relative.unwrap_or(keys), &own_files.join(GIT_CRYPT))?;
        }
        // If these files are torn, git fails in the whole repository. The checked-out files need no sync, since they
        // can be rebuilt from the index.
        let admin_files = Vec::from_iter(fs::files_below(&own_files).chain([folder.join(".git")]));
        let check_out =
            || worktree.call(["-c", ALL_CORES, "-c", PARALLEL_THRESHOLD, "read-tree", "--reset", "-u", "HEAD"]).run();
        let (checked_out, synced) = threads::both(check_out, || durable::sync_files(admin_files));
        checked_out.and(synced)
    }

    /// Deletes the admin directory of the half-made worktree `name` if a power cut has torn its files, since git would
    /// fail on them.
    pub fn forget_if_torn(&self, name: &str) -> Result<()> {
        let admin_dirs = self.git_dirs()?.common.join("worktrees");
        let is_torn = |admin_dir: &PathBuf| {
            // Git adds a number to a name that is taken.
            let is_named_so =
                fs::name_of(admin_dir).strip_prefix(name).is_some_and(|it| it.bytes().all(|it| it.is_ascii_digit()));
            let is_lost = |file: &&str| !admin_dir.join(file).exists() || durable::looks_torn(&admin_dir.join(file));
            is_named_so && ["HEAD", "commondir", "gitdir"].iter().any(is_lost)
        };
        fs::entries(&admin_dirs)?
            .into_iter()
            .filter(is_torn)
            .try_for_each(|admin_dir| fs::OwnedFolder(&admin_dirs).delete(&admin_dir))
    }

    /// Returns the folder with git-crypt's keys, if the repository is unlocked.
    pub(crate) fn git_crypt_keys(&self) -> Result<Option<PathBuf>> {
        let GitDirs { private, common } = self.git_dirs()?;
        Ok([common, private].into_iter().map(|folder| folder.join(GIT_CRYPT)).find(|keys| keys.join("keys").is_dir()))
    }

    /// Returns whether `folder` is a linked worktree of this repository, with the links in both directions intact.
    pub fn owns_worktree(&self, folder: &Path) -> bool {
        let owns = |ours: GitDirs| {
            let theirs = GitDirs::of(folder)?;
            Some(theirs.common == ours.common && folder_in(&theirs.private).ok()?? == folder)
        };
        !folder.is_symlink() && GitDirs::of(self.folder()).and_then(owns).unwrap_or(false)
    }

    /// Returns the admin directory of the worktree that is, or was, at `folder`, even a half-made one.
    pub fn admin_dir_of(&self, folder: &Path) -> Result<Option<PathBuf>> {
        for admin_dir in fs::entries(&self.git_dirs()?.common.join("worktrees"))? {
            if folder_in(&admin_dir)?.map_or(admin_dir.file_name() == folder.file_name(), |known| known == folder) {
                return Ok(Some(admin_dir));
            }
        }
        Ok(None)
    }

    /// As [`Git::admin_dir_of`], for a worktree that may have been moved or copied to `folder` by hand.
    pub fn admin_dir_of_moved(&self, folder: &Path) -> Result<Option<PathBuf>> {
        let admin_dirs = self.git_dirs()?.common.join("worktrees");
        if let Some(admin_dir) = GitDirs::of(folder).map(|found| admin_dirs.join(fs::name_of(&found.private)))
            && folder.join(".git").is_file()
            && folder_in(&admin_dir)?
                .is_some_and(|old| old.file_name() == folder.file_name() && !self.owns_worktree(&old))
        {
            return Ok(Some(admin_dir));
        }
        self.admin_dir_of(folder)
    }

    /// Points the admin directory of the worktree that was at `old` to `folder`, unless `folder` already has one.
    pub fn repoint_admin_dir(&self, old: &Path, folder: &Path) -> Result<()> {
        match (self.admin_dir_of(old)?, self.admin_dir_of(folder)?) {
            (Some(admin_dir), None) => point_at(&admin_dir, folder),
            _ => Ok(()),
        }
    }

    /// Makes `admin_dir` and the worktree at `folder` point to each other. Unlike `git worktree repair`, it touches no
    /// other worktree.
    pub fn relink_worktree(&self, admin_dir: &Path, folder: &Path) -> Result<()> {
        fs::write(&folder.join(".git"), format!("gitdir: {}\n", admin_dir.display()))?;
        Self::at(folder).relink_submodules()?;
        point_at(admin_dir, folder)
    }

    /// Returns a commit with the work that the admin directory of a deleted worktree still holds: its HEAD, or, if
    /// changes were staged, a new commit of them on top, with `message`. Returns `None` if HEAD names no commit.
    pub fn recover_from_admin_dir(&self, admin_dir: &Path, message: &str) -> Result<Option<CommitId>> {
        let Some(head) = self.head_in_admin_dir(admin_dir)? else { return Ok(None) };
        let staged = if admin_dir.join("index").exists() { Self::bare(admin_dir).staged_tree()? } else { None };
        match staged.filter(|staged| self.tree_of(&head).is_ok_and(|committed| committed != *staged)) {
            Some(staged) => self.commit_object(&staged, &[&head], message).map(Some),
            None => Ok(Some(head)),
        }
    }

    /// Returns the commit at the HEAD of the worktree that has this admin directory.
    pub fn head_in_admin_dir(&self, admin_dir: &Path) -> Result<Option<CommitId>> {
        let name = format!("worktrees/{}/HEAD^{{commit}}", fs::name_of(admin_dir));
        Ok(self.call(["rev-parse", "--quiet", "--verify", &name]).optional_line()?.map(CommitId))
    }

    /// Returns whether someone has asked, with `git worktree lock`, that this worktree be kept.
    pub fn is_locked_worktree(&self) -> Result<bool> {
        Ok(self.private_path("locked")?.exists())
    }

    /// Returns the commits that this checkout has switched away from with a detached HEAD, and that no ref contains.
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

    /// Returns the last commit in HEAD's reflog. It reads the log itself, since git does not if HEAD's branch is gone.
    pub fn last_logged_head(&self) -> Result<Option<CommitId>> {
        let log = fs::read(&self.private_path("logs/HEAD")?)?.unwrap_or_default();
        // Only the ids are decoded, since the names and messages beside them may be in any encoding.
        let ids = log.rsplit(|byte| *byte == b'\n').filter_map(|line| line.split(|byte| *byte == b' ').nth(1));
        let last = ids.filter_map(|id| str::from_utf8(id).ok()).find(|id| id.contains(|it| it != '0'));
        let in_reftable = || {
            let repository = self.open()?;
            let log = repository.reflog("HEAD").ok()?;
            log.iter().map(|entry| entry.id_new()).find(|id| !id.is_zero()).map(|id| id.to_string())
        };
        last.map(String::from).or_else(in_reftable).map_or(Ok(None), |id| self.resolve(&id))
    }

    /// Deletes the admin directory of the worktree at `folder`. Unlike `git worktree prune`, it leaves the user's other
    /// worktrees alone.
    pub fn forget_worktree(&self, folder: &Path) -> Result<()> {
        let admin_dirs = self.git_dirs()?.common.join("worktrees");
        while let Some(admin_dir) = self.admin_dir_of(folder)? {
            fs::OwnedFolder(&admin_dirs).delete(&admin_dir)?;
        }
        Ok(())
    }
}

/// Writes into `admin_dir` that its worktree is at `folder`.
fn point_at(admin_dir: &Path, folder: &Path) -> Result<()> {
    fs::write(&admin_dir.join("gitdir"), format!("{}\n", folder.join(".git").display()))
}
