//! Running tests with `dotnet test`, and reading VSTest's TRX report.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use lazy_regex::regex;
use roxmltree::{Document, Node};
use sys::{Result, fs};

use super::{SuiteReport, SuiteRequest, TestCaseResult, TestLocation, TestOutcome, text_of};
use crate::executor::{quoted, read_report};

/// Returns the .NET project file in `folder`, or the first by name if there are several.
pub(super) fn project_in(folder: &Path) -> Option<PathBuf> {
    let is_project = |file: &PathBuf| {
        file.extension().is_some_and(|it| ["csproj", "fsproj", "vbproj"].iter().any(|ending| it == *ending))
    };
    fs::entries(folder).ok()?.into_iter().filter(is_project).min()
}

pub(super) fn run(request: &SuiteRequest<'_>) -> Result<SuiteReport> {
    let scratch = request.executor.scratch_folder()?;
    let project = quoted(project_in(&request.folder()).unwrap_or_default());
    let clause = |name: &&str| {
        let last = name.split('(').next().and_then(|it| it.rsplit(['.', ':', '+']).next()).unwrap_or(name);
        format!("FullyQualifiedName~{}", last.replace(['&', '|', '=', '!', '~', ')', '\\'], ""))
    };
    let filter =
        request.names().map(|names| format!("--filter {}", quoted(Vec::from_iter(names.iter().map(clause)).join("|"))));
    let flags =
        format!("--nologo --logger trx --results-directory {} {}", quoted(&scratch), filter.unwrap_or_default());
    let ran = request.run(&format!("MSBUILDDISABLENODEREUSE=1 DOTNET_NOLOGO=1 dotnet test {project} {flags}"))?;
    let reports = fs::entries(&scratch)?.into_iter().filter(|file| file.extension().is_some_and(|it| it == "trx"));
    let files = BTreeSet::from_iter(request.tests.iter().map(|test| &test.path));
    let sources = Vec::from_iter(files.into_iter().map(|path| (path, text_of(&request.folder().join(path)))));
    // The report names no files, so a test is taken to lie where its class is declared.
    let locations = |class: &str| {
        let declares = |text: &str| {
            regex!(r"\b(?:class|record|module|type|Class)\s+(\w+)").captures_iter(text).any(|it| it[1] == *class)
        };
        sources
            .iter()
            .filter(|(_, text)| declares(text))
            .map(|(path, _)| TestLocation::File(path.to_string()))
            .collect()
    };
    Ok(SuiteReport::of(ran, reports.flat_map(|file| cases_in(&read_report(&file), locations)).collect()))
}

/// Returns the test results in a TRX report. `locations` gives the files that declare a class of a given name.
fn cases_in(xml: &str, locations: impl Fn(&str) -> Vec<TestLocation>) -> Vec<TestCaseResult> {
    let Ok(document) = Document::parse(xml.trim_start_matches('\u{feff}')) else { return Vec::new() };
    let all = |tag: &'static str| document.descendants().filter(move |node| node.tag_name().name() == tag);
    let methods: HashMap<_, _> = all("TestMethod").filter_map(|it| Some((it.parent()?.attribute("id")?, it))).collect();
    let case = |result: Node<'_, '_>| {
        let method = methods.get(result.attribute("testId")?)?;
        let said = || result.descendants().find(|it| it.tag_name().name() == "Message")?.text();
        let outcome = match result.attribute("outcome")? {
            "Passed" => TestOutcome::Passed,
            "NotExecuted" | "Inconclusive" | "NotRunnable" => TestOutcome::Skipped,
            _ => TestOutcome::Failed(said().unwrap_or_default().to_owned()),
        };
        let class = method.attribute("className")?.split(',').next()?;
        let name = method.attribute("name")?.split('(').next()?;
        let parts = Vec::from_iter(class.split(['.', '+']).chain(name.trim().rsplit('.').next()));
        let locations = locations(class.rsplit('.').next()?.split(['+', '`']).next()?).into_iter();
        Some(Vec::from_iter(
            locations.map(|location| TestCaseResult::named(location, &parts, &[".", "::"], outcome.clone())),
        ))
    };
    all("UnitTestResult").filter_map(case).flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_reports() {
        let sample = r#"<Run><UnitTest id="1"><TestMethod className="A.B+C`1, D" name="E(2)"/></UnitTest>
            <UnitTestResult testId="1" outcome="Failed"><Message>F</Message></UnitTestResult></Run>"#;
        fuzz::text(&[sample], |it| cases_in(it, |_| vec![TestLocation::Unknown]));
    }
}
