//! The agents of a live run: who answers each step, within the caps and the providers' limits.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, Instant};

use confine::{SecurityBoundary, Workplace};
use gateway::{AgentRunner, AttemptLaunch, ModelRequest, TaskSpending};
use reed::TerminalHost;
use settings::config::{CapsConfig, Config};
use shed::{Flow, Halt, Stop};
use shuttle::keeper::KeeperRequest;
use shuttle::{
    AgentEngine, AgentEngineName, Attempt, AttemptAllowance, AttemptEnding, AttemptStatus, ClientVersion, Dollars,
    Meter, ModelSelection, ModelSpec, PriceList, Role, Shuttle, UsageLimit,
};
use sys::clock::{self, seconds_between};
use sys::text::count;
use sys::{Interrupt, Machine, Result};
use task::{DriverRequests, TaskFlags};

use crate::{Recipe, RunObserver};

/// How often a waiting run looks for a pause, a lifted limit or a question.
const TICK: Duration = Duration::from_millis(100);

/// The real agents of a run: it chooses the model for each attempt, within the caps and the providers' usage limits,
/// starts the agent, and waits for it. A replay has recorded answers in its place.
pub struct LiveAgents {
    /// What starts each attempt.
    pub shuttle: Shuttle,
    /// The models that each role and row is to use.
    pub model_selection: ModelSelection,
    /// Each agent engine that some step may need.
    engines: Vec<(AgentEngineName, AgentEngine)>,
    /// The caps on attempts, time and money.
    caps: CapsConfig,
    prices: PriceList,
    /// How long to wait out a usage limit whose end the provider does not name.
    backoff: Duration,
    /// The longest that one step waits for usage limits, in all.
    patience: Duration,
    /// The version of each client that this process has started.
    versions: Vec<ClientVersion>,
    /// The client of each attempt that this process has started and not yet seen end, by the attempt's folder.
    open_attempts: BTreeMap<PathBuf, ClientVersion>,
    /// The person who watches the run, if there is one.
    pub user: Option<UserConnection>,
    /// The requests for the task's driver, which may ask it to pause at a usage limit and not wait. It is `None` where
    /// the agents work for no task.
    pub requests: Option<DriverRequests>,
}

/// The connection from a run's agents to the person who watches: it shows progress and an agent's questions, and brings
/// back the answers.
pub struct UserConnection {
    pub observer: Rc<dyn RunObserver>,
    /// A function that returns whether a pause is wanted. It is `None` if agents may not ask questions.
    pub wants_pause: Option<Box<dyn Fn() -> bool>>,
    /// Called with each question that an agent asks.
    pub on_question: Rc<dyn Fn(&str)>,
}

/// The surroundings in which [`LiveAgents`] run: the machine, the task's terminal window, and the meter of their usage.
pub struct LiveAgentsContext<'a> {
    pub machine: &'a Machine,
    /// A folder that identifies the task, whose agents share a tmux window.
    pub owner: &'a Path,
    /// The meter, which has the usage limits in force and the tokens used in the last day.
    pub meter: Meter,
    /// The command that shows the task's status in that window's top pane; empty for no such pane.
    pub status_command: Vec<String>,
}

impl LiveAgents {
    /// Finds all that it takes to start agents. Fails unless the terminal host, the sandbox, and each agent engine that
    /// the recipe may need, is there.
    pub fn new(config: &Config, flags: &TaskFlags, recipe: &Recipe, context: LiveAgentsContext<'_>) -> Result<Self> {
        let mut settings = config.shuttle.settings.clone();
        let model_selection = crate::model_selection_for(flags, config, recipe);
        settings.command = flags.agent_cmd.clone().or(settings.command);
        let mut engines: Vec<(AgentEngineName, AgentEngine)> = Vec::new();
        for row in recipe.graph.rows() {
            let local = model_selection.local_model_for(&row.name.0).filter(|_| row.work.descriptor.implements_cards);
            settings.local.model = local.clone().and_then(|spec| spec.model).or(settings.local.model);
            for spec in Role::WITH_OWN_MODEL
                .into_iter()
                .flat_map(|role| model_selection.models_for(role, &row.name.0))
                .chain(local)
            {
                if engines.iter().all(|(known, _)| *known != spec.engine) {
                    engines.push((spec.engine, AgentEngine::find(spec.engine, &settings, context.machine)?));
                }
            }
        }
        let boundary = SecurityBoundary::new(context.machine, &config.conditions.sandbox, Workplace::UsersCheckout)?;
        if engines.iter().any(|(_, engine)| matches!(engine, AgentEngine::Client { .. } | AgentEngine::Command { .. }))
        {
            boundary.require_sandbox(context.machine)?;
        }
        let host = TerminalHost::choose(settings.host, context.machine, context.owner, context.status_command)?;
        Ok(Self {
            shuttle: Shuttle { machine: context.machine.clone(), settings, host, meter: context.meter },
            model_selection,
            engines,
            caps: config.caps,
            prices: config.prices.clone(),
            backoff: config.shuttle.backoff,
            patience: config.shuttle.patience,
            versions: Vec::new(),
            open_attempts: BTreeMap::new(),
            user: None,
            requests: None,
        })
    }

