//! Rewinding, forking, amending and abandoning.

use rustix::process::Signal;

use crate::world::*;

const HOLD_LAST_JUDGE: &str = r#"on_judge() { approve; if [ "$CALL" = 3 ]; then hold judge; fi; }"#;

#[test]
#[ignore = "long"]
fn rewinding_to_a_step_takes_both_sides_back_and_saves_what_it_leaves() {
    let world = World::new();
    world.script(HOLD_LAST_JUDGE).pause_at("judge", &[]);
    put(&world.warp().join("mine.txt"), "uncommitted");

    let rewound =
        world.loom("rewind --to card-02-1-implement").succeeds().says("row", "Webster").says("state", "paused");
    assert_eq!(rewound.text("finished_cards"), "01-one");
    assert_eq!(world.git_in(&world.warp(), &["status", "--porcelain"]), "");
    assert!(world.warp().join("1.txt").exists() && !world.warp().join("2.txt").exists());
    assert!(!world.weft().join("steps/card-02-1-implement").exists());
    let left = |side: &str, file: &str| format!("{}:{file}", rewound.json["left"][side].as_str().unwrap());
    assert_eq!(
        [world.git(&["show", &left("code", "2.txt")]), world.git(&["show", &left("code", "mine.txt")])],
        ["card 2", "uncommitted"]
    );
    assert_contains(&world.git_in(&world.weft(), &["show", &left("record", "status.json")]), "Publish");

    world.script("on_implement() { echo again >2.txt; report; }").resume().lands();
    assert_eq!(world.calls(), format!("{SOUND_CALLS} implement judge"));
    assert_eq!(text(&world.repo.join("2.txt")), "again\n");
    world.assert_replays();
    world.loom("rewind --to Webster").fails("wrong_state").says("hints", "lyx loom fork");
}

#[test]
#[ignore = "long"]
fn rewinding_twice_stays_on_the_stretch_that_counts_and_keeps_the_latest_flags() {
    let world = World::new();
    world.script(HOLD_LAST_JUDGE).pause_at("judge", &[]);
    world.loom("rewind --to plan-write").succeeds().says("row", "Plan-Write");
    assert!(!world.weft().join("plan").exists());
    world.loom("rewind --to Webster").fails("bad_input");

    world.script("on_plan() { overview; card 01-second 'create: 1.txt'; }");
    world.lyx(&["run", "--task", SLUG, "--land", "handoff", "--verify", "true"]).succeeds();
    world.loom("rewind --to Webster").succeeds().says("verify", "true");
    assert!(world.weft().join("plan/01-second.md").exists() && !world.warp().join("1.txt").exists());
    assert!(world.resume().succeeds().json["handoff"].is_string());
    world.assert_replays();
}

#[test]
fn rewinding_ends_an_agent_that_outlived_its_driver_and_is_refused_while_one_drives() {
    let world = World::new();
    let driver = world.script(HOLD_LAST_JUDGE).run_until("judge", &[]);
    world.loom("rewind --to Webster").fails("busy");
    signal(&driver, Signal::KILL);
    Ran::wait(driver);
    world.loom("rewind --to Webster").succeeds();
    assert_eq!(world.processes(), []);
    world.resume().lands();
}

#[test]
fn a_fork_goes_on_from_a_point_and_hands_off_by_default() {
    let world = World::new();
    world.script(HOLD_LAST_JUDGE).pause_at("judge", &[]);
    let record = world.git_in(&world.weft(), &["rev-parse", "HEAD"]);
    let fork = world.loom("fork --at card-02-1-implement").succeeds().text("task");
    assert_eq!(fork, "add-numbers-fork");

    world.script("on_implement() { echo other >2.txt; report; }");
    world.lyx(&["run", "--task", &fork]).succeeds().says("hints", "git merge lyx/add-numbers-fork");
    assert_eq!(world.calls(), format!("{SOUND_CALLS} implement judge"));
    assert_eq!(world.git(&["show", "lyx/add-numbers-fork:2.txt", "lyx/add-numbers-fork:1.txt"]), "other\ncard 1");
    assert_eq!(world.lyx(&["loom", "replay", "--task", &fork]).succeeds().json["identical"], true);
    world.assert_nothing_landed();

    assert_eq!(world.git_in(&world.weft(), &["rev-parse", "HEAD"]), record);
    world.loom("fork --at Publish --slug add-numbers-fork").fails("slug_taken");
    world.resume().lands();
}

