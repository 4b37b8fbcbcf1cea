//! A bugfix begins with a test that fails because of the bug.

use crate::world::*;

/// The bug is that the greeting is `hello`.
const MOVES: &str = r#"
    red() { mkdir -p tests; echo "${1:-grep -q goodbye greeting.txt}" >tests/greeting.sh; report; }
    fix() { echo goodbye >greeting.txt; report; }
    on_implement() { if [ "$CARD" = 1 ]; then red; else fix; fi; }
    on_recover() { report; }
"#;

fn buggy(script: &str) -> World {
    let world = World::new();
    world.commit("check.sh", "for test in tests/*.sh; do test ! -e \"$test\" || sh \"$test\" || exit 1; done\n");
    world.script(&format!("{MOVES}{script}"));
    world
}

#[test]
fn the_test_is_seen_to_fail_before_the_fix_is_begun_and_to_pass_after() {
    let world = buggy(
        "plan() { overview; card 01-test 'create: [tests/greeting.sh]'; [ $CALL = 1 ] || card 02-fix 'edit: [greeting.txt]'; }",
    );
    assert_eq!(world.run(&["--kind", "bugfix"]).lands().owed(), "red_first tests review");
    assert_eq!(world.calls(), "discuss judge plan plan judge implement implement judge");
    assert_contains(&world.prompt("plan-2"), "a bugfix needs two cards");
    assert_contains(&world.prompt("implement-1"), "that test must fail");
    assert_contains(&world.prompt("implement-2"), "was seen to fail in `sh check.sh`");
    assert_contains(&world.message(), "`sh check.sh` failed before the fix");
    world.assert_replays();
}

#[test]
fn a_regression_test_that_never_failed_lets_no_fix_begin() {
    let world = buggy("on_implement() { red true; }");
    let run = world.quick_with("--kind bugfix").stops(3, "blocked").says("findings", "passes without the fix");
    assert_eq!((run.owed().as_str(), run.text("finished_cards").as_str()), ("red_first? tests? review?", ""));
    assert!(!world.prompt("recover-1").contains("02-intent"));
    world.assert_nothing_landed();
}

#[test]
fn a_failure_for_another_reason_does_not_count() {
    let world = buggy(
        r#"on_implement() { case $CALL in
            1) red 'gerp goodbye greeting.txt' ;;
            2) red 'grep -q hello greeting.txt'; echo broken >greeting.txt ;;
            3) echo hello >greeting.txt; red ;;
            4) fix ;;
        esac; }"#,
    );
    world.quick_with("--kind bugfix").lands();
    assert_contains(&world.prompt("implement-2"), "did not get to its assertion: its output says `not found`");
    assert_contains(&world.prompt("implement-3"), "changes more than tests in greeting.txt");
}

#[test]
fn on_a_red_base_the_failure_must_be_the_new_tests() {
    let world = buggy("on_implement() { case $CALL in 1) red ;; 2) red 'echo greeting; exit 1' ;; esac; }");
    world.commit("tests/zz.sh", "exit 1");
    world.quick_with("--kind bugfix --allow-failing --until Webster").stops(4, "paused");
    let record =
        || ["begin-batch", "await-batch", "record-batch"].map(|verb| world.lyx(&["webster", verb, "--task", SLUG]));
    assert_contains(&record()[2].stdout, "does not name the new test");
    assert_eq!(record()[2].text("finished_cards"), "01-regression-test");
}

#[test]
fn a_test_that_is_gutted_after_it_failed_does_not_land_and_one_that_is_improved_does() {
    let world = buggy(
        r#"on_implement() { if [ "$CARD" = 1 ]; then red; else red true; fix; fi; }
        on_recover() { red 'grep -qx goodbye greeting.txt'; }"#,
    );
    world.quick_with("--kind bugfix --risk trivial").lands();
    assert_eq!(world.calls(), "implement implement recover");
    assert_contains(&world.prompt("recover-1"), "no longer fails on the code without the fix");
    assert_eq!(text(&world.repo.join("tests/greeting.sh")), "grep -qx goodbye greeting.txt\n");
}

#[test]
fn the_test_paths_and_the_regression_command_are_the_operators_to_set() {
    let world = buggy("red() { mkdir -p proofs; echo 'grep -q goodbye greeting.txt' >'proofs/$(a) b'; report; }");
    world.lyx(&["config", "evidence", "--set", "tests=proofs/", "--set", "regression=sh {path}"]).succeeds();
    world.quick_with("--kind bugfix").lands();
    assert_contains(&world.message(), "`sh 'proofs/$(a) b'` failed before the fix\n- `sh 'proofs/$(a) b'` passed");
}

#[test]
fn a_test_inside_a_source_file_serves() {
    let world = buggy(
        r#"red() { printf '#[test]\nfn is_two() {\n    assert_eq!(two(), 2);\n}\n' >>lib.rs; report; }
        fix() { sed -i 's/{ 3 }/{ 2 }/' lib.rs; report; }"#,
    );
    world.commit("lib.rs", "fn two() -> u8 { 3 }\n");
    world.set("evidence", "regression=sh tests/{name}.sh");
    let verify = "! grep -q is_two lib.rs || grep -q '{ 2 }' lib.rs";
    world.run(&["--recipe", "quick", "--kind", "bugfix", "--verify", verify]).lands();
    assert_eq!(world.calls(), "implement implement judge");
}

#[test]
fn calling_it_a_bugfix_afterwards_proves_nothing() {
    let world = World::new();
    world.quick_with("--until Publish").stops(4, "paused");
    world.quick_with("--kind bugfix").stops(3, "blocked").says("reason", "no regression test was seen to fail");
    world.assert_nothing_landed();
}

#[test]
fn the_failure_of_another_test_does_not_count() {
    let world = buggy("on_implement() { red true; }");
    world.commit("tests/old.sh", "test ! -e tests/greeting.sh || ! echo FAILED old.py::test_flaky");
    world.set("webster", "handbacks=0");
    world.quick_with("--kind bugfix").stops(3, "blocked").says("findings", "does not name the new test");
}

#[test]
fn a_test_that_is_switched_off_from_another_file_does_not_land() {
    let world = buggy(
        r#"fix() { echo 'addopts = --ignore=tests' >pytest.ini; report; }
        on_recover() { rm pytest.ini; echo goodbye >greeting.txt; report; }"#,
    );
    let verify = "test -e pytest.ini || sh check.sh";
    world.run(&["--recipe", "quick", "--kind", "bugfix", "--risk", "trivial", "--verify", verify]).lands();
    assert_contains(&world.prompt("recover-1"), "After the changes to pytest.ini, the regression test no longer fails");
}

#[test]
fn a_verify_command_that_is_replaced_need_not_pass() {
    let world = buggy("");
    let with =
        |verify: &str| world.run(&["--recipe", "quick", "--kind", "bugfix", "--risk", "elevated", "--verify", verify]);
    put(&world.root.join("there"), "");
    with("test -e ~/there && sh check.sh").awaits_approval();
    std::fs::remove_file(world.root.join("there")).unwrap();
    with("sh check.sh").awaits_approval();
    world.loom("approve").succeeds();
    world.resume().lands();
}

#[test]
fn a_bugfix_with_no_way_to_run_its_test_costs_no_call() {
    let world = buggy("");
    world.quick_with("--verify  --kind bugfix").stops(3, "blocked").says("row", "Preflight");
    assert_eq!(world.calls(), "");
}
