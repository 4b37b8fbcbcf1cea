//! The engines that a recipe's rows can name. Each has a file of its own, and a line in [`ENGINES`].

mod agent;
mod approval;
mod batchifier;
mod bouncer;
mod burler;
mod finalize;
mod loom_preflight;
mod preflight;
mod publish;
mod route;
mod shared;
mod shell;
#[cfg(test)]
mod tests;
mod validate;
mod webster;
mod write;

use std::fmt::Debug;
use std::path::Path;
use std::sync::Arc;

use fabric::{HeldClaim, Pair};
use gateway::Gateway;
use git::{ReadStore, Store};
use knowledge::Knowledge;
use landing::PullRequestTarget;
use recipe::{ConfiguredEngine, Descriptor, EngineType, RowWork};
use shed::{Flow, Outcome, Row, Visit};
use shuttle::StencilSet;
use status::Account;
use sys::Result;
use task::Task;
use task::weft::{RECIPE, recipe_text, require_run};

pub use self::shared::documents::unfit_for;

/// Every engine, in the order in which editors offer them.
const ENGINES: &[EngineType<AnyEngine>] = &[
    preflight::ENGINE,
    loom_preflight::ENGINE,
    route::ENGINE,
    write::ENGINE,
    validate::ENGINE,
    bouncer::ENGINE,
    burler::ENGINE,
    batchifier::ENGINE,
    webster::ENGINE,
    publish::ENGINE,
    finalize::ENGINE,
    agent::ENGINE,
    shell::ENGINE,
    approval::ENGINE,
];

/// A recipe whose rows have lyx's engines.
pub type Recipe = recipe::Recipe<AnyEngine>;

/// One row of a [`Recipe`].
pub type RecipeRow = Row<RowWork<AnyEngine>>;

/// The code that does a row's work, with that row's `config`.
trait Engine: Debug + Send + Sync {
    /// Says all that the rest of lyx may know of the row.
    fn describe(&self) -> Descriptor;

    /// Does the work through the gateway. After a pause or a crash it is called again for the same visit, and the
    /// gateway answers from the record for the steps that are done.
    fn run(&self, visit: RowVisit<'_>, context: &RowContext, gateway: &mut Gateway) -> Flow<Outcome>;
}

/// The engine of one row, whichever it is.
#[derive(Debug, Clone)]
pub struct AnyEngine(Arc<dyn Engine>);

/// One stay of a run at a row. It is the same after a resume.
#[derive(Clone, Copy)]
struct RowVisit<'a> {
    row: &'a RecipeRow,
    /// Counts the visits of this row, from 1.
    number: u32,
    /// Counts the run's entries into the row's segment, from 1.
    segment_entry: u32,
    /// What the row that bounced here has found.
    findings: &'a [String],
}

/// What every engine may know of its run, beside the gateway.
pub(crate) struct RowContext {
    pub pair: Pair,
    /// The task's claim, in a hub that pushes.
    pub tenure: Option<Arc<HeldClaim>>,
    pub recipe: Recipe,
    pub task: Task,
    /// The task's id; `None` in a replay.
    pub id: Option<String>,
    /// Where the task's pull request goes, if it is to have one.
    pub pr_target: Option<PullRequestTarget>,
    /// `None` where nobody reads the prompts.
    pub stencils: Option<StencilSet>,
    pub knowledge: Knowledge,
    /// The one move that Webster is to make.
    pub only: Option<::webster::Move>,
}

impl AnyEngine {
    fn new(engine: impl Engine + 'static) -> Self {
        Self(Arc::new(engine))
    }
}

impl ConfiguredEngine for AnyEngine {
    const TYPES: &[EngineType<Self>] = ENGINES;

    fn describe(&self) -> Descriptor {
        self.0.describe()
    }
}

impl RowVisit<'_> {
    /// For the commit of what an operator's own row changes.
    fn commit_subject(&self) -> String {
        format!("Do the row {}", self.row.name)
    }
}

impl RowContext {
    /// Has the row's engine do its work.
    pub fn run_row(&self, row: &RecipeRow, visit: &Visit, gateway: &mut Gateway) -> Flow<Outcome> {
        let visit =
            RowVisit { row, number: visit.number, segment_entry: visit.segment_entry, findings: &visit.findings };
        row.work.engine.0.run(visit, self, gateway)
    }

    /// What the task's change owes, and the evidence that it has.
    fn account<'a>(&'a self, gateway: &'a Gateway) -> Account<'a, Store> {
        let task = &self.task;
        let id = self.id.as_deref();
        Account {
            weft: gateway.weft(),
            git: gateway.git(),
            task,
            journal: gateway.journal(),
            work: gateway.work(),
            origin: &gateway.worktree().origin,
            id,
        }
    }
}

/// The recipe that `lyx fabric merge` walks: the landing alone.
pub fn by_hand_recipe() -> Result<Recipe> {
    Recipe::parse(Path::new("merge"), "version: 1\nrows:\n  - {name: Finalize, engine: Finalize}\n".to_owned())
}

/// The recipe that a task keeps. Fails if the pair has no run.
pub fn recipe_of(pair: &Pair) -> Result<Recipe> {
    require_run(pair)?;
    Recipe::parse(&pair.weft.join(RECIPE), recipe_text(&pair.snapshot()?)?)
}

/// The recipe in a task's record.
pub fn recipe_in(weft: &impl ReadStore) -> Result<Recipe> {
    Recipe::parse(RECIPE.as_ref(), recipe_text(weft)?)
}
