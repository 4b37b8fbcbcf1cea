//! From a record or a file to all that it rests on, and to all that rests on it.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::{Catalog, Id, Record, Relation, Summary, Target};

#[derive(Debug, Serialize)]
pub struct Trace {
    /// The record, or those that are tied to the file.
    pub records: Vec<Summary>,
    /// What they link to, each followed by what that rests on.
    pub upstream: Vec<Hop>,
    /// What links to them, each followed by what rests on that.
    pub downstream: Vec<Hop>,
}

#[derive(Debug, Serialize)]
pub struct Hop {
    /// From 1.
    pub depth: usize,
    pub relation: Relation,
    pub id: Id,
    /// `None` if the link leads to no record.
    pub record: Option<Summary>,
}

impl Trace {
    pub fn of_code(catalog: &Catalog, target: &Target) -> Self {
        let is_tied =
            |record: &&Record| record.own.anchors.iter().any(|it| target.names(&it.at) || it.at.names(target));
        Self::of(catalog, &Vec::from_iter(catalog.all().filter(is_tied)))
    }

    pub fn of(catalog: &Catalog, records: &[&Record]) -> Self {
        let incoming = catalog.incoming();
        let up = |id: &Id| {
            Vec::from_iter(catalog.get(id).iter().flat_map(|it| &it.own.links).map(|link| (link.kind, link.to.clone())))
        };
        let down = |id: &Id| {
            Vec::from_iter(incoming.get(id).into_iter().flatten().map(|(from, link)| (link.kind, from.id.clone())))
        };
        let summaries = records.iter().map(|record| record.summary()).collect();
        Self { records: summaries, upstream: walk(catalog, records, up), downstream: walk(catalog, records, down) }
    }
}

/// Depth first. A link that does not lead upstream is shown, and not followed further.
fn walk(catalog: &Catalog, starts: &[&Record], next: impl Fn(&Id) -> Vec<(Relation, Id)>) -> Vec<Hop> {
    let mut hops = Vec::new();
    let mut followed = BTreeSet::from_iter(starts.iter().map(|record| record.id.clone()));
    let below = |id: &Id, depth: usize| next(id).into_iter().rev().map(move |(relation, id)| (depth + 1, relation, id));
    let mut waiting: Vec<_> = starts.iter().rev().flat_map(|record| below(&record.id, 0)).collect();
    while let Some((depth, relation, id)) = waiting.pop() {
        if relation.leads_upstream() && followed.insert(id.clone()) {
            waiting.extend(below(&id, depth));
        }
        hops.push(Hop { depth, relation, record: catalog.get(&id).map(Record::summary), id });
    }
    hops
}
