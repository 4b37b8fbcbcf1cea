//! Merging the update of a shipped stencil or recipe into the board's copy, which may have been edited.
//!
//! A merge with conflicts is written to a draft beside the copy, so that runs go on with the copy until a person has
//! resolved them.

use std::path::PathBuf;

use fabric::{ApplyMode, Hub, HubAction, HubActionResult};
use git::Store;
use loom::Recipe;
use serde::{Deserialize, Serialize};
use settings::{ShippedFile, ShippedFolder};
use shuttle::conflict_marker;
use sys::stored::{self, Stored};
use sys::{Error, ErrorCode, Result, fs};

/// The two texts from which a merge draft was made: the board's copy and the shipped file. They are stored because both
/// may change again before a person resolves the draft.
#[derive(Serialize, Deserialize)]
struct MergeDraftInputs {
    copy: String,
    shipped: String,
}

impl Stored for MergeDraftInputs {
    const VERSION: u32 = 1;
}

/// The result of merging the update of a shipped file into the board's copy.
enum UpdateMerge {
    /// The merge has worked, and `text` can replace the copy.
    Clean {
        text: String,
        /// What the merge does, in words for the user.
        action: &'static str,
    },
    /// The merge has conflicts or its result is invalid, so the copy stays as it is.
    Unresolved {
        /// The text of a new draft, and what it was made from. `None` leaves the existing draft as it is.
        draft: Option<(String, MergeDraftInputs)>,
        /// Why the copy cannot be updated, in words for the user.
        why: String,
    },
}

/// Merges the shipped updates into the copies in `names`, or into all copies if it is empty. With `keeps_own`, the
/// copy's lines win each conflict. Returns what was done, or in a dry run what would be done.
pub fn sync(
    hub: &Hub,
    shipped_folder: ShippedFolder,
    names: &[String],
    keeps_own: bool,
    mode: ApplyMode,
) -> Result<Vec<HubAction>> {
    let mut board = (mode == ApplyMode::Apply).then(|| hub.board().open()).transpose()?;
    let mut items = Vec::new();
    for file in super::shipped_files(shipped_folder, names)? {
        let store = board.as_mut().map(|board| &mut board.store);
        match merge(hub, &file, keeps_own) {
            Ok(None) => {}
            Ok(Some(UpdateMerge::Clean { text, action })) => {
                items.push(
                    HubAction::new(&file.name, action)
                        .carry_out(mode, || store.map_or(Ok(()), |it| write_updated_copy(it, &file, &text))),
                );
            }
            Ok(Some(UpdateMerge::Unresolved { draft, why })) => {
                if let Some((store, (text, inputs))) = store.zip(draft) {
                    store.write(draft_path(&file), text);
                    store.save(draft_inputs_path(&file), &inputs)?;
                }
                items.push(
                    HubAction::new(&file.name, "merge the update")
                        .with_result(HubActionResult::Refused, conflict_error(&file, &why)),
                );
            }
            Err(cause) => {
                items.push(HubAction::new(&file.name, "merge the update").with_result(HubActionResult::Failed, cause))
            }
        }
    }
    if let Some(mut board) = board {
        board.store.commit(&format!("Take the shipped {shipped_folder}"))?;
        drop(board);
        settings::config::sync_board(hub)?;
    }
    Ok(items)
}

/// Returns the path of the file's merge draft, if one waits for a person to resolve it.
pub fn existing_merge_draft(hub: &Hub, shipped_folder: ShippedFolder, name: &str) -> Option<PathBuf> {
    let file = shipped_folder.files().into_iter().find(|it| it.name == name)?;
    Some(hub.board_folder().join(draft_path(&file))).filter(|path| path.is_file())
}

/// Writes `text` as the board's copy, records the shipped text as its base, and removes any merge draft.
pub(super) fn write_updated_copy(store: &mut Store, file: &ShippedFile, text: &str) -> Result<()> {
    store.write(file.path(), text);
    store.write(file.base_path(), file.text.as_str());
    [draft_path(file), draft_inputs_path(file)].iter().try_for_each(|path| store.remove(path))
}

/// Merges the shipped update into the copy, or into its draft if a person has resolved that. Returns `None` if there is
/// nothing to merge.
fn merge(hub: &Hub, file: &ShippedFile, keeps_own: bool) -> Result<Option<UpdateMerge>> {
    let [mut base, copy] = file.base_and_copy(hub)?;
    let board = hub.board_folder();
    let draft = existing_merge_draft(hub, file.folder, &file.name).map(|path| fs::read_text(&path)).transpose()?;
    let unresolved = |draft: String, shipped: &str, why: String| {
        let inputs = MergeDraftInputs { copy: copy.clone(), shipped: shipped.to_owned() };
        Ok(Some(UpdateMerge::Unresolved { draft: Some((draft, inputs)), why }))
    };
    let mut ours = copy.clone();
    match draft.zip(stored::load::<MergeDraftInputs>(&board.join(draft_inputs_path(file)))?) {
        Some((draft, inputs)) if conflict_marker(draft.as_bytes()).is_none() => {
            match diffy::merge(&inputs.copy, &copy, &draft) {
                Ok(merged) => {
                    ours = merged;
                    base = inputs.shipped;
                }
                Err(draft) => {
                    return unresolved(
                        draft,
                        &inputs.shipped,
                        "it has been edited since its draft was made".to_owned(),
                    );
                }
            }
        }
        Some(_) if !keeps_own => {
            return Ok(Some(UpdateMerge::Unresolved {
                draft: None,
                why: "its draft still has conflict markers".to_owned(),
            }));
        }
        _ if base == file.text => return Ok(None),
        _ => {}
    }
    let (text, action) = match diffy::merge(&base, &ours, &file.text) {
        Ok(text) if text == file.text => (text, "take the update"),
        Ok(text) => (text, "merge the update with your edits"),
        Err(_) if keeps_own => {
            let (merged, _) = git::merge_lines([&base, &ours, &file.text].map(String::as_bytes));
            let text = sys::text::decode_file(&merged, &board.join(file.path()))?;
            (text, "merge the update, with your lines where both changed them")
        }
        Err(draft) => return unresolved(draft, &file.text, "the update changes lines that you have edited".to_owned()),
    };
    let fault = match file.folder {
        ShippedFolder::Stencils => {
            settings::stencils_of(Some(hub)).faults_in(&file.name, &text).0.first().map(|it| it.message.clone())
        }
        _ => Recipe::parse(file.name.as_ref(), text.clone()).err().map(|error| error.message),
    };
    match fault {
        Some(fault) => unresolved(text, &file.text, format!("the merge of it is broken: {fault}")),
        None => Ok(Some(UpdateMerge::Clean { text, action })),
    }
}

/// Returns the error for a copy that cannot be updated, with hints on how to resolve it.
fn conflict_error(file: &ShippedFile, why: &str) -> Error {
    let name = &file.name;
    let noun = if file.folder == ShippedFolder::Stencils { "stencil" } else { "recipe" };
    Error::new(ErrorCode::Conflict, format!("`{name}` stays as it is, since {why}"))
        .hint(format!("settle it in its draft, where `ours` is yours: lyx {noun} edit {name}"))
        .hint(format!("or keep your lines: lyx {noun} sync {name} --keep-mine"))
}

/// Returns the path of the file's merge draft, relative to the board.
fn draft_path(file: &ShippedFile) -> String {
    format!("{}.merge", file.path())
}

/// Returns the path of the file's [`MergeDraftInputs`], relative to the board.
fn draft_inputs_path(file: &ShippedFile) -> String {
    format!("{}.pending.json", file.base_path())
}
