use std::hash::{DefaultHasher, Hash, Hasher};

use sys::clock::Timestamp;
use sys::{Error, ErrorCode};

use super::*;

fn row(name: &str, on_done: &str, on_stuck: &str) -> Row<()> {
    let named = |name: &str| (!name.is_empty()).then(|| RowName(name.into()));
    let on_done = named(on_done);
    let on_stuck = named(on_stuck);
    Row { name: RowName(name.into()), on_done, on_stuck, segment: None, max_bounces: 2, work: () }
}

fn in_segment(row: Row<()>) -> Row<()> {
    Row { segment: Some("review".into()), ..row }
}

fn stuck(finding: &str) -> Flow<RowOutcome> {
    Ok(RowOutcome::Stuck(Stop::because("no").with_findings([finding.to_owned()])))
}

/// A host whose rows do what a closure says.
struct ScriptedHost<F> {
    answer: F,
    saved: Option<Walk>,
}

impl<F: FnMut(&str, &Visit) -> Flow<RowOutcome>> WalkHost<()> for ScriptedHost<F> {
    fn produce(&mut self, row: &Row<()>, visit: &Visit) -> Flow<RowOutcome> {
        (self.answer)(&row.name.0, visit)
    }

    fn save(&mut self, walk: &Walk) -> sys::Result<()> {
        self.saved = Some(walk.clone());
        Ok(())
    }

    fn now(&self) -> Timestamp {
        Timestamp::UNIX_EPOCH
    }
}

/// Resumes `walk`, and gives what was last saved.
fn run(graph: &Graph<()>, mut walk: Walk, answer: impl FnMut(&str, &Visit) -> Flow<RowOutcome>) -> Walk {
    let mut host = ScriptedHost { answer, saved: None };
    walk.resume();
    walk.run(graph, &mut host).unwrap();
    host.saved.unwrap()
}

fn route(walk: &Walk) -> String {
    walk.history.iter().map(|entry| format!("{}:{}", entry.row, entry.outcome)).collect::<Vec<_>>().join(" ")
}

#[test]
fn findings_travel_with_a_bounce_and_no_further() {
    let graph = Graph::new(vec![row("write", "check", ""), row("check", "", "write")]).unwrap();
    let mut seen = Vec::new();
    let walk = run(&graph, Walk::new(&graph), |name, visit| {
        seen.push(visit.findings.concat());
        if (name, visit.number) == ("check", 1) { stuck("typo") } else { Ok(RowOutcome::Done) }
    });
    assert_eq!(route(&walk), "write:done check:stuck write:done check:done");
    assert_eq!(seen, ["", "", "typo", ""]);
    assert_eq!(walk.state, WalkState::Done);
}

#[test]
fn a_spent_budget_stays_spent_until_it_is_renewed() {
    let graph = Graph::new(vec![row("write", "check", ""), row("check", "", "write")]).unwrap();
    let answer = |name: &str, _: &Visit| if name == "check" { stuck("typo") } else { Ok(RowOutcome::Done) };
    let blocked = run(&graph, Walk::new(&graph), answer);
    assert_eq!((blocked.state, blocked.history.len()), (WalkState::Blocked, 6));

    let mut again = run(&graph, blocked.clone(), answer);
    assert_eq!(again, blocked);
    again.renew_budgets();
    assert_eq!(run(&graph, again, answer).history.len(), 10);
}

#[test]
fn an_error_is_never_routed() {
    let graph = Graph::new(vec![row("a", "", "b"), row("b", "", "")]).unwrap();
    let walk = run(&graph, Walk::new(&graph), |_, _| Err(Error::new(ErrorCode::Io, "disk full").into()));
    assert_eq!((walk.state, walk.row.0.as_str()), (WalkState::Failed, "a"));
    assert!(walk.history.is_empty() && walk.bounces.is_empty());
}

