//! An attempt as its caller sees it: a scratch folder, and a keeper to start, adopt or stop.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reed::Host;
use serde::{Deserialize, Serialize};
use sys::clock::Timestamp;
use sys::fs::{self, Files, Owned};
use sys::stored::{self, Stored};
use sys::{Interrupt, IoContext, Lease, Lock, Machine, Result, Waited};

use crate::{Brief, Ending, Engine, Expectation, Outcome, Output, Role, Settings, keeper, manual};

/// Starts agents on this machine.
#[derive(Debug, Clone)]
pub struct Shuttle {
    pub machine: Machine,
    pub engine: Engine,
    pub host: Host,
    pub timeout: Duration,
}

/// The scratch folder of one attempt.
#[derive(Debug, Clone)]
pub struct Attempt {
    pub folder: PathBuf,
}

pub enum Finish {
    Ended(Outcome),
    /// A person has yet to write the outputs, or to mend these complaints about them.
    Awaited {
        complaints: Vec<String>,
    },
}

/// `orders.json`: all that a keeper needs, so that it depends on no config and on no living driver.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Orders {
    pub engine: Engine,
    pub host: Host,
    pub timeout: Duration,
    pub worktree: PathBuf,
    /// The worktree, or the folder in it where the task works.
    pub workdir: PathBuf,
    /// Files outside the worktree that the agent may read.
    pub inputs: Vec<PathBuf>,
    pub expectation: Expectation,
    /// How often complaints may go back into the live session.
    pub complaints_allowed: u32,
    /// A conversation to go on with, where the client can.
    pub resume: Option<String>,
}

impl Stored for Orders {
    const VERSION: u32 = 1;
}

/// The file that `LYX_STEP` names.
#[derive(Serialize, Deserialize)]
struct StepFile {
    task: String,
    row: String,
    role: Role,
    round: u32,
    attempt: u32,
    worktree: PathBuf,
    workdir: PathBuf,
    prompt: PathBuf,
    cards: Vec<u32>,
    inputs: BTreeMap<String, PathBuf>,
    outputs: BTreeMap<Output, PathBuf>,
}

impl Stored for StepFile {
    const VERSION: u32 = 1;
}

impl Shuttle {
    /// Finds the client and the host. `owner` is a folder that stands for the task.
    pub fn new(settings: &Settings, machine: &Machine, owner: &Path) -> Result<Self> {
        let (engine, host) = (Engine::find(settings, machine)?, Host::choose(settings.host, machine, owner)?);
        Ok(Self { machine: machine.clone(), engine, host, timeout: settings.timeout })
    }

    /// Starts the agent of a prepared attempt, and returns at once.
    pub fn start(
        &self,
        attempt: &Attempt,
        brief: &Brief,
        expectation: Expectation,
        complaints_allowed: u32,
        resume: Option<String>,
    ) -> Result<()> {
        let orders = Orders {
            engine: self.engine.clone(),
            host: self.host.clone(),
            timeout: self.timeout,
            worktree: brief.worktree.clone(),
            workdir: brief.workdir.clone(),
            inputs: brief.inputs.values().cloned().collect(),
            expectation,
            complaints_allowed,
            resume,
        };
        stored::save(&attempt.orders(), &orders)?;
        if self.engine == Engine::Manual {
            return Ok(());
        }
        let log = attempt.folder.join("keeper.log");
        let mut command = self.machine.helper("keeper");
        command.arg(&attempt.folder).current_dir("/").stderr(File::create(&log).cannot("write", &log)?);
        let mut keeper = Lock::take_quietly(&attempt.lock())?.hand_over(&mut command)?;
        std::thread::spawn(move || keeper.wait());
        Ok(())
    }

    /// Waits for the attempt's end, whoever started it. When this returns, none of its processes is alive.
    pub fn finish(&self, attempt: &Attempt, interrupt: &Interrupt) -> Result<Finish> {
        let stop = || keeper::ask_to_stop(attempt);
        if let Waited::Finished(lock) = interrupt.wait(None, || Lock::take_quietly(&attempt.lock()), stop) {
            lock?;
        }
        if let Some(outcome) = stored::load(&attempt.outcome())? {
            return Ok(Finish::Ended(outcome));
        }
        match stored::load::<Orders>(&attempt.orders())? {
            Some(orders) if orders.engine == Engine::Manual => {
                manual::collect(attempt, &orders, self.engine == Engine::Manual)
            }
            _ => {
                // Without a lease no agent was started, and so it ended before anything that has changed since.
                let ended = Lease::ended(&attempt.lease()).unwrap_or(Timestamp::UNIX_EPOCH);
                Ok(Finish::Ended(Outcome { ended, ..Outcome::now(Ending::Lost) }))
            }
        }
    }
}

impl Attempt {
    /// Makes the folder afresh, with the prompt, the step file, and `files` by their paths in the folder.
    pub fn prepare(&self, brief: &Brief, prompt: &str, mut files: Files) -> Result<()> {
        let step = StepFile {
            task: brief.task.clone(),
            row: brief.row.clone(),
            role: brief.role,
            round: brief.round,
            attempt: brief.attempt,
            worktree: brief.worktree.clone(),
            workdir: brief.workdir.clone(),
            prompt: self.prompt(),
            cards: brief.cards.iter().map(|card| card.number).collect(),
            inputs: brief.inputs.clone(),
            outputs: brief.outputs.clone(),
        };
        files.insert(fs::name_of(&self.step_file()), stored::encode(&step)?);
        files.insert(fs::name_of(&self.prompt()), prompt.into());

        Owned(self.folder.parent().unwrap_or(&self.folder)).delete(&self.folder)?;
        fs::make_folder(brief.outputs.get(&Output::Plan).unwrap_or(&self.outbox()))?;
        fs::write_files(&self.folder, &files)
    }

    /// Ends the attempt now, so that it counts for nothing, whatever its agent has done or would do.
    pub fn withdraw(&self) -> Result<()> {
        keeper::ask_to_stop(self);
        let _lock = Lock::take_quietly(&self.lock())?;
        let by_person = stored::load::<Orders>(&self.orders())?.is_some_and(|orders| orders.engine == Engine::Manual);
        let outcome = stored::load(&self.outcome())?.unwrap_or(Outcome { by_person, ..Outcome::now(Ending::Stopped) });
        stored::save(&self.outcome(), &Outcome { ending: Ending::Stopped, ..outcome })
    }

    /// Whether its keeper is alive.
    pub fn is_live(&self) -> bool {
        Lock::is_held(&self.lock())
    }

    /// What an operator types to watch the live agent, if its host allows.
    pub fn attach_command(&self) -> Option<String> {
        stored::load::<Orders>(&self.orders()).ok()??.host.attach_command().filter(|_| self.is_live())
    }

    pub fn prompt(&self) -> PathBuf {
        self.folder.join("prompt.md")
    }

    pub fn outbox(&self) -> PathBuf {
        self.folder.join("outbox")
    }

    pub fn step_file(&self) -> PathBuf {
        self.folder.join("step.json")
    }

    pub(crate) fn orders(&self) -> PathBuf {
        self.folder.join("orders.json")
    }

    pub(crate) fn outcome(&self) -> PathBuf {
        self.folder.join("outcome.json")
    }

    pub(crate) fn lease(&self) -> PathBuf {
        self.folder.join("keeper.lease")
    }

    pub(crate) fn lock(&self) -> PathBuf {
        self.folder.join("keeper.lock")
    }
}
