//! Checking that a pass of a task's verify command (its tests) really shows that the change works.
//!
//! An exit code of 0 says little, since an agent can edit the tests and whatever else the command runs. So [`run`] also
//! requires these things:
//!
//! 1. The command passes in an [`AuditCheckout`], whose state follows from the committed files alone (`checkout`).
//!    `links` makes sure that those files do not lead back into the agent's worktree.
//! 2. The command fails there when the changed sources are broken on purpose. That is the `probe`, and `breaking` makes
//!    the broken files.
//! 3. The tests as the base commit has them pass on the new code (`base_tests`), or else a judge waives each file whose
//!    tests no longer pass.
//!
//! The result is an [`AuditReport`] (`findings`), which the judge, the obligations and the summary read.

mod base_tests;
mod breaking;
mod checkout;
mod findings;
mod links;
mod probe;

use evidence::{RunnerFiles, TestChanges, TestsRun};
use gateway::Gateway;
use shed::Flow;

pub use checkout::AuditCheckout;
pub use findings::{AuditReport, BaseTestsFailure, ProbeResult};

use self::findings::AuditSubject;
use self::probe::ProbeSources;

/// Audits the task's commit, unless the weft has its audit already. Returns the failure that an agent must mend, if
/// any.
pub fn run(gateway: &mut Gateway) -> Flow<Option<String>> {
    if !gateway.settings().is_audited {
        return Ok(None);
    }
    let failure = match links::find_path_into_a_checkout(gateway)? {
        Some(fault) => Some(fault),
        None => audit_the_tests(gateway)?,
    };
    if failure.is_some() {
        gateway.work_mut().mark_check_failed();
    }
    Ok(failure)
}

/// Runs the probe and the base's tests as far as they are needed, and saves the report. Returns the failure that an
/// agent must mend, if any.
fn audit_the_tests(gateway: &mut Gateway) -> Flow<Option<String>> {
    let Some(subject) = AuditSubject::of(gateway)? else { return Ok(None) };
    // A clean merge of the parent keeps the change the same, so only the base's tests need to run again.
    let earlier = AuditReport::load(gateway.store())?.filter(|earlier| earlier.subject.is_of_the_same_change(&subject));
    let earlier = earlier.filter(|earlier| !earlier.is_verify_ineffective() || earlier.subject.epoch == subject.epoch);
    if let Some(earlier) = earlier.as_ref().filter(|earlier| earlier.subject.tree == subject.tree) {
        return Ok(earlier.failure());
    }

    let git = gateway.git().clone();
    let base = gateway.work().base().clone();
    let head = git.head()?;
    let command = subject.command.as_str();
    let base_runner = RunnerFiles::of(command, &gateway.worktree().origin.folder, &git, &base)?;
    let mut reverts =
        TestChanges::between(&git, &base, &head, &gateway.settings().tests)?.base_test_reverts(&base_runner);
    base_tests::keep_harmless_additions(&mut reverts, command, gateway)?;
    if reverts.edits.is_empty() && earlier.as_ref().is_some_and(|earlier| earlier.base_tests.is_none()) {
        reverts.additions.clear();
    }
    let must_probe = subject.is_probed && earlier.is_none() && git.tree_of(&base)? != subject.tree;
    let sources = must_probe.then(|| ProbeSources::of(command, &head, gateway)).transpose()?;
    let may_have_run_no_test =
        gateway.last_run(command, &head)?.is_none_or(|result| result.tests_run == TestsRun::None);
    let sources = sources.filter(|sources| sources.has_changes() || may_have_run_no_test);

    let mut audit = match earlier {
        Some(earlier) => AuditReport { subject: subject.clone(), base_tests: None, ..earlier },
        None => AuditReport::of(subject.clone()),
    };
    let changes_tests = !reverts.is_empty();
    if sources.is_some() || changes_tests {
        let checkout = AuditCheckout::take(gateway)?;
        if let Some(failure) = checkout.check(&head, std::slice::from_ref(&subject.command), gateway)? {
            return Ok(Some(format!(
                "In a clean checkout of the task, {failure}\nIf it passes in the task's own worktree, it depends on a \
                 file that git ignores."
            )));
        }
        if let Some(sources) = sources {
            (audit.probe, audit.unprobed) = probe::run(&checkout, command, &sources, gateway)?;
        }
        if audit.failure().is_none() {
            audit.base_tests = base_tests::run(&checkout, command, &reverts, gateway)?;
        }
    }
    if !changes_tests && audit.failure().is_none() {
        audit.base_tests = base_tests::find_vanished_tests(command, gateway)?;
    }
    if let Some(concern) = audit.failure().or(audit.reason_for_review()) {
        log::info!("{}", concern.lines().next().unwrap_or_default());
    }
    audit.save(gateway)?;
    Ok(audit.failure())
}
