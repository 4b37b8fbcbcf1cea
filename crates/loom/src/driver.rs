//! The driver: the one process that walks a task's recipe.

use std::rc::Rc;

use evidence::Checker;
use gateway::{Agents, Control, Gateway, Record, Terms, Tools};
use shed::{Entry, Flow, Halt, Host, Outcome, Row, RowName, State, Visit, Walk};
use shuttle::Shuttle;
use sys::clock::Timestamp;
use sys::{Interrupt, Machine, Result};

use crate::config::Config;
use crate::recipe::Work;
use crate::requests::Requests;
use crate::rows::Rows;
use crate::run::{self, Course, Held, Run};
use crate::{Status, board};

/// Is told how a run is going, for showing.
pub trait Observer {
    fn row_began(&self, row: &RowName, rows_done: usize);
    fn row_ended(&self, entry: &Entry);
    fn activity(&self, activity: &str);
}

/// Drives a prepared task until it is done or stopped, then lets go of its lock.
pub fn drive(machine: &Machine, held: Held, interrupt: &Interrupt, observer: Rc<dyn Observer>) -> Result<Status> {
    let (pair, status) = (&held.pair, Status::read(&held.pair)?);
    if status.is_done() {
        return Ok(status);
    }
    let config = Config::load(Some(&pair.hub))?;
    let run = Run::open(&held)?;
    let agents = Shuttle::new(&run.course.task.flags.over(&config.shuttle), machine, &pair.scratch)?;
    let control = Operator { requests: Requests::of(pair), interrupt: interrupt.clone(), observer: observer.clone() };
    let outfit = Outfit { machine, interrupt, agents: Box::new(agents), control: Box::new(control), observer };

    let walked = Driver::new(&held, run, config, outfit).and_then(|(mut driver, mut walk)| driver.drive(&mut walk));
    let _ = Requests::of(pair).clear_pause();
    let status = Status::read(pair)?;
    Ok(match walked {
        Ok(()) => status,
        // Not even the failure could be recorded, as on a full disk.
        Err(error) => status.failed_with(error),
    })
}

/// What differs between a live run and a replay.
pub(crate) struct Outfit<'a> {
    pub machine: &'a Machine,
    pub interrupt: &'a Interrupt,
    pub agents: Box<dyn Agents>,
    pub control: Box<dyn Control>,
    pub observer: Rc<dyn Observer>,
}

pub(crate) struct Driver {
    pub gateway: Gateway,
    pub rows: Rows,
    observer: Rc<dyn Observer>,
}

impl Driver {
    pub fn new(held: &Held, run: Run, config: Config, outfit: Outfit<'_>) -> Result<(Self, Walk)> {
        let (pair, Run { record, course: Course { walk, task, recipe, parent } }) = (&held.pair, run);
        pair.mend(&held.lock, &record.journal.head)?;
        let gateway = Gateway {
            record,
            worktree: pair.worktree()?,
            terms: Terms {
                task: pair.slug.to_string(),
                intent: task.intent,
                parent,
                verify: task.verify,
                setup: config.evidence.setup.clone(),
                attempts: config.shuttle.attempts,
            },
            tools: Tools {
                agents: outfit.agents,
                control: outfit.control,
                stencils: Some(board::stencils_of(Some(&pair.hub))),
                checker: Checker {
                    machine: outfit.machine.clone(),
                    timeout: config.evidence.timeout,
                    log: pair.scratch.join("check.log"),
                },
                interrupt: outfit.interrupt.clone(),
                scratch: pair.scratch.clone(),
            },
        };
        let rows = Rows { pair: pair.clone(), recipe, flags: task.flags, limits: config.webster, mends: config.mends };
        Ok((Self { gateway, rows, observer: outfit.observer }, walk))
    }

    pub fn drive(&mut self, walk: &mut Walk) -> Result<()> {
        walk.resume();
        self.observer.row_began(&walk.row, walk.history.len());
        if let Err(halt) = self.take_up(walk).or_else(|halt| self.on_halt(halt)) {
            walk.halt(halt, self.now());
        }
        self.save(walk)?;
        walk.run(&self.rows.recipe.graph.clone(), self)
    }

    /// Looks at the world before acting: an agent that outlived its driver, and what a person has changed.
    fn take_up(&mut self, walk: &mut Walk) -> Flow<()> {
        self.gateway.finish_open_step()?;
        landing::recover_merge(&mut self.gateway)?;
        let edited = self.gateway.take_in_edits()?;
        // An edited document goes through its validator again, if the run has come that far.
        let validator = |document| self.rows.recipe.first_with(&Work::Validate(document));
        if let Some(row) = edited.into_iter().filter_map(validator).find(|row| walk.has_visited(&row.name)) {
            walk.enter_afresh(row);
        }
        Ok(())
    }

    fn on_halt<T>(&mut self, halt: Halt) -> Flow<T> {
        if let Halt::Failed(_) = halt {
            self.gateway.record.roll_back()?;
        }
        Err(halt)
    }
}

impl Host<Work> for Driver {
    fn produce(&mut self, row: &Row<Work>, visit: &Visit) -> Flow<Outcome> {
        self.observer.row_began(&row.name, self.gateway.record.rows_done());
        let outcome = self.gateway.boundary().and_then(|()| self.rows.produce(row, visit, &mut self.gateway));
        outcome.or_else(|halt| self.on_halt(halt))
    }

    fn save(&mut self, walk: &Walk) -> Result<()> {
        let ended = walk.history.get(self.gateway.record.rows_done());
        let subject = match (ended, walk.state) {
            (Some(entry), State::Running | State::Done) => format!("{}: {}", entry.row, entry.outcome),
            _ => format!("{}: {}", walk.row, walk.state),
        };
        run::save(&mut self.gateway.record, walk, &subject)?;
        ended.inspect(|entry| self.observer.row_ended(entry));
        Ok(())
    }

    fn now(&self) -> Timestamp {
        sys::clock::now()
    }
}

/// The person at the terminal, and the verbs that others run meanwhile.
struct Operator {
    requests: Requests,
    interrupt: Interrupt,
    observer: Rc<dyn Observer>,
}

impl Control for Operator {
    fn boundary(&mut self, record: &mut Record) -> Flow<()> {
        self.requests.take_approval(record)?;
        if self.interrupt.wants_pause() || self.requests.wants_pause() { Err(Halt::Paused) } else { Ok(()) }
    }

    fn announce(&self, activity: &str) {
        self.observer.activity(activity);
    }
}
