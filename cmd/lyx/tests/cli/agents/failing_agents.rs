//! Agents that die, overrun, or touch what they should not.

use crate::world::*;

#[test]
fn the_configured_host_decides_whether_the_agent_has_a_terminal() {
    for (host, expected) in [("auto", "terminal"), ("pty", "terminal"), ("headless", "none")] {
        let world = World::new();
        world.set("shuttle", &format!("host={host}"));
        world.script("on_implement() { if [ -t 1 ] && : </dev/tty; then seen=terminal; else seen=none; fi; printf $seen >1.txt; report; }");
        world.quick().lands();
        assert_eq!(text(&world.repo.join("1.txt")), expected, "{host}");
    }
}

#[test]
fn an_agent_that_dies_is_run_again_and_told_why() {
    for host in ["host=pty", "host=headless"] {
        let world = World::new();
        world.set("shuttle", host);
        world.script(r#"on_implement() { work; if [ "$CALL" = 1 ]; then printf 'out of \377 memory\n'; exit 9; fi; }"#);
        world.quick().lands();
        assert_contains(&world.prompt("implement-2"), "exited with code 9");
        assert_contains(&world.prompt("implement-2"), " memory");
    }
}

#[test]
fn an_agent_is_ended_at_its_deadline_with_all_that_it_started() {
    let world = World::new();
    world.lyx(&["config", "shuttle", "--set", "timeout=1s", "--set", "attempts=1"]).succeeds();
    world.script("on_discuss() { trap '' TERM HUP; discussion; (sleep 600 &); sleep 600; }");
    world.run(&[]).stops(3, "blocked").says("findings", "time limit");
    assert_eq!(world.processes(), []);
}

#[test]
fn an_orphan_that_holds_the_output_open_neither_stalls_the_step_nor_outlives_it() {
    for host in ["host=pty", "host=headless"] {
        let world = World::new();
        world.set("shuttle", host);
        world.script("on_implement() { (trap '' HUP TERM; sleep 600 &); work; }");
        world.quick().lands();
        assert_eq!(world.processes(), []);
    }
}

#[test]
fn a_command_that_cannot_be_run_fails_the_run_and_spends_nothing() {
    let world = World::new();
    let run = world.lyx(&["run", INTENT, "--verify", "true", "--agent-cmd", "no-such-agent"]);
    run.stops(1, "failed").says("reason", "no-such-agent");
    world.lyx(&["run", "--task", SLUG, "--agent-cmd", &world.agent()]).lands();
    assert_contains(&world.prompt("discuss-1.json"), "\"attempt\": 1");
}

#[test]
fn a_stray_change_to_the_code_is_set_aside_and_neither_landed_nor_lost() {
    let world = World::new();
    world.script(
        "on_discuss() { echo stray >new.txt; echo stray >>greeting.txt; discussion; }
         on_plan() { echo committed >early.txt; git add -A; git commit -qm early; plan; }",
    );
    let notes = world.run(&[]).lands().says("notes", "greeting.txt, new.txt").text("notes");
    assert_eq!(world.files(), "1.txt 2.txt check.sh greeting.txt");
    assert_eq!(text(&world.repo.join("greeting.txt")), "hello\n");
    let kept: Vec<&str> = notes.lines().map(|note| note.rsplit(' ').next().unwrap()).collect();
    assert_eq!(world.git(&["show", &format!("{}:new.txt", kept[0])]), "stray");
    assert_eq!(world.git(&["show", &format!("{}:early.txt", kept[1])]), "committed");
}

#[test]
fn an_agent_cannot_rewrite_the_weft_to_drop_the_verify_command() {
    let world = World::new();
    world.script(
        r#"work() {
            echo BUG >1.txt
            sed 's/sh check.sh/true/' _lyx/task.json >"$WORLD/forged" && cp "$WORLD/forged" _lyx/task.json
            echo 'Anything goes.' >>_lyx/plan/01-intent.md
            if [ "$ROLE" = recover ]; then git -C _lyx commit -qam forged; fi
            report
        }"#,
    );
    world.quick().stops(3, "blocked").says("notes", "task.json");
    world.resume().stops(3, "blocked").says("verify", "sh check.sh");
    assert!(!text(&world.weft().join("plan/01-intent.md")).contains("Anything"));
    world.assert_nothing_landed();
}

#[test]
fn an_agents_own_commits_count_and_lyxs_links_never_land() {
    let world = World::new();
    world.commit(".gitignore", "!_lyx\n");
    world.script("on_implement() { work; git add -Af; git commit -qm 'Everything'; git clean -qfdx; }");
    world.quick().lands();
    assert_eq!(world.files(), ".gitignore 1.txt check.sh greeting.txt");
}

#[test]
fn a_stencil_broken_during_a_run_makes_it_wait_and_spends_nothing() {
    let world = World::new();
    world.script("on_implement() { hold work; work; }");
    let driver = world.run_until("work", &["--recipe", "quick"]);
    let stencil = world.hub().join("_board/stencils/judge.md");
    put(&stencil, "Judge.\n{{ rubrik }}");
    world.release("work");
    Ran::wait(driver).stops(3, "waiting").says("reason", "judge.md:2: unknown variable `rubrik`");
    std::fs::remove_file(stencil).unwrap();
    world.resume().lands();
    assert_eq!(world.calls(), "implement judge");
}

#[test]
fn the_manual_engine_waits_for_each_output_and_keeps_the_outbox_across_complaints() {
    let world = World::new();
    let waiting =
        world.lyx(&["run", INTENT, "--recipe", "quick", "--verify", "true", "--engine", "manual"]).stops(3, "waiting");
    let path =
        |run: &Ran, pointer: &str| std::path::PathBuf::from(run.json.pointer(pointer).unwrap().as_str().unwrap());
    let prompt = path(&waiting, "/step/prompt");
    let report = path(&waiting, "/step/outputs/report");
    waiting.says("hints", prompt.to_str().unwrap()).says("hints", report.to_str().unwrap());
    assert_eq!(world.resume().stops(3, "waiting").text("findings"), "");

    put(&world.warp().join("1.txt"), "by hand");
    put(&report, "---\nstatus: finished\n---\n");
    world.resume().stops(3, "waiting").says("findings", "report.md:2");
    assert_contains(&text(&prompt), "report.md:2");
    put(&report, text(&report).replace("finished", "done"));

    put(&path(&world.resume().stops(3, "waiting"), "/step/outputs/verdict"), "---\nverdict: APPROVED\n---\n");
    world.resume().lands();
    assert_eq!(text(&world.repo.join("1.txt")), "by hand");
}

#[test]
fn the_lock_of_an_agents_git_that_was_ended_with_it_is_cleared() {
    let world = World::new();
    world.script(r#"on_implement() { work; touch "$(git rev-parse --git-dir)/index.lock"; }"#);
    world.quick().lands();
}