    /// Returns the time and money that the next attempt may use, after what the task has `spent`.
    pub fn allowance(&self, spent: &TaskSpending) -> AttemptAllowance {
        AttemptAllowance {
            time: self.caps.time.saturating_sub(Duration::try_from_secs_f64(spent.seconds).unwrap_or_default()),
            spend: Dollars(self.caps.spend.0 - self.prices.cost(&spent.tokens).0),
            daily: self.caps.daily,
            prices: self.prices.clone(),
            backoff: self.backoff,
        }
    }

    /// Makes the run wait if another attempt with `spec` would go past a cap on attempts, time or money.
    fn require_within_caps(&self, spent: &TaskSpending, spec: &ModelSpec) -> Flow<()> {
        // Only a client costs money that lyx can count.
        let caps = self.caps;
        let is_paying = spec.engine.is_client();
        if spent.attempts >= caps.steps {
            let made = count(spent.attempts as usize, "agent attempt");
            return wait_at_cap("steps=N", Stop::out_of_budget(format!("the task has made {made}, which is its cap")));
        }
        self.require_funds(spent, is_paying)?;
        let today = is_paying.then(|| self.shuttle.meter.last_day()).transpose()?.map(|used| self.prices.cost(&used));
        today.filter(|today| *today >= caps.daily).map_or(Ok(()), |today| {
            let reason = format!("the hub has spent {today} in 24 hours, and its daily cap is {}", caps.daily);
            wait_at_cap("daily=DOLLARS", Stop::because(reason))
        })
    }

    /// Returns the first of `specs` that no limit holds up, and waits until there is one. `waits` are the step's waits
    /// after its own refused attempts. `idle` is called all the while.
    fn wait_for_free_model<'a>(
        &self,
        specs: &'a [ModelSpec],
        waits: &[Duration],
        idle: &mut dyn FnMut() -> Flow<()>,
    ) -> Flow<&'a ModelSpec> {
        let meter = &self.shuttle.meter;
        // A wait beyond the patience does not count: the run was stopped then, and was not waiting.
        let parked_before: Duration = waits.iter().filter(|wait| **wait <= self.patience).sum();
        let start = Instant::now();
        let mut announced = None;
        loop {
            let limit = match meter.first_free(specs) {
                Ok(spec) if meter.take_turn_to_ask(spec)? => return Ok(spec),
                Ok(_) => None,
                Err(limit) => limit,
            };
            if let Some(limit) = limit {
                if announced.as_ref() != Some(&limit) {
                    self.require_short_wait(&limit, parked_before + start.elapsed())?;
                    let minutes = count((seconds_between(clock::now(), limit.until) / 60.0).ceil() as usize, "minute");
                    log::warn!("{limit}, so the run waits {minutes}");
                    self.user.iter().for_each(|it| it.observer.activity(&format!("waiting for {}", limit.spec.engine)));
                }
                if self.requests.as_ref().is_some_and(|it| it.accept_usage_limit_pause(&limit)) {
                    return Err(Halt::Paused);
                }
                announced = Some(limit);
            }
            std::thread::sleep(TICK);
            idle()?;
        }
    }

    /// Stops the run if waiting for `limit` would take the step past its patience. It has been `parked` so long
    /// already.
    fn require_short_wait(&self, limit: &UsageLimit, parked: Duration) -> Flow<()> {
        let left = seconds_between(clock::now(), limit.until);
        if parked.as_secs_f64() + left <= self.patience.as_secs_f64() {
            return Ok(());
        }
        let stop = Stop::out_of_budget(format!("{limit}, which is longer than a step waits"))
            .with_findings([limit.detail.clone()]);
        Err(Halt::Waiting(stop.hint("if the limit is gone: lyx shuttle unpark").hint("or give `run` another --model")))
    }

    /// The first time that a client is chosen, notes its version and logs which credential it uses.
    fn meet_client(&mut self, name: AgentEngineName) -> Result<()> {
        let engine = self.engines.iter().find(|(known, _)| *known == name).filter(|_| self.version_of(name).is_none());
        if let Some(version) = engine.map(|(_, engine)| engine.client_version()).transpose()?.flatten() {
            log::info!("{}", version.client.describe_credential(&self.shuttle.machine));
            self.versions.push(version);
        }
        Ok(())
    }

    fn version_of(&self, name: AgentEngineName) -> Option<&ClientVersion> {
        self.versions.iter().find(|version| AgentEngineName::Client(version.client) == name)
    }
}

