//! The verbs `diff`, `sync` and `reset`, which `lyx stencil` and `lyx recipe` share. They relate the hub's copies of
//! those files to the versions that lyx ships.

use fabric::ApplyMode;
use serde_json::json;
use settings::ShippedFolder;
use sys::Result;
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::ScreenText;

use super::fabric::DryRunFlag;

// The arguments of `lyx stencil diff` and `lyx recipe diff`, which print the shipped updates that the hub's copies
// lack.
#[derive(clap::Args)]
pub struct ShippedDiffArguments {
    /// Only these [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Show your own edits too
    #[arg(long)]
    all: bool,
}

// The arguments of `lyx stencil sync` and `lyx recipe sync`, which merge the shipped updates into the hub's copies.
#[derive(clap::Args)]
pub struct ShippedSyncArguments {
    /// Only these [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Where you and the update have changed the same lines, keep yours
    #[arg(long)]
    keep_mine: bool,
    #[command(flatten)]
    dry_run: DryRunFlag,
}

impl ShippedDiffArguments {
    pub fn run(self, context: &CommandContext, shipped_folder: ShippedFolder) -> Result<CommandReply> {
        let found = workshop::updates::diff(&context.hub()?, shipped_folder, &self.names, self.all)?;
        let patch: String = found.iter().map(|it| it.diff.as_str()).collect();
        let screen = match (patch.is_empty(), self.all) {
            (true, true) => ScreenText::default().line("Yours are the shipped ones."),
            (true, false) => {
                ScreenText::default().line("You lack no shipped update. With --all, your own edits are shown.")
            }
            (false, _) => ScreenText::default().patch(&patch),
        };
        Ok(CommandReply::new(json!({ "differences": found }), screen)?.with_piped_document(patch.into()))
    }
}

impl ShippedSyncArguments {
    pub fn run(self, context: &CommandContext, shipped_folder: ShippedFolder) -> Result<CommandReply> {
        let mode = self.dry_run.apply_mode();
        let hub = if mode == ApplyMode::DryRun { context.hub() } else { context.hub_for_changes() }?;
        self.dry_run.reply(
            workshop::updates::sync(&hub, shipped_folder, &self.names, self.keep_mine, mode)?,
            "You lack no shipped update.",
        )
    }
}

/// Replaces the hub's copy of the stencil or recipe `name` with the shipped one. The reply says how to see any edit
/// that this replaces.
pub fn reset(context: &CommandContext, shipped_folder: ShippedFolder, name: &str) -> Result<CommandReply> {
    let kept = workshop::updates::restore_shipped(&context.hub_for_changes()?, shipped_folder, name)?;
    let screen = ScreenText::default().line(format_args!("`{name}` is as it is shipped again."));
    let hints = Vec::from_iter(kept.iter().map(|command| format!("to see yours: {command}")));
    CommandReply::new(json!({ "name": name, "kept": kept }), screen.hints(&hints))
}
