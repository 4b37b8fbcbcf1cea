//! `refs/claims/<slug>` on the weft's remote: which hub may write a task, and until when.

use std::path::PathBuf;
use std::time::Duration;

use git::{CommitId, RefUpdate};
use serde::{Deserialize, Serialize};
use sys::clock::{self, Timestamp};
use sys::stored::{self, Stored};
use sys::{Error, ErrorCode, Machine, Result};

use super::{Remotes, tracking};
use crate::origin::TaskIdentity;
use crate::{Hub, Pair, Slug};

const CLAIMS: &str = "refs/claims/";
const FILE: &str = "claim.json";
const WORKER: &str = "worker.json";

/// A lease that says which hub may write a task, and until when. It is stored on the weft's remote, as `claim.json` in
/// the commit at `refs/claims/<slug>`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TaskClaim {
    /// The id of the hub that holds the claim. It is compared together with the host and the path, so that a copy of a
    /// hub is another holder.
    id: String,
    /// The name of the holder's machine.
    pub host: String,
    /// The holder's folder on that machine.
    pub hub: PathBuf,
    /// The holder's name as a fleet's worker, if it is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worker: Option<String>,
    /// When the claim lapses. `None` once it is released. The ref stays then, so that it never has the same value
    /// twice.
    pub until: Option<Timestamp>,
    /// A unique value, which makes each commit of a claim a new one.
    nonce: String,
}

impl Stored for TaskClaim {
    const VERSION: u32 = 1;
}

/// The content of `_local/worker.json`: the name under which this hub works in a fleet.
#[derive(Serialize, Deserialize)]
struct WorkerName {
    name: String,
}

impl Stored for WorkerName {
    const VERSION: u32 = 1;
}

impl TaskClaim {
    /// Returns a new claim of `hub`.
    fn of(hub: &Hub, until: Option<Timestamp>) -> Self {
        let id = hub.marker.id.clone();
        let nonce = sys::process::unique_name();
        Self { id, host: Machine::host_name(), hub: hub.root.clone(), worker: hub.worker(), until, nonce }
    }

    /// Whether the claim is live, and belongs to another hub than `hub`.
    fn is_held_against(&self, hub: &Hub) -> bool {
        let is_ours = (&self.id, &self.hub, &self.host) == (&hub.marker.id, &hub.root, &Machine::host_name());
        !is_ours && self.until > Some(clock::now())
    }

    /// Returns the claim's holder in words, for a message.
    pub fn holder(&self) -> String {
        let hub = || format!("the hub {} on {}", self.hub.display(), self.host);
        self.worker.as_ref().map_or_else(hub, |name| format!("the worker {name}"))
    }
}

impl Pair {
    /// Returns another hub's claim on the task, if one was live when the remote was last seen and has not lapsed since.
    pub fn foreign_claim(&self) -> Result<Option<TaskClaim>> {
        let tip = self.hub.open_weft_repo()?.tip(&tracking(&self.claim_ref()))?;
        tip.map_or(Ok(None), |tip| self.foreign_claim_at(Some(&tip)))
    }

    /// Returns the claim in `commit`, if it is live and another hub's.
    pub(super) fn foreign_claim_at(&self, commit: Option<&CommitId>) -> Result<Option<TaskClaim>> {
        let claim = self.hub.open_weft_repo()?.snapshot(commit, self.claim_ref().as_ref())?.load::<TaskClaim>(FILE)?;
        Ok(claim.filter(|claim| claim.is_held_against(&self.hub)))
    }

    pub(super) fn claim_ref(&self) -> String {
        format!("{CLAIMS}{}", self.slug)
    }

    /// Returns the error which says that another hub holds `claim` on this task.
    pub fn claimed_error(&self, claim: &TaskClaim) -> Error {
        let until = claim.until.map(|until| format!(", at least until {until:.0}")).unwrap_or_default();
        Error::new(ErrorCode::Busy, format!("the task `{}` is claimed by {}{until}", self.slug, claim.holder()))
            .hint("pause it there; if that machine is dead, its claim lapses then")
            .hint(format!("to take it now: lyx run --task {} --take-over", self.slug))
    }

