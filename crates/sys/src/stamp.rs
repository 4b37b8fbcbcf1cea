//! Detecting a power cut, by a file that shows whether all that was written before it has reached the disk.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{IoContext, Result, fs, platform};

/// A marker file, given by its path, that reveals whether a disk has lost writes or been remounted since it was
/// written.
///
/// The file names the boot and the mount, says whether unsynced writes are under way, and is never synced. So a power
/// cut leaves it empty, unless the kernel has written it back, and the kernel writes the oldest changes first.
pub struct PowerCutStamp(pub PathBuf);

/// What has happened to a disk since a [`PowerCutStamp`] was written on it: a harmless remount, or a power cut.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DiskDisturbance {
    /// The disk has been mounted again, or the folder was copied. Nothing shows that a write was lost.
    Remount,
    /// Writes were lost, or were still under way when the earlier mount ended.
    PowerCut,
}

const IN_USE: &str = "in use";
const IDLE: &str = "idle";

impl PowerCutStamp {
    /// Records that unsynced writes are under way. Call it before writing files that will not be synced.
    pub fn mark_in_use(&self) -> Result<()> {
        self.write(IN_USE)
    }

    /// Records that no unsynced writes are under way. Call it after the last such write.
    pub fn mark_idle(&self) -> Result<()> {
        self.write(IDLE)
    }

    /// Returns what has happened to the disk since the stamp was written, or `None` if nothing has. A missing stamp
    /// counts as a remount.
    pub fn disturbance(&self) -> Result<Option<DiskDisturbance>> {
        let Some(content) = fs::read(&self.0)? else { return Ok(Some(DiskDisturbance::Remount)) };
        Ok(match str::from_utf8(&content).ok().and_then(|text| text.split_once('\n')) {
            Some((mount, _)) if mount == mount_of(&self.0)? => None,
            Some((_, IDLE)) => Some(DiskDisturbance::Remount),
            _ => Some(DiskDisturbance::PowerCut),
        })
    }

    fn write(&self, state: &str) -> Result<()> {
        // The stamp must be a new file: ext4 writes a file back at once if it replaces another.
        fs::remove_file(&self.0)?;
        fs::make_folder(folder_of(&self.0))?;
        let name = fs::name_of(&self.0);
        fs::write_files(folder_of(&self.0), &[(name, format!("{}\n{state}", mount_of(&self.0)?).into())].into())
    }
}

/// Returns an id for the mount and the folder of `file`. It changes with each boot, with each mounting from Linux 6.8
/// on, and when the folder is copied.
fn mount_of(file: &Path) -> Result<String> {
    let folder = folder_of(file);
    let found = folder.metadata().cannot("read", folder)?;
    Ok(format!("{} {} {}", platform::mount_id(folder), found.dev(), found.ino()))
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stamp_tells_a_copy_at_rest_from_a_copy_in_use_and_from_lost_content() {
        let temp = tempfile::tempdir().unwrap();
        let stamp = PowerCutStamp(temp.path().join("stamp"));
        let copy = PowerCutStamp(temp.path().join("copy/stamp"));
        let of_a_copy = || fs::copy_with_time(&stamp.0, &copy.0).and_then(|()| copy.disturbance()).unwrap();

        stamp.mark_idle().unwrap();
        assert_eq!((stamp.disturbance().unwrap(), of_a_copy()), (None, Some(DiskDisturbance::Remount)));
        stamp.mark_in_use().unwrap();
        assert_eq!((stamp.disturbance().unwrap(), of_a_copy()), (None, Some(DiskDisturbance::PowerCut)));
        std::fs::write(&stamp.0, "").unwrap();
        assert_eq!(stamp.disturbance().unwrap(), Some(DiskDisturbance::PowerCut));
    }
}
