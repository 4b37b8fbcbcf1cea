//! Landing a task on its parent branch.
//!
//! Under one lock for each parent, [`Landing::land`] merges the parent into the task, verifies that tree in a
//! worktree where no agent works, commits it there, and moves the parent by compare-and-swap. For a pull
//! request it pushes that commit to the [`PullRequestTarget`] instead, and answers what is said there. [`Gates`] is
//! all that it knows of what a change owes.
//!
//! `land` is that loop. Its steps are `merge`, `commit` and `deliver`, with `mend` where one fails, or where two
//! `migrations` clash. `parent` moves the branch past each `obstacle`, and `upstream` the remote's. `pull` sees a pull request through, and `by_hand` a
//! person's merge.

mod by_hand;
mod commit;
mod deliver;
mod follow_up;
mod land;
mod mend;
mod merge;
mod migrations;
mod obstacle;
mod parent;
mod pull;
mod pull_request_target;
mod state;
mod terms;
mod upstream;

pub use by_hand::HandMerge;
pub use commit::Message;
pub use merge::{catch_up, recover_merge};
pub use parent::follow_the_remote;
pub use pull::take_in_news;
pub use pull_request_target::PullRequestTarget;
pub use state::{Landed, Pull, State};
pub use terms::{Gates, Landing, Menders};
