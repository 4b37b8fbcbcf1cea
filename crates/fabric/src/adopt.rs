//! Building a hub beside an existing checkout.

use std::path::{Path, PathBuf};

use git::{Git, Store};
use sys::fs::{self, Files, Owned};
use sys::{Code, Error, Lock, Result, stored};

use crate::locate::{Pointer, hub_of};
use crate::{Hub, Place, links};

impl Hub {
    /// The hub of `place`, built now if there is none. `furniture` is laid on the board where it is missing.
    pub fn adopt(place: &Place, furniture: &Files) -> Result<Self> {
        let hub = match &place.hub {
            Some(hub) => hub.clone(),
            None => build(&place.git(), furniture)?,
        };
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

fn build(checkout: &Git, furniture: &Files) -> Result<Hub> {
    Git::supported_version()?;
    crate::origin::require_commit(checkout)?;
    let prime = main_checkout(checkout)?;
    links::require_free_names(&prime)?;

    let location = checkout.location()?;
    let _lock = Lock::take(&Pointer::path(&location).with_extension("lock"), "another lyx to finish making the hub")?;
    if let Some(hub) = hub_of(&location)? {
        return Ok(hub);
    }

    let root = choose_root(&prime)?;
    let is_new = !root.exists();
    let hub = Hub::at(&root)?.map_or_else(|| Hub::new(&root, &prime), |hub| hub.with_prime(&prime));
    let built = hub.save_marker().and_then(|()| hub.make_weft()).and_then(|()| hub.board().open()?.furnish(furniture));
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

/// The hub around the prime, or `<prime>-hub`, or `<prime>-hub-2` and so on if that is someone else's.
fn choose_root(prime: &Path) -> Result<PathBuf> {
    let (Some(beside), Some(name), Some(_)) = (prime.parent(), prime.file_name(), prime.to_str()) else {
        let message = format!("a hub cannot be made beside {}", prime.display());
        return Err(
            Error::new(Code::UnsupportedRepository, message).hint("move the checkout to a folder with a UTF-8 path")
        );
    };
    if Hub::at(beside)?.is_some_and(|around| around.prime == prime) {
        return Ok(beside.to_owned());
    }
    let mut root = beside.join(format!("{}-hub", name.display()));
    for number in 2.. {
        let is_unused = || fs::entries(&root).is_ok_and(|found| found.iter().all(|file| fs::is_temporary(file)));
        // A hub that names this prime and has no task is what a crash or `unwire` has left.
        let is_idle = |hub: Hub| hub.prime == prime && hub.pairs().unwrap_or_default().is_empty();
        if !root.is_symlink() && (is_unused() || Hub::at(&root).is_ok_and(|hub| hub.is_some_and(is_idle))) {
            break;
        }
        root = beside.join(format!("{}-hub-{number}", name.display()));
    }
    Ok(root)
}
