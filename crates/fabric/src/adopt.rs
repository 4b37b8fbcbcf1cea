//! Building a hub beside an existing checkout.

use std::path::{Path, PathBuf};

use git::{Branch, Git, Store};
use sys::fs::{self, Files, Owned};
use sys::{Code, Error, Lock, Result, stored};

use crate::locate::{Pointer, hub_of};
use crate::{Hub, Place, board, links};

impl Hub {
    /// The hub of `place`, built now if there is none. `furniture` is laid on the board where it is missing.
    pub fn adopt(place: &Place, furniture: &Files) -> Result<Self> {
        let hub = match &place.hub {
            Some(hub) => hub.clone(),
            None => build(&place.git(), furniture)?,
        };
        hub.board()?.furnish(furniture)?;
        hub.wire_prime()?;
        Ok(hub)
    }

    fn wire_prime(&self) -> Result<()> {
        let _lock = self.lock()?;
        Store::clear_locks(&self.weft_repository(), &prime_branch(), &self.prime_weft())?;
        let mut weft = Store::open(&self.weft_repository(), &prime_branch(), &self.prime_weft())?;
        if weft.read("README.md")?.is_none() {
            weft.write(
                "README.md",
                "The weft of your own checkout. Each task has one of its own, beside this folder.\n",
            );
            weft.commit("Start the prime's weft")?;
        }
        links::wire(&self.prime, &self.prime_weft(), &self.scratch_of("_prime"))
    }
}

fn prime_branch() -> Branch {
    Branch::new("prime")
}

fn build(checkout: &Git, furniture: &Files) -> Result<Hub> {
    crate::origin::require_commit(checkout)?;
    let main = checkout
        .checkouts()?
        .into_iter()
        .next()
        .filter(|main| !main.is_bare && git::Location::of(&main.folder).is_some());
    let prime = main.map_or_else(|| checkout.folder().to_owned(), |main| main.folder);
    links::require_free_names(&prime)?;

    let location = checkout.location()?;
    let pointer = Pointer::path(&location);
    let _lock = Lock::take(&pointer.with_extension("lock"), "another lyx to finish making the hub")?;
    if let Some(hub) = hub_of(&location)? {
        return Ok(hub);
    }

    let hub = Hub::new(&choose_root(&prime)?, &prime);
    let is_new = !hub.root.exists();
    let built = lay_out(&hub, furniture).and_then(|()| stored::save(&pointer, &Pointer { hub: hub.root.clone() }));
    if built.is_err() && is_new {
        // The first error is the one to report.
        let _ = hub.root.parent().map(|beside| Owned(beside).delete(&hub.root));
    }
    built.map(|()| hub)
}

/// `<prime>-hub`, or `<prime>-hub-2` and so on if that is someone else's.
fn choose_root(prime: &Path) -> Result<PathBuf> {
    let (Some(beside), Some(name), Some(_)) = (prime.parent(), prime.file_name(), prime.to_str()) else {
        let message = format!("a hub cannot be made beside {}", prime.display());
        return Err(
            Error::new(Code::UnsupportedRepository, message).hint("move the checkout to a folder with a UTF-8 path")
        );
    };
    let mut root = beside.join(format!("{}-hub", name.display()));
    for number in 2.. {
        let is_unused = || fs::entries(&root).is_ok_and(|found| found.iter().all(|file| fs::is_temporary(file)));
        // A hub that names this prime and has no task is what a crash left of an earlier try.
        let is_half_built = |hub: Hub| hub.prime == prime && hub.slugs().unwrap_or_default().is_empty();
        if !root.is_symlink() && (is_unused() || Hub::at(&root).is_ok_and(|hub| hub.is_some_and(is_half_built))) {
            break;
        }
        root = beside.join(format!("{}-hub-{number}", name.display()));
    }
    Ok(root)
}

fn lay_out(hub: &Hub, furniture: &Files) -> Result<()> {
    stored::save(&Hub::marker_path(&hub.root), &hub.marker)?;
    // For a hub that comes to lie inside another repository.
    fs::write(&hub.root.join(".gitignore"), "*\n")?;
    Store::init(&hub.weft_repository(), &board::branch())?;
    hub.board()?.furnish(furniture)
}
