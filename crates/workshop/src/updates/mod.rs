//! The board's copies against the files that this lyx ships. No edit of a copy is ever lost.

mod config;
mod sync;

use std::path::{Path, PathBuf};

use fabric::Hub;
use formats::did_you_mean;
use serde::Serialize;
use settings::{Shelf, Shipped};
use sys::{Error, ErrorCode, Result, fs};

pub use self::config::reconcile;
pub use self::sync::{draft_of, sync};
use crate::text_diff::patch;

#[derive(Debug, Serialize)]
pub struct Difference {
    pub name: String,
    /// `shipped` for an update that the copy lacks, and `local` for an edit of it.
    pub side: &'static str,
    pub diff: String,
}

/// Those of these names; with none, all.
fn shipped(shelf: Shelf, names: &[String]) -> Result<Vec<Shipped>> {
    let mut all = shelf.shipped();
    if let Some(name) = names.iter().find(|name| all.iter().all(|it| it.name != **name)) {
        let remedy = did_you_mean(name, all.iter().map(|it| &it.name));
        let (code, noun) =
            if shelf == Shelf::Recipes { (ErrorCode::BadRecipe, "recipe") } else { (ErrorCode::BadStencil, "stencil") };
        return Err(
            Error::new(code, format!("lyx ships no {noun} `{name}`; {remedy}")).hint(format!("lyx {noun} list"))
        );
    }
    all.retain(|it| names.is_empty() || names.contains(&it.name));
    Ok(all)
}

fn one_shipped(shelf: Shelf, name: &str) -> Result<Shipped> {
    Ok(shipped(shelf, &[name.to_owned()])?.remove(0))
}

/// The shipped updates that the copies lack; `with_edits`, also what has been done to them.
pub fn diff(hub: &Hub, shelf: Shelf, names: &[String], with_edits: bool) -> Result<Vec<Difference>> {
    let mut found = Vec::new();
    for file in shipped(shelf, names)? {
        let [base, copy] = file.sides(hub)?;
        let path = file.path();
        for (side, text) in [("shipped", &file.text), ("local", &copy)].into_iter().take(1 + usize::from(with_edits)) {
            let diff = patch((&format!("original/{path}"), &base), (&format!("{side}/{path}"), text));
            found.extend((!diff.is_empty()).then(|| Difference { name: file.name.clone(), side, diff }));
        }
    }
    Ok(found)
}

/// [`put_back`], for a stencil.
pub fn reset(hub: &Hub, name: &str) -> Result<Option<String>> {
    put_back(hub, Shelf::Stencils, name)
}

/// Puts the shipped file back. If that replaces an edit, it gives the command that shows the edited one.
pub fn put_back(hub: &Hub, shelf: Shelf, name: &str) -> Result<Option<String>> {
    let file = one_shipped(shelf, name)?;
    let mut board = hub.board().open()?;
    let was_edited = file.sides(hub).map_or(true, |[base, copy]| base != copy);
    let kept = board.store.last_commit().commit().filter(|_| was_edited);
    sync::settle(&mut board.store, &file, &file.text)?;
    board.store.commit(&format!("Reset {}", file.path()))?;
    drop(board);
    settings::config::share(hub)?;
    let folder = shell_words::quote(&hub.board_folder().to_string_lossy()).into_owned();
    Ok(kept.map(|commit| format!("git -C {folder} show {}:{}", commit.short(), file.path())))
}

/// Merges the edits of a stencil into the shipped one in `source`, a checkout of LoomYard. Gives that file.
pub fn promote(hub: &Hub, name: &str, source: &Path) -> Result<PathBuf> {
    let file = one_shipped(Shelf::Stencils, name)?;
    let [base, copy] = file.sides(hub)?;
    let target = source.join(file.path());
    if !source.join("stencils/lib.rs").is_file() || !target.is_file() {
        let message = format!("{} is no checkout of LoomYard's source that has this stencil", source.display());
        return Err(Error::new(ErrorCode::BadInput, message).hint(format!("lyx stencil promote {name} --into DIR")));
    }
    if base == copy {
        let error = Error::new(ErrorCode::WrongState, format!("the stencil `{name}` has no edit to promote"));
        return Err(error.hint(format!("lyx stencil edit {name}")));
    }
    crate::stencils::require_sound(hub, &[name.to_owned()])?;
    let merged = diffy::merge(&base, &fs::read_text(&target)?, &copy).map_err(|_| {
        Error::new(ErrorCode::Conflict, format!("{} has changed in the same lines as your edit", target.display()))
            .hint("install lyx from that checkout, run `lyx stencil sync`, and promote it then")
    })?;
    fs::write(&target, merged).map(|()| target)
}
