//! Running the board.

use std::process::{Child, Command};

use rustix::process::Signal;

use crate::world::*;

/// Each task writes a file of its name, which lists the files that it found.
const MOVES: &str = r#"
    TASK=$(field task <"$LYX_STEP")
    work() { ls >"$WORLD/$TASK.saw"; cp "$WORLD/$TASK.saw" "$TASK.txt"; echo $TASK >>"$WORLD/order"; report; }
"#;

fn with_tasks(script: &str, entries: &[&str]) -> World {
    let world = World::new();
    world.script(&format!("{MOVES}{script}"));
    entries.iter().for_each(|words| drop(world.typed(&format!("board add {words}")).succeeds()));
    world
}

fn drain(world: &World, flags: &str) -> Command {
    world.typed_command(&format!(
        "board run --recipe quick --risk trivial --verify 'sh check.sh' --agent-cmd '{}' {flags}",
        world.agent()
    ))
}

fn start(world: &World, flags: &str) -> Child {
    drain(world, flags).spawn().unwrap()
}

fn ended(drain: Child, code: i32) -> String {
    let ran = Ran::wait(drain);
    assert_eq!(ran.code, code, "{}{}", ran.stderr, ran.stdout);
    ran.table("tasks", &["slug", "status"])
}

fn order(world: &World) -> String {
    std::fs::read_to_string(world.root.join("order")).unwrap_or_default().trim().replace('\n', " ")
}

#[test]
#[ignore = "long"]
fn thirty_tasks_drain_through_two_kills_and_each_lands_once_or_says_why_not() {
    let world = with_tasks(
        r#"on_implement() { case $TASK in
            t3|t4) echo $TASK >>greeting.txt; touch "$WORLD/$TASK.began"; until [ -e "$WORLD/t3.began" ] && [ -e "$WORLD/t4.began" ]; do sleep 0.02; done ;;
            t7) echo BUG >bug.txt ;;
            t9) mkdir "$WORLD/limited" 2>/dev/null && exit 75 ;;
            t12|t21) hold $TASK ;;
        esac; work; }
        on_recover() { report stuck; }
        on_resolve() { printf 'hello\nt3\nt4\n' >greeting.txt; report; }"#,
        &[],
    );
    let needs = |number: usize| Some(number.wrapping_sub(10)).filter(|_| number > 15);
    let line = |number| {
        format!(
            "{}\n",
            serde_json::json!({ "title": format!("t{number}"), "after": needs(number).map(|it| format!("t{it}")) })
        )
    };
    put(&world.root.join("list"), (1..=30).map(line).collect::<String>());
    world.typed("board import ../list").succeeds();
    world.set("shuttle", "backoff=200ms");

    // First the drain alone is killed, and its drivers live on. Then every process is.
    let mut first = start(&world, "-j 4");
    world.await_hold("t12");
    first.kill().and_then(|()| first.wait()).unwrap();
    let mut second = start(&world, "-j 4");
    world.await_hold("t21");
    assert!(world.typed("status").table("tasks", &["status"]).matches("running").count() <= 4 + 1);
    world.kill_everything();
    second.wait().unwrap();
    ["t12", "t21"].into_iter().for_each(|name| world.release(name));
    ended(start(&world, "-j 4"), 3);

    let status = world.typed("status").succeeds();
    let subjects = world.subjects();
    assert!(status.table("tasks", &["slug", "status"]).starts_with("t7 blocked, t17 held, t27 held, "));
    assert_contains(&status.table("tasks", &["reason"]), "its attempts are spent, it waits for t7, it waits for t17");
    for number in 1..=30 {
        let times = subjects.iter().filter(|subject| **subject == format!("t{number}")).count();
        assert_eq!(times, usize::from(number % 10 != 7), "t{number}");
        if let Some(needed) = needs(number).filter(|_| times == 1) {
            assert_contains(&text(&world.repo.join(format!("t{number}.txt"))), &format!("t{needed}.txt"));
        }
    }
    assert!(world.calls().contains("resolve") && world.root.join("limited").exists());
    assert_eq!(text(&world.repo.join("greeting.txt")), "hello\nt3\nt4\n");
    assert_contains(&text(&world.board("README.md")), "## Done (27)");
}

#[test]
fn begun_tasks_go_first_then_priority_and_a_pause_lets_the_step_finish() {
    let world = with_tasks("afterwards() { [ $TASK != begun ] || hold work; }", &["Begun --priority low"]);
    let running = start(&world, "");
    world.await_hold("work");
    for words in ["Plain", "Urgent --priority urgent"] {
        world.typed(&format!("board add {words}")).succeeds();
    }
    Ran::of(&mut drain(&world, "")).fails("busy");
    assert_eq!(world.typed("board pause").succeeds().text("pausing"), "begun");
    world.release("work");
    assert_eq!(ended(running, 4), "urgent ready, plain ready, begun paused");

    // The user has gone on to other work, and new tasks start from that. They keep the first drain's flags.
    world.git(&["switch", "--quiet", "--create", "other"]);
    ended(world.typed_command("board run").spawn().unwrap(), 0);
    assert_eq!((order(&world).as_str(), world.subjects()[0].as_str()), ("begun urgent plain", "Begun"));
    assert_eq!(world.git(&["log", "-2", "--format=%s", "other"]), "Plain\nUrgent");
}

