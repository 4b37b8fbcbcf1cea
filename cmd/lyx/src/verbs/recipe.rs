use fabric::ApplyMode;
use loom::Recipe;
use serde_json::json;
use settings::Shelf;
use shed::Mark;
use sys::{Error, ErrorCode, Result};
use terminal::context::Context;
use terminal::editor;
use terminal::output::Reply;
use terminal::screen::{Screen, Tone, wrapped};
use workshop::recipes::{self, Given, Listed};

use super::updates::{Diff, Sync, reset};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Verb {
    /// List the shipped recipes and your own
    List,
    /// Print a recipe
    Show(Named),
    /// Put a copy of a recipe on the board, to make your own of
    New {
        /// The copy's name, for `--recipe`
        name: String,
        /// The one to copy
        #[arg(long, value_name = "RECIPE", default_value = "quick")]
        from: String,
    },
    /// Open a recipe in your editor, and check it
    Edit(Named),
    /// Check recipes, and list every fault
    Validate {
        /// Names or files [default: all on the board]
        #[arg(value_name = "RECIPE")]
        names: Vec<String>,
    },
    /// Draw a recipe's routes
    Graph {
        #[command(flatten)]
        recipe: Named,
        /// As a Mermaid flowchart
        #[arg(long)]
        mermaid: bool,
    },
    /// Walk a recipe on given outcomes, with no model and no worktree
    Simulate {
        #[command(flatten)]
        recipe: Named,
        /// What a row comes to at each visit: done, stuck or waiting, such as Lint=stuck,done or Lint=stuck:9. All else is done
        #[arg(value_name = "ROW=OUTCOMES")]
        given: Vec<Given>,
    },
    /// Print the shipped updates that your recipes lack
    Diff(Diff),
    /// Merge the shipped updates into your recipes. No edit is lost
    Sync(Sync),
    /// Put the shipped recipe back. Your edit stays in the board's history
    Reset {
        /// As `recipe list` names it
        #[arg(value_name = "RECIPE")]
        name: String,
    },
}

#[derive(clap::Args)]
pub struct Named {
    /// A name, or a YAML file
    #[arg(value_name = "RECIPE")]
    name: String,
}

impl Verb {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let find = |name: &str| Recipe::find(name, context.hub_if_any()?.as_ref(), &context.folder);
        match self {
            Self::List => list(context),
            Self::Show(Named { name }) => {
                let text = recipes::source(&name, context.hub_if_any()?.as_ref(), &context.folder)?;
                Ok(Reply::new(json!({ "name": name, "text": text }), Screen::default().line(text.trim_end()))?
                    .piping(text.into()))
            }
            Self::New { name, from } => new(context, &name, &find(&from)?),
            Self::Edit(Named { name }) => edit(context, &name),
            Self::Validate { names } => validate(context, &names),
            Self::Graph { recipe, mermaid } => graph(&find(&recipe.name)?, mermaid),
            Self::Simulate { recipe, given } => simulate(&find(&recipe.name)?, &given),
            Self::Diff(diff) => diff.run(context, Shelf::Recipes),
            Self::Sync(sync) => sync.run(context, Shelf::Recipes),
            Self::Reset { name } => reset(context, Shelf::Recipes, name.trim_end_matches(".yaml")),
        }
    }
}

fn list(context: &Context) -> Result<Reply> {
    let found = recipes::list(context.hub_if_any()?.as_ref());
    let widest = |length: fn(&Listed) -> usize| found.iter().map(length).max().unwrap_or(0);
    let indent = widest(|it| it.name.len()) + widest(|it| it.state.len()) + "ROWS".len() + 6;
    let row = |it: &Listed| {
        let about = if it.faults.is_empty() {
            it.description.clone()
        } else {
            format!("Broken; see: lyx recipe validate {}", it.name)
        };
        [it.name.clone(), it.state.to_owned(), it.rows.to_string(), wrapped(&about, indent)]
    };
    let screen = Screen::default().table(["NAME", "STATE", "ROWS", "FOR"], &Vec::from_iter(found.iter().map(row)));
    Reply::new(json!({ "recipes": found }), screen)
}

