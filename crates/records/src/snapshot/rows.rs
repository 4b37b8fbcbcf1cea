//! Converting one record to a row of a snapshot, and back.

use serde_json::{Value, json};
use sys::Result;

use super::{SnapshotRow, SnapshotRowExtras};
use crate::{LinkRelation, Record, RecordId, RecordKind, RecordLink, RecordState};

/// Returns the name of the record's table, and its row with any imported extras. Returns `None` for a placeholder, and
/// for a kind that the format has no place for.
pub(super) fn row_of(record: &Record) -> Option<(&'static str, SnapshotRow)> {
    let (table, mut row) = plain_row(record)?;
    let Some(SnapshotRowExtras { had, instead_of, absent }) = &record.own.snapshot else { return Some((table, row)) };
    for (key, value) in had {
        if row.get(key).unwrap_or(&Value::Null) == instead_of.get(key).unwrap_or(&Value::Null) {
            row.insert(key.clone(), value.clone());
        }
    }
    (!absent).then_some((table, row))
}

/// Like [`row_of`], but from the record's own fields alone, without imported extras.
fn plain_row(record: &Record) -> Option<(&'static str, SnapshotRow)> {
    let own = &record.own;
    let id = &record.id;
    let text = &record.text;
    let linked =
        |kind: LinkRelation| Vec::from_iter(own.links.iter().filter(|link| link.kind == kind).map(|link| &link.to));
    let made = record.front.get("generated").and_then(|it| it["at"].as_str()).map(|at| at.replace('Z', "+00:00"));
    let ended = own
        .history
        .last()
        .filter(|_| own.state == RecordState::Superseded)
        .map(|it| it.at.to_string().replace('Z', "+00:00"));
    let status = match (record.kind, own.state) {
        (RecordKind::Spec, RecordState::Proposed) => "draft".to_owned(),
        (_, RecordState::Draft) => "provisional".to_owned(),
        (_, state) => state.to_string(),
    };
    let (table, row) = match record.kind {
        RecordKind::Concept | RecordKind::Contract => return None,
        RecordKind::Spec => (
            "specifications",
            json!({
                "acceptance_criteria": own.criteria, "description": text, "id": id, "parent_req": linked(LinkRelation::Implements).first(),
                "source_conversation": null, "source_doc": null, "status": status, "superseded_at": ended, "superseded_by": null,
                "test_file": "", "timestamp": made,
            }),
        ),
        RecordKind::Pattern => (
            "patterns",
            json!({ "applies_to": linked(LinkRelation::Supports), "description": text, "id": id, "name": record.title(), "status": status, "timestamp": made }),
        ),
        RecordKind::TestSpec => {
            let (specs, requirements): (Vec<&RecordId>, Vec<&RecordId>) =
                linked(LinkRelation::Validates).into_iter().partition(|it| it.as_str().starts_with("SPEC-"));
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
                "elaboration": null, "id": id, "kind": if kind == RecordKind::Rule { "process_rule".to_owned() } else { kind.to_string() },
                "rationale": Some(&own.rationale).filter(|it| !it.is_empty()), "rationale_links": linked(LinkRelation::DerivedFrom), "slug": null,
                "source_msg_id": "lyx", "source_session": "lyx", "status": status, "superseded_at": ended, "test_spec_id": null,
                "timestamp": made, "value": text,
            }),
        ),
    };
    let mut row = sys::envelope::fields(row).ok()?;
    row.extend(own.private.then(|| ("private".to_owned(), json!(true))));
    Some((table, row))
}

/// Converts a row of `table` to a record. What the record has no field for is kept as its extras.
pub(super) fn record_of(table: &str, row: &SnapshotRow) -> Result<Record> {
    let text = |key: &str| row.get(key).and_then(Value::as_str).map(str::trim).filter(|text| !text.is_empty());
    let list = |key: &str| {
        row.get(key).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str).chain(text(key))
    };
    let (kind, links): (_, &[(&str, LinkRelation)]) = match table {
        "specifications" => (RecordKind::Spec, &[("parent_req", LinkRelation::Implements)]),
        "patterns" => (RecordKind::Pattern, &[("applies_to", LinkRelation::Supports)]),
        "test_specs" => {
            (RecordKind::TestSpec, &[("req_id", LinkRelation::Validates), ("spec_ids", LinkRelation::Validates)])
        }
        _ => (
            text("kind").and_then(RecordKind::named).unwrap_or_default(),
            &[("rationale_links", LinkRelation::DerivedFrom)],
        ),
    };
    let mut record = Record::new(kind, text("value").or(text("description")).unwrap_or_default(), "");
    record.id = match (text("id"), text("req_id")) {
        (None, Some(tested)) => format!("TEST-{tested}").parse()?,
        (id, _) => id.unwrap_or_default().parse()?,
    };
    let mut generated = SnapshotRow::from_iter([("by".to_owned(), json!("process:loom"))]);
    generated.extend(text("timestamp").map(|at| ("at".to_owned(), json!(at))));
    record.front.insert("generated".to_owned(), generated.into());
    record.front.extend(text("name").map(|name| ("title".to_owned(), json!(name))));
    record.set_tags(&Vec::from_iter(text("domain").map(String::from)));

    let own = &mut record.own;
    own.state = match text("status") {
        // A superseded row can still have its old status.
        _ if text("superseded_at").is_some() => RecordState::Superseded,
        Some("provisional") => RecordState::Draft,
        status => status
            .and_then(|it| it.parse().ok())
            .filter(|it| kind.can_be(*it) && *it != RecordState::Draft)
            .unwrap_or(kind.first_state()),
    };
    own.rationale = text("rationale").or(text("expected")).unwrap_or_default().to_owned();
    own.criteria =
        list("acceptance_criteria").chain(list("steps")).filter(|it| *it != "TBD").map(String::from).collect();
    own.private = row.get("private").is_some_and(|it| *it == true);
    for (key, kind) in links {
        own.links.extend(
            list(key).filter_map(|to| Some(RecordLink { kind: *kind, to: to.parse().ok()?, seen: String::new() })),
        );
    }

    let plain = plain_row(&record).map(|(_, row)| row).unwrap_or_default();
    let had: SnapshotRow = row.clone().into_iter().filter(|(key, value)| plain.get(key) != Some(value)).collect();
    let instead_of = plain.into_iter().filter(|(key, value)| had.contains_key(key) && !value.is_null()).collect();
    record.own.snapshot = (!had.is_empty()).then_some(SnapshotRowExtras { had, instead_of, absent: false });
    Ok(record)
}