#[test]
fn a_segment_counts_entries_from_outside_only() {
    let rows = vec![
        row("write", "judge", ""),
        in_segment(row("judge", "check", "mend")),
        in_segment(row("mend", "", "judge")),
        row("check", "", "write"),
    ];
    let graph = Graph::new(rows).unwrap();
    let mut entries = Vec::new();
    run(&graph, Walk::new(&graph), |name, visit| {
        entries.extend((name == "judge").then_some(visit.segment_entry));
        if name != "write" && visit.number == 1 { stuck("") } else { Ok(RowOutcome::Done) }
    });
    assert_eq!(entries, [1, 1, 2]);
}

#[test]
fn every_flaw_of_a_recipe_is_found() {
    let flaws = |rows| Graph::new(rows).unwrap_err().iter().map(|flaw| (flaw.index, flaw.field)).collect::<Vec<_>>();
    assert_eq!(flaws(vec![row("a", "nope", ""), row("b", "", "")]), [(0, RowField::OnDone)]);
    assert_eq!(flaws(vec![row("a", "a", "")]), [(0, RowField::OnDone)]);
    assert_eq!(
        flaws(vec![row("a", "b", ""), in_segment(row("b", "a", "a")), row("a", "", ""), row("lost", "", "")]),
        [(2, RowField::Name), (1, RowField::OnStuck), (3, RowField::Name), (1, RowField::OnDone)]
    );
}

fn random_graph(random: &mut fastrand::Rng) -> Graph<()> {
    loop {
        let size = random.usize(1..7);
        let target =
            |random: &mut fastrand::Rng| (random.u8(..5) > 0).then(|| RowName(random.usize(..size).to_string()));
        let rows = (0..size).map(|index| Row {
            name: RowName(index.to_string()),
            on_done: target(random),
            on_stuck: target(random),
            segment: (random.u8(..4) == 0).then(|| "review".to_owned()),
            max_bounces: random.u32(..4),
            work: (),
        });
        match Graph::new(rows.collect()) {
            Ok(graph) if size > 2 || random.u8(..10) == 0 => return graph,
            _ => {}
        }
    }
}

/// Outcomes that depend only on the seed and the visit, as those of a recorded step do.
fn seeded_outcome(seed: u64, name: &str, visit: &Visit) -> Flow<RowOutcome> {
    let mut hasher = DefaultHasher::new();
    (seed, name, visit.number, visit.segment_entry, &visit.findings).hash(&mut hasher);
    if hasher.finish() % 4 < seed % 5 { stuck(name) } else { Ok(RowOutcome::Done) }
}

#[test]
fn any_valid_recipe_ends_within_its_budgets() {
    for seed in 0..2000 {
        let graph = random_graph(&mut fastrand::Rng::with_seed(seed));
        let bounces: u32 = graph.rows().iter().map(|row| row.max_bounces).sum();
        let mut rows_left = (bounces as usize + 1) * graph.rows().len();
        let walk = run(&graph, Walk::new(&graph), |name, visit| {
            rows_left = rows_left.checked_sub(1).unwrap_or_else(|| panic!("seed {seed} does not end"));
            seeded_outcome(seed, name, visit)
        });
        assert!(matches!(walk.state, WalkState::Done | WalkState::Blocked), "seed {seed}");
        let within = |row: &Row<()>| walk.bounces.get(&row.name).is_none_or(|spent| *spent <= row.max_bounces);
        assert!(graph.rows().iter().all(within), "seed {seed}");
    }
}

#[test]
fn stopping_and_resuming_anywhere_changes_nothing() {
    for seed in 0..2000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let graph = random_graph(&mut random);
        let unbroken = run(&graph, Walk::new(&graph), |name, visit| seeded_outcome(seed, name, visit));

        let mut walk = Walk::new(&graph);
        while !matches!(walk.state, WalkState::Done | WalkState::Blocked) {
            let saved = run(&graph, walk, |name, visit| match random.u8(..6) {
                0 => Err(Halt::Paused),
                1 => Err(Halt::Waiting(Stop::because("wait"))),
                2 => Err(Error::new(ErrorCode::Io, "disk full").into()),
                _ => seeded_outcome(seed, name, visit),
            });
            walk = sys::stored::decode(&sys::stored::encode(&saved).unwrap(), "status.json".as_ref()).unwrap();
        }
        assert_eq!(walk, unbroken, "seed {seed}");
    }
}
