//! Merges that a person makes in a task's worktree, with the same code that a landing uses to merge the parent.

use std::path::{Path, PathBuf};

use fabric::{Pair, Worktree};
use git::{CommitId, CommitOutcome, UncommittedChange};
use sys::{Error, ErrorCode, Result, fs};

use crate::merge::{self, WorktreeMergeOutcome};

/// A task's worktree, opened so that a person can start, resolve, conclude or abort a merge there with `lyx fabric`.
/// The caller must hold the task's lock.
pub struct ManualMerge {
    /// The task's slug, for hints.
    task: String,
    worktree: Worktree,
    /// The file that exists while git merges, so that what a crash leaves is not taken for a person's work.
    marker: PathBuf,
}

impl ManualMerge {
    /// Opens the task's worktree for merging, and first undoes a merge that a crash cut short.
    pub fn open(pair: &Pair) -> Result<Self> {
        let worktree = pair.worktree()?;
        let marker = pair.scratch.join("merging");
        if marker.exists() {
            merge::undo_interrupted(&worktree)?;
            fs::remove_durably(&marker)?;
        }
        Ok(Self { task: pair.slug.to_string(), worktree, marker })
    }

    pub fn is_in_progress(&self) -> Result<bool> {
        self.worktree.git().is_merging()
    }

    /// Fails unless a merge can start: on the task's branch, with all committed and nothing else in progress.
    pub fn require_clean(&self) -> Result<()> {
        let folder = self.worktree.folder().display();
        let branch = self.worktree.branch();
        if let Some(operation) = self.worktree.git().operation_in_progress()? {
            let error = Error::new(ErrorCode::WrongState, format!("a {operation} is in progress in {folder}"));
            return Err(if self.is_in_progress()? {
                self.with_merge_hints(error)
            } else {
                error.hint("finish or abort it")
            });
        }
        if !self.worktree.is_on_its_branch()? {
            let error = Error::new(ErrorCode::WrongState, format!("{folder} is not on its branch"));
            return Err(error.hint(format!("lyx fabric checkout {branch} --task {}", self.task)));
        }
        match self.worktree.changes()?.as_slice() {
            [] => Ok(()),
            changes => Err(Error::new(
                ErrorCode::UnsavedWork,
                format!("{folder} has uncommitted changes ({})", UncommittedChange::name_some(changes)),
            )
            .hint(format!("lyx fabric commit -m MESSAGE --task {}", self.task))),
        }
    }

    /// Merges the commit `other`, which is called `name`. If that is the parent's, `base` is the parent's commit that
    /// the task last merged. Conflicts are an error, and leave the merge in progress.
    pub fn start(&mut self, name: &str, other: &CommitId, base: Option<&CommitId>) -> Result<()> {
        self.require_clean()?;
        fs::write(&self.marker, "")?;
        let outcome = merge::merge_and_commit(&mut self.worktree, name, other, base);
        if outcome.is_err() {
            merge::undo_interrupted(&self.worktree)?;
        }
        fs::remove_durably(&self.marker)?;
        match outcome? {
            WorktreeMergeOutcome::Committed => Ok(()),
            WorktreeMergeOutcome::Conflicts => self.require_resolved(),
            WorktreeMergeOutcome::Refused(said) => Err(self.hook_refusal_error(&said)),
        }
    }

    /// Returns the files that git has in conflict.
    pub fn conflicts(&self) -> Result<Vec<UncommittedChange>> {
        Ok(self.worktree.changes()?.into_iter().filter(UncommittedChange::is_conflicted).collect())
    }

    /// Marks the conflicts at or below `paths`, which start at the worktree's top, as resolved. If a path is unknown,
    /// or a file still has conflict markers, it fails and marks none.
    pub fn stage(&self, paths: &[PathBuf]) -> Result<()> {
        self.require_in_progress()?;
        let changes = self.worktree.changes()?;
        let mut files = Vec::new();
        for path in paths {
            let below = changes.iter().map(|change| change.path.clone()).filter(|file| file.starts_with(path));
            let known = files.len();
            files.extend(below);
            if files.len() == known && !fs::occupied(&self.worktree.folder().join(path)) {
                let path = path.display();
                let names = UncommittedChange::name_some(&self.conflicts()?);
                return Err(Error::new(ErrorCode::BadInput, format!("the merge has no {path}"))
                    .hint(format!("in conflict: {names}")));
            }
        }
        self.require_no_markers(files.iter().map(PathBuf::as_path))?;
        if files.is_empty() { Ok(()) } else { self.worktree.git().stage_paths(&files) }
    }

