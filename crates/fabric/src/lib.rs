//! Where a task's files live.
//!
//! The project's repository is the *warp*. Run state lives in a companion repository, the *weft*, so that it never
//! enters the project. A task is a [`Pair`] of worktrees, one of each, in a [`Hub`]: a folder beside the user's own
//! checkout, the *prime*. The hub's [`Board`] holds what all tasks share.

mod adopt;
mod board;
mod hub;
mod links;
mod litter;
mod locate;
mod origin;
mod pair;
mod provide;
mod remove;
mod slug;
mod worktree;

pub use board::Board;
pub use hub::{Dock, Hub};
pub use links::LINKS;
pub use locate::Place;
pub use origin::Origin;
pub use pair::Pair;
pub use remove::{Removal, Removed};
pub use slug::Slug;
pub use worktree::Worktree;
