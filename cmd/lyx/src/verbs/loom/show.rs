//! `lyx loom show`.

use status::history::StepDetails;
use sys::Result;
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::{ScreenText, Tone};

// The arguments of `lyx loom show`, which shows the prompt, the outputs and the change of one step of a task.
#[derive(clap::Args)]
pub struct LoomShowArguments {
    /// A step's id, as `lyx loom log` lists it
    step: String,
}

impl LoomShowArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let shown = StepDetails::read(&context.pair()?, &self.step)?;
        let step = &shown.step;
        let mut screen = ScreenText::default()
            .put(Tone::Strong, &step.id)
            .line(format_args!(" in {}, at {:.0}", step.row, step.began.at));
        if let Some(versions) = shown.stencil_versions() {
            let versions: Vec<String> = versions.iter().map(|(name, version)| format!("{name} {version}")).collect();
            screen = screen.field("stencils", versions.join(", "));
        }
        if shown.attempts.is_empty() {
            screen = screen.line(format_args!("{:#}", serde_json::json!(step.action)));
        }
        for (attempt, number) in shown.attempts.iter().zip(1..) {
            let of = if shown.attempts.len() > 1 { format!(" of attempt {number}") } else { String::new() };
            screen = attempt.texts().into_iter().fold(screen, |screen, (kind, text)| {
                screen.line("").put(Tone::Warning, format_args!("── {kind}{of} ──")).line("").line(text.trim_end())
            });
        }
        CommandReply::new(&shown, screen)
    }
}
