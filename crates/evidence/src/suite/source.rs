//! Tells the tests in a source file from its code, line by line.

use lazy_regex::{regex, regex_is_match};

/// One version of a file's text, with each line classed as test, code, import or comment.
pub(super) struct ClassifiedSource {
    lines: Vec<(SourcePart, String)>,
    /// The whole text. `None` for a file that is missing, too large or binary.
    text: Option<String>,
}

/// The part of a source file that a line belongs to: its tests, its code, its imports, or its comments and blank lines.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum SourcePart {
    /// A line of a test, of a module of tests, or of an example in documentation.
    Test,
    Code,
    Import,
    /// A comment or a blank line.
    CommentOrBlank,
}

impl ClassifiedSource {
    /// Classes the lines of `text`. With `is_all_test`, the lines that would be code count as tests too.
    pub fn new(text: Option<String>, is_all_test: bool) -> Self {
        let lines: Vec<&str> = text.iter().flat_map(|text| text.lines()).collect();
        let mut parts = parts_of(&lines);
        for index in commented_out(&lines) {
            parts[index] = SourcePart::CommentOrBlank;
        }
        if is_all_test {
            parts.iter_mut().filter(|part| **part == SourcePart::Code).for_each(|part| *part = SourcePart::Test);
        }
        Self { lines: parts.into_iter().zip(lines.into_iter().map(String::from)).collect(), text }
    }

    pub fn text(&self) -> Option<&str> {
        self.text.as_deref()
    }

    /// Returns the lines that belong to `part`, trimmed.
    pub fn lines(&self, part: SourcePart) -> impl Iterator<Item = &str> + Clone {
        self.lines.iter().filter(move |(its, _)| *its == part).map(|(_, line)| line.trim())
    }

    pub fn test_names(&self) -> Vec<&str> {
        self.tests().into_iter().map(|(name, _)| name).collect()
    }

