//! Whether a change is a regression test and nothing else, and whether that failed for its own reason.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use lazy_regex::{regex, regex_is_match};

use super::source::Part;
use super::{File, Suite};
use crate::{Ran, output};

/// A new test may need a dependency, or its name in a list.
fn lists_what_is_built(path: &Path) -> bool {
    crate::is_manifest(path) || regex_is_match!(r"^(CMakeLists\.txt|Makefile|meson\.build)$", &sys::fs::name_of(path))
}

impl Suite {
    /// The files whose tests it adds to or changes.
    pub fn test_files(&self) -> Vec<PathBuf> {
        self.files.iter().filter(|file| file.changes_tests()).map(|file| file.path.clone()).collect()
    }

    /// The files in which it changes more than tests.
    pub fn code_files(&self) -> Vec<PathBuf> {
        self.files.iter().filter(|file| file.changes_code()).map(|file| file.path.clone()).collect()
    }

    /// Those of its test files that are to be run. Where tests can be told by their names, the others only help.
    pub fn files_to_run(&self) -> Vec<&Path> {
        let files = self.files.iter().filter(|file| file.changes_tests());
        let (named, others): (Vec<_>, Vec<_>) = files.partition(|file| !file.new.test_names().is_empty());
        if named.is_empty() { others } else { named }.into_iter().map(|file| file.path.as_path()).collect()
    }

    pub fn has_tests_among_code(&self) -> bool {
        self.files.iter().any(|file| file.changes_tests() && !file.is_test)
    }

    /// Whether the command names one of its test files or tests.
    pub fn is_run_by(&self, command: &str) -> bool {
        let files = self.files.iter().filter(|file| file.changes_tests());
        files.flat_map(|file| file.touched_tests().into_iter().chain([file.stem()])).any(|it| has_word(command, it))
    }

    /// Whether the failure is one of a test that it adds or changes. A command that names nothing is taken at its word,
    /// unless it `failed_before`.
    pub fn has_failed_in(&self, output: &str, failed_before: bool) -> bool {
        let files = || self.files.iter().filter(|file| file.changes_tests());
        let failed = output::failed_tests(output);
        if !failed.is_empty() {
            return failed
                .iter()
                .any(|test| files().any(|file| file.is_named_in_line(test) || file.adds_the_name(test)));
        }
        let could_be_named = !output.is_empty() && files().any(|file| !file.touched_tests().is_empty());
        !(failed_before || could_be_named)
            || output::without_passes(output).any(|line| files().any(|file| file.is_named_in_line(line)))
    }

    /// The older text of a source file, with the tests that it has now. `None` for a file that is all tests, or has none.
    pub fn old_code_with_new_tests(&self, path: &Path) -> Option<String> {
        let file = self.files.iter().find(|file| file.path == path && !file.is_test && !file.is_a_setting())?;
        Some(file.old.with_tests_and_imports_of(&file.new))
    }

    /// The files in which it switches tests off.
    pub fn files_that_skip(&self) -> Vec<PathBuf> {
        self.files.iter().filter(|file| file.adds_a_skip()).map(|file| file.path.clone()).collect()
    }

    pub fn deletes(&self, path: &Path) -> bool {
        self.files.iter().any(|file| file.path == path && file.is_gone)
    }

    /// Whether all test lines that `earlier` added are still there.
    pub fn keeps_the_tests_of(&self, earlier: &Self) -> bool {
        earlier.files.iter().all(|then| {
            let Some(now) = self.files.iter().find(|file| file.path == then.path) else { return true };
            let mut kept = now.new.lines(Part::Test);
            then.added_lines().all(|line| kept.any(|kept| kept == line))
        })
    }

    /// Those of `paths` whose tests it changes or deletes.
    pub fn touched_among(&self, paths: &[PathBuf]) -> Vec<PathBuf> {
        let is_touched = |file: &&File| paths.contains(&file.path) && (file.is_gone || file.changes_tests());
        self.files.iter().filter(is_touched).map(|file| file.path.clone()).collect()
    }
}

impl File {
    fn changes_tests(&self) -> bool {
        !self.is_gone && (self.is_test || self.old.lines(Part::Test).ne(self.new.lines(Part::Test)))
    }

    fn is_a_setting(&self) -> bool {
        self.old.lines(Part::Test).chain(self.new.lines(Part::Test)).next().is_none()
    }

    fn stem(&self) -> &str {
        self.path.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
    }

