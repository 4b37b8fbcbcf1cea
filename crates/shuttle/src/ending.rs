//! How an attempt has ended, and what its keeper has recorded of it.

use serde::{Deserialize, Serialize};
use sys::Error;
use sys::clock::Timestamp;
use sys::stored::Stored;

use crate::{LimitKind, TokensByModel};

/// The way in which an agent's attempt at a step has ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(tag = "ending", rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum AttemptEnding {
    /// The agent finished. Its outputs may still be wrong.
    Done,
    /// The agent ended its turn with a message instead of its outputs.
    Asking {
        /// The agent's last message.
        said: String,
        /// Whether a person is to answer the message. If so, the agent is not to blame.
        awaits_answer: bool,
    },
    /// The agent's process exited before it had finished, or its turn failed.
    Died { detail: String },
    /// lyx ended the agent at its deadline, or earlier because it was getting nowhere.
    Timeout { detail: String },
    /// The provider said to wait, or refused for a reason that lyx does not recognise.
    Limited {
        detail: String,
        #[serde(default)]
        kind: LimitKind,
        /// When to try again. It is `None` only until the keeper has chosen a time.
        until: Option<Timestamp>,
    },
    /// The attempt reached a cap on time or spending.
    Capped,
    /// The client cannot work until a person mends something.
    Unusable { error: Error },
    /// The user stopped the attempt.
    Stopped,
    /// The keeper was killed, as by a reboot.
    Lost,
}

/// How and when an attempt has ended, and what it used. A keeper writes it to
/// `outcome.json`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AttemptOutcome {
    #[serde(flatten)]
    pub ending: AttemptEnding,
    pub ended: Timestamp,
    /// The complaints that went back into the live session, with one list for each time.
    pub sent_back: Vec<Vec<String>>,
    /// The client's id for the conversation.
    pub session: Option<String>,
    pub tokens: TokensByModel,
    /// How long the agent worked, without the time asleep or waiting for a person.
    pub seconds: f64,
    /// Whether a person wrote the outputs, so that all other changes made meanwhile are theirs too.
    pub by_person: bool,
    /// Why files that the work needs were held back. A replay has no such files, and must reject the attempt too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub held_back: Vec<String>,
}

/// The result of waiting for an attempt: either it has ended, or it is manual and still needs a person.
pub enum AttemptStatus {
    Ended(AttemptOutcome),
    /// A person has yet to write the outputs, or to mend these complaints about them.
    AwaitsPerson {
        complaints: Vec<String>,
    },
}

impl Stored for AttemptOutcome {
    const VERSION: u32 = 1;
}

impl AttemptEnding {
    /// Returns the ending for a limit whose end the provider has not named.
    pub(crate) fn limited(kind: LimitKind, detail: String) -> Self {
        Self::Limited { detail, kind, until: None }
    }

    /// Whether the agent is to blame, so that the attempt counts against the step's budget.
    pub fn spends_budget(&self) -> bool {
        matches!(
            self,
            Self::Done | Self::Asking { awaits_answer: false, .. } | Self::Died { .. } | Self::Timeout { .. }
        )
    }

    /// Whether the agent was still at work when the attempt ended.
    pub fn is_cut_off(&self) -> bool {
        !matches!(self, Self::Done | Self::Asking { .. } | Self::Unusable { .. })
    }

    /// Returns the question that a person has yet to answer.
    pub fn question(&self) -> Option<&str> {
        if let Self::Asking { said, awaits_answer: true } = self { Some(said) } else { None }
    }

    /// Returns what the next attempt is told about this one, if this one failed before its outputs could be judged.
    pub fn complaint(&self) -> Option<String> {
        match self {
            Self::Asking { said, awaits_answer: false } => {
                Some(format!("the agent wrote no outputs, and said: {said}"))
            }
            Self::Died { detail } => Some(format!("the agent died: {detail}")),
            Self::Timeout { detail } => Some(format!("the agent was ended {detail}")),
            _ => None,
        }
    }
}

impl AttemptOutcome {
    /// Applies `edit` to each text that the agent wrote or that quotes the agent.
    pub fn edit_agent_texts(&mut self, edit: impl Fn(&str) -> String) {
        let of_the_ending = match &mut self.ending {
            AttemptEnding::Asking { said: words, .. }
            | AttemptEnding::Died { detail: words }
            | AttemptEnding::Timeout { detail: words }
            | AttemptEnding::Limited { detail: words, .. } => Some(words),
            AttemptEnding::Unusable { error } => Some(&mut error.message),
            AttemptEnding::Done | AttemptEnding::Capped | AttemptEnding::Stopped | AttemptEnding::Lost => None,
        };
        self.sent_back.iter_mut().flatten().chain(of_the_ending).for_each(|words| *words = edit(words));
    }

    /// Returns the outcome of an attempt that ends now, and has used nothing.
    pub fn now(ending: AttemptEnding) -> Self {
        Self {
            ending,
            ended: sys::clock::now(),
            sent_back: Default::default(),
            session: Default::default(),
            tokens: Default::default(),
            seconds: 0.0,
            by_person: false,
            held_back: Vec::new(),
        }
    }
}
