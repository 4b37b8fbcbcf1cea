//! Becoming a task's only writer: by its lock on this machine, and by its claim among machines.

use std::fs::File;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fabric::{HeldClaim, Pair, Remotes};
use git::Store;
use landing::HandMerge;
use settings::config;
use shed::{State, Walk};
use status::open_attempts;
use sys::{Error, ErrorCode, IoContext, Lock, Machine, Result};
use task::weft::{STATUS, is_restored};

/// A process that is only recording something, or has just stopped, lets go of the lock within this time.
const HANDOVER: Duration = Duration::from_secs(10);

pub struct Held {
    pub pair: Pair,
    /// In a hub that pushes. It stands before the lock, so that it is released first.
    pub tenure: Option<Arc<HeldClaim>>,
    pub lock: Lock,
}

impl Held {
    /// Takes the lock and the claim, and catches up with the remote. Fails, naming the holder, if a driver is at work.
    pub fn take(pair: &Pair) -> Result<Self> {
        Self::here(pair)?.claimed(false)
    }

    /// As [`Held::take`], but fails where catching up would set this hub's work aside.
    pub fn take_as_it_is(pair: &Pair) -> Result<Self> {
        let held = Self::here(pair)?;
        let Some(remotes) = config::remotes(&pair.hub)? else { return Ok(held) };
        let held = held.with_claim(&remotes, false)?;
        held.require_nothing_in_the_way()?;
        held.catch_up(&remotes).map(|_| held)
    }

    pub fn require_nothing_in_the_way(&self) -> Result<()> {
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

    /// As [`Held::take`], but `None` if a driver is at work on this machine.
    pub fn try_take(pair: &Pair) -> Result<Option<Self>> {
        Self::try_here(pair)?.map(|held| held.claimed(false)).transpose()
    }

    /// Takes the lock alone, for work that does not reach other hubs.
    pub fn here(pair: &Pair) -> Result<Self> {
        Self::try_here(pair)?.ok_or_else(|| pair.busy_error())
    }

    pub fn try_here(pair: &Pair) -> Result<Option<Self>> {
        let start = Instant::now();
        loop {
            if let Some(lock) = pair.try_lock()? {
                return Ok(Some(Self { pair: pair.clone(), tenure: None, lock }));
            }
            let state = pair.local_snapshot()?.load::<Walk>(STATUS)?.map(|walk| walk.state);
            if state == Some(State::Running) || start.elapsed() > HANDOVER {
                return Ok(None);
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// The other side of [`Held::hand_on`].
    pub fn inherit(pair: Pair) -> Result<Self> {
        Self { lock: Lock::inherit(&pair.lock_path())?, pair, tenure: None }.claimed(false)
    }

    /// Gives up all but the lock, which another process of this hub is to inherit, and leaves the claim for that one.
    pub fn hand_on(self) -> Lock {
        self.tenure.inspect(|tenure| tenure.leave_to_next_process());
        self.lock
    }

    /// Hands the task to a driver in the background, and gives its process id.
    pub fn detach(self, machine: &Machine) -> Result<u32> {
        let pair = &self.pair;
        let mut command = machine.helper("driver");
        let log = pair.scratch.join("driver.log");
        sys::fs::make_folder(&pair.scratch)?;
        machine.pass_variables(&mut command, sys::process::GITHUB_TOKEN_VARIABLES);
        command.arg(&pair.hub.root).arg(pair.slug.as_str()).current_dir("/");
        command.stderr(File::options().create(true).append(true).open(&log).cannot("write", &log)?);
        let mut driver = self.hand_on().hand_over(&mut command)?;
        let id = driver.id();
        std::thread::spawn(move || driver.wait());
        Ok(id)
    }

    pub fn claimed(self, takes_over: bool) -> Result<Self> {
        let Some(remotes) = config::remotes(&self.pair.hub)? else { return Ok(self) };
        let held = self.with_claim(&remotes, takes_over)?;
        held.catch_up(&remotes).map(|_| held)
    }

    fn with_claim(self, remotes: &Remotes, takes_over: bool) -> Result<Self> {
        Ok(Self { tenure: Some(Arc::new(remotes.claim(&self.pair, &self.lock, takes_over)?)), ..self })
    }

    /// Brings the pair to where the remote was last seen, and gives what had to be rescued.
    pub fn catch_up(&self, remotes: &Remotes) -> Result<Vec<String>> {
        if !self.pair.is_behind_remote()? {
            return Ok(Vec::new());
        }
        open_attempts(&self.pair).iter().try_for_each(|(_, attempt)| attempt.withdraw())?;
        remotes.catch_up(&self.pair, &self.lock)
    }

    pub fn store(&self) -> Result<Store> {
        let fence = self.tenure.as_ref().map(|tenure| tenure.fence()).unwrap_or_default();
        Ok(self.pair.store(&self.lock)?.with_fence(fence).with_unsynced_files(is_restored))
    }

    /// Why the task is no longer this hub's, if it is not.
    pub fn loss(&self) -> Option<Error> {
        self.tenure.as_ref()?.fence().get().cloned()
    }

    /// Brings back what is missing of the pair, and gives what had to be rescued.
    pub fn mend(&self) -> Result<Vec<String>> {
        // An agent's uncommitted work went with its worktree, so its report must not count.
        if let Some((None, attempt)) = open_attempts(&self.pair).first()
            && self.pair.has_lost_its_files()?
        {
            attempt.withdraw()?;
        }
        let rescued = self.pair.repair(&self.lock)?;
        HandMerge::open(&self.pair).map(|_| rescued)
    }
}

pub fn agent_at_work(pair: &Pair) -> Error {
    let message = format!("an agent of the task `{}` is still at work", pair.slug);
    Error::new(ErrorCode::Busy, message).hint(format!("lyx loom pause --task {}", pair.slug))
}
