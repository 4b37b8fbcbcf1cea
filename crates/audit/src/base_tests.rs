//! Running the tests as the base commit has them on a change's code, so that an agent cannot get a pass by editing the
//! tests without a judge's consent.

use std::path::PathBuf;

use evidence::{
    BaseTestReverts, CheckLocation, CommandResult, EvidenceKey, EvidenceKind, FileRevert, TestChanges, TestsRun,
};
use gateway::Gateway;
use shed::Flow;
use sys::Result;

use crate::{AuditCheckout, BaseTestsFailure};

const DELETED_WITH_TESTS: &str =
    "The change deletes source files together with the tests in them, which therefore cannot be run.";

/// Removes from `reverts` the added tests that cannot hide a failure of the old ones, since reverting them would cost
/// another run of the command.
pub(crate) fn keep_harmless_additions(reverts: &mut BaseTestReverts, command: &str, gateway: &Gateway) -> Result<()> {
    let git = gateway.git();
    let at_the_start = gateway.last_run(command, &gateway.worktree().origin.base)?;
    let base_has_passed = at_the_start.is_some_and(|result| result.passed() && result.tests_run != TestsRun::None);
    if reverts.edits.is_empty() && !(reverts.changes_code && base_has_passed) {
        reverts.additions.clear();
    }
    // A test inside a source file cannot patch the code for other tests. It can only hide, in the count of passed
    // tests, that others have vanished.
    let now = gateway.last_run(command, &git.head()?)?.and_then(|result| result.tests_passed);
    let expected = passed_on_the_base(command, gateway)?.map(|before| before + reverts.added_test_count);
    if now.zip(expected).is_none_or(|(now, expected)| now >= expected) {
        reverts.inline_additions.clear();
    }
    Ok(())
}

/// Runs the base's tests on the new code. Returns the failure if they fail, or if some were deleted with their sources.
pub(crate) fn run(
    checkout: &AuditCheckout,
    command: &str,
    reverts: &BaseTestReverts,
    gateway: &mut Gateway,
) -> Flow<Option<BaseTestsFailure>> {
    let mut files = reverts.deleted_with_tests.clone();
    let mut failures = Vec::from_iter((!files.is_empty()).then(|| DELETED_WITH_TESTS.to_owned()));
    if let Some(failed) = run_on_the_new_code(checkout, command, reverts, gateway)? {
        files.extend(failed.files);
        failures.push(failed.failure);
    }
    files.sort();
    files.dedup();
    Ok((!files.is_empty()).then(|| BaseTestsFailure { files, failure: failures.join("\n") }))
}

/// Returns a failure if fewer tests pass than on the base although no test is edited, as when a module is dropped.
pub(crate) fn find_vanished_tests(command: &str, gateway: &Gateway) -> Flow<Option<BaseTestsFailure>> {
    let Some(result) = gateway.last_run(command, &gateway.git().head()?)? else { return Ok(None) };
    let Some(failure) = describe_fewer_passes(command, &result, gateway)? else { return Ok(None) };
    Ok(Some(BaseTestsFailure { files: changed_files(gateway)?, failure }))
}

fn changed_files(gateway: &Gateway) -> Result<Vec<PathBuf>> {
    let git = gateway.git();
    git.paths_changed(gateway.work().base(), &git.head()?)
}

/// Returns how many tests passed on the base, if `command` passed there and reported a count.
fn passed_on_the_base(command: &str, gateway: &Gateway) -> Result<Option<u64>> {
    Ok(gateway
        .last_run(command, gateway.work().base())?
        .filter(CommandResult::passed)
        .and_then(|result| result.tests_passed))
}

/// Returns a message if `result`, a run of all the base's tests on the new code, counts fewer passed tests than their
/// run on the base.
fn describe_fewer_passes(command: &str, result: &CommandResult, gateway: &Gateway) -> Result<Option<String>> {
    let counts = passed_on_the_base(command, gateway)?.zip(result.tests_passed);
    Ok(counts.filter(|(before, now)| now < before).map(|(before, now)| {
        format!(
            "`{command}` no longer runs some of the base's tests: it counts {now} that pass, and on the base {before}."
        )
    }))
}

/// Runs `command` with the change's edits to tests reverted, and records the evidence. Returns the failure, if any.
fn run_on_the_new_code(
    checkout: &AuditCheckout,
    command: &str,
    reverts: &BaseTestReverts,
    gateway: &mut Gateway,
) -> Flow<Option<BaseTestsFailure>> {
    let BaseTestReverts { edits, additions, inline_additions, .. } = reverts;
    if edits.is_empty() && additions.is_empty() && inline_additions.is_empty() {
        return Ok(None);
    }
    // The new tests are left out, since one of them may patch the code for the old ones.
    let mut result =
        run_with_reverts(checkout, command, edits.iter().chain(additions).chain(inline_additions), gateway)?;
    if !result.passed() && !inline_additions.is_empty() {
        result = run_with_reverts(checkout, command, edits.iter().chain(additions), gateway)?;
    }
    let lacks_only_coverage =
        result.lacks_only_coverage() && describe_fewer_passes(command, &result, gateway)?.is_none();
    if lacks_only_coverage && !edits.is_empty() && !additions.is_empty() {
        result = run_with_reverts(checkout, command, edits.iter(), gateway)?;
    }

    let git = gateway.git();
    let base = gateway.work().base();
    let has_passed = result.passed()
        || (lacks_only_coverage && edits.is_empty())
        || (result.tests_run == TestsRun::None && !TestChanges::has_tests_in(git, base, &gateway.settings().tests)?);
    let failure =
        if has_passed { describe_fewer_passes(command, &result, gateway)? } else { Some(result.describe(command)) };
    let paths = |reverts: &[FileRevert]| Vec::from_iter(reverts.iter().map(|revert| revert.path().clone()));
    let files = match (edits.is_empty(), has_passed || additions.is_empty()) {
        (false, _) => paths(edits),
        (true, false) => paths(additions),
        (true, true) => changed_files(gateway)?,
    };
    let key = EvidenceKey {
        kind: EvidenceKind::BaseTests { command: command.to_owned() },
        subject: git.tree_of(&git.head()?)?.to_string(),
    };
    gateway.record_evidence(key, failure.is_none(), Some(result))?;
    Ok(failure.map(|failure| BaseTestsFailure { files, failure }))
}

/// Runs `command` once in the clean checkout, on the task's commit with `reverts` applied.
fn run_with_reverts<'a>(
    checkout: &AuditCheckout,
    command: &str,
    reverts: impl Iterator<Item = &'a FileRevert>,
    gateway: &mut Gateway,
) -> Flow<CommandResult> {
    let head = gateway.git().head()?;
    checkout.prepare(&head, gateway)?.map_or(Ok(()), |failure| Err(gateway::halt_for_failed_set_up(failure)))?;
    let mut whole = Vec::new();
    for revert in reverts {
        match revert {
            FileRevert::Whole(file) => whole.push(file.clone()),
            FileRevert::Mixed(file, text) => checkout.write(file, text.clone())?,
        }
    }
    checkout.git().restore(gateway.work().base(), &whole)?;
    gateway.announce("running the base's tests on the new code");
    gateway.run_unrecorded(command, checkout.git(), CheckLocation::Landing)
}
