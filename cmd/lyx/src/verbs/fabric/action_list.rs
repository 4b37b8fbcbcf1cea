//! The flag `--dry-run`, and the reply of a verb that carries out a list of actions on a hub: each action with its
//! result.

use fabric::{ApplyMode, HubAction, HubActionResult};
use serde_json::json;
use sys::{Error, Result};
use terminal::output::CommandReply;
use terminal::screen::{ScreenText, Tone, indented};

// The flag `--dry-run`, for a verb that can list what it would do to the hub without doing it.
#[derive(Clone, Copy, clap::Args)]
pub struct DryRunFlag {
    /// List what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl DryRunFlag {
    /// Returns whether the actions are to be carried out, or only planned.
    pub fn apply_mode(self) -> ApplyMode {
        if self.dry_run { ApplyMode::DryRun } else { ApplyMode::Apply }
    }

    /// Returns the reply that lists `items`, or that says `if_none` if there are none. It fails if any action has.
    pub fn reply(self, items: Vec<HubAction>, if_none: &str) -> Result<CommandReply> {
        self.reply_with_note(items, if_none, "")
    }

    /// As [`Self::reply`], with `closing_note` after the list if something was done and nothing has failed.
    pub fn reply_with_note(self, items: Vec<HubAction>, if_none: &str, closing_note: &str) -> Result<CommandReply> {
        let fault = error_of(&items);
        let ending = match items.as_slice() {
            [] => if_none,
            _ if self.dry_run => "This was a dry run, and nothing is changed.",
            _ if fault.is_none() && items.iter().any(|item| item.result == HubActionResult::Done) => closing_note,
            _ if items
                .iter()
                .all(|item| item.result != HubActionResult::Done && item.result != HubActionResult::Failed) =>
            {
                "Nothing is changed."
            }
            _ => "",
        };
        let screen = ending.lines().fold(items.iter().fold(ScreenText::default(), with_action), ScreenText::line);
        Ok(CommandReply::new(json!({ "dry_run": self.dry_run, "items": items }), screen)?.with_error(fault))
    }

    /// Returns the reply of a verb that removes one task, which says how to get back any work that was saved.
    pub fn removal_reply(self, item: HubAction) -> Result<CommandReply> {
        let task = item.item.clone();
        let rescued = item.saved.rescued.clone();
        let archived = item.saved.archived.clone();
        let mut undo = String::new();
        if rescued.iter().any(|name| name.starts_with("refs/")) {
            undo += &format!("To get it back: lyx fabric rescued --restore {task}\n");
        }
        if rescued.iter().any(|name| !name.starts_with("refs/")) {
            undo += "What is saved in _rescued is plain files: copy what you need.";
        }
        Ok(self
            .reply_with_note(vec![item], "", &undo)?
            .with("task", task)
            .with("rescued", rescued)
            .with("archived", archived))
    }
}

/// As [`DryRunFlag::reply`], for a verb that has no dry run.
pub fn actions_reply(items: Vec<HubAction>, if_none: &str) -> Result<CommandReply> {
    DryRunFlag { dry_run: false }.reply(items, if_none)
}

/// Returns one error with the messages of all the actions that have failed, and the code and the hints of the first.
fn error_of(items: &[HubAction]) -> Option<Error> {
    let faults: Vec<&Error> = items.iter().filter_map(HubAction::failure).collect();
    let message = faults.iter().map(|fault| fault.message.as_str()).collect::<Vec<_>>().join("\n");
    faults.first().map(|first| Error { message, code: first.code, hints: first.hints.clone() })
}

/// Adds the lines of one action: its result, what it would save or delete, what it has saved, and any cause.
fn with_action(screen: ScreenText, item: &HubAction) -> ScreenText {
    let tone = match item.result {
        HubActionResult::Planned => Tone::Dim,
        HubActionResult::Done => Tone::Good,
        HubActionResult::Kept => Tone::Warning,
        HubActionResult::Refused | HubActionResult::Failed => Tone::Bad,
    };
    let mut screen = screen
        .put(tone, format_args!("{:<9}", item.result))
        .put(Tone::Strong, &item.item)
        .line(format_args!(": {}{}", if item.result == HubActionResult::Kept { "did not " } else { "" }, item.action));
    let is_planned = item.result == HubActionResult::Planned;
    let cause = item
        .cause
        .iter()
        .flat_map(|cause| [("why", &cause.message)].into_iter().chain(cause.hints.iter().map(|hint| ("hint", hint))));
    let plan = item.saves.iter().map(|what| ("saves", what)).chain(item.deletes.iter().map(|path| ("deletes", path)));
    for (label, text) in
        plan.filter(|_| is_planned).chain(item.saved.rescued.iter().map(|name| ("saved", name))).chain(cause)
    {
        screen = screen.put(Tone::Dim, format_args!("{:9}{label:<8}", "")).line(indented(text, 17));
    }
    screen
}
