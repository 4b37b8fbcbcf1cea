//! What each key does in the console, and the help text that lists the keys.

use fabric::Slug;
use ratatui::crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use steering::view_action::{OfferedAction, ViewAction};
use strum::VariantArray;
use sys::text::one_line;
use tui_input::backend::crossterm::EventHandler;
use tui_input::{Input, InputRequest};

use super::console::{ConsoleState, InputMode};
use super::pane::DetailTab;
use crate::{Tone, wording};

/// The lines of the console's help: some keys, and what they do.
pub(super) const HELP: [(&str, &str); 17] = [
    ("a", "approve what is shown"),
    ("x", "reject it, with your reason"),
    ("i", "answer the agent's question"),
    ("R", "retry: renew its budgets"),
    ("r", "resume it, or start it, in the background"),
    ("p", "pause it after its current step"),
    ("↑ ↓  j k", "choose a task; with the list hidden, scroll"),
    ("← →  Tab  1-6", "choose what to see of it"),
    ("PgUp PgDn  Space", "scroll by a page"),
    ("Home End  g G", "go to the start, or the end"),
    ("n N", "the diff's next file, or its previous"),
    ("Enter", "hide the list, or show it"),
    ("/", "filter the list; Esc clears that"),
    ("l", "the next lane's agent"),
    ("t", "attach to the agent; Ctrl-] comes back"),
    ("Ctrl-L  Ctrl-Z", "draw again; suspend"),
    ("q", "leave; the tasks go on"),
];

/// A command that a key gives to the console's main loop, for something that takes more than a change of the console's
/// state.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum ConsoleCommand {
    Quit,
    /// Suspend the process, as Ctrl-Z does in a shell.
    Suspend,
    /// Clear the screen and draw it again.
    Redraw,
    /// Connect the terminal to this task's agent, in this lane if one is given.
    Attach(Slug, Option<u32>),
    /// Perform an action on this task in the background.
    Perform(Slug, ViewAction),
}

/// Returns the key that starts an offered action.
pub(super) fn key_of(offer: OfferedAction) -> char {
    match offer {
        OfferedAction::Answer => 'i',
        OfferedAction::Approve => 'a',
        OfferedAction::Reject => 'x',
        OfferedAction::Retry => 'R',
        OfferedAction::Resume | OfferedAction::Start => 'r',
        OfferedAction::Pause => 'p',
    }
}

impl ConsoleState {
    /// Handles a key or pasted text. Returns a command if the main loop must do something.
    pub fn handle_event(&mut self, event: &Event) -> Option<ConsoleCommand> {
        match event {
            Event::Key(key) => self.handle_key(*key),
            // Pasted text only goes into an open text field, so that it can never act as keys.
            Event::Paste(text) => {
                let input = self.input()?;
                text.chars().map(|it| if it.is_control() { ' ' } else { it }).for_each(|letter| {
                    input.handle(InputRequest::InsertChar(letter));
                });
                self.move_selection(0);
                None
            }
            _ => None,
        }
    }

    /// Returns the text field that the user is typing in, if there is one.
    fn input(&mut self) -> Option<&mut Input> {
        match &mut self.mode {
            InputMode::Filtering => Some(&mut self.filter),
            InputMode::Rejecting { input, .. } | InputMode::Answering { input, .. } => Some(input),
            InputMode::Browsing | InputMode::Help | InputMode::Approving { .. } => None,
        }
    }

