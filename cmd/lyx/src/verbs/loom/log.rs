//! `lyx loom log`, which lists a task's rows, with the steps and checks of each, and their time and tokens.

use shed::RowOutcomeKind;
use shuttle::TokenUsage;
use status::history::{RunEvent, RunEventKind, RunLog};
use sys::Result;
use sys::text::{count, shorten};
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::{ScreenText, Tone, duration};

pub fn run(context: &CommandContext) -> Result<CommandReply> {
    let log = RunLog::read(&context.pair()?)?;
    let mut screen = ScreenText::default();
    for row in &log.rows {
        let (tone, mark) = match row.outcome {
            Some(RowOutcomeKind::Done) => (Tone::Good, "✓"),
            Some(RowOutcomeKind::Stuck) => (Tone::Warning, "↩"),
            None => (Tone::Plain, "…"),
        };
        screen = screen.put(tone, mark).put(Tone::Strong, format_args!(" {:<36}", row.row));
        screen = screen.put(Tone::Dim, duration_column(row.seconds)).line(first_line(row.reason.as_deref()));
        screen = row.events.iter().fold(screen, with_event);
    }
    let steps = count(log.agent_steps, "agent step");
    let agents = duration(log.agent_seconds);
    let checks = duration(log.check_seconds);
    let usage = Some(log.usage).filter(|usage| *usage != TokenUsage::default());
    let screen = screen.line(format_args!("\n{steps} in {agents}, checks in {checks}{}", token_counts(usage)));
    CommandReply::new(&log, screen)
}

/// Adds the line of one event in a row, such as an agent step or a check. Except for a check, its findings follow.
fn with_event(screen: ScreenText, event: &RunEvent) -> ScreenText {
    let name = if event.kind == RunEventKind::Check {
        format!("$ {}", event.name.replace('\n', " "))
    } else {
        event.name.clone()
    };
    let screen = screen
        .put(Tone::Plain, format_args!("    {:<34}", shorten(&name, 33)))
        .put(Tone::Dim, duration_column(event.seconds));
    let screen = screen.line(format_args!("{}{}", first_line(Some(&event.result)), token_counts(event.usage)));
    let findings = event.findings.iter().filter(|_| event.kind != RunEventKind::Check);
    findings.fold(screen, |screen, finding| {
        screen.put(Tone::Dim, format_args!("    {}", first_line(Some(finding)))).line("")
    })
}

/// Returns a duration aligned to the right of its column, or a blank column for `None`.
fn duration_column(seconds: Option<f64>) -> String {
    format!("{:>7}", seconds.map(duration).unwrap_or_default())
}

/// Returns the first line of `text`, shortened and after two spaces, or an empty string if there is none.
fn first_line(text: Option<&str>) -> String {
    text.and_then(|text| text.lines().next()).map(|line| format!("  {}", shorten(line, 110))).unwrap_or_default()
}

/// Returns the counts of tokens as the end of a line, or an empty string for `None`.
fn token_counts(usage: Option<TokenUsage>) -> String {
    let describe = |usage: TokenUsage| format!("; {} tokens in, {} out", usage.all_input_tokens(), usage.output_tokens);
    usage.map(describe).unwrap_or_default()
}
