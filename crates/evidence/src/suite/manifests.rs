//! Puts the test runner's entries of an older manifest into a newer one, whose dependencies stay as they are.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;

use lazy_regex::regex;
use serde_json::Value;
use toml::Table;

use super::runner::{RunnerFiles, words_in};

/// The keys of a `package.json` that configure test runners and coverage tools.
const PACKAGE_KEYS: [&str; 7] = ["jest", "vitest", "mocha", "ava", "tap", "c8", "nyc"];
/// The tables of a `pyproject.toml` that decide how tests are run.
const PYPROJECT_KEYS: [&str; 7] =
    ["tool.pytest", "tool.coverage", "tool.tox", "tool.hatch.envs", "tool.poe", "tool.pdm.scripts", "tool.taskipy"];
/// The keys of a `Cargo.toml` that decide which tests are run.
const CARGO_KEYS: [&str; 6] =
    ["test", "package.autotests", "lib.test", "lib.doctest", "lib.harness", "workspace.default-members"];

/// Returns the manifest `new` with the test runner's entries of `old`. `None` if it has them already, or is no manifest
/// that lyx can read.
pub(super) fn with_old_runner_entries(path: &Path, old: &str, new: &str, runner: &RunnerFiles) -> Option<String> {
    match sys::fs::name_of(path).as_str() {
        "package.json" => package_json_with(old, new, runner),
        "pyproject.toml" => toml_with(old, new, &PYPROJECT_KEYS),
        "Cargo.toml" => toml_with(old, new, &CARGO_KEYS),
        "pom.xml" => pom_with(old, new),
        "setup.cfg" => text_with(old, new, setup_cfg_sections),
        "build.gradle" | "build.gradle.kts" => text_with(old, new, gradle_blocks),
        "CMakeLists.txt" => text_with(old, new, cmake_calls),
        _ => None,
    }
}

/// Returns the text that stands for the manifest at `path` where a commit lacks it. Only a `pyproject.toml` and a
/// `setup.cfg` have one, since they can steer the tests of a project that could do without them.
pub(super) fn text_if_missing(path: &Path) -> Option<&'static str> {
    ["pyproject.toml", "setup.cfg"].iter().any(|name| path.ends_with(name)).then_some("")
}

/// Returns, by name, the scripts of a `package.json` that a test run may reach: `test`, those that `words` name, those
/// that these name in turn, and the `pre` and `post` scripts of each.
pub(super) fn scripts_run(manifest: &str, words: &BTreeSet<String>) -> BTreeMap<String, String> {
    let manifest: Value = serde_json::from_str(manifest).unwrap_or_default();
    let scripts = manifest["scripts"].as_object().into_iter().flatten();
    let mut others = BTreeMap::from_iter(scripts.filter_map(|(name, text)| Some((name.as_str(), text.as_str()?))));
    let mut names = Vec::from_iter(words.iter().map(String::as_str).chain(["test"]));
    let mut run = BTreeMap::new();
    while let Some(name) = names.pop() {
        let is_meant = |script: &&str| {
            let by_pattern =
                name.split_once('*').is_some_and(|(start, _)| !start.is_empty() && script.starts_with(start));
            by_pattern || ["", "pre", "post"].iter().any(|prefix| script.strip_prefix(prefix) == Some(name))
        };
        for (script, text) in Vec::from_iter(others.extract_if(.., |script, _| is_meant(script))) {
            names.extend(words_in(text));
            run.insert(script.to_owned(), text.to_owned());
        }
    }
    run
}

/// [`with_old_runner_entries`] for a `package.json`.
fn package_json_with(old_text: &str, new_text: &str, runner: &RunnerFiles) -> Option<String> {
    let old: Value = serde_json::from_str(old_text).ok()?;
    let new: Value = serde_json::from_str(new_text).ok()?;
    let mut mixed = new.clone();
    let mut old_scripts = scripts_run(old_text, &runner.words);
    old_scripts.retain(|_, text| !text.contains("no test specified"));
    // A package that had no tests may get some.
    if let Some(scripts) = mixed.get_mut("scripts").and_then(Value::as_object_mut).filter(|_| !old_scripts.is_empty()) {
        scripts.retain(|name, _| old_scripts.contains_key(name) || !["pretest", "posttest"].contains(&name.as_str()));
    }
    let fields = mixed.as_object_mut()?;
    for (name, text) in old_scripts {
        fields.entry("scripts").or_insert_with(|| serde_json::json!({})).as_object_mut()?.insert(name, text.into());
    }
    for key in PACKAGE_KEYS {
        match old.get(key) {
            Some(value) => fields.insert(key.to_owned(), value.clone()),
            None => fields.shift_remove(key),
        };
    }
    // The old text itself is the one that surely passes the project's formatter.
    (mixed != new).then(|| if mixed == old { old_text.to_owned() } else { format!("{mixed:#}\n") })
}

