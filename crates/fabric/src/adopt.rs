//! Building a hub for an existing checkout.

use std::path::PathBuf;

use git::{Git, Store};
use sys::fs::{self, FilesByPath, OwnedFolder};
use sys::{Lock, Result, stored};

use crate::locate::{HubPointer, hub_of};
use crate::{FolderContext, Hub, HubPlacement, links, placement};

impl Hub {
    /// Returns the hub of `context`, having built it if there is none. Each of `shipped_files` is added to the board if
    /// it is missing there.
    pub fn adopt(context: &FolderContext, placement: &HubPlacement, shipped_files: &FilesByPath) -> Result<Self> {
        let hub = match &context.hub {
            Some(hub) => placement.require_same_folder(hub).map(|()| hub.clone())?,
            None => build(&context.git(), placement, shipped_files)?,
        };
        placement::make_as_private_as_its_checkout(&hub)?;
        hub.board().open()?.add_missing_files(shipped_files)?;
        hub.wire_prime()?;
        Ok(hub)
    }

    pub(crate) fn save_marker(&self) -> Result<()> {
        stored::save(&Self::marker_path(&self.root), &self.marker)?;
        // If the hub ever lies inside another repository, that repository must ignore it.
        fs::write(&self.root.join(".gitignore"), "*\n")
    }

    /// Whether the weft's repository exists and has been initialised.
    pub fn has_weft(&self) -> bool {
        self.open_weft_repo()
            .and_then(|weft_repo| weft_repo.setting("core.hooksPath"))
            .is_ok_and(|found| found.is_some())
    }

    pub(crate) fn make_weft(&self) -> Result<()> {
        if self.has_weft() { Ok(()) } else { Store::init(&self.weft_repository(), &self.board().branch) }
    }
}

fn build(checkout: &Git, placement: &HubPlacement, shipped_files: &FilesByPath) -> Result<Hub> {
    Git::supported_version()?;
    crate::choose_origin::require_commit(checkout)?;
    let prime = main_checkout(checkout)?;
    links::require_free_names(&prime)?;

    let location = checkout.git_dirs()?;
    let _lock =
        Lock::take(&HubPointer::path(&location).with_extension("lock"), "another lyx to finish making the hub")?;
    if let Some(hub) = hub_of(&location)? {
        return Ok(hub);
    }

    let root = placement.root_for(&prime)?;
    let is_new = !root.exists();
    // An earlier try was cut short.
    fs::entries(&root)?.iter().filter(|it| fs::is_temporary(it)).try_for_each(|it| fs::remove_file(it))?;
    let hub = Hub::at(&root)?.map_or_else(|| Hub::new(&root, &prime), |hub| hub.with_prime(&prime));
    let built = fs::make_folder(&root).and_then(|()| placement::make_as_private_as_its_checkout(&hub));
    let built = built
        .and_then(|()| hub.save_marker())
        .and_then(|()| hub.make_weft())
        .and_then(|()| hub.board().open()?.add_missing_files(shipped_files));
    let built = built.and_then(|()| HubPointer::save(&hub));
    if built.is_err() && is_new {
        // The first error is the one to report.
        let _ = hub.root.parent().map(|beside| OwnedFolder(beside).delete(&hub.root));
    }
    built.map(|()| hub)
}

/// Returns the folder of the repository's main checkout, or that of `checkout` if the repository is bare.
pub(crate) fn main_checkout(checkout: &Git) -> Result<PathBuf> {
    let main = checkout.checkouts()?.into_iter().next();
    let main = main.filter(|main| !main.is_bare && git::GitDirs::of(&main.folder).is_some());
    Ok(main.map_or_else(|| checkout.folder().to_owned(), |main| main.folder))
}
