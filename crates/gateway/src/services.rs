//! The services that a gateway depends on. A live run, a replay and the commands that work without a hub each provide
//! their own.

use std::path::PathBuf;
use std::time::Duration;

use fabric::Pair;
use git::CommitId;
use records::hook::RecordEditHook;
use shed::Flow;
use shuttle::{AgentEnvironment, Attempt, AttemptParameters, AttemptStatus, Brief, ModelSpec, Role, StencilSet};
use sys::{Interrupt, Result};
use task::StepId;

use crate::{TaskSpending, TaskWeft};

/// The dependencies that are plugged into a run's gateway: what runs its agents, what controls it, and what makes its
/// prompts. They differ between a live run, a replay and a command that works without a hub.
pub struct GatewayServices {
    /// Chooses, starts and waits for the agents.
    pub agents: Box<dyn AgentRunner>,
    /// Hears of the run's progress, and can pause it.
    pub control: Box<dyn RunControl>,
    /// The templates of the prompts. `None` where nobody reads the prompts.
    pub stencils: Option<StencilSet>,
    /// Adds the project's records and contracts to the prompts. `None` where nobody reads the prompts, or where those
    /// are to stay out of them.
    pub enricher: Option<Box<dyn BriefEnricher>>,
    /// Says whether the user has asked the run to pause or to stop.
    pub interrupt: Interrupt,
    /// A folder on this machine that holds a folder for each attempt.
    pub scratch: PathBuf,
    /// The task's pair. `None` where there is no hub, and so no lanes and no clean checkout.
    pub pair: Option<Pair>,
}

/// A source of project knowledge, such as records and contracts, that adds to an agent's brief (the facts from which
/// its prompt is made) before each attempt.
pub trait BriefEnricher {
    /// Adds to `brief`, and returns what the agent's session gets beside its prompt.
    fn enrich(&self, brief: &mut Brief, context: &StepContext<'_>) -> Result<SessionExtras>;
}

/// A read-only view of the task in which an agent step runs: its weft, its checkout and its base commit. It lets code
/// look at a task without being able to act on it.
pub struct StepContext<'a> {
    pub weft: &'a TaskWeft,
    /// The checkout that the agent works in.
    pub git: &'a git::Git,
    /// The parent's commit that the task builds on.
    pub base: &'a CommitId,
}

/// The extras that a [`BriefEnricher`] gives an agent's session beside its prompt: a hook that tells of the project's
/// records, and tools for its contracts.
#[derive(Default)]
pub struct SessionExtras {
    /// The hook that tells the agent of the records about each further file that it edits.
    pub edit_hook: Option<RecordEditHook>,
    /// Whether the agent gets lyx's tools for contracts.
    pub has_tools: bool,
}

/// The backend that carries out a run's agent attempts: it chooses a model, starts the attempt and waits for its end. A
/// live run starts real agents, and a replay answers from the weft of an earlier run.
pub trait AgentRunner {
    /// Returns whether the answers come from an earlier run's weft, and so have been through the commit gate already.
    fn are_recorded(&self) -> bool {
        false
    }

    /// Fails unless agents can be started.
    fn require_startable(&self) -> Result<()> {
        Ok(())
    }

    /// Chooses the model for the next attempt, or stops the run at a cap. While it waits for a usage limit to end, it
    /// keeps calling `idle`.
    fn choose_model(&mut self, request: &ModelRequest<'_>, idle: &mut dyn FnMut() -> Flow<()>) -> Flow<ModelSpec>;

    /// Stops the run if the agents at work have together reached a cap. `is_paying` says that one of them uses tokens.
    fn require_funds(&self, _spent: &TaskSpending, _is_paying: bool) -> Flow<()> {
        Ok(())
    }

    /// Starts an attempt, whose end [`AgentRunner::finish`] waits for.
    fn start(&mut self, launch: AttemptLaunch<'_>) -> Result<()>;

    /// Waits for the end of an attempt, which an earlier process may have started.
    fn finish(&mut self, attempt: &Attempt, role: Role, row: &str, interrupt: &Interrupt) -> Result<AttemptStatus>;
}

/// A request to choose the model for an agent's next attempt. It holds the role and the row that decide the choice, and
/// what the task has spent and waited so far.
pub struct ModelRequest<'a> {
    pub role: Role,
    /// The name of the recipe's row that the step belongs to.
    pub row: &'a str,
    /// What the task has used of its caps.
    pub spent: &'a TaskSpending,
    /// How long the step has waited after each of the usage limits that it has met one after another.
    pub waits: &'a [Duration],
}

/// The arguments for starting one attempt by an agent: its step, folder, brief, model and environment.
pub struct AttemptLaunch<'a> {
    pub step: &'a StepId,
    /// The attempt's number among all attempts at the step, from 1.
    pub number: usize,
    pub attempt: &'a Attempt,
    pub brief: &'a Brief,
    /// The model, the expected outputs, and the session to start from.
    pub parameters: AttemptParameters,
    /// The parent's commit that the task builds on.
    pub base: CommitId,
    /// What the task has used of its caps.
    pub spent: &'a TaskSpending,
    /// The number of the lane that the agent works in, or `None` in the task's own worktree.
    pub lane: Option<u32>,
    /// The sandbox, variables and writable folders of the agent's process.
    pub environment: AgentEnvironment,
}

/// The callbacks through which a running row reports its progress to whoever drives the run, and checks for a pause
/// between steps.
pub trait RunControl {
    /// Called before a step or a check begins, and during waits. It returns a halt to stop the run there, as for a
    /// pause.
    fn boundary(&mut self, weft: &TaskWeft) -> Flow<()>;

    /// Called when an agent's answer is recorded, before its row acts on it. A live run does not pause here.
    fn after_step(&mut self, _: &TaskWeft) -> Flow<()> {
        Ok(())
    }

    /// Returns whether a lane may make this move now. Only a replay, which keeps to the recorded order, ever says no.
    fn grant(&mut self, _: LaneMove<'_>) -> bool {
        true
    }

    /// Reports what the run is doing now.
    fn announce(&self, activity: &str);
}

/// An action of one batch in a task whose batches run side by side in lanes: taking a lane, starting an attempt, or
/// joining the task's branch. Their order depends on timing, so it is recorded, and a replay keeps to it.
#[derive(Clone, Copy)]
pub enum LaneMove<'a> {
    /// The batch that begins with this card takes a lane.
    Take(u32),
    /// An attempt at this step begins.
    Attempt(&'a StepId),
    /// The batch that begins with this card is joined to the task's branch.
    Join(u32),
}
