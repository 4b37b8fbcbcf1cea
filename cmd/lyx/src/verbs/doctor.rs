use serde_json::json;
use sys::{Error, ErrorCode, Result};
use terminal::context::Context;
use terminal::output::Reply;
use terminal::screen::{Screen, Tone, wrapped};
use workshop::doctor::{self, Health};

pub fn run(context: &Context) -> Result<Reply> {
    let checks = doctor::examine(&context.machine, context.place())?;
    let screen = checks.iter().fold(Screen::default(), |screen, check| {
        let tone = match check.state {
            Health::Ok => Tone::Good,
            Health::Skipped => Tone::Dim,
            Health::Warning => Tone::Warning,
            Health::Fault => Tone::Bad,
        };
        let screen = screen
            .put(tone, format_args!("{:<9}", check.state.to_string()))
            .put(Tone::Strong, format_args!("{:<14}", check.name));
        let hint = |screen: Screen, hint| screen.put(Tone::Dim, format_args!("{:23}hint: ", "")).line(hint);
        check.hints.iter().fold(screen.line(wrapped(&check.detail, 23)), hint)
    });
    let faults: Vec<_> = checks.iter().filter(|check| check.state == Health::Fault).collect();
    let error = (!faults.is_empty()).then(|| Error {
        code: ErrorCode::Invalid,
        message: faults.iter().map(|check| format!("{}: {}", check.name, check.detail)).collect::<Vec<_>>().join("\n"),
        hints: faults.iter().flat_map(|check| check.hints.clone()).collect(),
    });
    Ok(Reply::new(json!({ "checks": checks }), screen)?.failing(error))
}
