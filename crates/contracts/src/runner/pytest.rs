//! Running tests with pytest, through a plugin that picks the tests and reports on each. If pytest were given their
//! ids, it would run none when one is missing.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::json;
use sys::{Result, fs};

use super::{SuiteReport, SuiteRequest, TestCaseResult, TestLocation, TestOutcome};
use crate::executor::{all_quoted, quoted, read_report, write_file};
use crate::listing::FileStamp;
use crate::python_interpreter::PythonInterpreter;

const PLUGIN: &str = include_str!("../../python/lyx_report.py");

/// The JSON report that lyx's pytest plugin writes for one process: which tests it picked, how they ended, and what it
/// imported. Under xdist there are several such processes.
#[derive(Default, Deserialize)]
#[serde(default)]
struct PytestProcessReport {
    /// For each test that was picked, by its id: its file and its name.
    picked: BTreeMap<String, (String, String)>,
    /// By a test's id: `passed`, `failed` or `skipped`, and why.
    ended: BTreeMap<String, (String, String)>,
    /// By a file that was skipped whole or could not be loaded: `skipped` or `failed`, and why.
    files: BTreeMap<String, (String, String)>,
    /// The files of all modules that the process has imported.
    loaded: Vec<PathBuf>,
}

pub(super) fn run(request: &SuiteRequest<'_>, python: &PythonInterpreter) -> Result<SuiteReport> {
    let scratch = request.executor.scratch_folder()?;
    write_file(&scratch, "lyx_report.py", PLUGIN)?;
    write_file(
        &scratch,
        "wanted.json",
        json!(Vec::from_iter(request.tests.iter().map(|it| [&it.path, &it.name]))).to_string(),
    )?;
    let fresh =
        has_doubtful_bytecode(request).then(|| format!("PYTHONPYCACHEPREFIX={}", quoted(scratch.join("bytecode"))));
    let script = format!(
        "{} PYTHONDONTWRITEBYTECODE=1 PYTHONPATH={}${{PYTHONPATH:+:$PYTHONPATH}} {} -m pytest -p lyx_report -q --tb=line \
         --color=no --maxfail=0 --continue-on-collection-errors {} {}",
        fresh.unwrap_or_default(),
        quoted(std::env::join_paths([&scratch].into_iter().chain(&python.own_paths)).unwrap_or(scratch.clone().into())),
        python.command,
        if python.has_plugin("pytest_cov") { "--no-cov" } else { "" },
        all_quoted(request.tests.iter().map(|test| format!("./{}", test.path))),
    );
    let mut ran = request.run(&script)?;
    let mut all = PytestProcessReport::default();
    for file in fs::entries(&scratch)?.iter().filter(|file| fs::name_of(file).starts_with("seen-")) {
        let PytestProcessReport { picked, ended, files, loaded } =
            serde_json::from_str(&read_report(file)).unwrap_or_default();
        all.picked.extend(picked);
        all.ended.extend(ended);
        all.files.extend(files);
        all.loaded.extend(loaded);
    }
    // Exit code 5 says only that no test was found.
    ran.exit_code = ran.exit_code.map(|code| if code == 5 { 0 } else { code });
    let test = |(id, (file, name)): (&String, &(String, String))| {
        let outcome = match all.ended.get(id) {
            Some((word, _)) if word == "passed" => TestOutcome::Passed,
            Some((word, why)) if word == "failed" => TestOutcome::Failed(why.clone()),
            _ => TestOutcome::Skipped,
        };
        let beginnings = name.match_indices([':', '[']).filter_map(|(at, _)| name.get(..at));
        TestCaseResult {
            location: TestLocation::File(file.clone()),
            names: Some(beginnings.chain([name.as_str()]).map(String::from).collect()),
            outcome,
        }
    };
    let file = |(file, (word, why)): (&String, &(String, String))| TestCaseResult {
        location: TestLocation::File(file.clone()),
        names: None,
        outcome: if word == "skipped" { TestOutcome::Skipped } else { TestOutcome::Broken(why.clone()) },
    };
    let strange = Vec::from_iter(
        all.loaded.iter().filter(|it| !it.starts_with(request.executor.top()) && !python.has_installed(it)),
    );
    let others = if strange.is_empty() { Vec::new() } else { request.executor.other_checkouts()? };
    let foreign = strange.into_iter().find(|file| others.iter().any(|it| file.starts_with(it))).cloned();
    Ok(SuiteReport {
        foreign,
        ran,
        cases: all.picked.iter().map(test).chain(all.files.iter().map(file)).collect(),
        loaded: all.loaded,
    })
}

/// Returns whether Python might run bytecode that is out of date. It takes bytecode for fresh if the source has the
/// same size, and a time in the same second.
fn has_doubtful_bytecode(request: &SuiteRequest<'_>) -> bool {
    let is_doubtful = |compiled: &PathBuf| {
        let name = format!("{}.py", fs::name_of(compiled).split('.').next()?);
        let source = FileStamp::of(&compiled.parent()?.with_file_name(name))?;
        let mut head = [0; 16];
        File::open(compiled).and_then(|mut file| file.read_exact(&mut head)).ok()?;
        let [_, flags, time, size] = *head.as_chunks().0 else { return None };
        let fits = [time, size] == [source.modified_seconds() as u32, source.size() as u32].map(u32::to_le_bytes);
        let is_never_checked = flags[0] == 1;
        Some(is_never_checked || (fits && source.has_changed_since(FileStamp::of(compiled)?)))
    };
    let folders = BTreeSet::from_iter(
        request
            .listing
            .files()
            .filter(|(name, _)| name.ends_with(".py"))
            .map(|(_, it)| it.path.with_file_name("__pycache__")),
    );
    request.executor.machine.has_variable("PYTHONPYCACHEPREFIX")
        || folders.iter().flat_map(|it| fs::entries(it).unwrap_or_default()).any(|it| is_doubtful(&it) == Some(true))
}
