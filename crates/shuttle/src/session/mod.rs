//! What a client's hooks and log mean for the step.

mod calls;
mod logs;
mod question;

use std::collections::HashMap;
use std::path::PathBuf;

use git::Git;
use reed::TerminalHost;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use sys::clock::Timestamp;
use sys::{Error, ErrorCode};

use self::calls::Calls;
use self::logs::Logs;
use self::question::Question;
use crate::client::{Client, Entry, Refusal};
use crate::keeper::{self, Progress};
use crate::orders::Orders;
use crate::{Attempt, Ending, Outcome};

const NOBODY_TO_ASK: &str =
    "Nobody is watching this session. Decide for yourself, write the assumption down in your output, and go on.";
const NOBODY_TO_PERMIT: &str = "Nobody is here to grant this. Work inside the worktree and the paths that your prompt names, and use the shell for the rest.";
const ASK_IN_WORDS: &str = "Ask in plain words instead, and end your turn. The user will answer.";
const QUESTION_TOOLS: [&str; 3] = ["AskUserQuestion", "request_user_input", "request_user_input_async"];
/// How often Codex is sent back to work that it has left running. It does not wake for that by itself.
const REMINDERS: u32 = 3;
const LONGEST_QUESTION: usize = 8000;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Hook {
    hook_event_name: String,
    session_id: Option<String>,
    transcript_path: Option<PathBuf>,
    /// Set when the event is a subagent's.
    agent_id: Option<String>,
    tool_name: String,
    tool_input: Value,
    tool_use_id: String,
    background_tasks: Vec<IgnoredAny>,
    last_assistant_message: Option<String>,
    error: Option<String>,
}

pub(crate) struct Session<'a> {
    client: Client,
    attempt: &'a Attempt,
    orders: &'a Orders,
    id: Option<String>,
    logs: Logs,
    calls: Calls,
    reminder: Option<records::hook::RecordEditHook>,
    reminders: u32,
    reset: Option<Timestamp>,
    /// Why the provider has ended the session, if it has.
    refusal: Option<Refusal>,
    sent_back: Vec<Vec<String>>,
    pub question: Option<Question>,
    /// The id of each agent's last call, which a request for permission does not repeat.
    last_call: HashMap<Option<String>, String>,
    /// A tool and its input, which a person has permitted once.
    granted: Option<(String, Value)>,
    /// Set once the attempt is over.
    pub ending: Option<Ending>,
    /// The prompt, while it waits for the client to be ready for it.
    held_prompt: Option<String>,
    /// What is to be typed now.
    pub to_type: Option<String>,
}

impl<'a> Session<'a> {
    pub fn new(client: Client, attempt: &'a Attempt, orders: &'a Orders, held_prompt: Option<String>) -> Self {
        let (id, calls, reminders, reset, refusal, sent_back, question, last_call, granted, ending, to_type) =
            Default::default();
        let logs = Logs::new(client);
        Self {
            client,
            attempt,
            orders,
            id,
            logs,
            calls,
            reminder: orders.job.reminder.clone(),
            reminders,
            reset,
            refusal,
            sent_back,
            question,
            last_call,
            granted,
            ending,
            held_prompt,
            to_type,
        }
    }

    pub fn has_started(&self) -> bool {
        self.id.is_some()
    }

    pub fn progress(&self) -> Progress {
        let question = self.question.as_ref().map(|question| question.text.clone());
        Progress { session: self.id.clone(), tokens: self.logs.tokens(), question, worked: None }
    }

    /// Takes in what the client has logged, and says whether there was anything.
    pub fn read_logs(&mut self) -> bool {
        let Some(entries) = self.logs.news() else { return false };
        for entry in entries {
            match entry {
                Entry::Call { id, what } => self.calls.begin(id, what),
                Entry::CallEnded { id, failed } => {
                    self.calls.end(&id, failed);
                    // A dialog that is declined ends the turn, and no hook says so.
                    if failed
                        && self.question.as_ref().and_then(|it| it.dialog.as_ref()).is_some_and(|it| it.call_id == id)
                    {
                        self.question = Some(Question::plain("You have declined. What shall I do instead?".to_owned()));
                    }
                }
                Entry::Reset(at) => self.reset = Some(at),
                Entry::TurnFailed(cause, said) => self.refuse(cause, &said),
                Entry::Response { .. } | Entry::Turn { .. } | Entry::RequestFailed(..) => {}
            }
        }
        if let Some(detail) = self.calls.rut() {
            self.end(Ending::Timeout { detail });
        }
        true
    }

