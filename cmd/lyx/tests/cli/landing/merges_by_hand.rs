//! Merges by hand.

use crate::world::*;

/// A pair without a run, whose greeting and second file both conflict with main's.
fn in_conflict() -> World {
    let world = World::new();
    world.fabric(&format!("add {SLUG}")).succeeds();
    for (folder, content) in [(world.warp(), "ours\n"), (world.repo.clone(), "theirs\n")] {
        put(&folder.join("sub/second.txt"), content);
        world.commit_in(&folder, "greeting.txt", content);
    }
    world
}

fn in_the_pair(world: &World, words: &str) -> Ran {
    world.fabric_in(&world.warp(), words)
}

fn resolve(world: &World) {
    ["greeting.txt", "sub/second.txt"].iter().for_each(|file| put(&world.warp().join(file), "both\n"));
    in_the_pair(world, "merge-stage greeting.txt").succeeds().says("conflicts", "sub/second.txt");
    world.fabric_in(&world.warp().join("sub"), "merge-stage second.txt").succeeds();
}

#[test]
fn merge_in_takes_a_branch_into_the_task_and_leaves_the_parent() {
    let world = World::new();
    world.fabric(&format!("add {SLUG}")).succeeds();
    world.commit("theirs.txt", "");
    put(&world.warp().join("mine.txt"), "");
    in_the_pair(&world, "merge-in").fails("unsaved_work").says("hints", "lyx fabric commit -m");
    in_the_pair(&world, "commit -m Mine").succeeds();
    in_the_pair(&world, "merge-in nowhere").fails("bad_base");
    let head = in_the_pair(&world, "merge-in").succeeds().text("head");
    assert_eq!(in_the_pair(&world, "merge-in main").succeeds().text("head"), head);
    assert!(world.warp().join("theirs.txt").exists());
    world.assert_nothing_landed();

    world.fabric(&format!("merge {SLUG}")).lands();
    assert_eq!(
        (world.subjects()[0].as_str(), world.files().as_str()),
        ("Mine", "check.sh greeting.txt mine.txt theirs.txt")
    );
    assert_eq!(world.calls(), "");
    world.assert_replays();
}

#[test]
fn conflicts_are_staged_one_by_one_and_never_with_their_markers() {
    let world = in_conflict();
    in_the_pair(&world, "merge --continue").fails("wrong_state");
    in_the_pair(&world, "merge-in").fails("conflict").says("conflicts", "greeting.txt\nsub/second.txt");
    in_the_pair(&world, "merge-in").fails("wrong_state").says("hints", "--abort");
    in_the_pair(&world, "merge-stage greeting.txt").fails("conflict").says("error", "greeting.txt:1");
    in_the_pair(&world, "merge-stage ../elsewhere").fails("bad_input");
    in_the_pair(&world, "merge-stage greting.txt").fails("bad_input");
    in_the_pair(&world, "merge --continue").fails("conflict");
    resolve(&world);

    put(&world.warp().join("greeting.txt"), "<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n");
    world.git_in(&world.warp(), &["add", "--all"]);
    in_the_pair(&world, "merge --continue").fails("conflict");
    put(&world.warp().join("greeting.txt"), "both\n");
    in_the_pair(&world, "merge --continue").succeeds();
    assert_eq!(world.git_in(&world.warp(), &["log", "-1", "--format=%s", "--merges"]), "Merge branch 'main'");
    world.assert_nothing_landed();
}

#[test]
fn a_landing_by_hand_waits_at_a_conflict_and_at_a_failing_check_and_then_lands() {
    let world = in_conflict();
    let words = ["fabric", "merge", SLUG, "-m", "Greet both\n\nWhy not.", "--verify", "grep fixed greeting.txt"];
    world.lyx(&words).waits().says("findings", "greeting.txt is in conflict");
    world.resume().fails("wrong_state").says("hints", "merge --continue");
    resolve(&world);
    in_the_pair(&world, "merge --continue").waits().says("findings", "grep fixed");
    world.assert_nothing_landed();

    put(&world.warp().join("greeting.txt"), "fixed\n");
    in_the_pair(&world, "merge --continue").lands();
    assert_eq!(world.git(&["log", "-1", "--format=%B"]), "Greet both\n\nWhy not.");
    assert_eq!(text(&world.repo.join("greeting.txt")), "fixed\n");
    assert_eq!(world.fabric("cleanup").succeeds().results(), format!("{SLUG} done"));
}

