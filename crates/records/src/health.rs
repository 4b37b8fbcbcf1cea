//! How well the records are kept: what lacks code or a test, what has gone stale, and one number for all.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use sys::Result;
use sys::clock::{Timestamp, now, seconds_between};

use crate::{Catalog, Code, Id, Kind, Record, State, Summary, Target, drift};

/// After how many days without a change a draft or a requirement without code is stale.
pub const USUAL_DAYS: u32 = 90;

/// One requirement's line of the traceability matrix.
#[derive(Debug, Serialize)]
pub struct Coverage {
    #[serde(flatten)]
    pub record: Summary,
    pub specs: Vec<Id>,
    /// Its own, and its specs'.
    pub code: Vec<Target>,
    /// Commands, and the ids of test specs.
    pub tests: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Stale {
    #[serde(flatten)]
    pub record: Summary,
    pub why: String,
}

#[derive(Debug, Serialize)]
pub struct Health {
    /// The mean of the parts; 0 without a record in force.
    pub score: u32,
    pub parts: Vec<Share>,
}

#[derive(Debug, Serialize)]
pub struct Share {
    pub name: &'static str,
    pub about: &'static str,
    /// 100 where there is nothing to count.
    pub percent: u32,
    pub good: usize,
    pub all: usize,
}

/// Of each requirement in force.
pub fn coverage(catalog: &Catalog) -> Vec<Coverage> {
    let line = |record: &Record| {
        (
            record.id.clone(),
            Coverage { record: record.summary(), specs: Vec::new(), code: Vec::new(), tests: Vec::new() },
        )
    };
    let mut lines: BTreeMap<Id, Coverage> =
        catalog.in_force().filter(|it| it.kind == Kind::Requirement).map(line).collect();
    for record in catalog.in_force() {
        for served in catalog.served_by(record) {
            let Some(line) = lines.get_mut(&served.id) else { continue };
            line.specs.extend((record.kind == Kind::Spec).then(|| record.id.clone()));
            line.code.extend(
                record.own.anchors.iter().filter(|_| record.kind != Kind::TestSpec).map(|anchor| anchor.at.clone()),
            );
            line.tests.extend(if record.kind == Kind::TestSpec {
                Some(record.id.to_string())
            } else {
                record.own.test.clone()
            });
        }
    }
    lines.into_values().collect()
}

/// The longest unchanged first. Reading a record does not freshen it.
pub fn stale(catalog: &Catalog, days: u32) -> Vec<Stale> {
    let uncovered: BTreeSet<Id> =
        coverage(catalog).into_iter().filter(|it| it.code.is_empty()).map(|it| it.record.id).collect();
    let judge = |record: &Record| {
        let age =
            record.last_changed().map(|at| (seconds_between(at, now()) / 86_400.0) as u32).filter(|age| *age >= days);
        let due = record
            .key("stale_after")
            .and_then(|at| at.parse::<Timestamp>().ok().or_else(|| format!("{at}T00:00Z").parse().ok()));
        let why = match (due.filter(|due| record.is_in_force() && *due < now()), age) {
            (Some(due), _) => format!("it was due for review on {}", due.strftime("%Y-%m-%d")),
            (_, Some(age)) if record.own.state == State::Draft => format!("it has been a draft for {age} days"),
            (_, Some(age)) if uncovered.contains(&record.id) => format!("it has had no code for {age} days"),
            _ => return None,
        };
        Some((record.last_changed(), Stale { record: record.summary(), why }))
    };
    let mut stale: Vec<_> = catalog.all().filter_map(judge).collect();
    stale.sort_by_key(|(at, _)| *at);
    stale.into_iter().map(|(_, stale)| stale).collect()
}

impl Health {
    pub fn of(catalog: &Catalog, code: &Code) -> Result<Self> {
        let lines = coverage(catalog);
        let all = catalog.in_force().count();
        let drifted =
            BTreeSet::from_iter(drift::check(catalog, code, Record::is_in_force)?.drift.into_iter().map(|it| it.id));
        let stale = stale(catalog, USUAL_DAYS).iter().filter(|it| it.record.status.is_in_force()).count();
        let demands =
            catalog.in_force().filter(|record| !matches!(record.kind, Kind::Concept | Kind::Contract | Kind::TestSpec));
        let is_reasoned = |record: &&Record| !record.own.rationale.is_empty() || record.upstream().next().is_some();
        let share = |name, about, good: usize, all: usize| {
            let percent = (good * 100 + all / 2).checked_div(all).map_or(100, |percent| percent as u32);
            Share { name, about, percent, good, all }
        };
        let parts = vec![
            share(
                "linked",
                "requirements with code",
                lines.iter().filter(|it| !it.code.is_empty()).count(),
                lines.len(),
            ),
            share(
                "tested",
                "requirements with a test",
                lines.iter().filter(|it| !it.tests.is_empty()).count(),
                lines.len(),
            ),
            share("steady", "records without drift", all - drifted.len(), all),
            share("fresh", "records that are not stale", all - stale, all),
            share(
                "reasoned",
                "records with a rationale or a record upstream",
                demands.clone().filter(is_reasoned).count(),
                demands.count(),
            ),
        ];
        let mean = f64::from(parts.iter().map(|part| part.percent).sum::<u32>()) / parts.len() as f64;
        Ok(Self { score: if all == 0 { 0 } else { mean.round() as u32 }, parts })
    }
}
