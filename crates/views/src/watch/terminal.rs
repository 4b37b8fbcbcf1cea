//! Taking the terminal, and giving it back as it was.

use std::io::{self, IsTerminal, Stdout};
use std::mem::ManuallyDrop;
use std::time::Duration;

use ratatui::Frame;
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste, Event};
use ratatui::crossterm::terminal::{Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen};
use ratatui::crossterm::{cursor, execute, terminal};
use ratatui::style::{Color, Style};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use sys::{Error, ErrorCode, IoContext, Machine, Result};

/// The longest that news waits to be drawn.
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };

pub(super) struct Terminal {
    /// Its own drop would print an error, and so panic, on a terminal that is gone.
    screen: ManuallyDrop<ratatui::Terminal<CrosstermBackend<Stdout>>>,
    has_colour: bool,
}

pub(super) enum Heard {
    Event(Event),
    Nothing,
    Hangup,
}

impl Terminal {
    pub fn open(machine: &Machine) -> Result<Self> {
        if !io::stdin().is_terminal() || !io::stdout().is_terminal() || machine.variable("TERM") == Some("dumb") {
            let error = Error::new(ErrorCode::BadInput, "the console needs a terminal that can draw");
            return Err(error.hint("lyx status").hint("or in a browser: lyx ui"));
        }
        let usual_hook = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            give_back();
            usual_hook(panic);
        }));
        let screen = ratatui::Terminal::new(CrosstermBackend::new(io::stdout())).cannot("use", "the terminal")?;
        let mut terminal = Self { screen: ManuallyDrop::new(screen), has_colour: !machine.has_variable("NO_COLOR") };
        terminal.take().map(|()| terminal)
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Frame<'_>)) -> Result<()> {
        let drawn = self.screen.draw(|frame| {
            draw(frame);
            let colourless = if self.has_colour { Default::default() } else { frame.area() };
            frame.buffer_mut().set_style(colourless, Style::new().fg(Color::Reset));
        });
        drawn.map(drop).cannot("draw on", "the terminal")
    }

    /// Waits for a moment.
    pub fn listen(&self) -> Heard {
        let keyboard = io::stdin();
        // crossterm would read a closed terminal for ever, so it is asked only after a look at that.
        for wait in [Timespec::default(), TICK, Timespec::default()] {
            let mut sources = [PollFd::new(&keyboard, PollFlags::IN)];
            if poll(&mut sources, Some(&wait)).is_ok()
                && sources[0].revents().intersects(PollFlags::HUP | PollFlags::ERR)
            {
                return Heard::Hangup;
            }
            match event::poll(Duration::ZERO).and_then(|is_there| is_there.then(event::read).transpose()) {
                Ok(Some(event)) => return Heard::Event(event),
                Ok(None) => {}
                Err(_) => return Heard::Hangup,
            }
        }
        Heard::Nothing
    }

    /// Leaves the terminal to `borrower`. The next frame is drawn whole.
    pub fn lend<T>(&mut self, borrower: impl FnOnce() -> T) -> Result<T> {
        give_back();
        let result = borrower();
        self.take().map(|()| result)
    }

    /// As Ctrl-Z does where keys send signals.
    pub fn suspend(&mut self) -> Result<()> {
        self.lend(|| signal_hook::low_level::raise(signal_hook::consts::SIGTSTP))?.cannot("suspend", "the console")
    }

    fn take(&mut self) -> Result<()> {
        self.screen.swap_buffers();
        terminal::enable_raw_mode()
            .and_then(|()| execute!(io::stdout(), EnterAlternateScreen, Clear(ClearType::All), EnableBracketedPaste))
            .cannot("use", "the terminal")
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        give_back();
    }
}

/// A terminal that is gone needs nothing back.
fn give_back() {
    let _ = execute!(io::stdout(), DisableBracketedPaste, LeaveAlternateScreen, cursor::Show);
    let _ = terminal::disable_raw_mode();
}
