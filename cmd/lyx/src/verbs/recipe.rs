//! `lyx recipe`. Its verbs `diff`, `sync` and `reset` are in `updates.rs`.

use fabric::ApplyMode;
use loom::Recipe;
use serde_json::json;
use settings::ShippedFolder;
use shed::RowOutcomeKind;
use sys::{Error, ErrorCode, Result};
use terminal::context::CommandContext;
use terminal::editor;
use terminal::output::CommandReply;
use terminal::screen::{ScreenText, Tone, wrapped};
use workshop::recipes::{self, ListedRecipe, ScriptedRowOutcomes};

use super::updates::{ShippedDiffArguments, ShippedSyncArguments, reset};

/// A subcommand of `lyx recipe`, which manages recipes: the YAML files that list the rows of a run.
#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum RecipeVerb {
    /// List the shipped recipes and your own
    List,
    /// Print a recipe
    Show(RecipeArgument),
    /// Put a copy of a recipe on the board, to make your own of
    New {
        /// The copy's name, for `--recipe`
        name: String,
        /// The one to copy
        #[arg(long, value_name = "RECIPE", default_value = "quick")]
        from: String,
    },
    /// Open a recipe in your editor, and check it
    Edit(RecipeArgument),
    /// Check recipes, and list every fault
    Validate {
        /// Names or files [default: all on the board]
        #[arg(value_name = "RECIPE")]
        names: Vec<String>,
    },
    /// Draw a recipe's routes
    Graph {
        #[command(flatten)]
        recipe: RecipeArgument,
        /// As a Mermaid flowchart
        #[arg(long)]
        mermaid: bool,
    },
    /// Walk a recipe on given outcomes, with no model and no worktree
    Simulate {
        #[command(flatten)]
        recipe: RecipeArgument,
        /// What a row comes to at each visit: done, stuck or waiting, such as Lint=stuck,done or Lint=stuck:9. All else is done
        #[arg(value_name = "ROW=OUTCOMES")]
        given: Vec<ScriptedRowOutcomes>,
    },
    /// Print the shipped updates that your recipes lack
    Diff(ShippedDiffArguments),
    /// Merge the shipped updates into your recipes. No edit is lost
    Sync(ShippedSyncArguments),
    /// Put the shipped recipe back. Your edit stays in the board's history
    Reset {
        /// As `recipe list` names it
        #[arg(value_name = "RECIPE")]
        name: String,
    },
}

// The positional argument that names a recipe, by its name or by the path of its file.
#[derive(clap::Args)]
pub struct RecipeArgument {
    /// A name, or a YAML file
    #[arg(value_name = "RECIPE")]
    name: String,
}

impl RecipeVerb {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let find = |name: &str| Recipe::find(name, context.hub_if_any()?.as_ref(), &context.folder);
        match self {
            Self::List => list(context),
            Self::Show(RecipeArgument { name }) => {
                let text = recipes::source(&name, context.hub_if_any()?.as_ref(), &context.folder)?;
                Ok(CommandReply::new(
                    json!({ "name": name, "text": text }),
                    ScreenText::default().line(text.trim_end()),
                )?
                .with_piped_document(text.into()))
            }
            Self::New { name, from } => copy_recipe(context, &name, &find(&from)?),
            Self::Edit(RecipeArgument { name }) => edit(context, &name),
            Self::Validate { names } => validate(context, &names),
            Self::Graph { recipe, mermaid } => graph(&find(&recipe.name)?, mermaid),
            Self::Simulate { recipe, given } => simulate(&find(&recipe.name)?, &given),
            Self::Diff(diff) => diff.run(context, ShippedFolder::Recipes),
            Self::Sync(sync) => sync.run(context, ShippedFolder::Recipes),
            Self::Reset { name } => reset(context, ShippedFolder::Recipes, name.trim_end_matches(".yaml")),
        }
    }
}

fn list(context: &CommandContext) -> Result<CommandReply> {
    let found = recipes::list(context.hub_if_any()?.as_ref());
    let widest = |length: fn(&ListedRecipe) -> usize| found.iter().map(length).max().unwrap_or(0);
    let indent = widest(|it| it.name.len()) + widest(|it| it.state.len()) + "ROWS".len() + 6;
    let row = |it: &ListedRecipe| {
        let about = if it.faults.is_empty() {
            it.description.clone()
        } else {
            format!("Broken; see: lyx recipe validate {}", it.name)
        };
        [it.name.clone(), it.state.to_owned(), it.rows.to_string(), wrapped(&about, indent)]
    };
    let screen = ScreenText::default().table(["NAME", "STATE", "ROWS", "FOR"], &Vec::from_iter(found.iter().map(row)));
    CommandReply::new(json!({ "recipes": found }), screen)
}