    /// Commits the merge in progress. Fails if a conflict is left, or if a hook refuses the commit.
    pub fn conclude(&self) -> Result<()> {
        self.require_in_progress()?;
        self.require_resolved()?;
        self.worktree.require_no_torn_edits()?;
        let proposed = fs::read(&self.worktree.git().private_path("MERGE_MSG")?)?.unwrap_or_default();
        // Later lines name the conflicted files, and those names need not be text.
        let first_line = proposed.split_inclusive(|byte| *byte == b'\n').next();
        let subject = first_line.and_then(sys::text::decode).unwrap_or_default();
        match self.worktree.commit(subject.lines().next().unwrap_or("Merge"))? {
            CommitOutcome::Created(_) => Ok(()),
            CommitOutcome::Rejected(said) => Err(self.hook_refusal_error(&said)),
        }
    }

    /// Gives up the merge in progress. Returns the rescue ref that keeps what had been resolved.
    pub fn abort(&self) -> Result<Option<String>> {
        self.require_in_progress()?;
        fs::write(&self.marker, "")?;
        let kept = merge::undo(&self.worktree)?;
        fs::remove_durably(&self.marker).map(|()| kept)
    }

    /// Fails if git has a file in conflict, or if a changed file has new conflict markers.
    pub fn require_resolved(&self) -> Result<()> {
        let changes = self.worktree.changes()?;
        let conflicts: Vec<String> = changes.iter().filter_map(merge::describe_conflict).collect();
        if conflicts.is_empty() {
            return self.require_no_markers(changes.iter().map(|change| change.path.as_path()));
        }
        let hint = format!("edit them in {}, and there: lyx fabric merge-stage PATH", self.worktree.folder().display());
        Err(self.with_merge_hints(Error::new(ErrorCode::Conflict, conflicts.join("\n")).hint(hint)))
    }

    /// Fails if one of `files` has conflict markers, unless it had some on either side before the merge.
    fn require_no_markers<'a>(&self, files: impl Iterator<Item = &'a Path>) -> Result<()> {
        let git = self.worktree.git();
        let mut faults = Vec::new();
        for file in files {
            let found = shuttle::unresolved_conflicts(self.worktree.folder(), &[file.to_owned()].into()).lines();
            // A file that is about merging, such as a manual, may rightly hold conflict markers.
            let had_markers = |side| {
                let content = git.resolve(side).ok()?.and_then(|commit| git.content_in(&commit, file).ok()?);
                shuttle::conflict_marker(&content?)
            };
            if !found.is_empty() && had_markers("HEAD").or_else(|| had_markers("MERGE_HEAD")).is_none() {
                faults.extend(found);
            }
        }
        match faults.as_slice() {
            [] => Ok(()),
            _ => Err(Error::new(ErrorCode::Conflict, faults.join("\n"))
                .hint("keep what you want of each side, and delete the markers")),
        }
    }

    fn require_in_progress(&self) -> Result<()> {
        if self.is_in_progress()? {
            return Ok(());
        }
        let message = format!("no merge is in progress in {}", self.worktree.folder().display());
        Err(Error::new(ErrorCode::WrongState, message).hint(format!("lyx fabric status --task {}", self.task)))
    }

    /// Returns the error for a merge commit that a hook has refused with the output `said`.
    fn hook_refusal_error(&self, said: &str) -> Error {
        self.with_merge_hints(
            Error::new(ErrorCode::Git, format!("a git hook refused the merge:\n{said}")).hint("mend what it reports"),
        )
    }

    /// Adds to `error` the commands that conclude or abort the merge.
    fn with_merge_hints(&self, error: Error) -> Error {
        error
            .hint(format!("to conclude it: lyx fabric merge --continue --task {}", self.task))
            .hint(format!("to give it up: lyx fabric merge --abort --task {}", self.task))
    }
}
