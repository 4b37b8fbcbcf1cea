//! Taking back an isolated git directory: importing a program's commits and index into the real one.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use sys::{Result, fs};

use super::find_work::{CheckoutTarget, ProgramRefs};
use super::incoming::{IncomingChanges, IndexChange};
use super::{IsolatedGitDir, MERGE_FILES};
use crate::CommitId;

/// The rules that decide which of an untrusted program's commits and staged files may be imported from its
/// [`IsolatedGitDir`] into the user's repository.
pub trait ImportPolicy {
    /// Returns whether these files and messages may enter the repository.
    fn admits(&self, incoming: &IncomingChanges) -> Result<bool>;

    /// Returns whether an untracked file is part of the program's work.
    fn is_work(&self, _path: &Path) -> bool {
        true
    }

    /// Returns the ref under which to keep a commit that is no part of the work, or `None` to drop the commit.
    fn rescue_ref(&self, _commit: &CommitId) -> Option<String> {
        None
    }
}

/// The result of importing a program's commits and index from its [`IsolatedGitDir`] into the real repository: whether
/// they were refused, and what else the program left.
#[derive(Debug, Default)]
pub struct TakeBackOutcome {
    /// Whether the policy refused the program's commits and index. Its files are then in the checkout, uncommitted.
    pub is_refused: bool,
    /// The program's commits and stashes that are no part of its work.
    pub leftovers: Vec<LeftoverCommits>,
    /// The untracked files that the program has told git to ignore in `info/exclude`, which is deleted with its
    /// directory.
    pub excluded: Vec<PathBuf>,
}

/// A stash or a line of commits that a program made in its [`IsolatedGitDir`] but that is no part of its work, such as
/// a side branch, and where it was kept.
#[derive(Debug)]
pub struct LeftoverCommits {
    pub is_a_stash: bool,
    /// The rescue ref that keeps the commits; `None` if the policy refused them, and they are gone.
    pub kept_as: Option<String>,
}

impl IsolatedGitDir {
    /// Imports the program's work as far as `policy` admits it, and deletes the isolated directory. If the program was
    /// allowed to commit, the checkout's branch and index move as the program has moved its own. The call can be
    /// repeated after a kill.
    pub fn take_back(self, policy: &dyn ImportPolicy) -> Result<TakeBackOutcome> {
        self.deactivate()?;
        let taken = if self.reset_config_and_locks()? { self.import_all(policy)? } else { TakeBackOutcome::default() };
        self.discard().map(|()| taken)
    }

    /// As [`IsolatedGitDir::take_back`], but imports the commits and the index even if the directory was made without
    /// `may_commit`. It is for a program whose commits count only if the caller has seen it end. If the import fails,
    /// the commits are dropped with the directory.
    pub fn take_back_as_work(mut self, policy: &dyn ImportPolicy) -> Result<TakeBackOutcome> {
        self.start.may_commit = true;
        self.deactivate()?;
        let taken =
            if self.reset_config_and_locks()? { self.import_all(policy) } else { Ok(TakeBackOutcome::default()) };
        self.discard().and(taken)
    }

    /// Imports the program's work, and keeps its other commits and its stashes under rescue refs.
    fn import_all(&self, policy: &dyn ImportPolicy) -> Result<TakeBackOutcome> {
        let start = &self.start.head;
        let unfinished = self.abort_rebase()?;
        let refs = match self.has_untouched_refs()? {
            true => {
                ProgramRefs { head: Some(start.clone()), branches: BTreeMap::new(), fetched: vec![], stashes: vec![] }
            }
            false => self.program_refs()?,
        };
        let mut taken = TakeBackOutcome { excluded: self.excluded_files()?, ..TakeBackOutcome::default() };
        let mut work = start.clone();
        // If the real branch has moved, a person has been at work since, or this was done before a kill.
        if self.start.may_commit && self.checkout.resolve("HEAD")?.as_ref() == Some(start) {
            let target = self.target(&refs, policy)?;
            let (CheckoutTarget::OnItsBranch(commit) | CheckoutTarget::Detached(commit)) = &target;
            work = commit.clone();
            taken.is_refused = !self.import_work(&target, &refs, policy)?;
        }

        let stashes = refs.stashes.iter().map(|commit| (commit, true));
        let mut others = Vec::from_iter(refs.branches.values().chain(&refs.head).chain(&unfinished));
        others.sort_by_key(|commit| commit.as_str());
        others.dedup();
        for (commit, is_a_stash) in stashes.chain(others.into_iter().map(|commit| (commit, false))) {
            let Some(reference) = policy.rescue_ref(commit) else { continue };
            let commits = self.commits_made(commit, &refs.fetched)?;
            if commits.is_empty() || self.contains(&work, commit)? {
                continue;
            }
            let incoming = self.incoming(&commits, &[])?;
            let is_admitted = policy.admits(&incoming)?;
            if is_admitted {
                self.import_objects(commit, &incoming)?;
                self.checkout.set_ref(&reference, commit)?;
            }
            taken.leftovers.push(LeftoverCommits { is_a_stash, kept_as: is_admitted.then_some(reference) });
        }
        Ok(taken)
    }