#[test]
#[ignore = "long"]
fn an_amendment_goes_back_to_the_plan_and_finished_cards_stay_finished() {
    let world = World::new();
    world.script(&format!("{HOLD_LAST_JUDGE}\non_plan() {{ if [ $CALL = 1 ]; then plan; else overview; card 03-three 'create: 3.txt'; fi; }}"));
    world.pause_at("judge", &[]);
    world
        .lyx(&["loom", "amend", "And a three.", "--task", SLUG])
        .succeeds()
        .says("row", "Plan-Write")
        .says("intent", "And a three.");

    world.run(&[]).lands();
    assert_eq!(world.calls(), format!("{SOUND_CALLS} plan judge implement judge"));
    assert_contains(&world.prompt("plan-2"), "Add numbers\n\nAdded later: And a three.");
    assert_contains(&world.prompt("judge-5"), "And a three.");
    assert_eq!(world.files(), "1.txt 2.txt 3.txt check.sh greeting.txt");
    world.assert_replays();
    world.loom("amend More").fails("wrong_state");
}

#[test]
fn an_amendment_to_a_running_quick_task_becomes_its_next_card() {
    let world = World::new();
    let driver = world.script("on_implement() { work; hold work; }").run_until("work", &["--recipe", "quick"]);
    world.loom("amend Another").succeeds().says("state", "running");
    world.release("work");
    Ran::wait(driver).lands().says("finished_cards", "01-intent\n02-amendment");
    assert_eq!(world.calls(), "implement implement judge");
    world.assert_replays();
}

#[test]
fn abandoning_saves_the_work_and_the_record_and_lands_nothing() {
    let world = World::new();
    world.script(HOLD_LAST_JUDGE).pause_at("judge", &[]);
    put(&world.warp().join("mine.txt"), "uncommitted");
    let abandoned = world.loom("abandon").succeeds();

    let rescued = abandoned.text("rescued");
    assert_eq!(
        world.git(&["ls-tree", "--name-only", rescued.lines().last().unwrap()]),
        "1.txt\n2.txt\ncheck.sh\ngreeting.txt\nmine.txt"
    );
    let status =
        world.git_in(&world.hub().join("_board"), &["show", &format!("{}:status.json", abandoned.text("archived"))]);
    assert_contains(&status, "abandoned");
    world.resume().fails("no_task");
    world.assert_nothing_landed();
}

#[test]
fn a_fork_can_be_rewound_to_before_the_point_where_it_was_made() {
    let world = World::new();
    world.run(&["--land", "handoff"]).succeeds();
    world.loom("fork --at Webster-Bouncer --slug fork --land merge").succeeds();
    let rewind = |to| world.lyx(&["loom", "rewind", "--task", "fork", "--to", to]).succeeds();
    assert_eq!(rewind("card-02-1-implement").says("row", "Webster").text("finished_cards"), "01-one");
    rewind("Plan-Write").says("row", "Plan-Write");
    world.lyx(&["run", "--task", "fork"]).lands();
    assert_eq!(world.calls(), format!("{SOUND_CALLS} plan judge implement implement judge"));
}

#[test]
fn an_amendment_during_the_landing_commit_still_counts() {
    let world = World::new();
    let hold = format!("touch {0}/hook.reached; until [ -e {0}/hook.go ]; do sleep 0.02; done", world.root.display());
    world.hook("pre-commit", &format!("case $PWD in *_landing*) {hold} ;; esac"));
    let driver = world.run_until("hook", &["--recipe", "quick"]);
    world.loom("amend Another").succeeds();
    world.release("hook");
    Ran::wait(driver).lands();
    assert_eq!((world.files().as_str(), world.subjects().len()), ("1.txt 2.txt check.sh greeting.txt", 2));
}

#[test]
#[ignore = "long"]
fn under_the_manual_engine_edits_and_drafts_are_the_persons() {
    let world = World::new();
    let answer = |run: Ran, output: &str, content: &str| {
        put(run.stops(3, "waiting").json["step"]["outputs"][output].as_str().unwrap().as_ref(), content);
    };
    answer(world.run(&["--recipe", "quick", "--engine", "manual"]), "report", "a draft");
    let left = world.loom("rewind --to Webster").succeeds().json["left"]["record"].as_str().unwrap().to_owned();
    assert_eq!(
        world.git_in(&world.weft(), &["show", &format!("{left}:steps/card-01-1-implement/1/outbox/report.md")]),
        "a draft"
    );

    answer(world.resume(), "report", "---\nstatus: done\n---\n");
    put(&world.warp().join("1.txt"), "first");
    answer(world.resume(), "verdict", "---\nverdict: APPROVED\n---\n");
    put(&world.warp().join("1.txt"), "second thoughts");
    answer(world.resume(), "verdict", "---\nverdict: APPROVED\n---\n");
    world.resume().lands();
    assert_eq!(text(&world.repo.join("1.txt")), "second thoughts");
    world.assert_replays();
}
