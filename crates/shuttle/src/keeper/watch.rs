//! The keeper's eye on a live agent: its clocks, its spending, and what people ask of it.

use std::time::{Duration, Instant};

use reed::{AgentTerminal, TerminalHost, TerminalKey};
use serde::{Deserialize, Serialize};
use sys::stored::{self, Stored};
use sys::{Error, ErrorCode, Lease, Lock, Result, fs};

use super::Request;
use super::typist::Typist;
use crate::orders::Orders;
use crate::session::Session;
use crate::{Attempt, Ending, Outcome, Tokens};

/// A client fires its first hook within about a second. One that has not by now is showing a dialog.
const START_LIMIT: Duration = Duration::from_secs(15);
const NUDGE: &str = "lyx has seen nothing of this session for a long time. If a command or background work hangs, end it \
                     and take another way. Then finish your outputs.";

/// `progress.json`: how a live attempt stands, for those who watch it and for whoever finds its keeper killed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub session: Option<String>,
    pub tokens: Tokens,
    pub question: Option<String>,
    /// When this was written, and how long the agent had worked by then.
    #[serde(default)]
    pub worked: Option<(sys::clock::Timestamp, Duration)>,
}

impl Stored for Progress {
    const VERSION: u32 = 1;
}

pub(super) struct Watch<'a> {
    attempt: &'a Attempt,
    orders: &'a Orders,
    terminal: &'a AgentTerminal,
    pub session: Option<Session<'a>>,
    typist: Typist<'a>,
    looked: Instant,
    worked: Duration,
    /// How long the agent has been silent, or its question open.
    idle: Duration,
    /// Whether it has been nudged, and has called no tool since.
    is_nudged: bool,
    /// A pause is asked for, so a question is not to be waited on.
    is_leaving: bool,
    progress: Progress,
    is_capped: bool,
}

impl<'a> Watch<'a> {
    pub fn new(
        attempt: &'a Attempt,
        orders: &'a Orders,
        terminal: &'a AgentTerminal,
        session: Option<Session<'a>>,
    ) -> Self {
        let typist = Typist::new(terminal);
        let looked = Instant::now();
        Self {
            attempt,
            orders,
            terminal,
            session,
            typist,
            looked,
            worked: Default::default(),
            idle: Default::default(),
            is_nudged: Default::default(),
            is_leaving: Default::default(),
            progress: Default::default(),
            is_capped: Default::default(),
        }
    }

    pub fn serve(&mut self, request: Request) -> Result<String> {
        self.count_time();
        let has_session = self.session.is_some();
        match request {
            Request::Capture => return Ok(self.terminal.screen()),
            Request::Hook(event) => {
                self.typist.heard();
                self.is_nudged &= event["hook_event_name"] != "PreToolUse";
                self.idle = Duration::ZERO;
                let answer = self.session.as_mut().and_then(|session| session.on_hook(event));
                return Ok(answer.map(|json| json.to_string()).unwrap_or_default());
            }
            Request::Stop | Request::Pause => self.is_leaving = true,
            Request::Interrupt => {
                self.keyboard()?.press(if has_session { TerminalKey::Escape } else { TerminalKey::ControlC })
            }
            Request::Send(text) => self.say(text)?,
            Request::Answer(_) if self.progress.question.is_none() => {
                return Err(
                    Error::new(ErrorCode::WrongState, "the agent has no open question").hint("lyx reed send TEXT")
                );
            }
            Request::Answer(text) => {
                let words = self.session.as_mut().map(|session| session.take_answer(&text));
                self.say(words.unwrap_or(text))?;
            }
        }
        Ok(String::new())
    }

    /// How long it can go without a look. Hooks and an agent's end wake the keeper, so this is for clocks, and for
    /// what Codex tells only in its log. The longer an agent has been silent, the less often it is looked at.
    pub fn leisure(&self) -> Duration {
        let time_left = self.orders.timeout.min(self.orders.allowance.time).saturating_sub(self.worked);
        let wanted = if self.typist.is_busy() { Duration::ZERO } else { time_left.min(self.idle / 2) };
        wanted.clamp(Duration::from_millis(100), Lease::RENEWAL_INTERVAL / 2)
    }

