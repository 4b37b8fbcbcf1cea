//! Watching a running agent: its time limits, its spending, and the requests that reach its keeper.

use std::time::{Duration, Instant};

use reed::{AgentTerminal, TerminalHost, TerminalKey};
use sys::{Error, ErrorCode, Lease, Lock, Result, fs, stored};

use super::KeeperRequest;
use super::keystrokes::KeystrokeQueue;
use super::screen::{WatchedScreen, shows_dialog};
use crate::orders::KeeperOrders;
use crate::progress::AttemptProgress;
use crate::session::ClientSession;
use crate::{Attempt, AttemptEnding, AttemptOutcome};

/// How long a client has to fire its first hook. That takes about a second, or longer on a busy machine.
const START_LIMIT: Duration = Duration::from_secs(50);
/// How long a client may show a dialog before its first hook.
const FIRST_DIALOG_LIMIT: Duration = Duration::from_secs(15);
/// How many times longer than the `silence` setting a client may wait for its model. Neither a hook nor the log shows a
/// response until it is whole, and a client gives up by itself on one that has stalled.
const THINKING_FACTOR: u32 = 4;
/// The message that is typed to an agent that has been silent for too long.
const NUDGE: &str = "lyx has seen nothing of this session for a long time. If a command or background work hangs, \
                     end it and take another way. Then finish your outputs.";

/// The part of a keeper that watches the running agent. It serves requests, counts time and spending, and decides when
/// the attempt must end.
pub(super) struct AgentMonitor<'a> {
    attempt: &'a Attempt,
    orders: &'a KeeperOrders,
    terminal: &'a AgentTerminal,
    /// `None` if the engine is not a client.
    pub session: Option<ClientSession<'a>>,
    keystrokes: KeystrokeQueue<'a>,
    screen: WatchedScreen,
    /// The moment up to which `worked` and `idle` have been counted.
    counted_until: Instant,
    /// How long the agent has worked, not counting its waits for an answer.
    worked: Duration,
    /// How long the agent has been silent, or its question open.
    idle: Duration,
    /// Whether the agent has been nudged, and has called no tool since.
    is_nudged: bool,
    /// Whether a pause has been requested, so that the attempt ends instead of waiting for an answer.
    is_pause_requested: bool,
    /// What was last written to `progress.json`.
    progress: AttemptProgress,
    /// Whether a cap on spending has been reached.
    is_capped: bool,
}

impl<'a> AgentMonitor<'a> {
    pub fn new(
        attempt: &'a Attempt,
        orders: &'a KeeperOrders,
        terminal: &'a AgentTerminal,
        session: Option<ClientSession<'a>>,
    ) -> Self {
        let keystrokes = KeystrokeQueue::new(terminal);
        let counted_until = Instant::now();
        Self {
            attempt,
            orders,
            terminal,
            session,
            keystrokes,
            screen: WatchedScreen::new(),
            counted_until,
            worked: Default::default(),
            idle: Default::default(),
            is_nudged: Default::default(),
            is_pause_requested: Default::default(),
            progress: Default::default(),
            is_capped: Default::default(),
        }
    }

    /// Handles a request, and returns the text of the reply.
    pub fn serve(&mut self, request: KeeperRequest) -> Result<String> {
        self.count_time();
        match request {
            KeeperRequest::Capture => return Ok(self.terminal.screen()),
            KeeperRequest::Hook(event) => {
                self.keystrokes.confirm();
                self.is_nudged &= event["hook_event_name"] != "PreToolUse";
                self.idle = Duration::ZERO;
                let answer = self.session.as_mut().and_then(|session| session.on_hook(event));
                return Ok(answer.map(|json| json.to_string()).unwrap_or_default());
            }
            KeeperRequest::Stop | KeeperRequest::Pause => self.is_pause_requested = true,
            KeeperRequest::Interrupt => {
                let key = self.cancel_key();
                self.keyboard()?.press(key)
            }
            KeeperRequest::Send(text) => self.type_message(text)?,
            KeeperRequest::Answer(_) if self.progress.question.is_none() => {
                return Err(
                    Error::new(ErrorCode::WrongState, "the agent has no open question").hint("lyx reed send TEXT")
                );
            }
            KeeperRequest::Answer(text) => {
                let words = self.session.as_mut().map(|session| session.take_answer(&text));
                self.type_message(words.unwrap_or(text))?;
            }
        }
        Ok(String::new())
    }

