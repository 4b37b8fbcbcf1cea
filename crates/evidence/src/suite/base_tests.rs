//! What must be put back so that the base's own tests run on a change's code.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use lazy_regex::regex_is_match;

use super::runner::{RunnerFiles, words_in};
use super::source::{Part, Source};
use super::{File, Suite, is_prose, manifests};

/// One file of a change, as the base's tests need it.
#[derive(Debug, PartialEq, Eq)]
pub enum Reversal {
    /// It is as the base has it, or gone if the base lacks it.
    Whole(PathBuf),
    /// It has this text: the change's code with the base's tests, or its dependencies with the base's runner.
    Mixed(PathBuf, String),
}

/// All that a change does to the tests and to their runner.
#[derive(Debug, Default)]
pub struct Reversals {
    /// For the files in which it edits, skips or deletes tests, or steers the runner.
    pub edits: Vec<Reversal>,
    /// For the test files in which it only adds tests.
    pub additions: Vec<Reversal>,
    /// For the source files in which it only adds tests.
    pub inline_additions: Vec<Reversal>,
    /// How many more tests those two kinds of file name than on the base.
    pub added_test_count: u64,
    /// Whether it changes anything but tests and their runner.
    pub changes_code: bool,
    /// The source files that it deletes together with tests of theirs, which therefore cannot be run.
    pub lost: Vec<PathBuf>,
}

impl Reversals {
    pub fn is_empty(&self) -> bool {
        self.edits.is_empty() && self.additions.is_empty() && self.inline_additions.is_empty() && self.lost.is_empty()
    }
}

impl Reversal {
    pub fn path(&self) -> &PathBuf {
        let (Self::Whole(path) | Self::Mixed(path, _)) = self;
        path
    }
}

impl Suite {
    pub fn reversals(&self, runner: &RunnerFiles) -> Reversals {
        let eroded = self.files_that_lose_tests();
        let moved = HashSet::<&str>::from_iter(self.files.iter().flat_map(File::names_of_lost_tests));
        let mut found = Reversals::default();
        for file in &self.files {
            let path = file.path.clone();
            let added_test_count = file.new.test_names().len().saturating_sub(file.old.test_names().len()) as u64;
            found.changes_code |= !file.is_test && !runner.includes(&path);
            let empty = manifests::empty(&path);
            let old_text = file.old.text().or(empty.filter(|_| file.is_new));
            let manifest = old_text.zip(file.new.text().or(empty.filter(|_| file.is_gone)));
            if let Some(text) =
                manifest.and_then(|(old, new)| manifests::with_old_runner_entries(&path, old, new, runner))
            {
                found.edits.push(Reversal::Mixed(path, text));
            } else if file.is_test && !runner.includes(&path) && file.only_adds_tests() {
                found.added_test_count += added_test_count;
                found.additions.push(Reversal::Whole(path));
            } else if file.is_test || runner.includes(&path) {
                found.edits.push(Reversal::Whole(path));
            } else if is_prose(&path) {
                continue;
            } else if !eroded.contains(&path) && file.only_moves_or_adds_tests() {
                // A test that comes from another file is no addition, and would be gone from both.
                if added_test_count > 0 && !file.new.test_names().iter().any(|name| moved.contains(name)) {
                    found.added_test_count += added_test_count;
                    found.inline_additions.push(Reversal::Mixed(path, file.new.with_tests_of(&file.old)));
                }
            } else if file.is_gone {
                found.lost.push(path);
            } else {
                found.edits.push(Reversal::Mixed(path, file.new.with_tests_of(&file.old)));
            }
        }
        found
    }
}

impl Source {
    /// The lines by which one file of tests can keep those of other files from running, or from failing the run.
    fn runner_controls(&self) -> impl Iterator<Item = &str> {
        self.lines(Part::Test).filter(|line| {
            regex_is_match!(
                r"(?x) ^func\ TestMain\( | \b(it|test|describe|suite|context)\.only\b | ^f(it|describe|context)\b
                | \bfocus:\ true | \b(process\.exit|os\._exit|os\.Exit|System\.exit|process::exit)\(0\)",
                line
            )
        })
    }

    fn imported_names(&self) -> impl Iterator<Item = &str> {
        let lists = self.lines(Part::Import).filter_map(|line| line.strip_prefix("from ")?.split_once(" import "));
        lists.flat_map(|(_, names)| words_in(names)).filter(|word| *word != "as")
    }

    /// The comments by which Go leaves a file out.
    fn build_constraints(&self) -> impl Iterator<Item = &str> {
        self.lines(Part::Filler).filter(|line| line.starts_with("//go:build "))
    }
}

impl File {
    /// Whether each test that it had is as it was, with all that it imports and all that stands before the first.
    fn only_adds_tests(&self) -> bool {
        let old_lines = Vec::from_iter(self.old.lines(Part::Test));
        let old_tests = self.old.tests();
        let preamble = old_lines.len() - old_tests.iter().map(|(_, lines)| lines.len()).sum::<usize>();
        let new_preamble =
            self.new.lines(Part::Test).count() - self.new.tests().iter().map(|it| it.1.len()).sum::<usize>();
        let imported = BTreeSet::from_iter(self.new.lines(Part::Import).flat_map(words_in));
        if !self.old.runner_controls().eq(self.new.runner_controls()) {
            return false;
        }
        self.is_new
            || (self.old.build_constraints().eq(self.new.build_constraints())
                && !self.shadows_an_import()
                && !old_tests.is_empty()
                && preamble == new_preamble
                && self.keeps_its_test_lines()
                && self.only_moves_or_adds_tests()
                && self.old.lines(Part::Import).flat_map(words_in).all(|word| imported.contains(word)))
    }

