//! The pushes of a task's writer. Each is a compare-and-swap against what this process last pushed or saw.
//!
//! The weft's branch moves only together with the claim, so a hub that has lost the claim cannot write it. The
//! parent moves only together with the carrier, which each new holder moves first, so that hub cannot land either.

use git::{Branch, CommitId, Git, Remote, Update};
use sys::{Code, Error, Result};

use super::Remotes;
use crate::{Pair, Unjoined};

pub(super) struct Exchange {
    remotes: Remotes,
    pair: Pair,
    claim: Option<CommitId>,
    branch: Option<CommitId>,
    /// `None` until this process has moved the carrier.
    carried: Option<Carried>,
    /// A push has failed, so the remote must be looked at before the next.
    is_stale: bool,
}

#[derive(Clone)]
struct Carried {
    cargo: Cargo,
    carrier: CommitId,
}

#[derive(Clone, PartialEq)]
struct Cargo {
    head: CommitId,
    unjoined: Vec<CommitId>,
}

pub(super) enum Fault {
    /// The task is another hub's now.
    Lost(Error),
    Other(Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl Exchange {
    /// Takes the claim. A remote that cannot be used is no reason to stop, and its error comes back too.
    pub fn begin(remotes: &Remotes, pair: &Pair, takes_over: bool) -> Result<(Self, Option<Error>)> {
        let mut last_try = None;
        loop {
            let unreachable = remotes.look_at(pair).err();
            let claim = remotes.tracked(&pair.claim_ref())?;
            pair.require_standing()?;
            if let Some(foreign) = pair.foreign_claim_at(claim.as_ref())?.filter(|_| !takes_over) {
                return Err(pair.claimed(&foreign));
            }
            let branch = remotes.tracked(&pair.weft_branch().reference())?;
            let remotes = remotes.clone();
            let pair = pair.clone();
            let mut exchange = Self { remotes, pair, claim: claim.clone(), branch, carried: None, is_stale: true };
            // A push that failed with the claim where it was did not lose a race, and would fail again.
            let refusal = last_try.take().filter(|(tried, _)| *tried == claim).map(|(_, error)| error);
            if let Some(error) = unreachable.or(refusal) {
                return Ok((exchange, Some(error)));
            }
            match exchange.push_weft(None, true) {
                Ok(()) => return Ok((exchange, None)),
                Err(error) => last_try = Some((claim, error)),
            }
        }
    }

    /// Pushes the task's commits and its weft, and renews or releases the claim.
    pub fn push(&mut self, is_held: bool) -> Result<(), Fault> {
        if !self.is_stale && self.try_push(is_held).is_ok() {
            return Ok(());
        }
        self.is_stale = true;
        self.look_again()?;
        Ok(self.try_push(is_held)?)
    }

    /// Moves `parent` on the project's remote. The push is made from `checkout`, where its hooks run.
    pub fn land(&mut self, checkout: &Git, parent: &Branch, from: &CommitId, to: &CommitId) -> Result<(), Fault> {
        self.push(true)?;
        let (Some(remote), Some(carried)) = (self.remotes.warp.clone(), self.carried.take()) else {
            return Err(Error::new(Code::Remote, "the task's commits are not pushed").hint("lyx fabric push").into());
        };
        let update = Update { reference: parent.reference(), from: Some(from.clone()), to: Some(to.clone()) };
        let pushed =
            self.carry(&remote.from_checkout(checkout.folder()), carried.cargo, Some(carried.carrier), Some(update));
        self.is_stale = pushed.is_err();
        Ok(pushed?)
    }

    fn try_push(&mut self, is_held: bool) -> Result<()> {
        let ours = self.pair.ours()?;
        let depot = self.pair.hub.depot()?;
        // Until this hub has caught up, it has nothing to push.
        let tip = ours.commit().filter(|tip| self.branch.as_ref().is_none_or(|theirs| depot.contains(tip, theirs)));
        let push_code = |head| self.push_code(Cargo { head, unjoined: Unjoined::of(&ours)? });
        let carried = tip.as_ref().and(ours.warp_commit()).map_or(Ok(()), push_code);
        // The weft must name no commit that another hub cannot get, and the claim must be renewed regardless.
        self.push_weft(tip.filter(|_| carried.is_ok()), is_held).and(carried)
    }

    fn push_code(&mut self, cargo: Cargo) -> Result<()> {
        let Some(remote) = self.remotes.warp.clone() else { return Ok(()) };
        if self.carried.as_ref().is_some_and(|carried| carried.cargo == cargo) {
            return Ok(());
        }
        let from = match self.carried.take() {
            Some(carried) => Some(carried.carrier),
            None => remote.fetch_ref(&self.pair.carrier(), &self.pair.carrier())?,
        };
        let remote = if self.pair.has_worktree() { remote.from_checkout(&self.pair.warp) } else { remote };
        self.carry(&remote, cargo, from, None)
    }

    /// The carrier only grows, so no commit that a pushed step names is ever dropped from the remote.
    fn carry(&mut self, remote: &Remote, cargo: Cargo, from: Option<CommitId>, with: Option<Update>) -> Result<()> {
        let warp = self.pair.hub.warp();
        let reference = self.pair.carrier();
        let message = format!("Carry {}\n\n{}", self.pair.slug, sys::process::unique_name());
        let parents = Vec::from_iter([&cargo.head].into_iter().chain(&from).chain(&cargo.unjoined));
        let carrier = warp.commit_object(&warp.tree_of(&cargo.head)?, &parents, &message)?;
        let update = Update { reference: reference.clone(), from, to: Some(carrier.clone()) };
        remote.push(&Vec::from_iter(with.into_iter().chain([update])))?;
        warp.set_ref(&reference, &carrier)?;
        self.carried = Some(Carried { cargo, carrier });
        Ok(())
    }

    fn push_weft(&mut self, tip: Option<CommitId>, is_held: bool) -> Result<()> {
        let claim = self.remotes.claim_update(&self.pair, self.claim.clone(), is_held)?;
        let to = tip.or(self.branch.clone());
        let branch = Update { reference: self.pair.weft_branch().reference(), from: self.branch.clone(), to };
        self.remotes.push(&[claim.clone(), branch.clone()])?;
        self.claim = claim.to;
        self.branch = branch.to;
        self.is_stale = false;
        Ok(())
    }

    /// Tells a lost task from a push whose answer went missing, and from a claim that lapsed and that nobody used.
    fn look_again(&mut self) -> Result<(), Fault> {
        let remotes = &self.remotes;
        let pair = &self.pair;
        remotes.look_at(pair)?;
        let claim = remotes.tracked(&pair.claim_ref())?;
        let branch = remotes.tracked(&pair.weft_branch().reference())?;
        pair.require_standing().map_err(Fault::Lost)?;
        let lost = |message| Fault::Lost(Error::new(Code::Busy, message).hint("to see how it stands: lyx fabric pull"));
        if let Some(foreign) = pair.foreign_claim_at(claim.as_ref())?.filter(|_| claim != self.claim) {
            return Err(lost(format!("{} has taken the task over", foreign.holder())));
        }
        if branch != self.branch && pair.lags()? {
            return Err(lost("another hub has gone on with the task".to_owned()));
        }
        self.claim = claim;
        self.branch = branch;
        Ok(())
    }
}
