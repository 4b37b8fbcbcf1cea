//! Finding and importing the Git LFS files that a program has stored, of which its commits have only pointers.

use std::io::Read;
use std::path::PathBuf;

use sys::{Result, durable, fs};

use super::{IncomingChanges, IsolatedGitDir};

/// The folder, in a git directory, in which Git LFS stores its files.
const OBJECTS: &str = "lfs/objects";
/// The size in bytes of the largest file that Git LFS reads as a pointer.
const POINTER_LIMIT: u64 = 1024;

impl IsolatedGitDir {
    /// Gives each LFS pointer among `incoming` the size and the path of the file that the program has stored for it.
    pub(super) fn follow_lfs_pointers(&self, incoming: &mut IncomingChanges) -> Result<()> {
        let store = self.directory().join(OBJECTS);
        if fs::files_below(&store).next().is_none() {
            return Ok(());
        }
        let mut objects = Vec::new();
        incoming.any_content(|_, content| {
            let text = std::io::read_to_string(content.take(POINTER_LIMIT)).unwrap_or_default();
            objects.push(object_named_by(&text).map(|name| store.join(name)));
            Ok(false)
        })?;
        for (file, object) in incoming.files.iter_mut().zip(objects) {
            if let Some(found) = object.as_ref().and_then(|it| it.symlink_metadata().ok()).filter(|it| it.is_file()) {
                file.size = found.len();
                file.lfs_object = object;
            }
        }
        Ok(())
    }

    /// Copies the stored LFS files of `incoming` into the real repository.
    pub(super) fn import_lfs_objects(&self, incoming: &IncomingChanges) -> Result<()> {
        let common = self.checkout.git_dirs()?.common;
        for object in incoming.files.iter().filter_map(|file| file.lfs_object.as_ref()) {
            let theirs = common.join(object.strip_prefix(self.directory()).unwrap_or(object));
            if !theirs.exists() {
                fs::copy_via(&self.folder, object, &theirs)?;
                durable::sync_files([theirs])?;
            }
        }
        Ok(())
    }
}

/// Returns the path, within an LFS store, of the file that `pointer` names, or `None` if the text is no pointer.
fn object_named_by(pointer: &str) -> Option<PathBuf> {
    let mut lines = pointer.strip_prefix("version https://git-lfs")?.lines();
    let id = lines.find_map(|line| line.strip_prefix("oid sha256:"))?;
    let is_an_id = id.bytes().all(|digit| digit.is_ascii_hexdigit());
    is_an_id.then_some([id.get(..2)?, id.get(2..4)?, id].iter().collect())
}
