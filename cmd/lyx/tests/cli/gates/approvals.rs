//! An approval is of one change, by one person, for one landing.

use crate::world::*;

fn awaiting(script: &str) -> World {
    let world = World::new();
    world.script(script).quick_with("--risk elevated").awaits_approval();
    world
}

fn approve_as(world: &World, address: &str) -> Ran {
    Ran::of(world.lyx_command(&["loom", "approve", "--task", SLUG]).env("GIT_COMMITTER_EMAIL", address))
}

#[test]
fn an_approval_names_its_approver_and_the_tree_and_lets_that_land() {
    let world = awaiting("");
    let tree = world.git_in(&world.warp(), &["rev-parse", "HEAD^{tree}"]);
    world.loom("approve --tree 0000000").fails("wrong_state").says("error", &tree);
    let approved = world.loom(&format!("approve --tree {tree}")).succeeds();
    let proof = &approved.json["obligations"][2]["evidence"][0];
    assert!(proof["by"] == "Test <test@example.com>" && proof["subject"].as_str().unwrap().ends_with(&tree));
    world.assert_nothing_landed();

    world.resume().lands();
    assert_eq!(world.git(&["rev-parse", "main^{tree}"]), tree);
    assert_contains(&world.message(), "approved by Test <test@example.com>");
}

#[test]
fn a_commit_after_the_approval_voids_it_even_if_it_changes_nothing() {
    let world = awaiting("");
    world.loom("approve").succeeds();
    world.commit_in(&world.warp(), "more.txt", "more");
    assert_eq!(world.loom("status").owed(), "tests? review? approval?");
    world.resume().awaits_approval();

    world.loom("approve").succeeds();
    world.git_in(&world.warp(), &["commit", "--quiet", "--allow-empty", "--message", "Nothing"]);
    world.resume().awaits_approval().says("findings", "a commit was made after the approval");
    world.assert_nothing_landed();
    world.loom("approve").succeeds();
    world.resume().lands();
    world.assert_replays();
}

#[test]
fn an_approval_is_used_once() {
    let world = World::new();
    world.quick_with("--risk elevated --land handoff").awaits_approval();
    world.loom("approve").succeeds();
    world.resume().succeeds();

    world.loom("fork --at Finalize --slug copy --land merge").succeeds();
    world.lyx(&["run", "--task", "copy"]).awaits_approval().says("findings", "serves only once");
    world.loom("rewind --to Finalize").succeeds();
    world.lyx(&["run", "--task", SLUG, "--land", "merge"]).awaits_approval().says("findings", "serves only once");
    world.assert_nothing_landed();
}

#[test]
fn an_approval_expires_by_its_own_term_or_the_hubs() {
    let world = awaiting("");
    world.loom("approve --expires 1ms").succeeds();
    world.resume().awaits_approval().says("findings", "expired");
    world.loom("approve --expires 1h").succeeds();
    world.set("approval", "expires=1ms");
    world.resume().awaits_approval().says("findings", "expired");
    world.set("approval", "expires=1h");
    world.resume().lands();
}

#[test]
fn a_clean_merge_keeps_an_approval_only_if_the_change_is_the_same_and_passes() {
    let script = "on_implement() { echo task >>greeting.txt; work; }\non_recover() { mv 1.txt one.txt; report; }";
    let after = |file: &str, content: &str| {
        let world = awaiting(script);
        world.loom("approve").succeeds();
        world.commit(file, content);
        (world.resume(), world.calls())
    };
    let (run, calls) = after("other.txt", "theirs");
    assert_eq!((run.lands().owed().as_str(), calls.as_str()), ("tests review approval", "implement judge"));
    // The parent has made half of the change, so the other half would land alone.
    let (run, calls) = after("1.txt", "card 1\n");
    assert_eq!((run.awaits_approval().text("row").as_str(), calls.as_str()), ("Finalize", "implement judge judge"));
    let (run, calls) = after("check.sh", "test ! -e 1.txt");
    assert_eq!(
        (run.awaits_approval().text("row").as_str(), calls.as_str()),
        ("Finalize", "implement judge recover judge")
    );
}

