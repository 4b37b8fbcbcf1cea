//! Applying the gate to a worktree. The gate keeps secrets, installed packages and the like from entering the
//! repository, whether as work or under a rescue ref.

use std::path::{Path, PathBuf};

use confine::{CommitGate, SecretScanner};
use git::{CommitId, Git, ImportPolicy, IncomingChanges, TakeBackOutcome};
use sys::{Machine, Result, fs};

use super::Worktree;

/// The most copied files that are searched for secrets. A longer list holds packages.
const SECRET_FILE_LIMIT: usize = 500;

/// An adapter that decides what is taken from a program's private git directory into the real repository. The gate says
/// which objects may enter, and the worktree says which files are work and names the rescue refs.
struct GatedReceiver<'a> {
    gate: &'a CommitGate,
    worktree: &'a Worktree,
}

impl ImportPolicy for GatedReceiver<'_> {
    fn admits(&self, incoming: &IncomingChanges) -> Result<bool> {
        self.gate.admits(incoming)
    }

    fn is_work(&self, path: &Path) -> bool {
        self.worktree.is_untracked_work(path)
    }

    fn rescue_ref(&self, commit: &CommitId) -> Option<String> {
        Some(self.worktree.rescue_ref_for(commit))
    }
}

impl Worktree {
    /// Returns the gate for this worktree's changes. `base` is the parent's commit that the task has taken in, and
    /// `intent` is the user's description of the task.
    pub fn gate(&self, secrets: SecretScanner, base: &CommitId, intent: &str) -> Result<CommitGate> {
        let merged = self.git.is_merging()?.then(|| self.git.resolve("MERGE_HEAD")).transpose()?.flatten();
        let commits = [Some(base.clone()), self.git.resolve("HEAD")?, self.git.tip(&self.origin.parent)?, merged];
        let mut known = Vec::from_iter(commits.into_iter().flatten());
        known.sort_by(|one, other| one.as_str().cmp(other.as_str()));
        known.dedup();
        Ok(CommitGate {
            checkout: Git::at(self.folder()),
            secrets,
            known_commits: known,
            named_paths: self.file_state.named.clone(),
            intent: intent.to_owned(),
            copied_files: self.file_state.copies.keys().cloned().collect(),
        })
    }

    /// Collects the secrets in the user's variables and logins, in the files that are copied into worktrees, in the
    /// untracked `.env` files of the user's checkout, and in the repository's git config.
    pub fn users_secrets(&self, machine: &Machine) -> SecretScanner {
        let checkout = &self.hub.source_checkout;
        let folders = [checkout.clone(), checkout.join(&self.origin.folder)];
        let beside = folders.iter().flat_map(|folder| fs::entries(folder).unwrap_or_default());
        let beside = beside.filter(|file| fs::name_of(file).starts_with(".env"));
        let is_a_package = |file: &&PathBuf| file.iter().any(|part| part == "node_modules" || part == "site-packages");
        let copies = self.file_state.copies.keys().filter(|file| !is_a_package(file)).take(SECRET_FILE_LIMIT);
        let mut files = Vec::from_iter(beside.chain(copies.map(|file| checkout.join(file))));
        // What the project tracks, such as `.env.example`, is no secret.
        let relative = Vec::from_iter(files.iter().filter_map(|file| file.strip_prefix(checkout).ok()));
        let tracked = self.git.paths_existing_in(&self.origin.base, &relative).unwrap_or_default();
        files.retain(|file| tracked.iter().all(|it| checkout.join(it) != *file));
        files.extend(self.git.git_dirs().map(|location| location.common.join("config")));
        SecretScanner::of(machine, files)
    }

    /// Takes into the real repository what programs have done in the private git directories that they have left here.
    /// `gate` is called once for each directory.
    pub fn take_back_git(&self, gate: impl Fn() -> Result<CommitGate>) -> Result<Vec<TakeBackOutcome>> {
        let left = self.git.unused_isolated_git_dirs()?.into_iter();
        left.map(|own_git| own_git.take_back(&GatedReceiver { gate: &gate()?, worktree: self })).collect()
    }

    /// As [`Worktree::take_back_git`], for the directories of killed programs that no run will resume. Returns the
    /// rescue refs that it has made.
    pub(crate) fn rescue_left_git(&self) -> Result<Vec<String>> {
        let taken = self.take_back_git(|| self.gate_without_a_run())?.into_iter();
        Ok(taken.flat_map(|taken| taken.leftovers).filter_map(|leftover| leftover.kept_as).collect())
    }

    /// Moves to `_rescued` the uncommitted files that the gate refuses, and returns their new paths. Those that are
    /// tracked are restored from HEAD.
    pub(crate) fn rescue_what_the_gate_refuses(&self) -> Result<Vec<String>> {
        let unsaved = self.unsaved()?;
        if unsaved.is_empty() || self.pair.is_none() {
            return Ok(Vec::new());
        }
        let findings = self.gate_without_a_run()?.findings_among(&unsaved)?;
        let paths = Vec::from_iter(findings.iter().map(|finding| finding.path.as_path()));
        let places = self.hub.move_all_to_rescued(paths.iter().map(|path| self.folder().join(path)))?;
        let head = self.git.head()?;
        self.git.restore(&head, &self.git.paths_existing_in(&head, &paths)?)?;
        Ok(places)
    }

    fn gate_without_a_run(&self) -> Result<CommitGate> {
        self.gate(self.users_secrets(&Machine::of_this_process()?), &self.origin.base, "")
    }
}
