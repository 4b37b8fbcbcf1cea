//! One task and two machines.

use std::fs;
use std::process::Child;

use rustix::process::Signal;

use crate::world::*;

const HOLD_CARD_TWO: &str = r#"on_implement() { work; if [ "$CALL" = 2 ]; then hold card; fi; }"#;
const ALL_FILES: &str = "1.txt 2.txt check.sh greeting.txt";

fn take_over(hub: &World) -> Ran {
    hub.lyx(&["run", "--task", SLUG, "--take-over"])
}

fn assert_landed_once(world: &World) {
    assert_eq!((world.origin().subjects().len(), world.origin().files().as_str()), (2, ALL_FILES));
}

#[test]
#[ignore = "long"]
fn a_paused_task_is_finished_by_a_fresh_clone_with_no_step_repeated() {
    let world = World::published();
    let first = world.script(HOLD_CARD_TWO).machine("first");
    first.set("evidence", "setup=touch installed");
    first.git(&["switch", "--quiet", "--create", "develop"]);
    first.git(&["push", "--quiet", "origin", "develop"]);
    first.pause_at("card", &["--verify", "test -e installed"]);
    fs::remove_dir_all(first.hub()).unwrap();

    let second = world.machine("second");
    second.loom("status").succeeds().says("state", "paused");
    assert_eq!(second.fabric("list").succeeds().json["pairs"][0]["here"], false);
    second.resume().lands();
    assert_eq!(world.calls(), SOUND_CALLS);
    assert_eq!(world.origin().git(&["ls-tree", "--name-only", "develop"]).replace('\n', " "), ALL_FILES);
    second.assert_replays();
}

#[test]
#[ignore = "long"]
fn a_detached_run_is_paused_only_once_its_claim_is_released() {
    let world = World::published();
    let first = world.script(HOLD_CARD_TWO).machine("first");
    first.run(&["--detach"]).succeeds();
    first.await_hold("card");
    first.loom("pause").succeeds();
    executable(&world.root.join("weft.git/hooks/pre-receive"), "sleep 0.3");
    first.release("card");
    first.await_state("paused");
    first.kill_everything();
    fs::remove_file(world.root.join("weft.git/hooks/pre-receive")).unwrap();
    world.machine("second").resume().lands();
    assert_eq!(world.calls(), SOUND_CALLS);
}

#[test]
#[ignore = "long"]
fn a_killed_machines_task_is_taken_when_its_claim_lapses_or_at_once_on_request() {
    for waits in [true, false] {
        let world = World::published();
        let first = world.script(HOLD_CARD_TWO).machine("first");
        first.set("fabric", if waits { "claim=2s" } else { "claim=1h" });
        let driver = first.run_until("card", &[]);
        first.kill_everything();
        Ran::wait(driver);
        fs::remove_dir_all(first.hub()).unwrap();

        let second = world.machine("second");
        if waits {
            second.await_state("interrupted");
            second.resume().lands();
        } else {
            second.loom("status").succeeds().says("state", "running").says("claimed_by", "first");
            second.resume().fails("busy").says("error", "first").says("hints", "--take-over");
            second.loom("retry").fails("busy");
            take_over(&second).lands();
        }
        assert_eq!(world.calls(), "discuss judge plan judge implement implement implement judge");
        assert_landed_once(&world);
    }
}

#[test]
#[ignore = "long"]
fn a_live_driver_keeps_its_claim_through_a_long_step_and_stops_when_it_is_taken() {
    let world = World::published();
    let first = world.script(HOLD_CARD_TWO).machine("first");
    first.set("fabric", "claim=3s");
    let second = world.machine("second");
    let driver = first.run_until("card", &[]);
    fs::write(first.hub().join(SLUG).join("draft.txt"), "only the first hub has this").unwrap();
    std::thread::sleep(std::time::Duration::from_secs(4));
    second.resume().fails("busy");
    second.loom("pause").fails("busy");
    second.loom("diff").fails("wrong_state").says("hints", "lyx fabric pull");

    take_over(&second).lands();
    Ran::wait(driver).stops(3, "waiting");
    assert!(world.processes().is_empty());
    assert_eq!(first.resume().lands().text("landed"), second.loom("status").text("landed"));
    assert_contains(&first.git(&["log", "--patch", "--glob=refs/lyx/rescue"]), "only the first hub has this");
    assert_landed_once(&world);
}

