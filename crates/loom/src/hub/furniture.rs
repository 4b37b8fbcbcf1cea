//! What lyx lays out on a hub's board, for operators to edit.

use std::path::{Path, PathBuf};

use fabric::{Hub, Place, Siting};
use serde::Serialize;
use shuttle::Stencils;
use sys::fs::{self, Files};
use sys::{Machine, Result};

pub use super::shipped::{Shelf, Shipped, Wear};
use crate::config::{self};

/// The hub of `place`, made now if there is none, with every shipped file on its board.
pub fn adopt(machine: &Machine, place: &Place) -> Result<Hub> {
    adopt_at(machine, place, None)
}

/// As [`adopt`], with a new hub in the folder `chosen`.
pub fn adopt_at(machine: &Machine, place: &Place, chosen: Option<PathBuf>) -> Result<Hub> {
    place.hub.iter().filter(|hub| git::Location::of(&hub.prime).is_some()).try_for_each(Hub::clear_left_locks)?;
    let spare = machine.folder_named("XDG_DATA_HOME", ".local/share").map(|data| data.join("lyx/hubs"));
    let hub = Hub::adopt(place, &Siting { chosen, spare, home: machine.home().map(Path::to_owned) }, &furniture())?;
    rebase_fresh_copies(&hub)?;
    hub.write_launcher(&machine.lyx).map(|()| hub)
}

/// In a hub that pushes, looks at the remote and exchanges the board with it. That can wait, so a failure is a note.
pub fn share(hub: &Hub) -> Result<()> {
    let Some(remotes) = config::remotes(hub)? else { return Ok(()) };
    let exchange = || hub.board().open().map(drop).and_then(|()| remotes.push_shared(&hub.board()));
    if let Err(error) = remotes.look().and_then(|()| exchange()) {
        log::warn!(
            "the board is not in step with {}",
            error.message.strip_prefix("cannot use ").unwrap_or(&error.message)
        );
    }
    Ok(())
}

pub(crate) fn furniture() -> Files {
    let copies = |it: Shipped| [(it.base_path(), it.text.clone().into_bytes()), (it.path(), it.text.into_bytes())];
    let shipped = [Shelf::Stencils, Shelf::Recipes].into_iter().flat_map(Shelf::shipped);
    let mut files: Files = shipped.flat_map(copies).collect();
    files.extend(Shelf::Config.shipped().into_iter().map(|it| (it.path(), it.text.into_bytes())));
    files.extend(schemas());
    files
}

/// By their paths on the board.
pub fn schemas() -> impl Iterator<Item = (String, Vec<u8>)> {
    crate::schema::all().into_iter().map(|(name, content)| (format!("schemas/{name}"), content))
}

/// Without a hub, only the shipped ones.
pub fn stencils_of(hub: Option<&Hub>) -> Stencils {
    Stencils { folder: hub.map(|hub| hub.board_folder().join("stencils")), ..Stencils::default() }
}

pub(crate) fn mention_updates(hub: &Hub) {
    let behind = Shelf::Stencils.shipped().into_iter().filter(|it| it.wear(hub).is_behind());
    if let names @ [_, ..] = &Vec::from_iter(behind.map(|it| it.name))[..] {
        log::warn!("this lyx ships newer stencils ({}); to take them: lyx stencil sync", sys::text::some_of(names));
    }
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

#[derive(Debug, Serialize)]
pub struct StencilInfo {
    pub name: String,
    pub role: &'static str,
    pub path: PathBuf,
    /// A [`Wear`].
    pub state: &'static str,
    /// As a step records it; `None` if the file cannot be read.
    pub version: Option<String>,
}

/// The shipped stencils, and then the operator's own.
pub fn stencil_list(hub: &Hub) -> Result<Vec<StencilInfo>> {
    let stencils = stencils_of(Some(hub));
    let describe = |name: &str, role, wear: Wear| StencilInfo {
        name: name.to_owned(),
        role,
        path: stencils.path(name),
        state: wear.into(),
        version: stencils.source(name).ok().flatten().map(|text| Stencils::version_of(&text)),
    };
    let shipped = stencils::SHIPPED.iter().zip(Shelf::Stencils.shipped());
    let mut list: Vec<_> = shipped.map(|(it, file)| describe(it.name, it.role, file.wear(hub))).collect();
    for file in fs::entries(&hub.board_folder().join("stencils"))?.iter().map(|file| fs::name_of(file)) {
        let name = file.strip_suffix(".md").filter(|name| !name.starts_with('.'));
        list.extend(
            name.filter(|name| list.iter().all(|it| it.name != *name)).map(|it| describe(it, "own", Wear::Own)),
        );
    }
    Ok(list)
}
