//! Finds the agents of a task, so that a person can list, watch, answer or stop them. None of this needs the config.

use std::path::PathBuf;

use fabric::{Hub, Pair, Slug};
use reed::TerminalHost;
use serde::Serialize;
use shuttle::{Attempt, ModelSpec, Role};
use sys::clock::Timestamp;
use sys::{Error, ErrorCode, Result};
use task::{StepAction, StepId};

use crate::{OpenStep, TaskStatus, open_attempts};

/// An agent that is running on this machine, with its task and step, as the list of a hub's agents shows it.
#[derive(Debug, Serialize)]
pub struct LiveAgent {
    pub task: Slug,
    /// The number of the lane that the agent works in. `None` in the task's own worktree.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lane: Option<u32>,
    pub step: StepId,
    pub role: Role,
    /// The agent's engine and model.
    #[serde(flatten)]
    pub spec: Option<ModelSpec>,
    /// When the step began.
    pub began: Timestamp,
    /// The name of the kind of terminal host that the agent runs on.
    pub host: &'static str,
    /// The socket of the agent's tmux server, if it runs on tmux.
    pub tmux: Option<PathBuf>,
    /// The question that the agent is waiting for a person to answer.
    pub question: Option<String>,
}

/// The text on a live agent's terminal, or why it could not be captured, and whether a person can attach to it.
#[derive(Debug, Serialize)]
pub struct AgentScreen {
    /// The number of the lane that the agent works in. `None` in the task's own worktree.
    pub lane: Option<u32>,
    /// The text on the terminal, or the error's message if it could not be captured.
    pub text: String,
    /// Whether a person can attach to the terminal.
    pub can_attach: bool,
}

/// Captures the terminal of each live agent of the task.
pub fn screens(pair: &Pair) -> Vec<AgentScreen> {
    let screen = |(lane, attempt): (Option<u32>, Attempt)| AgentScreen {
        lane,
        text: attempt.capture().unwrap_or_else(|error| error.message),
        can_attach: attempt.host().is_some_and(|host| host.require_terminal().is_ok()),
    };
    live(pair).into_iter().map(screen).collect()
}

/// Returns the live agents of all the hub's tasks.
pub fn list(hub: &Hub) -> Result<Vec<LiveAgent>> {
    let describe = |pair: &Pair, lane: Option<u32>, attempt: Attempt| {
        let host = attempt.host()?;
        let status = TaskStatus::read_without_obligations(pair).ok()?;
        let OpenStep { id: step, role, spec, began, question, .. } =
            status.lanes.into_iter().find(|it| Some(it.number) == lane).map_or(status.step, |lane| lane.step)?;
        let tmux = if let TerminalHost::Tmux(server) = &host { Some(server.socket.clone()) } else { None };
        Some(LiveAgent { task: pair.slug.clone(), lane, step, role, spec, began, host: (&host).into(), tmux, question })
    };
    let of_task =
        |pair: Pair| live(&pair).into_iter().filter_map(move |(lane, attempt)| describe(&pair, lane, attempt));
    Ok(hub.pairs()?.into_iter().flat_map(of_task).collect())
}

/// Returns the tasks that have a live driver or a live agent on this machine.
pub fn tasks_at_work(hub: &Hub) -> Result<Vec<Pair>> {
    let is_at_work = |pair: &Pair| {
        !live(pair).is_empty() || TaskStatus::read_without_obligations(pair).is_ok_and(|status| status.driver.is_some())
    };
    Ok(hub.pairs()?.into_iter().filter(is_at_work).collect())
}

/// Returns the task's attempts whose agent is alive, each with the number of its lane if it is in one.
pub fn live(pair: &Pair) -> Vec<(Option<u32>, Attempt)> {
    open_attempts(pair).into_iter().filter(|(_, attempt)| attempt.is_live()).collect()
}

/// Returns the task's live attempts in `lane`, or all of them if that is `None`.
pub fn live_in(pair: &Pair, lane: Option<u32>) -> Vec<Attempt> {
    live(pair)
        .into_iter()
        .filter(|(its_lane, _)| lane.is_none() || *its_lane == lane)
        .map(|(_, attempt)| attempt)
        .collect()
}

/// As [`live_in`], but fails if there is no such attempt.
pub fn require_live(pair: &Pair, lane: Option<u32>) -> Result<Vec<Attempt>> {
    let status = TaskStatus::read_without_obligations(pair)?;
    let attempts = live_in(pair, lane);
    if !attempts.is_empty() {
        return Ok(attempts);
    }
    let there = lane.map(|number| format!(" in lane {number}")).unwrap_or_default();
    Err(crate::wrong_state(&status, &format!("is {}, and has no agent at work{there}", status.state)))
}

/// Returns the agent step `id`, or else the task's last agent step, with its last attempt. Fails unless that attempt
/// has run on this machine.
pub fn last_attempt(pair: &Pair, id: Option<&str>) -> Result<(StepId, Attempt)> {
    task::weft::require_run(pair)?;
    let mut steps = task::weft::steps(&pair.snapshot()?)?.into_iter().rev();
    let found = steps.find_map(|step| match step.action {
        StepAction::Agent(agent) if id.is_none_or(|id| step.id == StepId::new(id)) => {
            Some((step.id.clone(), step.id.attempt_in(&pair.scratch, agent.attempts.len())))
        }
        _ => None,
    });
    found.filter(|(_, attempt)| attempt.folder.exists()).ok_or_else(|| {
        let which = id.map_or("agent step".to_owned(), |id| format!("agent step `{id}`"));
        Error::new(ErrorCode::BadInput, format!("no {which} of the task `{}` has run on this machine", pair.slug))
            .hint(format!("lyx loom log --task {}", pair.slug))
    })
}
