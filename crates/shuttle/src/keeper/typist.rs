//! Typing a message into an agent's terminal, and seeing that it is taken.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use reed::{AgentTerminal, TerminalKey};
use sys::Result;

/// Keys that come together are taken for one, or for part of a paste.
const PAUSE: Duration = Duration::from_millis(400);
/// A client that is busy drawing can lose an Enter. Another on an empty line does nothing.
const ENTER_AGAIN: [Duration; 3] = [Duration::from_secs(3), Duration::from_secs(5), Duration::from_secs(10)];

enum Stroke {
    Press(TerminalKey),
    Paste(String),
    /// Left out once the client has shown a sign of life, which might be a dialog.
    EnterAgain,
}

pub(super) struct Typist<'a> {
    terminal: &'a AgentTerminal,
    /// Each with the time to let pass before it.
    strokes: VecDeque<(Duration, Stroke)>,
    last: Instant,
}

impl<'a> Typist<'a> {
    pub fn new(terminal: &'a AgentTerminal) -> Self {
        Self { terminal, strokes: VecDeque::new(), last: Instant::now() }
    }

    pub fn press(&mut self, key: TerminalKey) {
        self.add(Stroke::Press(key));
    }

    /// `is_confirmed` says that [`Typist::heard`] will be called when the message is taken.
    pub fn say(&mut self, text: String, is_confirmed: bool) {
        self.add(Stroke::Paste(text));
        self.add(Stroke::Press(TerminalKey::Enter));
        self.strokes.extend(ENTER_AGAIN.into_iter().filter(|_| is_confirmed).map(|wait| (wait, Stroke::EnterAgain)));
    }

    pub fn is_busy(&self) -> bool {
        !self.strokes.is_empty()
    }

    pub fn heard(&mut self) {
        while self.strokes.pop_front_if(|(_, stroke)| matches!(stroke, Stroke::EnterAgain)).is_some() {}
    }

    pub fn go_on(&mut self) -> Result<()> {
        let Some((_, stroke)) = self.strokes.pop_front_if(|(wait, _)| self.last.elapsed() >= *wait) else {
            return Ok(());
        };
        self.last = Instant::now();
        match stroke {
            Stroke::Press(key) => self.terminal.press(key),
            Stroke::Paste(text) => self.terminal.paste(&text),
            Stroke::EnterAgain => self.terminal.press(TerminalKey::Enter),
        }
    }

    fn add(&mut self, stroke: Stroke) {
        self.strokes.retain(|(_, stroke)| !matches!(stroke, Stroke::EnterAgain));
        if self.strokes.is_empty() {
            self.last = Instant::now();
        }
        self.strokes.push_back((PAUSE, stroke));
    }
}
