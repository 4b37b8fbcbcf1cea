//! The user's git setup must not change the result.

use crate::world::*;

#[test]
fn the_users_git_config_and_environment_change_nothing() {
    let world = World::new();
    let config = "[merge]\nff = only\nautoStash = true\nverifySignatures = true\n[core]\nautocrlf = true\n[commit]\ncleanup = strip\n\
                  [status]\nshowUntrackedFiles = no\n[diff]\nnoprefix = true\nexternal = false\n[color]\nui = always\n\
                  [branch]\nautoSetupMerge = always\n[user]\nuseConfigOnly = true\n";
    world.script(r#"on_judge() { if [ "$CALL" = 3 ]; then hold judge; fi; approve; }"#);
    let mut command = world.run_command(INTENT, &["--verify", "true"]);
    let identity = text(&world.root.join(".gitconfig"));
    put(&world.root.join(".gitconfig"), config);
    let driver =
        command.env("GIT_DIR", "/nowhere").env("GIT_INDEX_FILE", "/nowhere").env("LANGUAGE", "de").spawn().unwrap();

    world.await_hold("judge");
    put(&world.root.join(".gitconfig"), identity);
    world.commit("other.txt", "theirs");
    put(&world.root.join(".gitconfig"), config);
    world.release("judge");
    Ran::wait(driver).lands();
    assert_eq!(world.files(), "1.txt 2.txt check.sh greeting.txt other.txt");
    assert!(!text(&world.repo.join(".git/config")).contains("lyx"));
}

#[test]
fn a_sha256_repository_lands() {
    let world = World::named("project", &["--object-format=sha256"]);
    assert_eq!(world.quick().lands().text("landed").len(), 64);
}

#[test]
fn a_sparse_checkout_keeps_the_files_that_it_leaves_out() {
    let world = World::new();
    world.commit("far/away.txt", "");
    world.git(&["sparse-checkout", "set", "near"]);
    world.quick().lands();
    assert_eq!(world.files(), "1.txt check.sh far/away.txt greeting.txt");
}

#[test]
fn a_copy_of_an_adopted_repository_gets_a_hub_of_its_own() {
    let world = World::new();
    world.lyx(&["fabric", "adopt"]).succeeds();
    assert!(world.command("cp", &world.root, &["-RP", "project", "copy"]).status().unwrap().success());
    Ran::of(world.run_command(INTENT, &["--recipe", "quick"]).current_dir(world.root.join("copy")))
        .lands()
        .says("warp", "copy-hub");
    world.assert_nothing_landed();
}

#[test]
fn a_moved_hub_or_checkout_is_named_with_its_stale_path() {
    let world = World::new();
    world.lyx(&["fabric", "adopt"]).succeeds();
    let elsewhere = world.root.join("elsewhere");
    std::fs::rename(world.hub(), &elsewhere).unwrap();
    world.run(&[]).fails("no_hub").says("error", world.hub().to_str().unwrap());
    std::fs::rename(&elsewhere, world.hub()).unwrap();
    std::fs::rename(&world.repo, &elsewhere).unwrap();
    world.lyx_in(&elsewhere, &["run", INTENT]).fails("damaged").says("error", world.repo.to_str().unwrap());
}
