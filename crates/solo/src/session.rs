//! One verb's use of a checkout: its locks, its settings, and the gateway through which its steps go.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use confine::Workplace;
use evidence::{ChangeKind, Checker};
use fabric::Worktree;
use gateway::{
    Agents, Assignment, Control, Custody, Journal, Launch, Need, PreparedStep, Record, RunState, Services, Terms,
};
use git::{Branch, Store};
use loom::{Audience, Crew, Observer, Recipe, Site};
use settings::config::Config;
use shed::{Flow, Halt, RowName};
use shuttle::{
    AgentEngineName, AgentOutput, Attempt, AttemptStatus, Brief, ExpectedOutputs, Meter, ModelSpec, Role, StencilSet,
};
use sys::fs::{self, FilesByPath, OwnedFolder};
use sys::{Error, ErrorCode, Interrupt, Lock, Machine, Result, SleepInhibitor};
use task::{Flags, StepId};

use crate::{Bill, Solo, error_of};

/// The name of the lock in the scratch folder. An agent ends when its holder does.
const LOCK: &str = "lock";

/// One verb's use of a checkout. No other lyx works there while it lives.
pub(crate) struct Session<'a> {
    pub solo: &'a Solo,
    /// Holds the session's record and attempts.
    pub scratch: PathBuf,
    pub config: Config,
    pub stencils: StencilSet,
    /// Set where the agents work in a worktree of lyx's, and not in the user's checkout.
    pub project: Option<environment::UserProject>,
    pub workplace: Workplace,
    /// The checkout's, and the scratch folder's.
    _locks: [Lock; 2],
    _awake: Option<SleepInhibitor>,
}

/// The person who has typed the verb. They watch it, and can stop it with Ctrl-C.
struct Person {
    interrupt: Interrupt,
    observer: Rc<dyn Observer>,
}

/// The agents of a verb that cannot be resumed. None may outlive it, and none may be a person who answers later.
struct ForegroundAgents {
    crew: Crew,
    /// The lock that this process holds.
    tether: PathBuf,
}

impl Solo {
    /// A checkout that has a hub goes by that hub's settings and stencils.
    pub(crate) fn session(&self, scratch: PathBuf) -> Result<Session<'_>> {
        self.session_in(&self.place.checkout, scratch)
    }

    /// With those settings and stencils, in another checkout.
    pub(crate) fn session_in(&self, checkout: &Path, scratch: PathBuf) -> Result<Session<'_>> {
        let mut config = Config::load(self.place.hub.as_ref())?;
        config.shuttle.settings.host = self.host.unwrap_or(config.shuttle.settings.host);
        let lock = Lock::try_take(&Machine::private_path(checkout, "lock")?)?.ok_or_else(|| {
            Error::new(ErrorCode::Busy, format!("another lyx is at work in {}", checkout.display())).hint("wait for it")
        })?;
        let stencils = settings::stencils_of(self.place.hub.as_ref());
        let awake = SleepInhibitor::start(&self.machine);
        let locks = [lock, Lock::take_quietly(&scratch.join(LOCK))?];
        Ok(Session {
            solo: self,
            scratch,
            config,
            stencils,

            project: None,
            workplace: Workplace::UsersCheckout,

            _locks: locks,
            _awake: awake,
        })
    }

    /// In a new scratch folder, for a verb that cannot be resumed.
    pub(crate) fn one_off_session(&self) -> Result<Session<'_>> {
        self.session(Machine::private_path(sys::process::token().as_ref(), "solo")?)
    }
}

