//! `lyx doctor`, which checks the machine, the project and the hub for anything that could stop a run.

use serde_json::json;
use sys::{Error, ErrorCode, Result};
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::{ScreenText, Tone, wrapped};
use workshop::doctor::{self, DoctorCheckStatus};

pub fn run(context: &CommandContext) -> Result<CommandReply> {
    let checks = doctor::run_checks(&context.machine, context.folder_context())?;
    let screen = checks.iter().fold(ScreenText::default(), |screen, check| {
        let tone = match check.state {
            DoctorCheckStatus::Ok => Tone::Good,
            DoctorCheckStatus::Skipped => Tone::Dim,
            DoctorCheckStatus::Warning => Tone::Warning,
            DoctorCheckStatus::Fault => Tone::Bad,
        };
        let screen = screen
            .put(tone, format_args!("{:<9}", check.state.to_string()))
            .put(Tone::Strong, format_args!("{:<14}", check.name));
        let hint = |screen: ScreenText, hint| screen.put(Tone::Dim, format_args!("{:23}hint: ", "")).line(hint);
        check.hints.iter().fold(screen.line(wrapped(&check.detail, 23)), hint)
    });
    let faults: Vec<_> = checks.iter().filter(|check| check.state == DoctorCheckStatus::Fault).collect();
    let error = (!faults.is_empty()).then(|| Error {
        code: ErrorCode::Invalid,
        message: faults.iter().map(|check| format!("{}: {}", check.name, check.detail)).collect::<Vec<_>>().join("\n"),
        hints: faults.iter().flat_map(|check| check.hints.clone()).collect(),
    });
    Ok(CommandReply::new(json!({ "checks": checks }), screen)?.with_error(error))
}
