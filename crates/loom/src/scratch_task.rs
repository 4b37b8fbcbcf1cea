//! Making a task's pair again in a temporary hub, where nothing that is done to it affects the real task.

use fabric::{FolderContext, Hub, HubPlacement, Pair, TaskOrigin};
use sys::{Result, temporary};

use crate::LockedTask;

/// A throwaway pair for an existing task, made in a temporary hub, in which a replay or a trial can run without
/// touching the real task. Everything is deleted when the value is dropped.
pub struct ScratchTask {
    /// The throwaway pair, locked.
    pub locked: LockedTask,
    _folder: temporary::TempDir,
}

impl ScratchTask {
    /// Makes a new pair, with no run, that has the slug of `pair` and starts from `origin`. Its repository borrows the
    /// project's objects, and shares no ref with it.
    pub fn of(pair: &Pair, origin: &TaskOrigin) -> Result<Self> {
        let folder = temporary::folder()?;
        let repository = pair.hub.warp().scratch_copy(&folder.path().join("_project"), &origin.base)?;
        repository.set_ref(&origin.parent.reference(), &origin.base)?;

        let mut hub = Hub::adopt(
            &FolderContext::of(repository.folder())?,
            &HubPlacement::at(folder.path().join("_project-hub")),
            &Default::default(),
        )?;
        hub.source_checkout.clone_from(&pair.hub.prime);
        let locked = LockedTask::take(&hub.pair(&pair.slug))?;
        locked.pair.create(&locked.lock, origin)?;
        Ok(Self { locked, _folder: folder })
    }
}
