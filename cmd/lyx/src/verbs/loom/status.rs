use status::{Met, Standing, Status};
use sys::Result;
use sys::clock::seconds_between;
use sys::text::count;
use terminal::context::Context;
use terminal::output::Reply;
use terminal::progress::row_line;
use terminal::screen::{Screen, Tone, indented};
use views::wording::{abridged, in_flight, open_step, whereabouts};

pub fn run(context: &Context) -> Result<Reply> {
    let status = Status::read(&context.pair()?)?;
    let mut screen = headline(Screen::default(), &status)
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
    screen = in_flight(&status).iter().fold(screen, |screen, (label, doing)| screen.field(label, doing));
    screen = status.step.iter().flat_map(|step| &step.attach).fold(screen, |screen, it| screen.field("watch", it));
    screen = status.limits.iter().fold(screen, |screen, limit| screen.field("limit", limit));
    screen = status.notes.iter().fold(screen, |screen, note| screen.field("note", note));

    let starts = [status.created].into_iter().chain(status.history.iter().map(|entry| entry.at));
    screen = status.obligations.iter().fold(screen.line(""), obligation).line("");
    screen = status
        .history
        .iter()
        .zip(starts)
        .fold(screen, |screen, (entry, start)| row_line(screen, entry, seconds_between(start, entry.at)));
    Reply::new(&status, what_next(screen, &status))
}

/// The status as other verbs report it: for people, only the state, its reason, and what to type.
pub fn brief(status: &Status) -> Result<Reply> {
    Reply::new(status, summary(status))
}

pub fn summary(status: &Status) -> Screen {
    what_next(headline(Screen::default(), status), status)
}

/// Three lines, for the pane above an agent's.
pub fn glance(status: &Status) -> Screen {
    let doing = match (&status.step, status.limits.first()) {
        (Some(step), _) if step.question.is_some() => format!("{}; it waits for your answer", open_step(step)),
        (Some(_), _) if !status.lanes.is_empty() => {
            Vec::from_iter(status.lanes.iter().map(|lane| format!("lane {}: card {}", lane.number, lane.card)))
                .join(", ")
        }
        (Some(step), _) => open_step(step),
        (None, Some(limit)) => limit.to_string(),
        (None, None) => "between agents".to_owned(),
    };
    let done =
        format!("{} and {} done", count(status.history.len(), "row"), count(status.finished_cards.len(), "card"));
    headline(Screen::default(), status).line(doing).put(Tone::Dim, format_args!("{done}. Ctrl-] detaches."))
}

fn obligation(screen: Screen, standing: &Standing) -> Screen {
    let (tone, mark) = if standing.state == Met::Met { (Tone::Good, "●") } else { (Tone::Warning, "○") };
    let screen =
        screen.put(tone, mark).put(Tone::Plain, format_args!(" {:<16} ", standing.name.to_string().replace('_', " ")));
    let screen = screen.put(tone, format_args!("{:<5}", standing.state));
    if standing.state == Met::Open {
        return screen.line(standing.lapsed.clone().unwrap_or(format!("(owed, since {})", standing.because)));
    }
    standing.evidence.iter().enumerate().fold(screen, |screen, (index, proof)| {
        let tree = sys::text::abbreviate(proof.subject.rsplit('.').next().unwrap_or_default());
        let screen = screen.put(Tone::Plain, format_args!("{:1$}{2}", "", if index == 0 { 0 } else { 24 }, proof.says));
        screen.put(Tone::Dim, format_args!("  tree {tree}")).line("")
    })
}

fn headline(screen: Screen, status: &Status) -> Screen {
    let screen = screen.put(Tone::Strong, &status.task).put(Tone::Plain, " is ");
    screen.put(Tone::of_state(status.state), status.state).line(whereabouts(status))
}

fn what_next(screen: Screen, status: &Status) -> Screen {
    let screen = status.answer.iter().fold(screen, |screen, answer| screen.line("").line(answer).line(""));
    let screen = status
        .reason
        .iter()
        .fold(screen, |screen, reason| screen.put(Tone::Strong, "why:  ").line(indented(reason, 6)));
    let question = status.step.iter().filter_map(|step| step.question.as_ref());
    let screen = question.fold(screen, |screen, text| screen.put(Tone::Warning, "asks: ").line(indented(text, 6)));
    screen.items(status.findings.iter().map(|finding| abridged(finding))).hints(&status.hints)
}
