//! Following links from a record or a file to all records that it is based on, and to all that are based on it.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::{CodeTarget, LinkRelation, Record, RecordCatalog, RecordId, RecordSummary};

/// The result of following links in both directions from some records: what they are based on, and what is based on
/// them.
#[derive(Debug, Serialize)]
pub struct RecordTrace {
    /// The starting points: one record, or the records that are tied to a file.
    pub records: Vec<RecordSummary>,
    /// The records that the starting points link to, each followed by those that it is based on.
    pub upstream: Vec<TracedLink>,
    /// The records that link to the starting points, each followed by those that are based on it.
    pub downstream: Vec<TracedLink>,
}

/// One link between records that a [`RecordTrace`] has followed, with the record at its far end.
#[derive(Debug, Serialize)]
pub struct TracedLink {
    /// The number of links from the starting point, counted from 1.
    pub depth: usize,
    pub relation: LinkRelation,
    pub id: RecordId,
    /// `None` if the link leads to no record.
    pub record: Option<RecordSummary>,
}

impl RecordTrace {
    /// Traces from the records that have an anchor in or around `target`.
    pub fn of_code(catalog: &RecordCatalog, target: &CodeTarget) -> Self {
        let is_tied =
            |record: &&Record| record.own.anchors.iter().any(|it| target.selects(&it.at) || it.at.selects(target));
        Self::of(catalog, &Vec::from_iter(catalog.all().filter(is_tied)))
    }

    pub fn of(catalog: &RecordCatalog, records: &[&Record]) -> Self {
        let incoming = catalog.incoming();
        let up = |id: &RecordId| {
            Vec::from_iter(catalog.get(id).iter().flat_map(|it| &it.own.links).map(|link| (link.kind, link.to.clone())))
        };
        let down = |id: &RecordId| {
            Vec::from_iter(incoming.get(id).into_iter().flatten().map(|(from, link)| (link.kind, from.id.clone())))
        };
        let summaries = records.iter().map(|record| record.summary()).collect();
        Self { records: summaries, upstream: walk(catalog, records, up), downstream: walk(catalog, records, down) }
    }
}

/// Follows the links that `next` gives, depth first. A link that does not lead upstream is listed, but not followed
/// further.
fn walk(
    catalog: &RecordCatalog,
    starts: &[&Record],
    next: impl Fn(&RecordId) -> Vec<(LinkRelation, RecordId)>,
) -> Vec<TracedLink> {
    let mut links = Vec::new();
    let mut followed = BTreeSet::from_iter(starts.iter().map(|record| record.id.clone()));
    let below =
        |id: &RecordId, depth: usize| next(id).into_iter().rev().map(move |(relation, id)| (depth + 1, relation, id));
    let mut waiting: Vec<_> = starts.iter().rev().flat_map(|record| below(&record.id, 0)).collect();
    while let Some((depth, relation, id)) = waiting.pop() {
        if relation.leads_upstream() && followed.insert(id.clone()) {
            waiting.extend(below(&id, depth));
        }
        links.push(TracedLink { depth, relation, record: catalog.get(&id).map(Record::summary), id });
    }
    links
}