#[test]
fn abort_goes_back_to_before_the_merge_and_saves_what_was_resolved() {
    for verb in ["merge-in", "merge"] {
        let world = in_conflict();
        let head = world.git_in(&world.warp(), &["rev-parse", "HEAD"]);
        assert_ne!(in_the_pair(&world, verb).code, 0);
        put(&world.warp().join("greeting.txt"), "half done");
        let rescued = in_the_pair(&world, "merge --abort").succeeds().says("head", &head).text("rescued");
        assert_eq!(world.git(&["show", &format!("{rescued}:greeting.txt")]), "half done");
        assert_eq!(world.git_in(&world.warp(), &["status", "--porcelain"]), "");
        world.loom("status").fails("no_task");
        in_the_pair(&world, "merge --abort").fails("wrong_state");
    }
}

#[test]
#[ignore = "long"]
fn a_stopped_run_can_be_landed_by_hand_or_go_on_after_that_is_given_up() {
    for lands_by_hand in [true, false] {
        let world = World::new();
        world.script(r#"on_implement() { work; if [ "$CALL" = 1 ]; then hold card; fi; }"#).pause_at("card", &[]);
        world.commit("other.txt", "BUG");
        in_the_pair(&world, "merge").waits().says("findings", "BUG");
        world.commit("other.txt", "");
        if lands_by_hand {
            in_the_pair(&world, "merge --continue").lands();
            assert_eq!(
                (world.subjects()[0].as_str(), world.files().as_str()),
                ("Add two numbers", "1.txt check.sh greeting.txt other.txt")
            );
        } else {
            in_the_pair(&world, "merge --abort").succeeds();
            world.resume().lands();
            assert_eq!(world.calls(), SOUND_CALLS);
        }
        world.assert_replays();
    }
}

#[test]
fn a_conflict_that_blocked_a_run_is_resolved_with_the_same_verbs() {
    let world = World::new();
    world.set("landing", "mends=1");
    let driver = world.script("on_judge() { hold judge; approve; }").run_until("judge", &QUICK);
    world.commit("1.txt", "theirs\n");
    world.release("judge");
    Ran::wait(driver).stops(3, "blocked");
    put(&world.warp().join("1.txt"), "both\n");
    in_the_pair(&world, "merge-stage 1.txt").succeeds();
    in_the_pair(&world, "merge --continue").succeeds();
    world.resume().lands();
    assert_eq!(
        (world.calls().as_str(), text(&world.repo.join("1.txt")).as_str()),
        ("implement judge resolve judge", "both\n")
    );
}

#[test]
fn a_handoff_is_landed_by_hand() {
    let world = World::new();
    world.run(&["--recipe", "quick", "--land", "handoff"]).succeeds();
    world.commit("other.txt", "");
    let landed = world.fabric(&format!("merge lyx/{SLUG}")).lands().text("landed");
    assert_eq!(world.fabric(&format!("merge {SLUG}")).lands().text("landed"), landed);
    assert_eq!(world.files(), "1.txt check.sh greeting.txt other.txt");
    world.assert_replays();
}

#[test]
fn an_ignored_file_is_saved_before_a_merge_writes_over_it() {
    let world = World::new();
    world.commit(".gitignore", ".env\n");
    world.fabric(&format!("add {SLUG}")).succeeds();
    put(&world.warp().join(".env"), "precious");
    world.write(".gitignore", "");
    world.commit(".env", "theirs");
    in_the_pair(&world, "merge-in").succeeds();
    assert_eq!(text(&world.warp().join(".env")), "theirs");
    assert_eq!(text(&world.hub().join(format!("_rescued/1/{SLUG}/.env"))), "precious");
}

#[test]
fn a_landing_by_hand_needs_a_change_takes_a_new_verify_command_and_happens_once() {
    let world = World::new();
    world.fabric(&format!("add {SLUG}")).succeeds();
    in_the_pair(&world, "merge").fails("wrong_state").says("error", "no changes");
    world.commit_in(&world.warp(), "first.txt", "");
    in_the_pair(&world, "merge -m First --verify false").waits();
    in_the_pair(&world, "merge --verify true").lands();
    assert_eq!(world.subjects()[0], "First");
    world.assert_replays();

    world.commit_in(&world.warp(), "later.txt", "");
    in_the_pair(&world, "merge").fails("wrong_state").says("hints", &format!("merge-in lyx/{SLUG} --task NAME"));
    for words in ["add more", &format!("merge-in lyx/{SLUG} --task more"), "merge more"] {
        world.fabric(words).succeeds();
    }
    assert_eq!(world.files(), "check.sh first.txt greeting.txt later.txt");
}
