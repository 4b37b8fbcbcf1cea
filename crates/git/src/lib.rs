//! All of LoomYard's git.
//!
//! [`Git`] works on the user's repository. It changes things only through the git program, so that hooks, filters
//! and signing apply, and reads through libgit2 where that can open the repository. [`Store`] is a branch of a
//! repository that is lyx's own, written in process.

mod changes;
mod checkouts;
mod commit;
mod ids;
mod locks;
mod refs;
mod runner;
mod scratch;
mod store;

pub use changes::{Change, ChangeKind};
pub use checkouts::{Checkout, Location};
pub use commit::{Committed, Merged};
pub use ids::{Branch, CommitId, TreeId};
pub use runner::Git;
pub use store::{Snapshot, Store};
