//! What a person does to a run.

mod edits_by_hand;
mod pause_and_kill;
mod rewind_fork_amend;
