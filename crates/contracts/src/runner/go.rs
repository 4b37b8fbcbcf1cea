//! `go test`, with its stream of JSON events.

use std::collections::HashMap;
use std::path::Path;

use lazy_regex::regex_captures;
use serde::Deserialize;
use sys::Result;

use super::{Case, Order, Outcome, Place, Report, text_of};
use crate::yard::{all_quoted, quoted, report_in};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Event {
    action: String,
    package: String,
    test: String,
    output: String,
}

pub(super) fn run(order: &Order<'_>) -> Result<Report> {
    let file = order.yard.room()?.join("report");
    let packages = all_quoted(order.tests.iter().map(|test| Path::new(".").join(&test.path).with_file_name("")));
    let top_level = |name: &&str| lazy_regex::regex::escape(name.split('/').next().unwrap_or(name));
    let filter = order
        .names()
        .map_or(".".to_owned(), |names| format!("^({})$", Vec::from_iter(names.iter().map(top_level)).join("|")));
    let ran = order.run(&format!("go test -json -count=1 -run {} {packages} >{}", quoted(filter), quoted(&file)))?;
    let manifest = text_of(&order.folder().join("go.mod"));
    let module = regex_captures!(r#"(?m)^\s*module\s+"?([^\s"]+)"#, &manifest).map_or("", |(_, name)| name);
    Ok(Report::of(ran, cases_in(&report_in(&file), module)))
}

fn cases_in(stream: &str, module: &str) -> Vec<Case> {
    let (mut cases, mut printed, mut failing) = (Vec::new(), HashMap::<_, String>::new(), Vec::new());
    for Event { action, package, test, output } in stream.lines().filter_map(|line| serde_json::from_str(line).ok()) {
        let place = Place::Folder(package.strip_prefix(module).unwrap_or(&package).trim_start_matches('/').to_owned());
        // A compiler's words come with no package.
        let built = printed.get(&(String::new(), String::new())).cloned().unwrap_or_default();
        let said = printed.entry((package.clone(), test.clone())).or_default();
        let outcome = match (action.as_str(), test.is_empty()) {
            ("fail", true) if !failing.contains(&package) => {
                cases.push(Case { place, names: None, outcome: Outcome::Broken(built + said) });
                continue;
            }
            ("pass", false) => Outcome::Passed,
            ("skip", false) => Outcome::Skipped,
            ("fail", false) => Outcome::Failed(said.clone()),
            _ => {
                *said += if ["=== ", "--- ", "# "].iter().any(|it| output.trim_start().starts_with(it)) {
                    ""
                } else {
                    &output
                };
                continue;
            }
        };
        failing.extend((action == "fail").then_some(package));
        cases.push(Case::named(place, &Vec::from_iter(test.split('/')), &["/"], outcome));
    }
    cases
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_package_that_fails_outside_its_tests_is_broken() {
        let stream = r#"{"Action":"pass","Package":"m/a","Test":"TestA"}
            {"Action":"output","Package":"m/a","Output":"leak"}
            {"Action":"fail","Package":"m/a"}"#;
        let cases = cases_in(stream, "m");
        assert_eq!(cases[1].outcome, Outcome::Broken("leak".to_owned()));
        assert!(cases[1].place.holds("a/a_test.go") && !cases[1].place.holds("a/b/a_test.go"));
    }
}
