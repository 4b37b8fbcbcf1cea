//! Becoming a task's only writer: by its lock on this machine, and by its claim among machines.

use std::fs::File;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fabric::{HeldClaim, Pair, Remotes};
use git::Store;
use landing::ManualMerge;
use settings::config;
use shed::{Walk, WalkState};
use status::open_attempts;
use sys::{Error, ErrorCode, IoContext, Lock, Machine, Result};
use task::weft::{STATUS, is_restorable};

/// How long to wait for a task's lock. A process that is only recording something, or has just stopped, lets go of the
/// lock within this time.
const LOCK_WAIT: Duration = Duration::from_secs(10);

/// A task of which this process is the only writer: it holds the task's lock on this machine and, in a hub that pushes,
/// usually its claim among hubs. Both are released when the value is dropped.
pub struct LockedTask {
    pub pair: Pair,
    /// This hub's claim on the task, or `None` if the hub does not push or only the lock was taken. The field stands
    /// before the lock, so that the claim is released first.
    pub claim: Option<Arc<HeldClaim>>,
    pub lock: Lock,
}

impl LockedTask {
    /// Takes the lock and the claim, and catches up with the remote. Fails, naming the holder, if a driver is at work.
    pub fn take(pair: &Pair) -> Result<Self> {
        Self::lock_locally(pair)?.claim_and_catch_up(false)
    }

    /// As [`LockedTask::take`], but fails where catching up would set this hub's work aside.
    pub fn take_keeping_local_work(pair: &Pair) -> Result<Self> {
        let locked = Self::lock_locally(pair)?;
        let Some(remotes) = config::remotes(&pair.hub)? else { return Ok(locked) };
        let locked = locked.with_claim(&remotes, false)?;
        locked.require_no_work_to_rescue()?;
        locked.catch_up(&remotes).map(|_| locked)
    }

    /// Fails if another hub has gone on with the task, and catching up would set this hub's work aside.
    pub fn require_no_work_to_rescue(&self) -> Result<()> {
        let pair = &self.pair;
        let task = &self.pair.slug;
        let Some(work) = pair.is_behind_remote()?.then(|| pair.work_in_the_way()).transpose()?.flatten() else {
            return Ok(());
        };
        Err(Error::new(
            ErrorCode::UnsavedWork,
            format!("another hub has gone on with `{task}`, and this one has {work}"),
        )
        .hint(format!("to save that under a rescue ref and take the other's: lyx fabric pull --force --task {task}"))
        .hint(format!("then, to add the saved code to it: lyx fabric merge-in REF --task {task}")))
    }

    /// As [`LockedTask::take`], but returns `None` if a driver is at work on this machine.
    pub fn try_take(pair: &Pair) -> Result<Option<Self>> {
        Self::try_lock_locally(pair)?.map(|locked| locked.claim_and_catch_up(false)).transpose()
    }

    /// Takes the lock without the claim, for work that does not reach other hubs.
    pub fn lock_locally(pair: &Pair) -> Result<Self> {
        Self::try_lock_locally(pair)?.ok_or_else(|| pair.busy_error())
    }

    /// As [`LockedTask::lock_locally`], but returns `None` if the lock is busy: at once if the task is running, and
    /// otherwise after a short wait.
    pub fn try_lock_locally(pair: &Pair) -> Result<Option<Self>> {
        let start = Instant::now();
        loop {
            if let Some(lock) = pair.try_lock()? {
                return Ok(Some(Self { pair: pair.clone(), claim: None, lock }));
            }
            let state = pair.local_snapshot()?.load::<Walk>(STATUS)?.map(|walk| walk.state);
            if state == Some(WalkState::Running) || start.elapsed() > LOCK_WAIT {
                return Ok(None);
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// Takes over the lock that this process was started with, and then takes the claim. It is the other side of
    /// [`LockedTask::into_lock_for_handover`].
    pub fn inherit(pair: Pair) -> Result<Self> {
        Self { lock: Lock::inherit(&pair.lock_path())?, pair, claim: None }.claim_and_catch_up(false)
    }

    /// Returns the lock, for another process of this hub to inherit. The claim is not released, but left for that
    /// process.
    pub fn into_lock_for_handover(self) -> Lock {
        self.claim.inspect(|claim| claim.leave_to_next_process());
        self.lock
    }

    /// Hands the task to a new driver in the background, and returns that driver's process id.
    pub fn detach(self, machine: &Machine) -> Result<u32> {
        let pair = &self.pair;
        let mut command = machine.helper("driver");
        let log = pair.scratch.join("driver.log");
        sys::fs::make_folder(&pair.scratch)?;
        machine.pass_variables(&mut command, sys::process::FORGE_TOKEN_VARIABLES);
        command.arg(&pair.hub.root).arg(pair.slug.as_str()).current_dir("/");
        command.stderr(File::options().create(true).append(true).open(&log).cannot("write", &log)?);
        let mut driver = self.into_lock_for_handover().hand_over(&mut command)?;
        let id = driver.id();
        std::thread::spawn(move || driver.wait());
        Ok(id)
    }

    /// In a hub that pushes, adds the claim to the lock, and catches up with the remote. `takes_over` takes the task
    /// even from a hub whose claim is live.
    pub fn claim_and_catch_up(self, takes_over: bool) -> Result<Self> {
        let Some(remotes) = config::remotes(&self.pair.hub)? else { return Ok(self) };
        let locked = self.with_claim(&remotes, takes_over)?;
        locked.catch_up(&remotes).map(|_| locked)
    }

    fn with_claim(self, remotes: &Remotes, takes_over: bool) -> Result<Self> {
        Ok(Self { claim: Some(Arc::new(remotes.claim(&self.pair, &self.lock, takes_over)?)), ..self })
    }

    /// Brings the pair to where the remote was last seen. Returns the rescue refs and paths of the local work that this
    /// has set aside.
    pub fn catch_up(&self, remotes: &Remotes) -> Result<Vec<String>> {
        if !self.pair.is_behind_remote()? {
            return Ok(Vec::new());
        }
        open_attempts(&self.pair).iter().try_for_each(|(_, attempt)| attempt.withdraw())?;
        remotes.catch_up(&self.pair, &self.lock)
    }

    /// Opens the task's weft for writing. The store refuses to commit once the claim is lost.
    pub fn store(&self) -> Result<Store> {
        let fence = self.claim.as_ref().map(|claim| claim.fence()).unwrap_or_default();
        Ok(self.pair.store(&self.lock)?.with_fence(fence).with_unsynced_files(is_restorable))
    }

    /// Returns the error that says why this hub has lost its claim, or `None` if it has not.
    pub fn claim_loss(&self) -> Option<Error> {
        self.claim.as_ref()?.fence().get().cloned()
    }

    /// Restores whatever is missing of the pair, and undoes an interrupted manual merge. Returns the rescue refs and
    /// paths of the work that had to be saved on the way.
    pub fn repair(&self) -> Result<Vec<String>> {
        // An agent's uncommitted work went with its worktree, so its report must not count.
        if let Some((None, attempt)) = open_attempts(&self.pair).first()
            && self.pair.has_lost_its_files()?
        {
            attempt.withdraw()?;
        }
        let rescued = self.pair.repair(&self.lock)?;
        ManualMerge::open(&self.pair).map(|_| rescued)
    }
}

/// Returns the error for a command that cannot run while an agent of the task is at work.
pub fn agent_at_work_error(pair: &Pair) -> Error {
    let message = format!("an agent of the task `{}` is still at work", pair.slug);
    Error::new(ErrorCode::Busy, message).hint(format!("lyx loom pause --task {}", pair.slug))
}
