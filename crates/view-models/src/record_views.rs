//! The data for showing records (requirements, specs and so on): filtered lists, and one record in full.

use fabric::FolderContext;
use records::drift::{self, Drift};
use records::trace::RecordTrace;
use records::{CodeTarget, ProjectCode, Record, RecordCatalog, RecordKind, RecordState, RecordStore, RecordSummary};
use serde::{Serialize, Serializer};
use serde_json::json;
use sys::Result;

/// A filter that chooses records by kind, state and tag. The default chooses all records that are in force.
#[derive(Debug, Default)]
pub struct RecordSelection {
    pub kind: Option<RecordKind>,
    pub state: Option<RecordState>,
    pub tag: Option<String>,
    /// Whether records that are not in force are chosen too. It has no effect if `state` is set.
    pub with_all: bool,
}

/// The summaries of the records that a filter has chosen, as a view lists them.
#[derive(Debug, Serialize)]
pub struct RecordList {
    pub records: Vec<RecordSummary>,
    /// How many draft records, chosen or not, wait to be accepted or rejected.
    pub drafts: usize,
    /// Messages about record files that cannot be read.
    pub faults: Vec<String>,
}

/// One record as a view shows it in full: with its file, its drift from the code, and the records linked to it.
#[derive(Debug)]
pub struct RecordView {
    pub record: Record,
    /// The record's file.
    pub path: std::path::PathBuf,
    /// The record's drift from the code as it is in the user's checkout.
    pub drift: Vec<Drift>,
    /// The records that are linked to this one, upstream and downstream.
    pub trace: RecordTrace,
}

impl RecordSelection {
    /// Returns whether the filter chooses `record`.
    pub fn matches(&self, record: &Record) -> bool {
        self.kind.is_none_or(|kind| kind == record.kind)
            && self.state.map_or(self.with_all || record.is_in_force(), |state| state == record.own.state)
            && self.tag.as_ref().is_none_or(|tag| record.tags().iter().any(|it| it.eq_ignore_ascii_case(tag)))
    }

    /// Returns the chosen records of `catalog`, sorted by kind and then oldest first.
    pub fn list(&self, catalog: &RecordCatalog) -> RecordList {
        let mut records: Vec<&Record> = catalog.all().filter(|record| self.matches(record)).collect();
        records.sort_by_cached_key(|record| (record.kind, record.generated().1));
        RecordList {
            records: records.into_iter().map(Record::summary).collect(),
            drafts: drafts_in(catalog),
            faults: catalog.faults.lines(),
        }
    }
}

/// Returns the number of draft records in `catalog`.
pub(super) fn drafts_in(catalog: &RecordCatalog) -> usize {
    catalog.all().filter(|record| record.own.state == RecordState::Draft).count()
}

impl RecordView {
    /// Reads the record whose id the user has typed.
    pub fn read(context: &FolderContext, typed: &str) -> Result<Self> {
        let store = RecordStore::of(context.require_hub()?);
        let catalog = store.catalog()?;
        let record = catalog.require(typed)?;
        let drift = drift::of(record, &catalog, &ProjectCode::in_worktree(&context.checkout))?;
        Ok(Self {
            path: store.file_of(&record.id),
            drift,
            trace: RecordTrace::of(&catalog, &[record]),
            record: record.clone(),
        })
    }
}

/// Writes the fields that `specs/output.md` promises, whatever form the record's file has.
impl Serialize for RecordView {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let record = &self.record;
        let own = &self.record.own;
        let anchors: Vec<&CodeTarget> = own.anchors.iter().map(|anchor| &anchor.at).collect();
        let links: Vec<_> = own.links.iter().map(|link| json!({ "kind": link.kind, "to": link.to })).collect();
        let fields = json!({
            "id": record.id, "kind": record.kind, "status": own.state, "title": record.title(), "text": record.text,
            "rationale": own.rationale, "criteria": own.criteria, "test": own.test, "tags": record.tags(),
            "private": own.private, "anchors": anchors, "links": links, "history": own.history, "front": record.front,
            "path": self.path.to_string_lossy(), "drift": self.drift, "upstream": self.trace.upstream,
            "downstream": self.trace.downstream,
        });
        fields.serialize(serializer)
    }
}
