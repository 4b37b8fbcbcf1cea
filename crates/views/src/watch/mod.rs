//! The full-screen terminal console, `lyx watch`.
//!
//! `ConsoleState` holds all that is shown, and each frame is drawn from it alone. A key either changes that state or
//! yields a `ConsoleCommand` for the main loop. Reading the hub and acting on tasks happen on other threads, so that no
//! key waits for git.

mod background;
mod console;
mod frame;
mod keys;
mod pane;
mod terminal;

use std::path::Path;
use std::sync::mpsc::{self, Receiver};

use fabric::{FolderContext, Pair, Slug};
use sys::{Error, ErrorCode, Machine, Result, TerminationSignal};

use self::background::{BackgroundThreads, ConsoleUpdate};
use self::console::ConsoleState;
use self::keys::ConsoleCommand;
use self::terminal::{ConsoleTerminal, TerminalInput};
use crate::Tone;

/// One session of the terminal console (`lyx watch`), with all that it needs to start.
pub struct ConsoleSession<'a> {
    pub machine: &'a Machine,
    /// The folder whose hub is shown.
    pub folder: &'a Path,
    /// The task to show first.
    pub task: Option<Slug>,
    /// The messages that lyx logs while the console is open. The console shows them, since printing them would garble
    /// it.
    pub notes: Receiver<String>,
}

impl ConsoleSession<'_> {
    /// Runs the console. Returns when the user has left it and the last action that they asked for is done.
    pub fn run(self) -> Result<()> {
        let termination = TerminationSignal::watch()?;
        let (sender, updates) = mpsc::channel();
        std::thread::scope(|scope| {
            let mut terminal = ConsoleTerminal::open(self.machine)?;
            let threads = BackgroundThreads::start(scope, self.machine, self.folder, sender);
            let mut console = ConsoleState::showing(self.task.clone());
            let mut is_stale = true;
            while !termination.was_received() {
                for update in self.notes.try_iter().map(ConsoleUpdate::Note).chain(updates.try_iter()) {
                    console.apply_update(update);
                    is_stale = true;
                }
                threads.follow(console.selected.as_ref());
                if std::mem::take(&mut is_stale) {
                    terminal.draw(|frame| frame::draw(frame, &mut console))?;
                }
                let event = match terminal.wait_for_input() {
                    TerminalInput::Event(event) => event,
                    TerminalInput::Nothing => continue,
                    TerminalInput::Hangup => break,
                };
                is_stale = true;
                match console.handle_event(&event) {
                    Some(ConsoleCommand::Quit) => break,
                    Some(ConsoleCommand::Suspend) => terminal.suspend()?,
                    Some(ConsoleCommand::Redraw) => terminal.with_normal_terminal(|| ())?,
                    Some(ConsoleCommand::Perform(task, action)) => threads.perform(task, action),
                    Some(ConsoleCommand::Attach(task, lane)) => {
                        let attached = terminal
                            .with_normal_terminal(|| attach(&pair_in(self.folder, &task)?, lane, &termination))?;
                        console.message = attached.err().map(|error| (Tone::Bad, error.message));
                    }
                    None => {}
                }
            }
            Ok(())
        })
    }
}

/// Returns the pair of `task` in the hub that `folder` belongs to.
fn pair_in(folder: &Path, task: &Slug) -> Result<Pair> {
    Ok(FolderContext::of(folder)?.require_hub()?.pair(task))
}

/// Connects the user's terminal to the task's live agent in `lane`, until the user detaches or the agent ends.
fn attach(pair: &Pair, lane: Option<u32>, termination: &TerminationSignal) -> Result<()> {
    let attempt = status::agents::live_in(pair, lane).into_iter().next();
    attempt.ok_or_else(|| Error::new(ErrorCode::WrongState, "its agent has ended"))?.attach(termination).map(drop)
}
