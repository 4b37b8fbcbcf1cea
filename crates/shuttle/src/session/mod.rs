//! Following a client's session: answering its hooks, reading its logs, and deciding when the attempt is over.
//!
//! No key is ever pressed because of what a client's screen shows.

mod logs;
mod question;
mod refusal;
mod tool_calls;

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use git::Git;
use reed::{TerminalHost, TerminalKey};
use serde::Deserialize;
use serde_json::{Value, json};
use sys::{Error, ErrorCode};

use self::logs::SessionLogs;
use self::question::OpenQuestion;
use self::refusal::Refusal;
use self::tool_calls::ToolCalls;
use crate::client::{AgentClient, FullWindow, LogEvent, ProviderFailure};
use crate::orders::KeeperOrders;
use crate::outbox::complaints_message;
use crate::progress::AttemptProgress;
use crate::{Attempt, AttemptEnding, AttemptOutcome, LimitKind};

const NOBODY_TO_ASK: &str =
    "Nobody is watching this session. Decide for yourself, write the assumption down in your output, and go on.";
const NOBODY_TO_PERMIT: &str = "Nobody is here to grant this. Work inside the worktree and the paths that your prompt \
                                names, and use the shell for the rest.";
const STAY_IN_THE_STEP: &str = "This step works alone, in the worktree that it was given. Go on without this.";
const ASK_IN_WORDS: &str = "Ask in plain words instead, and end your turn. The user will answer.";
/// How often an agent is sent back to work that it has left running, if its client does not wake for that by itself.
const REMINDERS: u32 = 3;
const LONGEST_QUESTION: usize = 8000;
/// How long a client has to log a refusal that its hook has told of.
const LONGEST_LOG_LAG: Duration = Duration::from_secs(3);

/// The JSON that a client passes to lyx's hook, to report an event such as a tool call or the end of a turn. Each kind
/// of event fills only some of the fields.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct HookEvent {
    hook_event_name: String,
    session_id: Option<String>,
    /// The path of the session's log, or of the subagent's.
    transcript_path: Option<PathBuf>,
    /// Set when the event is a subagent's.
    agent_id: Option<String>,
    tool_name: String,
    tool_input: Value,
    tool_use_id: String,
    background_tasks: Vec<Value>,
    last_assistant_message: Option<String>,
    /// In a `StopFailure` event, the kind of the error.
    error: Option<String>,
}

/// A keeper's view of the running session of a client such as Claude Code, built from that client's hooks and logs.
pub(crate) struct ClientSession<'a> {
    client: &'static dyn AgentClient,
    attempt: &'a Attempt,
    orders: &'a KeeperOrders,
    /// The client's id for the session, once its first hook has told it.
    id: Option<String>,
    logs: SessionLogs,
    calls: ToolCalls,
    record_hook: Option<records::hook::RecordEditHook>,
    /// How often the agent has ended its turn with work still running.
    reminders: u32,
    /// The work that the agent has left running at the end of its turn, and that its client will wake it for.
    background_tasks: Vec<Value>,
    full_window: Option<FullWindow>,
    /// The provider's refusal that has ended the session, if one has.
    refusal: Option<Refusal>,
    /// When a hook told of a refusal, if one has.
    refusal_told_at: Option<Instant>,
    /// The complaints that have gone back to the agent, with one list for each time.
    sent_back: Vec<Vec<String>>,
    pub question: Option<OpenQuestion>,
    /// The id of each agent's last call, by the subagent's id. A request for permission does not repeat the call's id.
    last_call: HashMap<Option<String>, String>,
    /// A tool and its input, which a person has permitted once.
    granted: Option<(String, Value)>,
    /// Set once the attempt is over.
    pub ending: Option<AttemptEnding>,
    /// The prompt, while it waits for the client to be ready for it.
    held_prompt: Option<String>,
    /// The text that the keeper is to type now.
    pub to_type: Option<String>,
}

