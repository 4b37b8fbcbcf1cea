mod edit;
mod list;
mod show;
mod try_out;

use std::path::PathBuf;

use serde_json::json;
use settings::Shelf;
use shuttle::StencilSet;
use sys::Result;
use terminal::context::Context;
use terminal::output::Reply;
use terminal::screen::Screen;
use workshop::{stencils, updates};

use super::updates::{Diff, Sync, reset};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Verb {
    /// List the stencils, and say which are edited or behind the shipped ones
    List,
    /// Print a stencil; with --task, as it is rendered for that task
    Show(show::Show),
    /// Open a stencil in your editor, and check it. An edit reaches the next step, even of a live run
    Edit(edit::Edit),
    /// Check stencils, and list every fault
    Validate {
        /// Only these [default: all]
        #[arg(value_name = "STENCIL")]
        names: Vec<String>,
    },
    /// Run a task's recorded steps again in scratch with the stencils as they are now, and compare
    Try(try_out::Try),
    /// Print the shipped updates that your stencils lack
    Diff(Diff),
    /// Merge the shipped updates into your stencils. No edit is lost
    Sync(Sync),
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

impl Verb {
    pub fn run(self, context: &Context) -> Result<Reply> {
        match self {
            Self::List => list::run(context),
            Self::Show(show) => show.run(context),
            Self::Edit(edit) => edit.run(context),
            Self::Validate { names } => validate(context, &names),
            Self::Try(try_out) => try_out.run(context),
            Self::Diff(diff) => diff.run(context, Shelf::Stencils),
            Self::Sync(sync) => sync.run(context, Shelf::Stencils),
            Self::Reset { name } => reset(context, Shelf::Stencils, name.trim_end_matches(".md")),
            Self::Promote { name, into } => promote(context, &name, into),
        }
    }
}

fn validate(context: &Context, names: &[String]) -> Result<Reply> {
    let hub = context.hub()?;
    let names = names.iter().map(|name| stencils::named(Some(&hub), name)).collect::<Result<Vec<_>>>()?;
    let faults = stencils::faults(&hub, &names)?;
    super::faults::report(
        &faults,
        "No fault was found.",
        format!("lyx stencil edit {}", StencilSet::name_of_first_faulty(&faults)),
    )
}

fn promote(context: &Context, name: &str, into: Option<PathBuf>) -> Result<Reply> {
    let source =
        into.map_or_else(|| context.place().map(|place| place.checkout), |into| Ok(context.folder.join(into)))?;
    let path = updates::promote(&context.hub()?, name.trim_end_matches(".md"), &source)?;
    let screen = Screen::default().line(format_args!("Your edit is in {}, for you to commit.", path.display()));
    Reply::new(json!({ "name": name, "path": path }), screen)
}
