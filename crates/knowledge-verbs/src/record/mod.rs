mod add;
mod check;
mod conflicts;
mod docs;
mod edit;
pub(crate) mod exchange;
mod find;
mod hook;
mod link;
mod triage;
mod upkeep;

use std::path::Path;

use records::{CodeTarget, RecordId, RecordKind, RecordState, RecordStoreWriter};
use serde::Serialize;
use sys::Result;
use terminal::arguments::one_of;
use terminal::context::Context;
use terminal::output::Reply;
use terminal::screen::Screen;
use view_models::RecordView;
use views::{Sheet, recorded};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Verb {
    /// Add a record, which is in force at once
    Add(add::Add),
    /// List the records that are in force
    List(find::Filter),
    /// Show a record, with its drift
    Show {
        /// The record, as `record list` names it
        id: String,
    },
    /// Change a record; without a flag, in your editor
    Edit(edit::Edit),
    /// Move a record to another state of its kind's lifecycle
    SetStatus {
        /// The record, as `record list` names it
        id: String,
        /// Its new state
        #[arg(value_parser = one_of::<RecordState>())]
        status: RecordState,
        #[command(flatten)]
        reason: Reason,
    },
    /// Retire a record for good. Its code, and the records that rest on it, are drift until you confirm them
    Supersede {
        /// The record, as `record list` names it
        id: String,
        /// Its successor, which takes its anchors over
        #[arg(long, value_name = "ID")]
        by: Option<String>,
        #[command(flatten)]
        reason: Reason,
    },
    /// Put a record out of force; set-status brings it back
    Archive {
        /// The record, as `record list` names it
        id: String,
        #[command(flatten)]
        reason: Reason,
    },
    /// Tie a record to code, or to another record
    Link(link::Link),
    /// Take such a tie away
    Unlink(link::Unlink),
    /// Say where records and code have parted. Exits 2 on drift
    Check(check::Check),
    /// Accept the code as it is now, and the records upstream as they are
    Confirm(check::Confirm),
    /// Run records' tests, and mark as implemented what passes
    Verify {
        /// Only these records [default: all]
        ids: Vec<String>,
    },
    /// Follow code that has moved, and verify the requirements that have long been without drift
    Advance,
    /// Print what an agent is told before it touches this code
    Context(find::Context),
    /// Answer a hook of your own client: before an edit, and after you have typed
    Hook,
    /// Accept or reject the drafts that tasks and chat have left
    Triage(triage::Triage),
    /// Put a task on the board that is to meet a spec
    Task(upkeep::Task),
    /// Find records by their words, and by their meaning if the hub has an embedding server
    Search(find::Search),
    /// Find the records that are linked with one, share its code, or say something like it
    Related(find::Related),
    /// Have a model say which records contradict each other. Exits 1 if any do
    Conflicts(conflicts::Conflicts),
    /// Show what a record or a file's records rest on, and what rests on them
    Trace {
        /// A record, or a file
        #[arg(value_name = "ID|PATH")]
        start: String,
    },
    /// Show each requirement's specs, code and tests
    Coverage {
        /// Only those that lack code or a test
        #[arg(long)]
        gaps: bool,
    },
    /// List what is due for review, and the drafts and the requirements without code that have lain for long
    Stale {
        /// How many days count as long
        #[arg(long, value_name = "N", default_value_t = records::health::DEFAULT_STALE_DAYS)]
        days: u32,
    },
    /// Give the records a score from 0 to 100, with its parts
    Health {
        /// Exit 1 if the score is lower
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=100))]
        min: Option<u32>,
    },
    /// Write REQUIREMENTS.md and its siblings
    Docs(docs::Docs),
    /// Read a `.loom` snapshot
    Import(exchange::Import),
    /// Write a `.loom` snapshot
    Export(exchange::Export),
}

#[derive(clap::Args)]
pub struct Reason {
    /// Why, for the record's history
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true, allow_hyphen_values = true)]
    reason: String,
}