    /// Returns each test's name, with its lines from the attributes above it up to the next test.
    pub fn tests(&self) -> Vec<(&str, Vec<&str>)> {
        let named = regex!(
            r#"(?x) ^(?: (?:async\ )?def\ (test\w*) | func\ ((?:Test|Fuzz|Example)\w*) | (?:function\ )?(test_\w+)\ ?\(\)
            | public\ function\ (test\w+) | TEST(?:_[FP])?\( (\w+,\ ?\w+)
            | (?:it|(?:await\ )?(?:t\.|tap\.|Deno\.|QUnit\.)?test|@test|scenario|specify|TEST_CASE) (?:\.\w+)* [\ (]+ ["'`] ([^"'`]+) )"#
        );
        let function = regex!(r"(\w+)\s*\(");
        let mut is_marked = false;
        let mut name = |line| {
            if is_attribute(line) && !line.starts_with("@test ") {
                is_marked |= regex_is_match!(r"^(#\[(\w+::)*\w*test\b|@\w*Test\b|\[(Fact|Theory|Test\w*)\b)", line);
                return None;
            }
            let pattern = if std::mem::take(&mut is_marked) { function } else { named };
            Some(pattern.captures(line)?.iter().skip(1).flatten().next()?.as_str())
        };
        let mut tests: Vec<(&str, Vec<&str>)> = Vec::new();
        let mut pending: Vec<&str> = Vec::new();
        for line in self.lines(SourcePart::Test) {
            tests.extend(name(line).map(|name| (name, Vec::new())));
            pending.push(line);
            match tests.last_mut() {
                _ if is_attribute(line) => {}
                Some((_, lines)) => lines.append(&mut pending),
                None => pending.clear(),
            }
        }
        tests
    }

    /// Returns this file's text with the tests of `other`, another version of the file, in place of its own.
    pub fn with_tests_of(&self, other: &Self) -> String {
        self.mixed_with(other, &[SourcePart::Test])
    }

    /// As [`ClassifiedSource::with_tests_of`], and adds the imports that only `other` has.
    pub fn with_tests_and_imports_of(&self, other: &Self) -> String {
        self.mixed_with(other, &[SourcePart::Test, SourcePart::Import])
    }

    /// Returns this file's text without the test lines that `other` lacks, and with the lines of the `taken` parts that
    /// only `other` has. The two are compared line by line, so that each line from `other` stands where it did there.
    fn mixed_with(&self, other: &Self, taken: &[SourcePart]) -> String {
        // The tag keeps a brace that closes a test from being matched with one that closes a function.
        let tag = |part: SourcePart| format!("{part:?} ");
        let tagged =
            |source: &Self| String::from_iter(source.lines.iter().map(|(part, line)| tag(*part) + line + "\n"));
        let ours = tagged(self);
        let theirs = tagged(other);
        let whole_file = self.lines.len() + other.lines.len();
        let patch = diffy::DiffOptions::new().set_context_len(whole_file).create_patch(&ours, &theirs);
        if patch.hunks().is_empty() {
            return self.text.clone().unwrap_or_default();
        }
        let kept = patch.hunks().iter().flat_map(diffy::Hunk::lines).filter_map(|line| match *line {
            diffy::Line::Context(line) => Some(line),
            diffy::Line::Delete(line) => (!line.starts_with(&tag(SourcePart::Test))).then_some(line),
            diffy::Line::Insert(line) => taken.iter().any(|part| line.starts_with(&tag(*part))).then_some(line),
        });
        kept.filter_map(|line| Some(line.split_once(' ')?.1)).collect()
    }
}

/// Returns the part that each of `lines` belongs to.
fn parts_of(lines: &[&str]) -> Vec<SourcePart> {
    let mut parts: Vec<SourcePart> = Vec::new();
    let mut is_in_example = false;
    while let Some(rest @ [line, ..]) = lines.get(parts.len()..) {
        let text = line.trim();
        let is_doc = text.starts_with("///") || text.starts_with("//!");
        is_in_example = is_doc && is_in_example != text.contains("```");
        if let Some(length) = length_of_test(rest) {
            // Attributes above the one that marks a test are the test's too.
            let above = lines.iter().take(parts.len()).rev().take_while(|line| is_attribute(line.trim())).count();
            parts.truncate(parts.len() - above);
            parts.extend(vec![SourcePart::Test; above + length]);
        } else if text.starts_with(r#"""""#) && can_begin_docstring(lines, parts.len()) {
            parts.extend(docstring_parts(rest));
        } else if is_in_example || (is_doc && text.contains("```")) {
            parts.push(SourcePart::Test);
        } else if regex_is_match!(r"^($|//|/\*|\*( |/|$)|#( |$)|-- )", text) {
            parts.push(SourcePart::CommentOrBlank);
        } else {
            let is_import = regex_is_match!(r"^(use |using |import |from \S+ import |#include )", text);
            parts.push(if is_import { SourcePart::Import } else { SourcePart::Code });
        }
    }
    parts
}

/// Returns the indexes of the lines inside each block comment that begins a line.
fn commented_out<'a>(lines: &'a [&str]) -> impl Iterator<Item = usize> + 'a {
    let mut is_open = false;
    let is_inside = move |(index, line): (usize, &&str)| {
        let was_open = is_open || regex_is_match!(r"^\s*/\*([\s*]|$)", line);
        is_open = was_open && !line.contains("*/");
        (is_open || (was_open && line.trim_end().ends_with("*/"))).then_some(index)
    };
    lines.iter().enumerate().filter_map(is_inside)
}

/// Returns the number of lines of the test, or the module of tests, that starts at the first of `lines`. `None` if none
/// starts there.
fn length_of_test(lines: &[&str]) -> Option<usize> {
    let first = lines.first()?;
    let opens = regex_is_match!(
        r#"(?x) ^(?:async\ )?def\ test_ | ^\s* (?: \#\[cfg\((?:all\()?test\b | \#\[(?:\w+::)*\w*test\b | class\ Test
        | class\ \w+\(.*TestCase | test\ " | unittest\s*\{?$ | if\ \(import\.meta\.vitest\) | @\w*Test\b
        | \[(?:Fact|Theory|Test\w*)\b )"#,
        first
    );
    let heading = lines.iter().take_while(|_| opens).position(|line| !is_attribute(line.trim()))?;
    let text = lines.get(heading)?.trim_end();
    let body = lines.get(heading + 1..)?;
    let length = if text.ends_with([';', '}']) {
        0
    } else if text.contains("def ") || text.ends_with(':') {
        let is_inside = |line: &&&str| {
            line.trim().is_empty() || indentation(line) > indentation(first) || line.trim().starts_with(')')
        };
        body.iter().take_while(is_inside).count()
    } else {
        let mut is_in_raw_string = false;
        let closes = |line: &&str| {
            let is_code = !is_in_raw_string;
            is_in_raw_string =
                (is_in_raw_string || line.contains("r#\"")) && !regex_is_match!(r##""#([^"\w]|$)"##, line);
            is_code && indentation(line) == indentation(first) && regex_is_match!(r"^\s*\}[\s);,]*(//.*)?$", line)
        };
        body.iter().position(closes).map_or(body.len(), |end| end + 1)
    };
    Some(heading + 1 + length)
}

/// Returns whether a Python docstring can begin at line `index`: at the top of the file, or after a line that ends in a
/// colon.
fn can_begin_docstring(lines: &[&str], index: usize) -> bool {
    lines.iter().take(index).rfind(|line| !line.trim().is_empty()).is_none_or(|line| line.trim_end().ends_with(':'))
}

/// Returns the part for each line of the Python docstring that starts at the first of `lines`. An example, which runs
/// from a `>>>` to the next blank line, is a test, and the rest is a comment.
fn docstring_parts(lines: &[&str]) -> Vec<SourcePart> {
    let mut quotes = 0;
    let mut is_in_example = false;
    let mut parts = Vec::new();
    for text in lines.iter().map(|line| line.trim()) {
        quotes += text.matches(r#"""""#).count();
        is_in_example = text.starts_with(">>>") || (is_in_example && !text.is_empty() && quotes < 2);
        parts.push(if is_in_example { SourcePart::Test } else { SourcePart::CommentOrBlank });
        if quotes >= 2 {
            break;
        }
    }
    parts
}

fn is_attribute(text: &str) -> bool {
    regex_is_match!(r"^(#?\[.*\]|@[\w.]+(\(.*\))?)$", text)
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn code_and_names(text: &str) -> (String, String) {
        let source = ClassifiedSource::new(Some(text.to_owned()), false);
        (source.lines(SourcePart::Code).collect::<Vec<_>>().join(" "), source.test_names().join(" "))
    }

    #[test]
    fn tests_inside_a_rust_file_are_found() {
        let text = "use a;\n/// ```\n/// assert!(f());\n/// ```\nfn f() {}\n#[cfg(test)]\nmod more;\n#[cfg(test)]\nmod tests {\n    \
                    #[test]\n    #[ignore]\n    fn one() {\n        let s = \"\nraw\";\n    }\n}\nfn g() {}\n";
        assert_eq!(code_and_names(text), ("fn f() {} fn g() {}".into(), "one".into()));
    }

    #[test]
    fn a_raw_string_does_not_end_the_tests_and_a_method_does_not_begin_one() {
        let text = "#[cfg(test)]\nmod tests {\n    const A: &str = r#\"{\n}\n}\"#;\n    #[test]\n    fn one() {}\n}\n";
        assert_eq!(code_and_names(text), (String::new(), "one".into()));
        assert_eq!(code_and_names("class Db:\n    def test_link(self):\n        pass\n").1, "");
    }

    #[test]
    fn tests_inside_python_and_typescript_files_are_found() {
        let python = "def f():\n    \"\"\"Adds.\n\n    >>> f()\n    1\n    \"\"\"\n    return 1\n\n@mark.slow\ndef test_f():\n    \
                      assert f()\n\ndef g(): pass\n";
        assert_eq!(code_and_names(python), ("def f(): return 1 def g(): pass".into(), "test_f".into()));
        let script = "const f = 1\nif (import.meta.vitest) {\n  it('is one', () => {\n  })\n}\n";
        assert_eq!(code_and_names(script), ("const f = 1".into(), "is one".into()));
    }

    #[test]
    fn fuzz_sources_with_tests() {
        let samples = [
            "use a;\n/// ```\n/// b();\n/// ```\nfn b() {}\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn c() { /* d */ }\n}\n",
            "import a\ndef b():\n    \"\"\"\n    >>> b()\n    \"\"\"\n@skip\ndef test_c():\n    assert b()\n",
            "if (import.meta.vitest) {\n  it('a', () => {\n    b()\n  })\n}\n",
        ];
        let sound = ClassifiedSource::new(Some(samples[0].to_owned()), false);
        fuzz::text(&samples, |it| {
            let source = ClassifiedSource::new(Some(it.to_owned()), false);
            (source.test_names().join(" "), source.with_tests_of(&sound), sound.with_tests_of(&source))
        });
    }
}
