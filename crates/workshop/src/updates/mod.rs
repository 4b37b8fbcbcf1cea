//! Comparing the board's copies of stencils, recipes and config files with the files that this lyx ships, and updating
//! them. No edit of a copy is ever lost.
//!
//! A copy's *base* is the shipped text that it was made from, or was last updated to.

mod config;
mod sync;

use std::path::{Path, PathBuf};

use fabric::Hub;
use formats::did_you_mean;
use serde::Serialize;
use settings::{ShippedFile, ShippedFolder};
use sys::{Error, ErrorCode, Result, fs};

pub use self::config::reconcile;
pub use self::sync::{existing_merge_draft, sync};
use crate::text_diff::patch;

/// A diff of one shipped stencil or recipe, which shows either an update that the board's copy lacks or the operator's
/// edits of that copy.
#[derive(Debug, Serialize)]
pub struct ShippedFileDiff {
    pub name: String,
    /// `shipped` for an update that the copy lacks, and `local` for an edit of the copy.
    pub side: &'static str,
    /// A unified diff from the copy's base.
    pub diff: String,
}

/// Returns the shipped files of `shipped_folder` that are in `names`, or all of them if it is empty. Fails on an unknown name.
fn shipped_files(shipped_folder: ShippedFolder, names: &[String]) -> Result<Vec<ShippedFile>> {
    let mut all = shipped_folder.files();
    if let Some(name) = names.iter().find(|name| all.iter().all(|it| it.name != **name)) {
        let remedy = did_you_mean(name, all.iter().map(|it| &it.name));
        let (code, noun) = if shipped_folder == ShippedFolder::Recipes {
            (ErrorCode::BadRecipe, "recipe")
        } else {
            (ErrorCode::BadStencil, "stencil")
        };
        return Err(
            Error::new(code, format!("lyx ships no {noun} `{name}`; {remedy}")).hint(format!("lyx {noun} list"))
        );
    }
    all.retain(|it| names.is_empty() || names.contains(&it.name));
    Ok(all)
}

fn shipped_file(shipped_folder: ShippedFolder, name: &str) -> Result<ShippedFile> {
    Ok(shipped_files(shipped_folder, &[name.to_owned()])?.remove(0))
}

/// Returns the shipped updates that the copies lack. With `with_edits`, it also returns the operator's edits of them.
pub fn diff(
    hub: &Hub,
    shipped_folder: ShippedFolder,
    names: &[String],
    with_edits: bool,
) -> Result<Vec<ShippedFileDiff>> {
    let mut found = Vec::new();
    for file in shipped_files(shipped_folder, names)? {
        let [base, copy] = file.base_and_copy(hub)?;
        let path = file.path();
        for (side, text) in [("shipped", &file.text), ("local", &copy)].into_iter().take(1 + usize::from(with_edits)) {
            let diff = patch((&format!("original/{path}"), &base), (&format!("{side}/{path}"), text));
            found.extend((!diff.is_empty()).then(|| ShippedFileDiff { name: file.name.clone(), side, diff }));
        }
    }
    Ok(found)
}

/// Replaces the board's copy with the shipped file. If the copy was edited, it returns a git command that shows the
/// edited text from the board's history.
pub fn restore_shipped(hub: &Hub, shipped_folder: ShippedFolder, name: &str) -> Result<Option<String>> {
    let file = shipped_file(shipped_folder, name)?;
    let mut board = hub.board().open()?;
    let was_edited = file.base_and_copy(hub).map_or(true, |[base, copy]| base != copy);
    let kept = board.store.last_commit().commit().filter(|_| was_edited);
    sync::write_updated_copy(&mut board.store, &file, &file.text)?;
    board.store.commit(&format!("Reset {}", file.path()))?;
    drop(board);
    settings::config::sync_board(hub)?;
    let folder = shell_words::quote(&hub.board_folder().to_string_lossy()).into_owned();
    Ok(kept.map(|commit| format!("git -C {folder} show {}:{}", commit.short(), file.path())))
}

/// Merges the operator's edits of a stencil into the shipped stencil in `source`, a checkout of LoomYard. Returns the
/// path of the changed file.
pub fn promote(hub: &Hub, name: &str, source: &Path) -> Result<PathBuf> {
    let file = shipped_file(ShippedFolder::Stencils, name)?;
    let [base, copy] = file.base_and_copy(hub)?;
    let target = source.join(file.path());
    if !source.join("stencils/lib.rs").is_file() || !target.is_file() {
        let message = format!("{} is no checkout of LoomYard's source that has this stencil", source.display());
        return Err(Error::new(ErrorCode::BadInput, message).hint(format!("lyx stencil promote {name} --into DIR")));
    }
    if base == copy {
        let error = Error::new(ErrorCode::WrongState, format!("the stencil `{name}` has no edit to promote"));
        return Err(error.hint(format!("lyx stencil edit {name}")));
    }
    crate::stencils::require_valid(hub, &[name.to_owned()])?;
    let merged = diffy::merge(&base, &fs::read_text(&target)?, &copy).map_err(|_| {
        Error::new(ErrorCode::Conflict, format!("{} has changed in the same lines as your edit", target.display()))
            .hint("install lyx from that checkout, run `lyx stencil sync`, and promote it then")
    })?;
    fs::write(&target, merged).map(|()| target)
}
