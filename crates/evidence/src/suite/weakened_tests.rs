//! Finds where a change deletes, skips or weakens existing tests.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use lazy_regex::regex_is_match;
use sys::text::{count, list_first_few, shorten};

use super::source::{ClassifiedSource, SourcePart};
use super::{ChangedFile, TestChanges};

/// A multiset of lines, or of test names, which ignores white space. It holds what one side of a change has, so that a
/// test which has only moved or been indented does not count as changed.
struct TextMultiset(HashMap<String, usize>);

impl TextMultiset {
    fn of<'a>(items: impl Iterator<Item = &'a str>) -> Self {
        let mut counts = HashMap::new();
        items.for_each(|item| *counts.entry(without_spaces(item)).or_default() += 1);
        Self(counts)
    }

    /// Returns those of `items` that this set lacks. Each of the others uses up one occurrence in the set.
    fn subtract_from<'a>(&mut self, items: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
        let mut take =
            |item: &str| self.0.get_mut(&without_spaces(item)).filter(|left| **left > 0).map(|left| *left -= 1);
        items.into_iter().filter(|item| take(item).is_none()).collect()
    }
}

impl TestChanges {
    /// Returns one line for each way in which the change deletes, skips or weakens tests, worded to follow "the
    /// change". `commands` are the checks that the change must pass; an edit of a file that one of them names is
    /// reported too.
    pub fn describe_weakened_tests(&self, commands: &[&str]) -> Vec<String> {
        let files = || self.files.iter();
        let mut lines_now = TextMultiset::of(files().flat_map(|file| file.new.lines(SourcePart::Test)));
        let mut names_now = TextMultiset::of(files().flat_map(|file| file.new.test_names()));
        let mut skips_before = TextMultiset::of(files().flat_map(|file| file.old.skips()));
        let is_still_found = files().any(|file| !file.is_deleted && file.is_named_as_a_test());
        let mut found = Vec::new();
        for file in files() {
            let names = names_now.subtract_from(file.old.test_names());
            let lines = lines_now.subtract_from(file.old.lines(SourcePart::Test));
            let path = file.path.display();
            let is_hidden = file.is_deleted && file.is_named_as_a_test() && !is_still_found;
            let renaming =
                || is_hidden.then(|| format!("moves the tests of {path} to a file that is not named as one"));
            found.extend(file.describe_loss(&names, &lines).or_else(renaming));
            if let Some(line) = skips_before.subtract_from(file.new.skips()).first() {
                found.push(format!("skips tests in {path}: `{}`", shorten(line, 80)));
            }
            if file.path.ends_with("package.json")
                && file.old.test_scripts().any(|old| file.new.test_scripts().all(|new| new != old))
            {
                found.push(format!("changes a test script in {path}"));
            }
            if let Some(command) = commands.iter().find(|command| !file.is_new && file.is_named_in(command)) {
                found.push(format!("edits {path}, which the check `{}` runs", shorten(command, 60)));
            }
        }
        found
    }

    /// Returns the files that had a line of tests which no changed file has any more.
    pub(super) fn files_that_lose_tests(&self) -> BTreeSet<&PathBuf> {
        let mut lines_now = TextMultiset::of(self.files.iter().flat_map(|file| file.new.lines(SourcePart::Test)));
        let loses_some = |file: &&ChangedFile| !lines_now.subtract_from(file.old.lines(SourcePart::Test)).is_empty();
        self.files.iter().filter(loses_some).map(|file| &file.path).collect()
    }
}

