//! Storing which contracts' tests have passed: on this machine, and on the board for other machines.
//! `specs/contract.md` describes the files.

use std::collections::BTreeSet;
use std::path::PathBuf;

use fabric::Hub;
use serde::{Deserialize, Serialize};
use sys::stored::{self, Stored};
use sys::{Result, fs};

use crate::ContractName;
use crate::cache::VerificationCache;

/// The folder on the board that holds shared passes.
const FOLDER: &str = "passes";
/// The start of the name of a file that revokes a contract's earlier passes.
const REVOKED: &str = "revoked-";
/// How many shared passes of one contract are kept.
const KEPT: usize = 10;

/// The store of contracts' passed test runs, by which unchanged tests need not run again. Each pass is kept under a
/// hash of its inputs, in this machine's cache, and on the board once it is shared.
#[derive(Debug, Clone)]
pub struct PassStore {
    hub: Hub,
    pub(crate) cache: VerificationCache,
}

/// The content of a file on the board that shares a contract's pass with other machines, or revokes its passes. Two
/// machines write the same bytes for one pass, so their boards merge.
#[derive(Serialize, Deserialize)]
struct SharedPassFile {
    contract: ContractName,
}

impl Stored for SharedPassFile {
    const VERSION: u32 = 1;
}

impl PassStore {
    pub fn of(hub: &Hub) -> Self {
        Self {
            hub: hub.clone(),
            cache: VerificationCache { folder: hub.local_folder().join("contracts"), is_writable: true },
        }
    }

    /// Returns a store that writes nothing to this machine's cache.
    #[must_use]
    pub fn read_only(mut self) -> Self {
        self.cache.is_writable = false;
        self
    }

    /// Returns whether the contract has a pass under `key`, here or on the board. A shared pass does not count once its
    /// tests were seen to fail here.
    pub(crate) fn has(&self, name: &ContractName, key: &str) -> bool {
        let is_shared = || matches!(stored::load::<SharedPassFile>(&self.on_board(&file_of(name, key))), Ok(Some(_)));
        self.cache.get(&["pass", key]).unwrap_or_else(is_shared)
    }

    /// Caches a pass under `key` on this machine.
    pub(crate) fn keep(&self, key: &str) -> Result<()> {
        self.cache.put(&["pass", key], &true)
    }

    /// Voids the pass under `key` on this machine, if there is one.
    pub(crate) fn withdraw(&self, name: &ContractName, key: &str) -> Result<()> {
        if self.has(name, key) { self.cache.put(&["pass", key], &false) } else { Ok(()) }
    }

    /// Returns the names of the contract's revocation files. They are part of each of its keys, so a new one voids
    /// every earlier pass, on each machine that has the board.
    pub(crate) fn revocations(&self, name: &ContractName) -> Result<BTreeSet<String>> {
        let names = fs::entries(&self.on_board(&folder_of(name)))?.into_iter().map(|file| fs::name_of(&file));
        Ok(names.filter(|name| name.starts_with(REVOKED)).collect())
    }

    /// Puts passes on the board, each given as a contract's name and a key. Returns the contracts whose pass the board
    /// lacked.
    pub fn share<'a>(
        &self,
        passes: impl IntoIterator<Item = (&'a ContractName, &'a str)>,
    ) -> Result<Vec<ContractName>> {
        let new = Vec::from_iter(passes.into_iter().filter(|(name, key)| !self.on_board(&file_of(name, key)).exists()));
        self.write(&new, KEPT - 1, "Share passes").map(|()| new.into_iter().map(|(name, _)| name.clone()).collect())
    }

    /// Voids all earlier passes of these contracts, by adding a revocation file for each to the board.
    pub fn revoke(&self, names: &[ContractName]) -> Result<()> {
        let mark = format!("{REVOKED}{}", sys::process::unique_name());
        self.write(&Vec::from_iter(names.iter().map(|name| (name, mark.as_str()))), 0, "Revoke passes")
    }

    /// Commits a file to the board for each contract's name and file stem in `files`. Of each contract's earlier
    /// passes, only the newest `kept` stay.
    fn write(&self, files: &[(&ContractName, &str)], kept: usize, subject: &str) -> Result<()> {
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
            board.store.save(file_of(name, stem), &SharedPassFile { contract: (*name).clone() })?;
        }
        board.store.commit(subject)
    }

    fn on_board(&self, path: &str) -> PathBuf {
        self.hub.board_folder().join(path)
    }
}

fn folder_of(name: &ContractName) -> String {
    format!("{FOLDER}/{:.16}", sys::text::sha256(name.as_str()))
}

fn file_of(name: &ContractName, stem: &str) -> String {
    format!("{}/{stem}.json", folder_of(name))
}
