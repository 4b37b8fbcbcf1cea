//! Gives a checkout its hub, and puts the shipped files on the board for operators to edit.

use std::path::{Path, PathBuf};

use fabric::{FolderContext, Hub, HubPlacement};
use serde_json::Value;
use settings::config::SettingsModule;
use settings::{ShippedFile, ShippedFolder};
use sys::fs::{self, FilesByPath};
use sys::{Machine, Result};

/// Returns the hub of the folder's project, with every shipped file on its board. Makes the hub if there is none.
pub fn adopt(machine: &Machine, folder_context: &FolderContext) -> Result<Hub> {
    adopt_at(machine, folder_context, None)
}

/// As [`adopt`], but a new hub is made in the folder `chosen`, if that is given.
pub fn adopt_at(machine: &Machine, folder_context: &FolderContext, chosen: Option<PathBuf>) -> Result<Hub> {
    folder_context
        .hub
        .iter()
        .filter(|hub| git::GitDirs::of(&hub.prime).is_some())
        .try_for_each(Hub::clear_left_locks)?;
    let fallback_folder =
        machine.folder_from_variable("XDG_DATA_HOME", ".local/share").map(|data| data.join("lyx/hubs"));
    let hub = Hub::adopt(
        folder_context,
        &HubPlacement { chosen, fallback_folder, home: machine.home().map(Path::to_owned) },
        &shipped_files(),
    )?;
    update_base_copies(&hub)?;
    hub.write_launcher(&machine.lyx).map(|()| hub)
}

/// Returns the files that lyx puts on a board, by their paths there: the stencils and recipes with their base copies,
/// the settings, and the JSON Schemas.
pub(crate) fn shipped_files() -> FilesByPath {
    let copies = |it: ShippedFile| [(it.base_path(), it.text.clone().into_bytes()), (it.path(), it.text.into_bytes())];
    let shipped = [ShippedFolder::Stencils, ShippedFolder::Recipes].into_iter().flat_map(ShippedFolder::files);
    let mut files: FilesByPath = shipped.flat_map(copies).collect();
    files.extend(ShippedFolder::Config.files().into_iter().map(|it| (it.path(), it.text.into_bytes())));
    files.extend(schemas());
    files
}

/// Updates the base copy of each stencil and recipe whose text on the board equals the shipped one, so that a later
/// edit is not compared with an older text.
fn update_base_copies(hub: &Hub) -> Result<()> {
    let holds =
        |it: &ShippedFile, path: String| fs::read(&hub.board_folder().join(path)) == Ok(Some(it.text.clone().into()));
    for shipped in [ShippedFolder::Stencils, ShippedFolder::Recipes].into_iter().flat_map(ShippedFolder::files) {
        if !holds(&shipped, shipped.base_path()) && holds(&shipped, shipped.path()) {
            hub.board().open()?.write(&shipped.base_path(), shipped.text.as_str(), "Note a shipped file as taken")?;
        }
    }
    Ok(())
}

/// Returns the JSON Schemas of [`schema_files`], each with its path on the board.
pub fn schemas() -> impl Iterator<Item = (String, Vec<u8>)> {
    schema_files().into_iter().map(|(name, content)| (format!("schemas/{name}"), content))
}

/// Returns the JSON Schemas of the settings modules and of a recipe, by their files' names.
pub fn schema_files() -> FilesByPath {
    let modules = SettingsModule::ALL.iter().map(|module| (module.to_string(), settings::schema_of(*module)));
    let file = |(name, schema): (String, Value)| (format!("{name}.json"), format!("{schema:#}\n").into_bytes());
    modules.chain([("recipe".to_owned(), loom::Recipe::schema())]).map(file).collect()
}
