//! The boundary between the user and all code that lyx does not trust: agents, checks, set-up commands and hooks.
//!
//! Each such program starts in an [`Enclosure`], which a [`Boundary`] makes for it. That gives it a git directory of its
//! own, and unless the user has said otherwise a sandbox and an environment without credentials.
//!
//! - `settings` is what the user has chosen, and `guest` says who is let in.
//! - A `policy` says what a program may read, write and reach. `standard` makes the usual one, from the lists in
//!   `caches` and `credentials`. `strict` makes the narrow one for checks under `auto` and `required`.
//! - A `sandbox` enforces a policy: bubblewrap, Landlock or Seatbelt. `proxy` is the only way out of a closed network.
//! - `client_settings` undoes what a sandbox cannot prevent, and `advice` says what to open when a command fails.
//! - What comes back crosses the [`Gate`], which knows the user's [`Secrets`].

mod advice;
mod boundary;
mod caches;
pub mod client_settings;
mod credentials;
mod enclosure;
mod gate;
mod guest;
mod policy;
mod proxy;
mod sandbox;
mod secrets;
mod settings;
mod standard;
mod strict;

pub use boundary::{Boundary, Workplace};
pub use enclosure::{Enclosure, Request};
pub use gate::{Finding, Gate, Reason};
pub use guest::{Guest, Provider};
pub use sandbox::{Level, enter, failure_to_start};
pub use secrets::Secrets;
pub use settings::{Confinement, Network, Openings, Settings};

/// The variable that tells a program in a sandbox, lyx among them, which sandbox that is.
pub const SANDBOX_VARIABLE: &str = "LYX_SANDBOX";
