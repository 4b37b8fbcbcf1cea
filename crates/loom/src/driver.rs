//! The driver: the one process that walks a task's recipe.

use std::rc::Rc;
use std::sync::Arc;

use evidence::{Checker, Conditions};
use fabric::{Pair, Place, Tenure};
use gateway::{Agents, Control, Gateway, Lanes, Record, Terms, Tools};
use landing::{Forge, Mode};
use shed::{Entry, Flow, Halt, Host, Outcome, Row, RowName, State, Visit, Walk};
use shuttle::{EngineName, Meter, Stencils};
use sys::clock::Timestamp;
use sys::{Awake, Error, Interrupt, Machine, Result, fs};

use crate::config::Config;
use crate::crew::{Audience, Crew, Site};
use crate::forge::Access;
use crate::notice::Notice;
use crate::recipe::Work;
use crate::requests::Requests;
use crate::rows::Rows;
use crate::run::{self, Course, RECIPE, Run};
use crate::task::Rules;
use crate::{Flags, Held, Recipe, Status, agenda, agents, furniture, verification};

/// Disk space that a driver holds back, so that it can still record that the disk is full.
const RESERVE_BYTES: usize = 256 << 10;

/// Is told how a run is going, for showing.
pub trait Observer {
    fn row_began(&self, row: &RowName, rows_done: usize);
    /// `findings` are those that a bounce carries on.
    fn row_ended(&self, entry: &Entry, findings: &[String]);
    fn activity(&self, activity: &str);
    /// An agent waits for an answer to this; with `None`, it no longer does.
    fn question(&self, question: Option<&str>);
    /// What a person has typed since the question, if they have finished.
    fn answer(&self) -> Option<String>;
}

/// How far a driver goes.
#[derive(Debug, Clone, Default)]
pub enum Reach {
    #[default]
    End,
    /// It pauses before this row.
    Row(String),
    Move(webster::Move),
}

/// Drives a prepared task until it is done or stopped, then lets go of its lock.
pub fn drive(
    machine: &Machine,
    held: Held,
    reach: Reach,
    interrupt: &Interrupt,
    observer: Rc<dyn Observer>,
) -> Result<Status> {
    let (pair, is_done) = (&held.pair, Status::glance(&held.pair)?.is_done());
    agenda::follow(pair);
    if is_done {
        return Status::read(pair).inspect(|status| crate::knowledge::keep(pair, status));
    }
    let reserve = fs::Files::from([("reserve".to_owned(), vec![1; RESERVE_BYTES])]);
    let tenure = held.tenure.clone().inspect(|tenure| tenure.stop_when_lost(interrupt));
    let operator = Operator { requests: Requests::of(pair), interrupt: interrupt.clone(), observer, tenure, reach };
    let _awake = Awake::keep(machine);
    let driven = fs::write_files(&pair.scratch, &reserve).and_then(|()| operator.drive(machine, &held));
    let _ = fs::remove_file(&pair.scratch.join("reserve")).and(operator.requests.clear_pause());

    let status = match (held.loss(), driven) {
        (Some(loss), _) => Status::read(pair)?.lost(loss),
        (_, Err(error)) if record_failure(&held, error.clone()).is_err() => Status::read(pair)?.failed_with(error),
        _ => Status::read(pair).inspect(|status| agenda::Listing::keep(pair, status))?,
    };
    agenda::follow(pair);
    crate::knowledge::keep(pair, &status);
    // The notice's command may act on the task, so that must be free by then.
    let (hub, notice) = (pair.hub.clone(), Notice::of_stop(pair, &status));
    drop((operator, held));
    notice.inspect(|notice| notice.send(machine, &hub));
    Ok(status)
}

fn record_failure(held: &Held, error: Error) -> Result<()> {
    let mut run = Run::open(held)?;
    if run.course.walk.state != State::Done {
        run.course.walk.halt(Halt::Failed(error), sys::clock::now());
    }
    run.save("Fail")
}

/// The person at the terminal, and the verbs that others run meanwhile.
#[derive(Clone)]
struct Operator {
    requests: Requests,
    interrupt: Interrupt,
    observer: Rc<dyn Observer>,
    tenure: Option<Arc<Tenure>>,
    reach: Reach,
}

