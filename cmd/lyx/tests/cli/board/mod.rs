//! The board, and running what is on it.

mod drain;
mod drain_flags;
mod entries;
