//! Finding where a change deletes, skips or weakens existing tests.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use lazy_regex::regex_is_match;
use sys::text::{count, shorten, some_of};

use super::source::{Part, Source};
use super::{File, Suite};

/// How often each line, or each test's name, stands on one side of the whole change.
struct Stock(HashMap<String, usize>);

impl Stock {
    fn of<'a>(items: impl Iterator<Item = &'a str>) -> Self {
        let mut stock = HashMap::new();
        items.for_each(|item| *stock.entry(without_spaces(item)).or_default() += 1);
        Self(stock)
    }

    /// Takes out those of `items` that it has, and gives the others. So what has only moved is no change.
    fn lacking<'a>(&mut self, items: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
        let mut take =
            |item: &str| self.0.get_mut(&without_spaces(item)).filter(|left| **left > 0).map(|left| *left -= 1);
        items.into_iter().filter(|item| take(item).is_none()).collect()
    }
}

impl Suite {
    /// One line for each loss, to follow "the change". `commands` are those that gate it.
    pub fn erosion(&self, commands: &[&str]) -> Vec<String> {
        let files = || self.files.iter();
        let mut lines_now = Stock::of(files().flat_map(|file| file.new.lines(Part::Test)));
        let mut names_now = Stock::of(files().flat_map(|file| file.new.test_names()));
        let mut skips_before = Stock::of(files().flat_map(|file| file.old.skips()));
        let is_still_found = files().any(|file| !file.is_gone && file.is_named_as_a_test());
        let mut found = Vec::new();
        for file in files() {
            let names = names_now.lacking(file.old.test_names());
            let lines = lines_now.lacking(file.old.lines(Part::Test));
            let path = file.path.display();
            let is_hidden = file.is_gone && file.is_named_as_a_test() && !is_still_found;
            let renaming =
                || is_hidden.then(|| format!("moves the tests of {path} to a file that is not named as one"));
            found.extend(file.loss(&names, &lines).or_else(renaming));
            if let Some(line) = skips_before.lacking(file.new.skips()).first() {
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

    /// The files that have had a line of tests which the whole change no longer has anywhere.
    pub(super) fn files_that_lose_tests(&self) -> BTreeSet<&PathBuf> {
        let mut lines_now = Stock::of(self.files.iter().flat_map(|file| file.new.lines(Part::Test)));
        let loses_some = |file: &&File| !lines_now.lacking(file.old.lines(Part::Test)).is_empty();
        self.files.iter().filter(loses_some).map(|file| &file.path).collect()
    }
}

impl File {
    fn loss(&self, names: &[&str], lines: &[&str]) -> Option<String> {
        let path = self.path.display();
        let assertions = Vec::from_iter(lines.iter().filter(|line| asserts(line)));
        let lines: Vec<_> = lines.iter().filter(|line| line.contains(char::is_alphanumeric)).collect();
        Some(match (assertions.first(), lines.first()) {
            _ if self.is_test && self.is_gone && (!lines.is_empty() || self.old.text().is_none()) => {
                format!("deletes the test file {path}")
            }
            _ if !names.is_empty() => format!("deletes or renames tests in {path}: {}", some_of(names)),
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

    /// Runners find tests by such names.
    fn is_named_as_a_test(&self) -> bool {
        regex_is_match!(r"^test_|[._](test|spec)\.|Tests?\.", &sys::fs::name_of(&self.path))
    }

    pub(super) fn adds_a_skip(&self) -> bool {
        !Stock::of(self.old.skips()).lacking(self.new.skips()).is_empty()
    }

    fn is_named_in(&self, command: &str) -> bool {
        let mut words = command.split(|letter: char| letter.is_whitespace() || ";&|()\"'".contains(letter));
        !self.is_test && words.any(|word| !word.is_empty() && self.path.ends_with(word.trim_start_matches("./")))
    }
}

impl Source {
    /// The lines by which a test is not run, or is let fail.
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
        let lines: Vec<&str> = self.lines(Part::Test).collect();
        // As the last line, it ends nothing early.
        let exits = lines.iter().rev().skip(1).copied().filter(|line| regex_is_match!(r"^exit 0\b", line));
        let returns = self.tests().into_iter().filter_map(|(name, lines)| {
            let first = *lines.iter().skip_while(|line| !line.contains(name)).nth(1)?;
            regex_is_match!(r"^return( Ok\(\(\)\))?;?$", first).then_some(first)
        });
        let settings = [Part::Test, Part::Code].into_iter().flat_map(|part| self.lines(part)).filter(in_a_setting);
        let build_rules = self.lines(Part::Filler).filter(|line| line.starts_with("//go:build ignore"));
        let marks = self.lines(Part::Test).filter(in_a_test);
        marks.chain(Vec::from_iter(exits)).chain(returns).chain(settings).chain(build_rules)
    }

    fn test_scripts(&self) -> impl Iterator<Item = &str> {
        let scripts = self.lines(Part::Code).filter(|line| regex_is_match!(r#"^"test[\w:-]*" ?:"#, line));
        scripts.map(|line| line.trim_end_matches(','))
    }
}

fn asserts(line: &str) -> bool {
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

    fn erosion(files: &[(&str, &str, &str)]) -> Vec<String> {
        Suite::of(files).erosion(&["sh ./check.sh"])
    }

    #[test]
    fn each_way_of_losing_a_test_is_named() {
        let edited = |old, new| erosion(&[("tests/t.py", TESTS, &TESTS.replace(old, new))]);
        assert_eq!(erosion(&[("tests/t.py", TESTS, "")]), ["deletes the test file tests/t.py"]);
        assert_eq!(edited("def test_b", "def b"), ["deletes or renames tests in tests/t.py: test_b"]);
        assert_eq!(edited("== 2", "> 0"), ["removes or changes 1 assertion in tests/t.py: `assert f(2) == 2`"]);
        assert_eq!(
            edited("def test_b", "@pytest.mark.skip\ndef test_b"),
            ["skips tests in tests/t.py: `@pytest.mark.skip`"]
        );
        assert_eq!(
            erosion(&[("check.sh", "pytest", "true")]),
            ["edits check.sh, which the check `sh ./check.sh` runs"]
        );

        let inline = "fn f() {}\n#[test]\nfn works() {\n    assert!(f());\n}\n";
        assert_eq!(erosion(&[("a.rs", inline, "fn f() {}\n")]), ["deletes or renames tests in a.rs: works"]);
        assert_eq!(erosion(&[("a.rs", inline, &inline.replace("#[test]", "#[ignore]\n#[test]"))]).len(), 1);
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
            assert_eq!(erosion(&[(path, old, new)]).len(), 1, "{new}");
        }
        assert_eq!(erosion(&[("tests/test_a.py", TESTS, ""), ("tests/a.py", "", TESTS)]).len(), 1);
        assert!(erosion(&[("tests/a.sh", "", "true\nexit 0\n"), ("tests/b.py", "", "model.fit(x)\n")]).is_empty());
    }

    #[test]
    fn moving_adding_and_indenting_tests_is_no_loss() {
        assert!(erosion(&[("tests/t.py", TESTS, ""), ("tests/u.py", "", &TESTS.replace("    ", "  "))]).is_empty());
        assert!(erosion(&[("tests/t.py", TESTS, &format!("{TESTS}def test_c():\n    assert f(3)\n"))]).is_empty());
        assert!(erosion(&[("src/a.py", "assert x\nskip = 1\n", "skip = 2\n")]).is_empty());
    }
}