    fn added_lines(&self) -> impl Iterator<Item = &str> {
        let old: HashSet<&str> = self.old.lines(Part::Test).collect();
        self.new.lines(Part::Test).filter(move |line| !old.contains(line))
    }

    /// The names of the tests that are new or changed.
    pub(super) fn changed_or_new_tests(&self) -> Vec<&str> {
        // The lines that close a module follow whichever test is its last.
        let words = |lines: &[&str]| lines.concat().replace(|letter: char| "})".contains(letter), "");
        let old: HashSet<_> = self.old.tests().into_iter().map(|(name, lines)| (name, words(&lines))).collect();
        let touched = self.new.tests().into_iter().filter(|(name, lines)| !old.contains(&(*name, words(lines))));
        touched.map(|(name, _)| name).collect()
    }

    /// Those names, up to any part that a runner fills in.
    fn touched_tests(&self) -> Vec<&str> {
        self.changed_or_new_tests()
            .into_iter()
            .filter_map(|name| name.split(['$', '%']).next())
            .map(str::trim)
            .collect()
    }

    fn is_named_in_line(&self, line: &str) -> bool {
        let touched = self.touched_tests();
        let names = if touched.is_empty() { [self.new.test_names(), vec![self.stem()]].concat() } else { touched };
        names.iter().any(|name| has_word(line, name)) || line.ends_with(&sys::fs::name_of(&self.path))
    }

    /// For a test that a macro or a table names.
    fn adds_the_name(&self, test: &str) -> bool {
        let name = regex!(r"(\w+)\W*$").captures(test).and_then(|found| found.get(1));
        name.is_some_and(|name| self.added_lines().any(|line| has_word(line, name.as_str())))
    }

    fn changes_code(&self) -> bool {
        let only_adds = |part| {
            let mut now = self.new.lines(part);
            self.old.lines(part).all(|line| now.any(|kept| kept.trim_end_matches(',') == line.trim_end_matches(',')))
        };
        let keeps_code = self.old.lines(Part::Code).eq(self.new.lines(Part::Code))
            || (lists_what_is_built(&self.path) && only_adds(Part::Code));
        !(self.is_test || (self.new.text().is_some() && keeps_code && only_adds(Part::Import)))
    }
}

fn has_word(text: &str, word: &str) -> bool {
    let is_letter = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut sides = text.match_indices(word).map(|(at, _)| (text.split_at(at).0, text.split_at(at + word.len()).1));
    !word.is_empty() && sides.any(|(before, after)| !before.ends_with(is_letter) && !after.starts_with(is_letter))
}

impl Ran {
    /// Why this failure is not that of a test which ran, if it is not. An error that the `intent` names is the bug.
    pub fn breakage(&self, intent: &str) -> Option<String> {
        match self.exit_code {
            None => Some("it did not end".to_owned()),
            Some(126 | 127) => Some("a program could not be run".to_owned()),
            Some(_) if output::shows_a_failed_assertion(&self.output) => None,
            Some(_) => {
                let signs: Vec<&str> = output::signs_of_breakage(&self.output).collect();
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
        let suite = Suite::of(&[("lib.rs", &old, &new)]);
        for (output, failed_before, expected) in [
            ("test tests::is_even ... FAILED", true, true),
            ("test tests::twice ... FAILED", false, true),
            ("", false, true),
            ("", true, false),
            ("test tests::adds_up ... FAILED\ntest tests::is_even ... ok\nrerun with --lib", false, false),
            ("is_even ... ok\nadds_up is wrong", true, false),
            ("lib.rs:9: the line is too long", false, false),
        ] {
            assert_eq!(suite.has_failed_in(output, failed_before), expected, "{output}");
        }
    }

    #[test]
    fn a_test_inside_a_source_file_is_no_change_to_its_code() {
        let tested = format!("{CODE}{TEST}");
        let suite =
            Suite::of(&[("a.rs", CODE, &tested), ("Cargo.toml", "[a]\n", "[a]\nb = 1\n"), ("tests/t", "", "x")]);
        assert_eq!((suite.code_files(), suite.test_files()), (vec![], vec!["a.rs".into(), "tests/t".into()]));

        let fixed = Suite::of(&[("a.rs", CODE, &tested.replace("    1", "    2")), ("Cargo.toml", "b = 1", "b = 2")]);
        assert_eq!(fixed.code_files(), [PathBuf::from("a.rs"), "Cargo.toml".into()]);
        assert_eq!(fixed.old_code_with_new_tests("a.rs".as_ref()).unwrap(), tested.replace("\n// Why.\n", ""));
    }
}
