//! Batches that run side by side.

use std::process::Child;

use rustix::process::Signal;

use crate::world::{Ran, SLUG, World, assert_contains, eventually, put, signal, text};

/// Cards 1 to 3 need nothing, and 4 needs 2. Each writes down the numbered files that it sees.
const FOUR_CARDS: &str = r#"
on_plan() {
    overview
    for number in 1 2 3; do card 0$number-card "create: [$number.txt]"; done
    card 04-card 'create: [4.txt]
after: [2]'
}
work() {
    seen=$(ls | grep '^[0-9]' | tr '\n' ' ')
    echo "$CARD $(basename "$PWD")" >>"$WORLD/worked"
    echo "saw $seen" >"$CARD.txt"
    report
}
"#;
const HELD: &str = "on_implement() { hold card-$CARD; work; }";

fn world_with(script: &str) -> World {
    let world = World::new();
    world.script(&format!("{FOUR_CARDS}{script}"));
    world
}

/// Returns when the agents of the cards 1 to 3 are all at work.
fn start_three(world: &World) -> Child {
    let driver = world.run_until("card-1", &["--lanes", "3"]);
    world.await_hold("card-2");
    world.await_hold("card-3");
    driver
}

fn release(world: &World, cards: &[u32]) {
    cards.iter().for_each(|card| world.release(&format!("card-{card}")));
}

/// The cards, once for each time that an agent has worked on them.
fn worked(world: &World) -> String {
    let mut cards = Vec::from_iter(text(&world.root.join("worked")).lines().filter_map(|line| line.chars().next()));
    cards.sort_unstable();
    String::from_iter(cards)
}

fn lane(world: &World, number: u32) -> std::path::PathBuf {
    world.hub().join(format!("_lanes/{SLUG}.{number}"))
}

#[track_caller]
fn assert_all_landed(world: &World) {
    assert_eq!(world.files(), "1.txt 2.txt 3.txt 4.txt check.sh greeting.txt");
    let seen = [1, 2, 3, 4].map(|card| world.git(&["show", &format!("main:{card}.txt")]));
    assert_eq!(seen, ["saw", "saw", "saw", "saw 2.txt"]);
}

#[test]
fn a_lane_starts_from_exactly_what_it_needs_and_lanes_join_in_card_order() {
    let world = world_with(HELD);
    let driver = start_three(&world);
    let status = world.loom("status").succeeds();
    assert_eq!(status.json["lanes"][2]["step"]["id"], "card-03-1-implement");
    assert_eq!(status.json["step"]["id"], "card-01-1-implement");
    assert_eq!(world.typed("reed list").json["agents"][1]["lane"], 2);
    world.typed("reed interrupt").fails("bad_input").says("hints", "--lane N");

    // Card 4 needs only card 2, so it does not wait for card 1, and gets a worktree that is warm.
    put(&world.repo.join(".git/info/exclude"), text(&world.repo.join(".git/info/exclude")) + "cache\n");
    put(&lane(&world, 2).join("cache"), "built");
    release(&world, &[2]);
    world.await_hold("card-4");
    assert_eq!(text(&lane(&world, 2).join("cache")), "built");
    release(&world, &[4, 3, 1]);

    let ran = Ran::wait(driver).lands();
    assert_all_landed(&world);
    assert_eq!(ran.text("notes"), "");
    assert_contains(&text(&world.root.join("worked")), &format!("4 {SLUG}.2"));
    let subjects = world.git_in(&world.warp(), &["log", "--format=%s", "--reverse", "-4"]);
    assert_eq!(subjects, "Card 01-card\nCard 02-card\nCard 03-card\nCard 04-card");
    assert!(!lane(&world, 1).exists() && !world.git(&["branch"]).contains("_lane"));
    world.assert_replays();

    world.fabric(&format!("remove {SLUG}")).succeeds();
    assert_eq!(world.git(&["for-each-ref", "refs/lyx"]), "");
}

