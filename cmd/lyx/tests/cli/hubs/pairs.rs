//! The hub, its pairs, and its config.

use std::fs;

use crate::world::*;

#[test]
fn adopting_builds_a_hub_beside_the_checkout_and_can_be_repeated() {
    let world = World::new();
    world.write(".git/info/exclude", "mine");
    let hub = world.lyx(&["fabric", "adopt"]).succeeds();
    assert_eq!(
        [hub.text("hub"), hub.text("warp")],
        [world.hub(), world.repo.clone()].map(|path| path.display().to_string())
    );
    assert_eq!(world.repo.join("_lyx").canonicalize().unwrap().to_str().unwrap(), hub.text("weft"));
    assert_eq!(world.git(&["status", "--porcelain"]), "");

    world.git(&["clean", "-qfdx"]);
    assert_eq!(world.lyx(&["fabric", "adopt"]).succeeds().json, hub.json);
    assert!(world.repo.join(".lyx").is_dir());
    assert_eq!(text(&world.repo.join(".git/info/exclude")), "mine\n/_lyx\n/.lyx\n");
}

#[test]
fn a_folder_that_lyx_did_not_make_is_not_taken_for_the_hub() {
    let world = World::new();
    put(&world.hub().join("thesis.txt"), "mine");
    assert!(world.lyx(&["fabric", "adopt"]).succeeds().text("hub").ends_with("project-hub-2"));
    assert_eq!(fs::read_dir(world.hub()).unwrap().count(), 1);
}

#[test]
fn commands_work_from_any_subfolder_of_any_worktree() {
    let world = World::new();
    world.commit("src/deep/file.txt", "");
    world.git(&["worktree", "add", "--quiet", "../mine"]);
    world.run(&[]).lands();

    let warp = world.warp();
    for folder in [warp.join("src/deep"), warp.join("_lyx/plan"), warp.join(".lyx/steps"), world.weft()] {
        world.lyx_in(&folder, &["loom", "status"]).lands();
        world.lyx_in(&world.root, &["loom", "status", "-C", folder.to_str().unwrap()]).lands();
    }
    for folder in [
        world.repo.join("src"),
        world.repo.join("_lyx"),
        world.root.join("mine/src"),
        world.hub(),
        world.hub().join("_board/config"),
    ] {
        world.lyx_in(&folder, &["loom", "status"]).fails("no_task").says("hints", SLUG);
        world.lyx_in(&folder, &["--task", SLUG, "loom", "status"]).lands();
    }
}

#[test]
fn a_run_inside_a_new_pair_starts_that_pairs_task() {
    let world = World::new();
    let pair = world.lyx(&["fabric", "add", "mine"]).succeeds();
    let warp = std::path::PathBuf::from(pair.text("warp"));
    world.lyx_in(&warp, &["loom", "status"]).fails("no_task");
    put(&warp.join("begun.txt"), "by hand");
    Ran::of(world.run_command(INTENT, &["--recipe", "quick"]).current_dir(warp)).lands().says("task", "mine");
    assert_eq!(world.files(), "1.txt begun.txt check.sh greeting.txt");
}

#[test]
fn intents_that_share_a_slug_get_tasks_of_their_own_and_the_users_branch_is_left_alone() {
    let world = World::new();
    world.git(&["branch", "lyx/add-numbers-2"]);
    world.quick().lands();
    world.script("work() { echo >2.txt; report; }");
    let second = || Ran::of(&mut world.run_command("Add numbers!", &["--recipe", "quick"])).succeeds().text("task");
    assert_eq!([second(), second()], ["add-numbers-3"; 2]);
    Ran::of(&mut world.run_command("Other", &["--slug", SLUG])).fails("slug_taken");
    world.lyx(&["fabric", "add", "add-numbers-2"]).fails("slug_taken");
    assert_eq!(world.git(&["rev-parse", "lyx/add-numbers-2"]), world.git(&["rev-parse", "main^^"]));
}

#[test]
fn a_failed_add_leaves_nothing_half_made() {
    let world = World::new();
    world.hook("post-checkout", "echo 'lfs is not installed' >&2; exit 2");
    world.lyx(&["fabric", "add", SLUG]).fails("git").says("error", "lfs is not installed");
    assert!(!world.warp().exists() && !world.weft().exists());
    assert_eq!((world.git(&["branch"]).as_str(), world.git(&["worktree", "list"]).lines().count()), ("* main", 1));
    world.hook("post-checkout", "");
    world.lyx(&["fabric", "add", SLUG]).succeeds();
}

#[test]
fn setting_config_keeps_comments_and_takes_all_values_or_none() {
    let world = World::new();
    world.lyx(&["config"]).succeeds();
    world
        .lyx(&["config", "shuttle", "--set", "host=screen"])
        .fails("bad_config")
        .says("error", "use one of: auto, tmux, pty, headless");
    world.lyx(&["config", "shuttle", "--set", "hots=pty"]).fails("bad_config").says("error", "did you mean `host`?");
    world.lyx(&["config", "shutle"]).fails("bad_config").says("error", "did you mean `shuttle`?");
    assert!(!world.hub().exists());

    world.set("shuttle", "attempts=2");
    let file = world.hub().join("_board/config/shuttle.yaml");
    put(&file, "\u{feff}# mine\r\nHOST: Scren # why\r\n");
    world.lyx(&["config", "shuttle", "--set", "model=opus", "--set", "attempts=0"]).fails("bad_config");
    assert!(!text(&file).contains("opus"));
    let beside_a_fault = world.lyx(&["config", "shuttle", "--set", "model=opus"]).succeeds();
    assert!(beside_a_fault.json["modules"]["shuttle"]["fault"].to_string().contains("shuttle.yaml:2: "));
    world.lyx(&["config", "shuttle", "--shared", "--set", "host=headless", "--set", "command=a: b #c=d"]).succeeds();
    assert!(text(&file).starts_with("# mine\nHOST: headless # why\n"));
    let shown = world.lyx(&["config", "shuttle"]).succeeds();
    assert_eq!(shown.json["modules"]["shuttle"]["settings"][2]["value"], "a: b #c=d");
}
