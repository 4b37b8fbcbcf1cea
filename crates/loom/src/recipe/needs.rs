//! Finding a row that needs what no earlier row has written, on some route to it.

use std::collections::{BTreeSet, VecDeque};

use burler::Subject;
use shed::{Graph, Row};
use shuttle::Document;

use super::{Cards, Work};

/// A row that a run can come to without `artifact`.
pub(super) struct Want {
    pub index: usize,
    pub artifact: String,
    pub message: String,
}

pub(super) fn wants(graph: &Graph<Work>) -> Vec<Want> {
    let artifacts: BTreeSet<String> = graph.rows().iter().flat_map(needs_of).collect();
    artifacts.iter().flat_map(|artifact| wants_of(graph, artifact)).collect()
}

/// Only the first on each route, since the later ones follow from it.
fn wants_of(graph: &Graph<Work>, artifact: &String) -> Vec<Want> {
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
        let on_done = row.on_done.as_ref().filter(|_| row.work.leaves().as_ref() != Some(artifact));
        let next = on_done.into_iter().chain(&row.on_stuck).filter_map(|name| graph.row(name));
        routes.extend(next.map(|next| [&route[..], &[next]].concat()));
    }
    found
}

fn needs_of(row: &Row<Work>) -> Vec<String> {
    match &row.work {
        // With a bounce, it can send for the document that it lacks.
        Work::Validate(document) if row.on_stuck.is_none() => vec![document.to_string()],
        work => work.needs(),
    }
}

fn describe(graph: &Graph<Work>, route: &[&Row<Work>], artifact: &String) -> String {
    let names: Vec<&str> = route.iter().map(|row| row.name.0.as_str()).collect();
    let mut writers = graph.rows().iter().filter(|row| !matches!(row.work, Work::Validate(_)));
    let writer = writers.find(|row| row.work.leaves().as_ref() == Some(artifact));
    let remedy = match (writer, artifact.parse::<Document>()) {
        (Some(writer), _) => format!("have `{}` done before it", writer.name),
        (None, Ok(_)) => format!("put a Write row with `document: {artifact}` before it"),
        (None, Err(_)) => format!("put an Agent row with `writes: {artifact}` before it"),
    };
    let route = sys::text::ending(&names.join(" → "), 200);
    format!("this row needs the {artifact}, and no row has written that on the route {route}; {remedy}")
}

impl Work {
    fn needs(&self) -> Vec<String> {
        match self {
            Self::Batchifier(Cards::Plan) | Self::Webster => vec![Document::Plan.to_string()],
            Self::Bouncer(rubric) | Self::Burler(rubric) if rubric.subject != Subject::Code => {
                vec![rubric.subject.to_string()]
            }
            Self::Agent(errand) => errand.needs.iter().filter(|name| *name != "code").cloned().collect(),
            Self::Approval(petition) => Vec::from_iter(petition.subject.clone()),
            _ => Vec::new(),
        }
    }

    /// What is there once the row is done. A validator is stuck where its document is missing.
    fn leaves(&self) -> Option<String> {
        match self {
            Self::Write(document) | Self::Validate(document) => Some(document.to_string()),
            Self::Batchifier(Cards::Intent) => Some(Document::Plan.to_string()),
            Self::Agent(errand) => errand.writes.clone(),
            _ => None,
        }
    }
}
