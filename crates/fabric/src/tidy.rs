//! The hub's own parts: mending them, clearing what nothing needs, and letting go of the repository.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use git::Location;
use sys::fs::{self, Files, Owned};
use sys::{Code, Error, Lock, Result, stored};

use crate::hub::Marker;
use crate::locate::Pointer;
use crate::{Dock, Hub, Item, LINKS, Origin, Outcome, Pair, Pass, Slug, links};

impl Hub {
    /// Mends all that belongs to no pair, and brings back pairs whose weft branch is gone. `lyx` is this program.
    pub fn reconcile(&self, pass: Pass, furniture: &Files, lyx: &Path) -> Result<Vec<Item>> {
        let location = self.warp().location()?;
        let mut items = Vec::new();
        let mut mend = |is_sound: bool, item: &str, action: &str, work: &dyn Fn() -> Result<Vec<String>>| {
            items.extend((!is_sound).then(|| Item::new(item, action).carry_out(pass, work)));
        };
        let is_known = stored::load::<Marker>(&Self::marker_path(&self.root))?.as_ref() == Some(&self.marker)
            && Pointer::load(&location).is_ok_and(|found| found == Some(Pointer::to(self, &location)))
            && self.root.join(".gitignore").exists();
        let introduce = || self.save_marker().and_then(|()| Pointer::save(self)).map(|()| Vec::new());
        mend(is_known, "hub", "record where it and the prime are", &introduce);
        mend(self.has_weft(), "weft", "make its repository again", &|| self.make_weft().map(|()| Vec::new()));
        if !self.has_weft() {
            return Ok(items);
        }

        let board = self.board();
        let prime = self.wanted_prime_side()?;
        let is_furnished = furniture.keys().all(|path| fs::occupied(&board.folder.join(path)));
        mend(board.is_checked_out()? && is_furnished, "board", "bring back what it lacks", &|| {
            let moved = self.shelve_unless_a_weft(&board.folder)?;
            board.open()?.furnish(furniture).map(|()| Vec::from_iter(moved))
        });
        mend(self.is_prime_wired()?, "prime", "wire it to the weft of its branch", &|| {
            let moved = self.shelve_unless_a_weft(&prime.folder)?.into_iter().chain(self.shelve_usurpers(&self.prime)?);
            self.wire_prime().map(|()| moved.collect())
        });
        mend(self.has_launcher(lyx), "launchers", "write their script", &|| {
            self.write_launcher(lyx).map(|()| Vec::new())
        });
        for pair in self.strays()? {
            mend(!pair.has_lost_its_record()?, pair.slug.as_str(), "bring back its record", &|| {
                pair.recover_record().map(|()| Vec::new())
            });
        }
        let broken = self.docks()?.into_iter().filter(|dock| !self.is_whole(&dock.worktree));
        Ok(items.into_iter().chain(broken.map(|dock| self.drop_dock(pass, &dock))).collect())
    }

