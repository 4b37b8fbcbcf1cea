//! The verbs of `lyx record` that look records up: `list`, `search`, `related`, `context` and `trace`.

use records::search::RecordSearchHit;
use records::trace::RecordTrace;
use records::{PacketFocus, RecordKind, RecordState};
use serde_json::json;
use sys::Result;
use terminal::arguments::one_of;
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::ScreenText;
use view_models::RecordSelection;
use views::recorded;

use super::structured_text_reply;

// The flags that select records by kind, state and tag. They are also all the arguments of `lyx record list`.
#[derive(clap::Args)]
pub struct RecordFilterFlags {
    /// Only those of this kind
    #[arg(long, value_parser = super::parse_kind)]
    kind: Option<RecordKind>,
    /// Only those in this state
    #[arg(long, value_parser = one_of::<RecordState>(), hide_possible_values = true)]
    status: Option<RecordState>,
    /// Only those with this tag
    #[arg(long, value_name = "WORD")]
    tag: Option<String>,
    /// Drafts and retired records too
    #[arg(long)]
    all: bool,
}

// The flags that `record search` and `record related` share: how many hits to list, whether to compare by words alone,
// and which records to consider.
#[derive(clap::Args)]
pub struct RecordSearchFlags {
    /// The most to list
    #[arg(long, value_name = "N", default_value_t = 10)]
    limit: usize,
    /// Ask no embedding server
    #[arg(long)]
    words: bool,
    #[command(flatten)]
    filter: RecordFilterFlags,
}

// The arguments of `lyx record search`, which finds the records that match a query.
#[derive(clap::Args)]
pub struct RecordSearchArguments {
    /// The words to look for
    #[arg(required = true)]
    query: Vec<String>,
    #[command(flatten)]
    reach: RecordSearchFlags,
}

// The arguments of `lyx record related`, which finds the records that are linked with, or similar to, a given one.
#[derive(clap::Args)]
pub struct RecordRelatedArguments {
    /// The record, as `record list` names it
    id: String,
    #[command(flatten)]
    reach: RecordSearchFlags,
}

// The arguments of `lyx record context`, which prints the records that an agent is told of before it touches some code.
#[derive(clap::Args)]
pub struct RecordContextArguments {
    /// Files, folders or symbols
    #[arg(value_name = "PATH[::SYMBOL]", required = true)]
    places: Vec<String>,
    /// In tokens [default: the hub's]
    #[arg(long, value_name = "N")]
    budget: Option<usize>,
}

impl RecordFilterFlags {
    /// Runs `lyx record list`.
    pub fn list(self, context: &CommandContext) -> Result<CommandReply> {
        let list = self.selection().list(&steering::record_verbs::catalog(&context.folder_context()?)?);
        structured_text_reply(&list, &recorded::list(&list.records, list.drafts, &list.faults))
    }

    fn selection(&self) -> RecordSelection {
        RecordSelection { kind: self.kind, state: self.status, tag: self.tag.clone(), with_all: self.all }
    }
}

impl RecordSearchFlags {
    /// Returns the reply that lists the first `--limit` of `hits`.
    fn reply(&self, mut hits: Vec<RecordSearchHit>) -> Result<CommandReply> {
        hits.truncate(self.limit);
        structured_text_reply(json!({ "hits": hits }), &recorded::hits(&hits))
    }
}

impl RecordSearchArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let query = sys::text::require_text(&self.query.join(" "), "query")?;
        let selection = self.reach.filter.selection();
        let machine = (!self.reach.words).then_some(&context.machine);
        self.reach.reply(steering::record_verbs::search(&context.folder_context()?, machine, &query, |record| {
            selection.matches(record)
        })?)
    }
}

impl RecordRelatedArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let folder_context = context.folder_context()?;
        let selection = self.reach.filter.selection();
        let hub = folder_context.require_hub()?;
        let catalog = steering::record_verbs::catalog(&folder_context)?;
        let record = catalog.require(&self.id)?;
        let machine = (!self.reach.words).then_some(&context.machine);
        let others = catalog.all().filter(|other| other.id == record.id || selection.matches(other)).collect();
        self.reach.reply(steering::record_verbs::with_searcher(hub, machine, others, |searcher| {
            Ok(searcher.related(record))
        })?)
    }
}

impl RecordContextArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let folder_context = context.folder_context_of_local_task()?;
        let targets = self
            .places
            .iter()
            .map(|typed| super::parse_code_target(context, &folder_context, typed))
            .collect::<Result<_>>()?;
        let packet = steering::record_verbs::packet(
            &folder_context,
            &PacketFocus { targets, ..PacketFocus::default() },
            self.budget,
        )?;
        let text = Some(packet.text.trim_end()).filter(|it| !it.is_empty()).unwrap_or("No record bears on it.");
        CommandReply::new(&packet, ScreenText::default().line(text))
    }
}

/// Runs `lyx record trace` from `start`, which is a record's id or else a path.
pub fn trace(context: &CommandContext, start: &str) -> Result<CommandReply> {
    let folder_context = context.folder_context_of_task()?;
    let catalog = steering::record_verbs::catalog(&folder_context)?;
    let trace = match (catalog.require(start), super::parse_code_target(context, &folder_context, start)) {
        (Ok(record), _) => RecordTrace::of(&catalog, &[record]),
        (_, Ok(target)) if start.contains(['.', '/']) || folder_context.checkout.join(&target.path).exists() => {
            RecordTrace::of_code(&catalog, &target)
        }
        (Err(error), _) => return Err(error),
    };
    structured_text_reply(&trace, &recorded::trace(&trace))
}
