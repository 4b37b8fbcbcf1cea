//! The `Shell` engine: runs a shell command that the recipe names.

use formats::yaml::{YamlMapping, YamlValue};
use gateway::Gateway;
use recipe::{EngineType, RecipeKey, RecipeValueType, RowDescriptor};
use shed::{Flow, RowOutcome, Stop};

use super::{AnyRowEngine, RowContext, RowEngine, RowVisit};

pub(super) const ENGINE: EngineType<AnyRowEngine> = EngineType { name: "Shell", keys: KEYS, read };

/// A recipe's row that runs a shell command, and is stuck if the command fails.
#[derive(Debug)]
struct ShellRow {
    command: String,
    /// Whether what the command changes is committed.
    edits: bool,
    /// Whether the command must also pass on the tree that lands.
    is_a_gate: bool,
}

impl RowEngine for ShellRow {
    fn describe(&self) -> RowDescriptor {
        RowDescriptor { gate_command: self.is_a_gate.then(|| self.command.clone()), ..RowDescriptor::default() }
    }

    fn run(&self, visit: RowVisit<'_>, _: &RowContext, gateway: &mut Gateway) -> Flow<RowOutcome> {
        let command = gateway.worktree().origin.command_from_top(&self.command);
        let failure = if self.edits {
            gateway.edit_with_command(&command, &visit.commit_subject())
        } else {
            gateway.check(&command)
        }?;
        Ok(failure.map_or(RowOutcome::Done, |failure| {
            RowOutcome::Stuck(Stop::because("its command fails").with_findings([failure]))
        }))
    }
}

const KEYS: &[RecipeKey] = &[
    RecipeKey::required("run", RecipeValueType::Text, "The command, which runs as a check does."),
    RecipeKey::optional("edits", RecipeValueType::Flag, "Whether what it changes is committed."),
    RecipeKey::optional("gate", RecipeValueType::Flag, "Whether it must pass on the tree that lands, too."),
];

fn read(config: &YamlMapping<'_>) -> Option<AnyRowEngine> {
    let flag = |key| config.get(key).and_then(YamlValue::flag).unwrap_or(false);
    let command = config.require("run", "make lint")?.text()?.trim().to_owned();
    Some(AnyRowEngine::new(ShellRow { command, edits: flag("edits"), is_a_gate: flag("gate") }))
}
