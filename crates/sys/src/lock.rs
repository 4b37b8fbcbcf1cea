//! File locks between processes, which also detect that their last holder died and clean up after it.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt as _, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use fs2::FileExt;
use rustix::io::Errno;
use rustix::process::Pid;
use serde::{Deserialize, Serialize};

use crate::clock::{self, Timestamp};
use crate::{IoContext, Result, crash, fs, platform, process, reap, temporary};

/// How long to wait for a held lock that names no live process. A forked child shares its parent's locks until it
/// execs, so a lock can outlive its holder by a moment.
const LINGER_LIMIT: Duration = Duration::from_secs(5);
/// How long [`Lock::take`] waits before it logs what it is waiting for.
const SHORT_WAIT: Duration = Duration::from_secs(1);
/// The width to which the holder's JSON line is padded, so that one write replaces all of the previous holder's line.
const NAME_WIDTH: usize = 127;

/// An exclusive file lock between processes, which the kernel releases when its holder dies.
///
/// The file names the holder and is emptied on release. A process that takes the lock and finds a name in it knows that
/// the last holder died. It first kills that holder's agents and checks, waits for its git commands, and deletes its
/// temporary folders.
#[derive(Debug)]
pub struct Lock {
    file: File,
    path: PathBuf,
    previous_holder_died: bool,
    /// Whether a child process has taken the lock over, so that dropping this value must not empty the file.
    handed_over: bool,
}

/// The identity of the process that holds a [`Lock`], as written in the lock's file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LockHolder {
    /// The holder's process id. Ids are reused, so it can show that the holder is gone, but never that it lives.
    pub pid: u32,
    /// When the holder took the lock.
    pub since: Timestamp,
    /// The holder's [`process::token`], by which its children and its temporary folders are found.
    token: String,
}

impl LockHolder {
    pub fn is_this_process(&self) -> bool {
        self.token == process::token()
    }

    /// Returns the holder that a lock file names. It reads the open file, since the path may by then lead to another
    /// lock's file.
    fn named_in(file: &File) -> Option<Self> {
        let mut line = [0; NAME_WIDTH];
        let length = file.read_at(&mut line, 0).ok()?;
        serde_json::from_slice(line.get(..length)?).ok()
    }

    fn is_gone(&self) -> bool {
        let pid = i32::try_from(self.pid).ok().and_then(Pid::from_raw);
        pid.is_none_or(|pid| rustix::process::test_kill_process(pid) == Err(Errno::SRCH))
    }
}

