//! The rows of a recipe and the routes between them, checked so that every run through them ends.

use std::collections::HashMap;
use std::fmt;

use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, Walker};
use serde::{Deserialize, Serialize};

/// The name of a row, which is unique in its recipe.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RowName(pub String);

/// One phase of a recipe, such as planning or reviewing: its routes to other rows, and the `work` that is done in it.
#[derive(Debug, Clone)]
pub struct Row<W> {
    pub name: RowName,
    /// The row that follows when this one is done. `None` ends the run.
    pub on_done: Option<RowName>,
    /// The row to bounce to when this one is stuck. `None` stops the run for a person.
    pub on_stuck: Option<RowName>,
    /// The name of the group of rows that a bounce from this row must stay in. Rows without one form a group together.
    pub segment: Option<String>,
    /// How often this row may bounce in the whole task.
    pub max_bounces: u32,
    pub work: W,
}

/// The rows of a recipe, checked so that every route leads to a row and every loop has a bound. A run starts at the
/// first row.
#[derive(Debug, Clone)]
pub struct Graph<W> {
    rows: Vec<Row<W>>,
}

/// One thing that is wrong with a row, and keeps a list of rows from being a [`Graph`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RowFault {
    /// The row's position in the list, from 0.
    pub index: usize,
    pub field: RowField,
    pub message: String,
    /// The name in a route that matches no row, so that the caller can suggest a similar one.
    pub unknown_row: Option<RowName>,
}

/// The field of a row that a [`RowFault`] is about. It displays as the field's key in a recipe.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum RowField {
    Name,
    OnDone,
    OnStuck,
}

impl<W> Graph<W> {
    /// Checks the rows, and fails with all their faults. An empty list of rows fails with an empty list of faults.
    pub fn new(rows: Vec<Row<W>>) -> Result<Self, Vec<RowFault>> {
        let faults = find_faults(&rows);
        if faults.is_empty() && !rows.is_empty() { Ok(Self { rows }) } else { Err(faults) }
    }

    /// Returns the same rows and routes, each with the next of `works` in place of its own work.
    pub fn with_work<V>(self, works: impl IntoIterator<Item = V>) -> Graph<V> {
        let with = |(row, work): (Row<W>, V)| {
            let Row { name, on_done, on_stuck, segment, max_bounces, .. } = row;
            Row { name, on_done, on_stuck, segment, max_bounces, work }
        };
        Graph { rows: self.rows.into_iter().zip(works).map(with).collect() }
    }

    pub fn rows(&self) -> &[Row<W>] {
        &self.rows
    }

    /// Returns the row at which a run starts.
    pub fn first_row(&self) -> &Row<W> {
        &self.rows[0]
    }

    pub fn row(&self, name: &RowName) -> Option<&Row<W>> {
        self.rows.iter().find(|row| row.name == *name)
    }

    /// Returns the rows in the order in which to show them. Those of a run without a bounce come with `true`, and each
    /// is followed by the rows that only its bounce leads to, with `false`.
    pub fn in_order(&self) -> Vec<(&Row<W>, bool)> {
        let main: Vec<_> =
            std::iter::successors(Some(self.first_row()), |row| self.row(row.on_done.as_ref()?)).collect();
        let mut rows: Vec<(&Row<W>, bool)> = Vec::new();
        for &first in &main {
            let mut waiting = vec![first];
            while let Some(row) = waiting.pop() {
                let is_main = main.iter().any(|other| other.name == row.name);
                if rows.iter().all(|(other, _)| other.name != row.name) && (row.name == first.name || !is_main) {
                    rows.push((row, is_main));
                    waiting.extend([&row.on_stuck, &row.on_done].into_iter().flatten().filter_map(|it| self.row(it)));
                }
            }
        }
        rows
    }
}

fn find_faults<W>(rows: &[Row<W>]) -> Vec<RowFault> {
    let mut faults = Vec::new();
    let fault = |index, part, message| RowFault { index, field: part, message, unknown_row: None };
    let mut indices = HashMap::new();
    for (index, row) in rows.iter().enumerate() {
        // Names that differ only in letter case would share their steps' folders.
        if rows.iter().take(index).any(|other| other.name.0.eq_ignore_ascii_case(&row.name.0)) {
            faults.push(fault(index, RowField::Name, format!("another row is named `{}` too; rename one", row.name)));
        } else {
            indices.insert(&row.name, index);
        }
    }

    let mut routes = DiGraph::<(), RowField>::new();
    let nodes: Vec<NodeIndex> = rows.iter().map(|_| routes.add_node(())).collect();
    for (index, row) in rows.iter().enumerate() {
        for (part, target) in [(RowField::OnDone, &row.on_done), (RowField::OnStuck, &row.on_stuck)] {
            let Some(target) = target else { continue };
            let Some(&to) = indices.get(target) else {
                let message = format!("`{part}` names `{target}`, and there is no such row");
                faults.push(RowFault { unknown_row: Some(target.clone()), ..fault(index, part, message) });
                continue;
            };
            routes.add_edge(nodes[index], nodes[to], part);
            if part == RowField::OnStuck && rows[to].segment != row.segment {
                let message =
                    format!("the bounce to `{target}` leaves this row's segment; give both rows one `segment`");
                faults.push(fault(index, part, message));
            }
        }
    }

    // A route to nowhere cuts off every row behind it, and reporting those too would bury the cause.
    if let Some(entry) = nodes.first().filter(|_| faults.iter().all(|fault| fault.unknown_row.is_none())) {
        let reached: Vec<_> = Dfs::new(&routes, *entry).iter(&routes).collect();
        for (index, row) in rows.iter().enumerate() {
            if !reached.contains(&nodes[index]) && indices.get(&row.name) == Some(&index) {
                let message = format!(
                    "no route from the first row reaches `{}`; name it in an `on_done` or `on_stuck`",
                    row.name
                );
                faults.push(fault(index, RowField::Name, message));
            }
        }
    }

    // Bounces are counted, so only a loop without one can go on for ever.
    routes.retain_edges(|routes, edge| routes[edge] == RowField::OnDone);
    for mut group in petgraph::algo::kosaraju_scc(&routes) {
        group.sort();
        if let Some(&last) = group.last().filter(|last| group.len() > 1 || routes.contains_edge(**last, **last)) {
            let names = sys::text::list_first_few(group.iter().map(|node| &rows[node.index()].name.0));
            let message = format!("`on_done` makes a loop with no bound ({names}); go back only by `on_stuck`");
            faults.push(fault(last.index(), RowField::OnDone, message));
        }
    }
    faults
}

impl fmt::Display for RowName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}
