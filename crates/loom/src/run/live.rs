//! A live run: the one process that drives a task, for the person who started it.

use std::rc::Rc;
use std::sync::Arc;

use fabric::{Pair, Place, Tenure};
use gateway::{Control, Record};
use landing::Mode;
use shed::{Entry, Flow, Halt, RowName, State};
use shuttle::EngineName;
use sys::{Awake, Error, Interrupt, Machine, Result, fs};

use super::driver::{Driver, Outfit};
use crate::config::Config;
use crate::forge::Access;
use crate::run::crew::{Audience, Crew, Site};
use crate::run::notice::Notice;
use crate::run::requests::Requests;
use crate::run::rules::Rules;
use crate::run::{Course, Run};
use crate::{Flags, Held, Status, agenda, agents, furniture, verification};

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
    let pair = &held.pair;
    let is_done = Status::glance(&held.pair)?.is_done();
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
    let hub = pair.hub.clone();
    let notice = Notice::of_stop(pair, &status);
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
        let pair = &held.pair;
        let config = Config::load(Some(&held.pair.hub))?;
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
        let site =
            Site { machine, owner: &pair.scratch, meter: crate::cost::meter_of(&pair.hub), status: status.concat() };
        let mut crew = Crew::new(config, flags, &course.recipe, site)?;
        let operator = self.clone();
        let wants_pause: Box<dyn Fn() -> bool> = Box::new(move || operator.wants_pause());
        let wants_pause = Some(wants_pause).filter(|_| flags.interactive == Some(true));
        let machine = machine.clone();
        let pair = pair.clone();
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
