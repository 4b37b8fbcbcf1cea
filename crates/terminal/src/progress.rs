//! What goes to stderr while a command works: notes from the libraries, and a run's rows.

use std::cell::{Cell, OnceCell};
use std::io::{IsTerminal, Write};
use std::sync::{Mutex, OnceLock, PoisonError, mpsc};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use shed::{Entry, Mark, RowName};

use crate::screen::{Screen, Tone, duration, indented, printable};

/// The live line of a run on a terminal, above which everything else is printed.
static LIVE_LINE: Mutex<Option<ProgressBar>> = Mutex::new(None);

/// Where notes go while the console has the terminal.
static DIVERSION: OnceLock<mpsc::Sender<String>> = OnceLock::new();

pub fn install() {
    if log::set_logger(&Notes).is_ok() {
        log::set_max_level(log::LevelFilter::Info);
    }
}

/// Takes the notes, until the receiver is dropped.
pub fn divert() -> mpsc::Receiver<String> {
    let (sender, notes) = mpsc::channel();
    DIVERSION.get_or_init(|| sender);
    notes
}

pub fn say(screen: &Screen) {
    let write = || drop(write!(std::io::stderr(), "{screen}"));
    match &*LIVE_LINE.lock().unwrap_or_else(PoisonError::into_inner) {
        Some(line) => line.suspend(write),
        None => write(),
    }
}

/// The logger, which prints what lyx's libraries log as notes on stderr.
struct Notes;

impl log::Log for Notes {
    /// What other crates log is for their own developers, and may hold a request's address or headers.
    fn enabled(&self, metadata: &log::Metadata<'_>) -> bool {
        ["lyx", "loomyard"].iter().any(|ours| metadata.target().starts_with(ours))
    }

    fn log(&self, record: &log::Record<'_>) {
        let is_diverted = || DIVERSION.get().is_some_and(|it| it.send(record.args().to_string()).is_ok());
        if !self.enabled(record.metadata()) || is_diverted() {
            return;
        }
        crate::events::emit("note", serde_json::json!({ "text": record.args().to_string() }));
        let tone = if record.level() <= log::Level::Warn { Tone::Warning } else { Tone::Dim };
        say(&Screen::for_stderr().put(tone, "note: ").line(indented(&record.args().to_string(), 6)));
    }

    fn flush(&self) {}
}

/// An observer that shows a run on stderr: a line for each finished row, and on a terminal a live one for the
/// current row.
pub struct RunProgress {
    line: ProgressBar,
    row_began: Cell<Instant>,
    task: String,
    /// The lines that are typed, from the first question on.
    typed: OnceCell<mpsc::Receiver<String>>,
}

impl RunProgress {
    pub fn start() -> Self {
        let line = ProgressBar::new_spinner();
        if let Ok(style) =
            ProgressStyle::with_template("{spinner:.cyan} {prefix:.bold} {wide_msg} {elapsed_precise:.dim}")
        {
            line.set_style(style.tick_chars("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏ "));
        }
        if !line.is_hidden() {
            line.enable_steady_tick(Duration::from_millis(250));
            *LIVE_LINE.lock().unwrap_or_else(PoisonError::into_inner) = Some(line.clone());
        }
        Self { line, row_began: Cell::new(Instant::now()), task: String::new(), typed: OnceCell::new() }
    }

    pub fn of_task(mut self, task: impl ToString) -> Self {
        self.task = task.to_string();
        self
    }
}

impl loom::Observer for RunProgress {
    fn row_began(&self, row: &RowName, rows_done: usize) {
        self.row_began.set(Instant::now());
        self.line.set_prefix(format!("{row} ({} done)", sys::text::count(rows_done, "row")));
        self.line.set_message("");
    }

    fn row_ended(&self, entry: &Entry, findings: &[String]) {
        let first_line = |finding: &String| {
            sys::text::shorten(finding.lines().next().unwrap_or_default().trim_end_matches(" It printed:"), 160)
        };
        let first_lines = findings.iter().take(5).map(first_line);
        say(&row_line(Screen::for_stderr(), entry, self.row_began.get().elapsed().as_secs_f64()).items(first_lines));
    }

    fn activity(&self, activity: &str) {
        if self.line.is_hidden() {
            say(&Screen::for_stderr().line(format_args!("  {activity}")));
        }
        self.line.set_message(printable(activity));
    }

    fn question(&self, question: Option<&str>) {
        let Some(question) = question else { return self.line.set_draw_target(ProgressDrawTarget::stderr()) };
        let screen =
            Screen::for_stderr().line("").put(Tone::Warning, "The agent asks:").line("").line(question).line("");
        let elsewhere = format!("lyx loom answer \"YOUR ANSWER\" --task {0}, or: lyx attach {0}", self.task);
        if !std::io::stdin().is_terminal() {
            return say(&screen.hints(&[elsewhere]));
        }
        // What was typed before the question is no answer to it.
        self.typed.get_or_init(read_lines).try_iter().for_each(drop);
        say(&screen.put(Tone::Dim, format_args!("Answer in one line here, or: {elsewhere}")).line(""));
        // The live line would draw over what is being typed.
        self.line.set_draw_target(ProgressDrawTarget::hidden());
        let _ = console::Term::stderr().clear_line();
        say(&Screen::for_stderr().put(Tone::Strong, "> "));
    }

    fn answer(&self) -> Option<String> {
        self.typed.get()?.try_iter().find(|line| !line.trim().is_empty())
    }
}

impl Drop for RunProgress {
    fn drop(&mut self) {
        LIVE_LINE.lock().unwrap_or_else(PoisonError::into_inner).take();
        self.line.finish_and_clear();
    }
}

fn read_lines() -> mpsc::Receiver<String> {
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || std::io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
    lines
}

pub fn row_line(screen: Screen, entry: &Entry, seconds: f64) -> Screen {
    let (tone, mark) = if entry.outcome == Mark::Done { (Tone::Good, "✓") } else { (Tone::Warning, "↩") };
    let reason =
        entry.reason.as_ref().map(|reason| format!("  {}", sys::text::shorten(reason, 100))).unwrap_or_default();
    screen
        .put(tone, mark)
        .put(Tone::Plain, format_args!(" {:<20}", entry.row))
        .put(Tone::Dim, format_args!("{:>7}", duration(seconds)))
        .line(reason)
}
