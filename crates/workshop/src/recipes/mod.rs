//! Listing, creating, validating, drawing and simulating recipes.

mod drawing;
mod simulation;

use std::path::{Path, PathBuf};

use fabric::Hub;
use loom::Recipe;
use serde::Serialize;
use settings::{ShippedCopyState, ShippedFolder};
use sys::{Error, ErrorCode, Result, fs};

pub use self::drawing::{RecipeDiagramRow, diagram_rows, mermaid_diagram, text_diagram};
pub use self::simulation::{ScriptedRowOutcomes, SimulationResult, simulate};

/// A summary of one recipe and its faults, as `lyx recipe list` and `lyx recipe validate` show it.
#[derive(Debug, Serialize)]
pub struct ListedRecipe {
    pub name: String,
    /// The recipe's file. `None` for a shipped recipe that has no copy on the board.
    pub path: Option<PathBuf>,
    /// How the recipe compares with the shipped one: `unchanged`, `edited`, `behind`, `edited-and-behind`, or `own` if
    /// none is shipped.
    pub state: &'static str,
    pub description: String,
    /// The number of rows, or 0 if the recipe cannot be read.
    pub rows: usize,
    /// What is wrong with the recipe, or with the stencils that it needs.
    pub faults: Vec<String>,
}

/// Returns a summary of every recipe, shipped or on the board.
pub fn list(hub: Option<&Hub>) -> Vec<ListedRecipe> {
    Recipe::names(hub).iter().map(|name| describe(name, hub, Path::new("/"))).collect()
}

/// Validates one recipe and returns its summary. `name` is a recipe's name or a path relative to `folder`, as for
/// `--recipe`.
pub fn describe(name: &str, hub: Option<&Hub>, folder: &Path) -> ListedRecipe {
    let found = Recipe::find(name, hub, folder);
    let stencils = settings::stencils_of(hub);
    let shipped = ShippedFolder::Recipes.files().into_iter().find(|it| it.name == name);
    let faults = match &found {
        Err(error) => error.message.lines().map(String::from).collect(),
        Ok(recipe) => match recipe.missing_inputs_and_stencils(&stencils, |_| false).into_result(Some(())) {
            Ok(()) => stencils.faults(&recipe.sample_briefs()).lines(),
            Err(faults) => faults.lines(),
        },
    };
    ListedRecipe {
        name: name.to_owned(),
        path: Recipe::file_of(name, hub, folder),
        state: shipped
            .map_or(ShippedCopyState::Own, |file| hub.map_or(ShippedCopyState::Unchanged, |hub| file.copy_state(hub)))
            .into(),
        description: found.as_ref().map(|recipe| recipe.description.clone()).unwrap_or_default(),
        rows: found.map_or(0, |recipe| recipe.graph.rows().len()),
        faults,
    }
}

/// Commits a copy of the recipe `model` to the board as `name`. Returns the new file's path.
pub fn create(hub: &Hub, name: &str, model: &Recipe) -> Result<PathBuf> {
    require_plain_name(name)?;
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
    settings::config::sync_board(hub).map(|()| hub.board_folder().join(path))
}

/// Returns the recipe's text, even if the recipe is invalid.
pub fn source(name: &str, hub: Option<&Hub>, folder: &Path) -> Result<String> {
    Recipe::file_of(name, hub, folder)
        .map_or_else(|| Ok(Recipe::find(name, hub, folder)?.text), |file| fs::read_text(&file))
}

/// Fails unless `name` is fit for a new recipe or stencil: up to 64 ASCII letters, digits, `-` and `_`, starting with a
/// letter or digit.
pub(crate) fn require_plain_name(name: &str) -> Result<()> {
    if lazy_regex::regex_is_match!(r"\A[A-Za-z0-9][A-Za-z0-9_-]{0,63}\z", name) {
        return Ok(());
    }
    Err(Error::new(ErrorCode::BadInput, format!("`{}` cannot be its name", sys::text::shorten(name, 80)))
        .hint("use up to 64 ASCII letters, digits, `-` and `_`"))
}
