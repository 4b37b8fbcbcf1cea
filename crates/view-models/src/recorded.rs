//! One record with all that bears on it, and lists of them.

use fabric::FolderContext;
use records::drift::{self, Drift};
use records::trace::RecordTrace;
use records::{CodeTarget, ProjectCode, Record, RecordCatalog, RecordKind, RecordState, RecordStore, RecordSummary};
use serde::{Serialize, Serializer};
use serde_json::json;
use sys::Result;

/// Without a word of its own, the records in force.
#[derive(Debug, Default)]
pub struct Selection {
    pub kind: Option<RecordKind>,
    pub state: Option<RecordState>,
    pub tag: Option<String>,
    pub with_all: bool,
}

#[derive(Debug, Serialize)]
pub struct RecordList {
    pub records: Vec<RecordSummary>,
    /// How many wait for triage.
    pub drafts: usize,
    pub faults: Vec<String>,
}

#[derive(Debug)]
pub struct RecordView {
    pub record: Record,
    pub path: std::path::PathBuf,
    /// In the checkout as it is.
    pub drift: Vec<Drift>,
    pub trace: RecordTrace,
}

impl Selection {
    pub fn has(&self, record: &Record) -> bool {
        self.kind.is_none_or(|kind| kind == record.kind)
            && self.state.map_or(self.with_all || record.is_in_force(), |state| state == record.own.state)
            && self.tag.as_ref().is_none_or(|tag| record.tags().iter().any(|it| it.eq_ignore_ascii_case(tag)))
    }

    /// By kind, and then the oldest first.
    pub fn list(&self, catalog: &RecordCatalog) -> RecordList {
        let mut records: Vec<&Record> = catalog.all().filter(|record| self.has(record)).collect();
        records.sort_by_cached_key(|record| (record.kind, record.generated().1));
        RecordList {
            records: records.into_iter().map(Record::summary).collect(),
            drafts: drafts_in(catalog),
            faults: catalog.faults.lines(),
        }
    }
}

pub(super) fn drafts_in(catalog: &RecordCatalog) -> usize {
    catalog.all().filter(|record| record.own.state == RecordState::Draft).count()
}

impl RecordView {
    pub fn read(place: &FolderContext, typed: &str) -> Result<Self> {
        let library = RecordStore::of(place.require_hub()?);
        let catalog = library.catalog()?;
        let record = catalog.require(typed)?;
        let drift = drift::of(record, &catalog, &ProjectCode::in_worktree(&place.checkout))?;
        Ok(Self {
            path: library.file_of(&record.id),
            drift,
            trace: RecordTrace::of(&catalog, &[record]),
            record: record.clone(),
        })
    }
}

/// The fields that `specs/output.md` promises, whatever the file's form.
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