impl Operator {
    fn drive(&self, machine: &Machine, held: &Held) -> Result<()> {
        let (pair, config) = (&held.pair, Config::load(Some(&held.pair.hub))?);
        loop {
            let mut run = Run::open(held)?;
            self.requests.apply_verbs(&mut run)?;
            let Course { task, recipe, .. } = &mut run.course;
            // `prepare` has not seen a recipe that a model chose, nor a landing by hand.
            let rules = Rules::of(&config, &task.flags, recipe, Some(&pair.hub));
            // Version 1 stored no owner, so such a task is theirs who next runs it.
            let is_adopted = task.owner.is_none();
            if is_adopted {
                task.owner = Some(pair.hub.warp().committer()?);
            }
            if std::mem::replace(&mut task.rules, rules) != task.rules || is_adopted {
                run.apply(&run.course.terms())?;
            }
            let proposes = run.course.task.flags.land == Some(Mode::Pr) && run.course.task.by_hand.is_none();
            let forge = || Access::find(machine, &Place::of(&pair.hub.prime)?, &config)?.into_forge(pair, &config);
            let crew = self.crew(machine, pair, &config, &run.course)?;
            let host = crew.shuttle.host.clone();
            let outfit = Outfit {
                machine,
                interrupt: &self.interrupt,
                agents: Box::new(crew),
                control: Box::new(self.clone()),
                stencils: Some(furniture::stencils_of(Some(&pair.hub))),
                records: Some(config.records.delivery(&pair.hub)),
                contracts: verification::for_runs(machine, &pair.hub, &config),
                observer: self.observer.clone(),
                conditions: &config.conditions,
                id: Some(pair.id()?),
                forge: proposes.then(forge).transpose()?,
            };
            let (mut driver, mut walk) = Driver::new(held, run, outfit)?;
            driver.rows.only = if let Reach::Move(only) = self.reach { Some(only) } else { None };
            let driven = driver.drive(&mut walk);
            if agents::live(pair).is_empty() {
                host.close();
                (1..=Flags::LANE_LIMIT).for_each(|lane| host.beside(lane).close());
            }
            driven?;
            // A verb that was left stops the walk at its next boundary, and is applied on the way round.
            let goes_on = walk.state == State::Running || (!self.wants_pause() && !self.requests.verbs()?.is_empty());
            if walk.state == State::Done || !goes_on {
                return Ok(());
            }
        }
    }

    fn crew(&self, machine: &Machine, pair: &Pair, config: &Config, course: &Course) -> Result<Crew> {
        let by_hand = Flags { engine: Some(EngineName::Manual), ..Flags::default() };
        let flags = if course.task.by_hand.is_some() { &by_hand } else { &course.task.flags };
        let status =
            [&machine.helper_words("status-pane")[..], &[pair.hub.root.display().to_string(), pair.slug.to_string()]];
        let site = Site {
            machine,
            owner: &pair.scratch,
            meter: Meter { folder: pair.hub.meter_folder() },
            status: status.concat(),
        };
        let (mut crew, operator) = (Crew::new(config, flags, &course.recipe, site)?, self.clone());
        let wants_pause: Box<dyn Fn() -> bool> = Box::new(move || operator.wants_pause());
        let wants_pause = Some(wants_pause).filter(|_| flags.interactive == Some(true));
        let (machine, pair) = (machine.clone(), pair.clone());
        let on_question =
            Box::new(move |question: &str| Notice::of_question(&pair.slug, question).send(&machine, &pair.hub));
        crew.requests = Some(self.requests.clone());
        crew.audience = Some(Audience { observer: self.observer.clone(), wants_pause, on_question });
        Ok(crew)
    }

    fn wants_pause(&self) -> bool {
        self.interrupt.wants_pause() || self.requests.wants_pause()
    }
}

impl Control for Operator {
    fn after_step(&mut self, _: &Record) -> Flow<()> {
        self.tenure.as_ref().map_or(Ok(()), |tenure| tenure.flush()).map_err(|loss| Halt::Waiting(loss.into()))
    }

    fn boundary(&mut self, record: &Record) -> Flow<()> {
        self.after_step(record)?;
        let has_arrived = matches!(&self.reach, Reach::Row(row) if row.eq_ignore_ascii_case(&record.row().0));
        if has_arrived || self.wants_pause() || !self.requests.verbs()?.is_empty() { Err(Halt::Paused) } else { Ok(()) }
    }

    fn announce(&self, activity: &str) {
        self.observer.activity(activity);
    }
}

/// What differs between a live run and a replay.
pub(crate) struct Outfit<'a> {
    pub machine: &'a Machine,
    pub interrupt: &'a Interrupt,
    pub agents: Box<dyn Agents>,
    pub control: Box<dyn Control>,
    pub stencils: Option<Stencils>,
    pub records: Option<records::Delivery>,
    pub contracts: gateway::Contracts,
    pub observer: Rc<dyn Observer>,
    pub conditions: &'a Conditions,
    pub id: Option<String>,
    pub forge: Option<Forge>,
}

pub(crate) struct Driver {
    gateway: Gateway,
    rows: Rows,
    observer: Rc<dyn Observer>,
    begun: Option<(RowName, usize)>,
}

