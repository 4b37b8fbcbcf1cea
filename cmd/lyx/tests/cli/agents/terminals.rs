//! Reaching a live agent without attaching. The sandbox tests attaching.

use crate::world::*;

fn reed(world: &World, words: &[&str]) -> Ran {
    world.lyx(&[&["reed"], words].concat())
}

#[test]
fn a_live_agent_is_listed_read_and_typed_to_and_its_screen_outlasts_it() {
    let world = World::new();
    world.script(
        r#"on_implement() { echo Your word?; touch "$WORLD/ask.reached"; head -n 1 /dev/tty >1.txt; report; }"#,
    );
    let driver = world.run_until("ask", &QUICK);
    let listed = &reed(&world, &["list"]).succeeds().json["agents"][0];
    assert_eq!([&listed["task"], &listed["step"], &listed["host"]], [SLUG, "card-01-1-implement", "pty"]);
    eventually("its words", || reed(&world, &["capture"]).json["screen"] == "Your word?");
    world.lyx(&["attach", SLUG]).fails("bad_input").says("hints", "reed capture");
    reed(&world, &["send", "$(日本) \x03word"]).succeeds();
    Ran::wait(driver).lands();
    assert_eq!(world.git(&["show", "main:1.txt"]), "$(日本) word");

    reed(&world, &["capture", "card-01-1-implement", "--task", SLUG])
        .says("screen", "Your word?")
        .says("live", "false");
    reed(&world, &["capture", "card-09", "--task", SLUG]).fails("bad_input");
    reed(&world, &["send", "late", "--task", SLUG]).fails("wrong_state").says("error", "no agent at work");
    assert_eq!(reed(&world, &["list"]).json["agents"], serde_json::json!([]));
}

/// On macOS, a terminal whose device is closed and opened again has a size of 0 by 0.
#[test]
fn an_agents_terminal_has_a_size_before_anybody_attaches() {
    let world = World::new();
    world.script("on_implement() { stty size </dev/tty >1.txt; report; }");
    world.quick().lands();
    assert_eq!(world.git(&["show", "main:1.txt"]), "50 160");
}

#[test]
fn interrupt_leaves_the_agent_alive_and_stop_ends_it_without_spending_an_attempt() {
    let world = World::new();
    world.script(r#"on_implement() { trap 'touch "$WORLD/int.reached"' INT; echo kept >kept.txt; hold work || hold work; work; }"#);
    let driver = world.run_until("work", &QUICK);
    reed(&world, &["interrupt"]).succeeds();
    world.await_hold("int");
    reed(&world, &["stop"]).succeeds();
    Ran::wait(driver).stops(4, "paused");
    assert!(world.processes().is_empty());
    world.script("").resume().lands();
    assert_contains(&world.files(), "kept.txt");
    assert_contains(&world.prompt("implement-2.json"), "\"attempt\": 1");
}

#[test]
fn a_headless_agents_output_is_kept_within_a_bound_and_it_takes_no_keys() {
    let world = World::new();
    world.set("shuttle", "host=headless");
    world.script("on_implement() { head -c 9000000 /dev/zero | tr '\\0' x; echo; echo last; hold work; work; }");
    let driver = world.run_until("work", &QUICK);
    eventually("its last line", || reed(&world, &["capture"]).text("screen").ends_with("last"));
    reed(&world, &["send", "word"]).fails("wrong_state").says("hints", "host=auto");
    let folder = reed(&world, &["capture"]).text("folder");
    assert!(contents(folder.as_ref()).values().map(Vec::len).sum::<usize>() < 2_200_000);
    world.release("work");
    Ran::wait(driver).lands();
}
