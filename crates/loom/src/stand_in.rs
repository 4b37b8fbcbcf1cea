//! A task's pair made again in a temporary hub, where anything can be done to it.

use fabric::{FolderContext, Hub, HubPlacement, Pair, TaskOrigin};
use sys::{Result, temporary};

use crate::Held;

pub struct StandIn {
    pub held: Held,
    _folder: temporary::TempDir,
}

impl StandIn {
    /// Its repository borrows the project's objects, and shares no ref with it.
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
        let held = Held::take(&hub.pair(&pair.slug))?;
        held.pair.create(&held.lock, origin)?;
        Ok(Self { held, _folder: folder })
    }
}
