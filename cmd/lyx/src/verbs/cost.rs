use status::cost::{Line, Report, Split};
use sys::Result;
use sys::text::{count, list_first_few};
use terminal::context::Context;
use terminal::output::Reply;
use terminal::screen::Screen;

pub fn run(context: &Context) -> Result<Reply> {
    let place = context.place()?;
    let hub = place.require_hub()?;
    let report = Report::read(hub, context.task.as_ref().or(place.task.as_ref()).map(|slug| hub.pair(slug)).as_ref())?;

    let mut tables = match (&report.steps, &report.rows) {
        (Some(steps), Some(rows)) => vec![("STEP", steps), ("ROW", rows), ("MODEL", &report.models)],
        _ => vec![("TASK", &report.tasks), ("MODEL", &report.models)],
    };
    tables.extend((report.engines.len() > 1).then_some(("ENGINE", &report.engines)));
    let mut screen =
        tables.into_iter().filter(|(_, lines)| !lines.is_empty()).fold(Screen::default(), |screen, (name, lines)| {
            screen
                .table(
                    [name, "INPUT", "OUTPUT", "CACHE WRITE", "CACHE READ", "COST"],
                    &Vec::from_iter(lines.iter().map(cells)),
                )
                .line("")
        });
    if let Some(Split { local, handed_on, larger }) = report.cards {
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
    Reply::new(&report, screen)
}

fn cells(Line { name, usage, cost }: &Line) -> [String; 6] {
    let [input, output, written, read] = usage.counts().map(|count| count.to_string());
    [name.clone(), input, output, written, read, cost.to_string()]
}
