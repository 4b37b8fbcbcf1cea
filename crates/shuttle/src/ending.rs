use serde::{Deserialize, Serialize};
use sys::Error;
use sys::clock::Timestamp;
use sys::stored::Stored;

/// How an attempt ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(tag = "ending", rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Ending {
    /// The agent finished. Its outputs may still be wrong.
    Done,
    /// It kept ending its turn with words in place of its outputs.
    Asking {
        said: String,
    },
    Died {
        detail: String,
    },
    Timeout {
        seconds: u64,
    },
    /// The provider said to wait.
    Limited {
        detail: String,
    },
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
    pub usage: Option<Usage>,
    /// Whether a person answered, so that all else that changed meanwhile is theirs too.
    pub by_person: bool,
}

impl Stored for Outcome {
    const VERSION: u32 = 1;
}

/// Tokens, as the provider counted them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_creation_input_tokens: u64,
    pub cache_read_input_tokens: u64,
}

impl Ending {
    /// Whether the agent is to blame, so that the attempt counts against the step's budget.
    pub fn spends_budget(&self) -> bool {
        matches!(self, Self::Done | Self::Asking { .. } | Self::Died { .. } | Self::Timeout { .. })
    }

    /// What the next attempt is told of this one, if it failed before its outputs could be judged.
    pub fn complaint(&self) -> Option<String> {
        match self {
            Self::Asking { said } => Some(format!("the agent wrote no outputs, and said: {said}")),
            Self::Died { detail } => Some(format!("the agent died: {detail}")),
            Self::Timeout { seconds } => Some(format!("the agent was ended at its time limit of {seconds} seconds")),
            _ => None,
        }
    }
}

impl Outcome {
    pub fn now(ending: Ending) -> Self {
        Self { ending, ended: sys::clock::now(), sent_back: Vec::new(), session: None, usage: None, by_person: false }
    }
}

impl Usage {
    /// Fresh and cached together.
    pub fn all_input_tokens(self) -> u64 {
        self.input_tokens.saturating_add(self.cache_creation_input_tokens).saturating_add(self.cache_read_input_tokens)
    }
}

impl std::iter::Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            input_tokens: sum.input_tokens.saturating_add(part.input_tokens),
            output_tokens: sum.output_tokens.saturating_add(part.output_tokens),
            cache_creation_input_tokens: sum
                .cache_creation_input_tokens
                .saturating_add(part.cache_creation_input_tokens),
            cache_read_input_tokens: sum.cache_read_input_tokens.saturating_add(part.cache_read_input_tokens),
        })
    }
}
