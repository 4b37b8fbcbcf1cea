//! A task's run, opened for writing by the holder of its lock.

mod intervention;

use fabric::{Pair, TaskOrigin};
use gateway::{Journal, Record, RecordWriter};
use git::{Branch, Store};
use shed::Walk;
use shuttle::Attempt;
use sys::{Result, fs};
use task::weft::{RECIPE, STATUS, no_run, require_run};
use task::{Task, Verb};

use crate::{Held, Recipe};

pub struct Run {
    pub record: Record,
    pub course: Course,
}

/// Where a run goes, and how far it has come.
pub struct Course {
    pub walk: Walk,
    pub task: Task,
    pub recipe: Recipe,
    pub parent: Branch,
}

impl Run {
    pub fn open(held: &Held) -> Result<Self> {
        require_run(&held.pair)?;
        Self::in_store(&held.pair, held.store()?)
    }

    pub fn in_store(pair: &Pair, store: Store) -> Result<Self> {
        let (walk, task): (Walk, Task) =
            store.load(STATUS)?.zip(store.load(Task::PATH)?).ok_or_else(|| no_run(pair))?;
        let text = task::weft::recipe_text(&store)?;
        let recipe = Recipe::parse(&pair.weft.join(RECIPE), text)?;
        let record = Record::open(store, walk.row.clone(), walk.history.len())?;
        Ok(Self { record, course: Course { walk, task, recipe, parent: pair.origin()?.parent } })
    }

    /// Starts a run in a pair that has none.
    pub fn begin(held: &Held, origin: &TaskOrigin, task: Task, recipe: Recipe) -> Result<()> {
        let pair = &held.pair;
        let mut store = held.store()?;
        TaskOrigin::update(&mut store, |stored| stored.clone_from(origin))?;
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
                self.record.write(name, fs::read(&file)?.unwrap_or_default());
            }
        }
        if attempts.is_empty() { Ok(()) } else { self.save("Keep the outbox") }
    }

    pub fn open_attempts(&self, pair: &Pair) -> Result<Vec<Attempt>> {
        let attempts = self.record.journal().open_attempts(self.record.store(), &pair.scratch)?;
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
    record.save(STATUS, walk)?;
    record.commit(subject)
}
