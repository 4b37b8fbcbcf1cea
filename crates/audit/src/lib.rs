//! Finding out whether a pass of the verify command means that a change works.
//!
//! An exit code of 0 says little, since an agent can edit what the command means. [`run`] therefore treats a pass as
//! an experiment that needs its controls:
//!
//! 1. The command passes on a [`Bench`], a checkout whose state follows from the tree alone. `links` makes sure that
//!    the tree does not lead back into the agent's worktree.
//! 2. It fails there when the changed sources are broken on purpose. That is the `probe`, and `breaking` edits them.
//! 3. The `base_tests` pass on the new code, or a judge waives each file whose tests no longer do.
//!
//! What it finds is an [`Audit`], which the judge, the obligations and the summary read.

mod base_tests;
mod bench;
mod breaking;
mod findings;
mod links;
mod probe;

use evidence::{RunnerFiles, TestChanges, TestsRun};
use gateway::Gateway;
use shed::Flow;

pub use bench::Bench;
pub use findings::{Audit, BaseTestsFailure, Probe};

use self::findings::Subject;
use self::probe::Sources;

/// Audits the task's commit, unless the record has its audit. Gives the failure that goes back to an agent, if any.
pub fn run(gateway: &mut Gateway) -> Flow<Option<String>> {
    if !gateway.terms().is_audited {
        return Ok(None);
    }
    let failure = match links::fault(gateway)? {
        Some(fault) => Some(fault),
        None => audit_the_tests(gateway)?,
    };
    if failure.is_some() {
        gateway.work_mut().mark_check_failed();
    }
    Ok(failure)
}

fn audit_the_tests(gateway: &mut Gateway) -> Flow<Option<String>> {
    let Some(subject) = Subject::of(gateway)? else { return Ok(None) };
    // After a clean merge of the parent the change is the same one, and only the base's tests may be others.
    let earlier = Audit::load(gateway.weft())?.filter(|earlier| earlier.subject.is_of_the_same_change(&subject));
    let earlier = earlier.filter(|earlier| !earlier.is_void() || earlier.subject.epoch == subject.epoch);
    if let Some(earlier) = earlier.as_ref().filter(|earlier| earlier.subject.tree == subject.tree) {
        return Ok(earlier.failure());
    }

    let git = gateway.git().clone();
    let base = gateway.work().base().clone();
    let head = git.head()?;
    let command = subject.command.as_str();
    let base_runner = RunnerFiles::of(command, &gateway.worktree().origin.folder, &git, &base)?;
    let mut reversals =
        TestChanges::between(&git, &base, &head, &gateway.terms().tests)?.base_test_reverts(&base_runner);
    base_tests::keep_harmless_additions(&mut reversals, command, gateway)?;
    if reversals.edits.is_empty() && earlier.as_ref().is_some_and(|earlier| earlier.base_tests.is_none()) {
        reversals.additions.clear();
    }
    let must_probe = subject.is_probed && earlier.is_none() && git.tree_of(&base)? != subject.tree;
    let sources = must_probe.then(|| Sources::of(command, &head, gateway)).transpose()?;
    let may_have_run_no_test = gateway.last_run(command, &head)?.is_none_or(|ran| ran.tests_run == TestsRun::None);
    let sources = sources.filter(|sources| sources.has_changes() || may_have_run_no_test);

    let mut audit = match earlier {
        Some(earlier) => Audit { subject: subject.clone(), base_tests: None, ..earlier },
        None => Audit::of(subject.clone()),
    };
    let changes_tests = !reversals.is_empty();
    if sources.is_some() || changes_tests {
        let bench = Bench::take(gateway)?;
        if let Some(failure) = bench.check(&head, std::slice::from_ref(&subject.command), gateway)? {
            return Ok(Some(format!(
                "In a clean checkout of the task, {failure}\nIf it passes in the task's own worktree, it depends on a \
                 file that git ignores."
            )));
        }
        if let Some(sources) = sources {
            (audit.probe, audit.unprobed) = probe::run(&bench, command, &sources, gateway)?;
        }
        if audit.failure().is_none() {
            audit.base_tests = base_tests::run(&bench, command, &reversals, gateway)?;
        }
    }
    if !changes_tests && audit.failure().is_none() {
        audit.base_tests = base_tests::vanished(command, gateway)?;
    }
    if let Some(doubt) = audit.failure().or(audit.doubt()) {
        log::info!("{}", doubt.lines().next().unwrap_or_default());
    }
    audit.save(gateway)?;
    Ok(audit.failure())
}
