//! `lyx stencil show`.

use sys::Result;
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::ScreenText;
use workshop::stencils;

// The arguments of `lyx stencil show`, which prints a prompt template, either as it is written or as rendered for a
// task.
#[derive(clap::Args)]
pub struct StencilShowArguments {
    /// As `stencil list` names it
    #[arg(value_name = "STENCIL")]
    name: String,
    /// Render it for this step of the task [default: the last that has it]
    #[arg(long, value_name = "ID")]
    step: Option<String>,
}

impl StencilShowArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let hub = context.hub_if_any()?;
        let name = stencils::resolve_name(hub.as_ref(), &self.name)?;
        let is_in_a_run = || context.pair().is_ok_and(|pair| task::weft::require_run(&pair).is_ok());
        let shown = match context.task.is_some() || self.step.is_some() || is_in_a_run() {
            true => stencils::render(&context.pair()?, &name, self.step.as_deref())?,
            false => stencils::source(hub.as_ref(), &name)?,
        };
        Ok(CommandReply::new(&shown, ScreenText::default().line(shown.text.trim_end()))?
            .with_piped_document(shown.text.into()))
    }
}
