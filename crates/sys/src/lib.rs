//! LoomYard's access to the operating system (files, locks, processes, signals and time), and the error type that every
//! other crate returns.
//!
//! - [`Error`], [`ErrorCode`]: the error type and its stable codes. [`envelope`]: the shape of a JSON reply.
//! - [`fs`], [`stored`], [`temporary`]: atomic file writes, versioned JSON files, and temporary folders that are
//!   cleaned up even after a kill.
//! - [`durable`], [`PowerCutStamp`]: syncing what other programs have written, and detecting lost writes.
//! - [`Lock`]: a file lock that also knows whether its last holder died. [`Lease`]: a file that tells when a process ended.
//! - [`process`], [`reap`], [`guard`]: starting processes, and making sure that they and their descendants end.
//! - `seccomp`, on Linux: intercepting the system calls of other processes.
//! - [`Interrupt`], [`TerminationSignal`]: Ctrl-C and other signals, as values that a wait can check.
//! - [`Machine`]: this process's environment variables and executable. [`EnvChanges`]: changes to a child's variables.
//! - [`SleepInhibitor`] keeps the computer awake, and [`IdleMemoryRelease`] frees memory during a long wait.
//! - [`clock`], [`http`], [`text`], [`threads`]: the wall clock, the HTTP client, text helpers, and running two
//!   closures in parallel.
//! - [`crash`]: the points at which the crash tests kill a process. `platform`: all that differs on macOS.

mod awake;
pub mod clock;
pub mod crash;
pub mod durable;
pub mod envelope;
mod error;
pub mod fs;
pub mod guard;
pub mod http;
mod idle;
mod interrupt;
mod lease;
mod lock;
mod machine;
mod platform;
pub mod process;
pub mod reap;
#[cfg(target_os = "linux")]
pub mod seccomp;
mod stamp;
pub mod stored;
pub mod temporary;
pub mod text;
pub mod threads;
mod variables;

pub use awake::SleepInhibitor;
pub use error::{Error, ErrorCode, IoContext, Result};
pub use idle::IdleMemoryRelease;
pub use interrupt::{Interrupt, TerminationSignal, WaitOutcome};
pub use lease::Lease;
pub use lock::{Lock, LockHolder};
pub use machine::Machine;
pub use stamp::{DiskDisturbance, PowerCutStamp};
pub use variables::EnvChanges;
