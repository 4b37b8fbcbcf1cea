//! `lyx fabric rescued`.

use serde_json::json;
use sys::Result;
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::ScreenText;

// The arguments of `lyx fabric rescued`, which lists the work that lyx has saved from being lost, or restores it as a
// task.
#[derive(clap::Args)]
pub struct FabricRescuedArguments {
    /// Make a new task of this ref, or of the last that was saved of this task. The ref stays
    #[arg(long, value_name = "REF|SLUG")]
    restore: Option<String>,
    /// The new task's name [default: the old one's, if that is free]
    #[arg(long, requires = "restore")]
    slug: Option<String>,
}

impl FabricRescuedArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let folder_context = context.folder_context()?;
        let hub = folder_context.require_hub()?;
        if let Some(name) = &self.restore {
            let slug = self.slug.map(|slug| slug.parse()).transpose()?;
            return super::add::new_pair_reply(&hub.restore(&folder_context, name, slug.as_ref())?);
        }
        let mut all = hub.rescued()?;
        all.retain(|rescued| context.task.is_none() || rescued.task == context.task);
        let row = |it: &fabric::RescuedWork| {
            [it.at.map(|at| format!("{at:.0}")).unwrap_or_default(), it.kind.to_string(), it.name.clone()]
        };
        let screen = match all.as_slice() {
            [] => ScreenText::default().line("Nothing has had to be saved."),
            _ => ScreenText::default()
                .table(["WHEN", "KIND", "NAME"], &Vec::from_iter(all.iter().map(row)))
                .hints(&["lyx fabric rescued --restore NAME".to_owned()]),
        };
        CommandReply::new(json!({ "rescued": all }), screen)
    }
}
