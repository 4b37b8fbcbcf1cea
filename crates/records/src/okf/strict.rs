//! The `strict` lint profile: the rules of ClickHouse's Loom, under the names that they have there. They refuse much
//! that OKF allows.

use std::collections::{BTreeMap, BTreeSet};

use formats::concept::OkfConcept;
use lazy_regex::{regex_captures, regex_replace};
use serde_json::{Value, json};
use sys::text::sha256;

use super::LintSeverity::{Critical, Info, Warning};
use super::bundle::{folder_of, links_in, resolve};
use super::lint::is_text;
use super::{LintReport, OkfBundle};
use crate::LinkRelation;

pub(super) fn check(lint: &mut LintReport, bundle: &OkfBundle, concepts: &BTreeMap<&str, OkfConcept>) {
    let mut linked = BTreeSet::new();
    for (path, concept) in concepts {
        check_keys(lint, path, concept);
        let links = check_edges(lint, bundle, path, concept).into_iter().chain(links_in(path, &concept.body));
        linked.extend(
            links.filter(|to| to != path && concepts.contains_key(to.as_str())).flat_map(|to| [to, path.to_string()]),
        );
    }
    for path in concepts.keys().filter(|path| !linked.contains(**path)) {
        lint.add_finding(Info, "orphans", path, "it links to no concept, and none links to it");
    }
    for (path, bytes) in bundle.concepts().filter(|(path, _)| path.starts_with("evidence/")) {
        OkfConcept::parse(path, bytes).iter().for_each(|chunk| check_hash(lint, path, chunk));
    }
    if bundle.files.keys().any(|path| path.starts_with("staging/") || path.contains("/staging/")) {
        lint.add_finding(Critical, "staging", "staging", "a bundle may have no folder `staging`; remove it");
    }
    check_indexes(lint, bundle, concepts);
}

/// Returns the `loom` block of the concept's front matter, or null.
fn loom_block_of(concept: &OkfConcept) -> &Value {
    concept.front.get("loom").unwrap_or(&Value::Null)
}

fn check_keys(lint: &mut LintReport, path: &str, concept: &OkfConcept) {
    let front = &concept.front;
    let loom_block = loom_block_of(concept);
    if front.get("tags").is_some_and(|tags| !tags.is_array() && !tags.is_null()) {
        lint.add_finding(Critical, "frontmatter", path, "`tags` must be a list");
    }
    let required = [
        ("title", front.get("title")),
        ("description", front.get("description")),
        ("loom.memory_key", loom_block.get("memory_key")),
        ("loom.memory_type", loom_block.get("memory_type")),
    ];
    let missing: Vec<&str> = required
        .into_iter()
        .filter(|(_, it)| !is_text(*it) && !it.is_some_and(Value::is_number))
        .map(|(key, _)| key)
        .collect();
    if !missing.is_empty() {
        lint.add_finding(Critical, "required_keys", path, format!("it lacks {}", missing.join(", ")));
    }
    let slug = |name: &str| {
        name.to_lowercase()
            .split(|it: char| !it.is_alphanumeric())
            .filter(|it| !it.is_empty())
            .collect::<Vec<_>>()
            .join("-")
    };
    let folder = slug(folder_of(path));
    if let Some(kind) = loom_block["memory_type"]
        .as_str()
        .filter(|kind| ![slug(kind), format!("type-{}", slug(kind))].contains(&folder))
    {
        lint.add_finding(
            Warning,
            "type_directory_mismatch",
            path,
            format!("its `loom.memory_type` is {kind}; move it to that folder"),
        );
    }
    if loom_block["source_class"] == "derived"
        && loom_block["confidence"].as_f64().is_some_and(|confidence| confidence >= 1.0)
    {
        lint.add_finding(Warning, "derived_needs_confidence", path, "it is derived, and claims a confidence of 1");
    }
    if loom_block["sensitivity"] == "high"
        || front.get("tags").and_then(Value::as_array).is_some_and(|it| it.contains(&json!("sensitivity:high")))
    {
        lint.add_finding(Warning, "high_sensitivity_present", path, "it is marked as highly sensitive");
    }
    check_hash(lint, path, concept);
}

