//! Listing a hub, switching its prime, and mending it after moves and deletions.

use std::fs;
use std::path::Path;

use crate::world::*;

const HOLD_CARD_ONE: &str = r#"on_implement() { work; if [ "$CALL" = 1 ]; then hold card; fi; }"#;

/// A paused task with a person's uncommitted file in it, and a submodule.
fn paused() -> World {
    let world = World::new();
    world.add_submodule();
    world.script(HOLD_CARD_ONE).pause_at("card", &["--recipe", "quick", "--verify", "grep one lib/lib.txt"]);
    put(&world.warp().join("mine.txt"), "by hand");
    world
}

/// Reconciles from `folder`, sees that once is enough, and lands the task.
fn mends(world: &World, folder: &Path, options: &str) {
    let before = contents(&world.root);
    let dry = world.fabric_in(folder, &format!("reconcile --dry-run{options}")).succeeds();
    assert_unchanged(&world.root, &before);
    assert!(!dry.results().is_empty());
    world.fabric_in(folder, &format!("reconcile{options}")).succeeds();
    assert_eq!(world.fabric("reconcile").succeeds().results(), "");
    assert_eq!(world.git_in(&world.warp(), &["status", "--porcelain"]), "?? mine.txt");
    world.resume().lands();
    assert_contains(&world.files(), "1.txt check.sh greeting.txt lib mine.txt");
    assert!(!world.git(&["worktree", "list"]).contains("prunable"));
}

#[test]
fn a_moved_hub_is_named_by_its_stale_path_and_mended() {
    for (place, from_the_hub, options) in
        [("renamed", false, ""), ("far/away", true, ""), ("far/away", false, " --hub ../far/away")]
    {
        let world = paused();
        let moved = world.view(world.repo.clone(), world.root.join(place));
        fs::create_dir(world.root.join("far")).unwrap();
        fs::rename(world.hub(), moved.hub()).unwrap();
        world.resume().fails("no_hub").says("error", world.hub().to_str().unwrap()).says("hints", "reconcile");
        moved.lyx_in(&moved.warp(), &["run"]).fails("damaged").says("hints", "reconcile");
        mends(&moved, &if from_the_hub { moved.warp() } else { moved.repo.clone() }, options);
    }
}

#[test]
fn a_worktree_that_was_lost_before_the_hub_moved_comes_back() {
    let world = World::new();
    world.fabric("add lost").succeeds();
    world.commit_in(&world.hub().join("lost"), "mine.txt", "by hand");
    fs::remove_dir_all(world.hub().join("lost")).unwrap();
    let moved = world.view(world.repo.clone(), world.root.join("renamed"));
    fs::rename(world.hub(), moved.hub()).unwrap();
    moved.fabric("reconcile").succeeds();
    assert_eq!(text(&moved.hub().join("lost/mine.txt")), "by hand");
    assert!(!world.git(&["worktree", "list"]).contains("prunable"));
}

#[test]
fn a_renamed_worktree_and_a_deleted_branch_come_back_as_they_were() {
    let world = World::new();
    world.fabric(&format!("add {SLUG}")).succeeds();
    let tip = world.commit_in(&world.warp(), "mine.txt", "committed");
    put(&world.warp().join("mine.txt"), "edited");
    world.git(&["update-ref", "-d", &format!("refs/heads/lyx/{SLUG}")]);
    fs::rename(world.warp(), world.hub().join("renamed")).unwrap();
    world.fabric("reconcile").succeeds();
    assert_eq!(world.git_in(&world.warp(), &["rev-parse", "HEAD"]), tip);
    assert_eq!(text(&world.warp().join("mine.txt")), "edited");
}

#[test]
fn a_moved_checkout_is_named_by_its_stale_path_and_mended() {
    for (from_the_hub, hub) in [(false, "project-hub"), (true, "project-hub"), (false, "renamed-hub")] {
        let world = paused();
        let moved = world.view(world.root.join("renamed"), world.root.join(hub));
        fs::rename(&world.repo, &moved.repo).unwrap();
        moved.resume().fails("damaged").says("error", world.repo.to_str().unwrap()).says("hints", "reconcile");
        fs::rename(world.hub(), moved.hub()).unwrap();
        mends(&moved, &if from_the_hub { moved.hub() } else { moved.repo.clone() }, "");
    }
}

#[test]
fn a_copy_of_a_hub_does_not_take_the_repository_from_the_original() {
    let world = paused();
    assert!(world.command("cp", &world.root, &["-RP", "project-hub", "copy"]).status().unwrap().success());
    world.fabric_in(&world.root.join("copy"), "reconcile").fails("damaged");
    assert_eq!(world.fabric("reconcile").succeeds().results(), "");
}

