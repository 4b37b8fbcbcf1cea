//! Finds out whether a change is a regression test and nothing else, and whether that test failed because of the bug.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use lazy_regex::{regex, regex_is_match};

use super::source::SourcePart;
use super::{ChangedFile, TestChanges};
use crate::{CommandResult, output};

/// Returns whether the file is a manifest or a build file. A new test may need a line added there, for a dependency or
/// for its own name.
fn lists_what_is_built(path: &Path) -> bool {
    crate::is_manifest(path) || regex_is_match!(r"^(CMakeLists\.txt|Makefile|meson\.build)$", &sys::fs::name_of(path))
}

impl TestChanges {
    /// Returns the files in which the change adds or changes tests.
    pub fn test_files(&self) -> Vec<PathBuf> {
        self.files.iter().filter(|file| file.changes_tests()).map(|file| file.path.clone()).collect()
    }

    /// Returns the files in which the change touches more than tests. Added imports, and added lines of a manifest or a
    /// build file, do not count.
    pub fn code_files(&self) -> Vec<PathBuf> {
        self.files.iter().filter(|file| file.changes_code()).map(|file| file.path.clone()).collect()
    }

    /// Returns the files with changed tests that are to be run. If lyx can tell tests by their names in some of them,
    /// the others are taken for helpers and left out.
    pub fn files_to_run(&self) -> Vec<&Path> {
        let files = self.files.iter().filter(|file| file.changes_tests());
        let (named, others): (Vec<_>, Vec<_>) = files.partition(|file| !file.new.test_names().is_empty());
        if named.is_empty() { others } else { named }.into_iter().map(|file| file.path.as_path()).collect()
    }

    /// Returns whether the change adds or changes a test that lies inside a source file.
    pub fn has_tests_among_code(&self) -> bool {
        self.files.iter().any(|file| file.changes_tests() && !file.is_test)
    }

    /// Returns whether `command` names a test that the change adds or changes, or the file of one.
    pub fn is_named_by_command(&self, command: &str) -> bool {
        let files = self.files.iter().filter(|file| file.changes_tests());
        files
            .flat_map(|file| file.changed_test_name_prefixes().into_iter().chain([file.stem()]))
            .any(|it| has_word(command, it))
    }

    /// Returns whether `output`, from a failed command, is the failure of a test that the change adds or changes.
    ///
    /// If the output is empty, or lyx knows no name of a changed test, the failure is taken for the change's, unless
    /// the command `failed_before` the change too.
    pub fn has_a_failed_test_in(&self, output: &str, failed_before: bool) -> bool {
        let files = || self.files.iter().filter(|file| file.changes_tests());
        let failed = output::failed_tests(output);
        if !failed.is_empty() {
            return failed
                .iter()
                .any(|test| files().any(|file| file.is_named_in_line(test) || file.adds_the_name(test)));
        }
        let could_be_named = !output.is_empty() && files().any(|file| !file.changed_test_name_prefixes().is_empty());
        !(failed_before || could_be_named)
            || output::lines_without_passes(output).any(|line| files().any(|file| file.is_named_in_line(line)))
    }

    /// Returns the old text of the source file at `path`, with the tests that it has after the change. `None` for a
    /// file that is all tests, has none, or is not changed.
    pub fn old_code_with_new_tests(&self, path: &Path) -> Option<String> {
        let file = self.files.iter().find(|file| file.path == path && !file.is_test && !file.has_no_tests())?;
        Some(file.old.with_tests_and_imports_of(&file.new))
    }

    /// Returns the files in which the change switches tests off.
    pub fn files_that_skip(&self) -> Vec<PathBuf> {
        self.files.iter().filter(|file| file.adds_a_skip()).map(|file| file.path.clone()).collect()
    }

    pub fn deletes(&self, path: &Path) -> bool {
        self.files.iter().any(|file| file.path == path && file.is_deleted)
    }

    /// Returns whether all the test lines that the change `earlier` added are still there after this change.
    pub fn keeps_the_tests_of(&self, earlier: &Self) -> bool {
        earlier.files.iter().all(|then| {
            let Some(now) = self.files.iter().find(|file| file.path == then.path) else { return true };
            let mut kept = now.new.lines(SourcePart::Test);
            then.added_lines().all(|line| kept.any(|kept| kept == line))
        })
    }

    /// Returns those of `paths` whose tests the change edits or deletes.
    pub fn touched_among(&self, paths: &[PathBuf]) -> Vec<PathBuf> {
        let is_touched = |file: &&ChangedFile| paths.contains(&file.path) && (file.is_deleted || file.changes_tests());
        self.files.iter().filter(is_touched).map(|file| file.path.clone()).collect()
    }
}

impl ChangedFile {
    fn changes_tests(&self) -> bool {
        !self.is_deleted && (self.is_test || self.old.lines(SourcePart::Test).ne(self.new.lines(SourcePart::Test)))
    }

    /// Returns whether neither version of the file has any test, as with a manifest or a settings file.
    fn has_no_tests(&self) -> bool {
        self.old.lines(SourcePart::Test).chain(self.new.lines(SourcePart::Test)).next().is_none()
    }

    fn stem(&self) -> &str {
        self.path.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
    }

    /// Returns the test lines that only the new version has.
    fn added_lines(&self) -> impl Iterator<Item = &str> {
        let old: HashSet<&str> = self.old.lines(SourcePart::Test).collect();
        self.new.lines(SourcePart::Test).filter(move |line| !old.contains(line))
    }