impl<'a> ClientSession<'a> {
    pub fn new(
        client: &'static dyn AgentClient,
        attempt: &'a Attempt,
        orders: &'a KeeperOrders,
        held_prompt: Option<String>,
    ) -> Self {
        Self {
            client,
            attempt,
            orders,
            id: None,
            logs: SessionLogs::new(client),
            calls: ToolCalls::default(),
            record_hook: orders.job.reminder.clone(),
            reminders: 0,
            background_tasks: Vec::new(),
            full_window: None,
            refusal: None,
            refusal_told_at: None,
            sent_back: Vec::new(),
            question: None,
            last_call: HashMap::new(),
            granted: None,
            ending: None,
            held_prompt,
            to_type: None,
        }
    }

    /// Returns the key that interrupts the agent or closes a dialog.
    pub fn cancel_key(&self) -> TerminalKey {
        self.client.capabilities().cancel_key
    }

    pub fn has_started(&self) -> bool {
        self.id.is_some()
    }

    pub fn progress(&self) -> AttemptProgress {
        let question = self.question.as_ref().map(|question| question.text.clone());
        AttemptProgress { session: self.id.clone(), tokens: self.logs.tokens(), question, worked: None }
    }

    /// Handles what the client has logged since the last call. Returns whether any log has grown.
    pub fn read_logs(&mut self) -> bool {
        let Some(events) = self.logs.read_new_events() else { return false };
        for event in events {
            match event {
                LogEvent::CallStarted { id, signature } => self.calls.begin(id, signature),
                LogEvent::CallEnded { id, failed } => {
                    self.calls.end(&id, failed);
                    // A dialog that is declined ends the turn, and no hook says so.
                    if failed
                        && self.question.as_ref().and_then(|it| it.dialog.as_ref()).is_some_and(|it| it.call_id == id)
                    {
                        self.question =
                            Some(OpenQuestion::plain("You have declined. What shall I do instead?".to_owned()));
                    }
                }
                LogEvent::WindowFull(window) => self.full_window = Some(window),
                LogEvent::TurnFailed(cause, said) => self.end_with_failure(cause, &said),
                LogEvent::Response { .. } | LogEvent::Turn { .. } | LogEvent::RequestFailed(..) => {}
            }
        }
        if let Some(detail) = self.calls.reason_to_end() {
            self.end(AttemptEnding::Timeout { detail });
        }
        true
    }

    /// Handles a hook's event, and returns the JSON that the hook is to print, if any.
    pub fn on_hook(&mut self, event: Value) -> Option<Value> {
        let hook = HookEvent::deserialize(event).ok()?;
        if hook.agent_id.is_some() {
            hook.transcript_path.iter().for_each(|log| self.logs.follow_subagent(log.clone()));
        }
        self.read_logs();
        let said = hook.last_assistant_message.as_deref().unwrap_or_default();
        if hook.agent_id.is_none() {
            self.background_tasks.clone_from(&hook.background_tasks);
        }
        match hook.hook_event_name.as_str() {
            "PreToolUse" => {
                return self
                    .before_call(&hook)
                    .map(|reason| deny_call(&reason))
                    .or_else(|| self.tell_of_records(&hook));
            }
            "PermissionRequest" => return self.on_permission(&hook),
            "PostToolUse" => self.drop_question_of(&hook),
            _ if hook.agent_id.is_some() => {}
            // `SessionStart` fires again after compaction, and with a new log after `/clear`.
            "SessionStart" | "PreCompact" => {
                let source = self.orders.job.continuation.as_ref().map(|earlier| earlier.session.as_str());
                hook.transcript_path.iter().for_each(|log| self.logs.begin(log, source));
                self.id = hook.session_id;
            }
            "UserPromptSubmit" => {
                self.question = None;
                self.to_type = self.held_prompt.take();
                return self.to_type.as_ref().map(|_| block("lyx types the task next."));
            }
            // With background work still running, a client that lists such work wakes again when it ends.
            "Stop" if hook.background_tasks.is_empty() => return self.on_stop(said).map(|reason| block(&reason)),
            // The agent may be waiting for the person rather than for that work, which may be a server.
            "Stop" if said.contains('?') && self.orders.answer.is_some() && !self.is_headless() => {
                self.question = Some(OpenQuestion::plain(sys::text::shorten_keeping_end(said, LONGEST_QUESTION)));
            }
            "StopFailure" => {
                let kind = hook.error.unwrap_or_default();
                self.refusal_told_at = Some(Instant::now());
                self.end_with_failure(self.client.classify_failure(&kind, said), &format!("{said} ({kind})"));
            }
            _ => {}
        }
        None
    }