#[test]
fn a_lane_that_collides_is_redone_on_the_joined_result_with_those_that_built_on_it() {
    let world = world_with(
        r#"on_implement() {
            hold card-$CARD
            case $CARD in 1 | 2) echo "card $CARD" >>greeting.txt ;; esac
            work
        }"#,
    );
    let driver = start_three(&world);
    release(&world, &[2, 3]);
    world.await_hold("card-4");
    std::fs::remove_file(world.root.join("card-4.reached")).unwrap();
    release(&world, &[1]);
    world.await_hold("card-4");
    release(&world, &[4]);

    Ran::wait(driver).lands().says("notes", "card 2 collided in its lane (greeting.txt)");
    assert_eq!(world.git(&["show", "main:greeting.txt"]), "hello\ncard 1\ncard 2");
    assert_eq!(world.git(&["show", "main:2.txt"]), "saw 1.txt");
    assert_eq!(worked(&world), "12234");
    assert_contains(&world.loom("show card-02-2-implement").stdout, "they have changed greeting.txt too");
    world.assert_replays();
}

#[test]
fn what_builds_on_a_redone_card_starts_from_all_that_that_was_done_on() {
    let world = world_with(r#"on_implement() { case $CARD$ROUND in 11 | 2?) echo $CARD.txt >>listed ;; esac; work; }"#);
    world.run(&["--lanes", "3", "--verify", "[ ! -e listed ] || cat $(cat listed)"]).lands();
    assert_eq!(world.git(&["show", "main:listed"]), "1.txt\n2.txt");
    assert_eq!(world.git(&["show", "main:4.txt"]), "saw 1.txt 2.txt");
}

#[test]
fn what_only_a_lanes_last_batch_had_git_ignore_does_not_land() {
    let world = world_with(
        r#"on_implement() {
            case $CARD in
            1) echo out >.gitignore && mkdir out && touch out/built ;;
            2) hold card-2 ;;
            3) touch "$WORLD/card-2.go" ;;
            esac
            work
        }"#,
    );
    world.run(&["--lanes", "2"]).lands();
    assert_contains(&text(&world.root.join("worked")), &format!("3 {SLUG}.1"));
    assert_eq!(world.files(), ".gitignore 1.txt 2.txt 3.txt 4.txt check.sh greeting.txt");
}

