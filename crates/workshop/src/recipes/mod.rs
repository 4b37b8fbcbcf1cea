//! Listing, making and checking recipes.

mod drawing;
mod simulation;

use std::path::{Path, PathBuf};

use fabric::Hub;
use loom::Recipe;
use serde::Serialize;
use settings::{Shelf, Wear};
use sys::{Error, ErrorCode, Result, fs};

pub use self::drawing::{Line, lines, mermaid, text};
pub use self::simulation::{Given, Simulated, simulate};

#[derive(Debug, Serialize)]
pub struct Listed {
    pub name: String,
    /// `None` for a shipped one that has no copy on the board.
    pub path: Option<PathBuf>,
    pub state: &'static str,
    pub description: String,
    pub rows: usize,
    pub faults: Vec<String>,
}

pub fn list(hub: Option<&Hub>) -> Vec<Listed> {
    Recipe::names(hub).iter().map(|name| describe(name, hub, Path::new("/"))).collect()
}

/// `name` is as for `--recipe`, seen from `folder`.
pub fn describe(name: &str, hub: Option<&Hub>, folder: &Path) -> Listed {
    let found = Recipe::find(name, hub, folder);
    let stencils = settings::stencils_of(hub);
    let shipped = Shelf::Recipes.shipped().into_iter().find(|it| it.name == name);
    let faults = match &found {
        Err(error) => error.message.lines().map(String::from).collect(),
        Ok(recipe) => match recipe.pitfalls(&stencils, |_| false).into_result(Some(())) {
            Ok(()) => stencils.faults(&recipe.briefs()).lines(),
            Err(faults) => faults.lines(),
        },
    };
    Listed {
        name: name.to_owned(),
        path: Recipe::file_of(name, hub, folder),
        state: shipped.map_or(Wear::Own, |file| hub.map_or(Wear::Unchanged, |hub| file.wear(hub))).into(),
        description: found.as_ref().map(|recipe| recipe.description.clone()).unwrap_or_default(),
        rows: found.map_or(0, |recipe| recipe.graph.rows().len()),
        faults,
    }
}

/// Puts a copy of `model` on the board, and gives its file.
pub fn create(hub: &Hub, name: &str, model: &Recipe) -> Result<PathBuf> {
    require_plain(name)?;
    let mut board = hub.board().open()?;
    let path = format!("recipes/{name}.yaml");
    if let Some(known) = Recipe::names(Some(hub)).into_iter().find(|known| known.eq_ignore_ascii_case(name)) {
        return Err(Error::new(ErrorCode::BadRecipe, format!("there is a recipe `{known}` already"))
            .hint(format!("lyx recipe edit {known}")));
    }
    let schema = "# yaml-language-server: $schema=../schemas/recipe.json\n";
    let text = format!("{}{}", if model.text.contains("$schema=") { "" } else { schema }, model.text);
    board.write(&path, text, &format!("Add the recipe {name}"))?;
    drop(board);
    settings::config::share(hub).map(|()| hub.board_folder().join(path))
}

/// Its text, whether that is sound or not.
pub fn source(name: &str, hub: Option<&Hub>, folder: &Path) -> Result<String> {
    Recipe::file_of(name, hub, folder)
        .map_or_else(|| Ok(Recipe::find(name, hub, folder)?.text), |file| fs::read_text(&file))
}

pub(crate) fn require_plain(name: &str) -> Result<()> {
    if lazy_regex::regex_is_match!(r"\A[A-Za-z0-9][A-Za-z0-9_-]{0,63}\z", name) {
        return Ok(());
    }
    Err(Error::new(ErrorCode::BadInput, format!("`{}` cannot be its name", sys::text::shorten(name, 80)))
        .hint("use up to 64 ASCII letters, digits, `-` and `_`"))
}
