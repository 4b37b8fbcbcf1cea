//! Finding a row that needs what no earlier row has written, on some route to it.

use std::collections::{BTreeSet, VecDeque};

use shed::{Graph, Row};
use shuttle::TaskDocument;

use crate::Descriptor;

/// A row that a run can come to without `artifact`.
pub(super) struct Want {
    pub index: usize,
    pub artifact: String,
    pub message: String,
}

pub(super) fn wants(graph: &Graph<Descriptor>) -> Vec<Want> {
    let artifacts: BTreeSet<String> = graph.rows().iter().flat_map(needs_of).collect();
    artifacts.iter().flat_map(|artifact| wants_of(graph, artifact)).collect()
}

/// Only the first on each route, since the later ones follow from it.
fn wants_of(graph: &Graph<Descriptor>, artifact: &String) -> Vec<Want> {
    let mut routes = VecDeque::from([vec![graph.entry()]]);
    let mut seen = BTreeSet::new();
    let mut found = Vec::new();
    while let Some(route) = routes.pop_front() {
        let Some(&row) = route.last().filter(|row| seen.insert(&row.name)) else { continue };
        if needs_of(row).contains(artifact) {
            let index = graph.rows().iter().position(|other| other.name == row.name).unwrap_or_default();
            found.push(Want { index, artifact: artifact.clone(), message: describe(graph, &route, artifact) });
            continue;
        }
        let on_done = row.on_done.as_ref().filter(|_| !leaves(row, artifact));
        let next = on_done.into_iter().chain(&row.on_stuck).filter_map(|name| graph.row(name));
        routes.extend(next.map(|next| [&route[..], &[next]].concat()));
    }
    found
}

fn describe(graph: &Graph<Descriptor>, route: &[&Row<Descriptor>], artifact: &String) -> String {
    let names: Vec<&str> = route.iter().map(|row| row.name.0.as_str()).collect();
    let writer = graph.rows().iter().find(|row| row.work.writes.as_ref() == Some(artifact));
    let remedy = match (writer, artifact.parse::<TaskDocument>()) {
        (Some(writer), _) => format!("have `{}` done before it", writer.name),
        (None, Ok(_)) => format!("put a Write row with `document: {artifact}` before it"),
        (None, Err(_)) => format!("put an Agent row with `writes: {artifact}` before it"),
    };
    let route = sys::text::shorten_keeping_end(&names.join(" → "), 200);
    format!("this row needs the {artifact}, and no row has written that on the route {route}; {remedy}")
}

fn needs_of(row: &Row<Descriptor>) -> Vec<String> {
    // With a bounce, a validator can send for the document that it lacks.
    let validated = row.work.validates.filter(|_| row.on_stuck.is_none());
    row.work.needs.iter().cloned().chain(validated.map(|document| document.to_string())).collect()
}

/// Whether `artifact` is there once the row is done.
fn leaves(row: &Row<Descriptor>, artifact: &String) -> bool {
    row.work.writes.as_ref() == Some(artifact) || row.work.validates.is_some_and(|it| it.to_string() == *artifact)
}