#[test]
fn a_watching_drain_takes_new_tasks_and_approvals_until_ctrl_c() {
    let world = with_tasks("", &["Risky --risk elevated", "Next --after risky"]);
    let watching = start(&world, "--watch");
    let awaits =
        |expected: &str| eventually(expected, || world.typed("board list").table("tasks", &["status"]) == expected);
    awaits("waiting, held");
    world.typed("board add Late").succeeds();
    awaits("waiting, held, done");
    world.typed("loom approve --task risky").succeeds();
    awaits("done, done, done");
    signal(&watching, Signal::INT);
    ended(watching, 0);
    assert_eq!(order(&world), "risky late next");
}

#[test]
fn a_dependent_waits_until_a_handoff_is_merged_and_a_task_that_cannot_start_holds_up_no_other() {
    let world = with_tasks("", &["Lost --base nowhere", "One --land handoff", "Two --after one"]);
    let run = Ran::of(&mut drain(&world, "")).fails("failed");
    assert_eq!(run.table("tasks", &["slug", "status"]), "lost failed, one done, two held");
    run.says("tasks", "`nowhere` names no branch").says("tasks", "without the work of one");
    world.git(&["merge", "--quiet", "lyx/one"]);
    world.typed("board remove lost").succeeds();
    assert_eq!(ended(start(&world, ""), 0), "two done");
}

#[test]
fn it_stops_at_its_time_and_at_its_cap_which_a_kill_does_not_renew() {
    let world = with_tasks(r#"afterwards() { [ "$TASK" != two ] || hold work; }"#, &["One", "Two", "Three"]);
    assert_eq!(ended(start(&world, "--stop-at 2020-01-01T00:00"), 4), "one ready, two ready, three ready");
    assert_eq!(world.typed("board run --stop-at soon").code, 2);

    // Each call of this client costs five dollars, and the first is the tiny step of a new version.
    drop(world.client_command(INTENT, &[]));
    let mut first = world.typed_command("board run --engine claude --spend 14").spawn().unwrap();
    world.await_hold("work");
    first.kill().and_then(|()| first.wait()).unwrap();
    world.release("work");
    eventually("two to end", || world.typed("board show two").json["status"] != "running");
    let run = world.typed("board run");
    assert_eq!((run.code, order(&world).as_str()), (4, "one two"), "{}", run.stdout);
    run.says("stopped", "$15.00 is spent");
}

#[test]
fn a_drain_does_not_lower_what_a_begun_task_owes() {
    let world = with_tasks("", &[&format!("'{INTENT}'")]);
    world.quick_with("--risk elevated").awaits_approval();
    assert_eq!(ended(start(&world, "--land handoff"), 3), "add-numbers waiting");
    world.loom("approve").succeeds();
    ended(start(&world, "--land handoff"), 0);
    assert_eq!(world.subjects()[0], INTENT);
}

#[test]
fn a_task_goes_on_once_its_notice_has_approved_it_or_its_stencil_is_mended() {
    let world = with_tasks("afterwards() { hold work; }", &["Risky --risk elevated"]);
    world.set("notify", &format!("command='{}' loom approve --task $LYX_TASK", env!("CARGO_BIN_EXE_lyx")));
    let watching = start(&world, "--watch");
    world.await_hold("work");
    let path = world.board("stencils/rubric-code.md");
    let rubric = "Is it good?";
    put(&path, "{{ broken");
    world.release("work");
    eventually("the fault", || world.typed("board show risky").text("reason").contains("rubric-code.md:1"));
    put(&path, rubric);
    eventually("the landing", || world.typed("board show risky").json["status"] == "done");
    signal(&watching, Signal::INT);
    ended(watching, 0);
}

#[test]
fn a_bare_drain_runs_as_many_at_once_as_the_one_that_left_its_tasks() {
    let world = with_tasks("", &["One", "Two"]);
    assert_contains(&Ran::of(&mut drain(&world, "-j 3 --stop-at 0s")).stderr, "running up to 3 tasks at once, until ");
    assert_contains(&world.typed("board run").succeeds().stderr, "up to 3 tasks at once, with no time to stop");
    assert_contains(&world.typed("board run").succeeds().stderr, "up to 1 task at once");
}

#[test]
fn a_task_that_the_board_last_saw_landed_and_not_yet_done_is_finished() {
    let world = with_tasks("", &["One --slug one --recipe quick --verify true"]);
    world.typed(&format!("run --task one --until Publish --agent-cmd '{}'", world.agent())).stops(4, "paused");
    let outcome = r#"{"version": 1, "state": "running", "reason": null, "commit": "HEAD", "has_landed": true}"#;
    put(&world.board("tasks/.runs/one.json"), outcome.replace("HEAD", &world.git(&["rev-parse", "HEAD"])));
    assert_eq!(world.typed("status").table("tasks", &["slug", "status"]), "one paused");
    world.typed("board run").succeeds();
    assert!(world.typed("loom status one").json["landed"].is_string());
}