    /// Gives the hook's answer.
    pub fn on_hook(&mut self, event: Value) -> Option<Value> {
        let hook = Hook::deserialize(event).ok()?;
        if hook.agent_id.is_some() {
            hook.transcript_path.iter().for_each(|log| self.logs.follow_subagent(log.clone()));
        }
        self.read_logs();
        let said = hook.last_assistant_message.as_deref().unwrap_or_default();
        match hook.hook_event_name.as_str() {
            "PreToolUse" => {
                return self.before_call(&hook).map(|reason| deny_call(&reason)).or_else(|| self.remind(&hook));
            }
            "PermissionRequest" => return self.on_permission(&hook),
            "PostToolUse" => self.drop_question_of(&hook),
            _ if hook.agent_id.is_some() => {}
            // It fires again after compaction, and with a new log after `/clear`.
            "SessionStart" => {
                let source = self.orders.job.continuation.as_ref().map(|earlier| earlier.session.as_str());
                hook.transcript_path.iter().for_each(|log| self.logs.begin(log, source));
                self.id = hook.session_id;
            }
            "UserPromptSubmit" => {
                self.question = None;
                self.to_type = self.held_prompt.take();
                return self.to_type.as_ref().map(|_| block("lyx types the task next."));
            }
            // With background work still running, Claude Code wakes again when that ends.
            "Stop" if hook.background_tasks.is_empty() => return self.on_stop(said).map(|reason| block(&reason)),
            // It may be waiting for the person rather than for that work, which may be a server.
            "Stop" if said.contains('?') && self.orders.answer.is_some() && !self.is_headless() => {
                self.question = Some(Question::plain(sys::text::shorten_keeping_end(said, LONGEST_QUESTION)));
            }
            "StopFailure" => {
                let kind = hook.error.unwrap_or_default();
                self.refuse(Client::failure(&kind, said), &format!("{said} ({kind})"));
            }
            _ => {}
        }
        None
    }

    /// An agent that works is not waiting. Its subagents may work while it does.
    fn drop_question_of(&mut self, hook: &Hook) {
        self.question.take_if(|question| question.asker == hook.agent_id);
    }

    /// Gives the reason to refuse the call, if there is one.
    fn before_call(&mut self, hook: &Hook) -> Option<String> {
        let what = format!("{} {}", hook.tool_name, hook.tool_input);
        let is_question = QUESTION_TOOLS.contains(&hook.tool_name.as_str());
        self.drop_question_of(hook);
        self.last_call.insert(hook.agent_id.clone(), hook.tool_use_id.clone());
        match self.orders.answer {
            _ if hook.tool_name == "EnterPlanMode" => Some(NOBODY_TO_ASK.to_owned()),
            None if is_question => Some(NOBODY_TO_ASK.to_owned()),
            // Only Claude Code's dialog is there in every mode, and says when it is up.
            Some(_) if is_question && (self.client == Client::Codex || self.is_headless()) => {
                Some(ASK_IN_WORDS.to_owned())
            }
            _ => self.calls.nudge(&what).or_else(|| {
                // Codex logs only a call's end.
                (self.client == Client::Codex).then(|| self.calls.begin(hook.tool_use_id.clone(), what));
                None
            }),
        }
    }

    /// A fault in the records does not keep an agent from its work.
    fn remind(&mut self, hook: &Hook) -> Option<Value> {
        let answer = self.reminder.as_mut()?.before_call(&hook.tool_name, &hook.tool_input, &self.orders.workdir);
        answer.ok().flatten()
    }

    fn on_permission(&mut self, hook: &Hook) -> Option<Value> {
        let is_granted = self.granted.take_if(|(tool, input)| (&*tool, &*input) == (&hook.tool_name, &hook.tool_input));
        let decision = match is_granted {
            Some(_) => json!({ "behavior": "allow" }),
            None if self.orders.answer.is_none() || self.is_headless() => {
                json!({ "behavior": "deny", "message": NOBODY_TO_PERMIT })
            }
            None => {
                let call = self.last_call.get(&hook.agent_id).cloned().unwrap_or_default();
                self.question =
                    Some(Question::in_dialog(hook.agent_id.clone(), call, &hook.tool_name, &hook.tool_input));
                return None;
            }
        };
        Some(json!({ "hookSpecificOutput": { "hookEventName": "PermissionRequest", "decision": decision } }))
    }

    /// Gives the words in which to pass on a person's answer. lyx never picks from a dialog, but closes it.
    pub fn take_answer(&mut self, answer: &str) -> String {
        self.granted = self.question.as_ref().and_then(|question| question.granted_by(answer));
        let again =
            if self.granted.is_some() { "\nThat call is permitted now: make it again, exactly as it was." } else { "" };
        // A leading `/` or `!` would make it a command of the client's, and a draft may stand before it.
        format!(" The user answers: {answer}{again}")
    }

