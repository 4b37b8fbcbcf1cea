//! Cuts a check's long output down to its failures and its summary.

use lazy_regex::regex_is_match;

use crate::output::build_or_load_errors;

/// The mark that stands for text which is left out.
const GAP: &str = "[…]";
/// The most characters that are kept of one line.
const LINE_LIMIT: usize = 500;
/// How many lines before and after a sign of a failure belong to it.
const CONTEXT: (usize, usize) = (4, 12);

/// Returns `output` cut to about `max_bytes`. The lines of passing tests are dropped first. What stays is the end,
/// which is the runner's summary, and the lines around each failure, from the first failure on.
pub(crate) fn excerpt(output: &str, max_bytes: usize) -> String {
    if output.len() <= max_bytes {
        return output.to_owned();
    }
    let lines = Vec::from_iter(output.lines().filter(|line| !is_a_pass(line)).map(shortened));
    let mut selection = LineSelection { lines: &lines, is_kept: vec![false; lines.len()], used: 0 };
    let signs = |is_sign: fn(&str) -> bool| (0..).zip(&lines).filter(move |(_, line)| is_sign(line)).map(|(at, _)| at);
    let around = |at: usize| (at..=at + CONTEXT.1).chain((at.saturating_sub(CONTEXT.0)..at).rev());
    selection.keep((0..lines.len()).rev(), max_bytes / 4);
    selection.keep(signs(explains_a_failure).flat_map(around), max_bytes * 7 / 8);
    selection.keep(signs(names_a_failure), max_bytes);
    selection.keep((0..lines.len()).rev(), max_bytes);

    let mut kept = Vec::from_iter((lines.len() < output.lines().count()).then_some(GAP));
    for (line, is_kept) in lines.iter().zip(&selection.is_kept) {
        kept.extend(if *is_kept { Some(line.as_str()) } else { Some(GAP).filter(|_| kept.last() != Some(&GAP)) });
    }
    kept.join("\n")
}

/// The lines of a check's output, with a mark on those that are chosen for the excerpt so far.
struct LineSelection<'a> {
    lines: &'a [String],
    is_kept: Vec<bool>,
    /// The size in bytes of the chosen lines.
    used: usize,
}

impl LineSelection<'_> {
    /// Chooses the lines at the indexes `places` in turn, until all chosen lines would take more than `max_bytes`.
    fn keep(&mut self, places: impl Iterator<Item = usize>, max_bytes: usize) {
        for at in places {
            let Some((line, is_kept @ false)) = self.lines.get(at).zip(self.is_kept.get_mut(at)) else { continue };
            if self.used + line.len() >= max_bytes {
                return;
            }
            *is_kept = true;
            self.used += line.len() + 1;
        }
    }
}

fn shortened(line: &str) -> String {
    match line.char_indices().nth(LINE_LIMIT).and_then(|(end, _)| line.get(..end)) {
        Some(start) => format!("{start}{GAP}"),
        None => line.to_owned(),
    }
}

/// Returns whether the line reports a passed test. Only the exact forms of known runners count, since a failure's
/// message may well contain the word "ok".
fn is_a_pass(line: &str) -> bool {
    regex_is_match!(r"^\s*(ok [0-9]+|ok  |PASS |[✓✔] |--- PASS: )| \.\.\. ok$| PASSED( +\[ *[0-9]+%\])?$", line)
        && !names_a_failure(line)
}

/// Returns whether the line begins or belongs to an error message, a panic or a traceback.
fn explains_a_failure(line: &str) -> bool {
    build_or_load_errors(line).next().is_some()
        || regex_is_match!(
            r"(?x) panicked\ at | ^panic: | ^Traceback | ^E\ {2,} | \w(Error|Exception)\b | ^\s*(not\ ok | ---\ FAIL: | ●)\s
        | (^|\s)(fatal\ )?[Ee]rror(\[\w+\]|\ \w+[0-9])?: | ^(FAIL|ERROR):\ ",
            line
        )
}

fn names_a_failure(line: &str) -> bool {
    regex_is_match!(r"\bFAIL(ED|URE)?\b|[✕×✖]", line)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
        String::from_iter((0..count).map(|number| line(number) + "\n"))
    }

    #[test]
    fn a_failure_far_from_the_end_is_kept_with_the_summary() {
        let noise = lines(2000, |number| format!("   Compiling crate{number}\ntest fine_{number} ... ok"));
        for failure in [
            "thread 'sum' panicked at src/lib.rs:9:5:\nassertion failed\n  left: 3\n right: 4",
            "    def test_sum():\n>       assert add(1, 2) == 4\nE       assert 3 == 4",
            "--- FAIL: TestSum (0.00s)\n    sum_test.go:9: got 3, want 4",
            "not ok 401 - the probe says ok\n  expected: ok\n  actual: down",
            "tests/a.sh: line 3: asert: command not found",
            "src/sum.c:9:5: error: expected ';'\n    9 |     return a + b",
            "src/sum.ts(9,5): error TS2322: Type 'string' is not assignable",
        ] {
            let cut = excerpt(&format!("{noise}{failure}\n{noise}1 failed, 4000 passed"), 4096);
            assert!(cut.contains(failure) && cut.ends_with("1 failed, 4000 passed"), "{cut}");
            assert!(cut.len() < 4200 && !cut.contains("... ok"), "{cut}");
        }
    }

    #[test]
    fn of_many_failures_the_first_are_told_whole_and_the_names_do_not_crowd_them_out() {
        let names = lines(500, |number| format!("test case_{number} ... FAILED"));
        let details = lines(500, |number| format!("thread 'case_{number}' panicked at a.rs:1:\nwrong {number}"));
        let cut = excerpt(&format!("{names}{details}500 failed"), 4096);
        assert!(cut.contains("\nwrong 0\n") && cut.contains("case_0 ... FAILED") && cut.len() < 4200, "{cut}");
    }

    #[test]
    fn short_output_is_whole_and_of_unknown_output_the_end_is_kept() {
        assert_eq!(excerpt("test a ... ok\nb", 100), "test a ... ok\nb");
        let cut = excerpt(&lines(1000, |number| format!("line {number}")), 200);
        assert!(cut.starts_with(GAP) && cut.ends_with("line 998\nline 999") && cut.len() > 150, "{cut}");
        let cut = excerpt(&format!("TimeoutError, retrying\n{}", lines(1000, |number| format!("line {number}"))), 1000);
        assert!(cut.contains("\nline 920\n"), "{cut}");
        assert!(excerpt(&"é".repeat(10_000), 4096).starts_with("ééé"));
    }

    #[test]
    fn fuzz_the_output_of_checks() {
        use crate::output::{build_or_load_errors, failed_tests};
        let sample = "test a ... ok\ntest b ... FAILED\nFAILED t.py::c - AssertionError\n--- FAIL: TestD (0s)\n\
            not ok 1 - e\nerror[E0425]: f\nModuleNotFoundError: No module named 'g'\n";
        fuzz::text(&[sample], |it| (excerpt(it, 100), failed_tests(it), build_or_load_errors(it).count()));
    }
}