    /// Returns the names of the tests that are new or changed.
    pub(super) fn changed_or_new_tests(&self) -> Vec<&str> {
        // Closing brackets are ignored, since those that end a module count as lines of whichever test is its last.
        let words = |lines: &[&str]| lines.concat().replace(|letter: char| "})".contains(letter), "");
        let old: HashSet<_> = self.old.tests().into_iter().map(|(name, lines)| (name, words(&lines))).collect();
        let touched = self.new.tests().into_iter().filter(|(name, lines)| !old.contains(&(*name, words(lines))));
        touched.map(|(name, _)| name).collect()
    }

    /// Returns the names of the new or changed tests, each cut off before any placeholder that a runner fills in.
    fn changed_test_name_prefixes(&self) -> Vec<&str> {
        self.changed_or_new_tests()
            .into_iter()
            .filter_map(|name| name.split(['$', '%']).next())
            .map(str::trim)
            .collect()
    }

    /// Returns whether a line of output names a new or changed test of this file, or ends in the file's name. If no
    /// such test is known, any of the file's tests counts, and so does its name without the extension.
    fn is_named_in_line(&self, line: &str) -> bool {
        let touched = self.changed_test_name_prefixes();
        let names = if touched.is_empty() { [self.new.test_names(), vec![self.stem()]].concat() } else { touched };
        names.iter().any(|name| has_word(line, name)) || line.ends_with(&sys::fs::name_of(&self.path))
    }

    /// Returns whether an added test line has the last word of the name `test`. That finds a test which a macro or a
    /// table names.
    fn adds_the_name(&self, test: &str) -> bool {
        let name = regex!(r"(\w+)\W*$").captures(test).and_then(|found| found.get(1));
        name.is_some_and(|name| self.added_lines().any(|line| has_word(line, name.as_str())))
    }

    /// Returns whether the change touches more than tests in this file; see [`TestChanges::code_files`].
    fn changes_code(&self) -> bool {
        let only_adds = |part| {
            let mut now = self.new.lines(part);
            self.old.lines(part).all(|line| now.any(|kept| kept.trim_end_matches(',') == line.trim_end_matches(',')))
        };
        let keeps_code = self.old.lines(SourcePart::Code).eq(self.new.lines(SourcePart::Code))
            || (lists_what_is_built(&self.path) && only_adds(SourcePart::Code));
        !(self.is_test || (self.new.text().is_some() && keeps_code && only_adds(SourcePart::Import)))
    }
}

/// Returns whether `text` contains `word`, other than as a part of a longer identifier.
fn has_word(text: &str, word: &str) -> bool {
    let is_letter = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut sides = text.match_indices(word).map(|(at, _)| (text.split_at(at).0, text.split_at(at + word.len()).1));
    !word.is_empty() && sides.any(|(before, after)| !before.ends_with(is_letter) && !after.starts_with(is_letter))
}

impl CommandResult {
    /// Returns why this failure is not that of a test which ran to its assertion, such as a timeout or a build error.
    /// `None` if it is a real test failure. An error that the task's `intent` names is the bug itself, and so is a real
    /// failure.
    pub fn why_the_test_did_not_run(&self, intent: &str) -> Option<String> {
        match self.exit_code {
            None => Some("it did not end".to_owned()),
            Some(126 | 127) => Some("a program could not be run".to_owned()),
            Some(_) if output::shows_a_failed_assertion(&self.output) => None,
            Some(_) => {
                let signs: Vec<&str> = output::build_or_load_errors(&self.output).collect();
                let is_the_bug =
                    signs.iter().any(|sign| !["error", "not found"].contains(sign) && intent.contains(sign));
                signs.first().filter(|_| !is_the_bug).map(|sign| format!("its output says `{sign}`"))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CODE: &str = "fn add() -> u8 {\n    1\n}\n";
    const TEST: &str = "\n// Why.\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn adds_up() {\n        assert!(add() > 1);\n    }\n}\n";

    #[test]
    fn only_a_failure_of_a_new_or_changed_test_is_the_changes() {
        let old = format!("{CODE}{TEST}");
        let new =
            old.replace("    }\n}\n", "    }\n    #[test]\n    fn is_even() {\n        case!(twice);\n    }\n}\n");
        let changes = TestChanges::of(&[("lib.rs", &old, &new)]);
        for (output, failed_before, expected) in [
            ("test tests::is_even ... FAILED", true, true),
            ("test tests::twice ... FAILED", false, true),
            ("", false, true),
            ("", true, false),
            ("test tests::adds_up ... FAILED\ntest tests::is_even ... ok\nrerun with --lib", false, false),
            ("is_even ... ok\nadds_up is wrong", true, false),
            ("lib.rs:9: the line is too long", false, false),
        ] {
            assert_eq!(changes.has_a_failed_test_in(output, failed_before), expected, "{output}");
        }
    }

    #[test]
    fn a_test_inside_a_source_file_is_no_change_to_its_code() {
        let tested = format!("{CODE}{TEST}");
        let changes =
            TestChanges::of(&[("a.rs", CODE, &tested), ("Cargo.toml", "[a]\n", "[a]\nb = 1\n"), ("tests/t", "", "x")]);
        assert_eq!((changes.code_files(), changes.test_files()), (vec![], vec!["a.rs".into(), "tests/t".into()]));

        let fixed =
            TestChanges::of(&[("a.rs", CODE, &tested.replace("    1", "    2")), ("Cargo.toml", "b = 1", "b = 2")]);
        assert_eq!(fixed.code_files(), [PathBuf::from("a.rs"), "Cargo.toml".into()]);
        assert_eq!(fixed.old_code_with_new_tests("a.rs".as_ref()).unwrap(), tested.replace("\n// Why.\n", ""));
    }
}
