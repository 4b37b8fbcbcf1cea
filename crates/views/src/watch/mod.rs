//! `lyx watch`. The `Console` holds what is shown, keys change it or give an `Order`, and a frame is drawn from it
//! alone. Reading and acting happen on other threads, so that no key waits for git.

mod console;
mod feed;
mod frame;
mod keys;
mod pane;
mod terminal;

use std::path::Path;
use std::sync::mpsc::{self, Receiver};

use fabric::{FolderContext, Pair, Slug};
use sys::{Error, ErrorCode, Machine, Result, TerminationSignal};

use self::console::Console;
use self::feed::{Feed, News};
use self::keys::Order;
use self::terminal::{Heard, Terminal};
use crate::Tone;

pub struct Watch<'a> {
    pub machine: &'a Machine,
    pub folder: &'a Path,
    /// The task to show first.
    pub task: Option<Slug>,
    /// What the libraries note meanwhile, which must not be printed.
    pub notes: Receiver<String>,
}

impl Watch<'_> {
    /// Until the user leaves, and the last deed is done.
    pub fn run(self) -> Result<()> {
        let dismissal = TerminationSignal::watch()?;
        let (sender, news) = mpsc::channel();
        std::thread::scope(|scope| {
            let mut terminal = Terminal::open(self.machine)?;
            let feed = Feed::start(scope, self.machine, self.folder, sender);
            let mut console = Console::showing(self.task.clone());
            let mut is_stale = true;
            while !dismissal.was_received() {
                for news in self.notes.try_iter().map(News::Note).chain(news.try_iter()) {
                    console.learn(news);
                    is_stale = true;
                }
                feed.follow(console.chosen.as_ref());
                if std::mem::take(&mut is_stale) {
                    terminal.draw(|frame| frame::draw(frame, &mut console))?;
                }
                let event = match terminal.listen() {
                    Heard::Event(event) => event,
                    Heard::Nothing => continue,
                    Heard::Hangup => break,
                };
                is_stale = true;
                match console.take(&event) {
                    Some(Order::Quit) => break,
                    Some(Order::Suspend) => terminal.suspend()?,
                    Some(Order::Redraw) => terminal.lend(|| ())?,
                    Some(Order::Perform(task, deed)) => feed.perform(task, deed),
                    Some(Order::Attach(task, lane)) => {
                        let attached = terminal.lend(|| attach(&pair_in(self.folder, &task)?, lane, &dismissal))?;
                        console.message = attached.err().map(|error| (Tone::Bad, error.message));
                    }
                    None => {}
                }
            }
            Ok(())
        })
    }
}

fn pair_in(folder: &Path, task: &Slug) -> Result<Pair> {
    Ok(FolderContext::of(folder)?.require_hub()?.pair(task))
}

fn attach(pair: &Pair, lane: Option<u32>, dismissal: &TerminationSignal) -> Result<()> {
    let attempt = status::agents::live_in(pair, lane).into_iter().next();
    attempt.ok_or_else(|| Error::new(ErrorCode::WrongState, "its agent has ended"))?.attach(dismissal).map(drop)
}
