//! A task's agents, as a person reaches them. None of it needs the config.

use std::path::PathBuf;

use fabric::{Hub, Pair, Slug};
use reed::TerminalHost;
use serde::Serialize;
use shuttle::{Attempt, ModelSpec, Role};
use sys::clock::Timestamp;
use sys::{Error, ErrorCode, Result};
use task::{Action, StepId};

use crate::{OpenStep, Status, open_attempts};

#[derive(Debug, Serialize)]
pub struct LiveAgent {
    pub task: Slug,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lane: Option<u32>,
    pub step: StepId,
    pub role: Role,
    #[serde(flatten)]
    pub spec: Option<ModelSpec>,
    pub began: Timestamp,
    pub host: &'static str,
    /// The socket of its tmux server.
    pub tmux: Option<PathBuf>,
    pub question: Option<String>,
}

/// What is on a live agent's terminal.
#[derive(Debug, Serialize)]
pub struct AgentScreen {
    pub lane: Option<u32>,
    pub text: String,
    pub can_attach: bool,
}

pub fn screens(pair: &Pair) -> Vec<AgentScreen> {
    let screen = |(lane, attempt): (Option<u32>, Attempt)| AgentScreen {
        lane,
        text: attempt.capture().unwrap_or_else(|error| error.message),
        can_attach: attempt.host().is_some_and(|host| host.require_terminal().is_ok()),
    };
    live(pair).into_iter().map(screen).collect()
}

pub fn list(hub: &Hub) -> Result<Vec<LiveAgent>> {
    let describe = |pair: &Pair, lane: Option<u32>, attempt: Attempt| {
        let host = attempt.host()?;
        let status = Status::glance(pair).ok()?;
        let OpenStep { id: step, role, spec, began, question, .. } =
            status.lanes.into_iter().find(|it| Some(it.number) == lane).map_or(status.step, |lane| lane.step)?;
        let tmux = if let TerminalHost::Tmux(server) = &host { Some(server.socket.clone()) } else { None };
        Some(LiveAgent { task: pair.slug.clone(), lane, step, role, spec, began, host: (&host).into(), tmux, question })
    };
    let of_task =
        |pair: Pair| live(&pair).into_iter().filter_map(move |(lane, attempt)| describe(&pair, lane, attempt));
    Ok(hub.pairs()?.into_iter().flat_map(of_task).collect())
}

/// Those that have a driver or an agent on this machine.
pub fn tasks_at_work(hub: &Hub) -> Result<Vec<Pair>> {
    let is_at_work =
        |pair: &Pair| !live(pair).is_empty() || Status::glance(pair).is_ok_and(|status| status.driver.is_some());
    Ok(hub.pairs()?.into_iter().filter(is_at_work).collect())
}

/// The task's agents that are at work, each with its lane if it is in one.
pub fn live(pair: &Pair) -> Vec<(Option<u32>, Attempt)> {
    open_attempts(pair).into_iter().filter(|(_, attempt)| attempt.is_live()).collect()
}

/// Those in `lane`, or all.
pub fn live_in(pair: &Pair, lane: Option<u32>) -> Vec<Attempt> {
    live(pair).into_iter().filter(|(its, _)| lane.is_none() || *its == lane).map(|(_, attempt)| attempt).collect()
}

/// As [`live_in`], but there must be one.
pub fn require_live(pair: &Pair, lane: Option<u32>) -> Result<Vec<Attempt>> {
    let status = Status::glance(pair)?;
    let attempts = live_in(pair, lane);
    if !attempts.is_empty() {
        return Ok(attempts);
    }
    let there = lane.map(|number| format!(" in lane {number}")).unwrap_or_default();
    Err(crate::wrong_state(&status, &format!("is {}, and has no agent at work{there}", status.state)))
}

/// The last attempt at the step `id`, or at the task's last agent step.
pub fn last_attempt(pair: &Pair, id: Option<&str>) -> Result<(StepId, Attempt)> {
    task::weft::require_run(pair)?;
    let mut steps = task::weft::steps(&pair.snapshot()?)?.into_iter().rev();
    let found = steps.find_map(|step| match step.action {
        Action::Agent(agent) if id.is_none_or(|id| step.id == StepId::new(id)) => {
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
