//! `diff`, `sync` and `reset`, which stencils and recipes have alike.

use fabric::ApplyMode;
use serde_json::json;
use settings::Shelf;
use sys::Result;
use terminal::context::Context;
use terminal::output::Reply;
use terminal::screen::Screen;

use super::fabric::DryRun;

#[derive(clap::Args)]
pub struct Diff {
    /// Only these [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Show your own edits too
    #[arg(long)]
    all: bool,
}

#[derive(clap::Args)]
pub struct Sync {
    /// Only these [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Where you and the update have changed the same lines, keep yours
    #[arg(long)]
    keep_mine: bool,
    #[command(flatten)]
    dry_run: DryRun,
}

impl Diff {
    pub fn run(self, context: &Context, shelf: Shelf) -> Result<Reply> {
        let found = workshop::updates::diff(&context.hub()?, shelf, &self.names, self.all)?;
        let patch: String = found.iter().map(|it| it.diff.as_str()).collect();
        let screen = match (patch.is_empty(), self.all) {
            (true, true) => Screen::default().line("Yours are the shipped ones."),
            (true, false) => {
                Screen::default().line("You lack no shipped update. With --all, your own edits are shown.")
            }
            (false, _) => Screen::default().patch(&patch),
        };
        Ok(Reply::new(json!({ "differences": found }), screen)?.piping(patch.into()))
    }
}

impl Sync {
    pub fn run(self, context: &Context, shelf: Shelf) -> Result<Reply> {
        let pass = self.dry_run.pass();
        let hub = if pass == ApplyMode::DryRun { context.hub() } else { context.own_hub() }?;
        self.dry_run.report(
            workshop::updates::sync(&hub, shelf, &self.names, self.keep_mine, pass)?,
            "You lack no shipped update.",
        )
    }
}

pub fn reset(context: &Context, shelf: Shelf, name: &str) -> Result<Reply> {
    let kept = workshop::updates::put_back(&context.own_hub()?, shelf, name)?;
    let screen = Screen::default().line(format_args!("`{name}` is as it is shipped again."));
    let hints = Vec::from_iter(kept.iter().map(|command| format!("to see yours: {command}")));
    Reply::new(json!({ "name": name, "kept": kept }), screen.hints(&hints))
}
