//! Editing a prompt as one edits code: checked, compared, merged, and tried against a past run.

use crate::world::*;

fn state_of(world: &World, name: &str) -> String {
    let list = world.typed("stencil list").succeeds().table("stencils", &["name", "state"]);
    list.split(", ").find_map(|line| line.strip_prefix(&format!("{name} "))).unwrap().to_owned()
}

fn edit(world: &World, name: &str, old: &str, new: &str) {
    let path = world.board(&format!("stencils/{name}.md"));
    assert_contains(&text(&path), old);
    put(&path, text(&path).replace(old, new));
}

/// As if an older lyx, in whose stencil `new` was `old`, had made the hub.
fn age(world: &World, name: &str, new: &str, old: &str) {
    world.fabric("adopt").succeeds();
    edit(world, name, new, old);
    edit(world, &format!(".shipped/{name}"), new, old);
}

#[test]
fn an_edit_during_a_live_run_reaches_its_next_step_and_each_step_records_its_version() {
    let world = World::new();
    let driver = world.script("afterwards() { [ $ROLE != implement ] || hold work; }").run_until("work", &QUICK);
    let broken = world.editing("stencil edit judge", "echo '{{ intnet }}' >\"$1\"").fails("bad_stencil");
    broken.says("error", "judge.md:1: unknown variable `intnet`");
    world.typed("stencil validate").fails("invalid").says("faults", "judge.md");
    world.typed("stencil validate plan").succeeds();
    world.release("work");
    Ran::wait(driver).stops(3, "waiting").says("reason", "judge.md:1");
    assert_eq!(world.calls(), "implement");

    world.editing("stencil edit house --new", "echo 'Mind the tabs.' >\"$1\"").succeeds();
    world.editing("stencil edit judge", "echo 'Judge {{ task }}. {% include \"house\" %}' >\"$1\"").succeeds();
    world.resume().lands();
    assert!(world.prompt("judge-1").starts_with("Judge add-numbers. Mind the tabs."));
    assert_eq!([state_of(&world, "judge"), state_of(&world, "house")], ["edited", "own"]);
    let versions = &world.loom("show code-review-1-judge").json["step"]["attempts"][0]["versions"];
    let listed = world.typed("stencil list").table("stencils", &["name", "version"]);
    for name in ["judge", "house", "step"] {
        assert_contains(&listed, &format!("{name} {}", versions[name].as_str().unwrap()));
    }
}

#[test]
fn a_stencil_is_shown_with_its_blanks_or_rendered_for_a_task() {
    let world = World::new();
    assert_contains(&world.typed("stencil show judge").stdout, "{% include rubric %}");
    world.quick_with("--until Webster-Bouncer").stops(4, "paused");
    let shown = |name: &str| world.typed(&format!("stencil show {name} --task {SLUG}")).stdout;
    assert_eq!(shown("implement"), world.prompt("implement-1"));
    assert!(shown("judge").contains("## Rubric: the change") && shown("judge").contains(INTENT));
    assert!(shown("format-report").starts_with("## The report's format") && shown("format-report").contains("too_big"));
    world.typed("stencil show jugde").fails("bad_stencil").says("error", "did you mean `judge`");
}

#[test]
fn a_stencil_is_tried_against_a_past_run_and_the_task_is_not_touched() {
    let world = World::new();
    world.script(
        r#"is_strict() { grep -q strict "$WORLD/prompts/$ROLE-$CALL"; }
        on_judge() { if is_strict; then grep -q 'card 1' "$(input diff)" && block terse; else approve; fi; }
        on_implement() { test -f "$(input plan)/00-overview.md" && test ! -e 1.txt; if is_strict; then echo a >other.txt; fi; work; }"#,
    );
    world.quick().lands();
    for name in ["rubric-code", "conventions"] {
        world.editing(&format!("stencil edit {name}"), "echo 'Be strict.' >>\"$1\"").succeeds();
    }
    let hub = contents(&world.hub());
    let project = contents(&world.repo);
    let tried =
        |words: &str| world.typed(&format!("stencil try {words} --task {SLUG}")).succeeds().json["steps"].clone();

    let dry = tried("rubric-code --dry-run");
    let changed = dry[0]["prompt_diff"].as_str().unwrap().lines().skip(2).filter(|line| line.starts_with(['+', '-']));
    assert_eq!((changed.collect::<Vec<_>>(), world.calls().as_str()), (vec!["+Be strict."; 2], "implement judge"));

    let judged = &tried("rubric-code")[0];
    assert_eq!([&judged["old"]["verdict"], &judged["new"]["verdict"]], ["APPROVED", "BLOCKING"]);
    assert_contains(judged["new"]["findings"][0].as_str().unwrap(), "terse");
    assert_ne!(judged["old_version"], judged["new_version"]);
    let implemented = &tried("conventions --step card-01-1-implement")[0];
    assert_eq!(
        ["old", "new"].map(|side| implemented[side]["change"].as_str().unwrap().contains("other.txt")),
        [false, true]
    );

    world.script("on_judge() { echo nonsense >\"$(output verdict)\"; }");
    let shown = world.typed(&format!("stencil try judge --task {SLUG} --human")).stdout;
    assert!(shown.lines().any(|line| line.contains("yes") && line.contains("no: verdict.md:1")), "{shown}");
    world.typed(&format!("stencil try plan --task {SLUG}")).fails("wrong_state");
    assert_unchanged(&world.hub(), &hub);
    assert_unchanged(&world.repo, &project);
}