    /// Handles a key in any mode.
    fn handle_key(&mut self, key: KeyEvent) -> Option<ConsoleCommand> {
        self.message = None;
        let is_plain = !key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT);
        let code = match key.code {
            KeyCode::Char(letter) if key.modifiers == KeyModifiers::CONTROL => match letter {
                'c' if matches!(self.mode, InputMode::Browsing) => return Some(ConsoleCommand::Quit),
                'c' => KeyCode::Esc,
                'z' => return Some(ConsoleCommand::Suspend),
                'l' => return Some(ConsoleCommand::Redraw),
                _ => KeyCode::Null,
            },
            code if is_plain => code,
            _ => KeyCode::Null,
        };
        if self.is_too_small {
            return matches!(code, KeyCode::Char('q') | KeyCode::Esc).then_some(ConsoleCommand::Quit);
        }
        if let Some(input) = self.input().filter(|_| ![KeyCode::Enter, KeyCode::Esc].contains(&code)) {
            input.handle_event(&Event::Key(key));
            self.move_selection(0);
            return None;
        }
        match (std::mem::take(&mut self.mode), code) {
            (InputMode::Browsing, _) => self.handle_browsing_key(code),
            (InputMode::Filtering, KeyCode::Esc) => self.handle_browsing_key(code),
            (InputMode::Approving { task, sight, .. }, KeyCode::Char('y' | 'Y')) => {
                self.request_action(task, ViewAction::Approve(sight))
            }
            (InputMode::Rejecting { task, input }, KeyCode::Enter) => {
                self.request_action(task, ViewAction::Reject { text: input.into() })
            }
            (InputMode::Answering { task, input }, KeyCode::Enter) => {
                self.request_action(task, ViewAction::Answer { text: input.into() })
            }
            _ => None,
        }
    }

    /// Handles a key while no question, text field or help is open.
    fn handle_browsing_key(&mut self, code: KeyCode) -> Option<ConsoleCommand> {
        let page = self.pane.as_ref().map_or(1, |pane| pane.height.saturating_sub(1).max(1).cast_signed());
        let tab_at = |index: usize| DetailTab::VARIANTS[index % DetailTab::VARIANTS.len()];
        match code {
            KeyCode::Char('q') => return Some(ConsoleCommand::Quit),
            KeyCode::Char('?' | 'h') | KeyCode::F(1) => self.mode = InputMode::Help,
            KeyCode::Char('/') => {
                self.mode = InputMode::Filtering;
                self.is_zoomed = false;
            }
            KeyCode::Esc if self.is_zoomed => self.is_zoomed = false,
            KeyCode::Esc => {
                self.filter.reset();
                self.move_selection(0);
            }
            KeyCode::Enter => self.is_zoomed = !self.is_zoomed && self.selected.is_some(),
            KeyCode::Up | KeyCode::Char('k') => self.move_or_scroll(-1),
            KeyCode::Down | KeyCode::Char('j') => self.move_or_scroll(1),
            KeyCode::Home | KeyCode::Char('g') => self.move_or_scroll(isize::MIN),
            KeyCode::End | KeyCode::Char('G') => self.move_or_scroll(isize::MAX),
            KeyCode::PageUp | KeyCode::Char('b') => self.scroll_by(-page),
            KeyCode::PageDown | KeyCode::Char(' ') => self.scroll_by(page),
            KeyCode::Right | KeyCode::Tab => self.open_tab(tab_at(self.tab as usize + 1)),
            KeyCode::Left | KeyCode::BackTab => {
                self.open_tab(tab_at(self.tab as usize + DetailTab::VARIANTS.len() - 1))
            }
            KeyCode::Char(digit @ '1'..='6') => self.open_tab(tab_at(digit as usize - '1' as usize)),
            KeyCode::Char(letter @ ('n' | 'N')) => {
                let pane = self.pane.as_ref()?;
                let top = pane.top(self.scroll);
                let mut starts = pane.files.iter().map(|(start, _)| *start);
                let start = if letter == 'n' { starts.find(|it| *it > top) } else { starts.rfind(|it| *it < top) };
                self.scroll = start.or(self.scroll);
            }
            KeyCode::Char('l') => {
                self.agent_index += usize::from(self.tab == DetailTab::Screen);
                self.open_tab(DetailTab::Screen);
            }
            KeyCode::Char('t') => match self.screen().map(|screen| (screen.can_attach, screen.lane)) {
                Some((true, lane)) => return Some(ConsoleCommand::Attach(self.selected.clone()?, lane)),
                Some(_) => self.message = Some((Tone::Warning, "Its agent runs headless, and has no terminal.".into())),
                None => self.message = Some((Tone::Warning, "It has no agent at work.".into())),
            },
            KeyCode::Char(letter) => return self.begin_action(letter),
            _ => {}
        }
        None
    }

    /// Scrolls the pane if the list is hidden, and otherwise moves the selection.
    fn move_or_scroll(&mut self, lines: isize) {
        if self.is_zoomed { self.scroll_by(lines) } else { self.move_selection(lines) }
    }

    fn scroll_by(&mut self, lines: isize) {
        self.scroll = self.pane.as_ref().and_then(|pane| pane.scrolled(self.scroll, lines));
    }

    /// Starts the action that `key` stands for, if the selected task offers it. An action that needs a confirmation or
    /// a text only switches the mode.
    fn begin_action(&mut self, key: char) -> Option<ConsoleCommand> {
        let task = self.selected.clone()?;
        let Some(offer) = self.offers().iter().find(|offer| key_of(**offer) == key) else {
            let offer = OfferedAction::VARIANTS.iter().find(|offer| key_of(**offer) == key)?;
            self.message = Some((Tone::Warning, format!("There is nothing to {offer} in {task} now.")));
            return None;
        };
        self.mode = match offer {
            OfferedAction::Approve => {
                let run = self.run_details()?;
                let size = run.change.as_deref().filter(|_| run.petition.is_none()).map(wording::change_size);
                let lines = [one_line(&run.title), size.unwrap_or("Its text is in the tab Summary.".to_owned())];
                let question = format!("Approve {} of {task}?", wording::approval_target(run)?);
                InputMode::Approving { task, sight: run.sight.clone()?, question, about: lines.join("\n") }
            }
            OfferedAction::Reject => InputMode::Rejecting { task, input: Input::default() },
            OfferedAction::Answer => {
                self.open_tab(DetailTab::Summary);
                InputMode::Answering { task, input: Input::default() }
            }
            OfferedAction::Retry => return self.request_action(task, ViewAction::Retry),
            OfferedAction::Resume | OfferedAction::Start => return self.request_action(task, ViewAction::Resume),
            OfferedAction::Pause => return self.request_action(task, ViewAction::Pause),
        };
        None
    }

    /// Shows that `action` is under way, and returns the command to perform it.
    fn request_action(&mut self, task: Slug, action: ViewAction) -> Option<ConsoleCommand> {
        self.message = Some((Tone::Dim, format!("{task}: one moment…")));
        Some(ConsoleCommand::Perform(task, action))
    }
}
