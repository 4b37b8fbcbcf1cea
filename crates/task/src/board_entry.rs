//! The flags of a task that waits on the board: its own, and those that a drain or the fleet has for it.

use board::{Board, BoardEntry};
use fabric::Hub;
use sys::Result;

use crate::{Flags, Memory, Orders};

/// The hub's board, whose entries may have the flags of `run`.
pub fn board_of(hub: &Hub) -> Board {
    Board { hub: hub.clone(), flags: &Flags::KEYS, check_flag: |key, text| Flags::from_texts([(key, text)]).map(drop) }
}

/// An entry has been checked as it was read.
pub fn flags_of(entry: &BoardEntry) -> Flags {
    Flags::from_texts(entry.flags()).unwrap_or_default()
}

/// What this machine's drains, or else the fleet, have been told for a task that has not begun.
pub fn flags_from_a_drain(hub: &Hub, entry: &BoardEntry) -> Result<Flags> {
    let of_the_fleet = Orders::of(hub)?.filter(|orders| orders.reach(entry)).map(|orders| orders.flags);
    Ok(Memory::load(hub)?.flags.remove(&entry.slug).or(of_the_fleet).unwrap_or_default())
}