#[test]
fn every_part_of_the_layout_comes_back() {
    let world = paused();
    let hub = world.hub();
    for folder in ["_board", "_portals", "_launchers", "_scratch", "project-weft", "add-numbers-weft/steps"] {
        fs::remove_dir_all(hub.join(folder)).unwrap();
    }
    for file in [".git/lyx/hub.json", ".git/info/exclude", "_lyx"].map(|file| world.repo.join(file)).into_iter().chain(
        ["add-numbers/.git", "add-numbers/.lyx", "_weft.git/refs/heads/task/add-numbers", ".gitignore"]
            .map(|file| hub.join(file)),
    ) {
        fs::remove_file(file).unwrap();
    }
    world.write("_lyx/mine.md", "where the link was");
    mends(&world, &world.repo, "");
    assert_eq!(text(&hub.join("_rescued/1/_lyx/mine.md")), "where the link was");
    assert_contains(&text(&hub.join("_portals/add-numbers/status.json")), "done");
    Ran::of(&mut world.command(hub.join("_launchers/add-numbers/run"), &world.root, &[])).lands();
    assert_eq!(world.calls(), "implement judge");
}

#[test]
fn a_deleted_weft_repository_is_made_again_from_its_checkouts() {
    let world = paused();
    world.set("shuttle", "attempts=7");
    fs::remove_dir_all(world.hub().join("_weft.git")).unwrap();
    world.resume().fails("damaged").says("hints", "reconcile");
    mends(&world, &world.repo, "");
    assert_contains(&text(&world.hub().join("_board/config/shuttle.yaml")), "attempts: 7");
    assert_eq!(world.calls(), "implement judge");
}

#[test]
fn a_folder_that_git_no_longer_knows_is_moved_aside_whole() {
    let world = paused();
    fs::remove_dir_all(world.repo.join(".git/worktrees")).unwrap();
    world.resume().stops(1, "failed").says("hints", "reconcile");
    assert_contains(&world.fabric("list").succeeds().stdout, "git does not know its folder");
    world.fabric("reconcile").succeeds();
    assert_eq!(text(&world.hub().join("_rescued/1/add-numbers/mine.txt")), "by hand");
    assert_contains(&world.fabric("rescued").succeeds().stdout, "_rescued/1/add-numbers");
    world.resume().lands();
}

#[test]
fn checkout_takes_the_prime_and_its_weft_to_a_branch_and_back() {
    let world = World::published();
    world.git(&["push", "--quiet", "origin", "main:feature/x"]);
    world.fabric("adopt").succeeds();
    let notes = world.repo.join("_lyx/notes.md");
    put(&notes, "on main");
    world.fabric("checkout feature/x").succeeds();
    put(&notes, "on the feature");
    let sides = world.fabric("status").succeeds().json["sides"].clone();
    assert_eq!(
        [&sides["warp"]["branch"], &sides["weft"]["branch"], &sides["weft"]["changes"][0]],
        ["feature/x", "branch/feature%2Fx", "notes.md"]
    );

    world.fabric("checkout main").succeeds();
    assert_eq!(text(&notes), "on main");
    world.git(&["switch", "--quiet", "feature/x"]);
    world.fabric("status").succeeds().says("drift", "not wired");
    assert_eq!(world.fabric("reconcile").succeeds().results(), "prime done");
    assert_eq!(text(&notes), "on the feature");
}

#[test]
fn a_checkout_that_fails_changes_neither_side() {
    let world = World::published();
    world.git(&["switch", "--quiet", "--create", "other"]);
    world.commit("greeting.txt", "other");
    world.git(&["push", "--quiet", "origin", "other:theirs"]);
    world.git(&["switch", "--quiet", "main"]);
    world.fabric("add mine").succeeds();
    let state = || {
        (
            world.fabric("status").succeeds().json["sides"].clone(),
            world.git(&["branch"]),
            text(&world.repo.join(".git/config")),
        )
    };

    world.write("greeting.txt", "my edit");
    let before = state();
    for (branch, code) in
        [("other", "git"), ("theirs", "git"), ("lyx/mine", "git"), ("nowhere", "bad_base"), ("main~1", "bad_base")]
    {
        world.fabric(&format!("checkout {branch}")).fails(code);
        assert_eq!(state(), before, "{branch}");
    }
    world.git(&["checkout", "--quiet", "."]);
    let before = state();
    world.hook("post-checkout", "echo 'no, thanks'; exit 1");
    world.fabric("checkout other").fails("git").says("error", "no, thanks");
    assert_eq!(state(), before);
    world.fabric("checkout main --task mine").fails("wrong_state");
}

#[test]
fn list_and_status_show_every_task_and_both_sides_and_write_nothing() {
    let world = paused();
    world.fabric("add spare").succeeds();
    put(&world.weft().join("notes.md"), "");
    let before = contents(&world.root);
    let pairs = world.fabric("list").succeeds().json["pairs"].clone();
    assert_eq!(
        [&pairs[0]["task"], &pairs[0]["state"], &pairs[1]["task"], &pairs[1]["parent"]],
        [SLUG, "paused", "spare", "main"]
    );
    let sides = world.fabric_in(&world.warp(), "status").succeeds().says("task", SLUG).json["sides"].clone();
    assert_eq!([&sides["warp"]["changes"][0], &sides["weft"]["changes"][0]], ["mine.txt", "notes.md"]);
    world.fabric_in(&world.warp(), "diff --json").succeeds();
    assert_unchanged(&world.root, &before);
}