    /// What Codex has started and not seen to its end. Claude Code says so itself.
    fn left_running(&self) -> Option<String> {
        let commands = self.calls.running("Bash ").into_iter().map(|input| format!("the command {input}"));
        let subagents = self.logs.has_busy_subagent().then(|| "a subagent".to_owned());
        let running = Vec::from_iter(subagents.into_iter().chain(commands)).join(", ");
        (self.client == Client::Codex && !running.is_empty()).then(|| sys::text::shorten(&running, 2000))
    }

    /// Gives the reason to send the agent back to work, if there is one.
    fn on_stop(&mut self, said: &str) -> Option<String> {
        if let Some(running) = self.left_running() {
            self.reminders += 1;
            if self.reminders <= REMINDERS {
                return Some(format!("This work is still running. Wait for it or end it, and then finish: {running}"));
            }
            self.end(Ending::Timeout { detail: format!("because it kept leaving work running: {running}") });
            return None;
        }
        let expectation = &self.orders.job.expectation;
        let outbox = self.attempt.outbox();
        let inspection = expectation.inspect(&outbox, &Git::at(&self.orders.worktree));
        let inspection = inspection.map_err(|error| self.end(Ending::Unusable { error })).ok()?;
        let complaints = inspection.complaints();
        let said = sys::text::shorten_keeping_end(said, LONGEST_QUESTION);

        if inspection.lacks_an_output && self.orders.answer.is_some() {
            self.question = Some(Question::plain(said));
            self.is_headless().then(|| self.adjourn());
        } else if !complaints.is_empty() && self.sent_back.len() < self.orders.job.complaints_allowed as usize {
            let advice = if inspection.lacks_an_output { NOBODY_TO_ASK } else { "" };
            let reason = keeper::send_back(&complaints) + advice;
            self.sent_back.push(complaints);
            return Some(reason);
        } else if inspection.lacks_an_output && inspection.files.is_empty() {
            self.end(Ending::Asking { said, awaits_answer: false });
        } else {
            self.end(Ending::Done);
        }
        None
    }

    /// Ends the attempt if a question is open, so that it can be answered later.
    pub fn adjourn(&mut self) {
        if let Some(Question { text, .. }) = self.question.take() {
            self.end(Ending::Asking { said: text, awaits_answer: true });
        }
    }

    /// The client has done nothing for too long. Codex may wait for its provider without end, and logs nothing of it.
    pub fn silent(&self, screen: &str) -> Ending {
        let last = sys::text::last_lines(screen, 12);
        // While a command runs, the words on the screen may be its own.
        let awaits_provider = self.client == Client::Codex && self.calls.running("Bash ").is_empty();
        match last.lines().rfind(|line| awaits_provider && line.contains("Reconnecting...")) {
            Some(line) => Ending::Limited { detail: line.trim().to_owned(), until: None },
            None => Ending::Timeout {
                detail: format!("after {} seconds in which it did nothing", self.orders.silence.as_secs()),
            },
        }
    }

    /// The client fired no hook in time. No key is pressed for it, since a dialog's default may be anything.
    pub fn stalled(&self, screen: &str) -> Ending {
        let client = self.client;
        let folder = shell_words::quote(&self.orders.workdir.to_string_lossy()).into_owned();
        let error =
            Error::new(ErrorCode::Client, format!("{client} did not start its session. Its screen shows:\n{screen}"));
        let hint =
            format!("answer its questions once, then leave it with /exit: cd {folder} && {}", client.facts().command);
        let managed = "if it asks none, your organisation's settings may forbid lyx's hooks; then use --agent-cmd";
        Ending::Unusable { error: error.hint(hint).hint(managed) }
    }

    /// The client's process ended by itself.
    pub fn exited(&mut self, detail: String) -> Ending {
        self.read_logs();
        // Headless, Claude Code exits without waiting for its `StopFailure` hook.
        if let Some((cause, said)) = self.logs.last_failure.take() {
            self.refuse(cause, &said);
        }
        if self.has_started() {
            return self.ending.clone().unwrap_or(Ending::Died { detail });
        }
        let error = Error::new(ErrorCode::Client, format!("{} did not start: {detail}", self.client));
        let hint = format!("see that `{}` works by hand, and that you are logged in", self.client.facts().command);
        Ending::Unusable { error: error.hint(hint) }
    }

    /// Adds what the session knows.
    pub fn complete(&self, mut outcome: Outcome) -> Outcome {
        if let Ending::Limited { until, .. } = &mut outcome.ending {
            // A window can be full without stopping anyone, so its end says nothing of an outage.
            *until = self.reset.filter(|_| self.refusal == Some(Refusal::Limit));
        }
        Outcome { sent_back: self.sent_back.clone(), session: self.id.clone(), tokens: self.logs.tokens(), ..outcome }
    }

    fn refuse(&mut self, cause: Refusal, said: &str) {
        self.refusal.get_or_insert(cause);
        self.end(self.client.refusal(cause, said));
    }

    fn end(&mut self, ending: Ending) {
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
