//! What goes to stderr while a command works: the notes that lyx's crates log, and the progress of a run.

use std::cell::{Cell, OnceCell};
use std::io::{IsTerminal, Write};
use std::sync::{Mutex, OnceLock, PoisonError, mpsc};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use shed::{RowName, RowOutcomeKind, WalkHistoryEntry};

use crate::screen::{ScreenText, Tone, duration, indented, printable};

/// The spinner line of a run on a terminal, above which everything else is printed.
static LIVE_LINE: Mutex<Option<ProgressBar>> = Mutex::new(None);

/// The channel that notes go to, in place of stderr, while the console of `lyx watch` has the terminal.
static NOTE_DIVERSION: OnceLock<mpsc::Sender<String>> = OnceLock::new();

/// Installs the logger that prints what lyx's crates log as notes on stderr.
pub fn install_logger() {
    if log::set_logger(&NoteLogger).is_ok() {
        log::set_max_level(log::LevelFilter::Info);
    }
}

/// Sends the notes to the returned receiver in place of stderr, until that is dropped. Only the first call has this
/// effect.
pub fn divert_notes() -> mpsc::Receiver<String> {
    let (sender, notes) = mpsc::channel();
    NOTE_DIVERSION.get_or_init(|| sender);
    notes
}

/// Prints `screen` on stderr, above the spinner line if there is one.
pub fn print_to_stderr(screen: &ScreenText) {
    let write = || drop(write!(std::io::stderr(), "{screen}"));
    match &*LIVE_LINE.lock().unwrap_or_else(PoisonError::into_inner) {
        Some(line) => line.suspend(write),
        None => write(),
    }
}

/// The logger that prints what lyx's own crates log as notes on stderr, and adds the notes to any event stream.
struct NoteLogger;

impl log::Log for NoteLogger {
    /// Accepts only lyx's own crates. What other crates log is for their own developers, and may hold a request's
    /// address or headers.
    fn enabled(&self, metadata: &log::Metadata<'_>) -> bool {
        ["lyx", "loomyard"].iter().any(|ours| metadata.target().starts_with(ours))
    }

    fn log(&self, record: &log::Record<'_>) {
        let is_diverted = || NOTE_DIVERSION.get().is_some_and(|it| it.send(record.args().to_string()).is_ok());
        if !self.enabled(record.metadata()) || is_diverted() {
            return;
        }
        crate::events::emit("note", serde_json::json!({ "text": record.args().to_string() }));
        let tone = if record.level() <= log::Level::Warn { Tone::Warning } else { Tone::Dim };
        print_to_stderr(&ScreenText::for_stderr().put(tone, "note: ").line(indented(&record.args().to_string(), 6)));
    }

    fn flush(&self) {}
}

/// An observer that shows a run's progress on stderr: a line for each finished row, and on a terminal a spinner line
/// for the current row. It also shows an agent's question, and reads the answer from stdin.
pub struct RunProgress {
    /// The spinner line, which is hidden if stderr is no terminal.
    line: ProgressBar,
    /// When the current row began.
    row_began: Cell<Instant>,
    /// The task's slug, for the hints on how to answer a question.
    task: String,
    /// The lines that are read from stdin, from the first question on.
    typed_lines: OnceCell<mpsc::Receiver<String>>,
}

impl RunProgress {
    /// Makes the observer, and on a terminal shows its spinner line until the observer is dropped.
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
        Self { line, row_began: Cell::new(Instant::now()), task: String::new(), typed_lines: OnceCell::new() }
    }

    /// Sets the task that is named in the hints on how to answer a question.
    pub fn with_task(mut self, task: impl ToString) -> Self {
        self.task = task.to_string();
        self
    }
}

impl loom::RunObserver for RunProgress {
    fn row_began(&self, row: &RowName, rows_done: usize) {
        self.row_began.set(Instant::now());
        self.line.set_prefix(format!("{row} ({} done)", sys::text::count(rows_done, "row")));
        self.line.set_message("");
    }

    fn row_ended(&self, entry: &WalkHistoryEntry, findings: &[String]) {
        let first_line = |finding: &String| {
            sys::text::shorten(finding.lines().next().unwrap_or_default().trim_end_matches(" It printed:"), 160)
        };
        let first_lines = findings.iter().take(5).map(first_line);
        print_to_stderr(
            &row_line(ScreenText::for_stderr(), entry, self.row_began.get().elapsed().as_secs_f64()).items(first_lines),
        );
    }

    fn activity(&self, activity: &str) {
        if self.line.is_hidden() {
            print_to_stderr(&ScreenText::for_stderr().line(format_args!("  {activity}")));
        }
        self.line.set_message(printable(activity));
    }

    fn question(&self, question: Option<&str>) {
        let Some(question) = question else { return self.line.set_draw_target(ProgressDrawTarget::stderr()) };
        let screen =
            ScreenText::for_stderr().line("").put(Tone::Warning, "The agent asks:").line("").line(question).line("");
        let elsewhere = format!("lyx loom answer \"YOUR ANSWER\" --task {0}, or: lyx attach {0}", self.task);
        if !std::io::stdin().is_terminal() {
            return print_to_stderr(&screen.hints(&[elsewhere]));
        }
        // What was typed before the question is no answer to it.
        self.typed_lines.get_or_init(read_lines).try_iter().for_each(drop);
        print_to_stderr(&screen.put(Tone::Dim, format_args!("Answer in one line here, or: {elsewhere}")).line(""));
        // The live line would draw over what is being typed.
        self.line.set_draw_target(ProgressDrawTarget::hidden());
        let _ = console::Term::stderr().clear_line();
        print_to_stderr(&ScreenText::for_stderr().put(Tone::Strong, "> "));
    }

    fn answer(&self) -> Option<String> {
        self.typed_lines.get()?.try_iter().find(|line| !line.trim().is_empty())
    }
}

impl Drop for RunProgress {
    fn drop(&mut self) {
        LIVE_LINE.lock().unwrap_or_else(PoisonError::into_inner).take();
        self.line.finish_and_clear();
    }
}

/// Starts a thread that reads stdin, and returns the receiver of its lines.
fn read_lines() -> mpsc::Receiver<String> {
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || std::io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
    lines
}

/// Adds the line of a finished row: a mark for its outcome, its name, its duration `seconds`, and any reason.
pub fn row_line(screen: ScreenText, entry: &WalkHistoryEntry, seconds: f64) -> ScreenText {
    let (tone, mark) = if entry.outcome == RowOutcomeKind::Done { (Tone::Good, "✓") } else { (Tone::Warning, "↩") };
    let reason =
        entry.reason.as_ref().map(|reason| format!("  {}", sys::text::shorten(reason, 100))).unwrap_or_default();
    screen
        .put(tone, mark)
        .put(Tone::Plain, format_args!(" {:<20}", entry.row))
        .put(Tone::Dim, format_args!("{:>7}", duration(seconds)))
        .line(reason)
}
