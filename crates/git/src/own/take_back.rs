//! Bringing a program's commits and index into the real git directory.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use sys::{Result, fs};

use super::incoming::{Incoming, IndexChange};
use super::settle::{Target, Tips};
use super::{MERGE_FILES, OwnGit};
use crate::CommitId;

/// Whoever answers for what enters the repository.
pub trait Receiver {
    fn admits(&self, incoming: &Incoming) -> Result<bool>;

    /// Whether an untracked file is part of the program's work.
    fn is_work(&self, _path: &Path) -> bool {
        true
    }

    /// The ref under which to keep a commit that is no part of the work; `None` to drop it.
    fn rescue_ref(&self, _commit: &CommitId) -> Option<String> {
        None
    }
}

/// What has become of what a program did with git.
#[derive(Debug, Default)]
pub struct TakenBack {
    /// Whether its commits and index were not admitted. Its files are then in the checkout, uncommitted.
    pub is_refused: bool,
    pub leftovers: Vec<Leftover>,
    /// The untracked files that it has told git to pass over, by a rule that ends with its directory.
    pub excluded: Vec<PathBuf>,
}

/// Commits that a program has left beside its work.
#[derive(Debug)]
pub struct Leftover {
    pub is_a_stash: bool,
    /// `None` if they were not admitted, and are gone.
    pub kept_as: Option<String>,
}

impl OwnGit {
    /// Moves the checkout's branch and index as the program has moved its own, and deletes its directory. After a kill
    /// it can be done again.
    pub fn take_back(self, receiver: &dyn Receiver) -> Result<TakenBack> {
        self.switch_back()?;
        let taken = if self.make_safe()? { self.bring_in(receiver)? } else { TakenBack::default() };
        self.discard().map(|()| taken)
    }

    /// As [`OwnGit::take_back`], for one whose commits count only if the program is seen to its end. If that fails,
    /// they are dropped.
    pub fn take_back_as_work(mut self, receiver: &dyn Receiver) -> Result<TakenBack> {
        self.start.may_commit = true;
        self.switch_back()?;
        let taken = if self.make_safe()? { self.bring_in(receiver) } else { Ok(TakenBack::default()) };
        self.discard().and(taken)
    }

    fn bring_in(&self, receiver: &dyn Receiver) -> Result<TakenBack> {
        let start = &self.start.head;
        let unfinished = self.abort_rebase()?;
        let tips = match self.has_untouched_refs()? {
            true => Tips { head: Some(start.clone()), branches: BTreeMap::new(), fetched: vec![], stashes: vec![] },
            false => self.tips()?,
        };
        let mut taken = TakenBack { excluded: self.excluded_files()?, ..TakenBack::default() };
        let mut work = start.clone();
        // If the real branch has moved, a person has been at work since, or this was done before a kill.
        if self.start.may_commit && self.checkout.resolve("HEAD")?.as_ref() == Some(start) {
            let target = self.target(&tips, receiver)?;
            let (Target::OnItsBranch(commit) | Target::Detached(commit)) = &target;
            work = commit.clone();
            taken.is_refused = !self.take_work(&target, &tips, receiver)?;
        }

        let stashes = tips.stashes.iter().map(|commit| (commit, true));
        let mut others = Vec::from_iter(tips.branches.values().chain(&tips.head).chain(&unfinished));
        others.sort_by_key(|commit| commit.as_str());
        others.dedup();
        for (commit, is_a_stash) in stashes.chain(others.into_iter().map(|commit| (commit, false))) {
            let Some(reference) = receiver.rescue_ref(commit) else { continue };
            let commits = self.commits_made(commit, &tips.fetched)?;
            if commits.is_empty() || self.contains(&work, commit)? {
                continue;
            }
            let incoming = self.incoming(&commits, &[])?;
            let is_admitted = receiver.admits(&incoming)?;
            if is_admitted {
                self.import(commit, &incoming)?;
                self.checkout.set_ref(&reference, commit)?;
            }
            taken.leftovers.push(Leftover { is_a_stash, kept_as: is_admitted.then_some(reference) });
        }
        Ok(taken)
    }

    /// Says whether it was admitted.
    fn take_work(&self, target: &Target, tips: &Tips, receiver: &dyn Receiver) -> Result<bool> {
        let (Target::OnItsBranch(tip) | Target::Detached(tip)) = target;
        let commits = self.commits_made(tip, &tips.fetched)?;
        let index = self.index_change()?;
        let incoming = self.incoming(&commits, &index.entries)?;
        if !receiver.admits(&incoming)? {
            return Ok(false);
        }
        self.import(tip, &incoming)?;
        let tip =
            if commits.is_empty() || !self.checkout.signs_commits()? { tip.clone() } else { self.sign(&commits)? };
        self.apply(&index)?;
        self.copy_merge_state()?;
        // The branch moves last, so that until then all can be done again.
        let git = &self.checkout;
        match target {
            Target::Detached(_) => git.call(["update-ref", "--no-deref", "HEAD", &tip.0]).run()?,
            Target::OnItsBranch(_) if tip == self.start.head => {}
            Target::OnItsBranch(_) => {
                let update = git.call(["update-ref", "-m", "commit (lyx)", "HEAD", &tip.0, &self.start.head.0]);
                update.envs(git.missing_identity()?).run()?;
            }
        }
        Ok(true)
    }

    /// Copies the objects of `tip` and of `incoming` that the repository lacks.
    pub(super) fn import(&self, tip: &CommitId, incoming: &Incoming) -> Result<()> {
        let git = self.with_its_objects();
        let mut ids = String::from_iter(incoming.ids().map(|id| format!("{id}\n")));
        if *tip != self.start.head {
            let list = ["rev-list", "--objects", "--no-object-names", "--missing=allow-any", &tip.0, "--not", "--all"];
            ids += &String::from_utf8_lossy(&git.call(list).bytes()?);
        }
        if ids.is_empty() {
            return Ok(());
        }
        self.import_lfs_objects(incoming)?;
        let common = self.checkout.location()?.common;
        let pack = git.call(["pack-objects", "--quiet", "--window=0"]).args([common.join("objects/pack/pack")]);
        pack.input(ids).run()
    }

    /// Makes `commits` again with the user's signature, and gives the last.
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

    fn apply(&self, change: &IndexChange) -> Result<()> {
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
        // The new entries know nothing of their files, and some commands would take each for an edit.
        git.call(["update-index", "-q", "--unmerged", "--refresh"]).expecting(&[0, 1]).map(drop)
    }

    /// The program may have begun a merge, or concluded one.
    fn copy_merge_state(&self) -> Result<()> {
        let merged = fs::read(&self.directory().join("MERGE_HEAD"))?;
        let is_known = |id: &[u8]| self.checkout.has(&CommitId(String::from_utf8_lossy(id).trim().to_owned()));
        let is_merging = merged.map_or(Ok(false), |id| is_known(&id))?;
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
