//! Building a hub for an existing checkout.

use std::path::PathBuf;

use git::{Git, Store};
use sys::fs::{self, Files, Owned};
use sys::{Lock, Result, stored};

use crate::locate::{Pointer, hub_of};
use crate::{Hub, Place, Siting, links, siting};

impl Hub {
    /// The hub of `place`, built now if there is none. `furniture` is laid on the board where it is missing.
    pub fn adopt(place: &Place, siting: &Siting, furniture: &Files) -> Result<Self> {
        let hub = match &place.hub {
            Some(hub) => siting.require_agreement(hub).map(|()| hub.clone())?,
            None => build(&place.git(), siting, furniture)?,
        };
        siting::make_as_private_as_its_checkout(&hub)?;
        hub.board().open()?.furnish(furniture)?;
        hub.wire_prime()?;
        Ok(hub)
    }

    pub(crate) fn save_marker(&self) -> Result<()> {
        stored::save(&Self::marker_path(&self.root), &self.marker)?;
        // For a hub that comes to lie inside another repository.
        fs::write(&self.root.join(".gitignore"), "*\n")
    }

    pub fn has_weft(&self) -> bool {
        self.depot().and_then(|depot| depot.setting("core.hooksPath")).is_ok_and(|found| found.is_some())
    }

    pub(crate) fn make_weft(&self) -> Result<()> {
        if self.has_weft() { Ok(()) } else { Store::init(&self.weft_repository(), &self.board().branch) }
    }
}

fn build(checkout: &Git, siting: &Siting, furniture: &Files) -> Result<Hub> {
    Git::supported_version()?;
    crate::origin::require_commit(checkout)?;
    let prime = main_checkout(checkout)?;
    links::require_free_names(&prime)?;

    let location = checkout.location()?;
    let _lock = Lock::take(&Pointer::path(&location).with_extension("lock"), "another lyx to finish making the hub")?;
    if let Some(hub) = hub_of(&location)? {
        return Ok(hub);
    }

    let root = siting.root_for(&prime)?;
    let is_new = !root.exists();
    // An earlier try was cut short.
    fs::entries(&root)?.iter().filter(|it| fs::is_temporary(it)).try_for_each(|it| fs::remove_file(it))?;
    let hub = Hub::at(&root)?.map_or_else(|| Hub::new(&root, &prime), |hub| hub.with_prime(&prime));
    let built = fs::make_folder(&root).and_then(|()| siting::make_as_private_as_its_checkout(&hub));
    let built = built
        .and_then(|()| hub.save_marker())
        .and_then(|()| hub.make_weft())
        .and_then(|()| hub.board().open()?.furnish(furniture));
    let built = built.and_then(|()| Pointer::save(&hub));
    if built.is_err() && is_new {
        // The first error is the one to report.
        let _ = hub.root.parent().map(|beside| Owned(beside).delete(&hub.root));
    }
    built.map(|()| hub)
}

/// The repository's main checkout; where that is bare, this one.
pub(crate) fn main_checkout(checkout: &Git) -> Result<PathBuf> {
    let main = checkout.checkouts()?.into_iter().next();
    let main = main.filter(|main| !main.is_bare && git::Location::of(&main.folder).is_some());
    Ok(main.map_or_else(|| checkout.folder().to_owned(), |main| main.folder))
}
