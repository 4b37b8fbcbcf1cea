//! Checking a bugfix's regression test, which must be seen to fail because of the bug before the fix is begun.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use audit::AuditCheckout;
use evidence::{CheckLocation, CommandResult, EvidenceKey, EvidenceKind, TestChanges};
use gateway::{Gateway, TaskWeftWriter};
use git::{CommitId, ReadStore};
use serde::{Deserialize, Serialize};
use shed::Flow;
use sys::Result;
use sys::stored::Stored;
use sys::text::list_first_few;

/// The most test files for which the regression command is run.
const FILE_LIMIT: usize = 20;

/// A bugfix's regression test, which lyx has seen fail on the code without the fix. It is the file
/// `regression.json` in the weft.
#[derive(Debug, Serialize, Deserialize)]
pub struct RegressionTest {
    /// The commit that has the test, and not the fix. The test is what this commit adds to `base`.
    commit: CommitId,
    /// The task's base when the test was seen to fail.
    base: CommitId,
    /// The id of the tree of `commit`.
    pub tree: String,
    /// The files in which the commit adds or changes tests.
    pub paths: Vec<PathBuf>,
    /// The commands that failed on the commit because of the test.
    pub commands: Vec<String>,
    /// Whether the command that failed was the task's verify command, which the operator may change later.
    is_by_verify: bool,
}

impl Stored for RegressionTest {
    const VERSION: u32 = 1;
}

/// The commands, other than the task's verify command, that could run a regression test.
pub(crate) struct RegressionCommandSources<'a> {
    /// The operator's command, with `{path}` or `{name}` for each test file.
    pub template: Option<&'a str>,
    /// The `verify` command of the card that adds the test.
    pub of_the_card: Option<&'a str>,
    /// Whether the base already fails the verify command, so that a failure of that command alone proves nothing.
    pub has_red_base: bool,
}

impl RegressionTest {
    const PATH: &str = "regression.json";

    /// Loads the regression test, or returns `None` if no test has been seen to fail.
    pub fn of(weft: &impl ReadStore) -> Result<Option<Self>> {
        weft.load(Self::PATH)
    }

    /// Returns the key of the evidence that `command` fails with the tests of `tree`, on the code without the fix.
    pub fn evidence_key(command: &str, tree: &str) -> EvidenceKey {
        EvidenceKey { kind: EvidenceKind::Red { command: command.to_owned() }, subject: tree.to_owned() }
    }

    /// Returns the commands that run the test, and so must pass on the code that lands. `verify` is the task's present
    /// verify command, which replaces an earlier one that the test was seen to fail by.
    pub fn required_commands(&self, verify: Option<&str>) -> Vec<String> {
        verify.filter(|_| self.is_by_verify).map_or(self.commands.clone(), |verify| vec![verify.to_owned()])
    }

    /// Runs the test that the task's last commit adds, and records it as the regression test if it fails because of the
    /// bug. Otherwise returns the failure for the agent, which says why the commit is no regression test.
    pub(crate) fn record_if_failing(
        sources: &RegressionCommandSources<'_>,
        gateway: &mut Gateway,
    ) -> Flow<Option<String>> {
        let git = gateway.git().clone();
        let base = gateway.work().base().clone();
        let commit = git.head()?;
        let tree = git.tree_of(&git.head()?)?.to_string();
        let test_changes = TestChanges::between(&git, &base, &commit, &gateway.settings().tests)?;
        let paths = test_changes.test_files();
        let code = test_changes.code_files();
        if !code.is_empty() {
            let files = list_first_few(code.iter().map(|path| path.to_string_lossy()));
            return Ok(Some(format!(
                "The regression test must be seen to fail on the code as it was, and this card changes more than tests \
                 in {files}. Undo that; the fix is a later card's. (If those are tests, the user can say so: lyx config \
                 evidence --set tests=PATTERNS)"
            )));
        }
        if paths.is_empty() {
            return Ok(Some("This card must add a regression test, and it changes no test.".to_owned()));
        }

        let mut commands = Vec::new();
        let mut objections = Vec::new();
        for command in sources.commands(&test_changes, gateway) {
            let is_verify = gateway.settings().verify.as_ref() == Some(&command);
            if is_verify && !commands.is_empty() {
                break;
            }
            let result = gateway.run_unrecorded(&command, &git, CheckLocation::Task)?;
            let is_unrelated_failure =
                !test_changes.has_a_failed_test_in(&result.output, is_verify && sources.has_red_base);
            let objection = why_result_does_not_count(&command, &result, &gateway.settings().intent).or(
                is_unrelated_failure.then(|| {
                    format!("The output does not name the new test as one that failed. {}", result.describe(&command))
                }),
            );
            gateway.record_evidence(Self::evidence_key(&command, &tree), objection.is_none(), Some(result))?;
            match objection {
                Some(objection) => objections.push(objection),
                None => commands.push(command),
            }
        }
        if commands.is_empty() {
            gateway.work_mut().mark_check_failed();
            let why = objections.pop().unwrap_or("No command runs it; give the card a `verify`.".to_owned());
            return Ok(Some(format!("The regression test was not seen to fail because of the bug. {why}")));
        }
        log::info!("the regression test fails, as it should");
        let is_by_verify = commands.first() == gateway.settings().verify.as_ref();
        gateway.save(Self::PATH, &Self { commit, base, tree, paths, commands, is_by_verify })?;
        Ok(None)
    }

