//! The names of JSON fields against the specs. Every reply that a test reads is held to their rule for booleans.

use std::collections::BTreeSet;

use serde_json::{Value, json};

const OUTPUT: &str = include_str!("../../../../../specs/output.md");
const WEFT: &str = include_str!("../../../../../specs/weft.md");

fn booleans_in(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().flat_map(booleans_in).collect(),
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(name, value)| if value.is_boolean() { vec![name.as_str()] } else { booleans_in(value) })
            .collect(),
        _ => Vec::new(),
    }
}

fn names_in(page: &str) -> BTreeSet<&str> {
    let spans = page.split('`').skip(1).step_by(2);
    spans.flat_map(|span| span.split(|letter: char| !letter.is_alphanumeric() && letter != '_')).collect()
}

fn has_prefix(name: &str) -> bool {
    name.starts_with("is_") || name.starts_with("can_")
}

pub fn misnamed_in_reply(reply: &Value) -> Vec<&str> {
    let (_, rule) = OUTPUT.split_once("A boolean has a bare name").unwrap();
    let (rule, _) = rule.split_once("\n\n").unwrap();
    let allowed = &names_in(rule) | &names_in(WEFT);
    booleans_in(reply).into_iter().filter(|name| has_prefix(name) && !allowed.contains(name)).collect()
}

pub fn misnamed_in_twin(twin: &Value) -> Vec<&str> {
    let shared = &names_in(OUTPUT) | &names_in(WEFT);
    booleans_in(twin).into_iter().filter(|name| !has_prefix(name) && !shared.contains(name)).collect()
}

#[test]
fn a_command_names_a_boolean_barely_and_the_web_view_its_own_with_a_prefix() {
    let reply = json!({ "dry_run": true, "is_new": true, "items": [{ "is_shiny": false, "shiny": true }] });
    assert_eq!(misnamed_in_reply(&reply), ["is_shiny"]);
    assert_eq!(misnamed_in_twin(&reply), ["shiny"]);
}