/// Makes the run wait with `stop`, and adds the hint on how to raise the cap `key`.
fn wait_at_cap(key: &str, stop: Stop) -> Flow<()> {
    Err(Halt::Waiting(stop.hint(format!("to raise it: lyx config caps --set {key}"))))
}

impl AgentRunner for LiveAgents {
    fn require_startable(&self) -> Result<()> {
        self.engines.iter().try_for_each(|(_, engine)| engine.check_usable())
    }

    fn choose_model(&mut self, need: &ModelRequest<'_>, idle: &mut dyn FnMut() -> Flow<()>) -> Flow<ModelSpec> {
        let specs = self.model_selection.models_for(need.role, need.row);
        let spec = self.wait_for_free_model(&specs, need.waits, idle)?;
        self.require_within_caps(need.spent, spec)?;
        if let Some(first) = specs.first().filter(|first| *first != spec) {
            log::warn!("{first} is parked, so {spec} stands in");
        }
        self.meet_client(spec.engine)?;
        Ok(spec.clone())
    }

    fn require_funds(&self, spent: &TaskSpending, is_paying: bool) -> Flow<()> {
        let cost = self.prices.cost(&spent.tokens);
        let cap = self.caps.spend;
        let minutes = spent.seconds / 60.0;
        if self.allowance(spent).time.is_zero() {
            let reason = format!("the task's agents have worked for {minutes:.1} minutes, which is its cap");
            wait_at_cap("time=TIME", Stop::out_of_budget(reason))
        } else if is_paying && cost >= cap {
            wait_at_cap(
                "spend=DOLLARS",
                Stop::out_of_budget(format!("the task has spent {cost}, and its cap is {cap}")),
            )
        } else {
            Ok(())
        }
    }

    fn start(&mut self, mut launch: AttemptLaunch<'_>) -> Result<()> {
        let spec = &launch.parameters.spec;
        if let Some(version) = self.version_of(spec.engine).cloned() {
            self.open_attempts.insert(launch.attempt.folder.clone(), version);
        }
        let specs = self.model_selection.models_for(launch.brief.role, &launch.brief.row);
        launch.parameters.has_fallback = specs.last().is_some_and(|last| last != spec);
        let host = launch.lane.map_or(self.shuttle.host.clone(), |lane| self.shuttle.host.for_lane(lane));
        let shuttle = Shuttle { host, ..self.shuttle.clone() };
        shuttle.start(launch.attempt, launch.brief, launch.parameters, self.allowance(launch.spent), launch.environment)
    }

    fn finish(&mut self, attempt: &Attempt, role: Role, row: &str, interrupt: &Interrupt) -> Result<AttemptStatus> {
        self.user.iter().for_each(|user| user.relay_questions(attempt, interrupt));
        let specs = self.model_selection.models_for(role, row);
        let status = attempt.finish(interrupt, specs.iter().any(|spec| spec.engine == AgentEngineName::Manual))?;
        // Outside a task, nothing checks that the agent could do its work.
        if let Some(version) = self.open_attempts.remove(&attempt.folder)
            && self.requests.is_some()
            && matches!(&status, AttemptStatus::Ended(outcome) if outcome.ending == AttemptEnding::Done)
        {
            version.mark_as_proven(&self.shuttle.machine);
        }
        Ok(status)
    }
}

impl UserConnection {
    /// Passes the agent's questions to the person, and their answers back, until the attempt ends.
    fn relay_questions(&self, attempt: &Attempt, interrupt: &Interrupt) {
        let Some(wants_pause) = &self.wants_pause else {
            // An agent that an earlier, interactive run has started must not wait for an answer. An error is ignored,
            // since an agent that has ended waits for nothing.
            let _ = attempt.is_interactive().then(|| attempt.send_request(&KeeperRequest::Pause));
            return;
        };
        let mut shown = None;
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
