//! What each key does, and the help that says so.

use fabric::Slug;
use ratatui::crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use steering::view_action::{Deed, Offer};
use strum::VariantArray;
use sys::text::one_line;
use tui_input::backend::crossterm::EventHandler;
use tui_input::{Input, InputRequest};

use super::console::{Console, Mode};
use super::pane::Tab;
use crate::{Tone, wording};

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

/// What the console cannot do by itself.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Order {
    Quit,
    Suspend,
    Redraw,
    Attach(Slug, Option<u32>),
    Perform(Slug, Deed),
}

pub(super) fn key_of(offer: Offer) -> char {
    match offer {
        Offer::Answer => 'i',
        Offer::Approve => 'a',
        Offer::Reject => 'x',
        Offer::Retry => 'R',
        Offer::Resume | Offer::Start => 'r',
        Offer::Pause => 'p',
    }
}

impl Console {
    pub fn take(&mut self, event: &Event) -> Option<Order> {
        match event {
            Event::Key(key) => self.press(*key),
            // Pasted text is never taken for keys.
            Event::Paste(text) => {
                let input = self.input()?;
                text.chars().map(|it| if it.is_control() { ' ' } else { it }).for_each(|letter| {
                    input.handle(InputRequest::InsertChar(letter));
                });
                self.step(0);
                None
            }
            _ => None,
        }
    }

    fn input(&mut self) -> Option<&mut Input> {
        match &mut self.mode {
            Mode::Filtering => Some(&mut self.filter),
            Mode::Rejecting { input, .. } | Mode::Answering { input, .. } => Some(input),
            Mode::Browsing | Mode::Help | Mode::Approving { .. } => None,
        }
    }

