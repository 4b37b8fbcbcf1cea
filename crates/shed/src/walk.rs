use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sys::clock::Timestamp;
use sys::stored::Stored;
use sys::{Error, ErrorCode, Result};

use crate::{Flow, Graph, Halt, Outcome, Row, RowName, Stop};

/// Does the work of rows, and keeps the walk.
pub trait Host<W> {
    /// Must be safe to call again with the same visit, after a halt or a crash.
    fn produce(&mut self, row: &Row<W>, visit: &Visit) -> Flow<Outcome>;

    /// Makes the walk durable, together with whatever the row wrote.
    fn save(&mut self, walk: &Walk) -> Result<()>;

    fn now(&self) -> Timestamp;
}

/// One stay at a row. It is the same after a resume.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Visit {
    /// How often the row has been entered, from 1.
    pub number: u32,
    /// How often the row's segment has been entered from outside, from 1.
    pub segment_entry: u32,
    /// What the row that bounced here found.
    pub findings: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum State {
    Running,
    Paused,
    Waiting,
    Blocked,
    Failed,
    Done,
}

/// Where a run is, how it got there, and what it has spent.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Walk {
    pub state: State,
    pub row: RowName,
    /// Why the run is stopped, unless it is running or done.
    pub stop: Option<Stop>,
    /// What the bounce into this row carried.
    pub findings: Vec<String>,
    pub visits: BTreeMap<RowName, u32>,
    pub segment_entries: BTreeMap<String, u32>,
    pub bounces: BTreeMap<RowName, u32>,
    pub history: Vec<Entry>,
}

impl Stored for Walk {
    const VERSION: u32 = 1;
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub row: RowName,
    pub visit: u32,
    pub outcome: Mark,
    pub at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Mark {
    Done,
    Stuck,
}

impl Walk {
    pub fn new<W>(graph: &Graph<W>) -> Self {
        let mut walk = Self {
            state: State::Running,
            row: graph.entry().name.clone(),
            stop: None,
            findings: Vec::new(),
            visits: BTreeMap::new(),
            segment_entries: BTreeMap::new(),
            bounces: BTreeMap::new(),
            history: Vec::new(),
        };
        walk.enter_afresh(graph.entry());
        walk
    }

    /// Walks on until the run is done or stopped. An `Err` means that the walk could not be saved.
    pub fn run<W>(&mut self, graph: &Graph<W>, host: &mut impl Host<W>) -> Result<()> {
        while self.state == State::Running {
            let row = row_named(graph, &self.row)?;
            match host.produce(row, &self.visit(row)) {
                Ok(outcome) => self.route(graph, row, outcome, host.now())?,
                Err(halt) => self.halt(halt, host.now()),
            }
            host.save(self)?;
        }
        Ok(())
    }

    /// Lets a stopped run go on at its row. It renews no budget, so a row that has spent one stops again.
    pub fn resume(&mut self) {
        if self.state != State::Done {
            self.state = State::Running;
            self.stop = None;
        }
    }

    pub fn halt(&mut self, halt: Halt, now: Timestamp) {
        let (state, stop) = match halt {
            Halt::Paused | Halt::Pending => (State::Paused, Stop::because("paused on request")),
            Halt::Waiting(stop) => (State::Waiting, stop),
            Halt::Failed(error) => (State::Failed, error.into()),
            Halt::Blocked(stop) => {
                self.mark(Mark::Stuck, Some(&stop), now);
                (State::Blocked, stop)
            }
        };
        self.state = state;
        self.stop = Some(stop);
    }

    pub fn renew_budgets(&mut self) {
        self.bounces.clear();
    }

    /// Goes to `row` as if from outside its segment.
    pub fn enter_afresh<W>(&mut self, row: &Row<W>) {
        if let Some(segment) = &row.segment {
            *self.segment_entries.entry(segment.clone()).or_default() += 1;
        }
        self.enter(row, Vec::new());
    }

    pub fn has_visited(&self, row: &RowName) -> bool {
        self.visits.contains_key(row)
    }

    fn route<W>(&mut self, graph: &Graph<W>, row: &Row<W>, outcome: Outcome, now: Timestamp) -> Result<()> {
        let bounces = self.bounces.get(&row.name).copied().unwrap_or(0);
        match (outcome, &row.on_stuck) {
            (Outcome::Done, _) => {
                self.mark(Mark::Done, None, now);
                match row.on_done.as_ref().map(|next| row_named(graph, next)).transpose()? {
                    Some(next) if next.segment == row.segment => self.enter(next, Vec::new()),
                    Some(next) => self.enter_afresh(next),
                    None => {
                        self.state = State::Done;
                        self.findings = Vec::new();
                    }
                }
            }
            (Outcome::Stuck(stop), Some(target)) if bounces < row.max_bounces => {
                self.mark(Mark::Stuck, Some(&stop), now);
                self.bounces.insert(row.name.clone(), bounces + 1);
                self.enter(row_named(graph, target)?, stop.findings);
            }
            (Outcome::Stuck(stop), Some(_)) => {
                let reason = format!("{}, and {} has no bounce left of its {}", stop.reason, row.name, row.max_bounces);
                self.halt(Halt::Blocked(Stop { reason, is_out_of_budget: true, ..stop }), now);
            }
            (Outcome::Stuck(stop), None) => self.halt(Halt::Blocked(stop), now),
        }
        Ok(())
    }

    fn enter<W>(&mut self, row: &Row<W>, findings: Vec<String>) {
        *self.visits.entry(row.name.clone()).or_default() += 1;
        self.row = row.name.clone();
        self.findings = findings;
    }

    fn visit<W>(&self, row: &Row<W>) -> Visit {
        let segment_entry = row.segment.as_ref().and_then(|segment| self.segment_entries.get(segment));
        Visit {
            number: self.visit_number(),
            segment_entry: *segment_entry.unwrap_or(&1),
            findings: self.findings.clone(),
        }
    }

    fn visit_number(&self) -> u32 {
        *self.visits.get(&self.row).unwrap_or(&1)
    }

    /// Adds to the history. A visit that is stuck again after a resume is listed once.
    fn mark(&mut self, outcome: Mark, stop: Option<&Stop>, at: Timestamp) {
        let visit = self.visit_number();
        if self.history.last().is_none_or(|last| (&last.row, last.visit, last.outcome) != (&self.row, visit, outcome)) {
            let reason = stop.map(|stop| stop.reason.clone());
            self.history.push(Entry { row: self.row.clone(), visit, outcome, at, reason });
        }
    }
}

fn row_named<'a, W>(graph: &'a Graph<W>, name: &RowName) -> Result<&'a Row<W>> {
    graph.row(name).ok_or_else(|| {
        Error::new(ErrorCode::BadRecipe, format!("the run is at the row `{name}`, which its recipe does not have"))
            .hint("give the task a recipe with that row: lyx run --recipe NAME|FILE")
    })
}
