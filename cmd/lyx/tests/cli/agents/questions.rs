//! Agents that ask, under `--interactive`.

use std::process::Child;

use crate::world::*;

const ASKS_ONCE: &str = r#"on_discuss() { [ "$CALL" = 1 ] || discussion; }"#;

fn run_until_it_asks(world: &World) -> Child {
    let driver = world.script(ASKS_ONCE).client_command(INTENT, &["--interactive"]).spawn().unwrap();
    eventually("the question", || world.loom("status").json["step"]["question"] == "Which way?");
    driver
}

#[test]
#[ignore = "long"]
fn a_question_is_answered_into_the_live_session_and_its_wait_counts_against_no_deadline() {
    let world = World::new();
    world.set("shuttle", "timeout=3s");
    let driver = run_until_it_asks(&world);
    world.loom("status").says("state", "running").says("hints", "lyx loom answer");
    std::thread::sleep(std::time::Duration::from_secs(3));
    world.lyx(&["loom", "answer", "-$(left)\x1b[A"]).succeeds();
    assert_contains(&Ran::wait(driver).lands().stderr, "Which way?");
    assert_contains(&world.prompt("discuss-1"), "Talk it through with the user");
    assert_eq!(world.prompt("discuss-2"), "The user answers: -$(left)[A\n");
    world.assert_replays();
}

#[test]
fn a_question_stands_while_a_subagent_works_in_the_background() {
    let world = World::new();
    put(&world.root.join("has-subagent"), "");
    let driver = world.client_command(INTENT, &["--interactive"]).spawn().unwrap();
    eventually("the subagent's calls", || world.root.join("subagent-worked").exists());
    eventually("the question", || world.loom("status").json["step"]["question"] == "Which way?");
    world.loom("answer Left").succeeds();
    Ran::wait(driver).lands();
}

#[test]
fn a_pause_ends_a_session_that_waits_and_the_answer_resumes_it() {
    let world = World::new();
    let driver = run_until_it_asks(&world);
    world.loom("pause").succeeds();
    Ran::wait(driver).stops(4, "paused");
    assert!(world.processes().is_empty());
    world.resume().stops(3, "waiting").says("findings", "Which way?").says("hints", "lyx loom answer");
    world.loom("answer Left").succeeds();
    world.resume().lands();
    assert!(world.launches().starts_with("default:cold default:resume default:cold"));
    assert_contains(&world.prompt("discuss-2"), "The user answers: Left");
    assert!(!world.prompt("judge-1").contains("Left"));
    world.assert_replays();
}

#[test]
fn a_question_that_nobody_answers_stops_the_run_and_can_be_left_to_the_agent() {
    let world = World::new();
    world.set("shuttle", "answer=200ms");
    world.script(ASKS_ONCE).run_client(&["--interactive"]).stops(3, "waiting").says("hints", "--unattended");
    world.run_client(&["--unattended", "--until", "Plan-Write"]).stops(4, "paused");
    assert_contains(&world.prompt("discuss-2"), "Nobody can answer a question");
    world.loom("answer Left").fails("wrong_state").says("error", "no open question");
}

#[test]
fn an_agent_that_is_adopted_by_an_unattended_run_waits_for_no_answer() {
    let world = World::new();
    let mut driver = run_until_it_asks(&world);
    driver.kill().and_then(|()| driver.wait()).unwrap();
    world.run_client(&["--unattended"]).lands();
    assert_contains(&world.prompt("discuss-2"), "The user has not answered");
}
