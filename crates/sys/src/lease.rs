//! Recording until when a process lived, so that later changes to files are not taken for that process's work.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::clock::{self, Timestamp};

/// A heartbeat file whose modification time tells when a process ended, even if the process was killed.
///
/// While the process lives, it keeps the file's time a little ahead of the clock. Dropping the value sets it to the
/// present.
pub struct Lease(PathBuf);

impl Lease {
    /// How far ahead a renewal sets the file's time, and so how often a lease must be renewed.
    pub const RENEWAL_INTERVAL: Duration = Duration::from_secs(2);

    /// Starts a lease in the file at `path`.
    pub fn take(path: &Path) -> Self {
        let lease = Self(path.to_owned());
        lease.renew();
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
