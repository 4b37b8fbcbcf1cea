//! The files of a task's weft, and reading those that every run has.

use evidence::Evidence;
use fabric::Pair;
use git::{ReadStore, StoreSnapshot};
use shuttle::TaskDocument;
use sys::stored::Stored;
use sys::{Error, ErrorCode, Result};

use crate::{Step, StepId};

/// The file that says at which row the run is, and how it got there.
pub const STATUS: &str = "status.json";

/// The task's own copy of its recipe.
pub const RECIPE: &str = "recipe.yaml";

/// Whether this file of a task's weft is one that only lyx writes.
pub fn is_record(path: &str) -> bool {
    path.ends_with(".json") || path == RECIPE || path.starts_with("steps/") || path.starts_with("artifacts/")
}

/// Whether it is one of those that a run puts back without loss. An artifact is read when no run is left to do so.
pub fn is_restored(path: &str) -> bool {
    is_record(path) && !path.starts_with("artifacts/") && !TaskDocument::ALL.iter().any(|document| document.holds(path))
}

/// Fails unless the pair exists and has a run.
pub fn require_run(pair: &Pair) -> Result<()> {
    if pair.snapshot()?.read(STATUS)?.is_some() { Ok(()) } else { Err(no_run(pair)) }
}

/// A file that the weft of every run has.
pub fn require<T: Stored>(weft: &StoreSnapshot, path: &str, pair: &Pair) -> Result<T> {
    weft.load(path)?.ok_or_else(|| no_run(pair))
}

pub fn no_run(pair: &Pair) -> Error {
    if !pair.exists().unwrap_or(false) {
        return pair.not_found_error();
    }
    Error::new(ErrorCode::NoTask, format!("the pair `{}` has no run yet", pair.slug))
        .hint(format!("lyx run \"WHAT TO DO\" --task {}", pair.slug))
}

/// Every recorded step, in the order in which they began.
pub fn steps(weft: &StoreSnapshot) -> Result<Vec<Step>> {
    let load = |name: &String| weft.load::<Step>(&StepId::new(name).path()).transpose();
    let mut steps = weft.names_in("steps")?.iter().filter_map(load).collect::<Result<Vec<_>>>()?;
    steps.sort_by_key(|step| step.began.sequence);
    Ok(steps)
}

/// Oldest first.
pub fn evidence(weft: &StoreSnapshot) -> Result<Vec<Evidence>> {
    let load = |name: &String| weft.load::<Evidence>(&format!("{}/{name}", evidence::FOLDER)).transpose();
    let mut all = weft.names_in(evidence::FOLDER)?.iter().filter_map(load).collect::<Result<Vec<_>>>()?;
    all.sort_by_key(|it| (it.moment.rows_done, it.moment.sequence, it.moment.at));
    Ok(all)
}

/// The text of the task's recipe. It is empty where there is no run.
pub fn recipe_text(weft: &impl ReadStore) -> Result<String> {
    Ok(weft.read_text(RECIPE)?.unwrap_or_default())
}
