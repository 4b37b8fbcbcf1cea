//! Merging a shipped update into an edited copy.
//!
//! A conflict goes into a draft beside the copy, so that runs go on with the copy until a person has settled it.

use std::path::PathBuf;

use fabric::{ApplyMode, Hub, HubAction, HubActionResult};
use git::Store;
use loom::Recipe;
use serde::{Deserialize, Serialize};
use settings::{Shelf, Shipped};
use shuttle::conflict_marker;
use sys::stored::{self, Stored};
use sys::{Error, ErrorCode, Result, fs};

/// What a draft was made of, since both may change again before it is settled.
#[derive(Serialize, Deserialize)]
struct Pending {
    copy: String,
    shipped: String,
}

impl Stored for Pending {
    const VERSION: u32 = 1;
}

enum Merge {
    Clean {
        text: String,
        action: &'static str,
    },
    /// `None` leaves the draft as it is.
    Unsettled {
        draft: Option<(String, Pending)>,
        why: String,
    },
}

/// Takes the shipped updates of these names, or of all. With `keeps_own`, the copy's lines win each conflict.
pub fn sync(hub: &Hub, shelf: Shelf, names: &[String], keeps_own: bool, pass: ApplyMode) -> Result<Vec<HubAction>> {
    let mut board = (pass == ApplyMode::Apply).then(|| hub.board().open()).transpose()?;
    let mut items = Vec::new();
    for file in super::shipped(shelf, names)? {
        let store = board.as_mut().map(|board| &mut board.store);
        match merge(hub, &file, keeps_own) {
            Ok(None) => {}
            Ok(Some(Merge::Clean { text, action })) => {
                items.push(
                    HubAction::new(&file.name, action)
                        .carry_out(pass, || store.map_or(Ok(()), |it| settle(it, &file, &text))),
                );
            }
            Ok(Some(Merge::Unsettled { draft, why })) => {
                if let Some((store, (text, pending))) = store.zip(draft) {
                    store.write(draft_path(&file), text);
                    store.save(pending_path(&file), &pending)?;
                }
                items.push(
                    HubAction::new(&file.name, "merge the update")
                        .with_result(HubActionResult::Refused, conflict(&file, &why)),
                );
            }
            Err(cause) => {
                items.push(HubAction::new(&file.name, "merge the update").with_result(HubActionResult::Failed, cause))
            }
        }
    }
    if let Some(mut board) = board {
        board.store.commit(&format!("Take the shipped {shelf}"))?;
        drop(board);
        settings::config::share(hub)?;
    }
    Ok(items)
}

/// The draft that waits to be settled, if there is one.
pub fn draft_of(hub: &Hub, shelf: Shelf, name: &str) -> Option<PathBuf> {
    let file = shelf.shipped().into_iter().find(|it| it.name == name)?;
    Some(hub.board_folder().join(draft_path(&file))).filter(|path| path.is_file())
}

/// Makes `text` the copy, as one that has all that is shipped.
pub(super) fn settle(store: &mut Store, file: &Shipped, text: &str) -> Result<()> {
    store.write(file.path(), text);
    store.write(file.base_path(), file.text.as_str());
    [draft_path(file), pending_path(file)].iter().try_for_each(|path| store.remove(path))
}

fn merge(hub: &Hub, file: &Shipped, keeps_own: bool) -> Result<Option<Merge>> {
    let [mut base, copy] = file.sides(hub)?;
    let board = hub.board_folder();
    let draft = draft_of(hub, file.shelf, &file.name).map(|path| fs::read_text(&path)).transpose()?;
    let unsettled = |draft: String, shipped: &str, why: String| {
        let pending = Pending { copy: copy.clone(), shipped: shipped.to_owned() };
        Ok(Some(Merge::Unsettled { draft: Some((draft, pending)), why }))
    };
    let mut ours = copy.clone();
    match draft.zip(stored::load::<Pending>(&board.join(pending_path(file)))?) {
        Some((draft, pending)) if conflict_marker(draft.as_bytes()).is_none() => {
            match diffy::merge(&pending.copy, &copy, &draft) {
                Ok(merged) => {
                    ours = merged;
                    base = pending.shipped;
                }
                Err(draft) => {
                    return unsettled(
                        draft,
                        &pending.shipped,
                        "it has been edited since its draft was made".to_owned(),
                    );
                }
            }
        }
        Some(_) if !keeps_own => {
            return Ok(Some(Merge::Unsettled { draft: None, why: "its draft still has conflict markers".to_owned() }));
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
        Err(draft) => return unsettled(draft, &file.text, "the update changes lines that you have edited".to_owned()),
    };
    let fault = match file.shelf {
        Shelf::Stencils => {
            settings::stencils_of(Some(hub)).faults_in(&file.name, &text).0.first().map(|it| it.message.clone())
        }
        _ => Recipe::parse(file.name.as_ref(), text.clone()).err().map(|error| error.message),
    };
    match fault {
        Some(fault) => unsettled(text, &file.text, format!("the merge of it is broken: {fault}")),
        None => Ok(Some(Merge::Clean { text, action })),
    }
}

fn conflict(file: &Shipped, why: &str) -> Error {
    let name = &file.name;
    let noun = if file.shelf == Shelf::Stencils { "stencil" } else { "recipe" };
    Error::new(ErrorCode::Conflict, format!("`{name}` stays as it is, since {why}"))
        .hint(format!("settle it in its draft, where `ours` is yours: lyx {noun} edit {name}"))
        .hint(format!("or keep your lines: lyx {noun} sync {name} --keep-mine"))
}

fn draft_path(file: &Shipped) -> String {
    format!("{}.merge", file.path())
}

fn pending_path(file: &Shipped) -> String {
    format!("{}.pending.json", file.base_path())
}
