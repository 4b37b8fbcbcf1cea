//! Finding and ending all processes that an agent or a check has started, including those that left its session.

use std::collections::HashSet;
use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions};
use serde::{Deserialize, Serialize};
use sysinfo::{Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use crate::process::{OWNER, OrphanPolicy, exit_code, token};
use crate::{Error, ErrorCode, IoContext, Result, platform};

/// How long a process gets between being asked to end and being killed.
const GRACE: Duration = Duration::from_secs(2);
/// How long to keep trying to kill processes. One that is stuck in the kernel cannot be killed, and must not hang lyx.
const KILL_LIMIT: Duration = Duration::from_secs(10);
/// How long to wait for a git command that a dead process has left running.
const GIT_LIMIT: Duration = Duration::from_secs(600);
/// How often to poll for ended processes, since the kernel tells only a process's parent that it has ended.
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// A supervised child process and all of its descendants, which can be measured and ended together.
///
/// Every descendant of this process counts as a member, so use it only in a process that exists to supervise the child.
pub struct ProcessTree {
    /// The process id of the child that was started.
    root: Pid,
    exit_code: Option<i32>,
}

/// An amount of memory and a number of processes: what a [`ProcessTree`] uses in total, or the limit on that.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ResourceUsage {
    /// Resident memory, in bytes.
    pub memory: u64,
    pub processes: u32,
}

impl ResourceUsage {
    /// Returns the part of `limit` that this usage exceeds, in words such as `2048 processes`; `None` if it is within
    /// both.
    pub fn exceeded_limit(self, limit: Self) -> Option<String> {
        let processes = (self.processes > limit.processes).then(|| format!("{} processes", limit.processes));
        processes.or((self.memory > limit.memory).then(|| format!("{} MiB of memory", limit.memory >> 20)))
    }
}

impl ProcessTree {
    /// Starts the child. Its orphans become children of this process, where the system allows.
    pub fn start(command: &mut std::process::Command) -> Result<Self> {
        platform::adopt_orphans().cannot("supervise", "the step")?;
        let child: Child = crate::process::spawn(crate::process::mark_as_owned(command, OrphanPolicy::Ended))?;
        Ok(Self { root: Pid::from_child(&child), exit_code: None })
    }

    /// Returns the child's exit code, if it has ended. Also reaps every orphan that has ended.
    pub fn exit_code(&mut self) -> Option<i32> {
        self.reap();
        self.exit_code
    }

    /// Measures what the tree's processes use together; `None` if the processes cannot be listed.
    ///
    /// The kernel's resource limits would not do instead: they bind no process of root's, and count reserved memory as
    /// used.
    pub fn usage(&self) -> Option<ResourceUsage> {
        let table = ProcessTable::with(ProcessRefreshKind::nothing().with_memory()).ok()?;
        let members = table.descendants();
        let memory = members.iter().map(|process| process.memory()).sum();
        Some(ResourceUsage { memory, processes: members.len().try_into().unwrap_or(u32::MAX) })
    }

    /// Asks the child to end, gives it two seconds, and then kills whatever is left of the tree.
    pub fn end(&mut self) {
        let start = Instant::now();
        if self.exit_code().is_none() {
            let _ = rustix::process::kill_process_group(self.root, Signal::TERM);
        }
        while self.exit_code().is_none() && start.elapsed() < GRACE {
            sleep(POLL_INTERVAL);
        }
        // Where every orphan is a child of ours, having no children proves that none is left.
        while (self.reap() || !platform::ADOPTS_ORPHANS) && start.elapsed() < KILL_LIMIT {
            let Ok(table) = ProcessTable::read() else { return };
            let marked = table.descendants().into_iter().chain(table.owned(OrphanPolicy::Ended, token()));
            let left = table.with_relatives(marked, Some(self.root));
            if left.is_empty() && !platform::ADOPTS_ORPHANS {
                return;
            }
            left.into_iter().for_each(kill);
            sleep(POLL_INTERVAL);
        }
    }