/// Warns if the body does not match `loom.content_sha256`. That hash is of the body's value as JSON: compact, with
/// sorted keys, and in ASCII.
fn check_hash(lint: &mut LintReport, path: &str, concept: &OkfConcept) {
    let Some(expected) = loom_block_of(concept)["content_sha256"].as_str() else { return };
    let body = regex_replace!(r"(?s)(?:\A|\n)#+ Related Concepts\s*\n.*", &concept.body, "");
    let body = regex_replace!(r"\A# .*\n*", &body, "");
    let fenced = regex_captures!(r"(?s)\A```json\n(.*)\n```\z", body.trim())
        .and_then(|(_, it)| serde_json::from_str::<Value>(it).ok());
    let hash = |mut value: Value| {
        value.sort_all_objects();
        let escaped = |unit: u16| {
            char::from_u32(unit.into()).filter(char::is_ascii).map_or(format!("\\u{unit:04x}"), String::from)
        };
        sha256(value.to_string().encode_utf16().map(escaped).collect::<String>())
    };
    if !fenced.into_iter().chain([json!(body.trim())]).any(|value| hash(value) == expected) {
        lint.add_finding(
            Warning,
            "edited_since_export",
            path,
            "its body is not the one that `loom.content_sha256` is of",
        );
    }
}

/// Checks the concept's `relates_to` edges, and returns the paths in the bundle that they lead to.
fn check_edges(lint: &mut LintReport, bundle: &OkfBundle, path: &str, concept: &OkfConcept) -> Vec<String> {
    let edges = concept.front.get("relates_to").filter(|it| !it.is_null());
    let mut targets = Vec::new();
    for edge in edges.into_iter().flat_map(|edges| edges.as_array().map_or(&[Value::Null][..], Vec::as_slice)) {
        let Some(to) = edge["path"].as_str() else {
            lint.add_finding(Critical, "relates_to", path, "`relates_to` must be a list of `{path, kind}`");
            continue;
        };
        if let Some(kind) = edge["kind"].as_str().filter(|kind| kind.parse::<LinkRelation>().is_err()) {
            let known = formats::did_you_mean(kind, <LinkRelation as strum::VariantNames>::VARIANTS);
            lint.add_finding(Warning, "unknown_relation", path, format!("`{kind}` is no known relation; {known}"));
        }
        match resolve(path, to).filter(|target| bundle.files.contains_key(target)) {
            Some(target) => targets.push(target),
            None if to.starts_with("loom://") => {
                lint.add_finding(Warning, "pointer_unmounted", path, format!("{to} is outside the bundle"))
            }
            None if to.ends_with(".md") => {
                lint.add_finding(Critical, "relates_to", path, format!("it relates to {to}, which the bundle lacks"))
            }
            None => {}
        }
    }
    targets
}

fn check_indexes(lint: &mut LintReport, bundle: &OkfBundle, concepts: &BTreeMap<&str, OkfConcept>) {
    let mut listed = BTreeMap::new();
    for folder in BTreeSet::from_iter(concepts.keys().map(|path| folder_of(path)).chain([""])) {
        let path = format!("{folder}index.md");
        match bundle.page(&path) {
            Some(index) => drop(listed.insert(folder, BTreeSet::from_iter(links_in(&path, &index.body)))),
            None => lint.add_finding(Critical, "index_missing", &path, "the folder has no index that can be read"),
        }
    }
    let lacks = |folder: &str, path: &str| listed.get(folder).is_some_and(|links| !links.contains(path));
    for path in concepts.keys().filter(|path| lacks(folder_of(path), path) || lacks("", path)) {
        lint.add_finding(Warning, "index_listing", path, "its folder's index or the root's does not list it");
    }
    let Some(root) = bundle.page("index.md") else { return };
    if root.front.get("okf_version").is_none_or(Value::is_null) {
        lint.add_finding(
            Critical,
            "okf_version",
            "index.md",
            "it declares no version; add front matter with `okf_version: \"0.2\"`",
        );
    }
    if loom_block_of(&root)["corpus_digest"].as_str().is_some_and(|digest| digest != bundle.corpus_digest()) {
        lint.add_finding(
            Warning,
            "drift",
            "index.md",
            format!("`loom.corpus_digest` is not that of the {} concepts here", concepts.len()),
        );
    }
}