/// [`with_old_runner_entries`] for a TOML manifest, in which the runner's entries are at the dotted `keys`.
fn toml_with(old_text: &str, new_text: &str, keys: &[&str]) -> Option<String> {
    let old: Table = old_text.parse().ok()?;
    let new: Table = new_text.parse().ok()?;
    let mut mixed = new.clone();
    for key in keys {
        copy_entry(&old, &mut mixed, key);
    }
    // The tests of a crate that is taken out of the workspace would no longer run.
    let members = |table: &Table| table.get("workspace")?.get("members")?.as_array().cloned();
    if let Some((before, now)) = members(&old).zip(members(&new))
        && before.iter().any(|member| !now.contains(member))
    {
        copy_entry(&old, &mut mixed, "workspace.members");
    }
    (mixed != new).then(|| if mixed == old { old_text.to_owned() } else { mixed.to_string() })
}

/// Sets the entry at the dotted `key` in `to` to its value in `from`, or removes it if `from` has none.
fn copy_entry(from: &Table, to: &mut Table, key: &str) {
    let Some((first, rest)) = key.split_once('.') else {
        match from.get(key) {
            Some(value) => to.insert(key.to_owned(), value.clone()),
            None => to.remove(key),
        };
        return;
    };
    let inner_from = from.get(first).and_then(toml::Value::as_table).cloned().unwrap_or_default();
    let mut inner_to = to.get(first).and_then(toml::Value::as_table).cloned().unwrap_or_default();
    copy_entry(&inner_from, &mut inner_to, rest);
    if !inner_to.is_empty() || to.contains_key(first) {
        to.insert(first.to_owned(), inner_to.into());
    }
}

/// An element of a Maven `pom.xml` that steers the tests: the Surefire or Failsafe plugin, or a property such as
/// `skipTests`.
struct PomEntry<'a> {
    /// The names of the elements around this one, from the inside out.
    parents: Vec<String>,
    /// The element's byte range in the file.
    span: Range<usize>,
    text: &'a str,
}

/// [`with_old_runner_entries`] for a `pom.xml`.
fn pom_with(old_text: &str, new_text: &str) -> Option<String> {
    let old = roxmltree::Document::parse(old_text).ok()?;
    let new = roxmltree::Document::parse(new_text).ok()?;
    let old_entries = pom_entries(&old);
    let new_entries = pom_entries(&new);
    if old_entries.iter().map(|entry| entry.text).eq(new_entries.iter().map(|entry| entry.text)) {
        return None;
    }
    let mut edits = Vec::from_iter(new_entries.into_iter().map(|entry| (entry.span, "")));
    for entry in old_entries {
        let parent = new.descendants().find(|node| node.is_element() && names_upwards(*node) == entry.parents);
        // The new file has nowhere to put the entry, so the whole old file is used.
        let Some(end) = parent.and_then(|parent| parent.last_child()).map(|last| last.range().end) else {
            return Some(old_text.to_owned());
        };
        edits.push((end..end, entry.text));
    }
    edits.sort_by_key(|(span, _)| (span.start, span.end));
    let mut mixed = new_text.to_owned();
    edits.into_iter().rev().for_each(|(span, text)| mixed.replace_range(span, text));
    Some(mixed)
}

fn pom_entries<'a>(document: &roxmltree::Document<'a>) -> Vec<PomEntry<'a>> {
    let steers_tests = |node: &roxmltree::Node<'_, '_>| match node.tag_name().name() {
        "plugin" => node
            .children()
            .filter_map(|child| child.text())
            .any(|text| regex!(r"^maven-(surefire|failsafe)").is_match(text)),
        name => {
            let is_a_property = node.parent().is_some_and(|parent| parent.tag_name().name() == "properties");
            is_a_property
                && regex!(r"^(skipTests|test|groups|excludedGroups|maven\.test\..+|surefire\..+)$").is_match(name)
        }
    };
    let entry = |node: roxmltree::Node<'_, '_>| {
        Some(PomEntry {
            parents: names_upwards(node.parent()?),
            span: node.range(),
            text: document.input_text().get(node.range())?,
        })
    };
    document.descendants().filter(steers_tests).filter_map(entry).collect()
}

/// Returns the names of `node` and of the elements around it, from the inside out.
fn names_upwards(node: roxmltree::Node<'_, '_>) -> Vec<String> {
    node.ancestors().map(|element| element.tag_name().name().to_owned()).collect()
}

