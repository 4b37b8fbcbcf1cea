//! Putting the user's terminal into full-screen mode, reading its input, and restoring it.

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

/// The longest wait for input, and so the longest that an update waits to be drawn.
const INPUT_TIMEOUT: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };

/// The user's terminal while the console has it in raw, full-screen mode. Dropping it restores the terminal.
pub(super) struct ConsoleTerminal {
    /// Never dropped: if the terminal is gone, ratatui's drop would print an error, and that would panic.
    screen: ManuallyDrop<ratatui::Terminal<CrosstermBackend<Stdout>>>,
    has_colour: bool,
}

/// The result of waiting briefly for input from the user's terminal.
pub(super) enum TerminalInput {
    /// A key was pressed, text was pasted, or the terminal has reported some other event.
    Event(Event),
    /// No input came in time.
    Nothing,
    /// The terminal has been closed, or cannot be read.
    Hangup,
}

impl ConsoleTerminal {
    /// Puts the terminal into full-screen mode, and has a panic restore it. Fails if there is no terminal that can
    /// draw.
    pub fn open(machine: &Machine) -> Result<Self> {
        if !io::stdin().is_terminal() || !io::stdout().is_terminal() || machine.variable("TERM") == Some("dumb") {
            let error = Error::new(ErrorCode::BadInput, "the console needs a terminal that can draw");
            return Err(error.hint("lyx status").hint("or in a browser: lyx ui"));
        }
        let usual_hook = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            restore_terminal();
            usual_hook(panic);
        }));
        let screen = ratatui::Terminal::new(CrosstermBackend::new(io::stdout())).cannot("use", "the terminal")?;
        let mut terminal = Self { screen: ManuallyDrop::new(screen), has_colour: !machine.has_variable("NO_COLOR") };
        terminal.enter_full_screen().map(|()| terminal)
    }

    /// Draws one frame, without colours if `NO_COLOR` is set.
    pub fn draw(&mut self, draw: impl FnOnce(&mut Frame<'_>)) -> Result<()> {
        let drawn = self.screen.draw(|frame| {
            draw(frame);
            let colourless = if self.has_colour { Default::default() } else { frame.area() };
            frame.buffer_mut().set_style(colourless, Style::new().fg(Color::Reset));
        });
        drawn.map(drop).cannot("draw on", "the terminal")
    }

    /// Waits for input, for at most [`INPUT_TIMEOUT`].
    pub fn wait_for_input(&self) -> TerminalInput {
        let keyboard = io::stdin();
        // crossterm would read a closed terminal for ever, so each poll of it follows a check for a hangup.
        for wait in [Timespec::default(), INPUT_TIMEOUT, Timespec::default()] {
            let mut sources = [PollFd::new(&keyboard, PollFlags::IN)];
            if poll(&mut sources, Some(&wait)).is_ok()
                && sources[0].revents().intersects(PollFlags::HUP | PollFlags::ERR)
            {
                return TerminalInput::Hangup;
            }
            match event::poll(Duration::ZERO).and_then(|is_there| is_there.then(event::read).transpose()) {
                Ok(Some(event)) => return TerminalInput::Event(event),
                Ok(None) => {}
                Err(_) => return TerminalInput::Hangup,
            }
        }
        TerminalInput::Nothing
    }

    /// Restores the terminal, calls `work`, and returns to full-screen mode. The next frame is drawn in full.
    pub fn with_normal_terminal<T>(&mut self, work: impl FnOnce() -> T) -> Result<T> {
        restore_terminal();
        let result = work();
        self.enter_full_screen().map(|()| result)
    }

    /// Suspends the process, as Ctrl-Z does when the terminal is not in raw mode.
    pub fn suspend(&mut self) -> Result<()> {
        self.with_normal_terminal(|| signal_hook::low_level::raise(signal_hook::consts::SIGTSTP))?
            .cannot("suspend", "the console")
    }

    /// Switches to raw mode and a cleared alternate screen.
    fn enter_full_screen(&mut self) -> Result<()> {
        self.screen.swap_buffers();
        terminal::enable_raw_mode()
            .and_then(|()| execute!(io::stdout(), EnterAlternateScreen, Clear(ClearType::All), EnableBracketedPaste))
            .cannot("use", "the terminal")
    }
}

impl Drop for ConsoleTerminal {
    fn drop(&mut self) {
        restore_terminal();
    }
}

/// Returns the terminal to its normal mode. Errors are ignored, since a terminal that is gone needs no restoring.
fn restore_terminal() {
    let _ = execute!(io::stdout(), DisableBracketedPaste, LeaveAlternateScreen, cursor::Show);
    let _ = terminal::disable_raw_mode();
}
