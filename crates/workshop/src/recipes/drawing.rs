//! Drawing a recipe's rows and the routes between them, as text and as a Mermaid flowchart.

use loom::{Recipe, RecipeRow};
use serde::Serialize;
use shed::RowName;

/// One row of a recipe as `lyx recipe graph` draws it, with the rows that it leads to.
#[derive(Debug, Serialize)]
pub struct RecipeDiagramRow {
    pub name: RowName,
    /// The name of the engine that does the row's work.
    pub engine: String,
    pub segment: Option<String>,
    /// The row that follows when this one is done. `None` if the run ends there.
    pub on_done: Option<RowName>,
    /// The row that follows when this one is stuck.
    pub on_stuck: Option<RowName>,
    /// How many times the row may send the run to `on_stuck`.
    pub max_bounces: u32,
    /// Whether the row is a mender (a Burler), which always hands back through `on_stuck`.
    #[serde(skip)]
    is_never_done: bool,
}

/// Returns the recipe's rows: those of the main path in order, each followed by the rows that only its bounce leads to.
pub fn diagram_rows(recipe: &Recipe) -> Vec<RecipeDiagramRow> {
    let diagram_row = |row: &RecipeRow| RecipeDiagramRow {
        name: row.name.clone(),
        engine: row.work.engine_name.to_owned(),
        segment: row.segment.clone(),
        on_done: row.on_done.clone(),
        on_stuck: row.on_stuck.clone(),
        max_bounces: row.max_bounces,
        is_never_done: row.work.descriptor.is_a_mender(),
    };
    recipe.graph.in_order().into_iter().map(|(row, _)| diagram_row(row)).collect()
}

/// Draws the rows as plain text, one on each line. Rows that are off the main path are indented.
pub fn text_diagram(rows: &[RecipeDiagramRow]) -> String {
    let mut text = String::new();
    let mut next = rows.first().map(|row| &row.name);
    let width = rows.iter().map(|row| row.name.0.len()).max().unwrap_or(0) + 2;
    for row in rows {
        let is_main = next == Some(&row.name);
        let bounce = row
            .on_stuck
            .as_ref()
            .map(|to| format!("stuck: {to}, up to {}", sys::text::count(row.max_bounces as usize, "time")));
        let onward = (!is_main && !row.is_never_done)
            .then(|| format!("done: {}", row.on_done.as_ref().map_or("the end", |to| &to.0)));
        let routes = onward.into_iter().chain(bounce).collect::<Vec<_>>().join("; ");
        let name = format!("{}{}", if is_main { "● " } else { "│ ○ " }, row.name);
        text += format!("{name:<0$}  {1:<14}  {routes}", width + 2, row.engine).trim_end();
        text += "\n";
        next = if is_main { row.on_done.as_ref() } else { next };
    }
    text + "■ the end\n"
}

/// Draws the rows as a Mermaid flowchart. The nodes' ids are numbered, since a row's name such as `end` can be a
/// Mermaid keyword.
pub fn mermaid_diagram(rows: &[RecipeDiagramRow]) -> String {
    let id = |name: &RowName| format!("r{}", rows.iter().position(|row| row.name == *name).unwrap_or(0));
    let node = |row: &RecipeDiagramRow| format!("    {}[\"{}\"]\n", id(&row.name), row.name);
    let mut chart = format!("flowchart TD\n{}    finish([done])\n", rows.iter().map(node).collect::<String>());
    for row in rows {
        if !row.is_never_done {
            chart += &format!("    {} --> {}\n", id(&row.name), row.on_done.as_ref().map_or("finish".to_owned(), id));
        }
        chart.extend(
            row.on_stuck
                .iter()
                .map(|to| format!("    {} -.->|stuck, up to {}| {}\n", id(&row.name), row.max_bounces, id(to))),
        );
    }
    chart
}