    /// Returns how long the keeper may sleep. Hooks and the agent's exit wake it, so this is for time limits, and for
    /// what a client tells only in its log. The longer an agent has been silent, the less often it is checked.
    pub fn time_until_next_check(&self) -> Duration {
        let time_left = self.orders.timeout.min(self.orders.allowance.time).saturating_sub(self.worked);
        let wanted = if self.keystrokes.is_busy() { Duration::ZERO } else { time_left.min(self.idle / 2) };
        wanted.clamp(Duration::from_millis(100), Lease::RENEWAL_INTERVAL / 2)
    }

    /// Returns the ending if the attempt must end now.
    pub fn check(&mut self) -> Option<AttemptEnding> {
        self.try_check().unwrap_or_else(|error| Some(AttemptEnding::Unusable { error }))
    }

    /// Returns the attempt's outcome. Call this only after the client has exited, since its log lags behind its hooks.
    pub fn into_outcome(mut self, ending: AttemptEnding) -> AttemptOutcome {
        self.count_time();
        self.session.as_mut().map(ClientSession::read_logs);
        // A failure loses little, since the outcome has the tokens too.
        let _ = self.record_progress();
        let tokens = crate::local::tokens(self.attempt);
        let outcome = AttemptOutcome { seconds: self.worked.as_secs_f64(), tokens, ..AttemptOutcome::now(ending) };
        self.session.iter().fold(outcome, |outcome, session| session.complete_outcome(outcome))
    }

    fn try_check(&mut self) -> Result<Option<AttemptEnding>> {
        if self.orders.job.tether.as_ref().is_some_and(|lock| !Lock::is_held(lock)) {
            return Ok(Some(AttemptEnding::Stopped));
        }
        self.count_time();
        // If the terminal is gone, the agent exits too, and that exit ends the attempt.
        let _ = self.keystrokes.send_next();
        let ending = self.check_session()?;
        self.record_progress()?;
        let timeout = self.orders.timeout;
        let is_capped = self.is_capped || self.worked >= self.orders.allowance.time;
        let late = || AttemptEnding::Timeout { detail: format!("at its time limit of {} seconds", timeout.as_secs()) };
        Ok(ending.or(is_capped.then_some(AttemptEnding::Capped)).or((self.worked >= timeout).then(late)))
    }

    fn count_time(&mut self) {
        let passed = std::mem::replace(&mut self.counted_until, Instant::now()).elapsed();
        self.worked += if self.progress.question.is_none() { passed } else { Duration::ZERO };
        self.idle += passed;
    }

    fn check_session(&mut self) -> Result<Option<AttemptEnding>> {
        let Some(session) = &mut self.session else { return Ok(None) };
        if session.read_logs() && session.question.is_none() {
            self.idle = Duration::ZERO;
        }
        if let Some(prompt) = session.to_type.take() {
            self.keystrokes.type_message(prompt, true);
        }
        if session.question.is_some() && (self.is_pause_requested || Some(self.idle) >= self.orders.answer) {
            session.end_with_open_question();
        }
        let is_headless = self.orders.host == TerminalHost::Headless;
        self.screen.update(self.terminal.screen());
        let shows_dialog = !is_headless && shows_dialog(&self.screen.text);
        if !session.has_started() {
            let limit = if shows_dialog { FIRST_DIALOG_LIMIT } else { START_LIMIT };
            return Ok((self.worked >= limit).then(|| session.ending_for_no_start(&self.screen.text)));
        }
        if !is_headless && session.question.is_none() && self.screen.has_come_to_rest() {
            // Some failures, such as that of a compaction, end the turn without a hook.
            session.end_if_last_request_failed();
            shows_dialog.then(|| session.end_at_dialog(&self.screen.text));
        }
        if session.awaits_logged_refusal() {
            return Ok(None);
        }
        if session.ending.is_some() || session.question.is_some() || self.idle < self.orders.silence {
            return Ok(session.ending.clone());
        }
        if shows_dialog && !self.screen.is_moving() {
            return Ok(None);
        }
        self.check_silence()
    }

