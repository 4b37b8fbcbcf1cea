//! Walking a recipe on given outcomes, with the phase machine of a real run and nothing else of one.

use std::collections::{BTreeMap, VecDeque};
use std::str::FromStr;

use formats::did_you_mean;
use formats::yaml::word_in;
use loom::{AnyEngine, Recipe, RecipeRow};
use recipe::RowWork;
use serde::Serialize;
use shed::{Entry, Flow, Halt, Host, Outcome, RowName, State, Stop, Visit, Walk};
use sys::clock::Timestamp;
use sys::{Error, ErrorCode, Result};

const REPEAT_LIMIT: usize = 1000;

/// `ROW=stuck,stuck,done`: what a row comes to, one visit after another.
#[derive(Debug, Clone)]
pub struct Given {
    row: String,
    outcomes: Vec<Pretended>,
}

#[derive(Debug, Clone, Copy, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
enum Pretended {
    Done,
    Stuck,
    Waiting,
}

#[derive(Debug, Serialize)]
pub struct Simulated {
    pub state: State,
    pub row: RowName,
    pub reason: Option<String>,
    pub history: Vec<Entry>,
    /// The rows with outcomes that the walk did not come to.
    pub unused: Vec<RowName>,
}

impl FromStr for Given {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (row, outcomes) = text.split_once('=').ok_or("write it as ROW=stuck,done")?;
        let repeated = |item: &str| {
            let (word, times) = item.split_once(':').unwrap_or((item, "1"));
            let times = times.trim().parse().ok().filter(|times| *times <= REPEAT_LIMIT);
            Ok(vec![word_in("outcome", word)?; times.ok_or(format!("after `:`, give a number up to {REPEAT_LIMIT}"))?])
        };
        let outcomes = outcomes.split(',').map(repeated).collect::<Result<Vec<_>, String>>()?.concat();
        Ok(Self { row: row.trim().to_owned(), outcomes })
    }
}

struct Script(BTreeMap<RowName, VecDeque<Pretended>>);

/// Where no outcome is given, a row is done, and a Burler hands back.
pub fn simulate(recipe: &Recipe, given: &[Given]) -> Result<Simulated> {
    let rows = recipe.graph.rows();
    let mut script = Script(BTreeMap::new());
    for Given { row, outcomes } in given {
        let found = rows.iter().find(|known| known.name.0.eq_ignore_ascii_case(row)).ok_or_else(|| {
            let remedy = did_you_mean(row, rows.iter().map(|row| &row.name.0));
            Error::new(ErrorCode::BadInput, format!("the recipe has no row `{row}`; {remedy}"))
                .hint("lyx recipe graph NAME")
        })?;
        script.0.entry(found.name.clone()).or_default().extend(outcomes);
    }
    let mut walk = Walk::new(&recipe.graph);
    walk.run(&recipe.graph, &mut script)?;
    let unused = script.0.into_iter().filter(|(_, left)| !left.is_empty()).map(|(row, _)| row).collect();
    Ok(Simulated {
        state: walk.state,
        row: walk.row,
        reason: walk.stop.map(|stop| stop.reason),
        history: walk.history,
        unused,
    })
}

impl Host<RowWork<AnyEngine>> for Script {
    fn produce(&mut self, row: &RecipeRow, _: &Visit) -> Flow<Outcome> {
        let usual = if row.work.descriptor.is_a_mender() { Pretended::Stuck } else { Pretended::Done };
        // Rejected code with nowhere to bounce to is mended within the row.
        let mends = row.on_stuck.is_none() && row.work.descriptor.approves_code();
        loop {
            match self.0.get_mut(&row.name).and_then(VecDeque::pop_front).unwrap_or(usual) {
                Pretended::Done => return Ok(Outcome::Done),
                Pretended::Stuck if mends => {}
                Pretended::Stuck => return Ok(Outcome::Stuck(Stop::because("it is stuck"))),
                Pretended::Waiting => return Err(Halt::Waiting(Stop::because("it waits for a person"))),
            }
        }
    }

    fn save(&mut self, _: &Walk) -> Result<()> {
        Ok(())
    }

    fn now(&self) -> Timestamp {
        Timestamp::UNIX_EPOCH
    }
}
