//! No input makes a parser panic or name a line that is not there, and what is read is written back the same.

use loomyard_formats::concept::OkfConcept;
use loomyard_formats::contract::Contract;
use loomyard_formats::entry::{EntryFieldRules, EntryText};
use loomyard_formats::plan::{Plan, PlanBaseline};
use loomyard_formats::{
    AgentReport, FileFaults, RecipeProposal, Verdict, answer, discussion, import, references, secrets, yaml,
};

const ENTRY: &str = "---\nversion: 1 # kept\nafter: [a, b]\nverify: |\n  make test\n---\n# Title\n\nThe body.\n";
const SETTINGS: &str = "# About\nversion: 1\nverify: make test # why\nread:\n  - a\n  - 'b c'\nslots: 2\n";

fn field_rules() -> EntryFieldRules<'static> {
    EntryFieldRules { keys: vec!["after", "verify"], check: &|_, _| Ok(()) }
}

/// Asserts that a failed `read` has faults, and that none names a line which `input` lacks. Returns `read`.
fn assert_lines_exist<T>(input: &[u8], read: Result<T, FileFaults>) -> Result<T, FileFaults> {
    let lines = input.iter().filter(|byte| b"\n\r".contains(byte)).count() + 2;
    if let Err(faults) = &read {
        assert!(
            !faults.0.is_empty() && faults.0.iter().all(|it| it.line.is_none_or(|line| (1..=lines).contains(&line))),
            "{faults:?}"
        );
    }
    read
}

#[test]
fn fuzz_verdicts_reports_and_routes() {
    let verdict = "---\nverdict: BLOCKING\nfindings:\n  - {key: a, severity: blocking, location: \"a:4\", summary: S}\n  \
        - key: b\n    severity: nit\n    summary: >\n      Long\n---\nWhy.\n";
    fuzz::bytes(&[verdict], |it| assert_lines_exist(it, Verdict::parse("f", it)));
    fuzz::bytes(&["---\nstatus: too_big\n---\nWhy.\n"], |it| assert_lines_exist(it, AgentReport::parse("f", it)));
    fuzz::bytes(&["---\nrecipe: quick\nconfidence: 0.8\n---\nWhy.\n"], |it| {
        assert_lines_exist(it, RecipeProposal::parse("f", it))
    });
}

#[test]
fn fuzz_discussions() {
    let sample = "## Goal\nA\n## Scope\nB\n## Decisions\n- **C**: `d`, because e\n  - Not f\n\nConstraints\n---\nD\n\
        ## Assumptions\n1. E\n2. F\n## Open risks\nNone\n## Acceptance criteria\n```\n## G\n```\n";
    fuzz::bytes(&[sample], |it| {
        (
            assert_lines_exist(it, discussion::check("f", it)),
            discussion::assumptions(it),
            discussion::decisions(it).len(),
        )
    });
}

#[test]
fn fuzz_plans() {
    let card = "---\ncreate: [t/a.py]\nedit: [b.py::f]\ndelete: [d]\nrename: [{from: c.py, to: e.py}]\nuses: [b.py]\n\
        after: [1]\nverify: make\n---\n# Title\nDo it.\n";
    fuzz::bytes(&[card], |it| {
        let files =
            [("00-overview.md", &b"# T\n\nWhy."[..]), ("01-a.md", b"---\ncreate: [z]\n---\n# A\nB"), ("02-b.md", it)];
        let files = files.map(|(name, bytes)| (name.to_owned(), bytes.to_vec())).into();
        let baseline =
            PlanBaseline { files: ["b.py", "c.py", "d/x"].map(String::from).into(), ..PlanBaseline::default() };
        assert_lines_exist(it, Plan::validate("", &files, baseline))
    });
}

#[test]
fn fuzz_entries_and_imports() {
    fuzz::text(&[ENTRY], |it| {
        let entry = assert_lines_exist(it.as_bytes(), EntryText::parse("f", it, &field_rules()))?;
        let again = EntryText::parse("f", &entry.write("f", it)?, &field_rules());
        assert_eq!(again.as_ref().ok(), Some(&entry), "{again:?}");
        again
    });
    let lists = [
        "- [ ] One\n  more\n  - [ ] within\n1. [x] Two\n",
        "{\"title\": \"A\", \"after\": [\"b\"]}\n{\"title\": \"B\"}\n",
    ];
    fuzz::text(&lists, |it| assert_lines_exist(it.as_bytes(), import::parse("f", it, &field_rules())));
}

#[test]
fn fuzz_contracts_and_concepts() {
    let contract = "name: a/b\nsignature: \"(x) -> y\"\ndeps: [c]\ninvariants: [I]\nexamples:\n  - {in: [1, x], out: 1.50}\n  \
        - {in: 0o17, out: 1:30}\n  - {in: 2020-01-02, out: {a: ~}}\ntests: [t.py::t]\nimpl: a.py::b\nstatus: inferred\n";
    fuzz::bytes(&[contract], |it| {
        let read = assert_lines_exist(it, Contract::parse("f", it))?;
        let again = Contract::parse("f", read.to_yaml().as_bytes());
        assert_eq!(again.as_ref().ok().map(Contract::hash), Some(read.hash()), "{again:?}");
        again
    });
    fuzz::bytes(&["---\ntype: Spec\ntags: [a]\nx: {y: 1.5, z: null}\n---\nText.\n"], |it| {
        let read = assert_lines_exist(it, OkfConcept::parse("f", it))?;
        let again = OkfConcept::parse("f", OkfConcept::write(&read.front, &read.body).as_bytes());
        assert_eq!(again.map(|it| it.front).as_ref().ok(), Some(&read.front));
        Ok::<_, FileFaults>(read.front)
    });
}

#[test]
fn fuzz_edits_of_settings() {
    let value_of =
        |text: &str, key: &str| yaml::YamlDocument::parse("f", text).ok()?.root().open_fields(&[key]).text(key);
    fuzz::text(&[SETTINGS], |it| {
        let edited = yaml::set("f", it, "verify", "a: b")?;
        assert_eq!(value_of(&edited, "slots"), value_of(it, "slots"), "{edited:?}");
        Ok::<_, FileFaults>(yaml::merge([SETTINGS, &edited, it], it))
    });
    fuzz::text(&["make test && echo 'a: b' # c"], |it| yaml::set("f", SETTINGS, "verify", it));
}

#[test]
fn fuzz_answers_of_local_models() {
    let originals = [("a.py".to_owned(), Some("def a():\n    pass\n".to_owned())), ("b.py".to_owned(), None)].into();
    let samples = [
        "<think>x</think>a.py\n```python\n<<<<<<< SEARCH\n    pass\n=======\n    return 1\n>>>>>>> REPLACE\n```\n",
        "Here is `b.py`:\n```python\n# b.py\ndef b():\n    return 2\n```\n```sh\n$ python b.py\n```\n",
    ];
    fuzz::text(&samples, |it| {
        answer::edits(it, &originals, 80)
            .inspect(|edits| assert!(edits.keys().all(|path| originals.contains_key(path))))
    });
}

#[test]
fn fuzz_references_and_secrets() {
    let sample = "See https://github.com/a/b/issues/12, (https://x.example/y) #4 and ABC-12. password = \"hunter2hunter2\" \
        4111 1111 1111 1111 ghp_abcdefghijklmnopqrstuvwxyz0123456789";
    fuzz::text(&[sample], |it| (references(it), secrets::looks_secret(it), secrets::redact_keys(it)));
}
