//! `lyx cost`, which shows the tokens and the cost of each task, or of one task's steps and rows.

use status::cost::{CardCountsByModel, CostLine, CostReport};
use sys::Result;
use sys::text::{count, list_first_few};
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::ScreenText;

pub fn run(context: &CommandContext) -> Result<CommandReply> {
    let folder_context = context.folder_context()?;
    let hub = folder_context.require_hub()?;
    let report = CostReport::read(
        hub,
        context.task.as_ref().or(folder_context.task.as_ref()).map(|slug| hub.pair(slug)).as_ref(),
    )?;

    let mut tables = match (&report.steps, &report.rows) {
        (Some(steps), Some(rows)) => vec![("STEP", steps), ("ROW", rows), ("MODEL", &report.models)],
        _ => vec![("TASK", &report.tasks), ("MODEL", &report.models)],
    };
    tables.extend((report.engines.len() > 1).then_some(("ENGINE", &report.engines)));
    let mut screen = tables.into_iter().filter(|(_, lines)| !lines.is_empty()).fold(
        ScreenText::default(),
        |screen, (name, lines)| {
            screen
                .table(
                    [name, "INPUT", "OUTPUT", "CACHE WRITE", "CACHE READ", "COST"],
                    &Vec::from_iter(lines.iter().map(cells)),
                )
                .line("")
        },
    );
    if let Some(CardCountsByModel { local, handed_on, larger }) = report.cards {
        let written = count(local, "card");
        screen = screen.line(format_args!(
            "The local model wrote {written}, and handed on {handed_on}; {larger} went straight to the larger one."
        ));
    }
    let cost = report.cost;
    let last_day = report.last_day;
    let caps = report.caps;
    screen = screen.line(format_args!("{cost} in all; a task's cap is {}.", caps.spend));
    screen = screen.line(format_args!("{last_day} in the hub's last 24 hours; its cap is {}.", caps.daily));
    if let Some(first) = report.unpriced.first() {
        screen = screen.line(format_args!("The price of {} is a guess.", list_first_few(&report.unpriced)));
        screen = screen.hints(&[format!("lyx config prices --set {first}=\"INPUT OUTPUT WRITE READ\"")]);
    }
    CommandReply::new(&report, screen)
}

/// Returns one row of a table: the name, the four counts of tokens, and the cost.
fn cells(CostLine { name, usage, cost }: &CostLine) -> [String; 6] {
    let [input, output, written, read] = usage.counts().map(|count| count.to_string());
    [name.clone(), input, output, written, read, cost.to_string()]
}