/// Puts a copy of the recipe `model` on the board, as `name`.
fn copy_recipe(context: &CommandContext, name: &str, model: &Recipe) -> Result<CommandReply> {
    let path = recipes::create(&context.hub_for_changes()?, name, model)?;
    let hints = [format!("lyx recipe edit {name}"), format!("then: lyx run \"WHAT TO DO\" --recipe {name}")];
    CommandReply::new(
        json!({ "name": name, "path": path }),
        ScreenText::default().line(format_args!("Made {}", path.display())).hints(&hints),
    )
}

/// Opens the recipe `name` in the user's editor, and checks it. If a conflicting shipped update has left a draft of the
/// recipe, that draft is opened, and then synced.
fn edit(context: &CommandContext, name: &str) -> Result<CommandReply> {
    let hub = &context.hub_for_changes()?;
    recipes::source(name, Some(hub), &context.folder)?;
    let draft = workshop::updates::existing_merge_draft(hub, ShippedFolder::Recipes, name);
    let path = draft.clone().or(Recipe::file_of(name, Some(hub), &context.folder)).unwrap_or_default();
    editor::edit(&context.machine, &path, || {
        if draft.is_some() {
            let items =
                workshop::updates::sync(hub, ShippedFolder::Recipes, &[name.to_owned()], false, ApplyMode::Apply)?;
            return items.iter().find_map(|item| item.failure()).cloned().map_or(Ok(()), Err);
        }
        hub.board().commit(&format!("Edit the recipe {name}"), None)?;
        error_of(&[recipes::describe(name, Some(hub), &context.folder)])
            .map_or_else(|| settings::config::sync_board(hub), Err)
    })?;
    let lines = recipes::diagram_rows(&Recipe::find(name, Some(hub), &context.folder)?);
    CommandReply::new(
        json!({ "name": name, "path": path }),
        ScreenText::default().line(recipes::text_diagram(&lines).trim_end()),
    )
}

fn validate(context: &CommandContext, names: &[String]) -> Result<CommandReply> {
    let hub = context.hub_if_any()?;
    let named = names.iter().map(|name| recipes::describe(name, hub.as_ref(), &context.folder));
    let found = if names.is_empty() { recipes::list(hub.as_ref()) } else { named.collect() };
    let error = error_of(&found);
    let screen = error
        .as_ref()
        .map_or_else(|| ScreenText::default().line("No fault was found."), |error| ScreenText::default().error(error));
    Ok(CommandReply::new(json!({ "recipes": found }), screen)?.with_error(error))
}

/// Returns one error that lists the faults of all the recipes in `found`, or `None` if they have none.
fn error_of(found: &[ListedRecipe]) -> Option<Error> {
    let name = &found.iter().find(|it| !it.faults.is_empty())?.name;
    let mut lines: Vec<&str> = found.iter().flat_map(|it| &it.faults).map(String::as_str).collect();
    lines.dedup();
    Some(Error::new(ErrorCode::Invalid, lines.join("\n")).hint(format!("lyx recipe edit {}", shell_words::quote(name))))
}

/// Returns the reply that draws the recipe's rows and routes, as text or as a Mermaid flowchart.
fn graph(recipe: &Recipe, as_mermaid: bool) -> Result<CommandReply> {
    let lines = recipes::diagram_rows(recipe);
    let text = if as_mermaid { recipes::mermaid_diagram(&lines) } else { recipes::text_diagram(&lines) };
    Ok(CommandReply::new(json!({ "rows": lines, "text": text }), ScreenText::default().line(text.trim_end()))?
        .with_piped_document(text.into()))
}

/// Returns the reply that lists the rows which a run of `recipe` would visit, if rows had the outcomes `given`.
fn simulate(recipe: &Recipe, given: &[ScriptedRowOutcomes]) -> Result<CommandReply> {
    let walked = recipes::simulate(recipe, given)?;
    let screen = walked.history.iter().fold(ScreenText::default(), |screen, entry| {
        let (tone, mark) =
            if entry.outcome == RowOutcomeKind::Done { (Tone::Good, "✓ ") } else { (Tone::Warning, "↩ ") };
        screen.put(tone, mark).line(&entry.row)
    });
    let screen = match &walked.reason {
        Some(reason) => screen.line(format_args!("The run would be {} at {}: {reason}.", walked.state, walked.row)),
        None => {
            screen.line(format_args!("The run would be done, after {}.", sys::text::count(walked.history.len(), "row")))
        }
    };
    let unused = walked.unused.iter().map(|row| format!("The walk did not come to every outcome of {row}."));
    CommandReply::new(&walked, unused.fold(screen, ScreenText::line))
}