    /// Collects the status of every child that has ended. Returns whether any child still lives.
    fn reap(&mut self) -> bool {
        loop {
            match rustix::process::wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.root => {
                    self.exit_code = Some(exit_code(ExitStatus::from_raw(status.as_raw())));
                }
                Ok(Some(_)) | Err(Errno::INTR) => {}
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }
}

/// Prepares this process to do nothing but wait for a child in its process group: it adopts the orphans of its
/// descendants, and outlives the signals that are meant for the child.
pub fn become_waiting_parent() -> Result<()> {
    for signal in [libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
        signal_hook::flag::register(signal, Arc::new(AtomicBool::default())).cannot("watch", "signals")?;
    }
    platform::adopt_orphans().cannot("supervise", "the program")
}

/// Waits for `child` to end, and returns its exit code. Meanwhile it reaps every orphan that ends.
pub fn wait_among_orphans(child: &Child) -> std::io::Result<i32> {
    loop {
        let ended = rustix::io::retry_on_intr(|| rustix::process::wait(WaitOptions::empty()))?;
        if let Some((_, status)) = ended.filter(|(pid, _)| *pid == Pid::from_child(child)) {
            return Ok(exit_code(ExitStatus::from_raw(status.as_raw())));
        }
    }
}

/// Kills the agents and checks that the dead process with `token` has left, and waits for its git commands.
pub(crate) fn clean_up_orphans(token: &str) -> Result<()> {
    let start = Instant::now();
    let mut announced = false;
    loop {
        let table = ProcessTable::read()?;
        let orphans = table.with_relatives(table.owned(OrphanPolicy::Ended, token), None);
        // A hook may leave a daemon behind, so only git itself is awaited.
        let git = table.owned(OrphanPolicy::Awaited, token).find(|process| is_git(process));
        match git {
            None if orphans.is_empty() || start.elapsed() > KILL_LIMIT => return Ok(()),
            Some(git) if start.elapsed() > GIT_LIMIT => {
                let message = format!("git (process {}), started by an earlier lyx, is still running", git.pid());
                return Err(Error::new(ErrorCode::Busy, message).hint(format!("kill {}", git.pid())));
            }
            Some(git) if !announced => {
                log::info!("waiting for git (process {}), which an earlier lyx started", git.pid());
                announced = true;
            }
            _ => {}
        }
        orphans.into_iter().for_each(kill);
        sleep(POLL_INTERVAL * 4);
    }
}

/// Whether any git process, lyx's or not, has its working folder in one of `folders`.
pub fn git_runs_in(folders: &[impl AsRef<Path>]) -> Result<bool> {
    let is_there = |cwd: &Path| folders.iter().any(|folder| cwd.starts_with(folder));
    Ok(ProcessTable::read()?.live().any(|process| is_git(process) && process.cwd().is_some_and(is_there)))
}

/// A snapshot of the processes that run on this machine.
struct ProcessTable(System);

impl ProcessTable {
    fn read() -> Result<Self> {
        Self::with(ProcessRefreshKind::nothing().with_environ(UpdateKind::Always).with_cwd(UpdateKind::Always))
    }

    fn with(details: ProcessRefreshKind) -> Result<Self> {
        let unreadable = |cause| Error::new(ErrorCode::Io, format!("cannot list processes: {cause}"));
        let mut system = System::new().map_err(unreadable)?;
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, details.without_tasks());
        Ok(Self(system))
    }

    fn live(&self) -> impl Iterator<Item = &Process> {
        self.0.processes().values().filter(|process| process.status() != ProcessStatus::Zombie)
    }

    /// Returns the other live processes that are marked with `orphan`, and with `token` or a token delegated from it.
    fn owned(&self, orphan: OrphanPolicy, token: &str) -> impl Iterator<Item = &Process> {
        let mark = format!("{OWNER}={orphan}:{token}");
        let is_mark = move |variable: &OsString| variable.as_encoded_bytes().starts_with(mark.as_bytes());
        let others = self.live().filter(|process| process.pid().as_u32() != std::process::id());
        others.filter(move |process| process.environ().iter().any(&is_mark))
    }

    /// Returns `known` with their descendants, and with all that share a session with one of those or with `leader`. So
    /// it finds processes whose mark is gone, or cannot be read, as that of a system program on macOS. This is safe
    /// because each marked command starts a session of its own.
    fn with_relatives<'a>(&'a self, known: impl Iterator<Item = &'a Process>, leader: Option<Pid>) -> Vec<&'a Process> {
        let own_session = self.0.process(sysinfo::Pid::from_u32(std::process::id())).and_then(Process::session_id);
        let leader = leader.map(|pid| sysinfo::Pid::from_u32(pid.as_raw_pid().unsigned_abs()));
        let mut found = Vec::from_iter(known);
        while !found.is_empty() || leader.is_some() {
            let ids = HashSet::<_>::from_iter(found.iter().map(|process| process.pid()));
            let sessions = found.iter().filter_map(|process| process.session_id()).chain(leader);
            let sessions = HashSet::<_>::from_iter(sessions.filter(|session| Some(*session) != own_session));
            let is_related = |process: &&Process| {
                process.parent().is_some_and(|parent| ids.contains(&parent))
                    || process.session_id().is_some_and(|session| sessions.contains(&session))
            };
            let is_new =
                |process: &&Process| !ids.contains(&process.pid()) && process.pid().as_u32() != std::process::id();
            let count = found.len();
            found.extend(self.live().filter(is_new).filter(is_related));
            if found.len() == count {
                break;
            }
        }
        found
    }

    /// Returns the live descendants of this process.
    fn descendants(&self) -> Vec<&Process> {
        let mut found = Vec::new();
        let mut parents = HashSet::from([sysinfo::Pid::from_u32(std::process::id())]);
        while !parents.is_empty() {
            let children: Vec<_> =
                self.live().filter(|process| process.parent().is_some_and(|pid| parents.contains(&pid))).collect();
            parents = children.iter().map(|process| process.pid()).collect();
            found.extend(children);
        }
        found
    }
}

fn is_git(process: &Process) -> bool {
    process.name() == "git"
}

fn kill(process: &Process) {
    if let Some(pid) = i32::try_from(process.pid().as_u32()).ok().and_then(Pid::from_raw) {
        let _ = rustix::process::kill_process(pid, Signal::KILL);
    }
}
