//! An attempt as its caller sees it: a scratch folder, and a keeper to adopt or stop.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;

use reed::{AttachOutcome, TerminalHost};
use serde::{Deserialize, Serialize};
use sys::clock::Timestamp;
use sys::fs::{self, FilesByPath, OwnedFolder};
use sys::stored::{self, Stored};
use sys::{Interrupt, IoContext, Lease, Lock, Result, TerminationSignal};

use crate::keeper::{self, Progress, Request};
use crate::orders::Orders;
use crate::{Brief, Ending, Engine, Outcome, Output, Role, Tokens, manual};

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
    outputs: BTreeMap<String, PathBuf>,
    /// The files that a judge's approval must waive, from the top of the worktree.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    to_waive: Vec<PathBuf>,
}

impl Stored for StepFile {
    const VERSION: u32 = 1;
}

impl Attempt {
    /// Waits for its end, whoever started it. When this returns, none of its processes is alive. `is_manual` says
    /// whether a person would still be the one to answer it.
    pub fn finish(&self, interrupt: &Interrupt, is_manual: bool) -> Result<Finish> {
        self.outlast(interrupt)?;
        sys::Machine::clear_private_paths(&self.folder)?;
        if let Some(outcome) = stored::load(&self.outcome())? {
            return Ok(Finish::Ended(outcome));
        }
        match stored::load::<Orders>(&self.orders())? {
            Some(orders) if orders.engine == Engine::Manual => manual::collect(self, &orders, is_manual),
            orders => {
                // Without a lease no agent was started, and so it ended before anything that has changed since.
                let ended = Lease::ended_at(&self.lease()).unwrap_or(Timestamp::UNIX_EPOCH);
                let Progress { session, tokens, .. } = self.read_progress();
                let seconds =
                    fs::modified(&self.orders()).map_or(0.0, |began| sys::clock::seconds_between(began, ended));
                let seconds = seconds.min(orders.map_or(0.0, |orders| orders.timeout.as_secs_f64()));
                Ok(Finish::Ended(Outcome { ended, session, tokens, seconds, ..Outcome::now(Ending::Lost) }))
            }
        }
    }

    /// Waits for its keeper to end, and asks that to if `interrupt` wants a stop.
    pub fn outlast(&self, interrupt: &Interrupt) -> Result<()> {
        let _idle = sys::IdleMemoryRelease::begin();
        let lock = || Lock::take_quietly(&self.lock()).map(drop);
        interrupt.wait(None, lock, || keeper::ask_to_stop(self)).try_map(|taken| taken).map(drop)
    }

    /// Puts back the client's settings that its agent has changed, and gives their paths. Call once it has ended.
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

    /// The folder with copies of the client's settings: as they were `before`, and as the agent has `changed` them.
    pub fn client_settings(&self) -> PathBuf {
        self.folder.join("client-settings")
    }

    /// What its agent has used until now.
    pub fn tokens(&self) -> Tokens {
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
            brief.outputs.get(Output::Plan.path()).filter(|_| brief.role != Role::Solo).unwrap_or(&self.outbox()),
        )?;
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

    /// Has an attempt that has ended count as lost.
    pub fn forget_outcome(&self) -> Result<()> {
        fs::remove_file(&self.outcome())
    }

    /// When the last of the attempts below `folder` ended; for a live one, a moment from now.
    pub fn last_alive_below(folder: &std::path::Path) -> Option<Timestamp> {
        let is_lease =
            |file: &PathBuf| file.parent().is_some_and(|folder| Self { folder: folder.into() }.lease() == *file);
        fs::files_below(folder).filter(is_lease).filter_map(|lease| Lease::ended_at(&lease)).max()
    }

    /// Whether its keeper is alive.
    pub fn is_live(&self) -> bool {
        Lock::is_held(&self.lock())
    }

    /// Asks something of its keeper, and gives the answer.
    pub fn tell(&self, request: &Request) -> Result<String> {
        keeper::tell(self, request)
    }

    /// What the live agent waits for a person to answer.
    pub fn question(&self) -> Option<String> {
        self.read_progress().question.filter(|_| self.is_live())
    }

    /// Whether its agent was told that it may ask.
    pub fn is_interactive(&self) -> bool {
        stored::load::<Orders>(&self.orders()).is_ok_and(|orders| orders.is_some_and(|orders| orders.answer.is_some()))
    }

    pub fn host(&self) -> Option<TerminalHost> {
        Some(stored::load::<Orders>(&self.orders()).ok()??.host)
    }

    pub fn attach(&self, dismissal: &TerminationSignal) -> Result<AttachOutcome> {
        self.host().map_or(Ok(AttachOutcome::Closed), |host| host.attach(&self.folder, dismissal))
    }

    /// The text on its screen: now, or at its end.
    pub fn capture(&self) -> Result<String> {
        let last = || fs::read(&self.screen()).map(|saved| saved.map(|it| String::from_utf8_lossy(&it).into_owned()));
        self.tell(&Request::Capture).or_else(|_| Ok(last()?.unwrap_or_else(|| reed::last_screen(&self.folder))))
    }

    /// For how long a live one that `began` then has worked, which is without the waits for an answer.
    pub fn seconds(&self, began: Timestamp) -> f64 {
        let Progress { worked, question, .. } = self.read_progress();
        let (at, before) = worked.unwrap_or((began, Default::default()));
        before.as_secs_f64() + if question.is_some() { 0.0 } else { sys::clock::seconds_between(at, sys::clock::now()) }
    }

    fn read_progress(&self) -> Progress {
        stored::load(&self.progress()).ok().flatten().unwrap_or_default()
    }

    /// As a file, since a prompt may be larger than an argument or a tmux command can be.
    pub(crate) fn open_prompt(&self) -> Result<File> {
        File::open(self.prompt()).cannot("read", self.prompt())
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

    pub(crate) fn progress(&self) -> PathBuf {
        self.folder.join("progress.json")
    }

    pub(crate) fn screen(&self) -> PathBuf {
        self.folder.join("screen.txt")
    }

    pub(crate) fn lease(&self) -> PathBuf {
        self.folder.join("keeper.lease")
    }

    pub(crate) fn lock(&self) -> PathBuf {
        self.folder.join("keeper.lock")
    }
}