/// [`with_old_runner_entries`] for a format in which an entry means the same anywhere in the file. `find` returns the
/// byte ranges of the runner's entries.
fn text_with(old: &str, new: &str, find: fn(&str) -> Vec<Range<usize>>) -> Option<String> {
    let old_entries = Vec::from_iter(find(old).into_iter().filter_map(|span| old.get(span)).map(str::trim));
    let new_entries = Vec::from_iter(find(new).into_iter().filter_map(|span| new.get(span)).map(str::trim));
    if old_entries == new_entries {
        return None;
    }
    let mut mixed = new.to_owned();
    find(new).into_iter().rev().for_each(|span| mixed.replace_range(span, ""));
    Some(format!("{}\n{}\n", mixed.trim_end(), old_entries.join("\n")))
}

/// Returns the byte ranges of the sections for pytest, coverage and tox.
fn setup_cfg_sections(text: &str) -> Vec<Range<usize>> {
    regex!(r"(?m)^\[(tool:pytest|coverage:\w+|tox:tox|testenv.*)\].*(\n([^\[\n].*)?)*")
        .find_iter(text)
        .map(|it| it.range())
        .collect()
}

/// Returns the byte ranges of the statements that configure Gradle's test tasks. Each must begin a line, and a block of
/// several lines must end with a brace that does too.
fn gradle_blocks(text: &str) -> Vec<Range<usize>> {
    let block = regex!(r"(?m)^(test\b|tasks\.(test\b|\w+.*\b[Tt]est\b))(.*\{.*\}.*|.*\{.*\n(?s:.*?)^\}|.*)");
    block.find_iter(text).map(|it| it.range()).collect()
}

/// Returns the byte ranges of the calls that enable, add or configure tests.
fn cmake_calls(text: &str) -> Vec<Range<usize>> {
    regex!(r"(?mi)^(enable_testing|add_test|set_tests_properties)\s*\([^)]*\)")
        .find_iter(text)
        .map(|it| it.range())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each manifest has the dependency `DEP` and the runner's entry `RULE`.
    const MANIFESTS: [(&str, &str); 7] = [
        ("package.json", r#"{"scripts": {"test": "npm run unit", "unit": "RULE"}, "dependencies": {"DEP": "1"}}"#),
        ("pyproject.toml", "[project]\ndependencies = ['DEP']\n[tool.pytest.ini_options]\naddopts = 'RULE'\n"),
        ("Cargo.toml", "[dependencies]\nDEP = '1'\n[[test]]\nname = 'RULE'\n"),
        ("setup.cfg", "[tool:pytest]\naddopts = RULE\n\n[options]\ninstall_requires = DEP\n"),
        ("build.gradle", "test {\n    exclude 'RULE'\n}\ndependencies {\n    implementation 'DEP'\n}\n"),
        ("CMakeLists.txt", "add_test(NAME a COMMAND RULE)\nfind_package(DEP)\n"),
        (
            "pom.xml",
            "<project><dependency>DEP</dependency><plugins> <plugin><artifactId>maven-surefire-plugin</artifactId>\
             <skip>RULE</skip></plugin></plugins></project>",
        ),
    ];

    fn mixed(name: &str, old: &str, new: &str) -> Option<String> {
        with_old_runner_entries(name.as_ref(), old, new, &RunnerFiles::default())
    }

    #[test]
    fn the_runners_entries_go_back_and_the_dependencies_stay() {
        for (name, old) in MANIFESTS {
            let upgraded = old.replace("DEP", "newdep");
            assert_eq!(mixed(name, old, &upgraded), None, "{name}");
            let text = mixed(name, old, &upgraded.replace("RULE", "weaker")).unwrap();
            assert!(text.contains("RULE") && text.contains("newdep") && !text.contains("weaker"), "{text}");
        }
    }

    #[test]
    fn a_new_entry_of_the_runners_is_taken_out_and_a_first_test_script_is_not() {
        let skipping = "<project><properties><skipTests>true</skipTests></properties></project>";
        assert_eq!(mixed("pom.xml", "<project/>", skipping).unwrap(), "<project><properties></properties></project>");
        assert!(!mixed("Cargo.toml", "[package]\n", "[package]\nautotests = false\n").unwrap().contains("autotests"));
        assert!(mixed("Cargo.toml", "[workspace]\nmembers = ['a', 'b']", "[workspace]\nmembers = ['a']").is_some());
        assert_eq!(mixed("Cargo.toml", "[workspace]\nmembers = ['a']", "[workspace]\nmembers = ['a', 'b']"), None);
        assert_eq!(mixed("package.json", "{}", r#"{"scripts": {"test": "jest"}}"#), None);
    }

    #[test]
    fn fuzz_manifests() {
        for (name, sample) in MANIFESTS {
            fuzz::text(&[sample], |text| (mixed(name, sample, text), mixed(name, text, sample)));
        }
    }
}
