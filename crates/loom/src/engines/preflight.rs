//! The `Preflight` engine: checks the repository, the client, the token, and the commands on the base, before any model
//! is paid.

use evidence::{ChangeKind, Risk};
use gateway::Gateway;
use git::CommitId;
use recipe::{EngineType, ResumeBehavior, RowDescriptor, RunPhase, SetUpBy};
use shed::{Flow, RowOutcome, Stop};
use sys::Result;

use super::{AnyRowEngine, RowContext, RowEngine, RowVisit};

pub(super) const ENGINE: EngineType<AnyRowEngine> =
    EngineType { name: "Preflight", keys: &[], read: |_| Some(AnyRowEngine::new(PreflightRow)) };

/// A recipe's row that checks the repository, the client, the token, and the commands on the base, before any model is
/// paid.
#[derive(Debug)]
struct PreflightRow;

impl RowEngine for PreflightRow {
    fn describe(&self) -> RowDescriptor {
        RowDescriptor {
            phase: Some(RunPhase::Preflight),
            tries_the_base: true,
            on_resume: ResumeBehavior { set_up: SetUpBy::Row, ..ResumeBehavior::default() },
            ..RowDescriptor::default()
        }
    }

    fn run(&self, _: RowVisit<'_>, context: &RowContext, gateway: &mut Gateway) -> Flow<RowOutcome> {
        let git = gateway.git();
        let parent = &gateway.settings().parent;
        if git.tip(parent)?.is_none() {
            let stop = Stop::because(format!("the parent branch {parent} no longer exists"));
            return Ok(RowOutcome::Stuck(
                stop.hint(format!("to land on another: {}", gateway.command_for_hint("run --base BRANCH"))),
            ));
        }
        if git.lacks_identity()? {
            log::warn!("git has no user.name and user.email here, so commits will be by `unknown`");
        }
        let checker = gateway.checker();
        checker.boundary().weakness_warning(checker.machine()).inspect(|shortfall| log::warn!("{shortfall}"));
        gateway.require_usable_agents()?;
        if let Some(pr_target) = &context.pr_target {
            pr_target.forge.require_push()?;
            landing::require_write_access(&pr_target.remote)?;
        }
        if let Some(stop) = check_landing_settings(context, gateway)? {
            return Ok(RowOutcome::Stuck(stop));
        }

        let mut stop = context.try_base(gateway)?;
        // The usual answer to a base that fails its checks is to mend the parent and run again, so try its new tip.
        if stop.is_some()
            && let Some(tip) = parents_tip(context, gateway)?
            && landing::catch_up_with_parent(&tip, gateway)?
        {
            gateway.work_mut().start_cards_from_head();
            stop = context.try_base(gateway)?;
        }
        Ok(stop.map_or(RowOutcome::Done, RowOutcome::Stuck))
    }
}

/// Warns of settings whose problems would otherwise show only after the agents have been paid, or never. Returns a stop
/// if the task is a bugfix, and no command could run its regression test.
fn check_landing_settings(context: &RowContext, gateway: &Gateway) -> Result<Option<Stop>> {
    let gates = &context.task.rules.gates;
    if context.task.flags.risk == Some(Risk::Critical) && gates.release.is_none() {
        log::warn!("a critical change will wait for your release checks: lyx config risk --set release=CMD");
    }
    if !gates.paths.is_empty()
        && let unmatched @ [_, ..] =
            &gates.paths.unmatched_patterns(&gateway.git().files_in(gateway.work().base())?)[..]
    {
        log::warn!(
            "no file of the project matches {} yet; see `lyx config risk`",
            sys::text::list_first_few(unmatched)
        );
    }
    // A planner's card can bring a command of its own.
    let can_run_a_test = context.task.test_command().is_some()
        || gates.regression.is_some()
        || context.recipe.is_a_router()
        || context.recipe.first_row(RowDescriptor::is_a_planner).is_some();
    Ok((gateway.settings().kind == ChangeKind::Bugfix && !can_run_a_test).then(|| {
        Stop::because("a bugfix's test must be seen to fail, and there is no command to run it")
            .hint(gateway.command_for_hint("run --verify CMD"))
            .hint("or: lyx config evidence --set regression=CMD")
    }))
}

/// Returns the parent's tip: on the remote if the task is to land by pull request, and otherwise the local one.
fn parents_tip(context: &RowContext, gateway: &Gateway) -> Flow<Option<CommitId>> {
    match &context.pr_target {
        Some(pr_target) => pr_target.tip_of(&gateway.settings().parent).map(Some),
        None => Ok(gateway.git().tip(&gateway.settings().parent)?),
    }
}
