//! The flags of a task that waits on the board: its own, and those that a drain or the fleet has for it.

use board::{Board, BoardEntry};
use fabric::Hub;
use sys::Result;

use crate::{DrainState, FleetOrders, TaskFlags};

/// Returns the hub's board, set up to accept and check the flags of `lyx run` in its entries.
pub fn board_of(hub: &Hub) -> Board {
    Board {
        hub: hub.clone(),
        flags: &TaskFlags::KEYS,
        check_flag: |key, text| TaskFlags::from_texts([(key, text)]).map(drop),
    }
}

/// Returns the flags that a board entry sets. This cannot fail, since the board has checked them as it read the entry.
pub fn flags_of(entry: &BoardEntry) -> TaskFlags {
    TaskFlags::from_texts(entry.flags()).unwrap_or_default()
}

/// Returns the flags that a drain on this machine, or else the fleet, was given for a task that has not begun.
pub fn flags_from_a_drain(hub: &Hub, entry: &BoardEntry) -> Result<TaskFlags> {
    let of_the_fleet = FleetOrders::load(hub)?.filter(|orders| orders.apply_to(entry)).map(|orders| orders.flags);
    Ok(DrainState::load(hub)?.flags.remove(&entry.slug).or(of_the_fleet).unwrap_or_default())
}
