use sys::Result;
use terminal::context::Context;
use terminal::output::Reply;
use terminal::screen::Screen;
use workshop::stencils;

#[derive(clap::Args)]
pub struct Show {
    /// As `stencil list` names it
    #[arg(value_name = "STENCIL")]
    name: String,
    /// Render it for this step of the task [default: the last that has it]
    #[arg(long, value_name = "ID")]
    step: Option<String>,
}

impl Show {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let hub = context.hub_if_any()?;
        let name = stencils::named(hub.as_ref(), &self.name)?;
        let is_in_a_run = || context.pair().is_ok_and(|pair| task::weft::require_run(&pair).is_ok());
        let shown = match context.task.is_some() || self.step.is_some() || is_in_a_run() {
            true => stencils::render(&context.pair()?, &name, self.step.as_deref())?,
            false => stencils::source(hub.as_ref(), &name)?,
        };
        Ok(Reply::new(&shown, Screen::default().line(shown.text.trim_end()))?.piping(shown.text.into()))
    }
}
