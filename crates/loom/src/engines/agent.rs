//! The `Agent` engine: has an agent do what the recipe's author has written.

use formats::ReportStatus;
use formats::yaml::{Fields, Value};
use gateway::{Assignment, Gateway};
use recipe::{Descriptor, EngineType, Key, OwnPrompt, ValueType, plain_name};
use shed::{Flow, Outcome, Stop};
use shuttle::Role;
use task::StepId;

use super::{AnyEngine, Engine, RowContext, RowVisit};

pub(super) const ENGINE: EngineType<AnyEngine> = EngineType { name: "Agent", keys: KEYS, read: read };

/// A row that has an agent do what the recipe's author has written.
#[derive(Debug)]
struct Agent {
    prompt: OwnPrompt,
    /// The name of the artifact that the agent writes.
    writes: Option<String>,
    /// What earlier rows must have written.
    needs: Vec<String>,
}

impl Engine for Agent {
    fn describe(&self) -> Descriptor {
        Descriptor {
            needs: self.needs.iter().filter(|name| *name != "code").cloned().collect(),
            writes: self.writes.clone(),
            own_prompt: Some(self.prompt.clone()),
            ..Descriptor::default()
        }
    }

    fn run(&self, visit: RowVisit<'_>, _: &RowContext, gateway: &mut Gateway) -> Flow<Outcome> {
        let row = visit.row;
        let mut assignment =
            Assignment::new(StepId::new(format!("{}-{}", row.name, visit.number)), Role::Agent, visit.number);
        assignment.brief = self.prompt.fill(assignment.brief);
        assignment.brief.findings = visit.findings.to_vec();
        assignment.artifact = self.writes.clone();
        assignment.message = self.prompt.may_edit.then(|| visit.commit_subject());
        let first = assignment.id.clone();
        let epoch = gateway.journal().epoch().to_string();
        assignment.subject.clone_from(&epoch);
        let mut tries = 1;
        loop {
            let answer = gateway.insist(&assignment)?;
            let report = answer.report()?;
            if report.status == ReportStatus::Done {
                return Ok(Outcome::Done);
            }
            // Where there is no row to bounce to, `loom retry` has the agent try again.
            if answer.subject == epoch || row.on_stuck.is_some() {
                let stop = Stop::spent(format!("the agent reported `{}`", report.status));
                return Ok(Outcome::Stuck(stop.with([report.prose])));
            }
            tries += 1;
            assignment.id = StepId::new(format!("{first}.{tries}"));
        }
    }
}

const KEYS: &[Key] = &[
    Key::optional("stencil", ValueType::Text, "The stencil that says what to do."),
    Key::optional("prompt", ValueType::Text, "What to do, in plain text; in place of a stencil, or after it."),
    Key::optional("edits", ValueType::Flag, "Whether it may change the code."),
    Key::optional(
        "writes",
        ValueType::Text,
        "The name of a text that it writes, which every later agent gets as an input.",
    ),
    Key::optional("needs", ValueType::Texts, "What an earlier row must have written."),
];
/// The names that steps' inputs and outputs have already.
const TAKEN: [&str; 8] = ["code", "diff", "discussion", "plan", "report", "review", "route", "verdict"];

fn read(config: &Fields<'_>) -> Option<AnyEngine> {
    let instructions = config.text("prompt");
    // Without a stencil, the prompt is required.
    let stencil =
        config.get("stencil").or_else(|| config.require("prompt", "What to do").and(None)).and_then(plain_name);
    let may_edit = config.get("edits").and_then(Value::flag).unwrap_or(false);
    let writes = config.get("writes").and_then(new_artifact);
    let needs = config.get("needs").and_then(Value::items).iter().flatten().map(|name| name.to_lowercase()).collect();
    Some(AnyEngine::new(Agent { prompt: OwnPrompt { stencil, instructions, may_edit }, writes, needs }))
}

fn new_artifact(value: &Value<'_>) -> Option<String> {
    let name = plain_name(value)?.to_lowercase();
    if TAKEN.contains(&name.as_str()) {
        return value.reject(format!("`{name}` is lyx's own name; choose another, such as `notes`"));
    }
    Some(name)
}
