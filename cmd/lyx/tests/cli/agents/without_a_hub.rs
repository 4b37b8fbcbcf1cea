//! The verbs that need no hub, and leave nothing of lyx's in a checkout.

use crate::world::*;

/// Runs from outside the checkout.
fn solo(world: &World, words: &[&str]) -> Ran {
    world.lyx_in(&world.root, &[words, &["--target-dir", "project", "--agent-cmd", &world.agent()]].concat())
}

fn assert_no_trace(world: &World, status: &str) {
    assert_eq!(world.git(&["status", "--porcelain", "--ignored"]), status);
    assert_eq!(world.git(&["for-each-ref", "--format=%(refname)"]), "refs/heads/main");
    let in_git = contents(&world.repo.join(".git")).into_iter();
    assert_eq!(
        in_git
            .filter(|(path, bytes)| (path.display().to_string() + &String::from_utf8_lossy(bytes)).contains("lyx"))
            .count(),
        0
    );
    assert!(!world.hub().exists() && world.processes().is_empty());
}

#[test]
fn one_prompt_gives_its_named_outputs_after_a_complaint_and_keeps_the_users_edits() {
    let world = World::new();
    world.write("greeting.txt", "edited");
    world.script(r#"on_solo() { echo one >"$(output plan)"; [ "$CALL" = 1 ] || echo two >"$(output b.json)"; echo new >new.txt; }"#);
    let done =
        solo(&world, &["shuttle", "run", "Say {{ it }}", "--output", "plan=out/a.md", "--output", "b.json"]).succeeds();
    assert_eq!(text(done.json["outputs"]["plan"].as_str().unwrap().as_ref()), "one\n");
    assert_eq!(text(&world.root.join("b.json")), "two\n");
    assert_contains(&world.prompt("solo-1"), "Say {{ it }}");
    assert_contains(&world.prompt("solo-2"), "b.json: is missing");
    assert_no_trace(&world, " M greeting.txt\n?? new.txt");
}

#[test]
fn a_prompt_that_gets_no_output_fails_and_leaves_the_old_one() {
    let world = World::new();
    put(&world.root.join("old.md"), "old");
    solo(&world, &["shuttle", "run", "Say it", "--output", "old.md"])
        .says("code", "blocked")
        .says("error", "3 attempts");
    assert_eq!(text(&world.root.join("old.md")), "old");
    solo(&world, &["shuttle", "run", "Say it", "--output", "project"]).fails("bad_input");
    solo(&world, &["shuttle", "run", "Say it", "--output", "a/x", "--output", "b/x"]).says("code", "usage");
    assert_eq!(world.calls(), "solo solo solo");
}

const PROFILE: &str = "intent: Greet kindly\ntarget: greeting.txt\nanswer_key: [check.sh]\nrubric: 'No {% rudeness'\n\
                       verify: sh check.sh\nreview: review.md\n";

fn review(world: &World, profile: &str) -> Ran {
    put(&world.root.join("profile.yaml"), profile);
    solo(world, &["burler", "run", "--profile", "profile.yaml"])
}

#[test]
fn a_round_reviews_uncommitted_work_by_its_profile_and_leaves_the_fix_uncommitted() {
    let world = World::new();
    world.write("greeting.txt", "BUG");
    world.script("on_judge() { block rude; }; on_round() { echo kind >greeting.txt; approve review; report; }");
    review(&world, &format!("{PROFILE}fix: no\n")).fails("invalid").says("failure", "BUG").says("fixed", "false");
    review(&world, PROFILE).succeeds().says("verdict", "BLOCKING").says("findings", "rude").says("fixed", "true");
    assert_eq!(world.calls(), "judge judge round");
    for part in ["Greet kindly", "No {% rudeness", "project/greeting.txt", "project/check.sh"] {
        assert_contains(&world.prompt("judge-1"), part);
    }
    assert_contains(&text(&world.root.join("review.md")), "verdict: BLOCKING");
    assert_no_trace(&world, " M greeting.txt");
}

#[test]
fn a_broken_profile_is_refused_with_its_lines_and_a_judge_that_edits_is_reported() {
    let world = World::new();
    review(&world, "target: [gone.txt]\nrubrik: x\njudge: opus@hihg\n")
        .fails("bad_input")
        .says("error", "profile.yaml:1: there is no")
        .says("error", ":2: unknown key `rubrik`")
        .says("error", ":3: `hihg`")
        .says("error", "`intent` is missing");
    review(world.script("on_judge() { echo x >stray.txt; approve; }"), PROFILE)
        .fails("invalid")
        .says("error", "changed");
}

fn run_plan(world: &World) -> Ran {
    solo(world, &["webster", "run", "--plan", "my plan", "--verify", "sh check.sh"])
}

#[test]
fn a_plan_runs_on_a_plain_checkout_and_goes_on_after_a_stop() {
    let world = World::new();
    let write = |name: &str, text: &str| put(&world.root.join("my plan").join(name), text);
    write("00-overview.md", "# Numbers\n\nTwo of them.\n");
    write("01-one.md", "---\ncreate: [1.txt]\n---\n# One\n");
    write("02-two.md", "---\nedit: [2.txt]\n---\n# Two\n");
    run_plan(&world).fails("invalid").says("error", "my plan/02-two.md:2");
    write("02-two.md", "---\ncreate: [2.txt]\n---\n# Two\n");
    world.write("mine.txt", "mine");
    run_plan(&world).fails("unsaved_work").says("error", "mine.txt");
    world.commit("mine.txt", "mine");

    world.script("on_implement() { work; [ $CARD != 2 ] || report stuck; }; on_recover() { report stuck; }");
    run_plan(&world).says("code", "blocked").says("error", "card 2");
    run_plan(world.script("")).succeeds().says("finished_cards", "02-two");
    assert_eq!(world.calls(), "implement implement recover implement");
    assert_eq!(world.subjects()[..3], ["Two", "One", "Write mine.txt"]);
    assert_no_trace(&world, "");
}

#[test]
fn after_a_kill_the_agents_work_is_committed_and_the_users_later_edits_are_not() {
    let world = World::new();
    put(&world.root.join("my plan/00-overview.md"), "# Numbers\n\nOne of them.\n");
    put(&world.root.join("my plan/01-one.md"), "---\ncreate: [1.txt]\n---\n# One\n");
    world.script("on_implement() { work; hold work; }");
    let words = ["webster", "run", "--plan", "../my plan", "--agent-cmd", &world.agent()];
    let mut lyx = world.lyx_command(&words).spawn().unwrap();
    world.await_hold("work");
    lyx.kill().and_then(|()| lyx.wait()).unwrap();
    world.release("work");
    eventually("the agent to end", || world.processes().is_empty());
    std::thread::sleep(std::time::Duration::from_millis(50));

    world.write("mine.txt", "mine");
    assert!(run_plan(&world).fails("unsaved_work").text("error").ends_with("changes: mine.txt"));
    std::fs::remove_file(world.repo.join("mine.txt")).unwrap();
    run_plan(&world).succeeds();
    assert_eq!((world.calls().as_str(), world.files().as_str()), ("implement", "1.txt check.sh greeting.txt"));
}

#[test]
fn an_agent_that_commits_the_users_work_is_reported() {
    let world = World::new();
    world.write("greeting.txt", "edited");
    let done = solo(world.script("on_solo() { git commit -qam Mine; }"), &["shuttle", "run", "Do it"]).succeeds();
    assert_contains(&done.stderr, "HEAD has moved");
}

#[test]
fn one_verb_at_a_time_works_in_a_checkout_and_a_prompts_agent_ends_with_its_caller() {
    let world = World::new();
    world.script("on_solo() { hold work; }");
    let mut lyx = world.lyx_command(&["shuttle", "run", "Do it", "--agent-cmd", &world.agent()]).spawn().unwrap();
    world.await_hold("work");
    review(&world, PROFILE).fails("busy");
    lyx.kill().and_then(|()| lyx.wait()).unwrap();
    eventually("the agent to end", || world.processes().is_empty());
    review(&world, PROFILE).succeeds();
}
