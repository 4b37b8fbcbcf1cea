//! The reply of a verb that works through a list: each item with its result.

use fabric::{ApplyMode, HubAction, HubActionResult};
use serde_json::json;
use sys::{Error, Result};
use terminal::output::Reply;
use terminal::screen::{Screen, Tone, indented};

#[derive(Clone, Copy, clap::Args)]
pub struct DryRun {
    /// List what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl DryRun {
    pub fn pass(self) -> ApplyMode {
        if self.dry_run { ApplyMode::DryRun } else { ApplyMode::Apply }
    }

    pub fn report(self, items: Vec<HubAction>, if_none: &str) -> Result<Reply> {
        self.report_with(items, if_none, "")
    }

    /// `last_words` follow a list that was carried out whole.
    pub fn report_with(self, items: Vec<HubAction>, if_none: &str, last_words: &str) -> Result<Reply> {
        let fault = fault_of(&items);
        let ending = match items.as_slice() {
            [] => if_none,
            _ if self.dry_run => "This was a dry run, and nothing is changed.",
            _ if fault.is_none() && items.iter().any(|item| item.result == HubActionResult::Done) => last_words,
            _ if items
                .iter()
                .all(|item| item.result != HubActionResult::Done && item.result != HubActionResult::Failed) =>
            {
                "Nothing is changed."
            }
            _ => "",
        };
        let screen = ending.lines().fold(items.iter().fold(Screen::default(), show), Screen::line);
        Ok(Reply::new(json!({ "dry_run": self.dry_run, "items": items }), screen)?.failing(fault))
    }

    /// For a verb that removes one task.
    pub fn report_one(self, item: HubAction) -> Result<Reply> {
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
            .report_with(vec![item], "", &undo)?
            .with("task", task)
            .with("rescued", rescued)
            .with("archived", archived))
    }
}

pub fn report(items: Vec<HubAction>, if_none: &str) -> Result<Reply> {
    DryRun { dry_run: false }.report(items, if_none)
}

/// The first fault gives the code and the hints.
fn fault_of(items: &[HubAction]) -> Option<Error> {
    let faults: Vec<&Error> = items.iter().filter_map(HubAction::failure).collect();
    let message = faults.iter().map(|fault| fault.message.as_str()).collect::<Vec<_>>().join("\n");
    faults.first().map(|first| Error { message, code: first.code, hints: first.hints.clone() })
}

fn show(screen: Screen, item: &HubAction) -> Screen {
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
