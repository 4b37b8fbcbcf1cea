//! What a row asks of an agent, and what it gets back.

use formats::{AgentReport, FileFaults, RecipeProposal, Verdict};
use shed::Stop;
use shuttle::{AgentOutput, Brief, ExpectedOutputs, Role, TaskDocument};
use sys::fs::FilesByPath;
use sys::{ErrorCode, Result};
use task::StepId;

/// A row's request for one agent step: the step's id, the facts for its prompt, and what the agent may change. The
/// gateway runs attempts at it until one is accepted or the tries are spent.
pub struct AgentAssignment {
    /// The step's id, under which a resumed run finds the recorded answer.
    pub id: StepId,
    /// The facts for the prompt. The row fills in the role, the round and its own facts, and the gateway adds the rest.
    pub brief: Brief,
    /// The document of which the agent gets a copy in its outbox, to revise and hand back.
    pub document_to_revise: Option<TaskDocument>,
    /// The name of the artifact that the step writes, which is a Markdown text that the recipe asks for.
    pub artifact: Option<String>,
    /// The message for the commit of what the agent leaves uncommitted. `None` forbids changing the code.
    pub commit_message: Option<String>,
    /// The identifier of the content that a judge or a mender is shown. It comes back with the answer.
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

/// The expected outputs and starting files of an agent step, supplied by the caller because they do not follow from a
/// task. A one-off prompt needs them, and so does a recorded step that is tried again.
pub struct PreparedStep {
    pub expectation: ExpectedOutputs,
    /// The files that each attempt's folder starts with.
    pub files: FilesByPath,
}

/// The output files of an agent step, from the attempt that lyx has accepted. Its methods parse them as a report, a
/// verdict or a proposal of a recipe.
pub struct AgentAnswer {
    /// The identifier of the content that the agent was shown, from its assignment.
    pub subject: String,
    /// The output files, by their names in the outbox.
    pub files: FilesByPath,
}

/// The error for an agent step that has used all its tries without an accepted answer. It holds the reason and the last
/// complaints, with which the row can stop the run.
pub struct AttemptsExhausted(pub Stop);

impl AgentAssignment {
    /// Returns an assignment with only a role and a round, whose agent may not change the code.
    pub fn new(id: StepId, role: Role, round: u32) -> Self {
        Self {
            id,
            brief: Brief { role, round, ..Brief::default() },
            document_to_revise: None,
            artifact: None,
            commit_message: None,
            subject: String::new(),
            is_validated_later: false,
            continues: None,
            forks: None,
            prepared: None,
        }
    }
}

impl AgentAnswer {
    /// Parses the agent's report.
    pub fn report(&self) -> Result<AgentReport> {
        self.parse(AgentOutput::Report, AgentReport::parse)
    }

    /// Returns the plain text that a local model has answered, or an empty string if there is none.
    pub fn text(&self) -> String {
        self.files.get(AgentOutput::Answer.path()).and_then(|bytes| sys::text::decode(bytes)).unwrap_or_default()
    }

    /// Parses a judge's verdict.
    pub fn verdict(&self) -> Result<Verdict> {
        self.parse(AgentOutput::Verdict, Verdict::parse)
    }

    /// Parses the agent's proposal of a recipe.
    pub fn recipe_proposal(&self) -> Result<RecipeProposal> {
        self.parse(AgentOutput::Route, RecipeProposal::parse)
    }

    fn parse<T>(&self, output: AgentOutput, parse: fn(&str, &[u8]) -> Result<T, FileFaults>) -> Result<T> {
        let bytes = self.files.get(output.path()).map(Vec::as_slice).unwrap_or_default();
        parse(output.path(), bytes).map_err(|faults| faults.into_error(ErrorCode::Damaged))
    }
}
