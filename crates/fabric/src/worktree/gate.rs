//! The gate on what enters the repository from a worktree, whether as work or under a rescue ref.

use std::path::{Path, PathBuf};

use confine::{Gate, Secrets};
use git::{CommitId, Git, Incoming, Receiver, TakenBack};
use sys::{Machine, Result, fs};

use super::Worktree;

/// The most copied files that are searched for secrets. A longer list holds packages.
const SECRET_FILE_LIMIT: usize = 500;

/// A worktree, as it takes in what was done in a git directory apart.
struct Intake<'a> {
    gate: &'a Gate,
    worktree: &'a Worktree,
}

impl Receiver for Intake<'_> {
    fn admits(&self, incoming: &Incoming) -> Result<bool> {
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
    /// `base` is the parent's commit that the task has taken in, and `intent` the user's words for the task.
    pub fn gate(&self, secrets: Secrets, base: &CommitId, intent: &str) -> Result<Gate> {
        let merged = self.git.is_merging()?.then(|| self.git.resolve("MERGE_HEAD")).transpose()?.flatten();
        let commits = [Some(base.clone()), self.git.resolve("HEAD")?, self.git.tip(&self.origin.parent)?, merged];
        let mut known = Vec::from_iter(commits.into_iter().flatten());
        known.sort_by(|one, other| one.as_str().cmp(other.as_str()));
        known.dedup();
        Ok(Gate {
            checkout: Git::at(self.folder()),
            secrets,
            known,
            named: self.litter.named.clone(),
            intent: intent.to_owned(),
            copies: self.litter.copies.keys().cloned().collect(),
        })
    }

    /// Those in the user's variables and logins, in the files that are copied into worktrees, and in the `.env` files
    /// beside those.
    pub fn users_secrets(&self, machine: &Machine) -> Secrets {
        let checkout = &self.hub.source;
        let folders = [checkout.clone(), checkout.join(&self.origin.folder)];
        let beside = folders.iter().flat_map(|folder| fs::entries(folder).unwrap_or_default());
        let beside = beside.filter(|file| fs::name_of(file).starts_with(".env"));
        let is_a_package = |file: &&PathBuf| file.iter().any(|part| part == "node_modules" || part == "site-packages");
        let copies = self.litter.copies.keys().filter(|file| !is_a_package(file)).take(SECRET_FILE_LIMIT);
        let mut files = Vec::from_iter(beside.chain(copies.map(|file| checkout.join(file))));
        // What the project tracks, such as `.env.example`, is no secret.
        let relative = Vec::from_iter(files.iter().filter_map(|file| file.strip_prefix(checkout).ok()));
        let tracked = self.git.found_in(&self.origin.base, &relative).unwrap_or_default();
        files.retain(|file| tracked.iter().all(|it| checkout.join(it) != *file));
        files.extend(self.git.location().map(|location| location.common.join("config")));
        Secrets::of(machine, files)
    }

    /// Takes back the git directories that programs have left here. `gate` is called for each.
    pub fn take_back_git(&self, gate: impl Fn() -> Result<Gate>) -> Result<Vec<TakenBack>> {
        let left = self.git.left_own_gits()?.into_iter();
        left.map(|own_git| own_git.take_back(&Intake { gate: &gate()?, worktree: self })).collect()
    }

    /// As [`Worktree::take_back_git`], for what a kill has left and no run will go on with. Gives the rescue refs.
    pub(crate) fn rescue_left_git(&self) -> Result<Vec<String>> {
        let taken = self.take_back_git(|| self.gate_without_a_run())?.into_iter();
        Ok(taken.flat_map(|taken| taken.leftovers).filter_map(|leftover| leftover.kept_as).collect())
    }

    /// Moves to the hub's shelf the uncommitted work that no commit may hold, and gives its new places.
    pub(crate) fn shelve_what_the_gate_refuses(&self) -> Result<Vec<String>> {
        let unsaved = self.unsaved()?;
        if unsaved.is_empty() || self.pair.is_none() {
            return Ok(Vec::new());
        }
        let findings = self.gate_without_a_run()?.findings_among(&unsaved)?;
        let paths = Vec::from_iter(findings.iter().map(|finding| finding.path.as_path()));
        let places = self.hub.shelve_all(paths.iter().map(|path| self.folder().join(path)))?;
        let head = self.git.head()?;
        self.git.restore(&head, &self.git.found_in(&head, &paths)?)?;
        Ok(places)
    }

    fn gate_without_a_run(&self) -> Result<Gate> {
        self.gate(self.users_secrets(&Machine::of_this_process()?), &self.origin.base, "")
    }
}
