//! Running the tests as the base has them on a change's code, so that no agent moves the goalposts alone.

use std::path::PathBuf;

use evidence::{
    BaseTestReverts, CheckLocation, CommandResult, EvidenceKey, EvidenceKind, FileRevert, TestChanges, TestsRun,
};
use gateway::Gateway;
use shed::Flow;
use sys::Result;

use crate::{BaseTestsFailure, Bench};

const LOST: &str = "The change deletes source files together with the tests in them, which therefore cannot be run.";

/// Drops from `reversals` the added tests that cannot hide a break, since leaving them out would cost a run.
pub(crate) fn keep_harmless_additions(reversals: &mut BaseTestReverts, command: &str, gateway: &Gateway) -> Result<()> {
    let git = gateway.git();
    let at_the_start = gateway.last_run(command, &gateway.worktree().origin.base)?;
    let base_has_passed = at_the_start.is_some_and(|ran| ran.passed() && ran.tests_run != TestsRun::None);
    if reversals.edits.is_empty() && !(reversals.changes_code && base_has_passed) {
        reversals.additions.clear();
    }
    // A test inside a source file cannot patch the code for others. It can only make up for them in the count.
    let now = gateway.last_run(command, &git.head()?)?.and_then(|ran| ran.tests_passed);
    let expected = passed_on_the_base(command, gateway)?.map(|before| before + reversals.added_test_count);
    if now.zip(expected).is_none_or(|(now, expected)| now >= expected) {
        reversals.inline_additions.clear();
    }
    Ok(())
}

/// Gives their failure, if they fail.
pub(crate) fn run(
    bench: &Bench,
    command: &str,
    reversals: &BaseTestReverts,
    gateway: &mut Gateway,
) -> Flow<Option<BaseTestsFailure>> {
    let mut files = reversals.deleted_with_tests.clone();
    let mut failures = Vec::from_iter((!files.is_empty()).then(|| LOST.to_owned()));
    if let Some(failed) = run_on_the_new_code(bench, command, reversals, gateway)? {
        files.extend(failed.files);
        failures.push(failed.failure);
    }
    files.sort();
    files.dedup();
    Ok((!files.is_empty()).then(|| BaseTestsFailure { files, failure: failures.join("\n") }))
}

/// Gives the failure if fewer tests pass than on the base although no test is edited, as when a module is dropped.
pub(crate) fn vanished(command: &str, gateway: &Gateway) -> Flow<Option<BaseTestsFailure>> {
    let Some(ran) = gateway.last_run(command, &gateway.git().head()?)? else { return Ok(None) };
    let Some(failure) = shortfall(command, &ran, gateway)? else { return Ok(None) };
    Ok(Some(BaseTestsFailure { files: changed_files(gateway)?, failure }))
}

fn changed_files(gateway: &Gateway) -> Result<Vec<PathBuf>> {
    let git = gateway.git();
    git.paths_changed(gateway.work().base(), &git.head()?)
}

fn passed_on_the_base(command: &str, gateway: &Gateway) -> Result<Option<u64>> {
    Ok(gateway.last_run(command, gateway.work().base())?.filter(CommandResult::passed).and_then(|ran| ran.tests_passed))
}

/// Says by how much `ran`, a run of all the base's tests on the new code, falls short of their run on the base.
fn shortfall(command: &str, ran: &CommandResult, gateway: &Gateway) -> Result<Option<String>> {
    let counts = passed_on_the_base(command, gateway)?.zip(ran.tests_passed);
    Ok(counts.filter(|(before, now)| now < before).map(|(before, now)| {
        format!(
            "`{command}` no longer runs some of the base's tests: it counts {now} that pass, and on the base {before}."
        )
    }))
}

fn run_on_the_new_code(
    bench: &Bench,
    command: &str,
    reversals: &BaseTestReverts,
    gateway: &mut Gateway,
) -> Flow<Option<BaseTestsFailure>> {
    let BaseTestReverts { edits, additions, inline_additions, .. } = reversals;
    if edits.is_empty() && additions.is_empty() && inline_additions.is_empty() {
        return Ok(None);
    }
    // The new tests are left out, since one of them may patch the code for the old ones.
    let mut ran = run_with(bench, command, edits.iter().chain(additions).chain(inline_additions), gateway)?;
    if !ran.passed() && !inline_additions.is_empty() {
        ran = run_with(bench, command, edits.iter().chain(additions), gateway)?;
    }
    let lacks_only_coverage = ran.lacks_only_coverage() && shortfall(command, &ran, gateway)?.is_none();
    if lacks_only_coverage && !edits.is_empty() && !additions.is_empty() {
        ran = run_with(bench, command, edits.iter(), gateway)?;
    }

    let git = gateway.git();
    let base = gateway.work().base();
    let has_passed = ran.passed()
        || (lacks_only_coverage && edits.is_empty())
        || (ran.tests_run == TestsRun::None && !TestChanges::has_tests_in(git, base, &gateway.terms().tests)?);
    let failure = if has_passed { shortfall(command, &ran, gateway)? } else { Some(ran.describe(command)) };
    let paths = |reversals: &[FileRevert]| Vec::from_iter(reversals.iter().map(|reversal| reversal.path().clone()));
    let files = match (edits.is_empty(), has_passed || additions.is_empty()) {
        (false, _) => paths(edits),
        (true, false) => paths(additions),
        (true, true) => changed_files(gateway)?,
    };
    let claim = EvidenceKey {
        kind: EvidenceKind::BaseTests { command: command.to_owned() },
        subject: git.tree_of(&git.head()?)?.to_string(),
    };
    gateway.attest(claim, failure.is_none(), Some(ran))?;
    Ok(failure.map(|failure| BaseTestsFailure { files, failure }))
}

fn run_with<'a>(
    bench: &Bench,
    command: &str,
    reversals: impl Iterator<Item = &'a FileRevert>,
    gateway: &mut Gateway,
) -> Flow<CommandResult> {
    let head = gateway.git().head()?;
    bench.prepare(&head, gateway)?.map_or(Ok(()), |failure| Err(gateway::set_up_fails(failure)))?;
    let mut whole = Vec::new();
    for reversal in reversals {
        match reversal {
            FileRevert::Whole(file) => whole.push(file.clone()),
            FileRevert::Mixed(file, text) => bench.write(file, text.clone())?,
        }
    }
    bench.git().restore(gateway.work().base(), &whole)?;
    gateway.announce("running the base's tests on the new code");
    gateway.try_out(command, bench.git(), CheckLocation::Landing)
}
