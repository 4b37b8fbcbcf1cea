use shed::Mark;
use shuttle::TokenUsage;
use status::history::{Event, EventKind, Log};
use sys::Result;
use sys::text::{count, shorten};
use terminal::context::Context;
use terminal::output::Reply;
use terminal::screen::{Screen, Tone, duration};

pub fn run(context: &Context) -> Result<Reply> {
    let log = Log::read(&context.pair()?)?;
    let mut screen = Screen::default();
    for row in &log.rows {
        let (tone, mark) = match row.outcome {
            Some(Mark::Done) => (Tone::Good, "✓"),
            Some(Mark::Stuck) => (Tone::Warning, "↩"),
            None => (Tone::Plain, "…"),
        };
        screen = screen.put(tone, mark).put(Tone::Strong, format_args!(" {:<36}", row.row));
        screen = screen.put(Tone::Dim, time(row.seconds)).line(first_line(row.reason.as_deref()));
        screen = row.events.iter().fold(screen, event);
    }
    let steps = count(log.agent_steps, "agent step");
    let agents = duration(log.agent_seconds);
    let checks = duration(log.check_seconds);
    let usage = Some(log.usage).filter(|usage| *usage != TokenUsage::default());
    let screen = screen.line(format_args!("\n{steps} in {agents}, checks in {checks}{}", tokens(usage)));
    Reply::new(&log, screen)
}

fn event(screen: Screen, event: &Event) -> Screen {
    let name = if event.kind == EventKind::Check {
        format!("$ {}", event.name.replace('\n', " "))
    } else {
        event.name.clone()
    };
    let screen =
        screen.put(Tone::Plain, format_args!("    {:<34}", shorten(&name, 33))).put(Tone::Dim, time(event.seconds));
    let screen = screen.line(format_args!("{}{}", first_line(Some(&event.result)), tokens(event.usage)));
    let findings = event.findings.iter().filter(|_| event.kind != EventKind::Check);
    findings.fold(screen, |screen, finding| {
        screen.put(Tone::Dim, format_args!("    {}", first_line(Some(finding)))).line("")
    })
}

fn time(seconds: Option<f64>) -> String {
    format!("{:>7}", seconds.map(duration).unwrap_or_default())
}

fn first_line(text: Option<&str>) -> String {
    text.and_then(|text| text.lines().next()).map(|line| format!("  {}", shorten(line, 110))).unwrap_or_default()
}

fn tokens(usage: Option<TokenUsage>) -> String {
    let describe = |usage: TokenUsage| format!("; {} tokens in, {} out", usage.all_input_tokens(), usage.output_tokens);
    usage.map(describe).unwrap_or_default()
}
