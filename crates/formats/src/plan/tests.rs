use super::*;

fn files(cards: &[(&str, &str)]) -> FilesByPath {
    let cards = cards
        .iter()
        .map(|(name, yaml)| (format!("plan/{name}"), format!("---\n{yaml}\n---\n# Title\nDo it.\n").into()));
    cards.chain([(format!("plan/{OVERVIEW}"), b"# Add `__init__` to Vec<T>\n\nBecause.\n".to_vec())]).collect()
}

fn baseline() -> PlanBaseline {
    PlanBaseline { files: ["src/a.py", "src/b.py", "link"].map(String::from).into(), ..PlanBaseline::default() }
}

fn faults(cards: &[(&str, &str)]) -> Vec<String> {
    Plan::validate("plan", &files(cards), baseline()).unwrap_err().lines()
}

#[test]
fn cards_run_after_what_they_need_and_otherwise_by_number() {
    let cards = [
        ("01-a.md", "edit: src/a.py\nafter: [03]"),
        ("02-b.md", "create: [./new.py]\nverify: true"),
        ("03-c.md", "Rename: [{from: src/b.py, to: lib/b.py}]\nuses: [new.py]"),
        ("04-d.md", "edit: [lib/b.py, src/a.py]"),
        (".DS_Store", ""),
    ];
    let plan = Plan::validate("plan", &files(&cards), baseline()).unwrap();
    let order: Vec<_> = plan.cards.iter().map(|card| (card.number, card.needs.clone())).collect();
    assert_eq!(order, [(2, vec![]), (3, vec![2]), (1, vec![3]), (4, vec![1, 3])]);
    assert_eq!((plan.title.as_str(), plan.summary.as_str()), ("Add `__init__` to Vec<T>", "Because."));
    assert_eq!(plan.cards[0].verify.as_deref(), Some("true"));
}

#[test]
fn every_fault_is_reported_at_once_with_its_line() {
    let found = faults(&[
        ("01-a.md", "edit: [gone.py]\nafter: [9]"),
        ("02-b.md", "create:\n  - src/a.py\n  - ../up\n  - /etc/x\n  - a/.GIT/config\n  - link/x\nafter: [4]"),
        ("04-c.md", "rename: [{from: src/a.py, to: src/b.py}]"),
        ("05-d.md", "edit: [src/b.py]\ndelete: [src/./b.py]\nedits: [x]"),
        ("05-e.md", "uses: [src/b.py]"),
        ("notes.txt", ""),
    ]);
    let expected = [
        "plan/01-a.md:2: cannot edit `gone.py`, which will not exist by card 1",
        "plan/01-a.md:3: `after` names card 9",
        "plan/02-b.md:3: cannot create `src/a.py`, which will exist by card 2",
        "plan/02-b.md:4: `../up` is outside the repository",
        "plan/02-b.md:5: `/etc/x` is outside the repository",
        "plan/02-b.md:6: `a/.GIT/config` is inside .git",
        "plan/02-b.md:7: `link/x` lies below `link`",
        "plan/02-b.md:8: `after: 4` closes a cycle among cards 2, 4",
        "plan/04-c.md: there is no card 03",
        "plan/04-c.md:2: cannot rename onto `src/b.py`",
        "plan/05-d.md:3: `src/b.py` is under both `edit` and `delete`",
        "plan/05-d.md:4: unknown key `edits`; did you mean `edit`?",
        "plan/05-e.md: another card has the number 05 too",
        "plan/05-e.md:1: names no path to change",
        "plan/notes.txt: is not a card's name",
    ];
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    for (found, expected) in found.iter().zip(expected) {
        assert!(found.starts_with(expected), "{found}\nshould start with\n{expected}");
    }
}

#[test]
fn a_card_sees_the_files_that_earlier_cards_leave() {
    let found = faults(&[
        ("01-a.md", "rename: [{from: src, to: lib}]"),
        ("02-b.md", "edit: [lib/a.py]\ndelete: [lib/b.py]\ncreate: [src/a.py]"),
        ("03-c.md", "edit: [lib/b.py]"),
    ]);
    assert_eq!(found.len(), 1);
    assert!(found[0].starts_with("plan/03-c.md:2: cannot edit `lib/b.py`"));
}

#[test]
fn finished_and_half_done_cards_are_not_held_against_the_plan() {
    let plan = files(&[("01-a.md", "create: [src/a.py]"), ("02-b.md", "create: [src/b.py]")]);
    let resumed = PlanBaseline {
        finished: vec!["01-a".into()],
        changed_by_unfinished_work: ["src/b.py".into()].into(),
        ..baseline()
    };
    assert!(Plan::validate("plan", &plan, resumed).is_ok());
    assert_eq!(Plan::validate("plan", &plan, baseline()).unwrap_err().0.len(), 2);
}

#[test]
fn any_intent_makes_a_plan_that_parses() {
    for intent in ["Fix it", "---\nedit: x\n---", "#", "# Title\n\nBody", "<b>", &"long ".repeat(40)] {
        let plan = Plan::parse("plan", &Plan::files_for_intent("plan", intent))
            .unwrap_or_else(|faults| panic!("{intent}: {faults:?}"));
        assert_eq!(plan.cards.len(), 1);
    }
    let plan = Plan::parse("plan", &Plan::files_for_intent("plan", "#12 Fix it\n\nIt is broken.")).unwrap();
    assert_eq!((plan.title.as_str(), plan.summary.as_str()), ("#12 Fix it", "It is broken."));
}
