//! Recording until when a process lived, so that later changes to files are not taken for that process's work.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::clock::{self, Timestamp};

/// A heartbeat file whose modification time tells when a process ended, even if the process was killed.
///
/// While the process lives, it keeps the file's time a little ahead of the clock. Dropping the value sets it to the
/// present. The file holds its own inode number, by which a copy of it is recognised.
pub struct Lease(PathBuf);

impl Lease {
    /// How far ahead a renewal sets the file's time, and so how often a lease must be renewed.
    pub const RENEWAL_INTERVAL: Duration = Duration::from_secs(2);

    /// Starts a lease in the file at `path`.
    pub fn take(path: &Path) -> Self {
        let lease = Self(path.to_owned());
        lease.renew();
        if let Some(inode) =
            path.metadata().ok().map(|found| found.ino()).filter(|it| recorded_inode(path) != Some(*it))
        {
            let _ = std::fs::write(path, inode.to_string());
            lease.renew();
        }
        lease
    }

    /// Records that the process still lives.
    pub fn renew(&self) {
        self.set_time_ahead(Self::RENEWAL_INTERVAL);
    }

    /// Returns when the process with the lease at `path` ended, or `None` if there is no such lease. The time is exact
    /// if the process ended by itself, and up to one renewal interval late if it was killed.
    pub fn ended_at(path: &Path) -> Option<Timestamp> {
        path.exists().then(|| crate::fs::modified(path))?
    }

    /// Whether the change times of the files near the lease at `path` still show which were changed after its end. They
    /// do not once the folder has been copied, restored from a backup or given another owner, or the clock set back.
    pub fn has_comparable_times(path: &Path) -> bool {
        let Some(ended) = Self::ended_at(path) else { return true };
        let is_long_after =
            |earlier, later| clock::seconds_between(earlier, later) > 2.0 * Self::RENEWAL_INTERVAL.as_secs_f64();
        let is_a_copy =
            recorded_inode(path).zip(path.metadata().ok()).is_some_and(|(inode, found)| inode != found.ino());
        let is_touched = crate::fs::status_changed(path).is_some_and(|changed| is_long_after(ended, changed));
        !is_a_copy && !is_touched && !is_long_after(clock::now(), ended)
    }

    /// Sets the file's time to `ahead` from now. A lease only refines a guess, so a failure to write it is ignored.
    fn set_time_ahead(&self, ahead: Duration) {
        let since_epoch = Duration::from_millis(u64::try_from(clock::now().as_millisecond() + 1).unwrap_or(0));
        let _ = File::options()
            .create(true)
            .append(true)
            .open(&self.0)
            .and_then(|file| file.set_modified(SystemTime::UNIX_EPOCH + since_epoch + ahead));
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.set_time_ahead(Duration::ZERO);
    }
}

/// Returns the inode number in the lease at `path`, unless a power cut has lost it.
fn recorded_inode(path: &Path) -> Option<u64> {
    std::fs::read_to_string(path).ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_comparable_until_the_lease_is_copied_or_restored_or_the_clock_is_set_back() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lease");
        drop(Lease::take(&path));
        assert!(Lease::has_comparable_times(&path));

        let copy = folder.path().join("copy");
        crate::fs::copy_with_time(&path, &copy).unwrap();
        assert!(!Lease::has_comparable_times(&copy));
        drop(Lease::take(&copy));
        assert!(Lease::has_comparable_times(&copy));

        let ended = path.metadata().unwrap().modified().unwrap();
        let hour = Duration::from_secs(3600);
        for time in [ended - hour, ended + hour] {
            File::options().append(true).open(&path).unwrap().set_modified(time).unwrap();
            assert!(!Lease::has_comparable_times(&path));
        }
    }
}
