//! Starting an attempt's keeper.

use std::fs::File;
use std::path::PathBuf;

use confine::SecurityBoundary;
use reed::TerminalHost;
use sys::stored;
use sys::{EnvChanges, IoContext, Lock, Machine, Result};

use crate::Attempt;
use crate::orders::{ConfinementOrders, KeeperOrders};
use crate::{AgentEngine, AgentRunSettings, AttemptAllowance, AttemptParameters, Brief, Meter};

/// The launcher of agents on this machine. It starts a keeper for each attempt.
#[derive(Clone)]
pub struct Shuttle {
    pub machine: Machine,
    pub settings: AgentRunSettings,
    pub host: TerminalHost,
    pub meter: Meter,
}

/// The sandbox, variables and writable folders that an agent's process gets.
pub struct AgentEnvironment {
    pub boundary: SecurityBoundary,
    /// The changes to the environment that point the agent's own runs of the tests at its worktree.
    pub variables: EnvChanges,
    /// The folders outside the worktree that those runs of the tests write.
    pub written: Vec<PathBuf>,
    /// Whether the task's text is a stranger's, as an issue's is.
    pub reads_strangers_text: bool,
}

impl Shuttle {
    /// Starts the agent of a prepared attempt, and returns at once.
    /// The agent inherits its variables through its keeper, so none of them is written to disk.
    pub fn start(
        &self,
        attempt: &Attempt,
        brief: &Brief,
        job: AttemptParameters,
        allowance: AttemptAllowance,
        surroundings: AgentEnvironment,
    ) -> Result<()> {
        let AgentEnvironment { boundary, variables, written, reads_strangers_text } = surroundings;
        let orders = KeeperOrders {
            enclosing: Some(ConfinementOrders { boundary, written, reads_strangers_text, may_commit: brief.may_edit }),
            engine: AgentEngine::find(job.spec.engine, &self.settings, &self.machine)?,
            job,
            host: self.host.clone(),
            timeout: self.settings.timeout,
            silence: self.settings.silence,
            answer: brief.interactive.then_some(self.settings.answer),
            allowance,
            meter: self.meter.clone(),
            worktree: brief.worktree.clone(),
            workdir: brief.workdir.clone(),
            inputs: brief.inputs.values().cloned().collect(),
        };
        stored::save(&attempt.orders(), &orders)?;
        if orders.engine == AgentEngine::Manual {
            // A person may read the prompt days later.
            return sys::durable::sync_below(&attempt.folder);
        }
        let log = attempt.folder.join("keeper.log");
        let mut command = self.machine.helper("keeper");
        command.arg(&attempt.folder).current_dir("/").stderr(File::create(&log).cannot("write", &log)?);
        variables.apply_to(&mut command);
        let mut keeper = Lock::take_quietly(&attempt.lock())?.hand_over(&mut command)?;
        std::thread::spawn(move || keeper.wait());
        Ok(())
    }
}
