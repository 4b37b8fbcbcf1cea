//! A task's run, opened for writing.
//!
//! [`prepare`] turns [`flags`] into a [`task`] with its [`rules`], which is then [`held`]. [`live`] drives it for an
//! operator, with a [`crew`] of agents, and hears the [`requests`] of other processes; each of those is an
//! [`intervention`]. The [`driver`] under it, which a replay shares, is shed's host. [`obligations`] says what the
//! change still owes, and a [`notice`] tells of a stop.

pub mod crew;
pub mod driver;
pub mod flags;
pub mod held;
pub mod intervention;
pub mod live;
pub mod notice;
pub mod obligations;
pub mod prepare;
pub mod requests;
pub mod rules;
pub mod task;

use fabric::{Origin, Pair};
use gateway::{Journal, Record};
use git::{Branch, Snapshot, Store};
use shed::Walk;
use shuttle::{Attempt, Document};
use sys::stored::Stored;
use sys::{Code, Error, Result, fs};

use crate::run::intervention::Verb;
use crate::run::task::Task;
use crate::{Held, Recipe};

pub(crate) const STATUS: &str = "status.json";
pub(crate) const RECIPE: &str = "recipe.yaml";

pub(crate) struct Run {
    pub record: Record,
    pub course: Course,
}

/// Where a run goes, and how far it has come.
pub(crate) struct Course {
    pub walk: Walk,
    pub task: Task,
    pub recipe: Recipe,
    pub parent: Branch,
}

/// Whether this file of a task's weft is one that only lyx writes.
pub(crate) fn is_record(path: &str) -> bool {
    path.ends_with(".json") || path == RECIPE || path.starts_with("steps/") || path.starts_with("artifacts/")
}

/// Whether it is one of those that a run puts back without loss. An artifact is read when no run is left to do so.
pub(crate) fn is_restored(path: &str) -> bool {
    is_record(path) && !path.starts_with("artifacts/") && !Document::ALL.iter().any(|document| document.holds(path))
}

/// Fails unless the pair exists and has a run.
pub fn require_run(pair: &Pair) -> Result<()> {
    if pair.snapshot()?.read(STATUS)?.is_some() { Ok(()) } else { Err(no_run(pair)) }
}

/// The recipe that the task keeps.
pub(crate) fn recipe_of(pair: &Pair) -> Result<Recipe> {
    let bytes = pair.snapshot()?.read(RECIPE)?.ok_or_else(|| no_run(pair))?;
    Recipe::parse(&pair.weft.join(RECIPE), String::from_utf8_lossy(&bytes).into_owned())
}

/// A file that the weft of every run has.
pub(crate) fn require<T: Stored>(weft: &Snapshot, path: &str, pair: &Pair) -> Result<T> {
    weft.load(path)?.ok_or_else(|| no_run(pair))
}

pub(crate) fn no_run(pair: &Pair) -> Error {
    if !pair.exists().unwrap_or(false) {
        return pair.unknown();
    }
    Error::new(Code::NoTask, format!("the pair `{}` has no run yet", pair.slug))
        .hint(format!("lyx run \"WHAT TO DO\" --task {}", pair.slug))
}

impl Run {
    pub fn open(held: &Held) -> Result<Self> {
        require_run(&held.pair)?;
        Self::in_store(&held.pair, held.store()?)
    }

    pub fn in_store(pair: &Pair, store: Store) -> Result<Self> {
        let (walk, task): (Walk, Task) =
            store.load(STATUS)?.zip(store.load(Task::PATH)?).ok_or_else(|| no_run(pair))?;
        let text = String::from_utf8_lossy(&store.read(RECIPE)?.unwrap_or_default()).into_owned();
        let recipe = Recipe::parse(&pair.weft.join(RECIPE), text)?;
        let record = Record::open(store, walk.row.clone(), walk.history.len())?;
        Ok(Self { record, course: Course { walk, task, recipe, parent: pair.origin()?.parent } })
    }

    /// Starts a run in a pair that has none.
    pub fn begin(held: &Held, origin: &Origin, task: Task, recipe: Recipe) -> Result<()> {
        let pair = &held.pair;
        let mut store = held.store()?;
        Origin::update(&mut store, |stored| stored.clone_from(origin))?;
        store.save(Journal::PATH, &Journal::new(&pair.hub.warp(), &origin.base)?)?;
        let walk = Walk::new(&recipe.graph);
        let record = Record::open(store, walk.row.clone(), 0)?;
        let mut run = Self { record, course: Course { walk, task, recipe, parent: origin.parent.clone() } };
        run.apply(&run.course.terms())
    }

    /// Ends the open attempts, and records their outboxes, which may hold a person's draft.
    pub fn withdraw_attempts(&mut self, pair: &Pair) -> Result<()> {
        let attempts = self.open_attempts(pair)?;
        for attempt in &attempts {
            attempt.withdraw()?;
            for file in fs::files_below(&attempt.outbox()).take(2 * formats::plan::CARD_LIMIT) {
                let name = file.strip_prefix(&pair.scratch).unwrap_or(&file).to_string_lossy().into_owned();
                self.record.store.write(name, fs::read(&file)?.unwrap_or_default());
            }
        }
        if attempts.is_empty() { Ok(()) } else { self.save("Keep the outbox") }
    }

    pub fn open_attempts(&self, pair: &Pair) -> Result<Vec<Attempt>> {
        let attempts = self.record.journal.open_attempts(&self.record.store, &pair.scratch)?;
        Ok(attempts.into_iter().map(|(_, attempt)| attempt).collect())
    }

    pub fn save(&mut self, subject: &str) -> Result<()> {
        save(&mut self.record, &self.course.walk, subject)
    }
}

impl Course {
    /// The verb that sets the terms as they are.
    pub fn terms(&self) -> Verb {
        Verb::Run { task: Box::new(self.task.clone()), recipe: self.recipe.text.clone(), parent: self.parent.clone() }
    }
}

/// Commits the walk together with all that was written since the last commit.
pub(crate) fn save(record: &mut Record, walk: &Walk, subject: &str) -> Result<()> {
    record.move_to(walk.row.clone(), walk.history.len());
    record.store.save(STATUS, walk)?;
    record.commit(subject)
}
