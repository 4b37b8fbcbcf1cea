//! What all of lyx's subcommands, called verbs, share: the context that a command runs in, common arguments, and
//! everything that is printed.
//!
//! - A verb is given a [`context::CommandContext`], and returns an [`output::CommandReply`]. The reply's text for
//!   people is a [`screen::ScreenText`], to which [`task_list`] adds lines about tasks.
//! - While a verb works, [`progress`] writes to stderr, [`events`] streams JSON to stdout, and [`interrupt`] watches
//!   for Ctrl-C. [`editor`] opens the user's editor, and asks yes-or-no questions.
//! - [`arguments`], [`agent_flags`], [`run_flags`], [`board_entry`] and [`solo_target`] have the arguments of more than
//!   one verb. Their structs have plain comments, because clap would show a doc comment in place of the verb's help.

pub mod agent_flags;
pub mod arguments;
pub mod board_entry;
pub mod context;
pub mod editor;
pub mod events;
pub mod interrupt;
pub mod output;
pub mod progress;
pub mod run_flags;
pub mod screen;
pub mod solo_target;
pub mod task_list;
