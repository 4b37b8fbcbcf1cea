//! `lyx stencil`: the list of its verbs, with `validate` and `promote`. The verbs `diff`, `sync` and `reset` are in
//! `verbs/updates.rs`, and the others have a file each.

mod edit;
mod list;
mod show;
mod try_out;

use std::path::PathBuf;

use serde_json::json;
use settings::ShippedFolder;
use shuttle::StencilSet;
use sys::Result;
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::ScreenText;
use workshop::{stencils, updates};

use super::updates::{ShippedDiffArguments, ShippedSyncArguments, reset};

/// A subcommand of `lyx stencil`, which manages stencils: the templates of the prompts that agents are given.
#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum StencilVerb {
    /// List the stencils, and say which are edited or behind the shipped ones
    List,
    /// Print a stencil; with --task, as it is rendered for that task
    Show(show::StencilShowArguments),
    /// Open a stencil in your editor, and check it. An edit reaches the next step, even of a live run
    Edit(edit::StencilEditArguments),
    /// Check stencils, and list every fault
    Validate {
        /// Only these [default: all]
        #[arg(value_name = "STENCIL")]
        names: Vec<String>,
    },
    /// Run a task's recorded steps again in scratch with the stencils as they are now, and compare
    Try(try_out::StencilTryArguments),
    /// Print the shipped updates that your stencils lack
    Diff(ShippedDiffArguments),
    /// Merge the shipped updates into your stencils. No edit is lost
    Sync(ShippedSyncArguments),
    /// Put the shipped stencil back. Your edit stays in the board's history
    Reset {
        /// As `stencil list` names it
        #[arg(value_name = "STENCIL")]
        name: String,
    },
    /// Make your edit the shipped default, in a checkout of LoomYard's source
    Promote {
        /// As `stencil list` names it
        #[arg(value_name = "STENCIL")]
        name: String,
        /// That checkout [default: the current one]
        #[arg(long, value_name = "DIR")]
        into: Option<PathBuf>,
    },
}

impl StencilVerb {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        match self {
            Self::List => list::run(context),
            Self::Show(show) => show.run(context),
            Self::Edit(edit) => edit.run(context),
            Self::Validate { names } => validate(context, &names),
            Self::Try(try_out) => try_out.run(context),
            Self::Diff(diff) => diff.run(context, ShippedFolder::Stencils),
            Self::Sync(sync) => sync.run(context, ShippedFolder::Stencils),
            Self::Reset { name } => reset(context, ShippedFolder::Stencils, name.trim_end_matches(".md")),
            Self::Promote { name, into } => promote(context, &name, into),
        }
    }
}

fn validate(context: &CommandContext, names: &[String]) -> Result<CommandReply> {
    let hub = context.hub()?;
    let names = names.iter().map(|name| stencils::resolve_name(Some(&hub), name)).collect::<Result<Vec<_>>>()?;
    let faults = stencils::faults(&hub, &names)?;
    super::faults::faults_reply(
        &faults,
        "No fault was found.",
        format!("lyx stencil edit {}", StencilSet::name_of_first_faulty(&faults)),
    )
}

/// Merges the user's edit of the stencil `name` into the shipped file, in the checkout of LoomYard's source at `into`,
/// or else in the current checkout.
fn promote(context: &CommandContext, name: &str, into: Option<PathBuf>) -> Result<CommandReply> {
    let source =
        into.map_or_else(|| context.folder_context().map(|it| it.checkout), |into| Ok(context.folder.join(into)))?;
    let path = updates::promote(&context.hub()?, name.trim_end_matches(".md"), &source)?;
    let screen = ScreenText::default().line(format_args!("Your edit is in {}, for you to commit.", path.display()));
    CommandReply::new(json!({ "name": name, "path": path }), screen)
}
