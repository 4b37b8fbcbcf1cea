//! Giving a checkout its hub, with the files that lyx lays out on the board for operators to edit.

use std::path::{Path, PathBuf};

use fabric::{FolderContext, Hub, HubPlacement};
use serde_json::Value;
use settings::config::Module;
use settings::{Shelf, Shipped};
use sys::fs::{self, FilesByPath};
use sys::{Machine, Result};

/// The hub of `place`, made now if there is none, with every shipped file on its board.
pub fn adopt(machine: &Machine, place: &FolderContext) -> Result<Hub> {
    adopt_at(machine, place, None)
}

/// As [`adopt`], with a new hub in the folder `chosen`.
pub fn adopt_at(machine: &Machine, place: &FolderContext, chosen: Option<PathBuf>) -> Result<Hub> {
    place.hub.iter().filter(|hub| git::GitDirs::of(&hub.prime).is_some()).try_for_each(Hub::clear_left_locks)?;
    let spare = machine.folder_from_variable("XDG_DATA_HOME", ".local/share").map(|data| data.join("lyx/hubs"));
    let hub = Hub::adopt(
        place,
        &HubPlacement { chosen, fallback_folder: spare, home: machine.home().map(Path::to_owned) },
        &furniture(),
    )?;
    rebase_fresh_copies(&hub)?;
    hub.write_launcher(&machine.lyx).map(|()| hub)
}

pub(crate) fn furniture() -> FilesByPath {
    let copies = |it: Shipped| [(it.base_path(), it.text.clone().into_bytes()), (it.path(), it.text.into_bytes())];
    let shipped = [Shelf::Stencils, Shelf::Recipes].into_iter().flat_map(Shelf::shipped);
    let mut files: FilesByPath = shipped.flat_map(copies).collect();
    files.extend(Shelf::Config.shipped().into_iter().map(|it| (it.path(), it.text.into_bytes())));
    files.extend(schemas());
    files
}

/// Notes the copies that are the shipped ones again, so that a later edit is not measured from an older text.
fn rebase_fresh_copies(hub: &Hub) -> Result<()> {
    let holds =
        |it: &Shipped, path: String| fs::read(&hub.board_folder().join(path)) == Ok(Some(it.text.clone().into()));
    for shipped in [Shelf::Stencils, Shelf::Recipes].into_iter().flat_map(Shelf::shipped) {
        if !holds(&shipped, shipped.base_path()) && holds(&shipped, shipped.path()) {
            hub.board().open()?.write(&shipped.base_path(), shipped.text.as_str(), "Note a shipped file as taken")?;
        }
    }
    Ok(())
}

/// By their paths on the board.
pub fn schemas() -> impl Iterator<Item = (String, Vec<u8>)> {
    schema_files().into_iter().map(|(name, content)| (format!("schemas/{name}"), content))
}

/// The JSON Schemas of the settings modules and of a recipe, by their files' names.
pub fn schema_files() -> FilesByPath {
    let modules = Module::ALL.iter().map(|module| (module.to_string(), settings::schema_of(*module)));
    let file = |(name, schema): (String, Value)| (format!("{name}.json"), format!("{schema:#}\n").into_bytes());
    modules.chain([("recipe".to_owned(), loom::Recipe::schema())]).map(file).collect()
}
