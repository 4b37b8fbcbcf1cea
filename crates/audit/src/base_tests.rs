//! Running the tests as the base has them on a change's code, so that no agent moves the goalposts alone.

use evidence::{Claim, Kind, Ran, Reversal, Reversals, Site, Suite, TestsRun};
use gateway::Gateway;
use shed::Flow;

use crate::{BaseTestsFailure, Bench};

const LOST: &str = "The change deletes source files together with the tests in them, which therefore cannot be run.";

/// Gives their failure, if they fail.
pub(crate) fn run(
    bench: &Bench,
    command: &str,
    reversals: &Reversals,
    gateway: &mut Gateway,
) -> Flow<Option<BaseTestsFailure>> {
    let mut files = reversals.lost.clone();
    let mut failures = Vec::from_iter((!files.is_empty()).then(|| LOST.to_owned()));
    if let Some(failure) = run_on_the_new_code(bench, command, reversals, gateway)? {
        files.extend(reversals.edits.iter().map(|edit| edit.path().clone()));
        failures.push(failure);
    }
    Ok((!files.is_empty()).then(|| BaseTestsFailure { files, failure: failures.join("\n") }))
}

/// Gives the failure if fewer tests pass than on the base although no test is edited, as when a module is dropped.
pub(crate) fn vanished(command: &str, gateway: &Gateway) -> Flow<Option<BaseTestsFailure>> {
    let git = gateway.worktree.git();
    let head = git.head()?;
    let Some(failure) = shortfall(command, gateway.last_run(command, &head)?.as_ref(), gateway)? else {
        return Ok(None);
    };
    let changed = git.paths_changed(&gateway.record.journal.base, &head)?;
    Ok(Some(BaseTestsFailure { files: changed, failure }))
}

/// Says by how much `ran`, a run of all the base's tests on the new code, falls short of their run on the base.
fn shortfall(command: &str, ran: Option<&Ran>, gateway: &Gateway) -> Flow<Option<String>> {
    let on_the_base = gateway.last_run(command, &gateway.record.journal.base)?.and_then(|ran| ran.tests_passed);
    let counts = on_the_base.zip(ran.and_then(|ran| ran.tests_passed));
    Ok(counts.filter(|(before, now)| now < before).map(|(before, now)| {
        format!(
            "`{command}` exits with 0, but some of the base's tests are no longer run: it counts {now} that pass, and \
             on the base {before}."
        )
    }))
}

fn run_on_the_new_code(
    bench: &Bench,
    command: &str,
    reversals: &Reversals,
    gateway: &mut Gateway,
) -> Flow<Option<String>> {
    if reversals.edits.is_empty() {
        return Ok(None);
    }
    // The new tests stay at first, since a command may demand that they cover the new code. If that fails, it may be
    // only because they need a helper which has been taken back.
    let mut ran = run_with(bench, command, reversals.edits.iter(), gateway)?;
    if !ran.passed() && !reversals.additions.is_empty() {
        ran = run_with(bench, command, reversals.edits.iter().chain(&reversals.additions), gateway)?;
    }
    let git = gateway.worktree.git();
    let base = &gateway.record.journal.base;
    let has_passed =
        ran.passed() || (ran.tests_run == TestsRun::None && !Suite::has_tests_in(git, base, &gateway.terms.tests)?);
    let failure = if has_passed { shortfall(command, Some(&ran), gateway)? } else { Some(ran.describe(command)) };
    let claim = Claim {
        kind: Kind::BaseTests { command: command.to_owned() },
        subject: git.tree_of(&git.head()?)?.to_string(),
    };
    let row = gateway.record.row().to_string();
    gateway.record.attest(claim, failure.is_none(), &row, Some(ran))?;
    Ok(failure)
}

fn run_with<'a>(
    bench: &Bench,
    command: &str,
    reversals: impl Iterator<Item = &'a Reversal>,
    gateway: &mut Gateway,
) -> Flow<Ran> {
    let head = gateway.worktree.git().head()?;
    bench.prepare(&head, gateway)?.map_or(Ok(()), |failure| Err(gateway::set_up_fails(failure)))?;
    let mut whole = Vec::new();
    for reversal in reversals {
        match reversal {
            Reversal::Whole(file) => whole.push(file.clone()),
            Reversal::Mixed(file, text) => bench.write(file, text.clone())?,
        }
    }
    bench.git().restore(&gateway.record.journal.base, &whole)?;
    gateway.announce("running the base's tests on the new code");
    gateway.try_out(command, bench.git(), Site::Landing)
}
