//! Tests of reading recipes, which need the real engines.

use std::path::Path;

use formats::FileFaults;
use shuttle::StencilSet;
use sys::ErrorCode;

use super::Recipe;

fn faults(text: &str) -> Vec<String> {
    Recipe::parse(Path::new("r"), text.to_owned()).unwrap_err().message.lines().map(String::from).collect()
}

#[test]
fn the_shipped_recipes_are_sound() {
    let rows = |name| Recipe::find(name, None, Path::new("/")).unwrap().graph.rows().len();
    assert_eq!((rows("loom"), rows("quick"), rows("auto")), (17, 8, 2));
    for name in Recipe::names(None) {
        let recipe = Recipe::find(&name, None, Path::new("/")).unwrap();
        let stencils = StencilSet::default();
        assert_eq!(
            [recipe.missing_inputs_and_stencils(&stencils, |_| false), stencils.faults(&recipe.sample_briefs())],
            [FileFaults::default(), FileFaults::default()]
        );
    }
}

#[test]
fn a_route_that_goes_round_the_writer_of_what_a_row_needs_is_found() {
    let recipe = "rows:
  - {name: Probe, engine: Shell, config: {run: make}, on_done: Study, on_stuck: Mend}
  - {name: Study, engine: Agent, config: {prompt: Study, writes: notes}, on_done: Mend}
  - {name: Mend, engine: Agent, config: {stencil: mend, needs: notes}, on_done: Work}
  - {name: Work, engine: Webster}
";
    let recipe = Recipe::parse(Path::new("r"), recipe.to_owned()).unwrap();
    let found = recipe.missing_inputs_and_stencils(&StencilSet::default(), |name| name == "plan").lines();
    assert_eq!(
        found,
        [
            "r:4: this row needs the notes, and no row has written that on the route Probe → Mend; have `Study` done before it",
            "r:4: there is no stencil `mend`; to write one: lyx stencil edit mend --new"
        ]
    );
    assert!(
        recipe
            .missing_inputs_and_stencils(&StencilSet::default(), |_| false)
            .lines()
            .iter()
            .any(|it| it.starts_with("r:5: this row needs the plan"))
    );
}

#[test]
fn every_fault_is_reported_with_its_line() {
    let recipe = "\
rows:
  - name: A
    engine: Preflite
    on_done: B
    retries: 2
  - name: B
    engine: Bouncer
    segment: review
    config: {subject: code, rubrik: x}
    on_stuck: A
    on_done: A
  - name: b
    engine: Write
  - name: Lost
    engine: Burler
    config: {subject: plan}
    max_bounces: .inf
";
    let expected = [
        "r:3: `Preflite` is not a known `engine`; did you mean `Preflight`?",
        "r:5: unknown key `retries`",
        "r:9: unknown key `rubrik`; did you mean `rubric`?",
        "r:10: the bounce to `A` leaves this row's segment",
        "r:11: `on_done` makes a loop with no bound (A, B)",
        "r:12: `document` is missing",
        "r:12: another row is named `b` too",
        "r:14: no route from the first row reaches `Lost`",
        "r:15: a review row needs a `segment`",
        "r:17: `max_bounces` must be a whole number from 0 to 100",
    ];
    let found = faults(recipe);
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    found.iter().zip(expected).for_each(|(found, expected)| assert!(found.starts_with(expected), "{found}"));
}

#[test]
fn an_unknown_target_is_not_buried_under_what_it_cuts_off() {
    let recipe = "rows:\n  - {name: A, engine: Publish, on_done: Finalise}\n  - {name: Finalize, engine: Finalize}\n";
    assert_eq!(faults(recipe), ["r:2: `on_done` names `Finalise`, and there is no such row; did you mean `Finalize`?"]);
}

#[test]
fn a_newer_recipe_is_refused_as_such() {
    assert_eq!(Recipe::parse(Path::new("r"), "version: 2\nsteps: []".into()).unwrap_err().code, ErrorCode::NewerFormat);
}

#[test]
fn fuzz_recipes() {
    let shipped = Vec::from_iter(recipes::SHIPPED.iter().map(|(_, text)| *text));
    fuzz::text(&shipped, |it| Recipe::parse(Path::new("f"), it.to_owned()).err());
}