impl Driver {
    pub fn new(held: &Held, run: Run, outfit: Outfit<'_>) -> Result<(Self, Walk)> {
        let (pair, Run { record, course: Course { walk, task, recipe, parent } }) = (&held.pair, run);
        held.mend()?;
        let (rules, worktree) = (&task.rules, pair.worktree()?);
        let mut checker = Checker::new(outfit.machine, outfit.conditions, rules.check_timeout, &pair.scratch)?;
        (checker.task, checker.locks) = (pair.slug.to_string(), pair.hub.locks_folder());
        let gateway = Gateway {
            record,
            terms: Terms {
                task: pair.slug.to_string(),
                intent: task.whole_intent(),
                parent,
                verify: task.verify.clone(),
                fast: rules.gates.fast.as_ref().map(|command| worktree.origin.at_the_top(command)),
                setup: rules.setup.clone(),
                reruns: rules.gates.reruns,
                kind: task.flags.kind.unwrap_or_default(),
                tests: rules.gates.tests.clone(),
                attempts: rules.attempts,
                is_interactive: task.flags.interactive == Some(true),
                small_cards: rules.webster.local.map(webster::Small::in_words).unwrap_or_default(),
            },
            tools: Tools {
                agents: outfit.agents,
                control: outfit.control,
                stencils: outfit.stencils,
                records: outfit.records,
                contracts: Some(outfit.contracts),
                checker,
                interrupt: outfit.interrupt.clone(),
                scratch: pair.scratch.clone(),
            },
            worktree,
            lanes: Lanes::of(Some(pair.clone())),
        };
        let rows = Rows {
            pair: pair.clone(),
            tenure: held.tenure.clone(),
            recipe: if task.by_hand.is_some() { Recipe::by_hand()? } else { recipe },
            task,
            id: outfit.id,
            forge: outfit.forge,
            only: None,
        };
        Ok((Self { gateway, rows, observer: outfit.observer, begun: None }, walk))
    }

    /// Leaves the walk running if the task has got another recipe, which needs another driver.
    pub fn drive(&mut self, walk: &mut Walk) -> Result<()> {
        walk.resume();
        self.begin_row(&walk.row);
        if let Err(halt) = self.take_up(walk).or_else(|halt| self.on_halt(halt)) {
            walk.halt(halt, self.now());
        }
        self.save(walk)?;
        walk.run(&self.rows.recipe.graph.clone(), self)?;
        if !self.is_routed(walk) {
            return Ok(());
        }
        let text = String::from_utf8_lossy(&self.gateway.record.store.read(RECIPE)?.unwrap_or_default()).into_owned();
        walk.enter_afresh(Recipe::parse(RECIPE.as_ref(), text)?.entry_after_preflight());
        walk.state = State::Running;
        self.save(walk)
    }

    /// A resumed run is at work on its row before the walk enters that, and says so once.
    fn begin_row(&mut self, row: &RowName) {
        let place = (row.clone(), self.gateway.record.rows_done());
        if self.begun.replace(place.clone()).as_ref() != Some(&place) {
            self.observer.row_began(row, place.1);
        }
    }

    fn is_routed(&self, walk: &Walk) -> bool {
        let row = self.rows.recipe.graph.row(&walk.row);
        walk.state == State::Done && row.is_some_and(|row| matches!(row.work, Work::Route(_)))
    }

    /// Looks at the world before acting: an agent that outlived its driver, and what a person has changed.
    fn take_up(&mut self, walk: &mut Walk) -> Flow<()> {
        self.gateway.finish_open_step()?;
        landing::recover_merge(&mut self.gateway)?;
        let edited = self.gateway.take_in_edits()?;
        // An edited document goes through its validator again, if the run has come that far.
        let validator = |document| self.rows.recipe.first_with(&Work::Validate(document));
        let executor =
            self.rows.recipe.first_with(&Work::Webster).filter(|_| edited.contains(&shuttle::Document::Plan));
        if let Some(row) =
            edited.iter().copied().filter_map(validator).chain(executor).find(|row| walk.has_visited(&row.name))
        {
            walk.enter_afresh(row);
        }
        let has_lanes = self.rows.task.rules.webster.lanes > 1;
        let sets_up = |row: &Row<Work>| row.work == Work::Preflight || (row.work == Work::Webster && has_lanes);
        if self.rows.recipe.graph.row(&walk.row).is_some_and(sets_up) { Ok(()) } else { self.gateway.set_up_if_new() }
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
        self.begin_row(&row.name);
        let outcome = self.gateway.boundary().and_then(|()| self.rows.produce(row, visit, &mut self.gateway));
        outcome.or_else(|halt| self.on_halt(halt))
    }

    fn save(&mut self, walk: &Walk) -> Result<()> {
        // It is saved together with its entry into the chosen recipe, so that nobody takes it for done.
        if self.is_routed(walk) {
            return Ok(());
        }
        let ended = walk.history.get(self.gateway.record.rows_done());
        let subject = match (ended, walk.state) {
            (Some(entry), State::Running | State::Done) => format!("{}: {}", entry.row, entry.outcome),
            _ => format!("{}: {}", walk.row, walk.state),
        };
        self.gateway.record.journal.blocks += u32::from(walk.state == State::Blocked);
        run::save(&mut self.gateway.record, walk, &subject)?;
        ended.inspect(|entry| self.observer.row_ended(entry, if walk.stop.is_none() { &walk.findings } else { &[] }));
        Ok(())
    }

    fn now(&self) -> Timestamp {
        sys::clock::now()
    }
}