    /// Forgets the open question if the agent that asked it is working again. Its subagents may work while it waits.
    fn drop_question_of(&mut self, hook: &HookEvent) {
        self.question.take_if(|question| question.asker == hook.agent_id);
    }

    /// Returns the reason to refuse a tool call, if there is one.
    fn before_call(&mut self, hook: &HookEvent) -> Option<String> {
        let signature = format!("{} {}", hook.tool_name, hook.tool_input);
        let capabilities = self.client.capabilities();
        let tools = self.client.tool_names();
        let is_question = tools.questions.contains(&hook.tool_name.as_str());
        self.drop_question_of(hook);
        self.last_call.insert(hook.agent_id.clone(), hook.tool_use_id.clone());
        match self.orders.answer {
            _ if self.client.leaves_the_step(&hook.tool_name, &hook.tool_input) => Some(STAY_IN_THE_STEP.to_owned()),
            _ if tools.plan_mode.contains(&hook.tool_name.as_str()) => Some(NOBODY_TO_ASK.to_owned()),
            None if is_question => Some(NOBODY_TO_ASK.to_owned()),
            Some(_) if is_question && (!capabilities.has_question_hook || self.is_headless()) => {
                Some(ASK_IN_WORDS.to_owned())
            }
            _ => self.calls.nudge(&signature).or_else(|| {
                (!capabilities.logs_call_starts).then(|| self.calls.begin(hook.tool_use_id.clone(), signature));
                None
            }),
        }
    }

    /// Returns the hook's answer about the records of the files that a call edits. A fault in the records is ignored,
    /// so that it does not keep the agent from its work.
    fn tell_of_records(&mut self, hook: &HookEvent) -> Option<Value> {
        let answer = self.record_hook.as_mut()?.before_call(&hook.tool_name, &hook.tool_input, &self.orders.workdir);
        answer.ok().flatten()
    }

    /// Returns the hook's answer to a request for permission, or `None` to let the client ask a person.
    fn on_permission(&mut self, hook: &HookEvent) -> Option<Value> {
        let is_granted = self.granted.take_if(|(tool, input)| (&*tool, &*input) == (&hook.tool_name, &hook.tool_input));
        let decision = match is_granted {
            Some(_) => json!({ "behavior": "allow" }),
            None if self.orders.answer.is_none() || self.is_headless() => {
                json!({ "behavior": "deny", "message": NOBODY_TO_PERMIT })
            }
            None => {
                let call = self.last_call.get(&hook.agent_id).cloned().unwrap_or_default();
                self.question =
                    Some(OpenQuestion::in_dialog(hook.agent_id.clone(), call, &hook.tool_name, &hook.tool_input));
                return None;
            }
        };
        Some(json!({ "hookSpecificOutput": { "hookEventName": "PermissionRequest", "decision": decision } }))
    }

    /// Notes any permission that a person's `answer` grants, and returns the text to type to the agent. lyx never picks
    /// an option in a dialog: it closes the dialog, and types.
    pub fn take_answer(&mut self, answer: &str) -> String {
        self.granted = self.question.as_ref().and_then(|question| question.granted_by(answer));
        let again =
            if self.granted.is_some() { "\nThat call is permitted now: make it again, exactly as it was." } else { "" };
        // A leading `/` or `!` would make the text a command of the client's, and a draft may stand before it.
        format!(" The user answers: {answer}{again}")
    }

