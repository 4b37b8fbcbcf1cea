//! `lyx doctor`, which checks the machine, the project and the hub for anything that could stop a run.

use serde_json::json;
use sys::{Error, ErrorCode, Result};
use terminal::context::CommandContext;
use terminal::interrupt::watch_for_ctrl_c;
use terminal::output::CommandReply;
use terminal::screen::{ScreenText, Tone, wrapped};
use workshop::doctor::{self, DoctorCheck, DoctorCheckStatus};

// The arguments of `lyx doctor`.
#[derive(clap::Args)]
pub struct DoctorArguments {
    /// Also have each configured client and model do one tiny real step, and say what that costs
    #[arg(long)]
    live: bool,
}

impl DoctorArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let mut checks = doctor::run_checks(&context.machine, context.folder_context())?;
        let Some(project) = context.folder_context().ok().filter(|_| self.live) else { return reply(&checks) };
        let (live_checks, cost) = doctor::run_live_checks(&context.machine, &project, &watch_for_ctrl_c()?)?;
        checks.extend(live_checks);
        Ok(reply(&checks)?.with("cost", cost))
    }
}

/// Returns the reply that lists `checks`. It fails if one has found a fault.
fn reply(checks: &[DoctorCheck]) -> Result<CommandReply> {
    let width = checks.iter().map(|check| check.name.len() + 2).fold(14, usize::max);
    let indent = 9 + width;
    let screen = checks.iter().fold(ScreenText::default(), |screen, check| {
        let tone = match check.state {
            DoctorCheckStatus::Ok => Tone::Good,
            DoctorCheckStatus::Skipped => Tone::Dim,
            DoctorCheckStatus::Warning => Tone::Warning,
            DoctorCheckStatus::Fault => Tone::Bad,
        };
        let screen = screen
            .put(tone, format_args!("{:<9}", check.state.to_string()))
            .put(Tone::Strong, format_args!("{:<width$}", check.name));
        let hint = |screen: ScreenText, hint| screen.put(Tone::Dim, format_args!("{:indent$}hint: ", "")).line(hint);
        check.hints.iter().fold(screen.line(wrapped(&check.detail, indent)), hint)
    });
    let faults: Vec<_> = checks.iter().filter(|check| check.state == DoctorCheckStatus::Fault).collect();
    let error = (!faults.is_empty()).then(|| Error {
        code: ErrorCode::Invalid,
        message: faults.iter().map(|check| format!("{}: {}", check.name, check.detail)).collect::<Vec<_>>().join("\n"),
        hints: faults.iter().flat_map(|check| check.hints.clone()).collect(),
    });
    Ok(CommandReply::new(json!({ "checks": checks }), screen)?.with_error(error))
}
