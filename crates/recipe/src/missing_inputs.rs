//! Finding the rows that a run can reach before any row has written a document or an artifact that they need.

use std::collections::{BTreeSet, VecDeque};

use shed::{Graph, Row};
use shuttle::TaskDocument;

use crate::RowDescriptor;

/// A fault in a recipe: a row needs a document or an artifact, and a run can reach the row before that is written.
pub(super) struct MissingInput {
    /// The row's position in the recipe, from 0.
    pub index: usize,
    /// The name of the document or artifact.
    pub artifact: String,
    /// The description of the fault, with the route and a remedy.
    pub message: String,
}

/// Returns the missing inputs of all the recipe's rows.
pub(super) fn find(graph: &Graph<RowDescriptor>) -> Vec<MissingInput> {
    let artifacts: BTreeSet<String> = graph.rows().iter().flat_map(inputs_of).collect();
    artifacts.iter().flat_map(|artifact| rows_that_lack(graph, artifact)).collect()
}

/// Returns the rows that a run can reach without `artifact` although they need it. Only the first such row on each
/// route is returned, since the later ones follow from it.
fn rows_that_lack(graph: &Graph<RowDescriptor>, artifact: &String) -> Vec<MissingInput> {
    let mut routes = VecDeque::from([vec![graph.first_row()]]);
    let mut seen = BTreeSet::new();
    let mut found = Vec::new();
    while let Some(route) = routes.pop_front() {
        let Some(&row) = route.last().filter(|row| seen.insert(&row.name)) else { continue };
        if inputs_of(row).contains(artifact) {
            let index = graph.rows().iter().position(|other| other.name == row.name).unwrap_or_default();
            found.push(MissingInput { index, artifact: artifact.clone(), message: describe(graph, &route, artifact) });
            continue;
        }
        let on_done = row.on_done.as_ref().filter(|_| !provides(row, artifact));
        let next = on_done.into_iter().chain(&row.on_stuck).filter_map(|name| graph.row(name));
        routes.extend(next.map(|next| [&route[..], &[next]].concat()));
    }
    found
}

fn describe(graph: &Graph<RowDescriptor>, route: &[&Row<RowDescriptor>], artifact: &String) -> String {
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

/// Returns the names of the documents and artifacts that must exist before the row runs.
fn inputs_of(row: &Row<RowDescriptor>) -> Vec<String> {
    // A validator with an `on_stuck` route does not need its document, since it can bounce to have that written.
    let validated = row.work.validates.filter(|_| row.on_stuck.is_none());
    row.work.needs.iter().cloned().chain(validated.map(|document| document.to_string())).collect()
}

/// Returns whether `artifact` is sure to exist once the row is done.
fn provides(row: &Row<RowDescriptor>, artifact: &String) -> bool {
    row.work.writes.as_ref() == Some(artifact) || row.work.validates.is_some_and(|it| it.to_string() == *artifact)
}
