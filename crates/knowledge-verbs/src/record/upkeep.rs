use records::health::{self, RecordHealth};
use records::{ProjectCode, RecordId};
use serde_json::json;
use sys::text::list_first_few;
use sys::{Error, Interrupt, Result};
use terminal::board_entry;
use terminal::context::Context;
use terminal::output::Reply;
use terminal::screen::{Screen, Tone};
use views::recorded;

use super::reply;

#[derive(clap::Args)]
pub struct Task {
    /// The spec, as `record list` names it
    id: String,
    /// The task's name [default: made from the record's words]
    #[arg(long)]
    slug: Option<String>,
    #[command(flatten)]
    fields: board_entry::Fields,
}

impl Task {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let hub = context.hub().and_then(|_| context.own_hub())?;
        let catalog = steering::record_verbs::catalog(&context.place()?)?;
        let slug = self.slug.as_deref().map(str::parse).transpose()?;
        board_entry::briefly(
            &hub,
            &steering::record_verbs::to_task(&hub, catalog.require(&self.id)?, slug, self.fields.into_texts())?,
        )
    }
}

pub fn verify(context: &Context, ids: &[String]) -> Result<Reply> {
    context.require_operator(&context.hub()?)?;
    let tested = steering::record_verbs::verify(
        &context.machine,
        &context.place_here()?,
        ids,
        &Interrupt::watch_without_pause()?,
    )?;
    let screen = tested.iter().fold(Screen::default(), |screen, test| match &test.failure {
        Some(failure) => screen.put(Tone::Bad, "failed  ").line(views::wording::abridged(failure)),
        None => with_ids(screen.put(Tone::Good, "passed  ").line(&test.command), "now implemented", &test.advanced),
    });
    let failed = tested.iter().find(|test| !test.passed);
    let error = failed.map(|it| {
        Error::new(sys::ErrorCode::Invalid, format!("`{}` has failed", it.command)).hint("mend the code, or the test")
    });
    Ok(Reply::new(json!({ "tests": tested }), screen)?.failing(error))
}

pub fn advance(context: &Context) -> Result<Reply> {
    let stretch = settings::config::records_of(Some(&context.hub()?))?.stretch;
    let code = ProjectCode::in_worktree(&context.place_here()?.checkout);
    let advanced =
        super::write(context, |writer| Ok(("Advance the records".to_owned(), writer.advance(&code, stretch)?)))?;
    let screen = match (&advanced.followed[..], &advanced.verified[..]) {
        ([], []) => Screen::default().line("No code has moved, and no requirement is due."),
        (followed, verified) => with_ids(with_ids(Screen::default(), "followed", followed), "now verified", verified),
    };
    Reply::new(&advanced, screen)
}

fn with_ids(screen: Screen, label: &str, ids: &[RecordId]) -> Screen {
    if ids.is_empty() {
        screen
    } else {
        screen.line(format_args!("{label}: {}", list_first_few(ids.iter().map(RecordId::as_str))))
    }
}

pub fn coverage(context: &Context, only_gaps: bool) -> Result<Reply> {
    let mut lines = health::coverage(&steering::record_verbs::catalog(&context.place()?)?);
    lines.retain(|line| !only_gaps || line.code.is_empty() || line.tests.is_empty());
    reply(json!({ "requirements": lines }), &recorded::coverage(&lines))
}

pub fn stale(context: &Context, days: u32) -> Result<Reply> {
    let stale = health::stale(&steering::record_verbs::catalog(&context.place()?)?, days);
    reply(json!({ "stale": stale }), &recorded::stale(&stale))
}

pub fn health(context: &Context, least: Option<u32>) -> Result<Reply> {
    let place = context.place_here()?;
    let health =
        RecordHealth::of(&steering::record_verbs::catalog(&place)?, &ProjectCode::in_worktree(&place.checkout))?;
    let error = least.filter(|least| health.score < *least).map(|least| {
        Error::new(sys::ErrorCode::Invalid, format!("the score is {}, which is below {least}", health.score))
            .hint("lyx record coverage --gaps")
    });
    let screen = error.iter().fold(Screen::default().sheet(&recorded::health(&health)), Screen::error);
    Ok(Reply::new(&health, screen)?.failing(error))
}