    fn press(&mut self, key: KeyEvent) -> Option<Order> {
        self.message = None;
        let is_plain = !key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT);
        let code = match key.code {
            KeyCode::Char(letter) if key.modifiers == KeyModifiers::CONTROL => match letter {
                'c' if matches!(self.mode, Mode::Browsing) => return Some(Order::Quit),
                'c' => KeyCode::Esc,
                'z' => return Some(Order::Suspend),
                'l' => return Some(Order::Redraw),
                _ => KeyCode::Null,
            },
            code if is_plain => code,
            _ => KeyCode::Null,
        };
        if self.is_cramped {
            return matches!(code, KeyCode::Char('q') | KeyCode::Esc).then_some(Order::Quit);
        }
        if let Some(input) = self.input().filter(|_| ![KeyCode::Enter, KeyCode::Esc].contains(&code)) {
            input.handle_event(&Event::Key(key));
            self.step(0);
            return None;
        }
        match (std::mem::take(&mut self.mode), code) {
            (Mode::Browsing, _) => self.browse(code),
            (Mode::Filtering, KeyCode::Esc) => self.browse(code),
            (Mode::Approving { task, sight, .. }, KeyCode::Char('y' | 'Y')) => self.order(task, Deed::Approve(sight)),
            (Mode::Rejecting { task, input }, KeyCode::Enter) => self.order(task, Deed::Reject { text: input.into() }),
            (Mode::Answering { task, input }, KeyCode::Enter) => self.order(task, Deed::Answer { text: input.into() }),
            _ => None,
        }
    }

    fn browse(&mut self, code: KeyCode) -> Option<Order> {
        let page = self.pane.as_ref().map_or(1, |pane| pane.height.saturating_sub(1).max(1).cast_signed());
        let tab_at = |place: usize| Tab::VARIANTS[place % Tab::VARIANTS.len()];
        match code {
            KeyCode::Char('q') => return Some(Order::Quit),
            KeyCode::Char('?' | 'h') | KeyCode::F(1) => self.mode = Mode::Help,
            KeyCode::Char('/') => {
                self.mode = Mode::Filtering;
                self.is_zoomed = false;
            }
            KeyCode::Esc if self.is_zoomed => self.is_zoomed = false,
            KeyCode::Esc => {
                self.filter.reset();
                self.step(0);
            }
            KeyCode::Enter => self.is_zoomed = !self.is_zoomed && self.chosen.is_some(),
            KeyCode::Up | KeyCode::Char('k') => self.go(-1),
            KeyCode::Down | KeyCode::Char('j') => self.go(1),
            KeyCode::Home | KeyCode::Char('g') => self.go(isize::MIN),
            KeyCode::End | KeyCode::Char('G') => self.go(isize::MAX),
            KeyCode::PageUp | KeyCode::Char('b') => self.scroll_by(-page),
            KeyCode::PageDown | KeyCode::Char(' ') => self.scroll_by(page),
            KeyCode::Right | KeyCode::Tab => self.open(tab_at(self.tab as usize + 1)),
            KeyCode::Left | KeyCode::BackTab => self.open(tab_at(self.tab as usize + Tab::VARIANTS.len() - 1)),
            KeyCode::Char(digit @ '1'..='6') => self.open(tab_at(digit as usize - '1' as usize)),
            KeyCode::Char(letter @ ('n' | 'N')) => {
                let pane = self.pane.as_ref()?;
                let top = pane.top(self.scroll);
                let mut starts = pane.files.iter().map(|(start, _)| *start);
                let start = if letter == 'n' { starts.find(|it| *it > top) } else { starts.rfind(|it| *it < top) };
                self.scroll = start.or(self.scroll);
            }
            KeyCode::Char('l') => {
                self.agent += usize::from(self.tab == Tab::Screen);
                self.open(Tab::Screen);
            }
            KeyCode::Char('t') => match self.screen().map(|screen| (screen.can_attach, screen.lane)) {
                Some((true, lane)) => return Some(Order::Attach(self.chosen.clone()?, lane)),
                Some(_) => self.message = Some((Tone::Warning, "Its agent runs headless, and has no terminal.".into())),
                None => self.message = Some((Tone::Warning, "It has no agent at work.".into())),
            },
            KeyCode::Char(letter) => return self.begin(letter),
            _ => {}
        }
        None
    }

    fn go(&mut self, lines: isize) {
        if self.is_zoomed { self.scroll_by(lines) } else { self.step(lines) }
    }

    fn scroll_by(&mut self, lines: isize) {
        self.scroll = self.pane.as_ref().and_then(|pane| pane.scrolled(self.scroll, lines));
    }

    fn begin(&mut self, key: char) -> Option<Order> {
        let task = self.chosen.clone()?;
        let Some(offer) = self.offers().iter().find(|offer| key_of(**offer) == key) else {
            let offer = Offer::VARIANTS.iter().find(|offer| key_of(**offer) == key)?;
            self.message = Some((Tone::Warning, format!("There is nothing to {offer} in {task} now.")));
            return None;
        };
        self.mode = match offer {
            Offer::Approve => {
                let dossier = self.dossier()?;
                let size = dossier.change.as_deref().filter(|_| dossier.petition.is_none()).map(wording::size_of);
                let lines = [one_line(&dossier.title), size.unwrap_or("Its text is in the tab Summary.".to_owned())];
                let question = format!("Approve {} of {task}?", wording::approved(dossier)?);
                Mode::Approving { task, sight: dossier.sight.clone()?, question, about: lines.join("\n") }
            }
            Offer::Reject => Mode::Rejecting { task, input: Input::default() },
            Offer::Answer => {
                self.open(Tab::Summary);
                Mode::Answering { task, input: Input::default() }
            }
            Offer::Retry => return self.order(task, Deed::Retry),
            Offer::Resume | Offer::Start => return self.order(task, Deed::Resume),
            Offer::Pause => return self.order(task, Deed::Pause),
        };
        None
    }

    fn order(&mut self, task: Slug, deed: Deed) -> Option<Order> {
        self.message = Some((Tone::Dim, format!("{task}: one moment…")));
        Some(Order::Perform(task, deed))
    }
}