#[test]
fn work_that_a_hook_refuses_in_a_lane_can_be_got_back_by_the_command_that_is_named() {
    let world = world_with(r#"work() { echo "card $CARD" >$CARD.txt; report; }"#);
    world.hook("pre-commit", "! grep 'card 2' *.txt");
    world.set("shuttle", "attempts=1");
    let findings = world.run(&["--lanes", "2"]).stops(3, "blocked").text("findings");
    world.git_in(&world.warp(), &Vec::from_iter(findings.split_once("to get it: git ").unwrap().1.split(' ')));
    assert_eq!(text(&world.warp().join("2.txt")), "card 2\n");
}

#[test]
fn a_card_that_breaks_the_set_up_is_mended_by_an_agent() {
    let world =
        world_with(r#"on_implement() { case $CARD$ROUND in 31) touch broken ;; *) rm -f broken ;; esac; work; }"#);
    world.set("evidence", "setup=test ! -e broken");
    world.run(&["--lanes", "3"]).lands();
    assert_eq!((worked(&world), world.files().contains("broken")), ("12344".to_owned(), false));
    world.assert_replays();
}

#[test]
fn what_passes_apart_and_fails_together_goes_back_to_an_agent() {
    let world = world_with(r#"on_implement() { work; [ "$ROUND" = 1 ] || touch glue; }"#);
    world.run(&["--lanes", "4", "--verify", "[ ! -e 1.txt ] || [ ! -e 3.txt ] || [ -e glue ]"]).lands();
    assert_eq!(worked(&world), "12344");
    world.assert_replays();
}

#[test]
fn checks_run_side_by_side_and_each_lane_is_set_up() {
    let world = world_with("");
    world.set("evidence", "setup=touch installed");
    // It passes in a lane only once the checks of two lanes have begun.
    let meet = r#"test -e installed || exit 1
        case $PWD in *_lanes*) touch "$HOME/checking-${PWD##*.}" ;; *) exit 0 ;; esac
        until [ -e "$HOME/checking-1" ] && [ -e "$HOME/checking-2" ]; do sleep 0.02; done"#;
    world.set("evidence", "timeout=60s");
    world.run(&["--lanes", "2", "--verify", meet]).lands();
    assert_all_landed(&world);
    assert_eq!(worked(&world), "1234");
}

#[test]
fn a_pause_lets_every_lane_end_its_step_and_a_persons_edit_meanwhile_is_kept() {
    let world = world_with(HELD);
    let driver = start_three(&world);
    world.loom("pause").succeeds();
    release(&world, &[1, 2, 3, 4]);
    Ran::wait(driver).stops(4, "paused");
    assert_eq!(worked(&world), "123");
    world.typed(&format!("webster begin-batch --task {SLUG}")).says("error", "lanes");

    put(&world.warp().join("greeting.txt"), "mine\n");
    world.resume().lands();
    assert_eq!((worked(&world), world.git(&["show", "main:greeting.txt"])), ("1234".to_owned(), "mine".to_owned()));
    world.assert_replays();
}

#[test]
fn a_stop_ends_every_lanes_agent_and_the_run_goes_on_in_one_lane() {
    let world = world_with(HELD);
    let driver = start_three(&world);
    world.typed("reed stop").succeeds();
    Ran::wait(driver).stops(4, "paused");

    release(&world, &[1, 2, 3, 4]);
    world.lyx(&["run", "--task", SLUG, "--lanes", "1"]).lands();
    assert_eq!(worked(&world), "1234");
    world.assert_replays();
}

#[test]
fn the_agents_of_a_killed_driver_are_adopted_and_a_deleted_lane_costs_only_its_own_step() {
    let world = world_with("on_implement() { work; hold card-$CARD; }");
    let driver = start_three(&world);
    signal(&driver, Signal::KILL);
    Ran::wait(driver);
    world.fabric(&format!("remove {SLUG} --force")).fails("busy");
    std::fs::remove_dir_all(lane(&world, 3)).unwrap();

    let driver = world.lyx_command(&["run", "--task", SLUG]).spawn().unwrap();
    eventually("the step in the deleted lane to be withdrawn", || {
        world.loom("status").json["lanes"][2]["step"]["live"] != true
    });
    release(&world, &[1, 2, 3, 4]);
    Ran::wait(driver).lands();
    assert_all_landed(&world);
    assert_eq!(worked(&world), "12334");
    world.assert_replays();
}

#[test]
#[ignore = "long"]
fn the_caps_count_the_agents_of_all_lanes_together() {
    let world = world_with(HELD);
    // Four attempts come before the first card.
    world.set("caps", "steps=6");
    let driver = world.run_until("card-2", &["--lanes", "3"]);
    release(&world, &[1, 2]);
    Ran::wait(driver).stops(3, "waiting").says("reason", "6 agent attempts");
    assert!(!world.root.join("card-3.reached").exists());

    // Alone, neither of the two that are left would be ended so soon, nor would it count as stopped.
    world.set("caps", "steps=60");
    world.set("caps", "time=4s");
    world.loom("retry").succeeds();
    world.resume().stops(3, "waiting").says("reason", "minutes, which is its cap");
    assert_eq!(world.loom("show card-03-1-implement").json["step"]["attempts"][0]["result"]["ending"], "stopped");

    world.set("caps", "time=1h");
    release(&world, &[3, 4]);
    world.resume().lands();
    assert_all_landed(&world);
    world.assert_replays();
}

#[test]
fn a_stuck_card_waits_in_the_tasks_worktree_while_the_others_are_finished() {
    let world = world_with(
        r#"on_implement() { work; [ "$CARD" != 2 ] || report stuck; }
        on_recover() { report stuck; }"#,
    );
    world.run(&["--lanes", "2"]).stops(3, "blocked").says("reason", "card 2 is not finished");
    assert_eq!(worked(&world), "123");
    world.fabric(&format!("remove {SLUG}")).fails("unsaved_work");

    assert_eq!(text(&world.warp().join("2.txt")), "saw \n");
    put(&world.warp().join("2.txt"), "mine\n");
    world.resume().lands();
    let landed = [2, 3, 4].map(|card| world.git(&["show", &format!("main:{card}.txt")]));
    assert_eq!(landed, ["mine", "saw", "saw 1.txt 2.txt"]);
    assert_eq!(worked(&world), "1234");
    world.assert_replays();
}

#[test]
#[ignore = "long"]
fn a_new_plan_keeps_the_lanes_work_on_the_cards_that_it_leaves_alone() {
    let world = world_with(
        r#"on_implement() { if [ "$CARD $ROUND" = "1 1" ]; then report too_big; else work; fi; }
        afterwards() { [ "$ROLE $CALL" != "plan 2" ] || echo 'Do it otherwise.' >>"$(output plan)/02-card.md"; }"#,
    );
    world.run(&["--lanes", "4"]).lands().says("notes", "a lane's work on card 2").says("notes", "on card 4");
    assert_eq!(worked(&world), "122344");
    world.assert_replays();
}

#[test]
#[ignore = "long"]
fn a_rewind_and_a_fork_go_back_to_a_step_in_a_lane() {
    let world = world_with("");
    world.run(&["--lanes", "3", "--land", "handoff"]).succeeds();
    let tree = |branch: &str| world.git(&["rev-parse", &format!("{branch}^{{tree}}")]);
    let first = tree(&format!("lyx/{SLUG}"));

    world.loom("fork --at card-03-1-implement --slug again").succeeds();
    world.typed("run --task again").succeeds();
    assert_eq!(tree("lyx/again"), first);

    world.loom("rewind --to card-04-1-implement").succeeds();
    world.lyx(&["run", "--task", SLUG, "--land", "merge"]).lands();
    assert_all_landed(&world);
    world.assert_replays();
}

#[test]
#[ignore = "long"]
fn another_machine_goes_on_with_the_work_that_was_not_joined_yet() {
    let origin = World::published();
    origin.script(&format!("{FOUR_CARDS}{HELD}"));
    let one = origin.machine("one");
    let driver = start_three(&one);
    release(&one, &[2]);
    one.await_hold("card-4");
    release(&one, &[3]);
    eventually("card 3 to leave its lane", || one.loom("status").json["lanes"][2].is_null());
    one.typed("reed stop").succeeds();
    Ran::wait(driver).stops(4, "paused");

    let two = origin.machine("two");
    release(&two, &[1, 4]);
    two.resume().lands();
    assert_all_landed(&origin.origin());
    assert_eq!(worked(&two), "1234");
    two.assert_replays();
}

/// A plan of seven cards, whose agents take random times, and some of which also add to a file outside their cards.
fn random_script(seed: u64, lanes: u64) -> String {
    let mut plan = fastrand::Rng::with_seed(seed);
    let mut timing = fastrand::Rng::with_seed(seed * 100 + lanes);
    let mut cards = String::new();
    let mut work = String::new();
    for card in 1..=7 {
        let needs = Vec::from_iter((1..card).filter(|_| plan.u8(..4) == 0).map(|need| need.to_string()));
        cards += &format!("card 0{card}-card 'create: [{card}.txt]\nafter: [{}]'\n", needs.join(", "));
        let read = String::from_iter(needs.iter().map(|need| format!(" {need}.txt")));
        let stray = if plan.u8(..3) == 0 { format!("echo {card} >>shared-{}", plan.u8(..2)) } else { ":".to_owned() };
        let pause = timing.u8(..4);
        work += &format!("{card}) sleep 0.{pause}; (cat /dev/null{read}; echo {card}) >{card}.txt; {stray} ;;\n");
    }
    format!("on_plan() {{ overview\n{cards}}}\non_implement() {{ case $CARD in\n{work}esac; report; }}")
}

fn assert_same_tree_in_any_number_of_lanes(seed: u64) {
    let trees = [1, 2, 4].map(|lanes| {
        let world = World::new();
        world.script(&random_script(seed, lanes)).run(&["--lanes", &lanes.to_string()]).lands();
        if lanes == 4 {
            world.assert_replays();
        }
        world.git(&["ls-tree", "-r", "main"])
    });
    assert!(trees[0].contains("7.txt") && trees.iter().all(|tree| *tree == trees[0]), "seed {seed}: {trees:#?}");
}

#[test]
#[ignore = "long"]
fn a_random_plan_lands_the_same_tree_in_one_two_and_four_lanes() {
    assert_same_tree_in_any_number_of_lanes(1);
}

#[test]
#[ignore = "long"]
fn many_random_plans_land_the_same_tree_in_one_two_and_four_lanes() {
    (2..10).for_each(assert_same_tree_in_any_number_of_lanes);
}
