//! pytest, with a plugin that picks the tests and reports on each. Given their ids, pytest would run none if one
//! were missing.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::json;
use sys::{Result, fs};

use super::{Case, Order, Outcome, Place, Report};
use crate::key::Interpreter;
use crate::survey::Stamp;
use crate::yard::{all_quoted, put, quoted, report_in};

const PLUGIN: &str = include_str!("../../python/lyx_report.py");

/// What one process has seen. Under xdist there are several.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Seen {
    /// For each test that it has picked, by its id: its file and its name.
    picked: BTreeMap<String, (String, String)>,
    /// By a test's id: `passed`, `failed` or `skipped`, and why.
    ended: BTreeMap<String, (String, String)>,
    /// By a file that was skipped whole or could not be loaded, the same.
    files: BTreeMap<String, (String, String)>,
    loaded: Vec<PathBuf>,
}

pub(super) fn run(order: &Order<'_>, python: &Interpreter) -> Result<Report> {
    let room = order.yard.room()?;
    put(&room, "lyx_report.py", PLUGIN)?;
    put(&room, "wanted.json", json!(Vec::from_iter(order.tests.iter().map(|it| [&it.path, &it.name]))).to_string())?;
    let fresh = has_doubtful_bytecode(order).then(|| format!("PYTHONPYCACHEPREFIX={}", quoted(room.join("bytecode"))));
    let script = format!(
        "{} PYTHONDONTWRITEBYTECODE=1 PYTHONPATH={}${{PYTHONPATH:+:$PYTHONPATH}} {} -m pytest -p lyx_report -q --tb=line \
         --color=no --maxfail=0 --continue-on-collection-errors {} {}",
        fresh.unwrap_or_default(),
        quoted(std::env::join_paths([&room].into_iter().chain(&python.own_paths)).unwrap_or(room.clone().into())),
        python.command,
        if python.has_plugin("pytest_cov") { "--no-cov" } else { "" },
        all_quoted(order.tests.iter().map(|test| format!("./{}", test.path))),
    );
    let mut ran = order.run(&script)?;
    let mut all = Seen::default();
    for file in fs::entries(&room)?.iter().filter(|file| fs::name_of(file).starts_with("seen-")) {
        let Seen { picked, ended, files, loaded } = serde_json::from_str(&report_in(file)).unwrap_or_default();
        all.picked.extend(picked);
        all.ended.extend(ended);
        all.files.extend(files);
        all.loaded.extend(loaded);
    }
    // That says only that no test was found.
    ran.exit_code = ran.exit_code.map(|code| if code == 5 { 0 } else { code });
    let test = |(id, (file, name)): (&String, &(String, String))| {
        let outcome = match all.ended.get(id) {
            Some((word, _)) if word == "passed" => Outcome::Passed,
            Some((word, why)) if word == "failed" => Outcome::Failed(why.clone()),
            _ => Outcome::Skipped,
        };
        let beginnings = name.match_indices([':', '[']).filter_map(|(at, _)| name.get(..at));
        Case {
            place: Place::File(file.clone()),
            names: Some(beginnings.chain([name.as_str()]).map(String::from).collect()),
            outcome,
        }
    };
    let file = |(file, (word, why)): (&String, &(String, String))| Case {
        place: Place::File(file.clone()),
        names: None,
        outcome: if word == "skipped" { Outcome::Skipped } else { Outcome::Broken(why.clone()) },
    };
    let strange =
        Vec::from_iter(all.loaded.iter().filter(|it| !it.starts_with(order.yard.top()) && !python.has_installed(it)));
    let others = if strange.is_empty() { Vec::new() } else { order.yard.other_checkouts()? };
    let foreign = strange.into_iter().find(|file| others.iter().any(|it| file.starts_with(it))).cloned();
    Ok(Report {
        foreign,
        ran,
        cases: all.picked.iter().map(test).chain(all.files.iter().map(file)).collect(),
        loaded: all.loaded,
    })
}

/// Python takes its bytecode for fresh if the source has the same size, and a time in the same second.
fn has_doubtful_bytecode(order: &Order<'_>) -> bool {
    let is_doubtful = |compiled: &PathBuf| {
        let name = format!("{}.py", fs::name_of(compiled).split('.').next()?);
        let source = Stamp::of(&compiled.parent()?.with_file_name(name))?;
        let mut head = [0; 16];
        File::open(compiled).and_then(|mut file| file.read_exact(&mut head)).ok()?;
        let [_, flags, time, size] = *head.as_chunks().0 else { return None };
        let fits = [time, size] == [source.modified_seconds() as u32, source.size() as u32].map(u32::to_le_bytes);
        let is_never_checked = flags[0] == 1;
        Some(is_never_checked || (fits && source.has_changed_since(Stamp::of(compiled)?)))
    };
    let folders = BTreeSet::from_iter(
        order
            .survey
            .files()
            .filter(|(name, _)| name.ends_with(".py"))
            .map(|(_, it)| it.path.with_file_name("__pycache__")),
    );
    order.yard.machine.has_variable("PYTHONPYCACHEPREFIX")
        || folders.iter().flat_map(|it| fs::entries(it).unwrap_or_default()).any(|it| is_doubtful(&it) == Some(true))
}
