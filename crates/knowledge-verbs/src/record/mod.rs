//! `lyx record`: the list of its verbs, and the helpers that they share. Each submodule has one verb, or a few that
//! belong together.

mod add;
mod check;
mod conflicts;
mod docs;
mod edit;
pub(crate) mod exchange;
mod find;
mod hook;
mod link;
mod maintenance;
mod triage;

use std::path::Path;

use records::{CodeTarget, RecordId, RecordKind, RecordState, RecordStoreWriter};
use serde::Serialize;
use sys::Result;
use terminal::arguments::one_of;
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::ScreenText;
use view_models::RecordView;
use views::{StructuredText, recorded};

/// A subcommand of `lyx record`, which manages the project's recorded decisions and their ties to code.
#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum RecordVerb {
    /// Add a record, which is in force at once
    Add(add::RecordAddArguments),
    /// List the records that are in force
    List(find::RecordFilterFlags),
    /// Show a record, with its drift
    Show {
        /// The record, as `record list` names it
        id: String,
    },
    /// Change a record; without a flag, in your editor
    Edit(edit::RecordEditArguments),
    /// Move a record to another state of its kind's lifecycle
    SetStatus {
        /// The record, as `record list` names it
        id: String,
        /// Its new state
        #[arg(value_parser = one_of::<RecordState>())]
        status: RecordState,
        #[command(flatten)]
        reason: ReasonFlag,
    },
    /// Retire a record for good. Its code, and the records that rest on it, are drift until you confirm them
    Supersede {
        /// The record, as `record list` names it
        id: String,
        /// Its successor, which takes its anchors over
        #[arg(long, value_name = "ID")]
        by: Option<String>,
        #[command(flatten)]
        reason: ReasonFlag,
    },
    /// Put a record out of force; set-status brings it back
    Archive {
        /// The record, as `record list` names it
        id: String,
        #[command(flatten)]
        reason: ReasonFlag,
    },
    /// Tie a record to code, or to another record
    Link(link::RecordLinkArguments),
    /// Take such a tie away
    Unlink(link::RecordUnlinkArguments),
    /// Say where records and code have parted. Exits 2 on drift
    Check(check::RecordCheckArguments),
    /// Accept the code as it is now, and the records upstream as they are
    Confirm(check::RecordConfirmArguments),
    /// Run records' tests, and mark as implemented what passes
    Verify {
        /// Only these records [default: all]
        ids: Vec<String>,
    },
    /// Follow code that has moved, and verify the requirements that have long been without drift
    Advance,
    /// Print what an agent is told before it touches this code
    Context(find::RecordContextArguments),
    /// Answer a hook of your own client: before an edit, and after you have typed
    Hook,
    /// Accept or reject the drafts that tasks and chat have left
    Triage(triage::RecordTriageArguments),
    /// Put a task on the board that is to meet a spec
    Task(maintenance::RecordTaskArguments),
    /// Find records by their words, and by their meaning if the hub has an embedding server
    Search(find::RecordSearchArguments),
    /// Find the records that are linked with one, share its code, or say something like it
    Related(find::RecordRelatedArguments),
    /// Have a model say which records contradict each other. Exits 1 if any do
    Conflicts(conflicts::RecordConflictsArguments),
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
    Docs(docs::RecordDocsArguments),
    /// Read a `.loom` snapshot
    Import(exchange::RecordImportArguments),
    /// Write a `.loom` snapshot
    Export(exchange::RecordExportArguments),
}

// The flag `--reason`, which says for a record's history why its state is changed.
#[derive(clap::Args)]
pub struct ReasonFlag {
    /// Why, for the record's history
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true, allow_hyphen_values = true)]
    reason: String,
}