impl Session<'_> {
    pub fn crew(&self, flags: &Flags) -> Result<Crew> {
        self.crew_for(flags, &loom::by_hand_recipe()?)
    }

    pub fn crew_for(&self, flags: &Flags, recipe: &Recipe) -> Result<Crew> {
        let folder = self.solo.place.hub.as_ref().map_or(self.scratch.join("meter"), |hub| hub.meter_folder());
        let site =
            Site { machine: &self.solo.machine, owner: &self.scratch, meter: Meter { folder }, status: Vec::new() };
        let mut crew = Crew::new(&self.config, flags, recipe, site)?;
        crew.audience =
            Some(Audience { observer: self.solo.observer.clone(), wants_pause: None, on_question: Rc::new(|_| ()) });
        Ok(crew)
    }

    pub fn checker(&self) -> Result<Checker> {
        let Config { conditions, evidence, .. } = &self.config;
        let mut checker =
            Checker::new(&self.solo.machine, conditions, self.workplace.clone(), evidence.timeout, &self.scratch)?;
        checker.locks = self.solo.place.hub.as_ref().map_or(checker.locks, |hub| hub.locks_folder());
        checker.project.clone_from(&self.project);
        Ok(checker)
    }

    /// The folder of the record, and of the attempts.
    pub fn run_folder(&self) -> PathBuf {
        self.scratch.join("run")
    }

    /// Opens the session's record as a store, which is empty the first time.
    pub fn store(&self) -> Result<Store> {
        let folder = self.run_folder();
        let branch = Branch::new("main");
        fs::make_folder(&folder)?;
        Store::init(&folder.join("record.git"), &branch)?;
        Store::open(&folder.join("record.git"), &branch, &folder.join("record"))
    }

    /// The terms of work in `worktree` that belongs to no task.
    pub fn terms(&self, worktree: &Worktree, intent: String, custody: Custody) -> Terms {
        Terms {
            task: String::new(),
            intent,
            is_by_a_stranger: false,
            parent: worktree.branch().clone(),
            verify: None,
            fast: None,
            setup: None,
            is_audited: false,
            is_probed: false,
            reruns: self.config.evidence.reruns,
            kind: ChangeKind::Feature,
            tests: self.config.evidence.tests.clone(),
            attempts: self.config.shuttle.settings.attempts,
            is_interactive: false,
            small_cards: String::new(),
            custody,
        }
    }

    pub fn services(&self, agents: impl Agents + 'static) -> Services {
        let interrupt = self.solo.interrupt.clone();
        Services {
            agents: Box::new(agents),
            control: Box::new(Person { interrupt: interrupt.clone(), observer: self.solo.observer.clone() }),
            stencils: Some(self.stencils.clone()),
            enricher: None,
            interrupt,
            scratch: self.run_folder(),
            pair: None,
        }
    }

    /// The user's checkout, as a worktree that lyx commits nothing in.
    pub fn users_checkout(&self) -> Result<Worktree> {
        Worktree::of_users_checkout_as_it_is(&self.solo.place, &self.run_folder())
    }

    /// A new run in `worktree` that is not resumed. Its agents are cast as in the row `row`.
    pub fn one_off_run(&self, crew: Crew, worktree: Worktree, terms: Terms, row: &str) -> Result<RunState> {
        let mut store = self.store()?;
        store.save(Journal::PATH, &Journal::new(worktree.git(), &worktree.git().head()?)?)?;
        let record = Record::open(store, RowName(row.to_owned()), 0)?;
        let services = self.services(ForegroundAgents { crew, tether: self.scratch.join(LOCK) });
        Ok(RunState::new(terms, services, record, worktree, self.checker()?))
    }

    /// Has an agent in the user's checkout write `outputs` and the `plain` files for `brief`. Returns its run, and those
    /// files by their names in the outbox.
    pub fn ask(
        &self,
        crew: Crew,
        mut brief: Brief,
        outputs: Vec<AgentOutput>,
        plain: Vec<String>,
    ) -> Result<(RunState, FilesByPath)> {
        let place = &self.solo.place;
        let worktree = self.users_checkout()?;
        let terms = self.terms(&worktree, brief.intent.clone(), Custody::Person);
        let mut run = self.one_off_run(crew, worktree, terms, &brief.row)?;
        let footing = run.record().journal().work().footing().clone();
        let expectation = ExpectedOutputs {
            outputs,
            plain,
            artifact: None,
            footing,
            conflicts: Default::default(),
            to_waive: Vec::new(),
        };
        brief.worktree = place.checkout.clone();
        brief.workdir = place.checkout.join(&place.subfolder).components().collect();
        let answer = self.watching_head(|| run.gateway().insist(&prepared(brief, expectation, FilesByPath::new())))?;
        Ok((run, answer.files))
    }

    /// Runs `work` on the user's checkout, and warns if an agent has committed there.
    pub fn watching_head<T>(&self, work: impl FnOnce() -> Flow<T>) -> Result<T> {
        let git = self.solo.place.git();
        let before = git.head()?;
        let result = work();
        if git.head()? != before {
            log::warn!(
                "HEAD has moved from {0} while the agent worked; to take a commit back: git reset {0}",
                before.short()
            );
        }
        result.map_err(|halt| match halt {
            Halt::Blocked(stop) => {
                let steps = self.run_folder().join("steps");
                error_of(Halt::Blocked(stop.hint(format!("its prompt and terminal output are in {}", steps.display()))))
            }
            other => error_of(other),
        })
    }

    /// Ends the session once its agents have answered. Without this its folder stays, to be read.
    pub fn finish(self, run: RunState) -> Result<Bill> {
        let tokens = run.record().journal().spent().tokens.clone();
        drop(run);
        OwnedFolder(self.scratch.parent().unwrap_or(&self.scratch)).delete(&self.scratch)?;
        Ok(Bill { usage: tokens.usage(), cost: self.config.prices.cost(&tokens) })
    }
}

/// The step that asks for exactly `brief`. Each attempt's folder starts with `files`.
pub(crate) fn prepared(brief: Brief, expectation: ExpectedOutputs, files: FilesByPath) -> Assignment {
    let assignment = Assignment::new(StepId::new(brief.role.to_string()), brief.role, brief.round);
    Assignment { brief, prepared: Some(PreparedStep { expectation, files }), ..assignment }
}

impl Control for Person {
    fn boundary(&mut self, _: &Record) -> Flow<()> {
        if self.interrupt.wants_pause() { Err(Halt::Paused) } else { Ok(()) }
    }

    fn announce(&self, activity: &str) {
        self.observer.activity(activity);
    }
}

impl Agents for ForegroundAgents {
    fn cast(&mut self, need: &Need<'_>, idle: &mut dyn FnMut() -> Flow<()>) -> Flow<ModelSpec> {
        let spec = self.crew.cast(need, idle)?;
        if spec.engine == AgentEngineName::Manual {
            return Err(Error::new(ErrorCode::BadInput, "the manual engine needs a task")
                .hint("give another --model")
                .into());
        }
        Ok(spec)
    }

    fn start(&mut self, mut launch: Launch<'_>) -> Result<()> {
        launch.job.tether = Some(self.tether.clone());
        self.crew.start(launch)
    }

    fn finish(&mut self, attempt: &Attempt, role: Role, row: &str, interrupt: &Interrupt) -> Result<AttemptStatus> {
        self.crew.finish(attempt, role, row, interrupt)
    }
}
