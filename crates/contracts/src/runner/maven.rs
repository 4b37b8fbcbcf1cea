//! Running tests with Maven, and reading the reports of its Surefire plugin.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sys::{Result, fs};

use super::{SuiteReport, SuiteRequest, TestLocation, folders_above, junit};
use crate::CodeAddress;
use crate::executor::{quoted, read_report};
use crate::listing::FileStamp;

/// Returns whether `folder` has Maven's wrapper script, `mvnw`.
pub(super) fn has_wrapper(folder: &Path) -> bool {
    fs::is_executable(&folder.join("mvnw"))
}

pub(super) fn run(request: &SuiteRequest<'_>) -> Result<SuiteReport> {
    let folder = request.folder();
    let program = if has_wrapper(&request.folder()) { "./mvnw" } else { "mvn" };
    // The `*` after the class's name selects its nested classes too.
    let class = |test: &CodeAddress| {
        let method = test
            .name
            .split(['(', '['])
            .next()?
            .rsplit(['.', '#', ':'])
            .next()
            .filter(|it| it.starts_with(char::is_lowercase));
        Some(format!("{}*#{}", Path::new(&test.path).file_stem()?.to_str()?, method.unwrap_or("*")))
    };
    let classes = Vec::from_iter(BTreeSet::from_iter(request.tests.iter().filter_map(class))).join(",");
    let flags = "-DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false -Dmaven.test.failure.ignore=true";
    // No flag moves the reports, so those of earlier runs are told by their stamps.
    let earlier = reports(request);
    // Maven leaves the copy of a deleted file among its classes, so a deletion calls for `clean`.
    let cached = ["maven", &folder.to_string_lossy()].map(String::from);
    let files = BTreeSet::from_iter(request.listing.0.keys().cloned());
    let cached = cached.each_ref().map(String::as_str);
    let has_lost_one = request
        .cache
        .get::<BTreeSet<String>>(&cached)
        .is_some_and(|last| last.difference(&files).any(|it| it.contains("src/")));
    let goals = if has_lost_one { "clean test" } else { "test" };
    let ran = request.run(&format!("{program} -B -q {goals} {flags} {}", quoted(format!("-Dtest={classes}"))))?;
    ran.passed().then(|| request.cache.put(&cached, &files)).transpose()?;
    let location_of = |class: &str| {
        TestLocation::Stem(class.rsplit('.').next().and_then(|it| it.split('$').next()).unwrap_or(class).to_owned())
    };
    let new = reports(request).into_iter().filter(|report| !earlier.contains(report));
    Ok(SuiteReport::of(
        ran,
        new.flat_map(|(file, _)| junit::cases_in(&read_report(&file), &folder, location_of)).collect(),
    ))
}

/// Returns the Surefire reports in the Maven modules of the requested tests, each with its stamp.
fn reports(request: &SuiteRequest<'_>) -> Vec<(PathBuf, Option<FileStamp>)> {
    let modules = BTreeSet::from_iter(request.tests.iter().flat_map(|test| folders_above(&test.path)));
    let files = modules
        .iter()
        .flat_map(|it| fs::entries(&request.folder().join(it).join("target/surefire-reports")).unwrap_or_default());
    files
        .filter(|file| file.extension().is_some_and(|it| it == "xml"))
        .map(|file| (file.clone(), FileStamp::of(&file)))
        .collect()
}
