use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use steering::board_edit::{self, Change};
use sys::Result;
use task::{Flags, board_of};
use terminal::board_entry::{self, Fields};
use terminal::context::Context;
use terminal::editor;
use terminal::output::Reply;

use super::parsed;

#[derive(clap::Args)]
pub struct Edit {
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
    #[arg(long, value_name = "KEY", value_parser = PossibleValuesParser::new(Flags::KEYS), hide_possible_values = true)]
    unset: Vec<String>,
    #[command(flatten)]
    fields: Fields,
}

impl Edit {
    pub fn run(mut self, context: &Context, promotes: bool) -> Result<Reply> {
        let hub = context.hub().and_then(|_| context.own_hub())?;
        let slug = context.named(self.slug.as_deref())?;
        let after = parsed(&std::mem::take(&mut self.fields.after))?;
        let change = Change {
            title: self.title.map(|title| title.trim().to_owned()),
            body: context.words(None, self.file.as_deref(), "body")?.or(self.body),
            fields: self.unset.into_iter().map(|key| (key, String::new())).chain(self.fields.into_texts()).collect(),
            not_after: parsed(&self.not_after)?,
            after,
            promotes,
        };
        if change != Change::default() {
            board_edit::change(&hub, &slug, change)?;
            return board_entry::briefly(&hub, &slug);
        }
        let path = board_of(&hub).contents()?.require(&slug)?.path.clone();
        if task::weft::require_run(&hub.pair(&slug)).is_ok() {
            log::warn!("it has begun, so only its priority still counts; see `lyx loom amend`");
        }
        editor::edit(&context.machine, &path, || board_edit::take_in(&hub, &slug))?;
        board_entry::briefly(&hub, &slug)
    }
}