    /// Describes the commands and subagents that are still running, for a client that does not track those itself.
    fn left_running(&self) -> Option<String> {
        if self.client.capabilities().tracks_background_work {
            return None;
        }
        let commands = self.running_commands().into_iter().map(|input| format!("the command {input}"));
        let subagents = self.logs.has_busy_subagent().then(|| "a subagent".to_owned());
        let running = Vec::from_iter(subagents.into_iter().chain(commands)).join(", ");
        (!running.is_empty()).then(|| sys::text::shorten(&running, 2000))
    }

    /// Returns the inputs of the agent's shell commands that have not ended.
    fn running_commands(&self) -> Vec<&str> {
        self.calls.running(self.client.tool_names().shell)
    }

    /// Handles the end of the agent's turn, whose last message is `said`. Returns the reason to send the agent back to
    /// work, if there is one.
    fn on_stop(&mut self, said: &str) -> Option<String> {
        if let Some(running) = self.left_running() {
            self.reminders += 1;
            if self.reminders <= REMINDERS {
                return Some(format!("This work is still running. Wait for it or end it, and then finish: {running}"));
            }
            self.end(AttemptEnding::Timeout { detail: format!("because it kept leaving work running: {running}") });
            return None;
        }
        let expectation = &self.orders.job.expectation;
        let outbox = self.attempt.outbox();
        let inspection = expectation.inspect(&outbox, &Git::at(&self.orders.worktree));
        let inspection = inspection.map_err(|error| self.end(AttemptEnding::Unusable { error })).ok()?;
        let complaints = inspection.complaints();
        let said = sys::text::shorten_keeping_end(said, LONGEST_QUESTION);

        if inspection.lacks_an_output && self.orders.answer.is_some() {
            self.question = Some(OpenQuestion::plain(said));
            self.is_headless().then(|| self.end_with_open_question());
        } else if !complaints.is_empty() && self.sent_back.len() < self.orders.job.complaints_allowed as usize {
            let advice = if inspection.lacks_an_output { NOBODY_TO_ASK } else { "" };
            let reason = complaints_message(&complaints) + advice;
            self.sent_back.push(complaints);
            return Some(reason);
        } else if inspection.lacks_an_output && inspection.files.is_empty() {
            self.end(AttemptEnding::Asking { said, awaits_answer: false });
        } else {
            self.end(AttemptEnding::Done);
        }
        None
    }

    /// Ends the attempt if a question is open, so that it can be answered later.
    pub fn end_with_open_question(&mut self) {
        if let Some(OpenQuestion { text, .. }) = self.question.take() {
            self.end(AttemptEnding::Asking { said: text, awaits_answer: true });
        }
    }

    /// Whether the agent has ended its turn, and its client will wake it when some work in the background ends.
    pub fn awaits_background_work(&self) -> bool {
        !self.background_tasks.is_empty()
    }

    /// Whether the agent waits for a shell command, in the foreground or in the background.
    pub fn awaits_a_command(&self) -> bool {
        !self.running_commands().is_empty() || self.background_tasks.iter().any(|task| task["type"] != "subagent")
    }

    /// Returns the ending for a silent client, if its screen says that it cannot reach its provider.
    pub fn ending_for_outage(&self, screen: &str) -> Option<AttemptEnding> {
        let last = sys::text::last_lines(screen, 12);
        let line = last.lines().rfind(|line| self.client.shows_wait_for_provider(line))?;
        // While a command runs, the words on the screen may be that command's output.
        (!self.awaits_a_command()).then(|| AttemptEnding::limited(LimitKind::Model, line.trim().to_owned()))
    }

    /// Ends the attempt at a dialog that no hook has told of. No key is pressed, since each may choose something.
    pub fn end_at_dialog(&mut self, screen: &str) {
        let dialog = Vec::from_iter(sys::text::last_lines(screen, 8).split_whitespace().map(String::from)).join(" ");
        let dialog = dialog.replace(|letter| ('\u{2500}'..='\u{259f}').contains(&letter), "");
        let message = format!("its screen waits for a key: {}", dialog.trim());
        self.end_with_failure(self.client.classify_failure("", &dialog), &message);
    }

