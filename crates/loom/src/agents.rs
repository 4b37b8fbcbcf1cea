//! A task's agents, as a person reaches them. None of it needs the config.

use std::path::PathBuf;

use fabric::{Hub, Pair, Slug};
use gateway::{Action, StepId};
use reed::Host;
use serde::Serialize;
use shuttle::{Attempt, Role, Spec};
use sys::clock::Timestamp;
use sys::{Code, Error, Result};

use crate::held::open_attempt;
use crate::{Status, history};

#[derive(Debug, Serialize)]
pub struct LiveAgent {
    pub task: Slug,
    pub step: StepId,
    pub role: Role,
    #[serde(flatten)]
    pub spec: Option<Spec>,
    pub began: Timestamp,
    pub host: &'static str,
    /// The socket of its tmux server.
    pub tmux: Option<PathBuf>,
    pub question: Option<String>,
}

pub fn list(hub: &Hub) -> Result<Vec<LiveAgent>> {
    let describe = |pair: Pair| {
        let (host, step) = (live(&pair)?.host()?, Status::read(&pair).ok()?.step?);
        let tmux = if let Host::Tmux(server) = &host { Some(server.socket.clone()) } else { None };
        let (role, spec, began, question) = (step.role, step.spec, step.began, step.question);
        Some(LiveAgent { task: pair.slug, step: step.id, role, spec, began, host: (&host).into(), tmux, question })
    };
    Ok(hub.pairs()?.into_iter().filter_map(describe).collect())
}

/// Those that have a driver or an agent on this machine.
pub fn tasks_at_work(hub: &Hub) -> Result<Vec<Pair>> {
    let is_at_work =
        |pair: &Pair| live(pair).is_some() || Status::read(pair).is_ok_and(|status| status.driver.is_some());
    Ok(hub.pairs()?.into_iter().filter(is_at_work).collect())
}

pub fn live(pair: &Pair) -> Option<Attempt> {
    open_attempt(pair).filter(Attempt::is_live)
}

pub fn require_live(pair: &Pair) -> Result<Attempt> {
    let status = Status::read(pair)?;
    live(pair)
        .ok_or_else(|| crate::operate::wrong_state(&status, &format!("is {}, and has no agent at work", status.state)))
}

/// The last attempt at the step `id`, or at the task's last agent step.
pub fn last_attempt(pair: &Pair, id: Option<&str>) -> Result<(StepId, Attempt)> {
    crate::require_run(pair)?;
    let mut steps = history::steps(&pair.snapshot()?)?.into_iter().rev();
    let found = steps.find_map(|step| match step.action {
        Action::Agent(agent) if id.is_none_or(|id| step.id == StepId::new(id)) => {
            Some((step.id.clone(), step.id.attempt_in(&pair.scratch, agent.attempts.len())))
        }
        _ => None,
    });
    found.filter(|(_, attempt)| attempt.folder.exists()).ok_or_else(|| {
        let which = id.map_or("agent step".to_owned(), |id| format!("agent step `{id}`"));
        Error::new(Code::BadInput, format!("no {which} of the task `{}` has run on this machine", pair.slug))
            .hint(format!("lyx loom log --task {}", pair.slug))
    })
}