    /// Imports the commits up to `target` and the program's index, and moves the checkout's HEAD there. Returns false,
    /// having imported nothing, if `policy` refuses them.
    fn import_work(&self, target: &CheckoutTarget, refs: &ProgramRefs, policy: &dyn ImportPolicy) -> Result<bool> {
        let (CheckoutTarget::OnItsBranch(tip) | CheckoutTarget::Detached(tip)) = target;
        let commits = self.commits_made(tip, &refs.fetched)?;
        let index = self.index_change()?;
        let incoming = self.incoming(&commits, &index.entries)?;
        if !policy.admits(&incoming)? {
            return Ok(false);
        }
        self.import_objects(tip, &incoming)?;
        let tip =
            if commits.is_empty() || !self.checkout.signs_commits()? { tip.clone() } else { self.sign(&commits)? };
        self.apply_index_change(&index)?;
        self.copy_merge_state()?;
        // The branch moves last, so that the import can be repeated if it is interrupted before that.
        let git = &self.checkout;
        match target {
            CheckoutTarget::Detached(_) => git.call(["update-ref", "--no-deref", "HEAD", &tip.0]).run()?,
            CheckoutTarget::OnItsBranch(_) if tip == self.start.head => {}
            CheckoutTarget::OnItsBranch(_) => {
                let update = git.call(["update-ref", "-m", "commit (lyx)", "HEAD", &tip.0, &self.start.head.0]);
                update.envs(git.missing_identity()?).run()?;
            }
        }
        Ok(true)
    }

    /// Copies the objects of `tip` and of `incoming` that the repository lacks.
    pub(super) fn import_objects(&self, tip: &CommitId, incoming: &IncomingChanges) -> Result<()> {
        let git = self.git_with_program_objects();
        let mut ids = String::from_iter(incoming.ids().map(|id| format!("{id}\n")));
        if *tip != self.start.head {
            let list = ["rev-list", "--objects", "--no-object-names", "--missing=allow-any", &tip.0, "--not", "--all"];
            ids += &String::from_utf8_lossy(&git.call(list).bytes()?);
        }
        if ids.is_empty() {
            return Ok(());
        }
        self.import_lfs_objects(incoming)?;
        let common = self.checkout.git_dirs()?.common;
        let pack = git.call(["pack-objects", "--quiet", "--window=0"]).args([common.join("objects/pack/pack")]);
        pack.input(ids).run()
    }

    /// Makes `commits` again with the user's signature, and returns the last of the new commits.
    fn sign(&self, commits: &[CommitId]) -> Result<CommitId> {
        let git = &self.checkout;
        let mut signed = BTreeMap::<&str, String>::new();
        let mut last = self.start.head.clone();
        for commit in commits {
            let format = "--format=%T%n%P%n%an%n%ae%n%ad%n%B";
            let facts =
                git.call(["rev-list", "--no-walk", "--no-commit-header", "--date=raw", format, &commit.0]).line()?;
            let mut lines = facts.splitn(6, '\n');
            let [tree, parents, name, email, date, message] = std::array::from_fn(|_| lines.next().unwrap_or_default());
            let parents = parents.split_whitespace().flat_map(|it| ["-p", signed.get(it).map_or(it, String::as_str)]);
            let author = [("GIT_AUTHOR_NAME", name), ("GIT_AUTHOR_EMAIL", email), ("GIT_AUTHOR_DATE", date)];
            let call = git.call(["commit-tree", "--gpg-sign", tree]).args(parents).envs(git.missing_identity()?);
            last = CommitId(call.envs(author).input(format!("{message}\n")).line()?);
            signed.insert(commit.as_str(), last.0.clone());
        }
        Ok(last)
    }

    /// Makes the program's changes to its index in the real index too.
    fn apply_index_change(&self, change: &IndexChange) -> Result<()> {
        if change.paths.is_empty() {
            return Ok(());
        }
        let line = |facts: String, path: &Path| [facts.as_bytes(), b"\t", path.as_os_str().as_bytes(), b"\0"].concat();
        let no_object = "0".repeat(self.start.head.0.len());
        let removals = change.paths.iter().map(|path| line(format!("0 {no_object}"), path));
        let entries = change.entries.iter().map(|it| line(format!("{} {} {}", it.mode, it.id, it.stage), &it.path));
        let lines = Vec::from_iter(removals.chain(entries).flatten());
        let git = &self.checkout;
        git.call(["update-index", "-z", "--index-info"]).input(lines).run()?;
        let skipped = Vec::from_iter(change.entries.iter().filter(|entry| entry.is_skipped).map(|entry| &entry.path));
        if !skipped.is_empty() {
            git.call(["update-index", "--skip-worktree", "-z", "--stdin"]).input_paths(skipped).run()?;
        }
        // The new entries lack their files' sizes and times, and some commands would take each file for an edited one.
        git.call(["update-index", "-q", "--unmerged", "--refresh"]).expecting(&[0, 1]).map(drop)
    }

    /// Makes the real git directory agree with the isolated one on whether a merge is in progress. The program may have
    /// begun a merge, or concluded one.
    fn copy_merge_state(&self) -> Result<()> {
        let merged = fs::read(&self.directory().join("MERGE_HEAD"))?;
        let is_known = |id: &str| self.checkout.has(&CommitId(id.trim().to_owned()));
        let is_merging = merged.as_deref().and_then(|id| str::from_utf8(id).ok()).map_or(Ok(false), is_known)?;
        for name in MERGE_FILES {
            let real = self.checkout.private_path(name)?;
            match fs::read(&self.directory().join(name))?.filter(|_| is_merging) {
                Some(content) if fs::read(&real)?.as_ref() != Some(&content) => fs::write(&real, content)?,
                Some(_) => {}
                None => fs::remove_file(&real)?,
            }
        }
        Ok(())
    }
}
