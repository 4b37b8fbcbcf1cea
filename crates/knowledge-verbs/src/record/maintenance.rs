//! The verbs of `lyx record` that follow records through to working code: `task`, `verify`, `advance`, `coverage`,
//! `stale` and `health`.

use records::health::{self, RecordHealth};
use records::{ProjectCode, RecordId};
use serde_json::json;
use sys::text::list_first_few;
use sys::{Error, Interrupt, Result};
use terminal::board_entry;
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::{ScreenText, Tone};
use views::recorded;

use super::structured_text_reply;

// The arguments of `lyx record task`, which puts a task on the board to implement a spec.
#[derive(clap::Args)]
pub struct RecordTaskArguments {
    /// The spec, as `record list` names it
    id: String,
    /// The task's name [default: made from the record's words]
    #[arg(long)]
    slug: Option<String>,
    #[command(flatten)]
    fields: board_entry::BoardEntryFlags,
}

impl RecordTaskArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let hub = context.hub().and_then(|_| context.hub_for_changes())?;
        let catalog = steering::record_verbs::catalog(&context.folder_context()?)?;
        let slug = self.slug.as_deref().map(str::parse).transpose()?;
        board_entry::one_line_reply(
            &hub,
            &steering::record_verbs::to_task(&hub, catalog.require(&self.id)?, slug, self.fields.into_fields())?,
        )
    }
}

/// Runs `lyx record verify`: the tests of the records `ids`, or of all records if none is given.
pub fn verify(context: &CommandContext, ids: &[String]) -> Result<CommandReply> {
    context.require_operator(&context.hub()?)?;
    let tested = steering::record_verbs::verify(
        &context.machine,
        &context.folder_context_of_local_task()?,
        ids,
        &Interrupt::watch_without_pause()?,
    )?;
    let screen = tested.iter().fold(ScreenText::default(), |screen, test| match &test.failure {
        Some(failure) => screen.put(Tone::Bad, "failed  ").line(views::wording::abridged_finding(failure)),
        None => with_ids(screen.put(Tone::Good, "passed  ").line(&test.command), "now implemented", &test.advanced),
    });
    let failed = tested.iter().find(|test| !test.passed);
    let error = failed.map(|it| {
        Error::new(sys::ErrorCode::Invalid, format!("`{}` has failed", it.command)).hint("mend the code, or the test")
    });
    Ok(CommandReply::new(json!({ "tests": tested }), screen)?.with_error(error))
}

/// Runs `lyx record advance`, which follows code that has moved, and marks as verified the requirements that have long
/// been without drift.
pub fn advance(context: &CommandContext) -> Result<CommandReply> {
    let stretch = settings::config::records_of(Some(&context.hub()?))?.stable_after;
    let code = ProjectCode::in_worktree(&context.folder_context_of_local_task()?.checkout);
    let advanced = super::write_records(context, |writer| {
        Ok(("Advance the records".to_owned(), writer.advance(&code, stretch)?))
    })?;
    let screen = match (&advanced.followed[..], &advanced.verified[..]) {
        ([], []) => ScreenText::default().line("No code has moved, and no requirement is due."),
        (followed, verified) => {
            with_ids(with_ids(ScreenText::default(), "followed", followed), "now verified", verified)
        }
    };
    CommandReply::new(&advanced, screen)
}

/// Adds a line that lists `ids` after `label`, unless there are none.
fn with_ids(screen: ScreenText, label: &str, ids: &[RecordId]) -> ScreenText {
    if ids.is_empty() {
        screen
    } else {
        screen.line(format_args!("{label}: {}", list_first_few(ids.iter().map(RecordId::as_str))))
    }
}

/// Runs `lyx record coverage`. With `only_gaps`, it lists only the requirements that lack code or a test.
pub fn coverage(context: &CommandContext, only_gaps: bool) -> Result<CommandReply> {
    let mut lines = health::coverage(&steering::record_verbs::catalog(&context.folder_context()?)?);
    lines.retain(|line| !only_gaps || line.code.is_empty() || line.tests.is_empty());
    structured_text_reply(json!({ "requirements": lines }), &recorded::coverage(&lines))
}

/// Runs `lyx record stale`, with `days` as the time that counts as long.
pub fn stale(context: &CommandContext, days: u32) -> Result<CommandReply> {
    let stale = health::stale(&steering::record_verbs::catalog(&context.folder_context()?)?, days);
    structured_text_reply(json!({ "stale": stale }), &recorded::stale(&stale))
}

/// Runs `lyx record health`. The reply fails if the score is below `least`.
pub fn health(context: &CommandContext, least: Option<u32>) -> Result<CommandReply> {
    let folder_context = context.folder_context_of_local_task()?;
    let health = RecordHealth::of(
        &steering::record_verbs::catalog(&folder_context)?,
        &ProjectCode::in_worktree(&folder_context.checkout),
    )?;
    let error = least.filter(|least| health.score < *least).map(|least| {
        Error::new(sys::ErrorCode::Invalid, format!("the score is {}, which is below {least}", health.score))
            .hint("lyx record coverage --gaps")
    });
    let screen =
        error.iter().fold(ScreenText::default().structured_text(&recorded::health(&health)), ScreenText::error);
    Ok(CommandReply::new(&health, screen)?.with_error(error))
}