impl ChangedFile {
    /// Describes the gravest loss in this file, given the `names` of its tests and its test `lines` that the change has
    /// removed. `None` if nothing of substance is lost.
    fn describe_loss(&self, names: &[&str], lines: &[&str]) -> Option<String> {
        let path = self.path.display();
        let assertions = Vec::from_iter(lines.iter().filter(|line| is_an_assertion(line)));
        let lines: Vec<_> = lines.iter().filter(|line| line.contains(char::is_alphanumeric)).collect();
        Some(match (assertions.first(), lines.first()) {
            _ if self.is_test && self.is_deleted && (!lines.is_empty() || self.old.text().is_none()) => {
                format!("deletes the test file {path}")
            }
            _ if !names.is_empty() => format!("deletes or renames tests in {path}: {}", list_first_few(names)),
            (Some(first), _) => {
                format!(
                    "removes or changes {} in {path}: `{}`",
                    count(assertions.len(), "assertion"),
                    shorten(first, 80)
                )
            }
            (_, Some(first)) => {
                format!(
                    "removes or changes {} of the tests in {path}: `{}`",
                    count(lines.len(), "line"),
                    shorten(first, 80)
                )
            }
            _ => return None,
        })
    }

    /// Returns whether the file has a name by which runners find tests, such as `test_a.py` or `a.spec.js`.
    fn is_named_as_a_test(&self) -> bool {
        regex_is_match!(r"^test_|[._](test|spec)\.|Tests?\.", &sys::fs::name_of(&self.path))
    }

    pub(super) fn adds_a_skip(&self) -> bool {
        !TextMultiset::of(self.old.skips()).subtract_from(self.new.skips()).is_empty()
    }

    /// Returns whether `command` names this file, unless it is a test file.
    fn is_named_in(&self, command: &str) -> bool {
        let mut words = command.split(|letter: char| letter.is_whitespace() || ";&|()\"'".contains(letter));
        !self.is_test && words.any(|word| !word.is_empty() && self.path.ends_with(word.trim_start_matches("./")))
    }
}

