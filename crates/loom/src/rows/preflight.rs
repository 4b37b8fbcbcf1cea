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
    /// Preflight: the repository, the client, the token, and the set-up and test commands on the base.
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
        let can_run_a_test = self.task.verify.is_some()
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

    fn try_base(&self, gateway: &mut Gateway) -> Flow<Option<Stop>> {
        let stop = |which: &str, failure: String, gateway: &Gateway| {
            let mut hints = vec![format!("all that it printed is in {}", gateway.tools.checker.log().display())];
            hints.extend(gateway.tools.checker.advice(&failure, gateway.worktree.git()));
            if let missed @ [_, ..] = &gateway.worktree.missed_files(&failure)[..] {
                let (missed, list) = (sys::text::some_of(missed), self.pair.hub.prime.join(".worktreeinclude"));
                hints.push(format!(
                    "the worktree lacks {missed} of your checkout; for a copy, list that in {}",
                    list.display()
                ));
            }
            Stop {
                hints,
                ..Stop::because(format!("the {which} command fails on the base, before any change")).with([failure])
            }
        };
        if let Some(failure) = gateway.set_up()? {
            return Ok(Some(
                stop("set-up", failure, gateway).hint("to use another: lyx config evidence --set setup=CMD"),
            ));
        }
        let Some(failure) = gateway.verify()? else {
            let stop = gateway.verify_fast()?.map(|failure| stop("fast", failure, gateway));
            return Ok(stop.map(|stop| stop.hint("to use another: lyx config evidence --set fast=CMD")));
        };
        if self.task.flags.allow_failing {
            log::warn!("the verify command fails on the base; what lands must pass it");
            return Ok(None);
        }
        let mut stop = stop("verify", failure, gateway)
            .hint(format!("if this task is to mend that: {}", gateway.command("run --allow-failing")))
            .hint(format!(
                "for another command, or one that skips what fails here: {}",
                gateway.command("run --verify CMD")
            ));
        let set_up = "if a new worktree needs setting up: lyx config evidence --set setup=CMD";
        stop.hints.extend(gateway.terms.setup.is_none().then(|| set_up.to_owned()));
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
            stencils.check_with(&self.recipe.briefs()).map_err(|error| Halt::Waiting(error.into()))?;
            crate::furniture::mention_updates(&self.pair.hub);
        }
        Ok(Outcome::Done)
    }
}
