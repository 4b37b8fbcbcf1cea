//! What a row asks of an agent, and what it gets back.

use formats::{AgentReport, FileFaults, RecipeProposal, Verdict};
use shed::Stop;
use shuttle::{AgentOutput, Brief, ExpectedOutputs, Role, TaskDocument};
use sys::fs::FilesByPath;
use sys::{ErrorCode, Result};
use task::StepId;

/// One agent step, as a row asks for it.
pub struct Assignment {
    pub id: StepId,
    /// The row fills in the role, the round, and what it wants said. The gateway adds the rest.
    pub brief: Brief,
    /// The document that an overlay round gets a copy of, and hands back.
    pub overlay: Option<TaskDocument>,
    /// The name of the recipe's own text that the step writes.
    pub artifact: Option<String>,
    /// For the commit of what the agent leaves uncommitted. `None` forbids changing the code.
    pub message: Option<String>,
    /// Names what a judge or a mender is shown; it comes back with the answer.
    pub subject: String,
    /// Whether a faulty document, or an approval that lacks a waiver, is passed on when the attempts are spent.
    pub is_validated_later: bool,
    /// An earlier step whose conversation this one goes on with, where the client can.
    pub continues: Option<StepId>,
    /// An earlier step on a copy of whose conversation this one starts, where the client can.
    pub forks: Option<StepId>,
    /// Set if `brief` is complete, and the gateway is to add nothing of the task to it.
    pub prepared: Option<PreparedStep>,
}

/// What a step needs that does not follow from the task: a one-off prompt, or a recorded step that is tried again.
pub struct PreparedStep {
    pub expectation: ExpectedOutputs,
    /// The files that each attempt's folder starts with.
    pub files: FilesByPath,
}

/// The accepted outputs of a step.
pub struct Answer {
    pub subject: String,
    /// By their names in the outbox.
    pub files: FilesByPath,
}

/// A step whose attempts are spent.
pub struct GaveUp(pub Stop);

impl Assignment {
    pub fn new(id: StepId, role: Role, round: u32) -> Self {
        Self {
            id,
            brief: Brief { role, round, ..Brief::default() },
            overlay: None,
            artifact: None,
            message: None,
            subject: String::new(),
            is_validated_later: false,
            continues: None,
            forks: None,
            prepared: None,
        }
    }
}

impl Answer {
    pub fn report(&self) -> Result<AgentReport> {
        self.parse(AgentOutput::Report, AgentReport::parse)
    }

    /// What a local model has said.
    pub fn text(&self) -> String {
        self.files.get(AgentOutput::Answer.path()).and_then(|bytes| sys::text::decode(bytes)).unwrap_or_default()
    }

    pub fn verdict(&self) -> Result<Verdict> {
        self.parse(AgentOutput::Verdict, Verdict::parse)
    }

    pub fn route(&self) -> Result<RecipeProposal> {
        self.parse(AgentOutput::Route, RecipeProposal::parse)
    }

    fn parse<T>(&self, output: AgentOutput, parse: fn(&str, &[u8]) -> Result<T, FileFaults>) -> Result<T> {
        let bytes = self.files.get(output.path()).map(Vec::as_slice).unwrap_or_default();
        parse(output.path(), bytes).map_err(|faults| faults.into_error(ErrorCode::Damaged))
    }
}
