//! The `Preflight` engine: checks the repository, the client, the token, and the commands on the base, before any model is paid.

use evidence::{ChangeKind, Risk};
use gateway::Gateway;
use git::CommitId;
use recipe::{Descriptor, EngineType, OnResume, Phase, SetUpBy};
use shed::{Flow, Outcome, Stop};
use sys::Result;

use super::{AnyEngine, Engine, RowContext, RowVisit};

pub(super) const ENGINE: EngineType<AnyEngine> =
    EngineType { name: "Preflight", keys: &[], read: |_| Some(AnyEngine::new(Preflight)) };

/// A row that checks the repository, the client, the token, and the commands on the base, before any model is paid.
#[derive(Debug)]
struct Preflight;

impl Engine for Preflight {
    fn describe(&self) -> Descriptor {
        Descriptor {
            phase: Some(Phase::Preflight),
            tries_the_base: true,
            on_resume: OnResume { set_up: SetUpBy::Row, ..OnResume::default() },
            ..Descriptor::default()
        }
    }

    fn run(&self, _: RowVisit<'_>, context: &RowContext, gateway: &mut Gateway) -> Flow<Outcome> {
        let git = gateway.git();
        let parent = &gateway.terms().parent;
        if git.tip(parent)?.is_none() {
            let stop = Stop::because(format!("the parent branch {parent} no longer exists"));
            return Ok(Outcome::Stuck(
                stop.hint(format!("to land on another: {}", gateway.command("run --base BRANCH"))),
            ));
        }
        if git.lacks_identity()? {
            log::warn!("git has no user.name and user.email here, so commits will be by `unknown`");
        }
        let checker = gateway.checker();
        checker.boundary().weakness_warning(checker.machine()).inspect(|shortfall| log::warn!("{shortfall}"));
        gateway.probe_agents()?;
        context.pr_target.as_ref().map(|pr_target| pr_target.forge.require_push()).transpose()?;
        if let Some(stop) = check_gates(context, gateway)? {
            return Ok(Outcome::Stuck(stop));
        }

        let mut stop = context.try_base(gateway)?;
        // The usual answer to a red base is to mend the parent and run again.
        if stop.is_some()
            && let Some(tip) = parents_tip(context, gateway)?
            && landing::catch_up(&tip, gateway)?
        {
            gateway.work_mut().start_cards_from_head();
            stop = context.try_base(gateway)?;
        }
        Ok(stop.map_or(Outcome::Done, Outcome::Stuck))
    }
}

/// Says now what would otherwise show only after the agents have been paid, or never.
fn check_gates(context: &RowContext, gateway: &Gateway) -> Result<Option<Stop>> {
    let gates = &context.task.rules.gates;
    if context.task.flags.risk == Some(Risk::Critical) && gates.release.is_none() {
        log::warn!("a critical change will wait for your release checks: lyx config risk --set release=CMD");
    }
    if !gates.paths.is_empty()
        && let idle @ [_, ..] = &gates.paths.unmatched_patterns(&gateway.git().files_in(gateway.work().base())?)[..]
    {
        log::warn!("no file of the project matches {} yet; see `lyx config risk`", sys::text::list_first_few(idle));
    }
    // A planner's card can bring a command of its own.
    let can_run_a_test = context.task.test_command().is_some()
        || gates.regression.is_some()
        || context.recipe.is_a_router()
        || context.recipe.first_row(Descriptor::is_a_planner).is_some();
    Ok((gateway.terms().kind == ChangeKind::Bugfix && !can_run_a_test).then(|| {
        Stop::because("a bugfix's test must be seen to fail, and there is no command to run it")
            .hint(gateway.command("run --verify CMD"))
            .hint("or: lyx config evidence --set regression=CMD")
    }))
}

fn parents_tip(context: &RowContext, gateway: &Gateway) -> Flow<Option<CommitId>> {
    match &context.pr_target {
        Some(pr_target) => pr_target.tip_of(&gateway.terms().parent).map(Some),
        None => Ok(gateway.git().tip(&gateway.terms().parent)?),
    }
}
