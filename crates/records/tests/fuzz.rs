//! No input makes a reader of records panic, and a record is written back the same.

use loomyard_records::okf::{LintProfile, LintReport, OkfBundle};
use loomyard_records::snapshot::JsonlSnapshot;
use loomyard_records::{CodeTarget, Record, capture};

const RECORD: &str = "---\ntype: Spec\ntitle: T\nstatus: stable\ntags: [a]\nstale_after: 2030-01-31\n\
    generated: {by: \"human:kim\", at: 2030-01-31T09:00:00Z}\nsources: [{id: s, resource: b.md}]\nlyx:\n  version: 1\n  \
    state: approved\n  criteria: [C]\n  links: [{kind: implements, to: REQ-1, seen: 0c9d}]\n  \
    anchors: [{at: \"a.py::A.b\", hash: 7fcce6a6a3b65204}, {at: \"M:1-2\"}]\n---\n# Text\nSee [b](/b.md#x).[^s]\n";

#[test]
fn fuzz_records_and_anchors() {
    let parse = |bytes: &[u8]| Record::parse("SPEC-1".parse().unwrap(), "f", bytes);
    fuzz::bytes(&[RECORD, "---\nType: Rule\nStatus: draft\n---\nText\n"], |it| {
        parse(it)
            .inspect(|read| assert_eq!(parse(read.to_markdown().as_bytes()).unwrap().to_markdown(), read.to_markdown()))
    });
    fuzz::text(&["src/a.py::A.b", "Makefile:10-20", "./src/"], |it| {
        it.parse::<CodeTarget>()
            .inspect(|read| assert_eq!(read.to_string().parse::<CodeTarget>().as_ref().ok(), Some(read)))
    });
    fuzz::text(&["From now on, totals must be rounded. Is it so?\nREQUIREMENT: money | Round once"], |it| {
        Vec::from_iter(capture::records_stated_in(it).into_iter().map(|record| record.text))
    });
}

#[test]
fn fuzz_bundles() {
    let folder = tempfile::tempdir().unwrap();
    let index = "---\nokf_version: \"0.2\"\n---\n# All\n* [A](a.md) - It\n";
    fuzz::bytes(&[RECORD, index, "# Log\n## 2030-01-31\n* **Update**: [A](a.md)\n"], |it| {
        for name in ["a.md", "index.md", "log.md"] {
            std::fs::write(folder.path().join(name), it).unwrap();
        }
        let bundle = OkfBundle::read(folder.path()).unwrap();
        (serde_json::json!(LintReport::of(&bundle, LintProfile::Strict)).to_string(), bundle.catalog().is_ok())
    });
}

#[test]
fn fuzz_snapshots() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("manifest.json"), r#"{"version": "m24-export-v1"}"#).unwrap();
    let row = r#"{"id": "REQ-1", "domain": "a", "value": "Round", "description": "D", "status": "pending",
        "timestamp": "2030-01-31T09:00:00+00:00", "rationale_links": ["REQ-2"], "parent_req": "REQ-1", "file": "a.py",
        "lines": "1-4", "content_hash": "ab", "satisfies": [{"req_id": "REQ-1"}]}"#
        .replace('\n', "");
    fuzz::bytes(&[&row], |it| {
        for table in ["requirements", "specifications", "implementations"] {
            std::fs::write(folder.path().join(format!("{table}.jsonl")), it).unwrap();
        }
        JsonlSnapshot::read(folder.path()).err()
    });
}
