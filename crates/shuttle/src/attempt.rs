//! The scratch folder of one attempt, and what can be read from it.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;

use reed::{AttachOutcome, TerminalHost};
use serde::{Deserialize, Serialize};
use sys::clock::Timestamp;
use sys::fs::{self, FilesByPath, OwnedFolder};
use sys::stored::{self, Stored};
use sys::{IoContext, Lease, Lock, Result, TerminationSignal};

use crate::orders::KeeperOrders;
use crate::progress::AttemptProgress;
use crate::{AgentOutput, Brief, Role, TokensByModel};

/// One try of an agent at a step, identified by the scratch folder that holds its prompt, its outputs and its keeper's
/// files.
#[derive(Debug, Clone)]
pub struct Attempt {
    pub folder: PathBuf,
}

/// The content of `step.json`, which tells an agent's program what its step is and where its files are. The variable
/// `LYX_STEP` names that file, and `specs/step.md` describes it.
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
    outputs: BTreeMap<String, PathBuf>,
    /// The files that a judge's approval must waive, from the top of the worktree.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    to_waive: Vec<PathBuf>,
}

impl Stored for StepFile {
    const VERSION: u32 = 1;
}

impl Attempt {
    /// Restores the client's settings that the agent has changed, and returns their paths. Call this only after the
    /// attempt has ended.
    pub fn undo_changed_settings(&self) -> Result<Vec<PathBuf>> {
        let list = self.client_settings().join("undone.json");
        let ended = Lease::ended_at(&self.lease()).unwrap_or(Timestamp::UNIX_EPOCH);
        let earlier: Vec<PathBuf> =
            fs::read(&list)?.and_then(|it| serde_json::from_slice(&it).ok()).unwrap_or_default();
        let now = confine::client_settings::undo_changes(&self.client_settings(), ended)?;
        if !now.is_empty() {
            fs::write(&list, serde_json::json!(now).to_string())?;
        }
        Ok([earlier, now].concat())
    }

    /// Returns the folder with copies of the client's settings: as they were `before`, and as the agent has `changed`
    /// them.
    pub fn client_settings(&self) -> PathBuf {
        self.folder.join("client-settings")
    }

    /// Returns the tokens that the agent has used so far.
    pub fn tokens(&self) -> TokensByModel {
        self.read_progress().tokens
    }

    /// Makes the folder afresh, with the prompt, the step file, and `files` by their paths in the folder.
    pub fn prepare(&self, brief: &Brief, prompt: &str, mut files: FilesByPath) -> Result<()> {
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
            to_waive: brief.to_waive.clone(),
            outputs: brief.outputs.clone(),
        };
        files.insert(fs::name_of(&self.step_file()), stored::encode(&step)?);
        files.insert(fs::name_of(&self.prompt()), prompt.into());

        OwnedFolder(self.folder.parent().unwrap_or(&self.folder)).delete(&self.folder)?;
        fs::make_folder(
            brief.outputs.get(AgentOutput::Plan.path()).filter(|_| brief.role != Role::Solo).unwrap_or(&self.outbox()),
        )?;
        fs::write_files(&self.folder, &files)
    }

    /// Deletes the outcome of an attempt that has ended, so that the attempt counts as lost.
    pub fn forget_outcome(&self) -> Result<()> {
        fs::remove_file(&self.outcome())
    }

    /// Returns when the last of the attempts below `folder` ended. For a live attempt, that is a moment from now.
    pub fn last_alive_below(folder: &std::path::Path) -> Option<Timestamp> {
        let is_lease =
            |file: &PathBuf| file.parent().is_some_and(|folder| Self { folder: folder.into() }.lease() == *file);
        fs::files_below(folder).filter(is_lease).filter_map(|lease| Lease::ended_at(&lease)).max()
    }

    /// Whether the attempt's keeper is alive.
    pub fn is_live(&self) -> bool {
        Lock::is_held(&self.lock())
    }

    /// Returns the question that the live agent waits for a person to answer.
    pub fn question(&self) -> Option<String> {
        self.read_progress().question.filter(|_| self.is_live())
    }

    /// Whether the agent was told that it may ask questions.
    pub fn is_interactive(&self) -> bool {
        stored::load::<KeeperOrders>(&self.orders())
            .is_ok_and(|orders| orders.is_some_and(|orders| orders.answer.is_some()))
    }

    /// Returns the kind of terminal that the agent runs in, or `None` if the attempt was not started.
    pub fn host(&self) -> Option<TerminalHost> {
        Some(stored::load::<KeeperOrders>(&self.orders()).ok()??.host)
    }

    /// Connects the user's terminal to the agent's.
    pub fn attach(&self, dismissal: &TerminationSignal) -> Result<AttachOutcome> {
        self.host().map_or(Ok(AttachOutcome::Closed), |host| host.attach(&self.folder, dismissal))
    }

    /// Returns how long a live attempt that `began` at that time has worked, not counting its waits for an answer.
    pub fn seconds_worked(&self, began: Timestamp) -> f64 {
        let AttemptProgress { worked, question, .. } = self.read_progress();
        let (at, before) = worked.unwrap_or((began, Default::default()));
        before.as_secs_f64() + if question.is_some() { 0.0 } else { sys::clock::seconds_between(at, sys::clock::now()) }
    }

    pub(crate) fn read_progress(&self) -> AttemptProgress {
        stored::load(&self.progress()).ok().flatten().unwrap_or_default()
    }

    /// Opens the prompt for use as stdin, since it may be larger than an argument or a tmux command can be.
    pub(crate) fn open_prompt(&self) -> Result<File> {
        File::open(self.prompt()).cannot("read", self.prompt())
    }

    /// Returns the path of the prompt's file.
    pub fn prompt(&self) -> PathBuf {
        self.folder.join("prompt.md")
    }

    /// Returns the folder in which the agent writes its outputs.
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

    pub(crate) fn progress(&self) -> PathBuf {
        self.folder.join("progress.json")
    }

    pub(crate) fn screen(&self) -> PathBuf {
        self.folder.join("screen.txt")
    }

    /// Returns the path of the lease that tells until when the attempt's keeper lived.
    pub fn lease(&self) -> PathBuf {
        self.folder.join("keeper.lease")
    }

    pub(crate) fn lock(&self) -> PathBuf {
        self.folder.join("keeper.lock")
    }
}
