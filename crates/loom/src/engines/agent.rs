//! The `Agent` engine: has an agent follow a prompt or a stencil that the recipe's author has written.

use formats::ReportStatus;
use formats::yaml::{YamlMapping, YamlValue};
use gateway::{AgentAssignment, Gateway};
use recipe::{CustomPrompt, EngineType, RecipeKey, RecipeValueType, RowDescriptor, plain_name};
use shed::{Flow, RowOutcome, Stop};
use shuttle::Role;
use task::StepId;

use super::{AnyRowEngine, RowContext, RowEngine, RowVisit};

pub(super) const ENGINE: EngineType<AnyRowEngine> = EngineType { name: "Agent", keys: KEYS, read };

/// A recipe's row that has an agent follow a prompt or a stencil of the recipe's own.
#[derive(Debug)]
struct AgentRow {
    prompt: CustomPrompt,
    /// The name of the artifact that the agent writes.
    writes: Option<String>,
    /// The documents and artifacts that earlier rows must have written.
    needs: Vec<String>,
}

impl RowEngine for AgentRow {
    fn describe(&self) -> RowDescriptor {
        RowDescriptor {
            needs: self.needs.iter().filter(|name| *name != "code").cloned().collect(),
            writes: self.writes.clone(),
            custom_prompt: Some(self.prompt.clone()),
            ..RowDescriptor::default()
        }
    }

    fn run(&self, visit: RowVisit<'_>, _: &RowContext, gateway: &mut Gateway) -> Flow<RowOutcome> {
        let row = visit.row;
        let mut assignment =
            AgentAssignment::new(StepId::new(format!("{}-{}", row.name, visit.number)), Role::Agent, visit.number);
        assignment.brief = self.prompt.fill(assignment.brief);
        assignment.brief.findings = visit.findings.to_vec();
        assignment.artifact = self.writes.clone();
        assignment.commit_message = self.prompt.may_edit.then(|| visit.commit_subject());
        let first = assignment.id.clone();
        let epoch = gateway.journal().epoch().to_string();
        assignment.subject.clone_from(&epoch);
        let mut tries = 1;
        loop {
            let answer = gateway.ask_agent_or_block(&assignment)?;
            let report = answer.report()?;
            if report.status == ReportStatus::Done {
                return Ok(RowOutcome::Done);
            }
            // Where there is no row to bounce to, `loom retry` has the agent try again.
            if answer.subject == epoch || row.on_stuck.is_some() {
                let stop = Stop::out_of_budget(format!("the agent reported `{}`", report.status));
                return Ok(RowOutcome::Stuck(stop.with_findings([report.prose])));
            }
            tries += 1;
            assignment.id = StepId::new(format!("{first}.{tries}"));
        }
    }
}

const KEYS: &[RecipeKey] = &[
    RecipeKey::optional("stencil", RecipeValueType::Text, "The stencil that says what to do."),
    RecipeKey::optional(
        "prompt",
        RecipeValueType::Text,
        "What to do, in plain text; in place of a stencil, or after it.",
    ),
    RecipeKey::optional("edits", RecipeValueType::Flag, "Whether it may change the code."),
    RecipeKey::optional(
        "writes",
        RecipeValueType::Text,
        "The name of a text that it writes, which every later agent gets as an input.",
    ),
    RecipeKey::optional("needs", RecipeValueType::Texts, "What an earlier row must have written."),
];
/// The names that lyx uses for steps' inputs and outputs, and that an artifact therefore cannot have.
const RESERVED_NAMES: [&str; 8] = ["code", "diff", "discussion", "plan", "report", "review", "route", "verdict"];

fn read(config: &YamlMapping<'_>) -> Option<AnyRowEngine> {
    let instructions = config.text("prompt");
    // Without a stencil, the prompt is required.
    let stencil =
        config.get("stencil").or_else(|| config.require("prompt", "What to do").and(None)).and_then(plain_name);
    let may_edit = config.get("edits").and_then(YamlValue::flag).unwrap_or(false);
    let writes = config.get("writes").and_then(read_artifact_name);
    let needs =
        config.get("needs").and_then(YamlValue::items).iter().flatten().map(|name| name.to_lowercase()).collect();
    Some(AnyRowEngine::new(AgentRow { prompt: CustomPrompt { stencil, instructions, may_edit }, writes, needs }))
}

/// Reads the name of the artifact that a row writes, and rejects a name that lyx uses itself.
fn read_artifact_name(value: &YamlValue<'_>) -> Option<String> {
    let name = plain_name(value)?.to_lowercase();
    if RESERVED_NAMES.contains(&name.as_str()) {
        return value.reject(format!("`{name}` is lyx's own name; choose another, such as `notes`"));
    }
    Some(name)
}
