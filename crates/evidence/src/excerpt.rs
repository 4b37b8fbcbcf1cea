//! Cutting a check's long output down to its failures.

use lazy_regex::regex_is_match;

use crate::output::signs_of_breakage;

const GAP: &str = "[…]";
const LINE_LIMIT: usize = 500;
/// How many lines before and after a sign of a failure belong to it.
const CONTEXT: (usize, usize) = (4, 12);

/// `output` in about `room` bytes. Passing tests go first. What stays is its end, which is the runner's summary, and
/// the lines around each failure, from the first on.
pub(crate) fn excerpt(output: &str, room: usize) -> String {
    if output.len() <= room {
        return output.to_owned();
    }
    let lines = Vec::from_iter(output.lines().filter(|line| !is_a_pass(line)).map(shortened));
    let mut choice = Choice { lines: &lines, is_kept: vec![false; lines.len()], used: 0 };
    let signs = |is_sign: fn(&str) -> bool| (0..).zip(&lines).filter(move |(_, line)| is_sign(line)).map(|(at, _)| at);
    let around = |at: usize| (at..=at + CONTEXT.1).chain((at.saturating_sub(CONTEXT.0)..at).rev());
    choice.keep((0..lines.len()).rev(), room / 4);
    choice.keep(signs(tells_why).flat_map(around), room * 7 / 8);
    choice.keep(signs(names_a_failure), room);
    choice.keep((0..lines.len()).rev(), room);

    let mut kept = Vec::from_iter((lines.len() < output.lines().count()).then_some(GAP));
    for (line, is_kept) in lines.iter().zip(&choice.is_kept) {
        kept.extend(if *is_kept { Some(line.as_str()) } else { Some(GAP).filter(|_| kept.last() != Some(&GAP)) });
    }
    kept.join("\n")
}

struct Choice<'a> {
    lines: &'a [String],
    is_kept: Vec<bool>,
    used: usize,
}

impl Choice<'_> {
    /// Keeps these lines in turn, until all that are kept would take more than `room`.
    fn keep(&mut self, places: impl Iterator<Item = usize>, room: usize) {
        for at in places {
            let Some((line, is_kept @ false)) = self.lines.get(at).zip(self.is_kept.get_mut(at)) else { continue };
            if self.used + line.len() >= room {
                return;
            }
            *is_kept = true;
            self.used = self.used + line.len() + 1;
        }
    }
}

fn shortened(line: &str) -> String {
    match line.char_indices().nth(LINE_LIMIT).and_then(|(end, _)| line.get(..end)) {
        Some(start) => format!("{start}{GAP}"),
        None => line.to_owned(),
    }
}

/// Only in a runner's own words, since a failure may well be about the word "ok".
fn is_a_pass(line: &str) -> bool {
    regex_is_match!(r"^\s*(ok [0-9]+|ok  |PASS |[✓✔] |--- PASS: )| \.\.\. ok$| PASSED( +\[ *[0-9]+%\])?$", line)
        && !names_a_failure(line)
}

fn tells_why(line: &str) -> bool {
    signs_of_breakage(line).next().is_some()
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
        use crate::output::{failed_tests, signs_of_breakage};
        let sample = "test a ... ok\ntest b ... FAILED\nFAILED t.py::c - AssertionError\n--- FAIL: TestD (0s)\n\
            not ok 1 - e\nerror[E0425]: f\nModuleNotFoundError: No module named 'g'\n";
        fuzz::text(&[sample], |it| (excerpt(it, 100), failed_tests(it), signs_of_breakage(it).count()));
    }
}
