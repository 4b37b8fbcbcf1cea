//! A recipe's routes, as text and as a Mermaid flowchart.

use loom::{Recipe, RecipeRow};
use serde::Serialize;
use shed::RowName;

/// One row.
#[derive(Debug, Serialize)]
pub struct Line {
    pub name: RowName,
    pub engine: String,
    pub segment: Option<String>,
    pub on_done: Option<RowName>,
    pub on_stuck: Option<RowName>,
    pub max_bounces: u32,
    /// A Burler always hands back.
    #[serde(skip)]
    is_never_done: bool,
}

/// In the order of a sound run, each row followed by those that only its bounce leads to.
pub fn lines(recipe: &Recipe) -> Vec<Line> {
    let line = |row: &RecipeRow| Line {
        name: row.name.clone(),
        engine: row.work.engine_name.to_owned(),
        segment: row.segment.clone(),
        on_done: row.on_done.clone(),
        on_stuck: row.on_stuck.clone(),
        max_bounces: row.max_bounces,
        is_never_done: row.work.descriptor.is_a_mender(),
    };
    recipe.graph.in_order().into_iter().map(|(row, _)| line(row)).collect()
}

pub fn text(lines: &[Line]) -> String {
    let mut text = String::new();
    let mut next = lines.first().map(|line| &line.name);
    let width = lines.iter().map(|line| line.name.0.len()).max().unwrap_or(0) + 2;
    for line in lines {
        let is_main = next == Some(&line.name);
        let bounce = line
            .on_stuck
            .as_ref()
            .map(|to| format!("stuck: {to}, up to {}", sys::text::count(line.max_bounces as usize, "time")));
        let onward = (!is_main && !line.is_never_done)
            .then(|| format!("done: {}", line.on_done.as_ref().map_or("the end", |to| &to.0)));
        let routes = onward.into_iter().chain(bounce).collect::<Vec<_>>().join("; ");
        let name = format!("{}{}", if is_main { "● " } else { "│ ○ " }, line.name);
        text += format!("{name:<0$}  {1:<14}  {routes}", width + 2, line.engine).trim_end();
        text += "\n";
        next = if is_main { line.on_done.as_ref() } else { next };
    }
    text + "■ the end\n"
}

/// Rows go by numbers, since a name such as `end` is one of Mermaid's own words.
pub fn mermaid(lines: &[Line]) -> String {
    let id = |name: &RowName| format!("r{}", lines.iter().position(|line| line.name == *name).unwrap_or(0));
    let node = |line: &Line| format!("    {}[\"{}\"]\n", id(&line.name), line.name);
    let mut chart = format!("flowchart TD\n{}    finish([done])\n", lines.iter().map(node).collect::<String>());
    for line in lines {
        if !line.is_never_done {
            chart += &format!("    {} --> {}\n", id(&line.name), line.on_done.as_ref().map_or("finish".to_owned(), id));
        }
        chart.extend(
            line.on_stuck
                .iter()
                .map(|to| format!("    {} -.->|stuck, up to {}| {}\n", id(&line.name), line.max_bounces, id(to))),
        );
    }
    chart
}