    /// Decides about a client that has been silent for too long: it may be thinking, is nudged, or is ended.
    fn check_silence(&mut self) -> Result<Option<AttemptEnding>> {
        let Some(session) = &self.session else { return Ok(None) };
        if let Some(outage) = session.ending_for_outage(&self.screen.text) {
            return Ok(Some(outage));
        }
        let is_headless = self.orders.host == TerminalHost::Headless;
        let is_at_work = is_headless || self.screen.is_moving() || session.awaits_background_work();
        let may_be_thinking = is_at_work && !session.awaits_a_command();
        if may_be_thinking && self.idle < self.orders.silence.saturating_mul(THINKING_FACTOR) {
            return Ok(None);
        }
        // Where keys cannot be sent, or might choose something, the next attempt is the nudge: it resumes the session,
        // and is told why.
        if self.is_nudged || is_headless || !is_at_work || shows_dialog(&self.screen.text) {
            let detail = format!("after {} seconds in which it did nothing", self.idle.as_secs());
            return Ok(Some(AttemptEnding::Timeout { detail }));
        }
        self.is_nudged = true;
        self.keystrokes.press(self.cancel_key());
        // A client may put an unanswered prompt back into its input, so the nudge starts a new paragraph.
        self.type_message(format!("\n\n{NUDGE}")).map(|()| None)
    }

    /// Writes any change to the meter and to `progress.json`, and checks the spending against the caps.
    fn record_progress(&mut self) -> Result<()> {
        let Some(session) = &self.session else { return Ok(()) };
        let mut progress = AttemptProgress { worked: self.progress.worked, ..session.progress() };
        if progress.tokens != self.progress.tokens {
            let allowance = &self.orders.allowance;
            let meter = &self.orders.meter;
            meter.record_spending(&progress.tokens)?;
            meter.record_answer(&self.orders.job.spec)?;
            self.is_capped = allowance.prices.cost(&progress.tokens) >= allowance.spend
                || allowance.prices.cost(&meter.last_day()?) >= allowance.daily;
        }
        if progress != self.progress {
            progress.worked = Some((sys::clock::now(), self.worked));
            fs::write_via(&self.attempt.folder, &self.attempt.progress(), stored::encode(&progress)?)?;
            self.progress = progress;
        }
        Ok(())
    }

    fn type_message(&mut self, text: String) -> Result<()> {
        self.keyboard()?;
        if self.session.as_mut().and_then(|session| session.question.take()).is_some_and(|it| it.dialog.is_some()) {
            self.keystrokes.press(self.cancel_key());
        }
        self.idle = Duration::ZERO;
        self.keystrokes.type_message(text, self.session.is_some());
        Ok(())
    }

    /// Returns the key that interrupts the agent: its client's own, or Ctrl-C for any other program.
    fn cancel_key(&self) -> TerminalKey {
        self.session.as_ref().map_or(TerminalKey::ControlC, ClientSession::cancel_key)
    }

    /// Returns the queue of keystrokes. Fails if there is no terminal, or if the client may be showing a dialog that
    /// is not the agent's question.
    fn keyboard(&mut self) -> Result<&mut KeystrokeQueue<'a>> {
        self.orders.host.require_terminal()?;
        let obstacle = match &self.session {
            Some(session) if !session.has_started() => "has not started its session, and may be showing a dialog",
            Some(session) if session.question.is_none() && shows_dialog(&self.terminal.screen()) => {
                "is showing a dialog, in which a key may choose anything"
            }
            _ => return Ok(&mut self.keystrokes),
        };
        Err(Error::new(ErrorCode::WrongState, format!("the client {obstacle}")).hint("lyx attach"))
    }
}
