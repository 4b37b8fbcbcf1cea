use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt as _;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use fs2::FileExt;
use serde::{Deserialize, Serialize};

use crate::clock::{self, Timestamp};
use crate::{IoContext, Result, crash, fs, process, reap};

/// An exclusive lock that the kernel releases when its holder dies.
///
/// The file names the holder and is emptied on release. Whoever takes the lock and finds a name in it knows that
/// the last holder died, and first sees that holder's processes out.
#[derive(Debug)]
pub struct Lock {
    file: File,
    path: PathBuf,
    follows_a_death: bool,
    handed_over: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Holder {
    /// For messages only: process ids are reused, so nothing is decided by this one.
    pub pid: u32,
    pub since: Timestamp,
    token: String,
}

impl Holder {
    pub fn is_this_process(&self) -> bool {
        self.token == process::token()
    }
}

impl Lock {
    /// Takes the lock, or returns `None` if another process holds it.
    pub fn try_take(path: &Path) -> Result<Option<Self>> {
        let file = open(path)?;
        while !acquired(FileExt::try_lock_exclusive(&file), path)? {
            // `is_held` takes a shared lock for an instant, and that must not look like a holder.
            if !acquired(FileExt::try_lock_shared(&file), path)? {
                return Ok(None);
            }
            FileExt::unlock(&file).cannot("unlock", path)?;
            std::thread::yield_now();
        }
        Self::claim(file, path).map(Some)
    }

    /// Takes the lock, saying what it waits for if it must wait.
    pub fn take(path: &Path, waiting_for: &str) -> Result<Self> {
        Self::try_take(path)?.map(Ok).unwrap_or_else(|| {
            log::info!("waiting for {waiting_for}");
            Self::take_quietly(path)
        })
    }

    /// Takes the lock, for a caller that has already said what it waits for.
    pub fn take_quietly(path: &Path) -> Result<Self> {
        let file = open(path)?;
        while let Err(error) = FileExt::lock_exclusive(&file) {
            if error.kind() != ErrorKind::Interrupted {
                return Err(error).cannot("lock", path);
            }
        }
        Self::claim(file, path)
    }

    /// Whether a live process holds the lock. Writes nothing.
    pub fn is_held(path: &Path) -> bool {
        File::open(path).is_ok_and(|file| FileExt::try_lock_shared(&file).is_err())
    }

    /// Who took the lock last and has not released it.
    pub fn holder(path: &Path) -> Option<Holder> {
        serde_json::from_slice(&std::fs::read(path).ok()?).ok()
    }

    /// Whether the last holder died, and so may have left its work half done.
    pub fn follows_a_death(&self) -> bool {
        self.follows_a_death
    }

    /// Starts `command` with the lock as its stdin, so that the lock is never free in between.
    pub fn hand_over(mut self, command: &mut Command) -> Result<Child> {
        command.stdin(self.file.try_clone().cannot("pass on", &self.path)?);
        let child = crash::around(format_args!("handing over {}", self.path.display()), || process::spawn(command));
        command.stdin(std::process::Stdio::null());
        self.handed_over = child.is_ok();
        child
    }

    /// The other side of [`Lock::hand_over`].
    pub fn inherit(path: &Path) -> Result<Self> {
        let file = io::stdin().as_fd().try_clone_to_owned().cannot("inherit", path)?;
        Self { file: file.into(), path: path.to_owned(), follows_a_death: false, handed_over: false }.sign()
    }

    fn claim(file: File, path: &Path) -> Result<Self> {
        let follows_a_death = file.metadata().cannot("read", path)?.len() > 0;
        if let Some(dead) = Self::holder(path) {
            reap::outlast(&dead.token)?;
        }
        Self { file, path: path.to_owned(), follows_a_death, handed_over: false }.sign()
    }

    fn sign(self) -> Result<Self> {
        let holder = Holder { pid: std::process::id(), since: clock::now(), token: process::token().to_owned() };
        // Padded, so that one write replaces the last name whole.
        let line = format!("{:127}\n", serde_json::to_string(&holder).cannot("write", &self.path)?);
        self.file.write_all_at(line.as_bytes(), 0).cannot("write", &self.path)?;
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

fn acquired(attempt: io::Result<()>, path: &Path) -> Result<bool> {
    match attempt {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(false),
        other => other.map(|()| true).cannot("lock", path),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
        assert!(!lock.follows_a_death());
        lock.hand_over(&mut process::command("true")).unwrap().wait().unwrap();
        assert!(Lock::take_quietly(&path).unwrap().follows_a_death());
    }
}
