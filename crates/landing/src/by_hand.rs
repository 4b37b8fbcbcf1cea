//! Merges that a person makes in a task's worktree, with the landing's own merge.

use std::path::{Path, PathBuf};

use fabric::{Pair, Worktree};
use git::{CommitId, CommitOutcome, UncommittedChange};
use sys::{Error, ErrorCode, Result, fs};

use crate::merge::{self, Joined};

/// The caller holds the task's lock.
pub struct HandMerge {
    task: String,
    worktree: Worktree,
    /// Exists while git merges, so that what a crash leaves is not taken for a person's work.
    marker: PathBuf,
}

impl HandMerge {
    /// Undoes a merge that a crash cut short.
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
                self.with_ways_on(error)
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

    /// Merges `other`, which is called `name`. `base` is the commit of it that the task last took in, if it is the
    /// parent. Conflicts are an error, and leave the merge in progress.
    pub fn start(&mut self, name: &str, other: &CommitId, base: Option<&CommitId>) -> Result<()> {
        self.require_clean()?;
        fs::write(&self.marker, "")?;
        let joined = merge::join(&mut self.worktree, name, other, base);
        if joined.is_err() {
            merge::undo_interrupted(&self.worktree)?;
        }
        fs::remove_durably(&self.marker)?;
        match joined? {
            Joined::Committed => Ok(()),
            Joined::Conflicts => self.require_resolved(),
            Joined::Refused(said) => Err(self.refused(&said)),
        }
    }

    /// The files that git has in conflict.
    pub fn conflicts(&self) -> Result<Vec<UncommittedChange>> {
        Ok(self.worktree.changes()?.into_iter().filter(UncommittedChange::is_conflicted).collect())
    }

    /// Marks the conflicts at or below these paths, from the worktree's top, as resolved: all of them, or none.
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
            CommitOutcome::Rejected(said) => Err(self.refused(&said)),
        }
    }

    /// Gives the ref that keeps what had been resolved.
    pub fn abort(&self) -> Result<Option<String>> {
        self.require_in_progress()?;
        fs::write(&self.marker, "")?;
        let kept = merge::undo(&self.worktree)?;
        fs::remove_durably(&self.marker).map(|()| kept)
    }

    pub fn require_resolved(&self) -> Result<()> {
        let changes = self.worktree.changes()?;
        let conflicts: Vec<String> = changes.iter().filter_map(merge::describe).collect();
        if conflicts.is_empty() {
            return self.require_no_markers(changes.iter().map(|change| change.path.as_path()));
        }
        let hint = format!("edit them in {}, and there: lyx fabric merge-stage PATH", self.worktree.folder().display());
        Err(self.with_ways_on(Error::new(ErrorCode::Conflict, conflicts.join("\n")).hint(hint)))
    }

    fn require_no_markers<'a>(&self, files: impl Iterator<Item = &'a Path>) -> Result<()> {
        let git = self.worktree.git();
        let mut faults = Vec::new();
        for file in files {
            let found = shuttle::unresolved_conflicts(self.worktree.folder(), &[file.to_owned()].into()).lines();
            // A file about merging may hold markers by right.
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

    fn refused(&self, said: &str) -> Error {
        self.with_ways_on(
            Error::new(ErrorCode::Git, format!("a git hook refused the merge:\n{said}")).hint("mend what it reports"),
        )
    }

    fn with_ways_on(&self, error: Error) -> Error {
        error
            .hint(format!("to conclude it: lyx fabric merge --continue --task {}", self.task))
            .hint(format!("to give it up: lyx fabric merge --abort --task {}", self.task))
    }
}
