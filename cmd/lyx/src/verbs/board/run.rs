use scheduler::drain::{self, Drain, Drained};
use shuttle::Dollars;
use status::{Item, Stage, TaskState};
use sys::clock::{self, Timestamp};
use sys::text::count;
use sys::{Error, ErrorCode, Interrupt, Result};
use terminal::context::Context;
use terminal::output::Reply;
use terminal::run_flags::RunFlags;
use terminal::screen::Screen;
use terminal::{progress, task_list};

const GO_ON: &str = "to go on: lyx board run";

#[derive(clap::Args)]
pub struct Run {
    /// How many tasks run at once [default: 1, or as many as in a drain that has left tasks undone]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    jobs: Option<u16>,
    #[command(flatten)]
    bounds: Bounds,
    #[command(flatten, next_help_heading = "Options of each task's run")]
    flags: RunFlags,
}

#[derive(clap::Args)]
pub struct Bounds {
    /// Pause at this time: 07:30, a date and time, or a span from now such as 8h
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub stop_at: Option<Timestamp>,
    /// Pause once the hub has spent this much since the board began to run
    #[arg(long, value_name = "DOLLARS")]
    pub spend: Option<Dollars>,
    /// When no task can go on, wait for new ones, and for your approvals and retries
    #[arg(long)]
    pub watch: bool,
}

impl Run {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let interrupt = &Interrupt::watch(|presses| match presses {
            1 => log::warn!("Ctrl-C again leaves at once, and the tasks pause by themselves"),
            2 => {}
            _ => terminal::output::quit(),
        })?;
        let Self { jobs, bounds: Bounds { stop_at, spend, watch }, flags } = self;
        let machine = &context.machine;
        let hub = &context.hub().and_then(|_| context.own_hub())?;
        let on_change = &|item: &Item| {
            // Any other drain says that at its end.
            let needy = if watch { std::slice::from_ref(item) } else { &[] };
            progress::say(&task_list::with_needs(task_list::line(Screen::for_stderr(), item, 0), needy));
        };
        let drained = Drain {
            machine,
            hub,
            flags: flags.into(),
            jobs: jobs.map(usize::from).or(drain::earlier_jobs(hub)?).unwrap_or(1),
            stop_at,
            spend,
            watches: watch,
            interrupt,
            on_change,
        }
        .run()?;
        conclusion(&drained, GO_ON)
    }
}

/// How a drain has ended, with the hint `go_on` unless all is done.
pub fn conclusion(drained: &Drained, go_on: &str) -> Result<Reply> {
    let Drained { tasks: items, cost, stopped } = drained;
    let done = items.iter().filter(|item| item.is_done()).count();
    let totals = format!("{done} of {} done in this drain, for {cost}", count(items.len(), "task"));
    let screen = match items.as_slice() {
        [] => {
            Screen::default().line("The board has nothing to run.").hints(&["lyx board add \"WHAT TO DO\"".to_owned()])
        }
        _ => task_list::with_needs(task_list::list(Screen::default().line(""), items), items)
            .line("")
            .line(format_args!("{totals}.")),
    };
    let screen = stopped.iter().fold(screen, |screen, why| screen.line(format_args!("It stopped early: {why}.")));
    let error = code_of(drained).map(|code| {
        let message = stopped.as_ref().map_or(totals.clone(), |why| format!("{totals}; {why}"));
        Error::new(code, message).hint("lyx status").hint(go_on)
    });
    let screen = screen.hints(error.as_ref().map(|_| go_on.to_owned()).as_slice());
    Ok(Reply::new(drained, screen)?.failing(error))
}

fn code_of(Drained { tasks, stopped, .. }: &Drained) -> Option<ErrorCode> {
    let has = |state| tasks.iter().any(|item| item.status == Stage::Run(state));
    match () {
        () if stopped.is_some() => Some(ErrorCode::Paused),
        () if has(TaskState::Failed) => Some(ErrorCode::Failed),
        () if has(TaskState::Blocked) => Some(ErrorCode::Blocked),
        () if tasks.iter().any(|item| item.needs_a_person) => Some(ErrorCode::Waiting),
        () if has(TaskState::Paused) => Some(ErrorCode::Paused),
        () => tasks.iter().any(|item| !item.is_done() && item.status != Stage::Abandoned).then_some(ErrorCode::Waiting),
    }
}

fn time(text: &str) -> Result<Timestamp, &'static str> {
    let span = || clock::now().checked_add(humantime::parse_duration(text).ok()?).ok();
    clock::parse_upcoming(text)
        .or_else(span)
        .ok_or("give a time such as 07:30 or 2026-01-31T07:30, or a span such as 8h")
}
