//! What a list shows of a run. A driver leaves that behind when it stops, so that a list need not read each record.

use std::path::PathBuf;

use fabric::Pair;
use git::CommitId;
use serde::{Deserialize, Serialize};
use shed::RowName;
use sys::stored::{self, Stored};
use sys::{Lock, Result, fs};
use task::Requests;

use crate::{Status, TaskState};

#[derive(Serialize, Deserialize)]
pub struct Listing {
    /// The intent's first line.
    pub title: String,
    pub state: TaskState,
    pub row: RowName,
    pub reason: Option<String>,
    pub hints: Vec<String>,
    pub needs_a_person: bool,
    pub landed: Option<CommitId>,
    pub handoff: Option<CommitId>,
    /// Whether another hub, or a person's `fabric merge`, has it in hand.
    pub is_anothers: bool,
    pub has_pull_request: bool,
    #[serde(default)]
    pub worker: Option<String>,
    /// Whether it has stopped at a fault that other tasks would meet too.
    #[serde(default)]
    pub affects_other_tasks: bool,
}

/// `listing.json` in a task's scratch. It can be deleted, and counts only for the commit and the hub that it names.
#[derive(Serialize, Deserialize)]
struct Kept {
    commit: CommitId,
    hub: PathBuf,
    listing: Listing,
}

impl Stored for Kept {
    const VERSION: u32 = 1;
}

impl Listing {
    /// `tip` is the weft's last commit, as [`fabric::Hub::tips`] gives it.
    pub fn read(pair: &Pair, tip: Option<&CommitId>) -> Result<Self> {
        let kept = tip.and_then(|_| stored::load::<Kept>(&path(pair)).ok()?);
        match kept.filter(|kept| Some(&kept.commit) == tip && kept.hub == pair.hub.root) {
            Some(Kept { listing, .. }) if !listing.may_differ(pair)? => Ok(listing),
            _ => Status::glance(pair).map(|status| Self::of(&status)),
        }
    }

    /// For the holder of the task's lock. A list that finds nothing reads the record, so a failure loses nothing.
    pub fn keep(pair: &Pair, status: &Status) {
        let is_at_rest = !matches!(status.state, TaskState::Running | TaskState::Interrupted)
            && !status.step.as_ref().is_some_and(|step| step.live)
            && status.claimed_by.is_none()
            && Requests::of(pair).verbs().is_ok_and(|left| left.is_empty());
        let write = || {
            let Some(commit) = pair.local_snapshot()?.commit().filter(|_| is_at_rest) else { return Ok(()) };
            let kept = Kept { commit, hub: pair.hub.root.clone(), listing: Self::of(status) };
            fs::replace_via(&pair.scratch, &path(pair), stored::encode(&kept)?)
        };
        let _ = write();
    }

    /// Whether something outside the record has a say in how the task stands.
    fn may_differ(&self, pair: &Pair) -> Result<bool> {
        Ok(Lock::is_held(&pair.lock_path())
            || (self.state == TaskState::Done && !Requests::of(pair).verbs()?.is_empty()))
    }

    fn of(status: &Status) -> Self {
        let question =
            status.step.as_ref().and_then(|step| step.question.as_ref()).map(|it| format!("its agent asks: {it}"));
        let is_parked = status.state == TaskState::Running && status.step.is_none();
        let limit = status.limits.first().filter(|_| is_parked).map(ToString::to_string);
        let elsewhere = status.holder().map(|holder| format!("on {holder}"));
        let handoff = status.handoff.as_ref().map(|_| format!("handed off, on the branch {}", status.branch));
        Self {
            title: status.intent.lines().next().unwrap_or_default().to_owned(),
            state: status.state,
            row: status.row.clone(),
            needs_a_person: question.is_some() || status.state.needs_a_person(),
            reason: status.reason.clone().or(question).or(elsewhere).or(limit).or(handoff),
            hints: status.hints.clone(),
            landed: status.landed.clone(),
            handoff: status.handoff.clone(),
            is_anothers: status.claimed_by.is_some() || status.by_hand,
            worker: status.worker.clone(),
            affects_other_tasks: status.affects_other_tasks,
            has_pull_request: status.pull_request.is_some(),
        }
    }
}

fn path(pair: &Pair) -> PathBuf {
    pair.scratch.join("listing.json")
}
