//! A task whose lock is held, and its run opened for writing.

use std::time::{Duration, Instant};

use fabric::{Origin, Pair};
use gateway::{Journal, Record};
use git::{Branch, Store};
use shed::{State, Walk};
use sys::{Code, Error, Lock, Result};

use crate::Recipe;
use crate::task::Task;
use crate::verb::Verb;

pub(crate) const STATUS: &str = "status.json";
pub(crate) const RECIPE: &str = "recipe.yaml";

/// A process that is only recording something, or has just stopped, lets go of the lock within this time.
const HANDOVER: Duration = Duration::from_secs(10);

/// A task, and the lock that makes this process its only writer.
pub struct Held {
    pub pair: Pair,
    pub lock: Lock,
}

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

impl Held {
    /// `None` if a driver is at work.
    pub fn try_take(pair: &Pair) -> Result<Option<Self>> {
        let start = Instant::now();
        loop {
            if let Some(lock) = pair.try_lock()? {
                return Ok(Some(Self { pair: pair.clone(), lock }));
            }
            let state = pair.snapshot()?.load::<Walk>(STATUS)?.map(|walk| walk.state);
            if state == Some(State::Running) || start.elapsed() > HANDOVER {
                return Ok(None);
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// Fails, naming the holder, if a driver is at work.
    pub fn take(pair: &Pair) -> Result<Self> {
        Self::try_take(pair)?.ok_or_else(|| pair.busy())
    }
}

/// Fails unless the pair exists and has a run.
pub fn require_run(pair: &Pair) -> Result<()> {
    if pair.snapshot()?.read(STATUS)?.is_some() { Ok(()) } else { Err(no_run(pair)) }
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
        Self::in_store(&held.pair, held.pair.store(&held.lock)?)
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
    pub fn begin(pair: &Pair, mut store: Store, origin: &Origin, task: Task, recipe: Recipe) -> Result<()> {
        Origin::update(&mut store, |stored| stored.clone_from(origin))?;
        store.save(Journal::PATH, &Journal::new(&pair.hub.warp(), &origin.base)?)?;
        let walk = Walk::new(&recipe.graph);
        let record = Record::open(store, walk.row.clone(), 0)?;
        let mut run = Self { record, course: Course { walk, task, recipe, parent: origin.parent.clone() } };
        run.apply(&run.course.terms())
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
