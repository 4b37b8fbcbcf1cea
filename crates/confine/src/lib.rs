//! Sandboxes for the programs that lyx does not trust (agents, checks, set-up commands and git hooks), and the gate
//! that keeps secrets and unwanted files out of their commits.
//!
//! Each such program starts in a [`ProgramConfinement`], which a [`SecurityBoundary`] makes for it. That gives it a git
//! directory of its own and, unless the user has said otherwise, a sandbox and an environment without credentials.
//!
//! - `settings` holds what the user has chosen, and `boundary` pairs that with the sandbox that works on this machine.
//! - `request` and `program_kind` describe a program that is to run, and `confinement` sets up its confinement.
//! - A `policy` says what a program may read, write and connect to. `standard` builds the usual policy, from the lists
//!   in `caches` and `credentials`. `strict` builds the narrow one for checks and set-up under `auto` and `required`.
//! - A `sandbox` enforces a policy: bubblewrap, Landlock with a supervisor, or Seatbelt. `proxy` is the only way out
//!   of a closed network.
//! - `client_footprint` has the files and variables that the agents' clients have declared as theirs.
//! - [`client_settings`] undoes an agent's changes to its client's settings, where the sandbox cannot prevent them.
//! - `advice` suggests which setting to change when a command fails in its sandbox.
//! - `gate` has the [`CommitGate`], which inspects a program's work before it is committed, and `secrets` has its
//!   [`SecretScanner`].

mod advice;
mod boundary;
mod caches;
mod client_footprint;
pub mod client_settings;
mod confinement;
mod credentials;
mod gate;
mod policy;
mod program_kind;
mod proxy;
mod request;
mod sandbox;
mod secrets;
mod settings;
mod standard;
mod strict;

pub use advice::SandboxHint;
pub use boundary::{SecurityBoundary, Workplace};
pub use client_footprint::ClientFootprint;
pub use confinement::ProgramConfinement;
pub use credentials::credential_files;
pub use gate::{CommitGate, GateFinding, HoldBackReason};
pub use program_kind::{ProgramKind, ProviderAccess};
pub use request::ConfinementRequest;
pub use sandbox::{SandboxKind, enter, failure_to_start};
pub use secrets::SecretScanner;
pub use settings::{ConfinementMode, ConfinementSettings, NetworkSetting, SandboxOpenings};

/// The variable that tells a program in a sandbox, lyx among them, which sandbox that is.
pub const SANDBOX_VARIABLE: &str = "LYX_SANDBOX";