    /// Gives the ending, once there is one.
    pub fn look(&mut self) -> Option<Ending> {
        self.try_look().unwrap_or_else(|error| Some(Ending::Unusable { error }))
    }

    /// Call once the client has exited, since its log lags its hooks.
    pub fn conclude(mut self, ending: Ending) -> Outcome {
        self.count_time();
        self.session.as_mut().map(Session::read_logs);
        // The record has the tokens in any case.
        let _ = self.report();
        let tokens = crate::local::tokens(self.attempt);
        let outcome = Outcome { seconds: self.worked.as_secs_f64(), tokens, ..Outcome::now(ending) };
        self.session.iter().fold(outcome, |outcome, session| session.complete(outcome))
    }

    fn try_look(&mut self) -> Result<Option<Ending>> {
        if self.orders.job.tether.as_ref().is_some_and(|lock| !Lock::is_held(lock)) {
            return Ok(Some(Ending::Stopped));
        }
        self.count_time();
        // A terminal that is gone takes the agent with it, which is then the ending.
        let _ = self.typist.go_on();
        let ending = self.look_at_session()?;
        self.report()?;
        let timeout = self.orders.timeout;
        let is_capped = self.is_capped || self.worked >= self.orders.allowance.time;
        let late = || Ending::Timeout { detail: format!("at its time limit of {} seconds", timeout.as_secs()) };
        Ok(ending.or(is_capped.then_some(Ending::Capped)).or((self.worked >= timeout).then(late)))
    }

    fn count_time(&mut self) {
        let passed = std::mem::replace(&mut self.looked, Instant::now()).elapsed();
        self.worked += if self.progress.question.is_none() { passed } else { Duration::ZERO };
        self.idle += passed;
    }

    fn look_at_session(&mut self) -> Result<Option<Ending>> {
        let Some(session) = &mut self.session else { return Ok(None) };
        if session.read_logs() && session.question.is_none() {
            self.idle = Duration::ZERO;
        }
        if let Some(prompt) = session.to_type.take() {
            self.typist.say(prompt, true);
        }
        if session.question.is_some() && (self.is_leaving || Some(self.idle) >= self.orders.answer) {
            session.adjourn();
        }
        if !session.has_started() {
            return Ok((self.worked >= START_LIMIT).then(|| session.stalled(&self.terminal.screen())));
        }
        if session.ending.is_some() || session.question.is_some() || self.idle < self.orders.silence {
            return Ok(session.ending.clone());
        }
        // Without a terminal, the next attempt is the nudge: it resumes the session, and is told why.
        if self.is_nudged || self.orders.host == TerminalHost::Headless {
            return Ok(Some(session.silent(&self.terminal.screen())));
        }
        self.is_nudged = true;
        self.idle = Duration::ZERO;
        self.typist.press(TerminalKey::Escape);
        // Claude Code puts a prompt that got no answer back into its input, and this follows it there.
        self.say(format!("\n\n{NUDGE}")).map(|()| None)
    }

    /// Writes down what has changed, and holds it against the caps.
    fn report(&mut self) -> Result<()> {
        let Some(session) = &self.session else { return Ok(()) };
        let mut progress = Progress { worked: self.progress.worked, ..session.progress() };
        if progress.tokens != self.progress.tokens {
            let allowance = &self.orders.allowance;
            let meter = &self.orders.meter;
            meter.spend(&progress.tokens)?;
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

    fn say(&mut self, text: String) -> Result<()> {
        self.keyboard()?;
        if self.session.as_mut().and_then(|session| session.question.take()).is_some_and(|it| it.dialog.is_some()) {
            self.typist.press(TerminalKey::Escape);
        }
        self.idle = Duration::ZERO;
        self.typist.say(text, self.session.is_some());
        Ok(())
    }

    fn keyboard(&mut self) -> Result<&mut Typist<'a>> {
        self.orders.host.require_terminal()?;
        if self.session.as_ref().is_some_and(|session| !session.has_started()) {
            return Err(Error::new(
                ErrorCode::WrongState,
                "the client has not started its session, and may be showing a dialog",
            )
            .hint("lyx attach"));
        }
        Ok(&mut self.typist)
    }
}