impl Lock {
    /// Takes the lock, or returns `None` if another process holds it.
    pub fn try_take(path: &Path) -> Result<Option<Self>> {
        let file = open(path)?;
        let start = Instant::now();
        while !acquired(FileExt::try_lock_exclusive(&file), path)? {
            // `is_held` takes a shared lock for an instant, and that must not look like a holder.
            if acquired(FileExt::try_lock_shared(&file), path)? {
                FileExt::unlock(&file).cannot("unlock", path)?;
            } else if LockHolder::named_in(&file).is_some_and(|it| !it.is_gone()) || start.elapsed() > LINGER_LIMIT {
                return Ok(None);
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        if is_deleted(&file) { Self::try_take(path) } else { Self::from_locked_file(file, path).map(Some) }
    }

    /// Takes the lock, blocking until it is free. After a second it logs that it is waiting for `waiting_for`.
    pub fn take(path: &Path, waiting_for: &str) -> Result<Self> {
        if let Some(lock) = Self::try_take(path)? {
            return Ok(lock);
        }
        let (taken, watcher) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                if watcher.recv_timeout(SHORT_WAIT) == Err(mpsc::RecvTimeoutError::Timeout) {
                    log::info!("waiting for {waiting_for}");
                }
            });
            let lock = Self::take_quietly(path);
            drop(taken);
            lock
        })
    }

    /// Takes the lock, blocking until it is free, and logs nothing about the wait.
    pub fn take_quietly(path: &Path) -> Result<Self> {
        let file = open(path)?;
        while let Err(error) = FileExt::lock_exclusive(&file) {
            if error.kind() != ErrorKind::Interrupted {
                return Err(error).cannot("lock", path);
            }
        }
        if is_deleted(&file) { Self::take_quietly(path) } else { Self::from_locked_file(file, path) }
    }

    /// Releases the lock and deletes its file. A process that is waiting for the lock takes it on a new file.
    pub fn release_and_delete(self) -> Result<()> {
        fs::remove_file(&self.path)
    }

    /// Writes a lock file at `path` that looks as if its holder had died without starting any process.
    pub fn write_as_abandoned(path: &Path) -> Result<()> {
        let holder = LockHolder { pid: std::process::id(), since: clock::now(), token: process::unique_name() };
        fs::write(path, serde_json::to_string(&holder).cannot("write", path)?)
    }

    /// Whether a live process holds the lock. Writes nothing.
    pub fn is_held(path: &Path) -> bool {
        File::open(path).is_ok_and(|file| FileExt::try_lock_shared(&file).is_err())
    }

    /// Whether the last holder died without releasing the lock, and nobody has taken it since. Writes nothing.
    pub fn is_abandoned(path: &Path) -> bool {
        path.metadata().is_ok_and(|found| found.len() > 0) && !Self::is_held(path)
    }

    /// Returns the process that took the lock last and has not released it. That process may have died.
    pub fn holder(path: &Path) -> Option<LockHolder> {
        LockHolder::named_in(&File::open(path).ok()?)
    }

    /// Whether the previous holder died while it held the lock, and so may have left its work half done.
    pub fn previous_holder_died(&self) -> bool {
        self.previous_holder_died
    }

    /// Passes the lock to a new process: starts `command` with the lock as its stdin, so that it is never free in
    /// between.
    pub fn hand_over(mut self, command: &mut Command) -> Result<Child> {
        command.stdin(self.file.try_clone().cannot("pass on", &self.path)?);
        let child = crash::around(format_args!("handing over {}", self.path.display()), || process::spawn(command));
        command.stdin(std::process::Stdio::null());
        self.handed_over = child.is_ok();
        child
    }

    /// Takes over the lock that the parent process has passed as stdin with [`Lock::hand_over`].
    pub fn inherit(path: &Path) -> Result<Self> {
        let file = io::stdin().as_fd().try_clone_to_owned().cannot("inherit", path)?;
        // Otherwise stdin would keep the lock held after this value is dropped.
        File::open("/dev/null").and_then(|null| Ok(rustix::stdio::dup2_stdin(null)?)).cannot("inherit", path)?;
        Self { file: file.into(), path: path.to_owned(), previous_holder_died: false, handed_over: false }
            .record_holder()
    }

    /// Finishes taking a lock on `file`: cleans up after a dead holder, and records this process as the holder.
    fn from_locked_file(file: File, path: &Path) -> Result<Self> {
        let previous_holder_died = file.metadata().cannot("read", path)?.len() > 0;
        if let Some(dead) = LockHolder::named_in(&file) {
            reap::clean_up_orphans(&dead.token)?;
            // A holder that handed the lock over may still be running, and using its folders.
            if dead.is_gone() {
                temporary::delete_folders_of(&dead.token);
            }
        }
        Self { file, path: path.to_owned(), previous_holder_died, handed_over: false }.record_holder()
    }

    /// Writes this process's identity into the lock's file.
    fn record_holder(self) -> Result<Self> {
        let holder = LockHolder { pid: std::process::id(), since: clock::now(), token: process::token().to_owned() };
        let line = format!("{:NAME_WIDTH$}\n", serde_json::to_string(&holder).cannot("write", &self.path)?);
        // A power cut loses the name, but not a length that was set: that still says that the holder has died.
        self.file.set_len(line.len() as u64).cannot("write", &self.path)?;
        self.file.write_all_at(line.as_bytes(), 0).cannot("write", &self.path)?;
        if !platform::keeps_order(&self.path) {
            self.file.sync_all().cannot("write", &self.path)?;
        }
        Ok(self)
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if !self.handed_over {
            // If this fails, the next holder only looks for leftovers that are not there.
            let _ = self.file.set_len(0);
        }
    }
}

fn open(path: &Path) -> Result<File> {
    fs::make_folder(path.parent().unwrap_or(path))?;
    File::options().read(true).write(true).create(true).truncate(false).open(path).cannot("open", path)
}

