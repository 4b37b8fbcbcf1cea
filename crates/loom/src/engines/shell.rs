//! The `Shell` engine: runs a command of the recipe's own.

use formats::yaml::{Fields, Value};
use gateway::Gateway;
use recipe::{Descriptor, EngineType, Key, ValueType};
use shed::{Flow, Outcome, Stop};

use super::{AnyEngine, Engine, RowContext, RowVisit};

pub(super) const ENGINE: EngineType<AnyEngine> = EngineType { name: "Shell", keys: KEYS, read };

/// A row that runs a command of the recipe's own.
#[derive(Debug)]
struct Shell {
    command: String,
    /// Whether what the command changes is committed.
    edits: bool,
    /// Whether it must pass on what lands, too.
    is_a_gate: bool,
}

impl Engine for Shell {
    fn describe(&self) -> Descriptor {
        Descriptor { gate_command: self.is_a_gate.then(|| self.command.clone()), ..Descriptor::default() }
    }

    fn run(&self, visit: RowVisit<'_>, _: &RowContext, gateway: &mut Gateway) -> Flow<Outcome> {
        let command = gateway.worktree().origin.command_from_top(&self.command);
        let failure =
            if self.edits { gateway.edit_by(&command, &visit.commit_subject()) } else { gateway.check(&command) }?;
        Ok(failure.map_or(Outcome::Done, |failure| Outcome::Stuck(Stop::because("its command fails").with([failure]))))
    }
}

const KEYS: &[Key] = &[
    Key::required("run", ValueType::Text, "The command, which runs as a check does."),
    Key::optional("edits", ValueType::Flag, "Whether what it changes is committed."),
    Key::optional("gate", ValueType::Flag, "Whether it must pass on the tree that lands, too."),
];

fn read(config: &Fields<'_>) -> Option<AnyEngine> {
    let flag = |key| config.get(key).and_then(Value::flag).unwrap_or(false);
    let command = config.require("run", "make lint")?.text()?.trim().to_owned();
    Some(AnyEngine::new(Shell { command, edits: flag("edits"), is_a_gate: flag("gate") }))
}
