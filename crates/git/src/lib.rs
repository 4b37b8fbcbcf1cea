//! All of LoomYard's git.
//!
//! [`Git`] works on the user's repository. It changes things only through the git program, so that hooks, filters
//! and signing apply, and reads through libgit2 where that can open the repository. [`Store`] is a branch of a
//! repository that is lyx's own, written in process.
//!
//! - Every run of the program goes through `runner`; `locks` clears up after one that was killed, and `torn` after a
//!   power cut.
//! - Reading: `refs`, `changes`, `trees`, `hunks`, `review`, `settings`.
//! - Changing: `commit`, `hooks`, `checkouts`, `graft`, `worktrees`, `submodules`, `signing`, `remote`.
//! - `own` gives a program that lyx does not trust a git directory of its own. `scratch` makes throwaway repositories.

mod changes;
mod checkouts;
mod commit;
mod graft;
mod hooks;
mod hunks;
mod ids;
mod locks;
mod marks;
mod own;
mod pool;
mod refs;
mod remote;
mod review;
mod runner;
mod scratch;
mod settings;
mod signing;
mod store;
mod submodules;
mod torn;
mod trees;
mod url;
mod version;
mod worktrees;

pub use changes::{Change, ChangeKind};
pub use commit::{Committed, Merged};
pub use graft::{Graft, Span};
pub use hooks::{HookHost, Launcher};
pub use hunks::{DiffLine, FileDiff, LineKind};
pub use ids::{Branch, CommitId, TreeId};
pub use own::{Incoming, IncomingFile, Leftover, OwnGit, Receiver, Redirect, TakenBack};
pub use remote::{Remote, Update};
pub use review::Tally;
pub use runner::Git;
pub use signing::Signed;
pub use store::{Depot, Fence, Shelf, Snapshot, Store, merge_lines};
pub use submodules::Changed;
pub use torn::torn_or_emptied;
pub use url::{Url, without_secrets};
pub use worktrees::{Checkout, Location};
