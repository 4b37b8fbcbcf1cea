//! Where a record and what it rests on have parted.

use std::fmt;

use serde::Serialize;
use sys::Result;

use crate::{Anchor, Catalog, Code, Found, Id, Record, State, Target};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Drift {
    pub id: Id,
    pub title: String,
    pub cause: Cause,
    /// The code that it concerns.
    pub code: Vec<Target>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upstream: Option<Id>,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Changed,
    Vanished,
    /// The record has been reworded since its code was last confirmed.
    RecordChanged,
    /// Code is still tied to a superseded record.
    Superseded,
    UpstreamChanged,
    UpstreamSuperseded,
}

#[derive(Debug, Default, Serialize)]
pub struct Checked {
    pub records: usize,
    pub anchors: usize,
    pub drift: Vec<Drift>,
    /// Code that is as it was, in another file.
    pub moved: Vec<Moved>,
    /// Of files that are no records.
    pub faults: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Moved {
    pub id: Id,
    pub from: Target,
    pub to: Target,
}

/// Of those records that are `wanted`, in the order of their ids.
pub fn check(catalog: &Catalog, code: &Code, is_wanted: impl Fn(&Record) -> bool) -> Result<Checked> {
    let mut checked = Checked { faults: catalog.faults.lines(), ..Checked::default() };
    for record in catalog.all().filter(|record| is_checked(record) && is_wanted(record)) {
        checked.records = checked.records + 1;
        checked.anchors = checked.anchors + record.own.anchors.len();
        checked.drift.extend(of(record, catalog, code)?);
        for anchor in record.own.anchors.iter().filter(|anchor| !code.has(&anchor.at.path).unwrap_or(true)) {
            let Found::Same(to) = code.find(anchor)? else { continue };
            checked.moved.push(Moved { id: record.id.clone(), from: anchor.at.clone(), to });
        }
    }
    Ok(checked)
}

fn is_checked(record: &Record) -> bool {
    record.is_in_force() || (record.own.state == State::Superseded && !record.own.anchors.is_empty())
}

/// `catalog` must have the records that it links to.
pub fn of(record: &Record, catalog: &Catalog, code: &Code) -> Result<Vec<Drift>> {
    let mut drift = Vec::new();
    for anchor in record.own.anchors.iter().filter(|_| is_checked(record)) {
        drift.extend(of_anchor(record, anchor, &code.find(anchor)?));
    }
    drift.extend(from_upstream(record, catalog));
    Ok(drift)
}

pub(crate) fn of_anchor(record: &Record, anchor: &Anchor, found: &Found) -> Option<Drift> {
    let (cause, at, message) = match found {
        _ if record.own.state == State::Superseded => {
            (Cause::Superseded, &anchor.at, "is tied to a record that is superseded")
        }
        Found::Vanished => (Cause::Vanished, &anchor.at, "is gone"),
        Found::Changed(at) if anchor.hash.is_empty() => (Cause::Changed, at, "has never been confirmed"),
        Found::Changed(at) => (Cause::Changed, at, "has changed"),
        Found::Same(at) if anchor.seen != record.words() => {
            (Cause::RecordChanged, at, "was confirmed against other words of the record")
        }
        Found::Same(_) => return None,
    };
    let id = record.id.clone();
    let title = record.title();
    let message = format!("{at} {message}");
    Some(Drift { id, title, cause, code: vec![at.clone()], upstream: None, message })
}

pub(crate) fn from_upstream<'a>(record: &'a Record, catalog: &'a Catalog) -> impl Iterator<Item = Drift> + 'a {
    record.upstream().filter(|_| record.is_in_force()).filter_map(|link| {
        let upstream = catalog.get(&link.to)?;
        let (cause, what) = match upstream.own.state {
            state @ (State::Superseded | State::Falsified) => (Cause::UpstreamSuperseded, format!("is {state}")),
            _ if !link.seen.is_empty() && link.seen != upstream.words() => {
                (Cause::UpstreamChanged, "has changed".to_owned())
            }
            _ => return None,
        };
        let code: Vec<Target> = record.own.anchors.iter().map(|anchor| anchor.at.clone()).collect();
        let concerns = if code.is_empty() {
            String::new()
        } else {
            format!("; that concerns {}", sys::text::some_of(code.iter().map(Target::to_string)))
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