/// Whether the lock's file has been deleted since it was opened.
fn is_deleted(file: &File) -> bool {
    file.metadata().is_ok_and(|it| it.nlink() == 0)
}

/// Returns whether a non-blocking attempt to lock succeeded; `false` means that the lock is held elsewhere.
fn acquired(attempt: io::Result<()>, path: &Path) -> Result<bool> {
    match attempt {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(false),
        other => other.map(|()| true).cannot("lock", path),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Names another process as the holder, and returns its token.
    fn name_holder(path: &Path, pid: u32) -> String {
        let holder = LockHolder { pid, since: clock::now(), token: process::unique_name() };
        std::fs::write(path, serde_json::to_string(&holder).unwrap()).unwrap();
        holder.token
    }

    #[test]
    fn a_lock_excludes_names_its_holder_and_remembers_a_death() {
        let temp = tempfile::tempdir().unwrap();
        let path = temp.path().join("lock");
        assert!(!Lock::is_held(&path) && !path.exists());

        let lock = Lock::try_take(&path).unwrap().unwrap();
        assert!(Lock::is_held(&path) && Lock::try_take(&path).unwrap().is_none());
        assert_eq!(Lock::holder(&path).unwrap().pid, std::process::id());
        drop(lock);

        let lock = Lock::take_quietly(&path).unwrap();
        assert!(!lock.previous_holder_died());
        lock.hand_over(&mut process::command("true")).unwrap().wait().unwrap();
        assert!(Lock::take_quietly(&path).unwrap().previous_holder_died());
    }

    #[test]
    fn a_child_that_still_shares_a_dead_holders_lock_is_waited_for() {
        let temp = tempfile::tempdir().unwrap();
        let path = temp.path().join("lock");
        let mut child = Lock::take_quietly(&path).unwrap().hand_over(process::command("sleep").arg("0.5")).unwrap();
        let mut dead = process::spawn(&mut process::command("true")).unwrap();
        dead.wait().unwrap();
        name_holder(&path, dead.id());

        assert!(Lock::try_take(&path).unwrap().is_some_and(|lock| lock.previous_holder_died()));
        child.wait().unwrap();
    }

    #[test]
    fn the_temporary_folders_of_a_dead_holder_are_deleted_and_no_others() {
        let ours = temporary::folder().unwrap();
        let path = ours.path().join("lock");
        let mut dead = process::spawn(&mut process::command("true")).unwrap();
        dead.wait().unwrap();
        for (pid, is_kept) in [(dead.id(), false), (std::process::id(), true)] {
            let name = fs::name_of(ours.path()).replace(process::token(), &name_holder(&path, pid));
            let theirs = tempfile::TempDir::with_prefix(name).unwrap();
            Lock::take_quietly(&path).unwrap();
            assert_eq!((theirs.path().exists(), ours.path().exists()), (is_kept, true));
        }
    }

    #[test]
    fn taking_a_deleted_lock_spares_the_processes_of_whoever_holds_its_path_now() {
        let temp = tempfile::tempdir().unwrap();
        let path = temp.path().join("lock");
        let deleted = open(&path).unwrap();
        fs::remove_file(&path).unwrap();
        let owner = format!("{}:{}", process::OrphanPolicy::Ended, name_holder(&path, std::process::id()));
        let mut check = process::spawn(process::command("sleep").arg("600").env(process::OWNER, owner)).unwrap();
        // Its environment, by which it would be found, is readable only once its exec is complete.
        std::thread::sleep(Duration::from_millis(100));

        Lock::from_locked_file(deleted, &path).unwrap();
        assert_eq!(check.try_wait().unwrap(), None);
        check.kill().and_then(|()| check.wait()).unwrap();
    }

    #[test]
    fn one_who_waits_for_a_retired_lock_excludes_those_who_come_later() {
        let temp = tempfile::tempdir().unwrap();
        let path = temp.path().join("a.lock");
        let first = Lock::take_quietly(&path).unwrap();
        std::thread::scope(|scope| {
            let waiter = scope.spawn(|| Lock::take_quietly(&path).unwrap());
            std::thread::sleep(Duration::from_millis(100));
            first.release_and_delete().unwrap();
            let _second = waiter.join().unwrap();
            assert!(Lock::try_take(&path).unwrap().is_none());
        });
    }
}