impl Verb {
    pub fn run(self, context: &Context) -> Result<Reply> {
        match self {
            Self::Add(add) => add.run(context),
            Self::List(filter) => filter.list(context),
            Self::Show { id } => show(context, &id),
            Self::Edit(edit) => edit.run(context),
            Self::SetStatus { id, status, reason } => {
                change(context, "Move", |it| it.set_state(&id, status, &reason.reason))
            }
            Self::Supersede { id, by, reason } => {
                change(context, "Supersede", |it| it.supersede(&id, by.as_deref(), &reason.reason))
            }
            Self::Archive { id, reason } => {
                change(context, "Archive", |it| it.set_state(&id, RecordState::Archived, &reason.reason))
            }
            Self::Link(link) => link.run(context),
            Self::Unlink(unlink) => unlink.run(context),
            Self::Check(check) => check.run(context),
            Self::Confirm(confirm) => confirm.run(context),
            Self::Verify { ids } => upkeep::verify(context, &ids),
            Self::Advance => upkeep::advance(context),
            Self::Context(packet) => packet.run(context),
            Self::Hook => hook::run(context),
            Self::Triage(triage) => triage.run(context),
            Self::Task(task) => task.run(context),
            Self::Search(search) => search.run(context),
            Self::Related(related) => related.run(context),
            Self::Conflicts(conflicts) => conflicts.run(context),
            Self::Trace { start } => find::trace(context, &start),
            Self::Coverage { gaps } => upkeep::coverage(context, gaps),
            Self::Stale { days } => upkeep::stale(context, days),
            Self::Health { min } => upkeep::health(context, min),
            Self::Docs(docs) => docs.run(context),
            Self::Import(import) => import.run(context),
            Self::Export(export) => export.run(context),
        }
    }
}

/// Only the user may change records, and no agent. `change` gives its commit's subject too.
pub(crate) fn write<T>(
    context: &Context,
    change: impl FnOnce(&mut RecordStoreWriter) -> Result<(String, T)>,
) -> Result<T> {
    let hub = context.own_hub()?;
    steering::record_verbs::write(&hub, &steering::record_verbs::person(&hub)?, change)
}

/// Changes a record that is there, and shows it.
fn change(
    context: &Context,
    verb: &str,
    change: impl FnOnce(&mut RecordStoreWriter) -> Result<RecordId>,
) -> Result<Reply> {
    let id =
        context.hub().and_then(|_| write(context, |writer| change(writer).map(|id| (format!("{verb} {id}"), id))))?;
    show(context, id.as_str())
}

fn show(context: &Context, typed: &str) -> Result<Reply> {
    let view = RecordView::read(&context.place_of_task()?, typed)?;
    reply(&view, &recorded::record(&view.record, &view.drift))
}

pub(crate) fn reply(fields: impl Serialize, sheet: &Sheet) -> Result<Reply> {
    Reply::new(fields, Screen::default().sheet(sheet))
}

/// A place in the code as a person types it: from the current folder, or where nothing is there, from the top.
fn target(context: &Context, place: &fabric::FolderContext, typed: &str) -> Result<CodeTarget> {
    let (path, _) = CodeTarget::split(typed);
    let from_here = sys::fs::without_dots(&context.folder.join(path));
    let is_meant = Path::new(path).is_absolute() || from_here.exists() || !place.checkout.join(path).exists();
    match from_here.strip_prefix(&place.checkout).ok().and_then(Path::to_str).filter(|_| is_meant) {
        Some("") => Err(sys::Error::new(sys::ErrorCode::BadInput, "that is the whole project")
            .hint("name a part of it; for all code, add a record with --kind rule")),
        Some(inside) => format!("{inside}{}", typed.strip_prefix(path).unwrap_or_default()).parse(),
        None => typed.parse(),
    }
}

fn kind(text: &str) -> Result<RecordKind, String> {
    RecordKind::named(text).ok_or_else(|| formats::did_you_mean(text, <RecordKind as strum::VariantNames>::VARIANTS))
}
