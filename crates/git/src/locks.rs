//! Git's lock files, after a process of lyx's, or its git alone, was killed while it held them.
//!
//! A lock does not name its owner. One is removed only if it was made while a killed process of lyx's was at work
//! there, or before the disk was last mounted, and no git is running that could still want it.

use std::path::PathBuf;
use std::time::Duration;

use sys::clock::Timestamp;
use sys::{Lock, Result, fs};

use crate::marks::Mark;
use crate::{Branch, CommitId, Git, Location};

/// How long after its start one of lyx's git commands may still take a lock, since hooks run in between.
const COMMAND_SPAN: Duration = Duration::from_secs(600);
/// A file's time and lyx's own come from clocks of different grain.
const TICK: Duration = Duration::from_millis(20);

/// How long to wait for a moment when no git is at work, in looks.
#[derive(Clone, Copy)]
pub(crate) enum Patience {
    Seconds = 100,
    /// For what has been waited for before. A pager can keep a git alive for hours.
    Moment = 5,
}

impl Git {
    /// Removes the locks that killed git commands of lyx's have left anywhere in the repository, and mends a move of
    /// this checkout that was cut short.
    pub fn clear_left_locks(&self) -> Result<()> {
        for path in fs::entries(&self.location()?.common.join("lyx"))? {
            let Some(mut mark) = Mark::read(&path) else { continue };
            // Taking a dead holder's lock also waits for the git that may have outlived it.
            let Some(held) = Lock::try_take(&path)? else { continue };
            if held.follows_a_death() {
                let patience = if mark.ended.is_some() { Patience::Moment } else { Patience::Seconds };
                self.clear_locks_of(&mut mark, patience)?;
            }
            fs::remove_file(&path)?;
        }
        self.settle_left_move()
    }

    /// The mark's command is gone. If its locks cannot be removed now, another mark is left.
    pub(crate) fn clear_locks_of(&self, mark: &mut Mark, patience: Patience) -> Result<()> {
        let common = self.location()?.common;
        let latest = mark.began.checked_add(COMMAND_SPAN).unwrap_or(Timestamp::MAX);
        let ended = *mark.ended.get_or_insert(latest.min(sys::clock::now()));
        if self.remove_locks(&mark.location(&common), (mark.began, ended), patience)? {
            Ok(())
        } else {
            mark.leave(&common)
        }
    }

    /// Removes the locks that an agent left, which worked in this checkout from `began` and was gone at `ended`.
    pub fn clear_agents_locks(&self, began: Timestamp, ended: Timestamp) -> Result<()> {
        self.remove_locks(&self.location()?, (began, ended), Patience::Seconds).map(drop)
    }

    /// Call when the disk has been mounted anew. Removes every lock from before that, whoever's git has left it.
    pub fn clear_all_stale_locks(&self) -> Result<()> {
        let common = self.location()?.common;
        let find = || -> Result<Vec<(PathBuf, Option<Timestamp>)>> {
            let folders = fs::entries(&common.join("worktrees"))?.into_iter().chain([common.clone()]);
            let files = folders.flat_map(|folder| fs::entries(&folder).unwrap_or_default());
            let files = files.chain(["refs", "reftable"].iter().flat_map(|name| fs::files_below(&common.join(name))));
            let is_a_lock =
                |file: &PathBuf| file.extension().is_some_and(|it| it == "lock") || file.ends_with("packed-refs.new");
            Ok(files.filter(is_a_lock).map(|file| (file.clone(), fs::modified(&file))).collect())
        };
        let first_seen = find()?;
        if first_seen.is_empty() {
            return Ok(());
        }
        // An editor may hold one through a library, and so with no git at work, but only for a moment.
        std::thread::sleep(Duration::from_secs(1));
        let lasting = || Ok(find()?.into_iter().filter(|it| first_seen.contains(it)).map(|(file, _)| file).collect());
        self.remove_once_quiet(Patience::Moment, lasting).map(drop)
    }

    /// Removes the lock of a killed move of `branch` to `new`. It holds that value, which says whose it is.
    pub fn clear_move_lock(&self, branch: &Branch, new: &CommitId) -> Result<()> {
        let lock = self.location()?.common.join(format!("{}.lock", branch.reference()));
        let is_ours =
            |value: Vec<u8>| new.0.starts_with(String::from_utf8_lossy(&value).trim_end_matches(['\n', '\0']));
        let find = || Ok(Vec::from_iter(fs::read(&lock)?.is_some_and(is_ours).then(|| lock.clone())));
        self.remove_once_quiet(Patience::Seconds, find).map(drop)
    }

    fn remove_locks(
        &self,
        Location { private, common }: &Location,
        (from, until): (Timestamp, Timestamp),
        patience: Patience,
    ) -> Result<bool> {
        let span = from.checked_sub(TICK).unwrap_or(from)..=until.checked_add(TICK).unwrap_or(until);
        // Archives and some file systems keep only whole seconds.
        let is_in_time =
            |made: Timestamp| span.contains(&made) || Timestamp::from_second(from.as_second()).ok() == Some(made);
        self.remove_once_quiet(patience, || {
            let folders = ["refs/lyx", "refs/heads/lyx", "refs/remotes"].into_iter();
            let refs = folders.flat_map(|folder| fs::files_below(&common.join(folder)));
            let candidates = fs::entries(private)?.into_iter().chain(refs).chain([common.join("packed-refs.lock")]);
            let locks = candidates.filter(|file| file.extension().is_some_and(|extension| extension == "lock"));
            let is_left = |file: &PathBuf| file.is_file() && fs::modified(file).is_some_and(is_in_time);
            Ok(locks.chain([common.join("packed-refs.new")]).filter(is_left).collect())
        })
    }

    /// Removes what `find` gives, at a moment when no git is at work in the repository. Says whether one came.
    fn remove_once_quiet(&self, patience: Patience, find: impl Fn() -> Result<Vec<PathBuf>>) -> Result<bool> {
        for _ in 0..patience as u32 {
            let locks = find()?;
            if locks.is_empty() {
                return Ok(true);
            }
            let others = self.checkouts().unwrap_or_default().into_iter().map(|checkout| checkout.folder);
            if !sys::reap::git_runs_in(&others.chain([self.folder().to_owned()]).collect::<Vec<_>>())?
                && find()? == locks
            {
                return locks.iter().try_for_each(|lock| fs::remove_file(lock)).map(|()| true);
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(false)
    }
}
