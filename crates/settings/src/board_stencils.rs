//! The stencils on a hub's board: where runs find them, and how they compare with those that lyx ships.

use std::path::PathBuf;

use fabric::Hub;
use serde::Serialize;
use shuttle::StencilSet;
use sys::{Result, fs};

use crate::shipped::{ShippedCopyState, ShippedFolder};

/// Returns the stencils that the runs of `hub` use. Without a hub, these are only the shipped ones.
pub fn stencils_of(hub: Option<&Hub>) -> StencilSet {
    StencilSet { folder: hub.map(|hub| hub.board_folder().join("stencils")), ..StencilSet::default() }
}

/// Logs a warning if this lyx ships newer stencils than the board's copies started as.
pub fn warn_of_newer_stencils(hub: &Hub) {
    let behind = ShippedFolder::Stencils.files().into_iter().filter(|it| it.copy_state(hub).is_behind());
    if let names @ [_, ..] = &Vec::from_iter(behind.map(|it| it.name))[..] {
        log::warn!(
            "this lyx ships newer stencils ({}); to take them: lyx stencil sync",
            sys::text::list_first_few(names)
        );
    }
}

/// What `lyx stencil list` shows of one stencil on the board.
#[derive(Debug, Serialize)]
pub struct StencilInfo {
    pub name: String,
    /// The role that a shipped stencil is for, or `own` for one of the operator's.
    pub role: &'static str,
    pub path: PathBuf,
    /// The name of its [`ShippedCopyState`].
    pub state: &'static str,
    /// The version of its text, as a step records it. `None` if the file cannot be read.
    pub version: Option<String>,
}

/// Lists the shipped stencils, and then the operator's own.
pub fn stencil_list(hub: &Hub) -> Result<Vec<StencilInfo>> {
    let stencils = stencils_of(Some(hub));
    let describe = |name: &str, role, state: ShippedCopyState| StencilInfo {
        name: name.to_owned(),
        role,
        path: stencils.path(name),
        state: state.into(),
        version: stencils.source(name).ok().flatten().map(|text| StencilSet::version_of(&text)),
    };
    let shipped = stencils::SHIPPED.iter().zip(ShippedFolder::Stencils.files());
    let mut list: Vec<_> = shipped.map(|(it, file)| describe(it.name, it.role, file.copy_state(hub))).collect();
    for file in fs::entries(&hub.board_folder().join("stencils"))?.iter().map(|file| fs::name_of(file)) {
        let name = file.strip_suffix(".md").filter(|name| !name.starts_with('.'));
        list.extend(
            name.filter(|name| list.iter().all(|it| it.name != *name))
                .map(|it| describe(it, "own", ShippedCopyState::Own)),
        );
    }
    Ok(list)
}
