//! The agents of a live run: who answers each step, within the caps and the providers' limits.

use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use confine::{SecurityBoundary, Workplace};
use gateway::{Agents, Launch, Need, Spent};
use reed::TerminalHost;
use settings::config::{Caps, Config};
use shed::{Flow, Halt, Stop};
use shuttle::keeper::KeeperRequest;
use shuttle::{
    AgentEngine, AgentEngineName, Attempt, AttemptAllowance, AttemptStatus, Dollars, Meter, ModelSelection, ModelSpec,
    PriceList, Role, Shuttle, UsageLimit,
};
use sys::clock::{self, seconds_between};
use sys::text::count;
use sys::{Interrupt, Machine, Result};
use task::{Flags, Requests};

use crate::{Observer, Recipe};

/// How often a waiting run looks for a pause, a lifted limit or a question.
const TICK: Duration = Duration::from_millis(100);

pub struct Crew {
    pub shuttle: Shuttle,
    pub casting: ModelSelection,
    /// Each engine that some step may need.
    engines: Vec<(AgentEngineName, AgentEngine)>,
    caps: Caps,
    prices: PriceList,
    backoff: Duration,
    patience: Duration,
    /// The engines that have been called.
    called: Vec<AgentEngineName>,
    pub audience: Option<Audience>,
    /// A task's, whose driver may be asked not to wait out a limit.
    pub requests: Option<Requests>,
}

/// Whoever watches the run.
pub struct Audience {
    pub observer: Rc<dyn Observer>,
    /// Set if questions may be asked. Says whether a pause is wanted.
    pub wants_pause: Option<Box<dyn Fn() -> bool>>,
    pub on_question: Rc<dyn Fn(&str)>,
}

/// Where a crew works.
pub struct Site<'a> {
    pub machine: &'a Machine,
    /// A folder that stands for the task.
    pub owner: &'a Path,
    pub meter: Meter,
    /// The command that shows the task's status; empty for none.
    pub status: Vec<String>,
}

impl Crew {
    /// Fails unless the host, the sandbox, and each engine that the recipe may need, is there.
    pub fn new(config: &Config, flags: &Flags, recipe: &Recipe, site: Site<'_>) -> Result<Self> {
        let mut settings = config.shuttle.settings.clone();
        let casting = crate::casting_for(flags, config, recipe);
        settings.command = flags.agent_cmd.clone().or(settings.command);
        let mut engines: Vec<(AgentEngineName, AgentEngine)> = Vec::new();
        for row in recipe.graph.rows() {
            let local = casting.local_model_for(&row.name.0).filter(|_| row.work.descriptor.implements_cards);
            settings.local.model = local.clone().and_then(|spec| spec.model).or(settings.local.model);
            for spec in
                Role::WITH_OWN_MODEL.into_iter().flat_map(|role| casting.models_for(role, &row.name.0)).chain(local)
            {
                if engines.iter().all(|(known, _)| *known != spec.engine) {
                    engines.push((spec.engine, AgentEngine::find(spec.engine, &settings, site.machine)?));
                }
            }
        }
        let boundary = SecurityBoundary::new(site.machine, &config.conditions.sandbox, Workplace::UsersCheckout)?;
        if engines.iter().any(|(_, engine)| matches!(engine, AgentEngine::Client { .. } | AgentEngine::Command { .. }))
        {
            boundary.require_sandbox(site.machine)?;
        }
        let host = TerminalHost::choose(settings.host, site.machine, site.owner, site.status)?;
        Ok(Self {
            shuttle: Shuttle { machine: site.machine.clone(), settings, host, meter: site.meter },
            casting,
            engines,
            caps: config.caps,
            prices: config.prices.clone(),
            backoff: config.shuttle.backoff,
            patience: config.shuttle.patience,
            called: Vec::new(),
            audience: None,
            requests: None,
        })
    }

    pub fn allowance(&self, spent: &Spent) -> AttemptAllowance {
        AttemptAllowance {
            time: self.caps.time.saturating_sub(Duration::try_from_secs_f64(spent.seconds).unwrap_or_default()),
            spend: Dollars(self.caps.spend.0 - self.prices.cost(&spent.tokens).0),
            daily: self.caps.daily,
            prices: self.prices.clone(),
            backoff: self.backoff,
        }
    }

    fn require_room(&self, spent: &Spent, spec: &ModelSpec) -> Flow<()> {
        // Other engines cost nothing that lyx can count.
        let caps = self.caps;
        let is_paying = spec.engine.is_client();
        if spent.attempts >= caps.steps {
            let made = count(spent.attempts as usize, "agent attempt");
            return at_cap("steps=N", Stop::spent(format!("the task has made {made}, which is its cap")));
        }
        self.require_funds(spent, is_paying)?;
        let today = is_paying.then(|| self.shuttle.meter.last_day()).transpose()?.map(|used| self.prices.cost(&used));
        today.filter(|today| *today >= caps.daily).map_or(Ok(()), |today| {
            let reason = format!("the hub has spent {today} in 24 hours, and its daily cap is {}", caps.daily);
            at_cap("daily=DOLLARS", Stop::because(reason))
        })
    }