impl RecordVerb {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        match self {
            Self::Add(add) => add.run(context),
            Self::List(filter) => filter.list(context),
            Self::Show { id } => show(context, &id),
            Self::Edit(edit) => edit.run(context),
            Self::SetStatus { id, status, reason } => {
                change_and_show(context, "Move", |it| it.set_state(&id, status, &reason.reason))
            }
            Self::Supersede { id, by, reason } => {
                change_and_show(context, "Supersede", |it| it.supersede(&id, by.as_deref(), &reason.reason))
            }
            Self::Archive { id, reason } => {
                change_and_show(context, "Archive", |it| it.set_state(&id, RecordState::Archived, &reason.reason))
            }
            Self::Link(link) => link.run(context),
            Self::Unlink(unlink) => unlink.run(context),
            Self::Check(check) => check.run(context),
            Self::Confirm(confirm) => confirm.run(context),
            Self::Verify { ids } => maintenance::verify(context, &ids),
            Self::Advance => maintenance::advance(context),
            Self::Context(packet) => packet.run(context),
            Self::Hook => hook::run(context),
            Self::Triage(triage) => triage.run(context),
            Self::Task(task) => task.run(context),
            Self::Search(search) => search.run(context),
            Self::Related(related) => related.run(context),
            Self::Conflicts(conflicts) => conflicts.run(context),
            Self::Trace { start } => find::trace(context, &start),
            Self::Coverage { gaps } => maintenance::coverage(context, gaps),
            Self::Stale { days } => maintenance::stale(context, days),
            Self::Health { min } => maintenance::health(context, min),
            Self::Docs(docs) => docs.run(context),
            Self::Import(import) => import.run(context),
            Self::Export(export) => export.run(context),
        }
    }
}

/// Makes one commit, as the user, of what `change` does to the records. `change` returns the commit's subject, and the
/// value that this function returns.
///
/// Makes the hub if there is none. Fails if one of the hub's agents runs the command, since only the user may change
/// records.
pub(crate) fn write_records<T>(
    context: &CommandContext,
    change: impl FnOnce(&mut RecordStoreWriter) -> Result<(String, T)>,
) -> Result<T> {
    let hub = context.hub_for_changes()?;
    steering::record_verbs::write(&hub, &steering::record_verbs::user_as_actor(&hub)?, change)
}

/// Commits `change` to an existing record, and replies with the record whose id `change` returns. `verb` begins the
/// commit's subject.
fn change_and_show(
    context: &CommandContext,
    verb: &str,
    change: impl FnOnce(&mut RecordStoreWriter) -> Result<RecordId>,
) -> Result<CommandReply> {
    let id = context
        .hub()
        .and_then(|_| write_records(context, |writer| change(writer).map(|id| (format!("{verb} {id}"), id))))?;
    show(context, id.as_str())
}

/// Returns the reply that shows the record which the user has named as `typed`, with its drift.
fn show(context: &CommandContext, typed: &str) -> Result<CommandReply> {
    let view = RecordView::read(&context.folder_context_of_task()?, typed)?;
    structured_text_reply(&view, &recorded::record(&view.record, &view.drift))
}

/// Returns a reply with the JSON `fields`, and with `content` as its text for people.
pub(crate) fn structured_text_reply(fields: impl Serialize, content: &StructuredText) -> Result<CommandReply> {
    CommandReply::new(fields, ScreenText::default().structured_text(content))
}

/// Parses a file, folder or symbol as the user has `typed` it. The path starts at the command's folder, unless it
/// exists only from the checkout's top.
fn parse_code_target(
    context: &CommandContext,
    folder_context: &fabric::FolderContext,
    typed: &str,
) -> Result<CodeTarget> {
    let (path, _) = CodeTarget::split(typed);
    let from_here = sys::fs::without_dots(&context.folder.join(path));
    let is_meant = Path::new(path).is_absolute() || from_here.exists() || !folder_context.checkout.join(path).exists();
    match from_here.strip_prefix(&folder_context.checkout).ok().and_then(Path::to_str).filter(|_| is_meant) {
        Some("") => Err(sys::Error::new(sys::ErrorCode::BadInput, "that is the whole project")
            .hint("name a part of it; for all code, add a record with --kind rule")),
        Some(inside) => format!("{inside}{}", typed.strip_prefix(path).unwrap_or_default()).parse(),
        None => typed.parse(),
    }
}

/// Parses the name of a kind of record. The error suggests a valid name.
fn parse_kind(text: &str) -> Result<RecordKind, String> {
    RecordKind::named(text).ok_or_else(|| formats::did_you_mean(text, <RecordKind as strum::VariantNames>::VARIANTS))
}
