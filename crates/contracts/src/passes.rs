//! What has passed: on this machine, and on the board for other machines. `specs/contract.md` has the files.

use std::collections::BTreeSet;
use std::path::PathBuf;

use fabric::Hub;
use serde::{Deserialize, Serialize};
use sys::stored::{self, Stored};
use sys::{Result, fs};

use crate::Name;
use crate::cache::Cache;

/// On the board.
const FOLDER: &str = "passes";
const REVOKED: &str = "revoked-";
/// How many shared passes of one contract are kept.
const KEPT: usize = 10;

#[derive(Debug, Clone)]
pub struct Passes {
    hub: Hub,
    pub(crate) cache: Cache,
}

/// Two machines write the same bytes for one pass, so their boards merge.
#[derive(Serialize, Deserialize)]
struct Shared {
    contract: Name,
}

impl Stored for Shared {
    const VERSION: u32 = 1;
}

impl Passes {
    pub fn of(hub: &Hub) -> Self {
        Self { hub: hub.clone(), cache: Cache { folder: hub.local_folder().join("contracts"), is_writable: true } }
    }

    /// One that forgets what it is told.
    #[must_use]
    pub fn read_only(mut self) -> Self {
        self.cache.is_writable = false;
        self
    }

    /// A shared pass does not count once its tests were seen to fail here.
    pub(crate) fn has(&self, name: &Name, key: &str) -> bool {
        let is_shared = || matches!(stored::load::<Shared>(&self.on_board(&file_of(name, key))), Ok(Some(_)));
        self.cache.get(&["pass", key]).unwrap_or_else(is_shared)
    }

    pub(crate) fn keep(&self, key: &str) -> Result<()> {
        self.cache.put(&["pass", key], &true)
    }

    pub(crate) fn withdraw(&self, name: &Name, key: &str) -> Result<()> {
        if self.has(name, key) { self.cache.put(&["pass", key], &false) } else { Ok(()) }
    }

    /// Part of each key, so that one more voids every pass, on each machine that has the board.
    pub(crate) fn revocations(&self, name: &Name) -> Result<BTreeSet<String>> {
        let names = fs::entries(&self.on_board(&folder_of(name)))?.into_iter().map(|file| fs::name_of(&file));
        Ok(names.filter(|name| name.starts_with(REVOKED)).collect())
    }

    /// Puts these on the board. Gives those that it lacked.
    pub fn share<'a>(&self, passes: impl IntoIterator<Item = (&'a Name, &'a str)>) -> Result<Vec<Name>> {
        let new = Vec::from_iter(passes.into_iter().filter(|(name, key)| !self.on_board(&file_of(name, key)).exists()));
        self.write(&new, KEPT - 1, "Share passes").map(|()| new.into_iter().map(|(name, _)| name.clone()).collect())
    }

    pub fn revoke(&self, names: &[Name]) -> Result<()> {
        let mark = format!("{REVOKED}{}", sys::process::unique_name());
        self.write(&Vec::from_iter(names.iter().map(|name| (name, mark.as_str()))), 0, "Revoke passes")
    }

    /// Leaves each contract the newest `kept` of its earlier passes.
    fn write(&self, files: &[(&Name, &str)], kept: usize, subject: &str) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let mut board = self.hub.board().open()?;
        for (name, stem) in files {
            let mut earlier = fs::entries(&self.on_board(&folder_of(name)))?;
            earlier.retain(|file| !fs::name_of(file).starts_with(REVOKED));
            earlier.sort_by_cached_key(|file| fs::modified(file));
            for file in earlier.iter().rev().skip(kept) {
                board.store.remove(&format!("{}/{}", folder_of(name), fs::name_of(file)))?;
            }
            board.store.save(file_of(name, stem), &Shared { contract: (*name).clone() })?;
        }
        board.store.commit(subject)
    }

    fn on_board(&self, path: &str) -> PathBuf {
        self.hub.board_folder().join(path)
    }
}

fn folder_of(name: &Name) -> String {
    format!("{FOLDER}/{:.16}", sys::text::sha256(name.as_str()))
}

fn file_of(name: &Name, stem: &str) -> String {
    format!("{}/{stem}.json", folder_of(name))
}