#[test]
fn only_a_listed_person_other_than_the_owner_approves_and_a_merge_by_hand_is_no_way_round() {
    let world = awaiting("");
    world.loom("approve").succeeds();
    world
        .lyx(&[
            "config",
            "approval",
            "--set",
            "approvers=test@example.com, Lead@example.com",
            "--set",
            "independent=yes",
        ])
        .succeeds();
    world.resume().awaits_approval().says("findings", "owns the task");
    world.loom("approve").fails("not_allowed").says("error", "owns the task");
    approve_as(&world, "guest@example.com").fails("not_allowed").says("error", "not among the approvers");

    world.fabric(&format!("merge {SLUG}")).waits().says("reason", "needs an approval");
    world.assert_nothing_landed();
    approve_as(&world, "lead@example.com").succeeds();
    world.fabric(&format!("merge --continue --task {SLUG}")).lands();
}

#[test]
fn an_unsigned_approval_does_not_count_where_a_signed_one_is_required() {
    let world = awaiting("");
    world.loom("approve").succeeds();
    world.set("approval", "signed=true");
    world.resume().awaits_approval().says("findings", "not signed");
    world.loom("approve").fails("git");
}

#[test]
fn a_rejection_goes_back_as_a_finding_and_voids_the_approval() {
    let world = awaiting("on_round() { echo spelt >1.txt; approve review; report done 'Spelt it out.'; }");
    world.loom("approve").succeeds();
    world.lyx(&["loom", "reject", "Spell the {{ number }} out", "--task", SLUG]).succeeds().says("reason", "rejected");
    world.resume().awaits_approval().says("findings", "Spelt it out.");
    assert_eq!(world.calls(), "implement judge round judge");
    for call in ["round-1", "judge-2"] {
        assert_contains(&world.prompt(call), "has rejected the change: Spell the {{ number }} out");
    }
    world.loom("approve").succeeds();
    world.resume().lands();
    assert_eq!(text(&world.repo.join("1.txt")), "spelt\n");
    world.assert_replays();
}

#[test]
fn a_rejection_is_mended_also_if_the_menders_last_attempt_only_writes_its_report() {
    let world = World::new();
    world.script("on_round() { echo mended >1.txt; [ $CALL = 1 ] || { approve review; report; }; }");
    world.quick_with("--until Finalize").stops(4, "paused");
    world.loom("reject No").succeeds();
    world.resume().lands();
    assert_eq!(world.calls(), "implement judge round round judge");
}

#[test]
fn a_rejected_change_does_not_land_as_it_was_whatever_its_risk() {
    let world = World::new();
    world.quick_with("--until Webster").stops(4, "paused");
    world.loom("reject No").fails("wrong_state").says("hints", "loom amend");
    world.quick_with("--until Finalize").stops(4, "paused");
    world.loom("reject No").succeeds();
    world.resume().awaits_approval().says("reason", "has rejected it, and no agent has mended that");
    assert_eq!(world.calls(), "implement judge round");

    world.commit_in(&world.warp(), "more.txt", "more");
    world.resume().awaits_approval();
    world.loom("rewind --to Publish").succeeds();
    world.resume().awaits_approval();
    world.fabric(&format!("merge {SLUG}")).waits().says("reason", "has rejected it");
    world.assert_nothing_landed();
    world.loom("approve").succeeds();
    world.fabric(&format!("merge --continue --task {SLUG}")).lands();
    world.assert_replays();
}

#[test]
fn a_rejection_that_is_mended_needs_no_approval() {
    let world = World::new();
    world.script("on_round() { echo spelt >1.txt; approve review; report; }");
    world.quick_with("--until Finalize").stops(4, "paused");
    world.loom("reject No").succeeds();
    assert_eq!(world.resume().lands().owed(), "tests review");
}

#[test]
fn a_clean_merge_by_hand_keeps_an_approval_whichever_comes_first() {
    for order in [["approve", "merge"], ["merge", "approve"]] {
        let world = awaiting("");
        world.commit("other.txt", "theirs");
        for verb in order {
            if verb == "merge" { world.fabric(&format!("merge-in --task {SLUG}")) } else { world.loom(verb) }
                .succeeds();
        }
        assert_eq!(world.loom("status").owed(), "tests? review approval");
        world.resume().lands();
        assert_eq!(world.calls(), "implement judge");
        world.assert_replays();
    }
}

#[test]
fn whoever_forks_a_task_owns_the_fork_too() {
    let world = awaiting("");
    world.set("approval", "independent=true");
    world.loom("approve").fails("not_allowed");
    let as_lead = |words: &str| {
        Ran::of(world.lyx_command(&words.split(' ').collect::<Vec<_>>()).env("GIT_COMMITTER_EMAIL", "lead@example.com"))
    };
    as_lead(&format!("loom fork --at Publish --slug copy --task {SLUG}")).succeeds();
    as_lead("loom approve --task copy").fails("not_allowed").says("error", "owns the task");
}
