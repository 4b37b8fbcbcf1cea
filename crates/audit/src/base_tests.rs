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
    let holds =
        ran.passed() || (ran.tests_run == TestsRun::None && !Suite::has_tests_in(git, base, &gateway.terms.tests)?);
    let failure = (!holds).then(|| ran.describe(command));
    let claim = Claim {
        kind: Kind::BaseTests { command: command.to_owned() },
        subject: git.tree_of(&git.head()?)?.to_string(),
    };
    let row = gateway.record.row().to_string();
    gateway.record.attest(claim, holds, &row, Some(ran))?;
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
