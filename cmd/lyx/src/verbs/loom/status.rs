//! `lyx loom status`, and the shorter forms of a task's status with which other verbs reply.

use status::{ObligationState, ObligationStatus, TaskStatus};
use sys::Result;
use sys::clock::seconds_between;
use sys::text::count;
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::progress::row_line;
use terminal::screen::{ScreenText, Tone, indented};
use views::wording::{abridged_finding, describe_open_step, state_suffix, work_in_flight};

/// Runs `lyx loom status`, which shows the selected task's settings, obligations and history, and what it needs.
pub fn show_status(context: &CommandContext) -> Result<CommandReply> {
    let status = TaskStatus::read(&context.pair()?)?;
    let mut screen = headline(ScreenText::default(), &status)
        .field("intent", sys::text::shorten(status.intent.lines().next().unwrap_or_default(), 200))
        .field("worktree", status.warp.display())
        .field("record", status.weft.display())
        .field("lands on", &status.parent)
        .field("verify", status.verify.as_deref().unwrap_or("none; it needs your approval"))
        .field(
            "risk",
            format_args!("{}{}, a {}", status.risk, if status.security { " and security" } else { "" }, status.kind),
        );
    screen =
        status.amendments.iter().fold(screen, |screen, text| screen.field("amended", sys::text::shorten(text, 200)));
    screen = status.pull_request.iter().fold(screen, |screen, pull| screen.field("pull", &pull.url));
    screen = status.references.iter().fold(screen, |screen, reference| screen.field("see", &reference.value));
    screen = status.artifacts.values().fold(screen, |screen, path| screen.field("wrote", path.display()));
    screen = status.claimed_by.iter().fold(screen, |screen, holder| screen.field("held by", holder));
    screen = work_in_flight(&status).iter().fold(screen, |screen, (label, doing)| screen.field(label, doing));
    screen = status.step.iter().flat_map(|step| &step.attach).fold(screen, |screen, it| screen.field("watch", it));
    screen = status.limits.iter().fold(screen, |screen, limit| screen.field("limit", limit));
    screen = status.notes.iter().fold(screen, |screen, note| screen.field("note", note));

    let starts = [status.created].into_iter().chain(status.history.iter().map(|entry| entry.at));
    screen = status.obligations.iter().fold(screen.line(""), with_obligation).line("");
    screen = status
        .history
        .iter()
        .zip(starts)
        .fold(screen, |screen, (entry, start)| row_line(screen, entry, seconds_between(start, entry.at)));
    CommandReply::new(&status, with_next_steps(screen, &status))
}

/// Returns the reply with which other verbs report a task: its whole status as JSON, and its [`summary`] for people.
pub fn summary_reply(status: &TaskStatus) -> Result<CommandReply> {
    CommandReply::new(status, summary(status))
}

/// Returns a task's status in short: its state, the reason for that, and what to type next.
pub fn summary(status: &TaskStatus) -> ScreenText {
    with_next_steps(headline(ScreenText::default(), status), status)
}

/// Returns the three lines of the status pane on tmux: the task's state, what it is doing, and how much is done.
pub fn status_pane_text(status: &TaskStatus) -> ScreenText {
    let doing = match (&status.step, status.limits.first()) {
        (Some(step), _) if step.question.is_some() => format!("{}; it waits for your answer", describe_open_step(step)),
        (Some(_), _) if !status.lanes.is_empty() => {
            Vec::from_iter(status.lanes.iter().map(|lane| format!("lane {}: card {}", lane.number, lane.card)))
                .join(", ")
        }
        (Some(step), _) => describe_open_step(step),
        (None, Some(limit)) => limit.to_string(),
        (None, None) => "between agents".to_owned(),
    };
    let done =
        format!("{} and {} done", count(status.history.len(), "row"), count(status.finished_cards.len(), "card"));
    headline(ScreenText::default(), status).line(doing).put(Tone::Dim, format_args!("{done}. Ctrl-] detaches."))
}

/// Adds one obligation of the task: with the evidence for it, or, while it is open, with why it is owed or has lapsed.
fn with_obligation(screen: ScreenText, obligation: &ObligationStatus) -> ScreenText {
    let (tone, mark) =
        if obligation.state == ObligationState::Met { (Tone::Good, "●") } else { (Tone::Warning, "○") };
    let screen = screen
        .put(tone, mark)
        .put(Tone::Plain, format_args!(" {:<16} ", obligation.name.to_string().replace('_', " ")));
    let screen = screen.put(tone, format_args!("{:<5}", obligation.state));
    if obligation.state == ObligationState::Open {
        return screen.line(obligation.lapsed.clone().unwrap_or(format!("(owed, since {})", obligation.because)));
    }
    obligation.evidence.iter().enumerate().fold(screen, |screen, (index, evidence)| {
        let tree = sys::text::abbreviate(evidence.subject.rsplit('.').next().unwrap_or_default());
        let screen =
            screen.put(Tone::Plain, format_args!("{:1$}{2}", "", if index == 0 { 0 } else { 24 }, evidence.says));
        screen.put(Tone::Dim, format_args!("  tree {tree}")).line("")
    })
}

/// Adds the line that names the task, its state, and where in its run it is.
fn headline(screen: ScreenText, status: &TaskStatus) -> ScreenText {
    let screen = screen.put(Tone::Strong, &status.task).put(Tone::Plain, " is ");
    screen.put(Tone::of_state(status.state), status.state).line(state_suffix(status))
}

/// Adds whichever of these the task has: its answer, why it has stopped, an agent's question, findings, and hints.
fn with_next_steps(screen: ScreenText, status: &TaskStatus) -> ScreenText {
    let screen = status.answer.iter().fold(screen, |screen, answer| screen.line("").line(answer).line(""));
    let screen = status
        .reason
        .iter()
        .fold(screen, |screen, reason| screen.put(Tone::Strong, "why:  ").line(indented(reason, 6)));
    let question = status.step.iter().filter_map(|step| step.question.as_ref());
    let screen = question.fold(screen, |screen, text| screen.put(Tone::Warning, "asks: ").line(indented(text, 6)));
    screen.items(status.findings.iter().map(|finding| abridged_finding(finding))).hints(&status.hints)
}
