//! `lyx record import` and `export`. The sandbox has an excerpt of a real snapshot.

use crate::knowledge::records::CART;
use crate::world::*;

const MANIFEST: &str = r#"{"version": "m24-export-v1"}"#;

#[test]
fn a_snapshot_goes_back_as_it_came_and_an_edit_here_shows_in_it() {
    let world = World::with_cart();
    let requirement = r#"{"acceptance_criteria": ["TBD"], "conversation_context": "Zoë", "domain": "data", "elaboration": null, "id": "REQ-1", "kind": "requirement", "rationale": null, "rationale_links": ["REQ-9"], "slug": "s", "source_msg_id": "m", "source_session": "s", "status": "rationale_needed", "superseded_at": null, "test_spec_id": null, "timestamp": "2026-05-03T14:33:39.138899+00:00", "value": "Round"}"#;
    let pattern = r#"{"applies_to": ["REQ-1"], "description": "D", "id": "PAT-1", "name": "N", "status": "active", "timestamp": "2026-05-03T14:33:39+00:00"}"#;
    let test = r#"{"automated": true, "description": "T", "expected": "E", "last_verified": null, "private": false, "req_id": "REQ-1", "spec_ids": [], "steps": ["S"], "test_file": "t.py"}"#;
    let code = format!(
        r#"{{"content_hash": "{}", "file": "shop/cart.py", "id": "a1", "lines": "all", "satisfies": [{{"link_type": "evidences", "req_id": "REQ-9", "req_version": "v"}}, {{"link_type": "satisfies", "req_id": "REQ-1", "req_version": "v"}}], "satisfies_patterns": ["PAT-1"], "satisfies_specs": [], "symbol_signature_hash": null, "symbol_ticket": null, "timestamp": "t"}}"#,
        sys::text::sha256(CART)
    );
    let tables =
        [("requirements", requirement), ("patterns", pattern), ("test_specs", test), ("implementations", &code)];
    world.write(".loom/manifest.json", MANIFEST);
    tables.iter().for_each(|(name, row)| world.write(&format!(".loom/{name}.jsonl"), &format!("{row}\n")));
    world.record("import").succeeds();
    assert_eq!(world.record("import").succeeds().json["unchanged"], 4);
    assert_eq!(world.record("check").succeeds().json["anchors"], 2);
    world.record("export ../out").succeeds();
    for (name, row) in tables {
        assert_eq!(text(&world.root.join(format!("out/{name}.jsonl"))), format!("{row}\n"));
    }
    assert_eq!(world.record("export ../out").text("written"), "");

    world.record("set-status REQ-1 implemented").succeeds();
    world.record("export ../out").succeeds();
    assert_eq!(
        text(&world.root.join("out/requirements.jsonl")).trim(),
        requirement.replace("rationale_needed", "implemented")
    );
    world.write("shop/cart.py", "");
    assert_eq!(world.record("check").code, 2);
}

#[test]
fn records_made_here_reach_another_hub_with_their_code_and_a_bad_snapshot_changes_nothing() {
    let world = World::with_cart();
    let other = World::with_cart();
    let id = world.add_record("'Totals are rounded' --rationale Cents");
    let spec = world.add_record(&format!("'Round once' --kind spec --link {id} --link shop/cart.py::total"));
    world.record("export").succeeds();
    assert_eq!(world.record("import").succeeds().json["unchanged"], 2);
    other.record(&format!("import {}", world.repo.display())).succeeds();
    assert_eq!(other.record(&format!("show {spec}")).says("links", &id).text("anchors"), "shop/cart.py:1-2");
    other.record("check").succeeds();

    world.record(&format!("edit {id} --rationale Money")).succeeds();
    world.record("export").succeeds();
    world.write(
        ".loom/requirements.jsonl",
        &text(&world.repo.join(".loom/requirements.jsonl")).replace("rounded", "exact"),
    );
    world.record("export").fails("unsaved_work").says("error", &id);
    world.write(".loom/patterns.jsonl", "{\"id\": \"PAT-new\"}\n{\"id\": \"../x\"}\n[");
    world.record("import").fails("bad_input").says("error", "patterns.jsonl:2").says("error", "patterns.jsonl:3");
    world.write(".loom/manifest.json", &MANIFEST.replace("v1", "v2"));
    world.record("import").fails("newer_format");
    assert_eq!(world.record("list --all").json["records"].as_array().unwrap().len(), 2);
}