    /// Checks that the regression test still fails on the code without the fix. It is run again, in `checkout`, only if
    /// its files have been edited since, or the change skips any test. Returns the failure for an agent, if any.
    pub fn confirm_still_fails(&self, checkout: &AuditCheckout, gateway: &mut Gateway) -> Flow<Option<String>> {
        let git = checkout.git();
        let head = gateway.work().head().clone();
        let tests = &gateway.settings().tests;
        let test_changes = TestChanges::between(git, &self.commit, &head, tests)?;
        let tree = git.tree_of(&head)?;
        let skipping = TestChanges::between(git, gateway.work().base(), &head, tests)?.files_that_skip();
        let is_kept = skipping.is_empty()
            && test_changes.keeps_the_tests_of(&TestChanges::between(git, &self.base, &self.commit, tests)?);
        let touched = BTreeSet::from_iter(test_changes.touched_among(&self.paths).into_iter().chain(skipping));
        let commands = self.required_commands(gateway.settings().verify.as_deref());
        let mut objections = Vec::new();
        let keys: Vec<EvidenceKey> =
            commands.iter().map(|command| Self::evidence_key(command, tree.as_str())).collect();
        if touched.is_empty() || keys.iter().any(|key| key.is_proven(gateway.store()) == Ok(true)) {
            return Ok(None);
        }
        checkout.start_from(&self.commit, gateway)?;
        // A test that was moved lies in a file that the fix has added.
        let moved =
            test_changes.test_files().into_iter().filter(|_| touched.iter().any(|path| test_changes.deletes(path)));
        for path in touched.iter().cloned().chain(moved) {
            match test_changes.old_code_with_new_tests(&path) {
                Some(text) => checkout.write(&path, text)?,
                None => git.restore(&head, &[path])?,
            }
        }
        objections.extend(checkout.set_up(gateway)?);
        for (command, key) in commands.iter().zip(keys) {
            let result = gateway.run_unrecorded(command, git, CheckLocation::Landing)?;
            // Tests that were added beside the regression test may need the fix in order to build.
            let is_excused = !result.passed() && is_kept;
            let objection =
                why_result_does_not_count(command, &result, &gateway.settings().intent).filter(|_| !is_excused);
            gateway.record_evidence(key, objection.is_none(), Some(result))?;
            let Some(objection) = objection else { return Ok(None) };
            objections.push(objection);
        }
        Ok(Some(format!(
            "After the changes to {}, the regression test no longer fails on the code without the fix. Put it back as \
             commit {} has it. (The user can waive it: --kind feature) {}",
            list_first_few(touched.iter().map(|path| path.to_string_lossy())),
            self.commit.short(),
            objections.concat()
        )))
    }
}

impl RegressionCommandSources<'_> {
    /// Returns the commands to try on the new tests. The verify command comes last, and is meant for when no other has
    /// been seen to fail.
    fn commands(&self, test_changes: &TestChanges, gateway: &Gateway) -> Vec<String> {
        let verify = gateway.settings().verify.clone();
        let Some(template) = self.template else {
            // A model has written the card's command, so that counts only if it names the test.
            return Vec::from_iter(
                self.of_the_card.filter(|it| test_changes.is_named_by_command(it)).map(String::from).or(verify),
            );
        };
        let command = |path| gateway.worktree().origin.command_from_top(&fill_template(template, path));
        let mut commands: Vec<_> = test_changes.files_to_run().into_iter().take(FILE_LIMIT).map(command).collect();
        // A command that is meant for test files may be unable to run a test that lies in a source file.
        commands.extend(verify.filter(|_| test_changes.has_tests_among_code()));
        commands.dedup();
        commands
    }
}

/// Returns why `result` does not show the test failing because of the bug, or `None` if nothing speaks against that.
fn why_result_does_not_count(command: &str, result: &CommandResult, intent: &str) -> Option<String> {
    if result.passed() {
        return Some(format!(
            "`{command}` passes without the fix: the test misses the bug, or that command does not run it."
        ));
    }
    result
        .why_the_test_did_not_run(intent)
        .map(|why| format!("The test did not get to its assertion: {why}. {}", result.describe(command)))
}

/// Returns `template` with `{path}` and `{name}` filled in for the test file `path`. A model has chosen the file's
/// name, so it goes in as one quoted word, and never as an option.
fn fill_template(template: &str, path: &Path) -> String {
    let name = path.file_stem().unwrap_or_default().to_string_lossy();
    let path = path.to_string_lossy();
    let path = if path.starts_with('-') { format!("./{path}") } else { path.into_owned() };
    let path = shell_words::quote(&path);
    let name = shell_words::quote(name.trim_start_matches('-'));
    let unquoted =
        |text: String, blank: &str| text.replace(&format!("\"{blank}\""), blank).replace(&format!("'{blank}'"), blank);
    let template = ["{path}", "{name}"].into_iter().fold(template.to_owned(), unquoted);
    template.split("{path}").map(|part| part.replace("{name}", &name)).collect::<Vec<_>>().join(&path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_files_name_stays_one_word() {
        assert_eq!(
            fill_template("cargo test --test {name} # {path}", "tests/a.rs".as_ref()),
            "cargo test --test a # tests/a.rs"
        );
        assert_eq!(fill_template("sh \"{path}\"", "-$(x) {name}.sh".as_ref()), "sh './-$(x) {name}.sh'");
    }
}
