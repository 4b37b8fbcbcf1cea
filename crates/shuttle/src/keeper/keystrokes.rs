//! Typing a message into an agent's terminal, and pressing Enter again until the client takes it.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use reed::{AgentTerminal, TerminalKey};
use sys::Result;

use super::screen::shows_dialog;

/// The pause before each keystroke. A client takes keys that come together for one key, or for part of a paste.
const PAUSE: Duration = Duration::from_millis(400);
/// The waits before each further Enter. A client that is busy drawing can lose an Enter, and another one on an empty
/// line does nothing.
const ENTER_AGAIN: [Duration; 3] = [Duration::from_secs(3), Duration::from_secs(5), Duration::from_secs(10)];

/// One input to send to an agent's terminal: a key or a pasted text.
enum Keystroke {
    Press(TerminalKey),
    Paste(String),
    /// A further Enter. It is dropped once the client fires a hook, since the client might then show a dialog.
    EnterAgain,
}

/// A queue of keys and texts that are sent to an agent's terminal one at a time, with pauses between them.
pub(super) struct KeystrokeQueue<'a> {
    terminal: &'a AgentTerminal,
    /// Each keystroke, with the time to let pass before it.
    strokes: VecDeque<(Duration, Keystroke)>,
    last_sent: Instant,
}

impl<'a> KeystrokeQueue<'a> {
    pub fn new(terminal: &'a AgentTerminal) -> Self {
        Self { terminal, strokes: VecDeque::new(), last_sent: Instant::now() }
    }

    pub fn press(&mut self, key: TerminalKey) {
        self.add(Keystroke::Press(key));
    }

    /// Queues `text` and an Enter. `is_confirmed` says that [`Self::confirm`] will be called when the message is taken.
    pub fn type_message(&mut self, text: String, is_confirmed: bool) {
        self.add(Keystroke::Paste(text));
        self.add(Keystroke::Press(TerminalKey::Enter));
        self.strokes.extend(ENTER_AGAIN.into_iter().filter(|_| is_confirmed).map(|wait| (wait, Keystroke::EnterAgain)));
    }

    pub fn is_busy(&self) -> bool {
        !self.strokes.is_empty()
    }

    /// Drops the further Enters, since the client has taken the message.
    pub fn confirm(&mut self) {
        while self.strokes.pop_front_if(|(_, stroke)| matches!(stroke, Keystroke::EnterAgain)).is_some() {}
    }

    /// Sends the next keystroke, if its pause has passed.
    pub fn send_next(&mut self) -> Result<()> {
        let Some((_, stroke)) = self.strokes.pop_front_if(|(wait, _)| self.last_sent.elapsed() >= *wait) else {
            return Ok(());
        };
        self.last_sent = Instant::now();
        match stroke {
            Keystroke::Press(key) => self.terminal.press(key),
            Keystroke::Paste(text) => self.terminal.paste(&text),
            Keystroke::EnterAgain if shows_dialog(&self.terminal.screen()) => Ok(()),
            Keystroke::EnterAgain => self.terminal.press(TerminalKey::Enter),
        }
    }

    fn add(&mut self, stroke: Keystroke) {
        self.strokes.retain(|(_, stroke)| !matches!(stroke, Keystroke::EnterAgain));
        if self.strokes.is_empty() {
            self.last_sent = Instant::now();
        }
        self.strokes.push_back((PAUSE, stroke));
    }
}
