//! Simulating a run of a recipe with outcomes that the user supplies. It uses the same phase machine as a real run, but
//! no agent, worktree or weft.

use std::collections::{BTreeMap, VecDeque};
use std::str::FromStr;

use formats::did_you_mean;
use formats::yaml::parse_word;
use loom::{AnyRowEngine, Recipe, RecipeRow};
use recipe::RowWork;
use serde::Serialize;
use shed::{Flow, Halt, RowName, RowOutcome, Stop, Visit, Walk, WalkHistoryEntry, WalkHost, WalkState};
use sys::clock::Timestamp;
use sys::{Error, ErrorCode, Result};

/// The highest repeat count that an outcome can have, as in `stuck:9`.
const REPEAT_LIMIT: usize = 1000;

/// The outcomes that one row is to have on its successive visits in a simulated run, parsed from an argument such as
/// `ROW=stuck,stuck,done`.
#[derive(Debug, Clone)]
pub struct ScriptedRowOutcomes {
    row: String,
    outcomes: Vec<SimulatedOutcome>,
}

/// The outcome of one visit to a row in a simulated run.
#[derive(Debug, Clone, Copy, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
enum SimulatedOutcome {
    Done,
    Stuck,
    Waiting,
}

/// The result of a simulated run of a recipe: where it ended, and which rows it passed.
#[derive(Debug, Serialize)]
pub struct SimulationResult {
    pub state: WalkState,
    /// The row at which the run ended.
    pub row: RowName,
    /// Why the run stopped. `None` if it is done.
    pub reason: Option<String>,
    pub history: Vec<WalkHistoryEntry>,
    /// The rows that had scripted outcomes left when the run ended.
    pub unused: Vec<RowName>,
}

impl FromStr for ScriptedRowOutcomes {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (row, outcomes) = text.split_once('=').ok_or("write it as ROW=stuck,done")?;
        let repeated = |item: &str| {
            let (word, times) = item.split_once(':').unwrap_or((item, "1"));
            let times = times.trim().parse().ok().filter(|times| *times <= REPEAT_LIMIT);
            Ok(vec![
                parse_word("outcome", word)?;
                times.ok_or(format!("after `:`, give a number up to {REPEAT_LIMIT}"))?
            ])
        };
        let outcomes = outcomes.split(',').map(repeated).collect::<Result<Vec<_>, String>>()?.concat();
        Ok(Self { row: row.trim().to_owned(), outcomes })
    }
}

/// A stand-in for the driver in a simulated run, which answers each visit to a row with that row's next scripted
/// outcome.
struct SimulatedDriver(BTreeMap<RowName, VecDeque<SimulatedOutcome>>);

/// Simulates a run of `recipe`. A row with no scripted outcome left is done, except that a mender (a Burler) hands
/// back.
pub fn simulate(recipe: &Recipe, scripted: &[ScriptedRowOutcomes]) -> Result<SimulationResult> {
    let rows = recipe.graph.rows();
    let mut driver = SimulatedDriver(BTreeMap::new());
    for ScriptedRowOutcomes { row, outcomes } in scripted {
        let found = rows.iter().find(|known| known.name.0.eq_ignore_ascii_case(row)).ok_or_else(|| {
            let remedy = did_you_mean(row, rows.iter().map(|row| &row.name.0));
            Error::new(ErrorCode::BadInput, format!("the recipe has no row `{row}`; {remedy}"))
                .hint("lyx recipe graph NAME")
        })?;
        driver.0.entry(found.name.clone()).or_default().extend(outcomes);
    }
    let mut walk = Walk::new(&recipe.graph);
    walk.run(&recipe.graph, &mut driver)?;
    let unused = driver.0.into_iter().filter(|(_, left)| !left.is_empty()).map(|(row, _)| row).collect();
    Ok(SimulationResult {
        state: walk.state,
        row: walk.row,
        reason: walk.stop.map(|stop| stop.reason),
        history: walk.history,
        unused,
    })
}

impl WalkHost<RowWork<AnyRowEngine>> for SimulatedDriver {
    fn produce(&mut self, row: &RecipeRow, _: &Visit) -> Flow<RowOutcome> {
        let default_outcome =
            if row.work.descriptor.is_a_mender() { SimulatedOutcome::Stuck } else { SimulatedOutcome::Done };
        // If a row that approves code has no `on_stuck`, rejected code is mended within the row, which then asks again.
        let mends = row.on_stuck.is_none() && row.work.descriptor.approves_code();
        loop {
            match self.0.get_mut(&row.name).and_then(VecDeque::pop_front).unwrap_or(default_outcome) {
                SimulatedOutcome::Done => return Ok(RowOutcome::Done),
                SimulatedOutcome::Stuck if mends => {}
                SimulatedOutcome::Stuck => return Ok(RowOutcome::Stuck(Stop::because("it is stuck"))),
                SimulatedOutcome::Waiting => return Err(Halt::Waiting(Stop::because("it waits for a person"))),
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