    /// Returns the ending for a client that has fired no hook in time. No key is pressed for it, since a dialog's
    /// default may be anything.
    pub fn ending_for_no_start(&self, screen: &str) -> AttemptEnding {
        let title = self.client.description().title;
        let program = self.client.description().program;
        let folder = shell_words::quote(&self.orders.workdir.to_string_lossy()).into_owned();
        let error =
            Error::new(ErrorCode::Client, format!("{title} did not start its session. Its screen shows:\n{screen}"));
        let hint = format!("answer its questions once, then leave it with /exit: cd {folder} && {program}");
        let managed = "if it asks none, your organisation's settings may forbid lyx's hooks; then use --agent-cmd";
        AttemptEnding::Unusable { error: error.hint(hint).hint(managed) }
    }

    /// Whether a hook has just told of a limit or a lack of credit that the log does not have yet. Only the log says
    /// when that ends, and a client that is ended now may never write it.
    pub fn awaits_logged_refusal(&self) -> bool {
        let cause = self.refusal.as_ref().map(|refusal| refusal.cause);
        let may_have_a_reset = matches!(cause, Some(ProviderFailure::Limit | ProviderFailure::Billing));
        let is_logged = self.full_window.is_some() || self.logs.last_failure.is_some();
        may_have_a_reset && !is_logged && self.refusal_told_at.is_some_and(|told| told.elapsed() < LONGEST_LOG_LAG)
    }

    /// Ends the attempt if the last request in the log has failed. Call this once the client has stopped trying.
    pub fn end_if_last_request_failed(&mut self) {
        if let Some((cause, said)) = self.logs.last_failure.clone() {
            self.end_with_failure(cause, &said);
        }
    }

    /// Returns the ending for a client whose process has exited by itself.
    pub fn ending_for_exit(&mut self, detail: String) -> AttemptEnding {
        self.read_logs();
        // A headless client may exit without waiting for its `StopFailure` hook.
        self.end_if_last_request_failed();
        if self.has_started() {
            return self.ending.clone().unwrap_or(AttemptEnding::Died { detail });
        }
        let client = self.client.description();
        let error = Error::new(ErrorCode::Client, format!("{} did not start: {detail}", client.title));
        let hint = format!("see that `{}` works by hand, and that you are logged in", client.program);
        AttemptEnding::Unusable { error: error.hint(hint) }
    }

    /// Adds the session's id, tokens and complaints to `outcome`. The log lags behind the hooks and says more about a
    /// refusal, so the ending for one is worked out again.
    pub fn complete_outcome(&self, mut outcome: AttemptOutcome) -> AttemptOutcome {
        if let Some(refusal) = self.refusal.as_ref().filter(|_| self.ending.as_ref() == Some(&outcome.ending)) {
            let logged = self.logs.last_failure.clone().map(|(cause, message)| Refusal { cause, message });
            outcome.ending = logged.as_ref().unwrap_or(refusal).ending(self.client, &self.orders.job, self.full_window);
        }
        AttemptOutcome {
            sent_back: self.sent_back.clone(),
            session: self.id.clone(),
            tokens: self.logs.tokens(),
            ..outcome
        }
    }

    fn end_with_failure(&mut self, cause: ProviderFailure, said: &str) {
        if self.ending.is_none() {
            let refusal = self.refusal.insert(Refusal { cause, message: said.to_owned() });
            self.ending = Some(refusal.ending(self.client, &self.orders.job, self.full_window));
        }
    }

    fn end(&mut self, ending: AttemptEnding) {
        self.ending.get_or_insert(ending);
    }

    fn is_headless(&self) -> bool {
        self.orders.host == TerminalHost::Headless
    }
}

fn block(reason: &str) -> Value {
    json!({ "decision": "block", "reason": reason })
}

fn deny_call(reason: &str) -> Value {
    json!({ "hookSpecificOutput": {
        "hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason,
    }})
}
