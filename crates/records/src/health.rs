//! How well the records are kept up: which requirements lack code or a test, which records are stale, and an overall
//! score.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use sys::Result;
use sys::clock::{Timestamp, now, seconds_between};

use crate::{CodeTarget, ProjectCode, Record, RecordCatalog, RecordId, RecordKind, RecordState, RecordSummary, drift};

/// The default number of days without a change after which a draft, or a requirement without code, is stale.
pub const DEFAULT_STALE_DAYS: u32 = 90;

/// One requirement with the specs, code and tests that are linked to it: a row of the traceability matrix.
#[derive(Debug, Serialize)]
pub struct RequirementCoverage {
    #[serde(flatten)]
    pub record: RecordSummary,
    /// The specs that implement the requirement.
    pub specs: Vec<RecordId>,
    /// The code that is anchored by the requirement, or by a record that implements it, such as a spec.
    pub code: Vec<CodeTarget>,
    /// The test commands of the requirement and its specs, and the ids of its test specs.
    pub tests: Vec<String>,
}

/// A record that needs attention, with the reason: it is past its review date, or has long been a draft or a
/// requirement without code.
#[derive(Debug, Serialize)]
pub struct StaleRecord {
    #[serde(flatten)]
    pub record: RecordSummary,
    pub why: String,
}

/// A score from 0 to 100 for how well a hub's records are kept up, with the metrics that it is made of.
#[derive(Debug, Serialize)]
pub struct RecordHealth {
    /// The mean of the metrics' percentages, or 0 if no record is in force.
    pub score: u32,
    pub parts: Vec<HealthMetric>,
}

/// One metric of the records' health score: the share of records that meet one criterion, such as "requirements with a
/// test".
#[derive(Debug, Serialize)]
pub struct HealthMetric {
    pub name: &'static str,
    /// What is counted, in words.
    pub about: &'static str,
    /// `good` as a percentage of `all`, or 100 if there is nothing to count.
    pub percent: u32,
    /// How many records meet the criterion.
    pub good: usize,
    /// How many records the criterion applies to.
    pub all: usize,
}

/// Returns the coverage of each requirement in force.
pub fn coverage(catalog: &RecordCatalog) -> Vec<RequirementCoverage> {
    let line = |record: &Record| {
        (
            record.id.clone(),
            RequirementCoverage { record: record.summary(), specs: Vec::new(), code: Vec::new(), tests: Vec::new() },
        )
    };
    let mut lines: BTreeMap<RecordId, RequirementCoverage> =
        catalog.in_force().filter(|it| it.kind == RecordKind::Requirement).map(line).collect();
    for record in catalog.in_force() {
        for served in catalog.with_implemented_or_validated(record) {
            let Some(line) = lines.get_mut(&served.id) else { continue };
            line.specs.extend((record.kind == RecordKind::Spec).then(|| record.id.clone()));
            line.code.extend(
                record
                    .own
                    .anchors
                    .iter()
                    .filter(|_| record.kind != RecordKind::TestSpec)
                    .map(|anchor| anchor.at.clone()),
            );
            line.tests.extend(if record.kind == RecordKind::TestSpec {
                Some(record.id.to_string())
            } else {
                record.own.test.clone()
            });
        }
    }
    lines.into_values().collect()
}

/// Returns the stale records, the longest unchanged first. `days` is how long a draft, or a requirement without code,
/// may stay unchanged. Reading a record does not freshen it.
pub fn stale(catalog: &RecordCatalog, days: u32) -> Vec<StaleRecord> {
    let uncovered: BTreeSet<RecordId> =
        coverage(catalog).into_iter().filter(|it| it.code.is_empty()).map(|it| it.record.id).collect();
    let judge = |record: &Record| {
        let age =
            record.last_changed().map(|at| (seconds_between(at, now()) / 86_400.0) as u32).filter(|age| *age >= days);
        let due = record
            .front_text("stale_after")
            .and_then(|at| at.parse::<Timestamp>().ok().or_else(|| format!("{at}T00:00Z").parse().ok()));
        let why = match (due.filter(|due| record.is_in_force() && *due < now()), age) {
            (Some(due), _) => format!("it was due for review on {}", due.strftime("%Y-%m-%d")),
            (_, Some(age)) if record.own.state == RecordState::Draft => format!("it has been a draft for {age} days"),
            (_, Some(age)) if uncovered.contains(&record.id) => format!("it has had no code for {age} days"),
            _ => return None,
        };
        Some((record.last_changed(), StaleRecord { record: record.summary(), why }))
    };
    let mut stale: Vec<_> = catalog.all().filter_map(judge).collect();
    stale.sort_by_key(|(at, _)| *at);
    stale.into_iter().map(|(_, stale)| stale).collect()
}

impl RecordHealth {
    pub fn of(catalog: &RecordCatalog, code: &ProjectCode) -> Result<Self> {
        let lines = coverage(catalog);
        let all = catalog.in_force().count();
        let drifted =
            BTreeSet::from_iter(drift::check(catalog, code, Record::is_in_force)?.drift.into_iter().map(|it| it.id));
        let stale = stale(catalog, DEFAULT_STALE_DAYS).iter().filter(|it| it.record.status.is_in_force()).count();
        let demands = catalog
            .in_force()
            .filter(|record| !matches!(record.kind, RecordKind::Concept | RecordKind::Contract | RecordKind::TestSpec));
        let is_reasoned =
            |record: &&Record| !record.own.rationale.is_empty() || record.upstream_links().next().is_some();
        let metric = |name, about, good: usize, all: usize| {
            let percent = (good * 100 + all / 2).checked_div(all).map_or(100, |percent| percent as u32);
            HealthMetric { name, about, percent, good, all }
        };
        let parts = vec![
            metric(
                "linked",
                "requirements with code",
                lines.iter().filter(|it| !it.code.is_empty()).count(),
                lines.len(),
            ),
            metric(
                "tested",
                "requirements with a test",
                lines.iter().filter(|it| !it.tests.is_empty()).count(),
                lines.len(),
            ),
            metric("steady", "records without drift", all - drifted.len(), all),
            metric("fresh", "records that are not stale", all - stale, all),
            metric(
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
