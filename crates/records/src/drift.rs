//! Finding drift: the places where a record no longer agrees with its code, or with the records that it is based on.

use std::fmt;

use serde::Serialize;
use sys::Result;

use crate::{Anchor, AnchorStatus, CodeTarget, ProjectCode, Record, RecordCatalog, RecordId, RecordState};

/// One sign that a record may no longer be true: its anchored code, its own wording or a record that it is based on has
/// changed since it was last confirmed.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Drift {
    /// The id of the record that has drift.
    pub id: RecordId,
    /// That record's title.
    pub title: String,
    pub cause: DriftCause,
    /// The code that the drift concerns.
    pub code: Vec<CodeTarget>,
    /// The record that this one is based on, if a change in that record is the cause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upstream: Option<RecordId>,
    pub message: String,
}

/// The reason why a record has drift: what has changed since it was last confirmed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DriftCause {
    /// The anchored code has changed, or has never been confirmed.
    Changed,
    /// The anchored code is gone.
    Vanished,
    /// The record has been reworded since its code was last confirmed.
    RecordChanged,
    /// Code is still tied to a superseded record.
    Superseded,
    /// A record that this one is based on has been reworded.
    UpstreamChanged,
    /// A record that this one is based on is superseded or falsified.
    UpstreamSuperseded,
}

/// The result of checking records against the code: how much was checked, and the drift that was found.
#[derive(Debug, Default, Serialize)]
pub struct DriftReport {
    /// How many records were checked.
    pub records: usize,
    /// How many anchors those records have.
    pub anchors: usize,
    pub drift: Vec<Drift>,
    /// The anchors whose code is unchanged, but in another file.
    pub moved: Vec<MovedAnchor>,
    /// A message for each fault in the files that cannot be read as records.
    pub faults: Vec<String>,
}

/// An anchor whose code is unchanged but has moved to another file, as after a rename. That is no drift.
#[derive(Debug, Serialize)]
pub struct MovedAnchor {
    /// The id of the record that has the anchor.
    pub id: RecordId,
    pub from: CodeTarget,
    pub to: CodeTarget,
}

/// Checks the records that `is_wanted` accepts for drift, in the order of their ids.
pub fn check(catalog: &RecordCatalog, code: &ProjectCode, is_wanted: impl Fn(&Record) -> bool) -> Result<DriftReport> {
    let mut report = DriftReport { faults: catalog.faults.lines(), ..DriftReport::default() };
    for record in catalog.all().filter(|record| is_checked(record) && is_wanted(record)) {
        report.records += 1;
        report.anchors += record.own.anchors.len();
        report.drift.extend(of(record, catalog, code)?);
        for anchor in record.own.anchors.iter().filter(|anchor| !code.has(&anchor.at.path).unwrap_or(true)) {
            let AnchorStatus::Same(to) = code.find(anchor)? else { continue };
            report.moved.push(MovedAnchor { id: record.id.clone(), from: anchor.at.clone(), to });
        }
    }
    Ok(report)
}

/// Returns whether the record can have drift: it is in force, or is superseded and still has anchors.
fn is_checked(record: &Record) -> bool {
    record.is_in_force() || (record.own.state == RecordState::Superseded && !record.own.anchors.is_empty())
}

/// Returns all drift of one record. `catalog` must hold the records that it links to.
pub fn of(record: &Record, catalog: &RecordCatalog, code: &ProjectCode) -> Result<Vec<Drift>> {
    let mut drift = Vec::new();
    for anchor in record.own.anchors.iter().filter(|_| is_checked(record)) {
        drift.extend(of_anchor(record, anchor, &code.find(anchor)?));
    }
    drift.extend(from_upstream(record, catalog));
    Ok(drift)
}

/// Returns the drift of one of the record's anchors, if it has any. `found` is the status of its code.
pub(crate) fn of_anchor(record: &Record, anchor: &Anchor, found: &AnchorStatus) -> Option<Drift> {
    let (cause, at, message) = match found {
        _ if record.own.state == RecordState::Superseded => {
            (DriftCause::Superseded, &anchor.at, "is tied to a record that is superseded")
        }
        AnchorStatus::Vanished => (DriftCause::Vanished, &anchor.at, "is gone"),
        AnchorStatus::Changed(at) if anchor.hash.is_empty() => (DriftCause::Changed, at, "has never been confirmed"),
        AnchorStatus::Changed(at) => (DriftCause::Changed, at, "has changed"),
        AnchorStatus::Same(at) if anchor.seen != record.wording_hash() => {
            (DriftCause::RecordChanged, at, "was confirmed against other words of the record")
        }
        AnchorStatus::Same(_) => return None,
    };
    let id = record.id.clone();
    let title = record.title();
    let message = format!("{at} {message}");
    Some(Drift { id, title, cause, code: vec![at.clone()], upstream: None, message })
}

/// Returns the drift that is caused by changes in the records that `record` is based on.
pub(crate) fn from_upstream<'a>(record: &'a Record, catalog: &'a RecordCatalog) -> impl Iterator<Item = Drift> + 'a {
    record.upstream_links().filter(|_| record.is_in_force()).filter_map(|link| {
        let upstream = catalog.get(&link.to)?;
        let (cause, what) = match upstream.own.state {
            state @ (RecordState::Superseded | RecordState::Falsified) => {
                (DriftCause::UpstreamSuperseded, format!("is {state}"))
            }
            _ if !link.seen.is_empty() && link.seen != upstream.wording_hash() => {
                (DriftCause::UpstreamChanged, "has changed".to_owned())
            }
            _ => return None,
        };
        let code: Vec<CodeTarget> = record.own.anchors.iter().map(|anchor| anchor.at.clone()).collect();
        let concerns = if code.is_empty() {
            String::new()
        } else {
            format!("; that concerns {}", sys::text::list_first_few(code.iter().map(CodeTarget::to_string)))
        };
        let message = format!("{}, which it rests on, {what}{concerns}", link.to);
        Some(Drift {
            id: record.id.clone(),
            title: record.title(),
            cause,
            code,
            upstream: Some(link.to.clone()),
            message,
        })
    })
}

impl fmt::Display for Drift {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {} (\"{}\")", self.id, self.message, self.title)
    }
}
