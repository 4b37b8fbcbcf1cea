use records::search::RecordSearchHit;
use records::trace::RecordTrace;
use records::{PacketFocus, RecordKind, RecordState};
use serde_json::json;
use sys::Result;
use terminal::arguments::one_of;
use terminal::context;
use terminal::output::Reply;
use terminal::screen::Screen;
use view_models::Selection;
use views::recorded;

use super::reply;

#[derive(clap::Args)]
pub struct Filter {
    /// Only those of this kind
    #[arg(long, value_parser = super::kind)]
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

#[derive(clap::Args)]
pub struct Reach {
    /// The most to list
    #[arg(long, value_name = "N", default_value_t = 10)]
    limit: usize,
    /// Ask no embedding server
    #[arg(long)]
    words: bool,
    #[command(flatten)]
    filter: Filter,
}

#[derive(clap::Args)]
pub struct Search {
    /// The words to look for
    #[arg(required = true)]
    query: Vec<String>,
    #[command(flatten)]
    reach: Reach,
}

#[derive(clap::Args)]
pub struct Related {
    /// The record, as `record list` names it
    id: String,
    #[command(flatten)]
    reach: Reach,
}

#[derive(clap::Args)]
pub struct Context {
    /// Files, folders or symbols
    #[arg(value_name = "PATH[::SYMBOL]", required = true)]
    places: Vec<String>,
    /// In tokens [default: the hub's]
    #[arg(long, value_name = "N")]
    budget: Option<usize>,
}

impl Filter {
    pub fn list(self, context: &context::Context) -> Result<Reply> {
        let list = self.selection().list(&steering::record_verbs::catalog(&context.place()?)?);
        reply(&list, &recorded::list(&list.records, list.drafts, &list.faults))
    }

    fn selection(&self) -> Selection {
        Selection { kind: self.kind, state: self.status, tag: self.tag.clone(), with_all: self.all }
    }
}

impl Reach {
    fn reply(&self, mut hits: Vec<RecordSearchHit>) -> Result<Reply> {
        hits.truncate(self.limit);
        reply(json!({ "hits": hits }), &recorded::hits(&hits))
    }
}

impl Search {
    pub fn run(self, context: &context::Context) -> Result<Reply> {
        let query = sys::text::require_text(&self.query.join(" "), "query")?;
        let selection = self.reach.filter.selection();
        let machine = (!self.reach.words).then_some(&context.machine);
        self.reach
            .reply(steering::record_verbs::search(&context.place()?, machine, &query, |record| selection.has(record))?)
    }
}

impl Related {
    pub fn run(self, context: &context::Context) -> Result<Reply> {
        let place = context.place()?;
        let selection = self.reach.filter.selection();
        let hub = place.require_hub()?;
        let catalog = steering::record_verbs::catalog(&place)?;
        let record = catalog.require(&self.id)?;
        let machine = (!self.reach.words).then_some(&context.machine);
        let others = catalog.all().filter(|other| other.id == record.id || selection.has(other)).collect();
        self.reach
            .reply(steering::record_verbs::searching(hub, machine, others, |searcher| Ok(searcher.related(record)))?)
    }
}

impl Context {
    pub fn run(self, context: &context::Context) -> Result<Reply> {
        let place = context.place_here()?;
        let targets = self.places.iter().map(|typed| super::target(context, &place, typed)).collect::<Result<_>>()?;
        let packet =
            steering::record_verbs::packet(&place, &PacketFocus { targets, ..PacketFocus::default() }, self.budget)?;
        let text = Some(packet.text.trim_end()).filter(|it| !it.is_empty()).unwrap_or("No record bears on it.");
        Reply::new(&packet, Screen::default().line(text))
    }
}

pub fn trace(context: &context::Context, start: &str) -> Result<Reply> {
    let place = context.place_of_task()?;
    let catalog = steering::record_verbs::catalog(&place)?;
    let trace = match (catalog.require(start), super::target(context, &place, start)) {
        (Ok(record), _) => RecordTrace::of(&catalog, &[record]),
        (_, Ok(target)) if start.contains(['.', '/']) || place.checkout.join(&target.path).exists() => {
            RecordTrace::of_code(&catalog, &target)
        }
        (Err(error), _) => return Err(error),
    };
    reply(&trace, &recorded::trace(&trace))
}
