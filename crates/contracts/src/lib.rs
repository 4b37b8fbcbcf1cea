//! Contracts: what a unit of code promises, what it rests on, and which tests hold it to that.
//!
//! - The [`Book`] is a hub's contracts as a graph, and gives each one's [`Packet`].
//! - [`change`] puts one, and [`exchange`] reads and writes hashloom's folder.
//! - The [`Verifier`] runs the tests that have not passed as they are now. `key` says what "as they are" covers,
//!   `runner` knows each test program, and [`Passes`] keeps what has passed.

mod aftermath;
mod book;
mod cache;
pub mod change;
mod claim;
pub mod exchange;
mod key;
mod packet;
mod passes;
mod runner;
mod survey;
mod verdict;
mod verify;
mod yard;

pub use book::{Book, Dependent};
pub use claim::is_written;
pub use formats::contract::{Address, Contract, Name};
pub use packet::Packet;
pub use passes::Passes;
pub use runner::Custom;
pub use verdict::{Standing, State, Status, Verdict, Verified};
pub use verify::{Settings, Verifier};
pub use yard::Ground;
