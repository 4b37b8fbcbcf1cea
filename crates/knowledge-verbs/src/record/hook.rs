//! `lyx record hook`, which answers the hooks of an agent client that the user runs by hand. The agent of a task's step
//! gets no answer here, since its keeper answers its hooks.

use std::collections::BTreeSet;
use std::path::PathBuf;

use fabric::FolderContext;
use records::capture::{self, BY_CHAT};
use records::hook::RecordEditHook;
use serde_json::{Value, json};
use settings::config;
use sys::{Error, ErrorCode, Machine, Result, fs};
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::ScreenText;

/// Reads a hook's event from stdin as JSON, and replies with the JSON that the client expects, or with nothing.
pub fn run(context: &CommandContext) -> Result<CommandReply> {
    let event: Value = serde_json::from_reader(std::io::stdin().lock()).map_err(|error| {
        Error::new(ErrorCode::BadInput, format!("stdin is no hook's JSON: {error}"))
            .hint("docs/records.md says how to install the hook")
    })?;
    let folder = event["cwd"].as_str().map_or(context.folder.clone(), PathBuf::from);
    let folder_context = FolderContext::of(&folder).ok().filter(|_| !context.machine.has_variable("LYX_STEP"));
    let answer = match folder_context
        .as_ref()
        .and_then(|it| Some((it, it.hub.as_ref()?)))
        .zip(event["hook_event_name"].as_str())
    {
        Some(((folder_context, hub), "PreToolUse")) => before_tool_call(folder_context, hub, &event, &folder)?,
        Some(((_, hub), "UserPromptSubmit")) => after_user_message(hub, event["prompt"].as_str().unwrap_or_default())?,
        _ => None,
    };
    let text = answer.as_ref().map(Value::to_string).unwrap_or_default();
    Ok(CommandReply::new(answer.unwrap_or(json!({})), ScreenText::default().line(&text))?
        .with_piped_document(text.into()))
}

/// Returns the answer to a `PreToolUse` event, if there is one: the records about the file that is to be edited, or a
/// refusal because of drift. A file for each session lists the records that it was told of, so that none is repeated.
fn before_tool_call(
    folder_context: &FolderContext,
    hub: &fabric::Hub,
    event: &Value,
    folder: &std::path::Path,
) -> Result<Option<Value>> {
    let told_file =
        event["session_id"].as_str().map(|id| Machine::private_path(&hub.root.join(id), "told")).transpose()?;
    let told =
        told_file.as_deref().map(fs::read).transpose()?.flatten().and_then(|bytes| serde_json::from_slice(&bytes).ok());
    let delivery = config::records_of(Some(hub))?.packet_builder(hub);
    let told: BTreeSet<_> = told.unwrap_or_default();
    let mut edit_hook = RecordEditHook {
        delivery,
        worktree: folder_context.checkout.clone(),
        base: folder_context.git().head()?,
        told: told.clone(),
    };
    let answer =
        edit_hook.before_call(event["tool_name"].as_str().unwrap_or_default(), &event["tool_input"], folder)?;
    if let Some((file, folder)) =
        told_file.as_deref().filter(|_| edit_hook.told != told).and_then(|it| Some((it, it.parent()?)))
    {
        fs::replace_via(folder, file, json!(edit_hook.told).to_string())?;
    }
    Ok(answer)
}

/// Saves as drafts the records that the user has stated in a chat `message`. If any is new, returns an answer that the
/// client shows to the user, and not to the model.
fn after_user_message(hub: &fabric::Hub, message: &str) -> Result<Option<Value>> {
    let stated_records = capture::records_stated_in(message);
    if stated_records.is_empty() {
        return Ok(None);
    }
    let daily = config::records_of(Some(hub))?.chat_daily as usize;
    let drafts = steering::record_verbs::write(hub, BY_CHAT, |writer| {
        Ok(("Keep what was said in chat".to_owned(), writer.capture_chat(stated_records, daily)?))
    })?;
    let said = format!(
        "lyx has kept {}; to accept or reject: lyx record triage",
        sys::text::count(drafts.len(), "draft record")
    );
    Ok((!drafts.is_empty()).then(|| json!({ "systemMessage": said })))
}