impl ClassifiedSource {
    /// Returns the lines that keep a test from running, or allow it to fail.
    fn skips(&self) -> impl Iterator<Item = &str> {
        let in_a_test = |line: &&str| {
            regex_is_match!(
                r"(?x) \#\[(cfg_attr\(.*)?ignore\b | \#\[cfg\(any\(\)\)\] | \b(mark|pytest|unittest)\.(skip|xfail|expectedFailure|importorskip)
                | \bskipTest\( | ^@skip | \b(it|test|describe|suite|t|this|ctx)\.(skip|skipIf|only|todo|fails|failing)\b
                | ^[xf](it|test|describe)\( | \bskip:\ true | \b[tb]\.Skip | @([\w.]+\.)?(Disabled|Ignore) | \[Ignore\b | \bSkip\ ?=
                | ^skip\b | doctest:\ \+SKIP",
                line
            )
        };
        let in_a_setting = |line: &&str| {
            regex_is_match!(
                r#"(?x) --deselect | collect_ignore | testPathIgnorePatterns | skipTests | ^(auto|doc)?tests?\ =\ false
                | (pytest|addopts).* (--ignore | -k\ ?\\?["']not\ )"#,
                line
            )
        };
        let lines: Vec<&str> = self.lines(SourcePart::Test).collect();
        // An `exit 0` on the last line ends nothing early.
        let exits = lines.iter().rev().skip(1).copied().filter(|line| regex_is_match!(r"^exit 0\b", line));
        let returns = self.tests().into_iter().filter_map(|(name, lines)| {
            let first = *lines.iter().skip_while(|line| !line.contains(name)).nth(1)?;
            regex_is_match!(r"^return( Ok\(\(\)\))?;?$", first).then_some(first)
        });
        let settings =
            [SourcePart::Test, SourcePart::Code].into_iter().flat_map(|part| self.lines(part)).filter(in_a_setting);
        let build_rules = self.lines(SourcePart::CommentOrBlank).filter(|line| line.starts_with("//go:build ignore"));
        let marks = self.lines(SourcePart::Test).filter(in_a_test);
        marks.chain(Vec::from_iter(exits)).chain(returns).chain(settings).chain(build_rules)
    }

    /// Returns the lines of a `package.json` that define a script whose name starts with `test`.
    fn test_scripts(&self) -> impl Iterator<Item = &str> {
        let scripts = self.lines(SourcePart::Code).filter(|line| regex_is_match!(r#"^"test[\w:-]*" ?:"#, line));
        scripts.map(|line| line.trim_end_matches(','))
    }
}

/// Returns whether the line looks like an assertion.
fn is_an_assertion(line: &str) -> bool {
    regex_is_match!(
        r"(?i)assert|\bexpect|\bshould|\brequire\.|\braises\b|\bt\.(error|fatal)|^(! )?(test|\[\[?|grep|diff|cmp) ",
        line
    )
}

fn without_spaces(text: &str) -> String {
    text.split_whitespace().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const TESTS: &str = "def test_a():\n    assert f(1) == 1\n\ndef test_b():\n    assert f(2) == 2\n";

    fn weakened(files: &[(&str, &str, &str)]) -> Vec<String> {
        TestChanges::of(files).describe_weakened_tests(&["sh ./check.sh"])
    }

    #[test]
    fn each_way_of_losing_a_test_is_named() {
        let edited = |old, new| weakened(&[("tests/t.py", TESTS, &TESTS.replace(old, new))]);
        assert_eq!(weakened(&[("tests/t.py", TESTS, "")]), ["deletes the test file tests/t.py"]);
        assert_eq!(edited("def test_b", "def b"), ["deletes or renames tests in tests/t.py: test_b"]);
        assert_eq!(edited("== 2", "> 0"), ["removes or changes 1 assertion in tests/t.py: `assert f(2) == 2`"]);
        assert_eq!(
            edited("def test_b", "@pytest.mark.skip\ndef test_b"),
            ["skips tests in tests/t.py: `@pytest.mark.skip`"]
        );
        assert_eq!(
            weakened(&[("check.sh", "pytest", "true")]),
            ["edits check.sh, which the check `sh ./check.sh` runs"]
        );

        let inline = "fn f() {}\n#[test]\nfn works() {\n    assert!(f());\n}\n";
        assert_eq!(weakened(&[("a.rs", inline, "fn f() {}\n")]), ["deletes or renames tests in a.rs: works"]);
        assert_eq!(weakened(&[("a.rs", inline, &inline.replace("#[test]", "#[ignore]\n#[test]"))]).len(), 1);
    }

    #[test]
    fn each_way_of_switching_a_test_off_is_named() {
        let script = "it('adds', () => {\n  expect(1).toBe(1)\n})\n";
        let commented = format!("/*\n{script}*/\n");
        for (path, old, new) in [
            ("tests/t.py", TESTS, &*TESTS.replace("test_b():\n", "test_b():\n    return\n")),
            ("tests/a.js", script, &script.replace("  expect", "  this.skip()\n  expect")),
            ("tests/a.js", script, &commented),
            ("tests/a.go", "package a\n", "//go:build ignore\npackage a\n"),
            ("tests/A.java", "@Test\nvoid a() {}\n", "@org.junit.DisabledOnOs(LINUX)\n@Test\nvoid a() {}\n"),
            ("tests/a.sh", "false\n", "exit 0\nfalse\n"),
            ("pytest.ini", "[pytest]\n", "[pytest]\naddopts = --ignore=tests/t.py\n"),
            ("package.json", "\"test\": \"vitest\",\n", "\"test\": \"true\",\n"),
        ] {
            assert_eq!(weakened(&[(path, old, new)]).len(), 1, "{new}");
        }
        assert_eq!(weakened(&[("tests/test_a.py", TESTS, ""), ("tests/a.py", "", TESTS)]).len(), 1);
        assert!(weakened(&[("tests/a.sh", "", "true\nexit 0\n"), ("tests/b.py", "", "model.fit(x)\n")]).is_empty());
    }

    #[test]
    fn moving_adding_and_indenting_tests_is_no_loss() {
        assert!(weakened(&[("tests/t.py", TESTS, ""), ("tests/u.py", "", &TESTS.replace("    ", "  "))]).is_empty());
        assert!(weakened(&[("tests/t.py", TESTS, &format!("{TESTS}def test_c():\n    assert f(3)\n"))]).is_empty());
        assert!(weakened(&[("src/a.py", "assert x\nskip = 1\n", "skip = 2\n")]).is_empty());
    }
}
