//! `lyx report`.

use crate::world::*;

const NIT: &str = r#"on_judge() {
    printf -- '---\nverdict: APPROVED\nfindings: [{key: k, severity: nit, summary: A comma}]\n---\n' >"$(output verdict)"
}"#;

#[test]
fn it_tells_what_has_landed_and_what_needs_a_person_and_remembers_a_removed_task() {
    let world = World::new();
    assert_contains(&world.typed("report --human").stdout, "Nothing has landed");
    let landed = world.script(NIT).run_client(&[]).lands();
    Ran::of(
        &mut world.script("").client_command("Risky", &["--recipe", "quick", "--risk", "elevated", "--base", "main~"]),
    );
    let cost = world.typed("cost").json["cost"].take();
    let before = contents(&world.hub());

    let report = world.typed("report --since 12h").succeeds();
    assert_eq!(report.table("landed", &["task", "landed"]), format!("{SLUG} {}", landed.text("landed")));
    assert_eq!(report.table("needs", &["slug", "status"]), "risky waiting");
    assert_eq!(
        [&report.json["totals"]["cost"], &report.json["totals"]["agent_steps"]],
        [&cost, &world.calls().split(' ').count().into()]
    );
    for flag in ["--human", "--markdown", "--html"] {
        let text = world.lyx(&["report", flag]).stdout;
        let parts = ["Because they were missing.", "Something.", "A comma", "lyx loom approve --task risky"];
        parts.iter().for_each(|part| assert_contains(&text, part));
    }
    assert_unchanged(&world.hub(), &before);

    let later = world.typed("report --since 0s").succeeds();
    assert_eq!([later.table("landed", &["task"]), later.table("needs", &["slug"])], ["", "risky"]);
    assert_eq!(later.json["totals"]["cost"], 0.0);
    world.fabric("remove add-numbers").succeeds();
    assert_eq!(world.typed("report").json["totals"], report.json["totals"]);
    let own = world.typed("report --task add-numbers").succeeds();
    assert!(own.json["landed"][0]["is_removed"] == true && own.text("needs").is_empty());
    world.typed("report --task other").fails("no_task");
    for since in ["soon", "2999-01-01", ""] {
        assert_eq!(world.lyx(&["report", "--since", since]).says("hints", "12h").code, 2);
    }
}

#[test]
fn the_stats_tell_the_rows_that_bounce_and_the_versions_of_a_stencil_apart_and_count_a_fork_once() {
    let world = World::new();
    let script = r#"on_judge() { if [ "$CALL" = 1 ]; then block first; else approve; fi; }
        on_implement() { work; [ "$CALL" != 1 ] || echo BUG >1.txt; }
        on_round() { echo mended >>1.txt; approve review; report; }"#;
    world.script(script).run_client(&["--recipe", "quick", "--land", "handoff"]).succeeds();
    world.editing("stencil edit implement", r#"echo 'Be brief.' >>"$1""#).succeeds();
    Ran::of(&mut world.client_command("Again", &QUICK)).lands();

    let stats = world.typed("report --stats").succeeds().json;
    let first = &stats["rows"][0];
    assert!(first["row"] == "Webster-Bouncer" && first["visits"] == 3 && first["bounces"] == 1, "{first}");
    let stencils = stats["stencils"].as_array().unwrap();
    let implements = stencils.iter().filter(|it| it["role"] == "implement");
    let mut bounces =
        Vec::from_iter(implements.map(|it| (it["bounces"].as_u64().unwrap(), &it["versions"]["implement"])));
    bounces.sort_by_key(|(count, _)| *count);
    assert!(matches!(bounces[..], [(0, new), (1, old)] if new != old), "{bounces:?}");
    assert_eq!(stencils.iter().map(|it| it["cost"].as_f64().unwrap()).sum::<f64>(), world.typed("cost").json["cost"]);

    world.loom("fork --at Webster-Bouncer").succeeds();
    assert_eq!(world.typed("report --stats").json["stencils"], stats["stencils"]);
    world.typed("loom abandon --task add-numbers-fork").succeeds();
    assert_eq!(world.typed("report").table("abandoned", &["task"]), "add-numbers-fork");
}
