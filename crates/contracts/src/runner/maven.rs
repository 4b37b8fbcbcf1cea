//! Maven's Surefire.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sys::{Result, fs};

use super::{Order, Place, Report, folders_above, junit};
use crate::Address;
use crate::survey::Stamp;
use crate::yard::{quoted, report_in};

pub(super) fn has_wrapper(folder: &Path) -> bool {
    fs::is_executable(&folder.join("mvnw"))
}

pub(super) fn run(order: &Order<'_>) -> Result<Report> {
    let folder = order.folder();
    let program = if has_wrapper(&order.folder()) { "./mvnw" } else { "mvn" };
    // The star takes in nested classes.
    let class = |test: &Address| {
        let method = test
            .name
            .split(['(', '['])
            .next()?
            .rsplit(['.', '#', ':'])
            .next()
            .filter(|it| it.starts_with(char::is_lowercase));
        Some(format!("{}*#{}", Path::new(&test.path).file_stem()?.to_str()?, method.unwrap_or("*")))
    };
    let classes = Vec::from_iter(BTreeSet::from_iter(order.tests.iter().filter_map(class))).join(",");
    let flags = "-DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false -Dmaven.test.failure.ignore=true";
    // No flag moves the reports, so those of earlier runs are told by their stamps.
    let earlier = reports(order);
    // Maven leaves the copy of a deleted file among its classes.
    let cached = ["maven", &folder.to_string_lossy()].map(String::from);
    let files = BTreeSet::from_iter(order.survey.0.keys().cloned());
    let cached = cached.each_ref().map(String::as_str);
    let has_lost_one = order
        .cache
        .get::<BTreeSet<String>>(&cached)
        .is_some_and(|last| last.difference(&files).any(|it| it.contains("src/")));
    let goals = if has_lost_one { "clean test" } else { "test" };
    let ran = order.run(&format!("{program} -B -q {goals} {flags} {}", quoted(format!("-Dtest={classes}"))))?;
    ran.passed().then(|| order.cache.put(&cached, &files)).transpose()?;
    let place_of = |class: &str| {
        Place::Stem(class.rsplit('.').next().and_then(|it| it.split('$').next()).unwrap_or(class).to_owned())
    };
    let new = reports(order).into_iter().filter(|report| !earlier.contains(report));
    Ok(Report::of(ran, new.flat_map(|(file, _)| junit::cases_in(&report_in(&file), &folder, place_of)).collect()))
}

fn reports(order: &Order<'_>) -> Vec<(PathBuf, Option<Stamp>)> {
    let modules = BTreeSet::from_iter(order.tests.iter().flat_map(|test| folders_above(&test.path)));
    let files = modules
        .iter()
        .flat_map(|it| fs::entries(&order.folder().join(it).join("target/surefire-reports")).unwrap_or_default());
    files
        .filter(|file| file.extension().is_some_and(|it| it == "xml"))
        .map(|file| (file.clone(), Stamp::of(&file)))
        .collect()
}