    /// Fails if this hub cannot go on with the task, because the remote was last seen with another task of the same
    /// name, or with this task ended and removed.
    pub fn require_can_continue(&self) -> Result<()> {
        let slug = &self.slug;
        let weft_repo = self.hub.open_weft_repo()?;
        let remove = format!("lyx fabric remove {slug} --force");
        if self.has_name_clash()? {
            return Err(Error::new(ErrorCode::SlugTaken, format!("the remote has another task named `{slug}`"))
                .hint(format!("to rename this one: {remove} && lyx fabric rescued --restore {slug} --slug NEW")));
        }
        let Some(ours) = TaskIdentity::of(&self.local_snapshot()?)? else { return Ok(()) };
        for commit in weft_repo.references(&tracking(&format!("refs/archive/{}/", self.weft_branch())))?.values() {
            if TaskIdentity::of(&weft_repo.snapshot(Some(commit), &self.weft)?)?
                .is_some_and(|ended| ended.id == ours.id)
            {
                let message = format!("another hub has ended the task `{slug}`, and removed it");
                return Err(Error::new(ErrorCode::WrongState, message)
                    .hint(format!("to save what is here and remove it: {remove}")));
            }
        }
        Ok(())
    }
}

impl Hub {
    /// Returns the hub's name as a fleet's worker, if it has ever been one.
    pub fn worker(&self) -> Option<String> {
        stored::load::<WorkerName>(&self.local_folder().join(WORKER)).ok()?.map(|it| it.name)
    }

    /// Stores the hub's name as a fleet's worker.
    pub fn set_worker_name(&self, name: &str) -> Result<()> {
        stored::save(&self.local_folder().join(WORKER), &WorkerName { name: name.to_owned() })
    }

    /// Returns how many claims of any hub were live when the remote was last seen, and have not lapsed since.
    pub(super) fn count_live_claims(&self) -> Result<u32> {
        let weft_repo = self.open_weft_repo()?;
        let claim_at = |tip| weft_repo.snapshot(Some(tip), CLAIMS.as_ref()).ok()?.load::<TaskClaim>(FILE).ok()?;
        let tips = weft_repo.references(&tracking(CLAIMS))?;
        let live = tips.values().filter_map(claim_at).filter(|claim| claim.until > Some(clock::now()));
        Ok(live.count().try_into().unwrap_or(u32::MAX))
    }

    /// Returns the tasks on which another hub has a live claim, and those whose claim cannot be read.
    pub(crate) fn claimed_elsewhere(&self) -> Result<Vec<Slug>> {
        let claims = self.open_weft_repo()?.references(&tracking(CLAIMS))?;
        let is_foreign = |slug: &Slug, tip| !matches!(self.pair(slug).foreign_claim_at(Some(tip)), Ok(None));
        Ok(claims.iter().filter_map(|(name, tip)| name.parse().ok().filter(|slug| is_foreign(slug, tip))).collect())
    }
}

impl Remotes {
    /// Returns the ref update that replaces the claim `from` with a new one of this hub's. The new one holds for
    /// `duration`, or is released if that is `None`.
    pub(super) fn claim_update(
        &self,
        pair: &Pair,
        from: Option<CommitId>,
        duration: Option<Duration>,
    ) -> Result<RefUpdate> {
        let claim = TaskClaim::of(&self.hub, duration.and_then(|duration| clock::now().checked_add(duration).ok()));
        let commit = self.hub.open_weft_repo()?.commit_single_file(
            if duration.is_some() { "Claim" } else { "Release" },
            FILE,
            &stored::encode(&claim)?,
        )?;
        Ok(RefUpdate { reference: pair.claim_ref(), from, to: Some(commit) })
    }

    /// Ends a task for every hub: its branch on the remote becomes an archive, and its claim is deleted. `archived` is
    /// this hub's own archive ref, if it has just removed the pair.
    pub fn archive_task(&self, pair: &Pair, archived: Option<&str>) -> Result<()> {
        let branch = pair.weft_branch();
        let weft_repo = self.hub.open_weft_repo()?;
        let seen = self.tracked(&branch.reference())?;
        self.fetch_task(pair)?;
        pair.foreign_claim()?.map_or(Ok(()), |claim| Err(pair.claimed_error(&claim)))?;
        let Some(theirs) = self.tracked(&branch.reference())? else { return Ok(()) };
        let last = match archived.map(|name| weft_repo.tip(name)).transpose()?.flatten() {
            Some(ours) if weft_repo.contains(&ours, &theirs) => ours,
            _ if seen.as_ref() == Some(&theirs) => theirs.clone(),
            _ => return Err(Error::new(ErrorCode::Busy, "another hub has gone on with it").hint("lyx fabric list")),
        };
        self.push(&[
            RefUpdate { reference: format!("refs/archive/{branch}/{}", last.short()), from: None, to: Some(last) },
            RefUpdate { reference: branch.reference(), from: Some(theirs), to: None },
            RefUpdate { reference: pair.claim_ref(), from: self.tracked(&pair.claim_ref())?, to: None },
        ])
    }
}
