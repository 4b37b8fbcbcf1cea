//! What is checked before any model is paid.

use evidence::{ChangeKind, Risk};
use gateway::Gateway;
use git::CommitId;
use shed::{Flow, Halt, Outcome, Stop};
use shuttle::Document;
use sys::Result;

use super::Rows;
use crate::recipe::Work;

impl Rows {
    /// Preflight: the repository, the client, the token, and the commands and hooks on the base.
    pub(super) fn check_base(&self, gateway: &mut Gateway) -> Flow<Outcome> {
        let git = gateway.worktree.git();
        let parent = &gateway.terms.parent;
        if git.tip(parent)?.is_none() {
            let stop = Stop::because(format!("the parent branch {parent} no longer exists"));
            return Ok(Outcome::Stuck(
                stop.hint(format!("to land on another: {}", gateway.command("run --base BRANCH"))),
            ));
        }
        if git.lacks_identity()? {
            log::warn!("git has no user.name and user.email here, so commits will be by `unknown`");
        }
        let checker = &gateway.tools.checker;
        checker.boundary().shortfall(checker.machine()).inspect(|shortfall| log::warn!("{shortfall}"));
        gateway.tools.agents.probe()?;
        self.forge.as_ref().map(|forge| forge.api.require_push()).transpose()?;
        if let Some(stop) = self.check_gates(gateway)? {
            return Ok(Outcome::Stuck(stop));
        }

        let mut stop = self.try_base(gateway)?;
        // The usual answer to a red base is to mend the parent and run again.
        if stop.is_some()
            && let Some(tip) = self.parents_tip(gateway)?
            && landing::catch_up(&tip, gateway)?
        {
            gateway.record.journal.footing.settled = gateway.record.journal.head.clone();
            stop = self.try_base(gateway)?;
        }
        Ok(stop.map_or(Outcome::Done, Outcome::Stuck))
    }

    /// Says now what would otherwise show only after the agents have been paid, or never.
    fn check_gates(&self, gateway: &Gateway) -> Result<Option<Stop>> {
        let gates = &self.task.rules.gates;
        if self.task.flags.risk == Some(Risk::Critical) && gates.release.is_none() {
            log::warn!("a critical change will wait for your release checks: lyx config risk --set release=CMD");
        }
        if !gates.paths.is_empty()
            && let idle @ [_, ..] =
                &gates.paths.idle(&gateway.worktree.git().files_in(&gateway.record.journal.base)?)[..]
        {
            log::warn!("no file of the project matches {} yet; see `lyx config risk`", sys::text::some_of(idle));
        }
        // A planner's card can bring a command of its own.
        let can_run_a_test = self.task.test_command().is_some()
            || gates.regression.is_some()
            || self.recipe.is_a_router()
            || self.recipe.first_with(&Work::Write(Document::Plan)).is_some();
        Ok((gateway.terms.kind == ChangeKind::Bugfix && !can_run_a_test).then(|| {
            Stop::because("a bugfix's test must be seen to fail, and there is no command to run it")
                .hint(gateway.command("run --verify CMD"))
                .hint("or: lyx config evidence --set regression=CMD")
        }))
    }

    fn parents_tip(&self, gateway: &Gateway) -> Flow<Option<CommitId>> {
        match &self.forge {
            Some(forge) => forge.tip_of(&gateway.terms.parent).map(Some),
            None => Ok(gateway.worktree.git().tip(&gateway.terms.parent)?),
        }
    }

    /// Loom-Preflight: the pair is what the record says that it is, and the stencils that the run needs render.
    pub(super) fn check_pair(&self, gateway: &mut Gateway) -> Flow<Outcome> {
        gateway.require_branch()?;
        let git = gateway.worktree.git();
        let base = &gateway.record.journal.base;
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
            stencils.check_with(&self.recipe.briefs()).map_err(|error| Halt::Waiting(error.into()))?;
            crate::furniture::mention_updates(&self.pair.hub);
        }
        Ok(Outcome::Done)
    }
}
