//! How an attempt has ended.

use serde::{Deserialize, Serialize};
use sys::Error;
use sys::clock::Timestamp;
use sys::stored::Stored;

use crate::Tokens;

/// How an attempt ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(tag = "ending", rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Ending {
    /// The agent finished. Its outputs may still be wrong.
    Done,
    /// It ended its turn with words in place of its outputs.
    Asking {
        said: String,
        /// A person is to answer, so the agent is not to blame.
        awaits_answer: bool,
    },
    Died {
        detail: String,
    },
    /// It was ended at its deadline, or earlier because it was getting nowhere.
    Timeout {
        detail: String,
    },
    /// The provider said to wait.
    Limited {
        detail: String,
        /// `None` only until the keeper has chosen a time.
        until: Option<Timestamp>,
    },
    /// It reached a cap on time or spending.
    Capped,
    /// The client cannot work until a person mends something.
    Unusable {
        error: Error,
    },
    /// The user stopped it.
    Stopped,
    /// Its keeper was killed, as by a reboot.
    Lost,
}

/// What a keeper leaves behind.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Outcome {
    #[serde(flatten)]
    pub ending: Ending,
    pub ended: Timestamp,
    /// Each time that complaints went back into the live session, what they were.
    pub sent_back: Vec<Vec<String>>,
    /// The client's id for the conversation.
    pub session: Option<String>,
    pub tokens: Tokens,
    /// How long the agent worked, without the time asleep or waiting for a person.
    pub seconds: f64,
    /// Whether a person answered, so that all else that changed meanwhile is theirs too.
    pub by_person: bool,
    /// Why files that the work needs were held back. A replay has no such files, and must reject the attempt too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub held_back: Vec<String>,
}

impl Stored for Outcome {
    const VERSION: u32 = 1;
}

impl Ending {
    /// Whether the agent is to blame, so that the attempt counts against the step's budget.
    pub fn spends_budget(&self) -> bool {
        matches!(
            self,
            Self::Done | Self::Asking { awaits_answer: false, .. } | Self::Died { .. } | Self::Timeout { .. }
        )
    }

    /// Whether the agent was still at work.
    pub fn is_cut_off(&self) -> bool {
        !matches!(self, Self::Done | Self::Asking { .. } | Self::Unusable { .. })
    }

    /// What a person has yet to answer.
    pub fn question(&self) -> Option<&str> {
        if let Self::Asking { said, awaits_answer: true } = self { Some(said) } else { None }
    }

    /// What the next attempt is told of this one, if it failed before its outputs could be judged.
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

impl Outcome {
    /// Replaces each text that is the agent's own, or quotes it.
    pub fn edit_words(&mut self, edit: impl Fn(&str) -> String) {
        let of_the_ending = match &mut self.ending {
            Ending::Asking { said: words, .. }
            | Ending::Died { detail: words }
            | Ending::Timeout { detail: words }
            | Ending::Limited { detail: words, .. } => Some(words),
            Ending::Unusable { error } => Some(&mut error.message),
            Ending::Done | Ending::Capped | Ending::Stopped | Ending::Lost => None,
        };
        self.sent_back.iter_mut().flatten().chain(of_the_ending).for_each(|words| *words = edit(words));
    }

    pub fn now(ending: Ending) -> Self {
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
