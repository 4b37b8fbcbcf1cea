//! A file that shows whether all that was written before it is still there.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{IoContext, Result, fs, platform};

/// It names the mount on which it was written, and is never synced. So a cut leaves it empty, unless the kernel has
/// written it back, and that writes the oldest changes first.
pub struct Stamp(pub PathBuf);

/// What has happened to a disk since it was stamped.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Disturbance {
    /// It has been mounted again, or copied. Nothing shows that a write was lost.
    Remount,
    /// Writes were lost, or were under way when it was last mounted.
    PowerCut,
}

const IN_USE: &str = "in use";
const IDLE: &str = "idle";

impl Stamp {
    /// Call before files are written that will not be synced.
    pub fn mark_in_use(&self) -> Result<()> {
        self.write(IN_USE)
    }

    /// Call after the last of those.
    pub fn mark_idle(&self) -> Result<()> {
        self.write(IDLE)
    }

    pub fn disturbance(&self) -> Result<Option<Disturbance>> {
        let Some(content) = fs::read(&self.0)? else { return Ok(Some(Disturbance::Remount)) };
        Ok(match String::from_utf8_lossy(&content).split_once('\n') {
            Some((mount, _)) if mount == mount_of(&self.0)? => None,
            Some((_, IDLE)) => Some(Disturbance::Remount),
            _ => Some(Disturbance::PowerCut),
        })
    }

    fn write(&self, state: &str) -> Result<()> {
        // As a new file, since ext4 writes one back at once that replaces another.
        fs::remove_file(&self.0)?;
        fs::make_folder(folder_of(&self.0))?;
        let name = fs::name_of(&self.0);
        fs::write_files(folder_of(&self.0), &[(name, format!("{}\n{state}", mount_of(&self.0)?).into())].into())
    }
}

/// Another one after each boot and, from Linux 6.8 on, each mounting; and for each copy of the file's folder.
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
        let stamp = Stamp(temp.path().join("stamp"));
        let copy = Stamp(temp.path().join("copy/stamp"));
        let of_a_copy = || fs::copy_with_time(&stamp.0, &copy.0).and_then(|()| copy.disturbance()).unwrap();

        stamp.mark_idle().unwrap();
        assert_eq!((stamp.disturbance().unwrap(), of_a_copy()), (None, Some(Disturbance::Remount)));
        stamp.mark_in_use().unwrap();
        assert_eq!((stamp.disturbance().unwrap(), of_a_copy()), (None, Some(Disturbance::PowerCut)));
        std::fs::write(&stamp.0, "").unwrap();
        assert_eq!(stamp.disturbance().unwrap(), Some(Disturbance::PowerCut));
    }
}
