//! The last step of a landing: moving the parent to the landing commit, and recording what came of that.
//!
//! Read `parent` next for how the local branch and its checkouts move, and `upstream` for the remote's branch.

use gateway::Gateway;
use git::{CommitId, Git};
use shed::{Flow, Halt};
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
        let mut moved = Ok(());
        let mut refusal = None;
        match self.claim_for_landing().zip(tips.remote_tip.as_ref()) {
            Some((claim, remote_tip)) => refusal = claim.land(checkout, &parent.branch, remote_tip, &new).err(),
            None if moves_parent => {
                // A hub that has lost its claim must not land here either.
                upstream::fetch_remote_tip(parent, self.claim_for_landing(), gateway)?;
                moved = parent.move_branch(&tips.old, &new);
            }
            None => {}
        }
        if let Err(Halt::Failed(_)) = moved {
            return moved.map(|()| false);
        }
        let remote_tip = self.conclude_open_step(parent, state, gateway)?;
        contention.note_loss();
        // Only a second refusal stops the run: the first may have come from a remote that was away for just that
        // moment.
        match refusal.filter(|_| remote_tip == tips.remote_tip && std::mem::replace(&mut contention.was_refused, true))
        {
            Some(mut error) => {
                let run = |mode| gateway.command_for_hint(&format!("run --land {mode}"));
                let branch = &parent.branch;
                error.hints = vec![
                    format!("if {branch} is protected, open a pull request: {}", run(LandingMode::Pr)),
                    format!("or leave the change on its own branch: {}", run(LandingMode::Handoff)),
                ];
                Err(upstream::wait_after_error("the remote did not take the landing", error))
            }
            None => moved.map(|()| proposes || state.landed.is_some()),
        }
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
            gateway.record().open_step()?.map(|it| it.action)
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

/// Brings the local parent branch up to the commit `new`, which has landed on the remote. If the user's work is in the
/// way, that is only noted, since the task has landed anyway.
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