/// Starts a run, and stops its driver dead while `hook` of its repository runs for the landing.
fn frozen_in(hub: &World, hook: &str, condition: &str) -> Child {
    let hold = format!("touch {0}/hook.reached; until [ -e {0}/hook.go ]; do sleep 0.02; done", hub.root.display());
    hub.hook(hook, &format!("if {condition}; then {hold}; fi"));
    let driver = hub.run_until("hook", &[]);
    signal(&driver, Signal::STOP);
    driver
}

fn wake(hub: &World, driver: Child) -> Ran {
    hub.release("hook");
    signal(&driver, Signal::CONT);
    Ran::wait(driver)
}

const AT_THE_COMMIT: (&str, &str) = ("pre-commit", "pwd | grep _landing");
const AT_THE_PUSH: (&str, &str) = ("pre-push", "grep refs/heads/main");

#[test]
#[ignore = "long"]
fn of_two_hubs_one_lands_even_if_the_other_wakes_later_in_the_middle_of_its_landing() {
    for ((hook, condition), is_removed) in [(AT_THE_COMMIT, false), (AT_THE_PUSH, true)] {
        let world = World::published();
        let first = world.machine("first");
        let second = world.machine("second");
        let driver = frozen_in(&first, hook, condition);
        take_over(&second).lands();
        if is_removed {
            second.fabric("cleanup").succeeds();
        }
        let weft = contents(&world.root.join("weft.git/refs"));
        wake(&first, driver).stops(3, "waiting");
        assert_unchanged(&world.root.join("weft.git/refs"), &weft);
        assert_landed_once(&world);
        first.assert_nothing_landed();
        assert_eq!(world.calls(), SOUND_CALLS);
        if is_removed {
            first.resume().fails("wrong_state").says("error", "another hub has ended");
        }
    }
}

#[test]
fn a_hub_that_has_lost_its_claim_cannot_land_even_with_its_push_under_way_and_the_parent_unmoved() {
    let world = World::published();
    let first = world.machine("first");
    let second = world.machine("second");
    let driver = frozen_in(&first, AT_THE_PUSH.0, AT_THE_PUSH.1);
    second.hook("pre-commit", "if pwd | grep _landing; then touch \"$HOME/second.reached\"; until [ -e \"$HOME/second.go\" ]; do sleep 0.02; done; fi");
    let taker = second.lyx_command(&["run", "--task", SLUG, "--take-over"]).spawn().unwrap();
    second.await_hold("second");

    wake(&first, driver).stops(3, "waiting").says("reason", "second");
    world.origin().assert_nothing_landed();
    second.release("second");
    Ran::wait(taker).lands();
    assert_landed_once(&world);
}

#[test]
fn a_landing_whose_machine_died_after_the_push_is_not_made_again() {
    let world = World::published();
    let first = world.machine("first");
    let hold = "if grep refs/heads/main; then touch \"$HOME/push.reached\"; sleep 600; fi";
    executable(&world.root.join("project.git/hooks/post-receive"), hold);
    let driver = first.run_until("push", &[]);
    first.kill_everything();
    Ran::wait(driver);
    assert_eq!(take_over(&world.machine("second")).lands().text("landed"), world.origin().git(&["rev-parse", "main"]));
    assert_landed_once(&world);
}

