//! Contracts: short descriptions of what a unit of code promises, what it depends on and which tests check it, and the
//! running of only those tests that a change can affect.
//!
//! - `graph`, `packet`: the [`ContractGraph`] holds a hub's contracts, and gives each one's [`ContractPacket`].
//! - [`change`] adds, confirms and removes contracts. [`exchange`] imports and exports them as YAML files.
//! - `verify`, `verdict`: the [`ContractVerifier`] runs the tests that have not passed with their present inputs, and
//!   returns a [`VerificationReport`]. `settings` holds what the user has chosen for that.
//! - `test_plan` works out a contract's tests and its pass key. `key` hashes the tests' inputs for that key, from the
//!   files that `listing` finds.
//! - `runner` knows each test program, `python_interpreter` the Python of pytest, and `executor` runs the commands.
//! - `passes`, `cache`: the [`PassStore`] keeps what has passed, unless `run_effects` finds that a pass is unsafe.

mod cache;
pub mod change;
pub mod exchange;
mod executor;
mod graph;
mod key;
mod listing;
mod packet;
mod passes;
mod python_interpreter;
mod run_effects;
mod runner;
mod settings;
mod test_plan;
mod verdict;
mod verify;

pub use executor::VerificationContext;
pub use formats::contract::{CodeAddress, Contract, ContractName};
pub use graph::{ContractGraph, DependentContract};
pub use packet::{ContractPacket, PacketLineKind};
pub use passes::PassStore;
pub use runner::CustomTestRunner;
pub use settings::VerifierSettings;
pub use test_plan::is_written;
pub use verdict::{ContractStatus, ContractVerdict, ContractVerdictStatus, VerificationReport, VerificationState};
pub use verify::ContractVerifier;
