//! Starting or resuming a task of the board, by the same rules for a drain and for a fleet.

use board::BoardEntry;
use fabric::{FolderContext, Hub};
use loom::Held;
use status::{Status, TaskState};
use steering::Request;
use sys::{Machine, Result};
use task::{Flags, flags_of};

/// `told` are the flags that were given just now. `usual` are those for a task that has not begun.
pub(super) fn prepare(machine: &Machine, hub: &Hub, entry: &BoardEntry, told: &Flags, usual: Flags) -> Result<Held> {
    let pair = hub.pair(&entry.slug);
    let own = flags_of(entry);
    let flags = match Status::read(&pair) {
        Ok(status) => flags_to_resume(&own, told, &status),
        // A pair has its parent already.
        Err(_) if pair.exists()? => own.over(Flags { base: None, ..usual }),
        Err(_) => own.over(usual),
    };
    let place = &FolderContext::of(&hub.prime)?;
    let folder = &hub.prime;
    let slug = Some(pair.slug);
    steering::prepare(&Request { machine, place, folder, intent: None, slug, flags, takes_over: false, until: None })
}

/// A task that has begun can get other agents, and a higher risk. No drain lowers its gates, so only while it stands at
/// its first row can its verify command be mended.
fn flags_to_resume(own: &Flags, told: &Flags, status: &Status) -> Flags {
    let Flags { engine, agent_cmd, models, lanes, verify, allow_failing, risk, security, .. } = told.clone();
    let mut flags = Flags {
        lanes: lanes.filter(|_| own.lanes.is_none()),
        risk: risk.filter(|risk| own.risk.is_none() && *risk > status.risk),
        security: security.filter(|is_wanted| *is_wanted && own.security.is_none()),
        ..Flags::default()
    };
    if own.engine.is_none() && own.agent_cmd.is_none() && own.models.is_empty() {
        flags = Flags { engine, agent_cmd, models, ..flags };
    }
    if status.state == TaskState::Blocked && status.history.iter().all(|entry| entry.outcome == shed::Mark::Stuck) {
        flags = Flags { verify: verify.filter(|_| own.verify.is_none()), allow_failing, ..flags };
    }
    flags
}
