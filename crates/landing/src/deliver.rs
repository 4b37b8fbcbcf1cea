//! Moving the parent to the landing commit, and finding out what came of that.

use gateway::Gateway;
use git::{CommitId, Git};
use shed::{Flow, Halt};
use task::{Action, Mode};

use crate::Landing;
use crate::parent::Parent;
use crate::state::{Landed, State};
use crate::upstream::{self, Race, Target};

impl Landing<'_> {
    /// `new` was made in `dock` of the task's commit `source`. False means that the parent has moved meanwhile.
    pub(crate) fn deliver(
        &self,
        (parent, dock): (&Parent, &Git),
        target: &Target,
        (source, new): (CommitId, CommitId),
        race: &mut Race,
        state: &mut State,
        gateway: &mut Gateway,
    ) -> Flow<bool> {
        // Hooks can take long, and this is the last moment at which a pause or an amendment can count.
        gateway.boundary()?;
        let old = target.old.clone();
        let tree = parent.warp.tree_of(&new)?;
        let moves_parent = self.mode == Mode::Merge;
        let proposes = self.mode == Mode::Pr;
        let landing = Action::Landing { old, new: new.clone(), source, tree, moves_parent, proposes };
        gateway.begin_effect(landing)?;
        let mut moved = Ok(());
        let mut refusal = None;
        match self.upstream().zip(target.pushed.as_ref()) {
            Some((tenure, pushed)) => refusal = tenure.land(dock, &parent.branch, pushed, &new).err(),
            None if moves_parent => {
                // A hub that has lost its claim must not land here either.
                upstream::pushed_tip(parent, self.upstream(), gateway)?;
                moved = parent.advance(&target.old, &new);
            }
            None => {}
        }
        if let Err(Halt::Failed(_)) = moved {
            return moved.map(|()| false);
        }
        let pushed = self.conclude_open_step(parent, state, gateway)?;
        race.note_loss();
        // The first refusal may have come from a remote that was away for just that moment.
        match refusal.filter(|_| pushed == target.pushed && std::mem::replace(&mut race.was_refused, true)) {
            Some(mut error) => {
                let run = |mode| gateway.command(&format!("run --land {mode}"));
                let branch = &parent.branch;
                error.hints = vec![
                    format!("if {branch} is protected, open a pull request: {}", run(Mode::Pr)),
                    format!("or leave the change on its own branch: {}", run(Mode::Handoff)),
                ];
                Err(upstream::waiting("the remote did not take the landing", error))
            }
            None => moved.map(|()| proposes || state.landed.is_some()),
        }
    }

    /// Records what came of a landing by looking at the world, so it serves after a crash too. Gives the parent's
    /// tip on the remote.
    pub(crate) fn conclude_open_step(
        &self,
        parent: &Parent,
        state: &mut State,
        gateway: &mut Gateway,
    ) -> Flow<Option<CommitId>> {
        let Some(Action::Landing { new, source, moves_parent, proposes, .. }) =
            gateway.record().open_step()?.map(|it| it.action)
        else {
            return Ok(None);
        };
        let pushed = upstream::pushed_tip(parent, self.tenure.filter(|_| moves_parent), gateway)?;
        let warp = &parent.warp;
        if !proposes && warp.is_ancestor(&new, &pushed.clone().map_or_else(|| parent.tip(), Ok)?)? {
            follow(parent, &new, gateway)?;
            state.landed = Some(Landed::Merged { commit: new, source });
        } else if !moves_parent && warp.has(&new)? {
            gateway.worktree().move_to(&new)?;
            gateway.follow_worktree(false)?;
            match proposes {
                true => state.propose(new, gateway.work()),
                false => state.landed = Some(Landed::Handoff { commit: new }),
            }
        }
        state.save(gateway)?;
        gateway.end_effect(if state.landed.is_some() { "landed" } else { "not landed" })?;
        Ok(pushed)
    }
}

/// Brings the local branch up to a commit that has landed on the remote. If it cannot, the task has landed anyway.
pub(crate) fn follow(parent: &Parent, new: &CommitId, gateway: &mut Gateway) -> Flow<()> {
    let Some(local) = &parent.warp.tip(&parent.branch)? else { return Ok(()) };
    if parent.warp.is_ancestor(new, local)? {
        return Ok(());
    }
    let why = match parent.warp.is_ancestor(local, new)?.then(|| parent.advance(local, new)) {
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
