//! The `PreToolUse` hook, which tells an agent of a file's records just before the agent edits that file.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use git::{CommitId, Git};
use lazy_regex::regex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sys::Result;

use crate::{CodeTarget, PacketBuilder, PacketFocus, ProjectCode, RecordId};

/// The largest packet that the hook gives, in tokens. Claude Code cuts a hook's context at 10,000 characters, and Codex
/// at 2,500 tokens.
const LARGEST_ANSWER: usize = 2400;

/// The handler of one agent session's `PreToolUse` hook. Before each edit, it tells the agent of the file's records, or
/// refuses the edit if the file has drift and the hub is set to block that.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RecordEditHook {
    /// Builds the packets, and says whether drift blocks an edit.
    pub delivery: PacketBuilder,
    pub worktree: PathBuf,
    /// The commit that the session's work began from. Only drift that was in this commit blocks an edit, so drift that
    /// the session causes does not.
    pub base: CommitId,
    /// The records that the agent has been told of, which are not repeated.
    pub told: BTreeSet<RecordId>,
}

impl RecordEditHook {
    /// Returns the JSON answer to the hook for a call of `tool` with `input`, or `None` if there is nothing to say.
    /// Relative paths start in `folder`.
    pub fn before_call(&mut self, tool: &str, input: &Value, folder: &Path) -> Result<Option<Value>> {
        let targets: Vec<CodeTarget> =
            edited_paths(tool, input).filter_map(|path| self.target(&folder.join(path))).collect();
        if targets.is_empty() {
            return Ok(None);
        }
        let focus = PacketFocus { targets, ..PacketFocus::default() };
        let old = self
            .delivery
            .blocks
            .then(|| self.delivery.packet(&ProjectCode::in_commit(&Git::at(&self.worktree), &self.base), &focus));
        if let drift @ [_, ..] = &old.transpose()?.unwrap_or_default().drift[..] {
            let lines: String = drift.iter().take(10).map(|drift| format!("- {drift}\n")).collect();
            let reason = format!(
                "This file may not be edited while its records have drift:\n{lines}Only the user can settle that, with \
                 `lyx record confirm`. Do not edit it in another way. Say so, and if you cannot go on, stop."
            );
            return Ok(Some(answer(json!({ "permissionDecision": "deny", "permissionDecisionReason": reason }))));
        }
        let packet_builder =
            PacketBuilder { budget: self.delivery.budget.min(LARGEST_ANSWER), ..self.delivery.clone() };
        let packet = packet_builder
            .packet(&ProjectCode::in_worktree(&self.worktree), &PacketFocus { known: self.told.clone(), ..focus })?;
        self.told.extend(packet.records.iter().map(|record| record.id.clone()));
        let context = format!(
            "The project has decided these things about this file. Keep to them, or say why not.\n{}",
            packet.text
        );
        Ok((!packet.records.is_empty()).then(|| answer(json!({ "additionalContext": context }))))
    }

    /// Returns `file` as a target, or `None` if it is outside the worktree.
    fn target(&self, file: &Path) -> Option<CodeTarget> {
        let file = file.canonicalize().unwrap_or_else(|_| sys::fs::without_dots(file));
        Some(CodeTarget::whole(file.strip_prefix(&self.worktree).ok()?.to_str()?))
    }
}

fn answer(mut fields: Value) -> Value {
    fields["hookEventName"] = json!("PreToolUse");
    json!({ "hookSpecificOutput": fields })
}

/// Returns the files that a call edits, for Claude Code's editing tools and for Codex's patches.
fn edited_paths<'a>(tool: &str, input: &'a Value) -> impl Iterator<Item = &'a str> {
    let is_edit = ["Edit", "Write", "MultiEdit", "NotebookEdit"].contains(&tool);
    let named =
        ["file_path", "notebook_path"].into_iter().filter_map(move |key| input[key].as_str().filter(|_| is_edit));
    let patch = input["command"].as_str().filter(|text| text.contains("*** Begin Patch")).into_iter();
    let patched = patch.flat_map(|text| regex!(r"(?m)^\*\*\* (?:Update|Add|Delete) File: (.+)$").captures_iter(text));
    named.chain(patched.filter_map(|found| Some(found.get(1)?.as_str().trim())))
}
