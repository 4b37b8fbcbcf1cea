//! Telling from a client's screen whether it is at work, or waits for a key.

use std::time::{Duration, Instant};

use lazy_regex::regex_is_match;

/// How long a screen must stand unchanged to be at rest. A person who has attached and opened a menu has this long
/// between two keys.
const REST_LIMIT: Duration = Duration::from_secs(30);
/// A client that is at work redraws its spinner or its clock more often than this.
const MOTION_LIMIT: Duration = Duration::from_secs(3);

/// The text on a client's screen when it was last looked at, and since when it has been the same.
pub(super) struct WatchedScreen {
    pub text: String,
    changed: Instant,
}

impl WatchedScreen {
    pub fn new() -> Self {
        Self { text: String::new(), changed: Instant::now() }
    }

    pub fn update(&mut self, text: String) {
        if text != self.text {
            *self = Self { text, changed: Instant::now() };
        }
    }

    pub fn is_moving(&self) -> bool {
        self.changed.elapsed() < MOTION_LIMIT
    }

    /// Whether nothing has changed for so long that the client is waiting for a person.
    pub fn has_come_to_rest(&self) -> bool {
        self.changed.elapsed() >= REST_LIMIT
    }
}

/// Whether `screen` ends in a dialog, of any client: its cursor is on a numbered option, or its last lines name the key
/// that answers.
pub(super) fn shows_dialog(screen: &str) -> bool {
    let mut lines = screen.lines().rev().map(str::trim);
    let names_a_key = |line| {
        regex_is_match!(
            r"(?i)\benter\b.{0,12}\b(confirm|select|continue)|\besc (to )?(cancel|exit|back)|press any key|[(\[]y/n[)\]]",
            line
        )
    };
    // The line for typing has a cursor too, and lies below all else unless a dialog has taken its place.
    let cursor = lines.clone().take(12).find(|line| line.starts_with(['❯', '›']));
    cursor.is_some_and(|line| regex_is_match!(r"^.\s+[0-9]+\. ", line)) || lines.by_ref().take(2).any(names_a_key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dialog_is_known_by_its_options_or_its_keys() {
        for screen in [
            "❯ Hello\nWhat now?\n  ❯ 1. Wait\n    2. Switch\n\u{a0}",
            "› Hello\n  1. Yes (y)\n› 2. No (n)",
            "❯ Hello\nTerms have changed\nenter to confirm · esc to cancel",
            "A new version is here\nPress Enter to continue",
            "Go on? [y/N]",
        ] {
            assert!(shows_dialog(screen), "{screen}");
        }
    }

    #[test]
    fn a_client_at_work_or_at_its_prompt_shows_none_whatever_its_agent_has_printed() {
        for screen in [
            "❯ 1. Add it\n● Press enter to continue\n──\n❯\n──\n⏵⏵ accept edits on · esc to interrupt",
            "› 1. Add it\n• Working (3s • esc to interrupt)\n› Ask anything\nmodel · ~/p\n? for shortcuts",
            "",
        ] {
            assert!(!shows_dialog(screen), "{screen}");
        }
    }
}
