//! Where a task's files live.
//!
//! The project's repository is the *warp*. Run state lives in a companion repository, the *weft*, so that it never
//! enters the project. A task is a [`Pair`] of worktrees, one of each, in a [`Hub`]: a folder beside or around the
//! user's own checkout, the *prime*. The hub's board holds what all tasks share. With [`Remotes`] a hub pushes, and
//! a task's writer holds a [`Tenure`] on it.
//!
//! - Making and finding a hub: `adopt`, `clone`, `locate`, `relocate`; its layout is in `hub`, `links` and `shortcuts`.
//! - Its checkouts: the `prime`, each `pair` with its `origin`, `worktree` and `lane`s, and the `dock` for landings.
//!   `provide` readies one, and `litter` knows what checks leave in it.
//! - `survey` reads, `mend`, `power_cut` and `tidy` repair, `remove` deletes, and `rescued` brings back.
//! - `shared` is the board's branch, and `remote` all that is pushed.

mod adopt;
mod clone;
mod dock;
mod hub;
mod item;
mod lane;
mod links;
mod litter;
mod locate;
mod mend;
mod origin;
mod pair;
mod power_cut;
mod prime;
mod provide;
mod relocate;
mod remote;
mod remove;
mod rescued;
mod shared;
mod shortcuts;
mod siting;
mod slug;
mod survey;
mod tidy;
mod worktree;

pub use clone::Cloning;
pub use dock::{CleanCheckout, Dock};
pub use hub::Hub;
pub use item::{Item, Outcome, Pass, Saved};
pub use lane::{Lane, Unjoined};
pub use links::LINKS;
pub use locate::Place;
pub use origin::{Identity, Origin, from_above};
pub use pair::Pair;
pub use remote::{Claim, Queue, Remotes, Tenure, Timing};
pub use remove::Removal;
pub use rescued::Rescued;
pub use shared::{Shared, SharedStore};
pub use siting::Siting;
pub use slug::Slug;
pub use survey::{Difference, Side};
pub use worktree::{Authorship, SetUp, Worktree};