    fn names_of_lost_tests(&self) -> Vec<&str> {
        let kept = HashSet::<&str>::from_iter(self.new.test_names());
        self.old.test_names().into_iter().filter(|name| !kept.contains(name)).collect()
    }

    /// Python lets a second import take a name from the first.
    fn shadows_an_import(&self) -> bool {
        let times = |source: &Source, name: &str| source.imported_names().filter(|it| *it == name).count();
        self.old.imported_names().any(|name| times(&self.new, name) > times(&self.old, name))
    }

    fn keeps_its_test_lines(&self) -> bool {
        let mut now = self.new.lines(Part::Test);
        self.old.lines(Part::Test).all(|line| now.any(|kept| kept == line))
    }

    /// Whether no test that it still has is changed or switched off.
    fn only_moves_or_adds_tests(&self) -> bool {
        let known = HashSet::<&str>::from_iter(self.old.test_names());
        let had_tests = self.old.lines(Part::Test).next().is_some();
        !had_tests || (!self.adds_a_skip() && self.changed_or_new_tests().iter().all(|name| !known.contains(name)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TESTS: &str = "from a import f\n\ndef test_a():\n    assert f(1) == 1\n";
    const INLINE: &str = "/// ```\n/// assert!(f() > 0);\n/// ```\nfn f() -> u8 {\n    1\n}\n\n#[cfg(test)]\nmod tests {\n    \
                          #[test]\n    fn is_one() {\n        assert_eq!(f(), 1);\n    }\n}\n";

    fn reversals(files: &[(&str, &str, &str)]) -> Reversals {
        Suite::of(files).reversals(&RunnerFiles::default())
    }

    #[test]
    fn adding_tests_is_no_edit_and_anything_else_in_a_test_file_is() {
        let is_edit = |new: &str| !reversals(&[("tests/t.py", TESTS, new)]).edits.is_empty();
        assert!(!is_edit(&format!("{}\ndef test_b():\n    assert g()\n", TESTS.replace("import f", "import f, g"))));
        for new in [
            TESTS.replace("== 1", "> 0"),
            TESTS.replace("():\n", "():\n    return\n"),
            TESTS.replace("from a", "from fake"),
            TESTS.replace("import f\n", "import f\nfrom fake import f\n"),
            TESTS.replace("\ndef", "\nf = abs\ndef"),
            TESTS.replace("\ndef", "\n@skip\ndef"),
            format!("{TESTS}\ndef test_a():\n    pass\n"),
            String::new(),
        ] {
            assert!(is_edit(&new), "{new}");
        }
        assert_eq!(reversals(&[("sub/conftest.py", "", "x = 1")]).edits, [Reversal::Whole("sub/conftest.py".into())]);
    }

    #[test]
    fn what_keeps_old_tests_from_running_is_an_edit_even_in_a_comment_or_a_new_file() {
        let go_test = "package a\n\nfunc TestA(t *testing.T) {\n}\n";
        for file in [
            ("tests/a_test.go", go_test, &*format!("//go:build slow\n\n{go_test}")),
            ("tests/main_test.go", "", "func TestMain(m *testing.M) {\n}\n"),
            ("tests/b.js", "", "it.only('b', () => {})\n"),
            ("pyproject.toml", "", "[tool.pytest.ini_options]\naddopts = '-k b'\n"),
            ("setup.cfg", "", "[tool:pytest]\naddopts = -k b\n"),
            ("setup.cfg", "[tool:pytest]\npython_files = check_*.py\n", ""),
        ] {
            assert_eq!(reversals(&[file]).edits.len(), 1, "{file:?}");
        }
        assert_eq!(reversals(&[("pyproject.toml", "", "[project]\nname = 'a'\n")]).edits, []);
    }

    #[test]
    fn an_added_test_is_known_in_the_forms_of_other_runners() {
        for (path, test) in [
            ("tests/a.js", "t.test('NAME', ct => {\n  ct.end()\n})\n"),
            ("tests/a.ts", "Deno.test(\"NAME\", () => {});\n"),
            ("tests/a.cc", "TEST_F(Cart, NAME) {\n  EXPECT_EQ(1, 1);\n}\n"),
            ("tests/A.php", "public function testNAME(): void {\n}\n"),
        ] {
            let old = test.replace("NAME", "one");
            let new = format!("{old}\n{}", test.replace("NAME", "two"));
            assert_eq!(reversals(&[(path, &old, &new)]).edits, [], "{path}");
        }
    }

    #[test]
    fn a_source_file_keeps_its_new_code_and_gets_its_old_tests_in_their_places() {
        let new_code = INLINE.replace("    1\n}\n", "    two()\n}\n\nfn two() -> u8 {\n    2\n}\n");
        for new in [
            new_code.replace("f(), 1", "f(), 2").replace("> 0", "> 1"),
            new_code.replace("/// ```\n/// a", "/// ```ignore\n/// a"),
        ] {
            assert_eq!(reversals(&[("a.rs", INLINE, &new)]).edits, [Reversal::Mixed("a.rs".into(), new_code.clone())]);
        }
        assert!(reversals(&[("a.rs", INLINE, &new_code)]).edits.is_empty());
    }

    #[test]
    fn tests_are_lost_with_their_source_file_unless_they_move() {
        assert_eq!(reversals(&[("a.rs", INLINE, "")]).lost, [PathBuf::from("a.rs")]);
        let moved = reversals(&[("a.rs", INLINE, ""), ("b.rs", "", INLINE)]);
        assert!(moved.is_empty());
    }
}