fn new(context: &Context, name: &str, model: &Recipe) -> Result<Reply> {
    let path = recipes::create(&context.own_hub()?, name, model)?;
    let hints = [format!("lyx recipe edit {name}"), format!("then: lyx run \"WHAT TO DO\" --recipe {name}")];
    Reply::new(
        json!({ "name": name, "path": path }),
        Screen::default().line(format_args!("Made {}", path.display())).hints(&hints),
    )
}

fn edit(context: &Context, name: &str) -> Result<Reply> {
    let hub = &context.own_hub()?;
    recipes::source(name, Some(hub), &context.folder)?;
    let draft = workshop::updates::draft_of(hub, Shelf::Recipes, name);
    let path = draft.clone().or(Recipe::file_of(name, Some(hub), &context.folder)).unwrap_or_default();
    editor::edit(&context.machine, &path, || {
        if draft.is_some() {
            let items = workshop::updates::sync(hub, Shelf::Recipes, &[name.to_owned()], false, ApplyMode::Apply)?;
            return items.iter().find_map(|item| item.failure()).cloned().map_or(Ok(()), Err);
        }
        hub.board().commit(&format!("Edit the recipe {name}"), None)?;
        fault_of(&[recipes::describe(name, Some(hub), &context.folder)])
            .map_or_else(|| settings::config::share(hub), Err)
    })?;
    let lines = recipes::lines(&Recipe::find(name, Some(hub), &context.folder)?);
    Reply::new(json!({ "name": name, "path": path }), Screen::default().line(recipes::text(&lines).trim_end()))
}

fn validate(context: &Context, names: &[String]) -> Result<Reply> {
    let hub = context.hub_if_any()?;
    let named = names.iter().map(|name| recipes::describe(name, hub.as_ref(), &context.folder));
    let found = if names.is_empty() { recipes::list(hub.as_ref()) } else { named.collect() };
    let error = fault_of(&found);
    let screen = error
        .as_ref()
        .map_or_else(|| Screen::default().line("No fault was found."), |error| Screen::default().error(error));
    Ok(Reply::new(json!({ "recipes": found }), screen)?.failing(error))
}

fn fault_of(found: &[Listed]) -> Option<Error> {
    let name = &found.iter().find(|it| !it.faults.is_empty())?.name;
    let mut lines: Vec<&str> = found.iter().flat_map(|it| &it.faults).map(String::as_str).collect();
    lines.dedup();
    Some(Error::new(ErrorCode::Invalid, lines.join("\n")).hint(format!("lyx recipe edit {}", shell_words::quote(name))))
}

fn graph(recipe: &Recipe, as_mermaid: bool) -> Result<Reply> {
    let lines = recipes::lines(recipe);
    let text = if as_mermaid { recipes::mermaid(&lines) } else { recipes::text(&lines) };
    Ok(Reply::new(json!({ "rows": lines, "text": text }), Screen::default().line(text.trim_end()))?.piping(text.into()))
}

fn simulate(recipe: &Recipe, given: &[Given]) -> Result<Reply> {
    let walked = recipes::simulate(recipe, given)?;
    let screen = walked.history.iter().fold(Screen::default(), |screen, entry| {
        let (tone, mark) = if entry.outcome == Mark::Done { (Tone::Good, "✓ ") } else { (Tone::Warning, "↩ ") };
        screen.put(tone, mark).line(&entry.row)
    });
    let screen = match &walked.reason {
        Some(reason) => screen.line(format_args!("The run would be {} at {}: {reason}.", walked.state, walked.row)),
        None => {
            screen.line(format_args!("The run would be done, after {}.", sys::text::count(walked.history.len(), "row")))
        }
    };
    let unused = walked.unused.iter().map(|row| format!("The walk did not come to every outcome of {row}."));
    Reply::new(&walked, unused.fold(screen, Screen::line))
}
