//! The stencils on a hub's board, and keeping that board in step with its remote.

use std::path::PathBuf;

use fabric::Hub;
use serde::Serialize;
use shuttle::StencilSet;
use sys::{Result, fs};

use crate::shipped::{Shelf, Wear};

/// Without a hub, only the shipped ones.
pub fn stencils_of(hub: Option<&Hub>) -> StencilSet {
    StencilSet { folder: hub.map(|hub| hub.board_folder().join("stencils")), ..StencilSet::default() }
}

pub fn mention_updates(hub: &Hub) {
    let behind = Shelf::Stencils.shipped().into_iter().filter(|it| it.wear(hub).is_behind());
    if let names @ [_, ..] = &Vec::from_iter(behind.map(|it| it.name))[..] {
        log::warn!(
            "this lyx ships newer stencils ({}); to take them: lyx stencil sync",
            sys::text::list_first_few(names)
        );
    }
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
        version: stencils.source(name).ok().flatten().map(|text| StencilSet::version_of(&text)),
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