    /// Deletes what is left of pairs that are not here, and the worktrees of idle docks.
    pub fn prune(&self, pass: Pass) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        for pair in self.strays()? {
            let item = pair.plan_clearing()?;
            if pair.has_lost_its_record()? {
                let cause = Error::new(Code::Damaged, "its record is gone, and its files are not");
                items.push(Item::new(&pair.slug, "clear").ending(Outcome::Kept, cause.hint("lyx fabric reconcile")));
            } else if (pair.has_remains()? || !item.deletes.is_empty()) && !Lock::is_held(&pair.lock_path()) {
                items.push(item.carry_out(pass, || {
                    let lock = pair.try_lock()?.ok_or_else(|| pair.busy())?;
                    if pair.is_here()? { Err(pair.busy()) } else { pair.clear(&lock) }
                }));
            }
        }
        Ok(items.into_iter().chain(self.docks()?.iter().map(|dock| self.drop_dock(pass, dock))).collect())
    }

    /// Deletes the lock files of tasks of which nothing else is left.
    pub fn prune_locks(&self, pass: Pass) -> Result<Option<Item>> {
        let slug_of = |lock: &PathBuf| fs::name_of(lock).strip_suffix(".lock")?.parse::<Slug>().ok();
        let known = BTreeSet::from_iter(self.pairs()?.into_iter().chain(self.strays()?).map(|pair| pair.slug));
        let gone = fs::entries(&self.locks_folder())?
            .into_iter()
            .filter(|lock| slug_of(lock).is_some_and(|slug| !known.contains(&slug)) && !Lock::is_held(lock));
        let gone = Vec::from_iter(gone);
        let retire = || gone.iter().try_for_each(|lock| Lock::try_take(lock)?.map_or(Ok(()), Lock::retire));
        Ok((!gone.is_empty())
            .then(|| Item::new("locks", "remove those of removed tasks").deleting(&gone).carry_out(pass, retire)))
    }

    fn drop_dock(&self, pass: Pass, dock: &Dock) -> Item {
        let item = Item::new(fs::name_of(&dock.worktree), "remove the landing's worktree");
        let busy = || Error::new(Code::Busy, "a landing is under way there").hint("lyx fabric list");
        if Lock::is_held(&dock.lock) || Lock::is_held(&dock.worktree_lock) || dock.move_marker.exists() {
            return item.ending(Outcome::Kept, busy());
        }
        item.deleting([&dock.worktree]).carry_out(pass, || {
            let _worktree_lock = Lock::try_take(&dock.worktree_lock)?.ok_or_else(busy)?;
            let _hub_lock = self.lock()?;
            self.clear_worktree(&dock.worktree).and_then(|()| self.mark_whole(&dock.worktree))
        })
    }

    /// Takes all that lyx has put there out of the prime and its repository, but for rescue refs.
    pub fn unwire(&self, pass: Pass) -> Result<Item> {
        let location = self.warp().location()?;
        let prime_links = LINKS.map(|name| self.prime.join(name));
        let folder = location.common.join("lyx");
        let prime_links = prime_links.iter().filter(|link| link.is_symlink());
        links::require_known(&location)?;
        let item =
            Item::new("prime", "take lyx out of your checkout, and restore info/exclude").deleting(prime_links.clone());
        Ok(item.deleting([&folder]).carry_out(pass, || {
            let _lock = self.lock()?;
            prime_links.into_iter().try_for_each(|link| fs::remove_file(link))?;
            links::unhide(&location)?;
            stored::save(&Self::marker_path(&self.root), &Marker { is_unwired: true, ..self.marker.clone() })?;
            Owned(&location.common).delete(&folder).map(|()| remove_empty_folders(&location))
        }))
    }
}

fn remove_empty_folders(location: &Location) {
    let deepest = ["refs/heads/lyx/_landing", "refs/heads/lyx/_lane", "refs/lyx/lane", "logs/refs/heads/lyx/_lane"];
    for folder in deepest.into_iter().chain(["worktrees", "refs/heads/lyx", "refs/lyx", "logs/refs/heads/lyx"]) {
        let _ = std::fs::remove_dir(location.common.join(folder));
    }
}

impl Pair {
    fn has_lost_its_record(&self) -> Result<bool> {
        let has_files = !self.weft.is_symlink() && self.weft.join(Origin::PATH).is_file();
        Ok(!self.has_remains()? && (has_files || self.hub.depot()?.last_checkout(&self.weft)?.is_some()))
    }

    /// From the commit that was last checked out, or else from the files.
    fn recover_record(&self) -> Result<()> {
        let lock = self.try_lock()?.ok_or_else(|| self.busy())?;
        let depot = self.hub.depot()?;
        if let Some((_, commit)) = depot.last_checkout(&self.weft)? {
            return depot.set_ref(&self.weft_branch().reference(), Some(&commit));
        }
        let mut store = self.store(&lock)?;
        store.adopt_edits(&store.edited_paths()?)?;
        store.commit_for("Take up the files that were left", self.hub.warp().tip(&self.branch())?.as_ref())
    }
}
