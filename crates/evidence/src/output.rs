//! Recognises failed tests, build errors and missing programs in the output of common test runners and shells.

use lazy_regex::{regex, regex_is_match};

/// Returns the names of the tests that `output` reports as failed, sorted and each once.
pub(crate) fn failed_tests(output: &str) -> Vec<String> {
    let pattern = regex!(
        r"(?mx)
        ^test\ (.+)\ \.\.\.\ FAILED | ^----\ (.+)\ stdout\ ----$
        | ^(?: FAILED | FAIL: | ERROR: | \s*---\ FAIL: )\ ([^\s(]\S*)
        | ^\s* not\ ok\ [0-9]+\ (?:-\ )? (.+)
        | ^\s* (?: FAIL | ✕ | × | ✖ )\ + (.+?) (?:\ \(?[0-9.]+\ ?ms\)?)? $"
    );
    let names = pattern.captures_iter(output).filter_map(|found| found.iter().skip(1).flatten().next());
    let names = names.map(|name| sys::text::shorten(name.as_str().trim(), 100));
    std::collections::BTreeSet::from_iter(names).into_iter().collect()
}

/// Returns whether `output` reports too little coverage, and no failed test.
pub(crate) fn lacks_only_coverage(output: &str) -> bool {
    let (of_coverage, others): (Vec<&str>, Vec<&str>) =
        output.lines().partition(|line| regex_is_match!(r"(?i)coverage|covered ratio", line));
    let is_short = |line: &&str| {
        regex_is_match!(r"(?i)not (been )?(reached|me+t)|threshold|less than|below|minimum|incomplete|fail|error", line)
    };
    let others = others.join("\n");
    let counts_a_failure = regex_is_match!(r"\b[1-9][0-9]* (fail|error)|(?i:fail(ures)?:?) +[1-9]", &others);
    of_coverage.iter().any(is_short) && !counts_a_failure && failed_tests(&others).is_empty()
}

/// Returns the lines of `output`, except those that report a passed test.
pub(crate) fn lines_without_passes(output: &str) -> impl Iterator<Item = &str> {
    output.lines().filter(|line| !regex_is_match!(r"^\s*(ok|PASS|✓|✔|--- PASS:)\s|\s(ok|PASSED)\s*(\[.*\])?$", line))
}

/// Returns whether `output` reports a file that could not be written or read, as a sandbox would cause.
pub(crate) fn shows_denied_file_access(output: &str) -> bool {
    regex_is_match!(r"(?i)read-only file system|permission denied|\bEROFS\b|\bEACCES\b", output)
}

pub(crate) fn shows_a_failed_assertion(output: &str) -> bool {
    regex_is_match!(r"(?m)\bAssertion(Failed)?Error\b|^E +assert |\bassertion .*failed", output)
}

/// Returns the phrases in `output` which show that a test was not built, loaded or found, and so never ran. Warnings do
/// not count.
pub(crate) fn build_or_load_errors(output: &str) -> impl Iterator<Item = &str> {
    let pattern = regex!(
        r"(?mx)
        ^error:\ (could\ not\ compile | no\ test\ target)
        | ^[\sE\#]* (SyntaxError | IndentationError | ImportError | ModuleNotFoundError | NameError | ReferenceError) \b
        | (AttributeError):\ module\ '
        | (errors?\ during\ collection | no\ tests\ ran | Ran\ 0\ tests | fixture\ '\w+'\ not\ found)
        | (No\ module\ named | Cannot\ find\ (?:module|package) | Failed\ to\ load\ url | Test\ suite\ failed\ to\ run)
        | (No\ test(?:s|\ files|\ suite)\ found | Transform\ failed)
        | \[((?:build|setup)\ failed)\]
        | (COMPILATION\ ERROR | Compilation\ failed | error\ (?:TS|CS)[0-9]+ | undefined\ reference\ to)
        | ^\S+\.(?:c|cc|cpp|h|hpp|zig|swift|java)(?::[0-9]+)+:\ (?:fatal\ )?(error):
        | ^\S+:\ (?:line\ )?[0-9]+:\ (?:.*:\ )? ([Ss]yntax\ error | (?:command\ )?not\ found | cannot\ open)"
    );
    let lines = output.lines().filter(|line| !regex_is_match!(r"(?i)warn(ing)?[:\]]|^\s*warn", line));
    lines.filter_map(|line| Some(pattern.captures(line)?.iter().skip(1).flatten().next()?.as_str()))
}

/// Returns the program that a shell, make, git, npm or Python says in `output` that it could not find.
pub fn missing_program(output: &str) -> Option<&str> {
    let pattern = regex!(
        r"(?mx)
        ^.+?:\ (?:line\ )?[0-9]+:\ (?:exec:\ |\.:\ cannot\ open\ )? ([^\s:]+):\ (?:(?:command\ )?not\ found | No\ such\ file)
        | ^\S*sh:\ ([^\s:]+):\ (?:command\ )?not\ found
        | ^(?:make(?:\[[0-9]+\])? | \S*env):\ ['‘]?([^\s:'’]+)['’]?:\ (?:No\ such\ file | Command\ not\ found)
        | ^(?:fatal|error):\ cannot\ (?:run|exec)\ '?([^':]+)'?:\ No\ such\ file
        | ^`(\S+)`\ not\ found
        | ^.*python[0-9.]*:\ No\ module\ named\ (\S+)
        | ^npm\ .*canceled\ due\ to\ missing\ packages.*\[\x22(@?[^@]+)"
    );
    Some(pattern.captures(output)?.iter().skip(1).flatten().next()?.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_program_is_named_in_each_shells_words() {
        for output in [
            "sh: 1: tidy: not found",
            "> test\nsh: tidy: command not found",
            "/my hub/.husky/pre-commit: line 4: tidy: command not found",
            ".git/hooks/pre-commit: 2: exec: tidy: not found",
            "make[1]: tidy: No such file or directory",
            "/usr/bin/env: ‘tidy’: No such file or directory",
            "`tidy` not found.  Did you forget to activate your virtualenv?",
            "/usr/bin/python3: No module named tidy",
            "npm error npx canceled due to missing packages and no YES option: [\"tidy@1.0.0\"]",
        ] {
            assert_eq!(missing_program(output), Some("tidy"), "{output}");
        }
        for output in ["AssertionError: user: not found", "ModuleNotFoundError: No module named 'shop'"] {
            assert_eq!(missing_program(output), None, "{output}");
        }
    }

    #[test]
    fn failed_tests_are_named_in_each_runners_words() {
        let output = "test a::b ... FAILED\ntest fine ... ok\nFAILED t.py::test_c - assert 1\nFAIL: test_d (t.T)\n\
                      FAILED (failures=1)\n--- FAIL: TestE (0.00s)\nnot ok 2 - f works\n   × g works 3ms\n";
        assert_eq!(failed_tests(output), ["TestE", "a::b", "f works", "g works", "t.py::test_c", "test_d"]);
    }

    #[test]
    fn a_want_of_coverage_is_told_from_a_failed_test() {
        for short in [
            "FAIL Required test coverage of 100% not reached. Total coverage: 80.00%\n2 passed in 0.1s",
            "# pass 4\n# fail 0\nERROR: Coverage for lines (90%) does not meet global threshold (100%)",
            "# { total: 5, pass: 5 }\n# ERROR: incomplete statements coverage (97.5%)",
            "3 examples, 0 failures\nLine coverage (80.00%) is below the expected minimum coverage (100.00%).",
        ] {
            assert!(lacks_only_coverage(short), "{short}");
            assert!(!lacks_only_coverage(&format!("not ok 2 - adds\n{short}")), "{short}");
            assert!(!lacks_only_coverage(&format!("{short}\n1 failed, 1 passed in 0.1s")), "{short}");
        }
        assert!(!lacks_only_coverage("coverage: 80.0% of statements\npanic: boom"));
    }

    #[test]
    fn a_test_that_did_not_run_is_told_from_one_that_failed() {
        for broken in [
            "error: could not compile `app` (lib test) due to 1 previous error; 1 warning emitted",
            "E   ModuleNotFoundError: No module named 'x'",
            "NameError: name 'ad' is not defined",
            "FAIL\texample.com/app [build failed]",
            "tests/a.sh: 3: Syntax error: end of file unexpected",
            "tests/a.sh: line 3: asert: command not found",
            "Error: Cannot find module './x'",
            "src/ATest.java:7: error: cannot find symbol",
            "E   AttributeError: module 'shop' has no attribute 'totl'",
        ] {
            assert!(build_or_load_errors(broken).next().is_some(), "{broken}");
        }
        for failed in [
            "error: test failed, to rerun pass `--lib`",
            "E       AssertionError: assert 'SyntaxError' == 'ok'",
            "ZeroDivisionError: division by zero",
            "expected a user, got: not found",
            "shop.py:3: UserWarning: No module named 'ujson'",
        ] {
            assert_eq!(build_or_load_errors(failed).next(), None, "{failed}");
        }
    }
}
