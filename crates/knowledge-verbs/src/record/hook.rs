//! For a client that the user runs. A step's agent is answered by its keeper.

use std::collections::BTreeSet;
use std::path::PathBuf;

use fabric::FolderContext;
use records::capture::{self, BY_CHAT};
use records::hook::RecordEditHook;
use serde_json::{Value, json};
use settings::config;
use sys::{Error, ErrorCode, Machine, Result, fs};
use terminal::context::Context;
use terminal::output::Reply;
use terminal::screen::Screen;

pub fn run(context: &Context) -> Result<Reply> {
    let event: Value = serde_json::from_reader(std::io::stdin().lock()).map_err(|error| {
        Error::new(ErrorCode::BadInput, format!("stdin is no hook's JSON: {error}"))
            .hint("docs/records.md says how to install the hook")
    })?;
    let folder = event["cwd"].as_str().map_or(context.folder.clone(), PathBuf::from);
    let place = FolderContext::of(&folder).ok().filter(|_| !context.machine.has_variable("LYX_STEP"));
    let answer = match place
        .as_ref()
        .and_then(|place| Some((place, place.hub.as_ref()?)))
        .zip(event["hook_event_name"].as_str())
    {
        Some(((place, hub), "PreToolUse")) => before_call(place, hub, &event, &folder)?,
        Some(((_, hub), "UserPromptSubmit")) => after_message(hub, event["prompt"].as_str().unwrap_or_default())?,
        _ => None,
    };
    let text = answer.as_ref().map(Value::to_string).unwrap_or_default();
    Ok(Reply::new(answer.unwrap_or(json!({})), Screen::default().line(&text))?.piping(text.into()))
}

/// A session is told of each record once.
fn before_call(
    place: &FolderContext,
    hub: &fabric::Hub,
    event: &Value,
    folder: &std::path::Path,
) -> Result<Option<Value>> {
    let memory =
        event["session_id"].as_str().map(|id| Machine::private_path(&hub.root.join(id), "told")).transpose()?;
    let told =
        memory.as_deref().map(fs::read).transpose()?.flatten().and_then(|bytes| serde_json::from_slice(&bytes).ok());
    let delivery = config::records_of(Some(hub))?.delivery(hub);
    let told: BTreeSet<_> = told.unwrap_or_default();
    let mut reminder =
        RecordEditHook { delivery, worktree: place.checkout.clone(), base: place.git().head()?, told: told.clone() };
    let answer = reminder.before_call(event["tool_name"].as_str().unwrap_or_default(), &event["tool_input"], folder)?;
    if let Some((file, folder)) =
        memory.as_deref().filter(|_| reminder.told != told).and_then(|it| Some((it, it.parent()?)))
    {
        fs::replace_via(folder, file, json!(reminder.told).to_string())?;
    }
    Ok(answer)
}

/// The user is told, and the model is not.
fn after_message(hub: &fabric::Hub, message: &str) -> Result<Option<Value>> {
    let stated = capture::records_stated_in(message);
    if stated.is_empty() {
        return Ok(None);
    }
    let daily = config::records_of(Some(hub))?.chat_daily as usize;
    let drafts = steering::record_verbs::write(hub, BY_CHAT, |writer| {
        Ok(("Keep what was said in chat".to_owned(), writer.capture_chat(stated, daily)?))
    })?;
    let said = format!(
        "lyx has kept {}; to accept or reject: lyx record triage",
        sys::text::count(drafts.len(), "draft record")
    );
    Ok((!drafts.is_empty()).then(|| json!({ "systemMessage": said })))
}
