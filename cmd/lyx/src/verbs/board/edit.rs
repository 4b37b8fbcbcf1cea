//! `lyx board edit` and `promote-note`.

use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use steering::board_edit::{self, BoardEntryChange};
use sys::Result;
use task::{TaskFlags, board_of};
use terminal::board_entry::{self, BoardEntryFlags};
use terminal::context::CommandContext;
use terminal::editor;
use terminal::output::CommandReply;

use super::parse_slugs;

// The arguments of `lyx board edit` and `lyx board promote-note`, which change an entry of the board.
#[derive(clap::Args)]
pub struct BoardEditArguments {
    /// The task or note
    #[arg(value_name = "SLUG")]
    slug: Option<String>,
    /// A new title
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    title: Option<String>,
    /// A new body
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    body: Option<String>,
    /// Read the body from a file, or from stdin with `-`
    #[arg(long, value_name = "PATH", conflicts_with = "body")]
    file: Option<PathBuf>,
    /// No longer wait for this task
    #[arg(long, value_name = "SLUG", value_delimiter = ',')]
    not_after: Vec<String>,
    /// Take a flag of its run away, such as `risk`
    #[arg(long, value_name = "KEY", value_parser = PossibleValuesParser::new(TaskFlags::KEYS), hide_possible_values = true)]
    unset: Vec<String>,
    #[command(flatten)]
    fields: BoardEntryFlags,
}

impl BoardEditArguments {
    /// Changes the entry as the flags say, and with `promotes` makes a note a task. If that is no change at all, opens
    /// the entry in the user's editor.
    pub fn run(mut self, context: &CommandContext, promotes: bool) -> Result<CommandReply> {
        let hub = context.hub().and_then(|_| context.hub_for_changes())?;
        let slug = context.require_named_task(self.slug.as_deref())?;
        let after = parse_slugs(&std::mem::take(&mut self.fields.after))?;
        let change = BoardEntryChange {
            title: self.title.map(|title| title.trim().to_owned()),
            body: context.text_argument(None, self.file.as_deref(), "body")?.or(self.body),
            fields: self.unset.into_iter().map(|key| (key, String::new())).chain(self.fields.into_fields()).collect(),
            not_after: parse_slugs(&self.not_after)?,
            after,
            promotes,
        };
        if change != BoardEntryChange::default() {
            board_edit::change(&hub, &slug, change)?;
            return board_entry::one_line_reply(&hub, &slug);
        }
        let path = board_of(&hub).contents()?.require(&slug)?.path.clone();
        if task::weft::require_run(&hub.pair(&slug)).is_ok() {
            log::warn!("it has begun, so only its priority still counts; see `lyx loom amend`");
        }
        editor::edit(&context.machine, &path, || board_edit::commit_file_edit(&hub, &slug))?;
        board_entry::one_line_reply(&hub, &slug)
    }
}
