mod add;
mod edit;
mod import;
pub mod run;
mod show;

use board::BoardEntryKind;
use fabric::Slug;
use serde_json::json;
use status::Agenda;
use sys::Result;
use sys::text::list_first_few;
use terminal::context::Context;
use terminal::output::Reply;
use terminal::screen::{Screen, Tone};
use terminal::task_list;

// Deferred as a whole. One by one, the verbs' help would list the options of a run after those of every command.
#[derive(clap::Args)]
pub struct Board {
    #[command(subcommand)]
    pub verb: Verb,
}

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Put a task on the board
    Add(add::Add),
    /// Put down a note, which is not run until it is promoted
    Note(add::Add),
    /// Make a note a task
    PromoteNote(edit::Edit),
    /// Add the tasks of a Markdown checklist, of JSON lines, or of GitHub's issues
    Import(import::Import),
    /// List the tasks in the order in which they would be taken, and the notes
    #[command(alias = "status")]
    List,
    /// Show a task or a note
    Show {
        /// The task or note
        #[arg(value_name = "SLUG")]
        slug: Option<String>,
    },
    /// Change a task or a note; without options, in your editor
    Edit(edit::Edit),
    /// Take tasks or notes off the board. Their text stays in its history
    Remove {
        /// The tasks or notes
        #[arg(value_name = "SLUG", required_unless_present = "done")]
        slugs: Vec<String>,
        /// All tasks that are done
        #[arg(long)]
        done: bool,
        /// Even one that has begun, or that others wait for
        #[arg(long)]
        force: bool,
    },
    /// Run the board's tasks until none can go on. A task's own flags go before these
    Run(run::Run),
    /// Start no more tasks, and pause those that run after their current steps
    Pause,
}

impl Verb {
    pub fn run(self, context: &Context) -> Result<Reply> {
        match self {
            Self::Add(add) => add.run(context, BoardEntryKind::Task),
            Self::Note(add) => add.run(context, BoardEntryKind::Note),
            Self::PromoteNote(edit) => edit.run(context, true),
            Self::Import(import) => import.run(context),
            Self::List => list(context),
            Self::Show { slug } => show::whole(&context.hub()?, &context.named(slug.as_deref())?),
            Self::Edit(edit) => edit.run(context, false),
            Self::Remove { slugs, done, force } => {
                let removed = steering::board_edit::remove(&context.own_hub()?, &parsed(&slugs)?, done, force)?;
                let names = if removed.is_empty() {
                    "nothing".to_owned()
                } else {
                    list_first_few(removed.iter().map(Slug::as_str))
                };
                Reply::new(json!({ "removed": removed }), Screen::default().line(format_args!("Removed {names}.")))
            }
            Self::Run(run) => run.run(context),
            Self::Pause => pause(context),
        }
    }
}

fn parsed(slugs: &[String]) -> Result<Vec<Slug>> {
    slugs.iter().map(|slug| slug.trim().parse()).collect()
}

fn list(context: &Context) -> Result<Reply> {
    let agenda = context.place()?.hub.as_ref().map(Agenda::of_board).transpose()?.unwrap_or_default();
    let items = [&agenda.tasks[..], &agenda.notes].concat();
    let screen = if items.is_empty() {
        let hints = ["lyx board add \"WHAT TO DO\"", "for the tasks made by `lyx run`: lyx status"];
        Screen::default().line("The board has no task.").hints(&hints.map(String::from))
    } else {
        task_list::with_needs(task_list::list(Screen::default(), &items), &items)
    };
    Reply::new(
        &agenda,
        agenda.faults.iter().fold(screen, |screen, fault| screen.put(Tone::Bad, "broken: ").line(fault)),
    )
}

fn pause(context: &Context) -> Result<Reply> {
    let pausing = scheduler::drain::pause(&context.hub()?)?;
    let screen = match pausing.as_slice() {
        [] => Screen::default().line("No task of the board is running, and no drain will start one."),
        slugs => Screen::default().line(format_args!(
            "These will pause after their current steps: {}.",
            list_first_few(slugs.iter().map(Slug::as_str))
        )),
    };
    Reply::new(json!({ "pausing": pausing }), screen.hints(&["to go on: lyx board run".to_owned()]))
}
