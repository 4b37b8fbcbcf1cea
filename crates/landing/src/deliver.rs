//! The last step of a landing: moving the parent to the landing commit, and recording what came of that.
//!
//! Read `parent` next for how the local branch and its checkouts move, and `upstream` for the remote's branch.

use gateway::Gateway;
use git::{CommitId, Git};
use shed::{Flow, Halt};
use sys::Error;
use task::{LandingMode, StepAction};

use crate::Landing;
use crate::parent::ParentBranch;
use crate::state::{LandingResult, LandingState};
use crate::upstream::{self, LandingContention, ParentTips};

impl Landing<'_> {
    /// Puts the landing commit `new`, which was made in `checkout` from the task's commit `source`, where the mode
    /// wants it. Returns false if the landing must be tried again, as when the parent has moved meanwhile.
    pub(crate) fn deliver(
        &self,
        (parent, checkout): (&ParentBranch, &Git),
        tips: &ParentTips,
        (source, new): (CommitId, CommitId),
        contention: &mut LandingContention,
        state: &mut LandingState,
        gateway: &mut Gateway,
    ) -> Flow<bool> {
        // Hooks can take long, and this is the last moment at which a pause or an amendment can count.
        gateway.stop_if_requested()?;
        let old = tips.old.clone();
        let tree = parent.warp.tree_of(&new)?;
        let moves_parent = self.mode == LandingMode::Merge;
        let proposes = self.mode == LandingMode::Pr;
        let landing = StepAction::Landing { old, new: new.clone(), source, tree, moves_parent, proposes };
        gateway.begin_effect(landing)?;
        match self.claim_for_landing().zip(tips.remote_tip.as_ref()) {
            Some((claim, remote_tip)) => {
                // The push lands the task. The local branch follows it in `conclude_open_step`.
                let pushed = claim.land(checkout, &parent.branch, remote_tip, &new);
                let has_remote_moved = self.conclude_open_step(parent, state, gateway)? != tips.remote_tip;
                if let Err(refusal) = pushed
                    && !has_remote_moved
                {
                    wait_if_refused_before(refusal, parent, contention, gateway)?;
                }
            }
            None if moves_parent => self.land_locally(parent, (&tips.old, &new), state, gateway)?,
            None => drop(self.conclude_open_step(parent, state, gateway)?),
        }
        let is_delivered = proposes || state.landed.is_some();
        if !is_delivered {
            contention.note_loss();
        }
        Ok(is_delivered)
    }

    /// Moves the local parent branch from `old` to `new`, and records what came of that.
    fn land_locally(
        &self,
        parent: &ParentBranch,
        (old, new): (&CommitId, &CommitId),
        state: &mut LandingState,
        gateway: &mut Gateway,
    ) -> Flow<()> {
        // A hub that has lost its claim must not land here either.
        upstream::fetch_remote_tip(parent, self.claim_for_landing(), gateway)?;
        let moved = parent.move_branch(old, new);
        // After a fault a checkout may be half moved, so the step stays open until the next driver has undone that.
        if !matches!(moved, Err(Halt::Failed(_))) {
            self.conclude_open_step(parent, state, gateway)?;
        }
        moved
    }

    /// Records what came of the open landing step, if there is one. It looks at the branches to find out, so it serves
    /// after a crash too. Returns the parent's tip on the remote, if the task lands there.
    pub(crate) fn conclude_open_step(
        &self,
        parent: &ParentBranch,
        state: &mut LandingState,
        gateway: &mut Gateway,
    ) -> Flow<Option<CommitId>> {
        let Some(StepAction::Landing { new, source, moves_parent, proposes, .. }) =
            gateway.weft().open_step()?.map(|it| it.action)
        else {
            return Ok(None);
        };
        let remote_tip = upstream::fetch_remote_tip(parent, self.claim.filter(|_| moves_parent), gateway)?;
        let warp = &parent.warp;
        if !proposes && warp.is_ancestor(&new, &remote_tip.clone().map_or_else(|| parent.tip(), Ok)?)? {
            update_local_parent(parent, &new, gateway)?;
            state.landed = Some(LandingResult::Merged { commit: new, source });
        } else if !moves_parent && warp.has(&new)? {
            gateway.worktree().move_to(&new)?;
            gateway.follow_worktree(false)?;
            match proposes {
                true => state.set_pull_request_head(new, gateway.work()),
                false => state.landed = Some(LandingResult::Handoff { commit: new }),
            }
        }
        state.save(gateway)?;
        gateway.end_effect(if state.landed.is_some() { "landed" } else { "not landed" })?;
        Ok(remote_tip)
    }
}

/// Makes the run wait if the remote has refused the landing for the second time. The first refusal may have come from a
/// remote that was away for just that moment.
fn wait_if_refused_before(
    mut refusal: Error,
    parent: &ParentBranch,
    contention: &mut LandingContention,
    gateway: &Gateway,
) -> Flow<()> {
    if !contention.was_refused {
        contention.was_refused = true;
        return Ok(());
    }
    let run = |mode| gateway.command_for_hint(&format!("run --land {mode}"));
    refusal.hints = vec![
        format!("if {} is protected, open a pull request: {}", parent.branch, run(LandingMode::Pr)),
        format!("or leave the change on its own branch: {}", run(LandingMode::Handoff)),
    ];
    Err(upstream::wait_after_error("the remote did not take the landing", refusal))
}

/// Brings the local parent branch up to the landed commit `new`, which it lacks only if the task has landed on the
/// remote. If the user's work is in the way, that is only noted, since the task has landed anyway.
pub(crate) fn update_local_parent(parent: &ParentBranch, new: &CommitId, gateway: &mut Gateway) -> Flow<()> {
    let Some(local) = &parent.warp.tip(&parent.branch)? else { return Ok(()) };
    if parent.warp.is_ancestor(new, local)? {
        return Ok(());
    }
    let why = match parent.warp.is_ancestor(local, new)?.then(|| parent.move_branch(local, new)) {
        Some(Err(Halt::Waiting(stop))) => stop.reason,
        Some(moved) => return moved,
        None => format!(
            "it has commits that the remote lacks. See them with `git log {0}..{1}`; on that branch, \
             `git reset --keep {0}` drops them",
            new.short(),
            parent.branch
        ),
    };
    gateway
        .journal_mut()
        .note(format!("the task has landed on the remote, and {} here has not followed: {why}", parent.branch));
    Ok(())
}
