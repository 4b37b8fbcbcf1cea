//! What is checked before any model is paid.

use gateway::Gateway;
use shed::{Flow, Halt, Outcome, Stop};

use super::Rows;

impl Rows {
    /// Preflight: the repository, the client, and the set-up and verify commands on the base.
    pub(super) fn check_base(&self, gateway: &mut Gateway) -> Flow<Outcome> {
        let (git, parent) = (gateway.worktree.git(), &gateway.terms.parent);
        if git.tip(parent)?.is_none() {
            let stop = Stop::because(format!("the parent branch {parent} no longer exists"));
            return Ok(Outcome::Stuck(
                stop.hint(format!("to land on another: {}", gateway.command("run --base BRANCH"))),
            ));
        }
        if git.lacks_identity()? {
            log::warn!("git has no user.name and user.email here, so commits will be by `unknown`");
        }
        gateway.tools.agents.probe()?;

        let mut stop = self.try_base(gateway)?;
        // The usual answer to a red base is to mend the parent and run again.
        if stop.is_some() && landing::catch_up(gateway)? {
            gateway.record.journal.footing.settled = gateway.record.journal.head.clone();
            stop = self.try_base(gateway)?;
        }
        Ok(stop.map_or(Outcome::Done, Outcome::Stuck))
    }

    fn try_base(&self, gateway: &mut Gateway) -> Flow<Option<Stop>> {
        if let Some(failure) = gateway.set_up()? {
            let stop = Stop::because("the set-up command fails on the base").with([failure]);
            return Ok(Some(stop.hint("to use another: lyx config evidence --set setup=CMD")));
        }
        let Some(failure) = gateway.verify()? else { return Ok(None) };
        if self.flags.allow_failing {
            log::warn!("the verify command fails on the base; what lands must pass it");
            return Ok(None);
        }
        let stop = Stop::because("the verify command fails on the base, before any change")
            .with([failure])
            .hint(format!("if this task is to mend that: {}", gateway.command("run --allow-failing")))
            .hint(format!("if the command is wrong: {}", gateway.command("run --verify CMD")))
            .hint("if a new worktree needs setting up: lyx config evidence --set setup=CMD");
        Ok(Some(stop))
    }

    /// Loom-Preflight: the pair is what the record says that it is, and the stencils that the run needs render.
    pub(super) fn check_pair(&self, gateway: &mut Gateway) -> Flow<Outcome> {
        gateway.require_branch()?;
        let (git, base) = (gateway.worktree.git(), &gateway.record.journal.base);
        if !git.is_ancestor(base, &git.head()?)? {
            let stop = Stop::because(format!("the task's branch does not contain its base, {}", base.short()));
            return Ok(Outcome::Stuck(stop.hint(format!(
                "in {}: git merge {}",
                self.pair.warp.display(),
                base.short()
            ))));
        }
        // A set-up command may have cleaned the links away.
        self.pair.wire()?;
        if let Some(stencils) = &gateway.tools.stencils {
            stencils.check(&self.recipe.reviews()).map_err(|error| Halt::Waiting(error.into()))?;
        }
        Ok(Outcome::Done)
    }
}