#[test]
fn work_done_offline_gives_way_to_the_remotes_and_is_rescued() {
    let world = World::published();
    let first = world.script(HOLD_CARD_TWO).machine("first");
    first.set("fabric", "patience=1ms");
    first.pause_at("card", &[]);
    put(&first.warp().join("offline.txt"), "mine");
    fs::rename(world.root.join("weft.git"), world.root.join("away")).unwrap();
    first.resume().stops(3, "waiting");
    fs::rename(world.root.join("away"), world.root.join("weft.git")).unwrap();
    world.machine("second").resume().lands();

    first.fabric("push").fails("unsaved_work");
    assert_contains(&first.resume().lands().stderr, "is kept as refs/lyx/rescue/");
    assert_contains(&first.git(&["log", "--name-only", "--glob=refs/lyx/rescue"]), "offline.txt");
    assert_landed_once(&world);
}

#[test]
fn two_tasks_that_got_one_name_on_two_machines_are_not_mixed() {
    let world = World::published();
    let first = world.machine("first");
    let second = world.machine("second");
    for hub in [&first, &second] {
        hub.fabric(&format!("add {SLUG}")).succeeds();
        hub.commit_in(&hub.warp(), &sys::fs::name_of(&hub.hub()), "");
    }
    first.fabric("push").succeeds();
    second.lyx_in(&second.warp(), &["fabric", "merge"]).fails("slug_taken").says("hints", "--restore");
    second.fabric(&format!("remove {SLUG} --force")).succeeds();
    second.fabric(&format!("rescued --restore {SLUG} --slug mine")).succeeds();
    second.fabric("merge mine").lands();
    second.fabric(&format!("merge {SLUG}")).lands();
    assert_eq!(world.origin().files(), "check.sh first greeting.txt second");
}

#[test]
#[ignore = "long"]
fn removing_an_unfinished_task_is_local_and_abandoning_it_is_for_every_hub() {
    let world = World::published();
    let first = world.script(HOLD_CARD_TWO).machine("first");
    first.pause_at("card", &[]);
    first.fabric(&format!("remove {SLUG} --force")).succeeds();
    let second = world.machine("second");
    second.fabric(&format!("remove {SLUG}")).fails("wrong_state").says("hints", "abandon");
    second.loom("abandon").succeeds();

    first.fabric("pull").succeeds();
    assert_eq!(first.fabric("list").succeeds().json["pairs"], serde_json::json!([]));
    assert_contains(&world.git_in(&world.root.join("weft.git"), &["for-each-ref"]), "refs/archive/task/add-numbers/");
    first.quick().lands().says("task", SLUG);
}

#[test]
#[ignore = "long"]
fn a_task_that_has_lost_a_race_to_land_goes_before_those_that_come_later() {
    let world = World::published();
    let slow = world.machine("slow");
    let quick = world.machine("quick");
    world.script(r#"on_implement() { touch "$(field task <"$LYX_STEP").txt"; report; }"#);
    let hold = r#"touch "$HOME/$try.reached"; until [ -e "$HOME/$try.go" ]; do sleep 0.02; done"#;
    let name = r#"try=first; [ ! -e "$HOME/first.go" ] || try=second"#;
    slow.hook("pre-commit", &format!("if pwd | grep _landing; then {name}; {hold}; fi"));
    let loser = slow.run_until("first", &QUICK);
    Ran::of(&mut quick.run_command("Winner", &QUICK)).lands();
    slow.release("first");
    slow.await_hold("second");

    let mut later = quick.run_command("Later", &QUICK).spawn().unwrap();
    let tickets = || world.git_in(&world.root.join("weft.git"), &["for-each-ref", "refs/queue"]).lines().count();
    eventually("it to queue, or to land", || tickets() == 2 || later.try_wait().unwrap().is_some());
    slow.release("second");
    Ran::wait(loser).lands();
    Ran::wait(later).lands();
    assert_eq!(world.origin().subjects()[..3], ["Later", INTENT, "Winner"]);
    assert_eq!(tickets(), 0);
}

#[test]
#[cfg(not(feature = "fleet"))]
fn a_build_without_the_fleet_says_how_to_get_it() {
    World::new().typed("fleet run").fails("fleet").says("hints", "--features fleet");
}
