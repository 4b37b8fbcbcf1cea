//! `refs/claims/<slug>` on the weft's remote: which hub may write a task, and until when.

use std::path::PathBuf;

use git::{CommitId, Update};
use serde::{Deserialize, Serialize};
use sys::clock::{self, Timestamp};
use sys::stored::{self, Stored};
use sys::{Code, Error, Machine, Result};

use super::{Remotes, tracking};
use crate::origin::Identity;
use crate::{Hub, Pair, Slug};

const CLAIMS: &str = "refs/claims/";
const FILE: &str = "claim.json";
const WORKER: &str = "worker.json";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Claim {
    /// With the host and the path, so that a copy of a hub is another holder.
    id: String,
    pub host: String,
    pub hub: PathBuf,
    /// If that hub is a fleet's worker.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worker: Option<String>,
    /// `None` once it is released. The ref stays, so that it never has the same value twice.
    pub until: Option<Timestamp>,
    /// Makes each of its commits a new one.
    nonce: String,
}

impl Stored for Claim {
    const VERSION: u32 = 1;
}

#[derive(Serialize, Deserialize)]
struct Worker {
    name: String,
}

impl Stored for Worker {
    const VERSION: u32 = 1;
}

impl Claim {
    fn of(hub: &Hub, until: Option<Timestamp>) -> Self {
        let id = hub.marker.id.clone();
        let nonce = sys::process::unique_name();
        Self { id, host: Machine::host_name(), hub: hub.root.clone(), worker: hub.worker(), until, nonce }
    }

    fn is_held_against(&self, hub: &Hub) -> bool {
        let is_ours = (&self.id, &self.hub, &self.host) == (&hub.marker.id, &hub.root, &Machine::host_name());
        !is_ours && self.until > Some(clock::now())
    }

    pub fn holder(&self) -> String {
        let hub = || format!("the hub {} on {}", self.hub.display(), self.host);
        self.worker.as_ref().map_or_else(hub, |name| format!("the worker {name}"))
    }
}

impl Pair {
    /// The claim of another hub, if one was live when the remote was last seen and has not lapsed since.
    pub fn foreign_claim(&self) -> Result<Option<Claim>> {
        let tip = self.hub.depot()?.tip(&tracking(&self.claim_ref()))?;
        tip.map_or(Ok(None), |tip| self.foreign_claim_at(Some(&tip)))
    }

    pub(super) fn foreign_claim_at(&self, commit: Option<&CommitId>) -> Result<Option<Claim>> {
        let claim = self.hub.depot()?.snapshot(commit, self.claim_ref().as_ref())?.load::<Claim>(FILE)?;
        Ok(claim.filter(|claim| claim.is_held_against(&self.hub)))
    }

    pub(super) fn claim_ref(&self) -> String {
        format!("{CLAIMS}{}", self.slug)
    }

    pub fn claimed(&self, claim: &Claim) -> Error {
        let until = claim.until.map(|until| format!(", at least until {until:.0}")).unwrap_or_default();
        Error::new(Code::Busy, format!("the task `{}` is claimed by {}{until}", self.slug, claim.holder()))
            .hint("pause it there; if that machine is dead, its claim lapses then")
            .hint(format!("to take it now: lyx run --task {} --take-over", self.slug))
    }

    /// Fails if what the remote was last seen with rules out that this hub goes on with the task.
    pub fn require_standing(&self) -> Result<()> {
        let slug = &self.slug;
        let depot = self.hub.depot()?;
        let remove = format!("lyx fabric remove {slug} --force");
        if self.has_namesake()? {
            return Err(Error::new(Code::SlugTaken, format!("the remote has another task named `{slug}`"))
                .hint(format!("to rename this one: {remove} && lyx fabric rescued --restore {slug} --slug NEW")));
        }
        let Some(ours) = Identity::of(&self.ours()?)? else { return Ok(()) };
        for commit in depot.references(&tracking(&format!("refs/archive/{}/", self.weft_branch())))?.values() {
            if Identity::of(&depot.snapshot(Some(commit), &self.weft)?)?.is_some_and(|ended| ended.id == ours.id) {
                let message = format!("another hub has ended the task `{slug}`, and removed it");
                return Err(
                    Error::new(Code::WrongState, message).hint(format!("to save what is here and remove it: {remove}"))
                );
            }
        }
        Ok(())
    }
}

impl Hub {
    /// Its name as a fleet's worker, once it has been one.
    pub fn worker(&self) -> Option<String> {
        stored::load::<Worker>(&self.local_folder().join(WORKER)).ok()?.map(|it| it.name)
    }

    pub fn name_worker(&self, name: &str) -> Result<()> {
        stored::save(&self.local_folder().join(WORKER), &Worker { name: name.to_owned() })
    }

    /// With those whose claim cannot be read.
    pub(crate) fn claimed_elsewhere(&self) -> Result<Vec<Slug>> {
        let claims = self.depot()?.references(&tracking(CLAIMS))?;
        let is_foreign = |slug: &Slug, tip| !matches!(self.pair(slug).foreign_claim_at(Some(tip)), Ok(None));
        Ok(claims.iter().filter_map(|(name, tip)| name.parse().ok().filter(|slug| is_foreign(slug, tip))).collect())
    }
}

impl Remotes {
    /// The move from the claim `from` to a new one of this hub's, or to a released one.
    pub(super) fn claim_update(&self, pair: &Pair, from: Option<CommitId>, is_held: bool) -> Result<Update> {
        let claim = Claim::of(&self.hub, clock::now().checked_add(self.timing.claim).ok().filter(|_| is_held));
        let commit =
            self.hub.depot()?.note(if is_held { "Claim" } else { "Release" }, FILE, &stored::encode(&claim)?)?;
        Ok(Update { reference: pair.claim_ref(), from, to: Some(commit) })
    }

    /// Ends a task for every hub: its branch on the remote becomes an archive. `archived` is this hub's, if it has
    /// just removed the pair.
    pub fn retire(&self, pair: &Pair, archived: Option<&str>) -> Result<()> {
        let branch = pair.weft_branch();
        let depot = self.hub.depot()?;
        let seen = self.tracked(&branch.reference())?;
        self.look_at(pair)?;
        pair.foreign_claim()?.map_or(Ok(()), |claim| Err(pair.claimed(&claim)))?;
        let Some(theirs) = self.tracked(&branch.reference())? else { return Ok(()) };
        let last = match archived.map(|name| depot.tip(name)).transpose()?.flatten() {
            Some(ours) if depot.contains(&ours, &theirs) => ours,
            _ if seen.as_ref() == Some(&theirs) => theirs.clone(),
            _ => return Err(Error::new(Code::Busy, "another hub has gone on with it").hint("lyx fabric list")),
        };
        self.push(&[
            Update { reference: format!("refs/archive/{branch}/{}", last.short()), from: None, to: Some(last) },
            Update { reference: branch.reference(), from: Some(theirs), to: None },
            Update { reference: pair.claim_ref(), from: self.tracked(&pair.claim_ref())?, to: None },
        ])
    }
}