    fn require_patience(&self, limit: &UsageLimit, waits: &[Duration]) -> Flow<()> {
        // Through a longer one the run was stopped, and did not wait.
        let parked: Duration = waits.iter().filter(|wait| **wait <= self.patience).sum();
        let left = seconds_between(clock::now(), limit.until);
        if parked.as_secs_f64() + left <= self.patience.as_secs_f64() {
            return Ok(());
        }
        let stop = Stop::spent(format!("{limit}, which is longer than a step waits")).with([limit.detail.clone()]);
        Err(Halt::Waiting(stop.hint("if the limit is gone: lyx shuttle unpark").hint("or give `run` another --model")))
    }

    fn introduce(&mut self, spec: &ModelSpec) {
        if let Some((_, AgentEngine::Client { client, .. })) =
            self.engines.iter().find(|(name, _)| *name == spec.engine)
            && !self.called.contains(&spec.engine)
        {
            log::info!("{}", client.describe_credential(&self.shuttle.machine));
            self.called.push(spec.engine);
        }
    }
}

fn at_cap(key: &str, stop: Stop) -> Flow<()> {
    Err(Halt::Waiting(stop.hint(format!("to raise it: lyx config caps --set {key}"))))
}

impl Agents for Crew {
    fn probe(&self) -> Result<()> {
        self.engines.iter().try_for_each(|(_, engine)| engine.check_usable())
    }

    fn cast(&mut self, need: &Need<'_>, idle: &mut dyn FnMut() -> Flow<()>) -> Flow<ModelSpec> {
        let specs = self.casting.models_for(need.role, need.row);
        let mut announced = None;
        let spec = loop {
            let limit = match self.shuttle.meter.first_free(&specs) {
                Ok(spec) => break spec,
                Err(limit) => limit,
            };
            if let Some(limit) = limit.filter(|limit| announced.as_ref() != Some(limit)) {
                self.require_patience(&limit, need.waits)?;
                if self.requests.as_ref().is_some_and(|it| it.yields(limit.until)) {
                    return Err(Halt::Paused);
                }
                let minutes = count((seconds_between(clock::now(), limit.until) / 60.0).ceil() as usize, "minute");
                log::warn!("{limit}, so the run waits {minutes}");
                self.audience.iter().for_each(|it| it.observer.activity(&format!("waiting for {}", limit.spec.engine)));
                announced = Some(limit);
            }
            std::thread::sleep(TICK);
            idle()?;
        };
        self.require_room(need.spent, spec)?;
        if let Some(first) = specs.first().filter(|first| *first != spec) {
            log::warn!("{first} is parked, so {spec} stands in");
        }
        self.introduce(spec);
        Ok(spec.clone())
    }

    fn require_funds(&self, spent: &Spent, is_paying: bool) -> Flow<()> {
        let cost = self.prices.cost(&spent.tokens);
        let cap = self.caps.spend;
        let minutes = spent.seconds / 60.0;
        if self.allowance(spent).time.is_zero() {
            let reason = format!("the task's agents have worked for {minutes:.1} minutes, which is its cap");
            at_cap("time=TIME", Stop::spent(reason))
        } else if is_paying && cost >= cap {
            at_cap("spend=DOLLARS", Stop::spent(format!("the task has spent {cost}, and its cap is {cap}")))
        } else {
            Ok(())
        }
    }

    fn start(&mut self, launch: Launch<'_>) -> Result<()> {
        let host = launch.lane.map_or(self.shuttle.host.clone(), |lane| self.shuttle.host.for_lane(lane));
        let shuttle = Shuttle { host, ..self.shuttle.clone() };
        shuttle.start(launch.attempt, launch.brief, launch.job, self.allowance(launch.spent), launch.surroundings)
    }

    fn finish(&mut self, attempt: &Attempt, role: Role, row: &str, interrupt: &Interrupt) -> Result<AttemptStatus> {
        self.audience.iter().for_each(|audience| audience.converse(attempt, interrupt));
        attempt.finish(
            interrupt,
            self.casting.models_for(role, row).iter().any(|spec| spec.engine == AgentEngineName::Manual),
        )
    }
}

impl Audience {
    /// Passes questions and answers on, until the attempt ends.
    fn converse(&self, attempt: &Attempt, interrupt: &Interrupt) {
        let (Some(wants_pause), mut shown) = (&self.wants_pause, None) else {
            // An agent from an earlier, interactive run must not wait for an answer. One that has ended does not.
            let _ = attempt.is_interactive().then(|| attempt.send_request(&KeeperRequest::Pause));
            return;
        };
        while attempt.is_live() && !interrupt.wants_stop() {
            let question = attempt.question();
            if question != shown {
                self.observer.question(question.as_deref());
                question.as_deref().into_iter().for_each(&*self.on_question);
            }
            let answer = || {
                if wants_pause() {
                    Some(KeeperRequest::Pause)
                } else {
                    self.observer.answer().map(KeeperRequest::Answer)
                }
            };
            if let Some(Err(error)) =
                question.as_ref().and_then(|_| answer()).map(|request| attempt.send_request(&request))
            {
                log::info!("{error}");
            }
            shown = question;
            std::thread::sleep(TICK);
        }
        shown.inspect(|_| self.observer.question(None));
    }
}
