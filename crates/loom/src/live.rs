//! A live run: the one process that drives a task, for the person who started it.

use std::rc::Rc;
use std::sync::Arc;

use fabric::{FolderContext, HeldClaim, Pair};
use gateway::{Control, Record};
use settings::config::Config;
use shed::{Flow, Halt, State};
use shuttle::AgentEngineName;
use status::Status;
use sys::{Error, Interrupt, Machine, Result, SleepInhibitor, fs};
use task::{Flags, Mode, Requests};

use crate::driver::{Driver, Outfit};
use crate::rules::knowledge_of;
use crate::{Access, Audience, Course, Crew, Held, Observer, Run, Site};

/// Disk space that a driver holds back, so that it can still record that the disk is full.
const RESERVE_BYTES: usize = 256 << 10;

/// How far a driver goes.
#[derive(Debug, Clone, Default)]
pub enum Reach {
    #[default]
    End,
    /// It pauses before this row.
    Row(String),
    Move(webster::Move),
}

/// Drives a held task until it is done or stopped, and returns how it stands then. `on_question` is told of each
/// question that an agent asks.
pub fn drive(
    machine: &Machine,
    held: &Held,
    reach: Reach,
    interrupt: &Interrupt,
    observer: Rc<dyn Observer>,
    on_question: Rc<dyn Fn(&str)>,
) -> Result<Status> {
    let pair = &held.pair;
    let reserve = fs::FilesByPath::from([("reserve".to_owned(), vec![1; RESERVE_BYTES])]);
    let tenure = held.tenure.clone().inspect(|tenure| tenure.stop_when_lost(interrupt));
    let operator =
        Operator { requests: Requests::of(pair), interrupt: interrupt.clone(), observer, on_question, tenure, reach };
    let _awake = SleepInhibitor::start(machine);
    let driven = fs::write_files(&pair.scratch, &reserve).and_then(|()| operator.drive(machine, held));
    let _ = fs::remove_file(&pair.scratch.join("reserve")).and(operator.requests.clear_pause());
    Ok(match (held.loss(), driven) {
        (Some(loss), _) => Status::read(pair)?.lost(loss),
        (_, Err(error)) if record_failure(held, error.clone()).is_err() => Status::read(pair)?.failed_with(error),
        _ => Status::read(pair).inspect(|status| status::Listing::keep(pair, status))?,
    })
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
    on_question: Rc<dyn Fn(&str)>,
    tenure: Option<Arc<HeldClaim>>,
    reach: Reach,
}

impl Operator {
    fn drive(&self, machine: &Machine, held: &Held) -> Result<()> {
        let pair = &held.pair;
        let config = Config::load(Some(&held.pair.hub))?;
        loop {
            let mut run = Run::open(held)?;
            run.apply_requests(&self.requests)?;
            let Course { task, recipe, .. } = &mut run.course;
            // `prepare` has not seen a recipe that a model chose, nor a landing by hand.
            let rules = crate::rules_for(&config, &task.flags, recipe, Some(&pair.hub));

            if std::mem::replace(&mut task.rules, rules) != task.rules {
                run.apply(&run.course.terms())?;
            }
            let proposes = run.course.task.flags.land == Some(Mode::Pr) && run.course.task.by_hand.is_none();
            let pr_target =
                || Access::find(machine, &FolderContext::of(&pair.hub.prime)?, &config)?.into_pr_target(pair, &config);
            let crew = self.crew(machine, pair, &config, &run.course)?;
            let host = crew.shuttle.host.clone();
            let outfit = Outfit {
                machine,
                interrupt: &self.interrupt,
                agents: Box::new(crew),
                control: Box::new(self.clone()),
                stencils: Some(settings::stencils_of(Some(&pair.hub))),
                knowledge: knowledge_of(machine, &pair.hub, &config),
                observer: self.observer.clone(),
                conditions: &config.conditions,
                id: Some(pair.id()?),
                pr_target: proposes.then(pr_target).transpose()?,
            };
            let (mut driver, mut walk) = Driver::new(held, run, outfit)?;
            driver.rows.only = if let Reach::Move(only) = self.reach { Some(only) } else { None };
            let driven = driver.drive(&mut walk);
            if status::agents::live(pair).is_empty() {
                host.close();
                (1..=Flags::LANE_LIMIT).for_each(|lane| host.for_lane(lane).close());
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
        let by_hand = Flags { engine: Some(AgentEngineName::Manual), ..Flags::default() };
        let flags = if course.task.by_hand.is_some() { &by_hand } else { &course.task.flags };
        let status =
            [&machine.helper_argv("status-pane")[..], &[pair.hub.root.display().to_string(), pair.slug.to_string()]];
        let site =
            Site { machine, owner: &pair.scratch, meter: status::cost::meter_of(&pair.hub), status: status.concat() };
        let mut crew = Crew::new(config, flags, &course.recipe, site)?;
        let operator = self.clone();
        let wants_pause: Box<dyn Fn() -> bool> = Box::new(move || operator.wants_pause());
        let wants_pause = Some(wants_pause).filter(|_| flags.interactive == Some(true));
        let on_question = self.on_question.clone();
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
