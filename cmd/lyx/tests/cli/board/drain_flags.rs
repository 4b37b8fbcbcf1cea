//! What a drain is told holds for its tasks however they are started, and a fault that all share stops it once.

use crate::world::*;

/// A world whose agent writes a file that is named for its task.
fn with_tasks(tasks: &[&str]) -> World {
    let world = World::new();
    world.script(r#"work() { echo >"$(field task <"$LYX_STEP").txt"; report; }"#);
    for words in tasks {
        world.typed(&format!("board add {words} --recipe quick")).succeeds();
    }
    world
}

fn drain(world: &World, flags: &str) -> Ran {
    world.typed(&format!("board run --agent-cmd '{}' {flags}", world.agent()))
}

#[test]
fn a_task_keeps_its_drains_risk_verify_and_agent_however_it_is_started() {
    let world = with_tasks(&["First", "Second --after first", "Third --after first"]);
    drain(&world, "--risk elevated --verify 'sh check.sh'");
    world.typed("run --task second").awaits_approval().says("verify", "sh check.sh");
    world.typed("run Third").awaits_approval().says("risk", "elevated");
    world.assert_nothing_landed();
}

#[test]
fn a_later_drain_raises_the_risk_of_a_task_that_has_begun_and_never_lowers_it() {
    let world = with_tasks(&["First"]);
    world.typed(&format!("run --task first --until Webster --verify 'sh check.sh' --agent-cmd '{}'", world.agent()));
    for risk in ["elevated", "trivial"] {
        assert_eq!(drain(&world, &format!("--risk {risk}")).table("tasks", &["status"]), "waiting");
    }
    world.typed("run --task first").awaits_approval();
}

#[test]
fn a_paused_drain_keeps_its_bounds_and_one_that_has_ended_does_not() {
    let world = with_tasks(&["First"]);
    world.script("on_implement() { hold working; work; }");
    let words = format!("board run --agent-cmd '{}' --verify 'sh check.sh' --spend 47 --stop-at 8h", world.agent());
    let first = world.typed_command(&words).spawn().unwrap();
    world.await_hold("working");
    world.typed("board pause").succeeds();
    world.release("working");
    let bounds = Ran::wait(first).stderr.lines().next().unwrap().to_owned();

    assert_contains(&bounds, "$47");
    assert_contains(&world.typed("board run").succeeds().stderr, &bounds);
    assert_contains(&world.typed("board run").stderr, "with no time to stop\n");
}

#[test]
fn a_task_of_the_board_works_in_the_subfolder_in_which_it_was_added() {
    let world = with_tasks(&[]);
    world.commit("apps/api/check.sh", "touch \"$HOME/checked\"\n");
    put(&world.root.join("todo.md"), "- [ ] Second\n");
    let folder = world.repo.join("apps/api");
    world.lyx_in(&folder, &["board", "add", "First"]).succeeds();
    world.lyx_in(&folder, &["board", "import", "../../../todo.md"]).succeeds();
    drain(&world, "--recipe quick --verify 'sh check.sh'").succeeds();
    assert_eq!(world.files(), "apps/api/check.sh apps/api/first.txt apps/api/second.txt check.sh greeting.txt");
    assert!(world.root.join("checked").exists());
}

#[test]
fn a_red_base_stops_a_drain_once_and_the_task_that_mends_it_lets_the_others_go_on() {
    let world = with_tasks(&["First", "Second", "Third"]);
    let verify = r#"--verify 'echo >>"$HOME/runs"; ls mend.txt'"#;
    for tries in 1..=2 {
        let drained = drain(&world, &format!("{verify} --jobs 3"));
        assert_eq!((drained.code, drained.table("tasks", &["status"]).as_str()), (3, "blocked, held, held"));
        assert_contains(&drained.table("tasks", &["reason"]), "since it would stop as first has");
        assert_eq!(text(&world.root.join("runs")).len(), tries);
    }
    world.typed("board add Mend --recipe quick --allow-failing").succeeds();
    assert_eq!(
        drain(&world, &format!("{verify} --jobs 1")).succeeds().table("tasks", &["status"]),
        "done, done, done, done"
    );
}