#[test]
fn a_step_that_mended_a_document_or_resolved_a_conflict_is_tried_with_what_it_had_then() {
    let world = World::new();
    world.script(
        r#"on_judge() { if [ $CALL = 1 ]; then block vague; else approve; fi; }
        on_round() { echo More. >>"$(output discussion)"; approve review; report; }
        on_resolve() { grep -q '<<<<<<<' 1.txt; echo both >1.txt; report; }"#,
    );
    world.run(&["--until", "Publish"]).stops(4, "paused");
    world.commit("1.txt", "theirs\n");
    world.resume().lands();
    for name in ["round", "resolve"] {
        let tried = &world.typed(&format!("stencil try {name} --task {SLUG}")).succeeds().json["steps"][0];
        assert!(tried["new"]["valid"] == true && tried["old"] == tried["new"], "{tried:#}");
    }
}

#[test]
fn a_shipped_update_is_shown_and_merged_with_the_edits() {
    let world = World::new();
    age(&world, "plan", "You are planning", "You plan");
    age(&world, "judge", "You are the judge", "You judge");
    edit(&world, "judge", "## What blocks", "## What stops it");
    assert_eq!(["plan", "judge", "round"].map(|it| state_of(&world, it)), ["behind", "edited-and-behind", "unchanged"]);
    let updates = world.typed("stencil diff").stdout;
    let all = world.typed("stencil diff --all").stdout;
    assert!(
        updates.contains("+You are the judge") && !updates.contains("stops it") && all.contains("+## What stops it")
    );
    assert_contains(&world.quick_with("--until Batchifier").stderr, "lyx stencil sync");

    assert_eq!(world.typed("stencil sync --dry-run").succeeds().results(), "plan planned, judge planned");
    assert_eq!(world.typed("stencil sync").succeeds().results(), "plan done, judge done");
    let judge = text(&world.board("stencils/judge.md"));
    assert!(judge.starts_with("You are the judge") && judge.contains("## What stops it"));
    assert_eq!(["plan", "judge"].map(|it| state_of(&world, it)), ["unchanged", "edited"]);
}

#[test]
fn a_conflicting_update_waits_in_a_draft_and_loses_no_edit_from_before_or_meanwhile() {
    let world = World::new();
    age(&world, "judge", "You are the judge", "You judge");
    edit(&world, "judge", "You judge", "You sternly judge");
    let mine = text(&world.board("stencils/judge.md"));
    world.typed("stencil sync").fails("conflict").says("hints", "lyx stencil edit judge");
    world.typed("stencil sync").fails("conflict").says("error", "still has conflict markers");
    assert_eq!(text(&world.board("stencils/judge.md")), mine);
    world.typed("stencil validate").succeeds();

    edit(&world, "judge", "## What blocks", "## Meanwhile");
    let settle = "sed -i '/^<<<<<<</,/^=======/d; /^>>>>>>>/d; s/You are the judge/You are the stern judge/' \"$1\"";
    world.editing("stencil edit judge", settle).succeeds();
    let judge = text(&world.board("stencils/judge.md"));
    assert!(judge.starts_with("You are the stern judge") && judge.contains("## Meanwhile"), "{judge}");
    assert!(state_of(&world, "judge") == "edited" && !world.board("stencils/judge.md.merge").exists());

    age(&world, "plan", "You are planning", "You plan");
    edit(&world, "plan", "You plan", "You draw up");
    world.typed("stencil sync --keep-mine").succeeds();
    assert!(text(&world.board("stencils/plan.md")).starts_with("You draw up") && state_of(&world, "plan") == "edited");
}

#[test]
fn an_edit_is_promoted_to_a_source_checkout_and_outlives_a_reset() {
    let world = World::new();
    let source = World::new();
    world.fabric("adopt").succeeds();
    source.write("stencils/plan.md", &format!("{}Newer.\n", text(&world.board("stencils/plan.md"))));
    edit(&world, "plan", "You are planning", "You draw up");
    let promote = || world.typed(&format!("stencil promote plan --into {}", source.repo.display()));
    promote().fails("bad_input");
    source.write("stencils/lib.rs", "");
    promote().succeeds();
    let promoted = text(&source.repo.join("stencils/plan.md"));
    assert!(promoted.starts_with("You draw up") && promoted.ends_with("Newer.\n"));

    let kept = shell_words::split(&world.typed("stencil reset plan").succeeds().text("kept")).unwrap();
    assert!(world.git(&Vec::from_iter(kept.iter().skip(1).map(String::as_str))).starts_with("You draw up"));
    assert_eq!(state_of(&world, "plan"), "unchanged");
}
