use std::collections::HashMap;
use std::fmt;

use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, Walker};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RowName(pub String);

/// One row: its routes, and the `work` that the host does for it.
#[derive(Debug, Clone)]
pub struct Row<W> {
    pub name: RowName,
    /// `None` ends the run.
    pub on_done: Option<RowName>,
    /// `None` stops for a person.
    pub on_stuck: Option<RowName>,
    /// Rows without one form a segment together.
    pub segment: Option<String>,
    /// How often this row may bounce in the whole task.
    pub max_bounces: u32,
    pub work: W,
}

/// Rows that are known to be walkable: every route leads to a row, and every loop has a bound.
/// The first row is the entry.
#[derive(Debug, Clone)]
pub struct Graph<W> {
    rows: Vec<Row<W>>,
}

/// Something wrong with the row at `index`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Flaw {
    pub index: usize,
    pub part: Part,
    pub message: String,
    /// The name that matches no row, for a suggestion.
    pub unknown: Option<RowName>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Part {
    Name,
    OnDone,
    OnStuck,
}

impl<W> Graph<W> {
    /// Checks the rows and reports every flaw. No rows at all is an `Err` without a flaw.
    pub fn new(rows: Vec<Row<W>>) -> Result<Self, Vec<Flaw>> {
        let flaws = flaws(&rows);
        if flaws.is_empty() && !rows.is_empty() { Ok(Self { rows }) } else { Err(flaws) }
    }

    /// The same rows and routes, each with the next of `works` in place of its own work.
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

    pub fn entry(&self) -> &Row<W> {
        &self.rows[0]
    }

    pub fn row(&self, name: &RowName) -> Option<&Row<W>> {
        self.rows.iter().find(|row| row.name == *name)
    }

    /// The rows of a run without a bounce, which are marked `true`, each followed by those that only its bounce leads to.
    pub fn in_order(&self) -> Vec<(&Row<W>, bool)> {
        let main: Vec<_> = std::iter::successors(Some(self.entry()), |row| self.row(row.on_done.as_ref()?)).collect();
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

fn flaws<W>(rows: &[Row<W>]) -> Vec<Flaw> {
    let mut flaws = Vec::new();
    let flaw = |index, part, message| Flaw { index, part, message, unknown: None };
    let mut indices = HashMap::new();
    for (index, row) in rows.iter().enumerate() {
        // Names that differ only in letter case would share their steps' folders.
        if rows.iter().take(index).any(|other| other.name.0.eq_ignore_ascii_case(&row.name.0)) {
            flaws.push(flaw(index, Part::Name, format!("another row is named `{}` too; rename one", row.name)));
        } else {
            indices.insert(&row.name, index);
        }
    }

    let mut routes = DiGraph::<(), Part>::new();
    let nodes: Vec<NodeIndex> = rows.iter().map(|_| routes.add_node(())).collect();
    for (index, row) in rows.iter().enumerate() {
        for (part, target) in [(Part::OnDone, &row.on_done), (Part::OnStuck, &row.on_stuck)] {
            let Some(target) = target else { continue };
            let Some(&to) = indices.get(target) else {
                let message = format!("`{part}` names `{target}`, and there is no such row");
                flaws.push(Flaw { unknown: Some(target.clone()), ..flaw(index, part, message) });
                continue;
            };
            routes.add_edge(nodes[index], nodes[to], part);
            if part == Part::OnStuck && rows[to].segment != row.segment {
                let message =
                    format!("the bounce to `{target}` leaves this row's segment; give both rows one `segment`");
                flaws.push(flaw(index, part, message));
            }
        }
    }

    // A route to nowhere cuts off every row behind it, and reporting those too would bury the cause.
    if let Some(entry) = nodes.first().filter(|_| flaws.iter().all(|flaw| flaw.unknown.is_none())) {
        let reached: Vec<_> = Dfs::new(&routes, *entry).iter(&routes).collect();
        for (index, row) in rows.iter().enumerate() {
            if !reached.contains(&nodes[index]) && indices.get(&row.name) == Some(&index) {
                let message = format!(
                    "no route from the first row reaches `{}`; name it in an `on_done` or `on_stuck`",
                    row.name
                );
                flaws.push(flaw(index, Part::Name, message));
            }
        }
    }

    // Bounces are counted, so only a loop without one can go on for ever.
    routes.retain_edges(|routes, edge| routes[edge] == Part::OnDone);
    for mut group in petgraph::algo::kosaraju_scc(&routes) {
        group.sort();
        if let Some(&last) = group.last().filter(|last| group.len() > 1 || routes.contains_edge(**last, **last)) {
            let names = sys::text::list_first_few(group.iter().map(|node| &rows[node.index()].name.0));
            let message = format!("`on_done` makes a loop with no bound ({names}); go back only by `on_stuck`");
            flaws.push(flaw(last.index(), Part::OnDone, message));
        }
    }
    flaws
}

impl fmt::Display for RowName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}
