//! Vitest and Jest, which write the same JSON.

use std::path::{Path, PathBuf};

use lazy_regex::{regex_find, regex_is_match};
use serde::Deserialize;
use serde_json::Value;
use sys::Result;

use super::{Case, Order, Outcome, Place, Report, Runner, folders_above, text_of};
use crate::yard::{all_quoted, quoted, report_in};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Run {
    test_results: Vec<File>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct File {
    name: PathBuf,
    status: String,
    message: String,
    assertion_results: Vec<Test>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Test {
    ancestor_titles: Vec<String>,
    title: String,
    status: String,
    failure_messages: Option<Vec<String>>,
}

/// The one that a package names.
pub(super) fn runner_in(folder: &Path) -> Option<Runner> {
    let package: Value = serde_json::from_str(&text_of(&folder.join("package.json"))).ok()?;
    let is_run =
        |runner: &Runner| package["scripts"]["test"].as_str().is_some_and(|it| it.contains(&runner.to_string()));
    let is_needed = |runner: &Runner| {
        ["devDependencies", "dependencies"].iter().any(|it| package[it].get(runner.to_string()).is_some())
    };
    let both = [Runner::Vitest, Runner::Jest].into_iter();
    both.clone().find(is_run).or_else(|| both.clone().find(is_needed))
}

pub(super) fn run(order: &Order<'_>, runner: Runner) -> Result<Report> {
    let file = order.yard.room()?.join("report.json");
    let folder = order.folder();
    let installed =
        folders_above(order.root).map(|it| order.yard.top().join(it).join(format!("node_modules/.bin/{runner}")));
    let program = installed.into_iter().find(|it| it.exists()).map_or(runner.to_string(), quoted);
    let flags = match runner {
        Runner::Vitest => "run --reporter=json --reporter=dot --coverage.enabled=false --bail=0",
        _ => "--json --ci --coverage=false --bail=0 --runTestsByPath",
    };
    // A title is matched with those of its groups before it, and spaces between.
    let pattern = |name: &&str| Vec::from_iter(name.split(" > ").map(lazy_regex::regex::escape)).join(" (> )?");
    let filter = order
        .names()
        .map(|names| quoted(format!("--testNamePattern={}", Vec::from_iter(names.iter().map(pattern)).join("|"))));
    let files = all_quoted(order.tests.iter().map(|test| folder.join(&test.path)));
    let filter = filter.unwrap_or_default();
    let option = if runner == Runner::Vitest { "--outputFile.json" } else { "--outputFile" };
    // So that Jest can load a package of modules.
    let is_module =
        runner == Runner::Jest && text_of(&folder.join("package.json")).contains("--experimental-vm-modules");
    let options = if is_module { "NODE_OPTIONS=\"--experimental-vm-modules $NODE_OPTIONS\" " } else { "" };
    let ran =
        order.run(&format!("{options}NO_COLOR=1 {program} {flags} {files} {filter} {option}={}", quoted(&file)))?;
    let Run { test_results } = serde_json::from_str(&report_in(&file)).unwrap_or_default();
    // Vitest's JSON has no word of an error that no test caught, nor does it know whose that is.
    let uncaught = regex_is_match!(r"(?m)^\s*Errors\s+\d+ error", &ran.output).then(|| {
        let said = ran.output.split_once("Unhandled").map_or("", |(_, said)| said);
        let first = regex_find!(r"(?m)^\w*Error\b.*", said).unwrap_or_default();
        Case {
            place: Place::Unknown,
            names: None,
            outcome: Outcome::Broken(format!("a test of this run left an unhandled {first}")),
        }
    });
    Ok(Report::of(ran, test_results.iter().flat_map(|file| file.cases(&folder)).chain(uncaught).collect()))
}

impl File {
    fn cases(&self, folder: &Path) -> Vec<Case> {
        let place = Place::File(self.name.strip_prefix(folder).unwrap_or(&self.name).to_string_lossy().into_owned());
        let case = |test: &Test| {
            let outcome = match test.status.as_str() {
                "passed" => Outcome::Passed,
                "failed" => {
                    Outcome::Failed(without_stack(&test.failure_messages.clone().unwrap_or_default().join("\n")))
                }
                _ => Outcome::Skipped,
            };
            let titles =
                test.ancestor_titles.iter().chain([&test.title]).map(|it| it.trim()).filter(|it| !it.is_empty());
            Case::named(place.clone(), &Vec::from_iter(titles), &[" > ", " ", "::"], outcome)
        };
        let is_broken = self.status == "failed" && self.assertion_results.iter().all(|test| test.status != "failed");
        let broken = is_broken.then(|| Case {
            place: place.clone(),
            names: None,
            outcome: Outcome::Broken(without_stack(&self.message)),
        });
        self.assertion_results.iter().map(case).chain(broken).collect()
    }
}

fn without_stack(message: &str) -> String {
    message.split("\n    at ").next().unwrap_or(message).to_owned()
}
