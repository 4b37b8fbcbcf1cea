//! Red first: the test of a bugfix must be seen to fail, for its own reason, before the fix is begun.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use audit::Bench;
use evidence::{CheckLocation, CommandResult, EvidenceKey, EvidenceKind, TestChanges};
use gateway::{Gateway, RecordWriter};
use git::{CommitId, ReadStore};
use serde::{Deserialize, Serialize};
use shed::Flow;
use sys::Result;
use sys::stored::Stored;
use sys::text::list_first_few;

/// The most test files for which the regression command is run.
const FILE_LIMIT: usize = 20;

/// `regression.json`: what lyx has seen fail.
#[derive(Debug, Serialize, Deserialize)]
pub struct Regression {
    /// It has the test, and not the fix. The test is what it adds to `base`.
    commit: CommitId,
    base: CommitId,
    pub tree: String,
    pub paths: Vec<PathBuf>,
    /// They failed on that commit.
    pub commands: Vec<String>,
    /// Whether that was the task's verify command, which the operator may change.
    is_by_verify: bool,
}

impl Stored for Regression {
    const VERSION: u32 = 1;
}

/// The commands that could run a regression test.
pub(crate) struct Runners<'a> {
    /// The operator's, with `{path}` or `{name}` for each test file.
    pub template: Option<&'a str>,
    pub of_the_card: Option<&'a str>,
    pub has_red_base: bool,
}

impl Regression {
    const PATH: &str = "regression.json";

    pub fn of(weft: &impl ReadStore) -> Result<Option<Self>> {
        weft.load(Self::PATH)
    }

    /// That `command` fails on the tests of `tree`, without the fix.
    pub fn claim(command: &str, tree: &str) -> EvidenceKey {
        EvidenceKey { kind: EvidenceKind::Red { command: command.to_owned() }, subject: tree.to_owned() }
    }

    /// The commands that must pass on what lands.
    pub fn gates(&self, verify: Option<&str>) -> Vec<String> {
        verify.filter(|_| self.is_by_verify).map_or(self.commands.clone(), |verify| vec![verify.to_owned()])
    }

    /// Records the task's commit as the regression test, or says why it is none.
    pub(crate) fn establish(runners: &Runners<'_>, gateway: &mut Gateway) -> Flow<Option<String>> {
        let git = gateway.git().clone();
        let base = gateway.work().base().clone();
        let commit = git.head()?;
        let tree = git.tree_of(&git.head()?)?.to_string();
        let suite = TestChanges::between(&git, &base, &commit, &gateway.terms().tests)?;
        let paths = suite.test_files();
        let code = suite.code_files();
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
        for command in runners.commands(&suite, gateway) {
            let is_verify = gateway.terms().verify.as_ref() == Some(&command);
            if is_verify && !commands.is_empty() {
                break;
            }
            let ran = gateway.try_out(&command, &git, CheckLocation::Task)?;
            let is_anothers = !suite.has_a_failed_test_in(&ran.output, is_verify && runners.has_red_base);
            let objection = objection(&command, &ran, &gateway.terms().intent).or(is_anothers.then(|| {
                format!("The output does not name the new test as one that failed. {}", ran.describe(&command))
            }));
            gateway.attest(Self::claim(&command, &tree), objection.is_none(), Some(ran))?;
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
        let is_by_verify = commands.first() == gateway.terms().verify.as_ref();
        gateway.save(Self::PATH, &Self { commit, base, tree, paths, commands, is_by_verify })?;
        Ok(None)
    }

    /// If the test has been edited since, or any is switched off, sees it fail again on the code without the fix, and else says what is wrong.
    pub fn confirm(&self, bench: &Bench, gateway: &mut Gateway) -> Flow<Option<String>> {
        let dock = bench.git();
        let head = gateway.work().head().clone();
        let tests = &gateway.terms().tests;
        let suite = TestChanges::between(dock, &self.commit, &head, tests)?;
        let tree = dock.tree_of(&head)?;
        let skipping = TestChanges::between(dock, gateway.work().base(), &head, tests)?.files_that_skip();
        let is_kept = skipping.is_empty()
            && suite.keeps_the_tests_of(&TestChanges::between(dock, &self.base, &self.commit, tests)?);
        let touched = BTreeSet::from_iter(suite.touched_among(&self.paths).into_iter().chain(skipping));
        let commands = self.gates(gateway.terms().verify.as_deref());
        let mut objections = Vec::new();
        let claims: Vec<EvidenceKey> = commands.iter().map(|command| Self::claim(command, tree.as_str())).collect();
        if touched.is_empty() || claims.iter().any(|claim| claim.is_proven(gateway.weft()) == Ok(true)) {
            return Ok(None);
        }
        bench.start_from(&self.commit, gateway)?;
        // A test that was moved lies in a file that the fix has added.
        let moved = suite.test_files().into_iter().filter(|_| touched.iter().any(|path| suite.deletes(path)));
        for path in touched.iter().cloned().chain(moved) {
            match suite.old_code_with_new_tests(&path) {
                Some(text) => bench.write(&path, text)?,
                None => dock.restore(&head, &[path])?,
            }
        }
        objections.extend(bench.set_up(gateway)?);
        for (command, claim) in commands.iter().zip(claims) {
            let ran = gateway.try_out(command, dock, CheckLocation::Landing)?;
            // Tests that were added beside it may need the fix in order to build.
            let is_excused = !ran.passed() && is_kept;
            let objection = objection(command, &ran, &gateway.terms().intent).filter(|_| !is_excused);
            gateway.attest(claim, objection.is_none(), Some(ran))?;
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

impl Runners<'_> {
    /// The verify command comes last, and is for when no other has served.
    fn commands(&self, suite: &TestChanges, gateway: &Gateway) -> Vec<String> {
        let verify = gateway.terms().verify.clone();
        let Some(template) = self.template else {
            // A model has written it, so it counts only if it is about the test.
            return Vec::from_iter(
                self.of_the_card.filter(|it| suite.is_named_by_command(it)).map(String::from).or(verify),
            );
        };
        let command = |path| gateway.worktree().origin.command_from_top(&fill(template, path));
        let mut commands: Vec<_> = suite.files_to_run().into_iter().take(FILE_LIMIT).map(command).collect();
        // A command that is meant for test files may be unable to run a test that lies in a source file.
        commands.extend(verify.filter(|_| suite.has_tests_among_code()));
        commands.dedup();
        commands
    }
}

fn objection(command: &str, ran: &CommandResult, intent: &str) -> Option<String> {
    if ran.passed() {
        return Some(format!(
            "`{command}` passes without the fix: the test misses the bug, or that command does not run it."
        ));
    }
    ran.why_the_test_did_not_run(intent)
        .map(|why| format!("The test did not get to its assertion: {why}. {}", ran.describe(command)))
}

/// A file's name is a model's text, so it goes in as one quoted word, and never as an option.
fn fill(template: &str, path: &Path) -> String {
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
            fill("cargo test --test {name} # {path}", "tests/a.rs".as_ref()),
            "cargo test --test a # tests/a.rs"
        );
        assert_eq!(fill("sh \"{path}\"", "-$(x) {name}.sh".as_ref()), "sh './-$(x) {name}.sh'");
    }
}
