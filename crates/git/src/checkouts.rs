//! Finding, making and moving checkouts.

use std::path::{Path, PathBuf};

use sys::{IoContext, Result, fs};

use crate::runner::{path, records};
use crate::{Branch, CommitId, Git};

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

/// Files whose presence means that the user is in the middle of something.
const OPERATIONS: &[(&str, &str)] = &[
    ("MERGE_HEAD", "merge"),
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
];

impl Location {
    /// `None` unless `folder` is the top of a checkout.
    pub fn of(folder: &Path) -> Option<Self> {
        let dot_git = folder.join(".git");
        let private = match std::fs::read(&dot_git) {
            Ok(pointer) => folder.join(path(pointer.strip_prefix(b"gitdir: ")?.trim_ascii_end())),
            Err(_) if dot_git.join("HEAD").exists() => dot_git,
            Err(_) => return None,
        };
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

    /// The merge, rebase, cherry-pick or revert that is in progress here.
    pub fn operation_in_progress(&self) -> Result<Option<&'static str>> {
        let private = self.location()?.private;
        Ok(OPERATIONS.iter().find(|(file, _)| private.join(file).exists()).map(|(_, name)| *name))
    }

    /// The branch that a rebase in progress here will move when it ends.
    pub fn branch_being_rebased(&self) -> Option<Branch> {
        let private = Location::of(self.folder())?.private;
        let head_name = |folder| std::fs::read_to_string(private.join(folder).join("head-name")).ok();
        Branch::from_reference(head_name("rebase-merge").or_else(|| head_name("rebase-apply"))?.trim_end())
    }

    /// Checks out an existing branch in a new worktree.
    pub fn add_worktree(&self, folder: &Path, branch: &Branch) -> Result<()> {
        self.call(["worktree", "add", "--quiet", "--"]).args([folder.as_os_str(), branch.0.as_ref()]).run()
    }

    pub fn add_detached_worktree(&self, folder: &Path, at: &CommitId) -> Result<()> {
        self.call(["worktree", "add", "--quiet", "--detach", "--"]).args([folder.as_os_str(), at.0.as_ref()]).run()
    }

    /// Drops git's record of the worktree at `folder`, even a half-made one. Unlike `git worktree prune`, it leaves
    /// the user's other worktrees alone.
    pub fn forget_worktree(&self, folder: &Path) -> Result<()> {
        let records = self.location()?.common.join("worktrees");
        for record in fs::entries(&records)? {
            let pointer = fs::read(&record.join("gitdir"))?.unwrap_or_default();
            let is_ours = match pointer.trim_ascii_end() {
                [] => record.file_name() == folder.file_name(),
                pointer => lexical(&record.join(path(pointer))) == folder.join(".git"),
            };
            if is_ours {
                fs::Owned(&records).delete(&record)?;
            }
        }
        Ok(())
    }

    /// Makes HEAD, the index and the tracked files match `commit`, whatever they held.
    pub fn reset_hard(&self, commit: &CommitId) -> Result<()> {
        self.call(["reset", "--quiet", "--hard", &commit.0]).run()
    }

    /// Moves HEAD and leaves the index and the files.
    pub fn reset_soft(&self, commit: &CommitId) -> Result<()> {
        self.call(["reset", "--quiet", "--soft", &commit.0]).run()
    }

    /// Deletes the files that are neither tracked nor ignored.
    pub fn clean(&self) -> Result<()> {
        self.call(["clean", "--quiet", "-ffd"]).run()
    }

    /// What git would say against [`Git::carry`], such as of an edit that `git status` is told not to show.
    pub fn objection_to_carry(&self, old: &CommitId, new: &CommitId) -> Result<Option<String>> {
        // `read-tree` takes a file that was only touched for an edited one, unless the index is refreshed.
        self.call(["update-index", "-q", "--refresh"]).expecting(&[0, 1])?;
        let output = self.call(["read-tree", "--dry-run", "-m", "-u", &old.0, &new.0]).expecting(&[0, 128])?;
        Ok((output.code != 0).then_some(output.stderr))
    }

    /// Puts HEAD on a branch made at `commit`, and leaves the index and the files.
    pub fn attach(&self, branch: &Branch, commit: &CommitId) -> Result<()> {
        self.call(["symbolic-ref", "HEAD", &branch.reference()]).run()?;
        self.set_ref(&branch.reference(), commit)
    }

    /// Detaches HEAD at `commit` and deletes the branch that it was on, if any.
    pub fn detach(&self, commit: &CommitId) -> Result<()> {
        let Some(branch) = self.current_branch()? else { return Ok(()) };
        self.delete_ref(&branch.reference())?;
        self.call(["update-ref", "--no-deref", "HEAD", &commit.0]).run()
    }

    /// Carries the index and the files from `old` to `new`, keeping local edits. HEAD stays.
    pub fn carry(&self, old: &CommitId, new: &CommitId) -> Result<()> {
        self.call(["read-tree", "-m", "-u", &old.0, &new.0]).run()
    }

    /// Makes these paths, in the index and on disk, what they are in `commit`; one that it lacks is removed.
    pub fn restore(&self, commit: &CommitId, paths: &[PathBuf]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        // `restore` refuses a path that neither the index nor the commit has.
        self.call(["update-index", "--add", "--remove", "--replace", "-z", "--stdin"]).input_paths(paths).run()?;
        let call = self.call(["--literal-pathspecs", "restore", "--staged", "--worktree", "--source", &commit.0]);
        call.args(["--pathspec-from-file=-", "--pathspec-file-nul"]).input_paths(paths).run()
    }
}

/// Resolves `..` without asking the disk, since the worktree may be gone.
fn lexical(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut resolved, component| {
        match component {
            std::path::Component::ParentDir => drop(resolved.pop()),
            other => resolved.push(other),
        }
        resolved
    })
}
