//! One record as one row, and back.

use serde_json::{Value, json};
use sys::Result;

use super::{Remainder, Row};
use crate::{Id, Kind, Link, Record, Relation, State};

/// Its table and its row. `None` for a kind that the format has no place for.
pub(super) fn row_of(record: &Record) -> Option<(&'static str, Row)> {
    let (table, mut row) = plain_row(record)?;
    let Some(Remainder { had, instead_of, absent }) = &record.own.snapshot else { return Some((table, row)) };
    for (key, value) in had {
        if row.get(key).unwrap_or(&Value::Null) == instead_of.get(key).unwrap_or(&Value::Null) {
            row.insert(key.clone(), value.clone());
        }
    }
    (!absent).then_some((table, row))
}

fn plain_row(record: &Record) -> Option<(&'static str, Row)> {
    let own = &record.own;
    let id = &record.id;
    let text = &record.text;
    let linked =
        |kind: Relation| Vec::from_iter(own.links.iter().filter(|link| link.kind == kind).map(|link| &link.to));
    let made = record.front.get("generated").and_then(|it| it["at"].as_str()).map(|at| at.replace('Z', "+00:00"));
    let ended = own
        .history
        .last()
        .filter(|_| own.state == State::Superseded)
        .map(|it| it.at.to_string().replace('Z', "+00:00"));
    let status = match (record.kind, own.state) {
        (Kind::Spec, State::Proposed) => "draft".to_owned(),
        (_, State::Draft) => "provisional".to_owned(),
        (_, state) => state.to_string(),
    };
    let (table, row) = match record.kind {
        Kind::Concept | Kind::Contract => return None,
        Kind::Spec => (
            "specifications",
            json!({
                "acceptance_criteria": own.criteria, "description": text, "id": id, "parent_req": linked(Relation::Implements).first(),
                "source_conversation": null, "source_doc": null, "status": status, "superseded_at": ended, "superseded_by": null,
                "test_file": "", "timestamp": made,
            }),
        ),
        Kind::Pattern => (
            "patterns",
            json!({ "applies_to": linked(Relation::Supports), "description": text, "id": id, "name": record.title(), "status": status, "timestamp": made }),
        ),
        Kind::TestSpec => {
            let (specs, requirements): (Vec<&Id>, Vec<&Id>) =
                linked(Relation::Validates).into_iter().partition(|it| it.as_str().starts_with("SPEC-"));
            let row = json!({
                "automated": own.test.is_some(), "description": text, "expected": own.rationale, "last_verified": null, "private": own.private,
                "req_id": requirements.first().unwrap_or(&id), "spec_ids": specs, "steps": own.criteria, "test_file": null,
            });
            ("test_specs", row)
        }
        kind => (
            "requirements",
            json!({
                "acceptance_criteria": own.criteria, "conversation_context": null, "domain": record.tags().first().unwrap_or(&"behavior"),
                "elaboration": null, "id": id, "kind": if kind == Kind::Rule { "process_rule".to_owned() } else { kind.to_string() },
                "rationale": Some(&own.rationale).filter(|it| !it.is_empty()), "rationale_links": linked(Relation::DerivedFrom), "slug": null,
                "source_msg_id": "lyx", "source_session": "lyx", "status": status, "superseded_at": ended, "test_spec_id": null,
                "timestamp": made, "value": text,
            }),
        ),
    };
    let mut row = sys::envelope::fields(row).ok()?;
    row.extend(own.private.then(|| ("private".to_owned(), json!(true))));
    Some((table, row))
}

pub(super) fn record_of(table: &str, row: &Row) -> Result<Record> {
    let text = |key: &str| row.get(key).and_then(Value::as_str).map(str::trim).filter(|text| !text.is_empty());
    let list = |key: &str| {
        row.get(key).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str).chain(text(key))
    };
    let (kind, links): (_, &[(&str, Relation)]) = match table {
        "specifications" => (Kind::Spec, &[("parent_req", Relation::Implements)]),
        "patterns" => (Kind::Pattern, &[("applies_to", Relation::Supports)]),
        "test_specs" => (Kind::TestSpec, &[("req_id", Relation::Validates), ("spec_ids", Relation::Validates)]),
        _ => (text("kind").and_then(Kind::named).unwrap_or_default(), &[("rationale_links", Relation::DerivedFrom)]),
    };
    let mut record = Record::new(kind, text("value").or(text("description")).unwrap_or_default(), "");
    record.id = match (text("id"), text("req_id")) {
        (None, Some(tested)) => format!("TEST-{tested}").parse()?,
        (id, _) => id.unwrap_or_default().parse()?,
    };
    let mut generated = Row::from_iter([("by".to_owned(), json!("process:loom"))]);
    generated.extend(text("timestamp").map(|at| ("at".to_owned(), json!(at))));
    record.front.insert("generated".to_owned(), generated.into());
    record.front.extend(text("name").map(|name| ("title".to_owned(), json!(name))));
    record.set_tags(&Vec::from_iter(text("domain").map(String::from)));

    let own = &mut record.own;
    own.state = match text("status") {
        // A superseded row can still have its old status.
        _ if text("superseded_at").is_some() => State::Superseded,
        Some("provisional") => State::Draft,
        status => status
            .and_then(|it| it.parse().ok())
            .filter(|it| kind.can_be(*it) && *it != State::Draft)
            .unwrap_or(kind.first_state()),
    };
    own.rationale = text("rationale").or(text("expected")).unwrap_or_default().to_owned();
    own.criteria =
        list("acceptance_criteria").chain(list("steps")).filter(|it| *it != "TBD").map(String::from).collect();
    own.private = row.get("private").is_some_and(|it| *it == true);
    for (key, kind) in links {
        own.links
            .extend(list(key).filter_map(|to| Some(Link { kind: *kind, to: to.parse().ok()?, seen: String::new() })));
    }

    let plain = plain_row(&record).map(|(_, row)| row).unwrap_or_default();
    let had: Row = row.clone().into_iter().filter(|(key, value)| plain.get(key) != Some(value)).collect();
    let instead_of = plain.into_iter().filter(|(key, value)| had.contains_key(key) && !value.is_null()).collect();
    record.own.snapshot = (!had.is_empty()).then_some(Remainder { had, instead_of, absent: false });
    Ok(record)
}
