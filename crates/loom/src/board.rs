//! What lyx lays out on a hub's board, for operators to edit.

use std::path::PathBuf;

use fabric::{Hub, Place};
use serde::Serialize;
use shuttle::Stencils;
use sys::fs::{self, Files};
use sys::{Machine, Result};

use crate::config::{self, Module};

/// The hub of `place`, made now if there is none, with every shipped file on its board.
pub fn adopt(machine: &Machine, place: &Place) -> Result<Hub> {
    let hub = Hub::adopt(place, &furniture())?;
    hub.write_launcher(&machine.lyx).map(|()| hub)
}

/// In a hub that pushes, looks at the remote and exchanges the board with it. That can wait, so a failure is a note.
pub(crate) fn share(hub: &Hub) -> Result<()> {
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
    let mut files = Files::new();
    let mut lay = |folder: &str, name: String, text: &str| {
        files.insert(format!("{folder}/{name}"), text.into());
        // What the copy started as, so that an operator's edits can be told from a later lyx's.
        files.insert(format!("{folder}/.shipped/{name}"), text.into());
    };
    stencils::SHIPPED.iter().for_each(|stencil| lay("stencils", format!("{}.md", stencil.name), stencil.text));
    recipes::SHIPPED.iter().for_each(|(name, text)| lay("recipes", format!("{name}.yaml"), text));
    files.extend(Module::ALL.iter().map(|module| (module.path(), module.template().into_bytes())));
    files
}

/// Without a hub, only the shipped ones.
pub(crate) fn stencils_of(hub: Option<&Hub>) -> Stencils {
    Stencils { folder: hub.map(|hub| hub.board_folder().join("stencils")), ..Stencils::default() }
}

#[derive(Debug, Serialize)]
pub struct StencilInfo {
    pub name: &'static str,
    pub role: &'static str,
    pub path: PathBuf,
    /// `unchanged` or `edited`.
    pub state: &'static str,
}

pub fn stencil_list(hub: &Hub) -> Result<Vec<StencilInfo>> {
    let stencils = stencils_of(Some(hub));
    let describe = |stencil: &stencils::Stencil| {
        let path = stencils.path(stencil.name);
        let is_edited =
            fs::read(&path)?.is_some_and(|bytes| sys::text::decode(&bytes).as_deref() != Some(stencil.text));
        Ok(StencilInfo {
            name: stencil.name,
            role: stencil.role,
            path,
            state: if is_edited { "edited" } else { "unchanged" },
        })
    };
    stencils::SHIPPED.iter().map(describe).collect()
}
