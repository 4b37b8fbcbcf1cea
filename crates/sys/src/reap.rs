//! Ending what a step started, including children that left its session.

use std::collections::HashSet;
use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, ExitStatus};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions};
use serde::{Deserialize, Serialize};
use sysinfo::{Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use crate::process::{OWNER, Orphan, exit_code, token};
use crate::{Code, Error, IoContext, Result, platform};

/// How long a process gets between being asked to end and being killed.
const GRACE: Duration = Duration::from_secs(2);
/// A process stuck in the kernel cannot be killed, and must not hang lyx with it.
const KILL_LIMIT: Duration = Duration::from_secs(10);
const GIT_LIMIT: Duration = Duration::from_secs(600);
/// The kernel tells only a parent that a process has ended, so the others are looked for again this often.
const LOOK_AGAIN: Duration = Duration::from_millis(5);

/// A child of a process that exists to supervise it, and all that the child starts.
pub struct Family {
    head: Pid,
    exit_code: Option<i32>,
}

/// What the processes of a family take together, or may.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Load {
    /// Resident bytes.
    pub memory: u64,
    pub processes: u32,
}

impl Load {
    /// Names the part of `limit` that this is above, if any.
    pub fn excess_over(self, limit: Self) -> Option<String> {
        let processes = (self.processes > limit.processes).then(|| format!("{} processes", limit.processes));
        processes.or((self.memory > limit.memory).then(|| format!("{} MiB of memory", limit.memory >> 20)))
    }
}

impl Family {
    /// Starts the child. Its orphans become children of this process, where the system allows.
    pub fn start(command: &mut std::process::Command) -> Result<Self> {
        platform::adopt_orphans().cannot("supervise", "the step")?;
        let child: Child = crate::process::spawn(crate::process::own(command, Orphan::Ended))?;
        Ok(Self { head: Pid::from_child(&child), exit_code: None })
    }

    /// The child's exit code, if it has ended. Reaps every orphan that has ended too.
    pub fn exit_code(&mut self) -> Option<i32> {
        self.reap();
        self.exit_code
    }

    /// Resource limits would not do: they bind no process of root's, and count reserved memory as used.
    pub fn load(&self) -> Option<Load> {
        let table = Table::with(ProcessRefreshKind::nothing().with_memory()).ok()?;
        let members = table.descendants();
        let memory = members.iter().map(|process| process.memory()).sum();
        Some(Load { memory, processes: members.len().try_into().unwrap_or(u32::MAX) })
    }

    /// Asks the child to end, then kills whatever is left of the family.
    pub fn end(&mut self) {
        let start = Instant::now();
        if self.exit_code().is_none() {
            let _ = rustix::process::kill_process_group(self.head, Signal::TERM);
        }
        while self.exit_code().is_none() && start.elapsed() < GRACE {
            sleep(LOOK_AGAIN);
        }
        // Where every orphan is a child of ours, having no children proves that none is left.
        while (self.reap() || !platform::ADOPTS_ORPHANS) && start.elapsed() < KILL_LIMIT {
            let Ok(table) = Table::read() else { return };
            let left: Vec<_> = table.descendants().into_iter().chain(table.owned(Orphan::Ended, token())).collect();
            if left.is_empty() && !platform::ADOPTS_ORPHANS {
                return;
            }
            left.into_iter().for_each(kill);
            sleep(LOOK_AGAIN);
        }
    }

    /// Returns whether any child still lives.
    fn reap(&mut self) -> bool {
        loop {
            match rustix::process::wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.head => {
                    self.exit_code = Some(exit_code(ExitStatus::from_raw(status.as_raw())));
                }
                Ok(Some(_)) | Err(Errno::INTR) => {}
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }
}

/// Ends the agents and checks that a dead process left, and waits for its git commands.
pub(crate) fn outlast(token: &str) -> Result<()> {
    let start = Instant::now();
    let mut announced = false;
    loop {
        let table = Table::read()?;
        let strays: Vec<_> = table.owned(Orphan::Ended, token).collect();
        // A hook may leave a daemon behind, so only git itself is awaited.
        let git = table.owned(Orphan::Awaited, token).find(|process| is_git(process));
        match git {
            None if strays.is_empty() || start.elapsed() > KILL_LIMIT => return Ok(()),
            Some(git) if start.elapsed() > GIT_LIMIT => {
                let message = format!("git (process {}), started by an earlier lyx, is still running", git.pid());
                return Err(Error::new(Code::Busy, message).hint(format!("kill {}", git.pid())));
            }
            Some(git) if !announced => {
                log::info!("waiting for git (process {}), which an earlier lyx started", git.pid());
                announced = true;
            }
            _ => {}
        }
        strays.into_iter().for_each(kill);
        sleep(LOOK_AGAIN * 4);
    }
}

/// Whether anyone's git is at work in one of `folders`.
pub fn git_runs_in(folders: &[impl AsRef<Path>]) -> Result<bool> {
    let is_there = |cwd: &Path| folders.iter().any(|folder| cwd.starts_with(folder));
    Ok(Table::read()?.live().any(|process| is_git(process) && process.cwd().is_some_and(is_there)))
}

struct Table(System);

impl Table {
    fn read() -> Result<Self> {
        Self::with(ProcessRefreshKind::nothing().with_environ(UpdateKind::Always).with_cwd(UpdateKind::Always))
    }

    fn with(details: ProcessRefreshKind) -> Result<Self> {
        let unreadable = |cause| Error::new(Code::Io, format!("cannot list processes: {cause}"));
        let mut system = System::new().map_err(unreadable)?;
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, details.without_tasks());
        Ok(Self(system))
    }

    fn live(&self) -> impl Iterator<Item = &Process> {
        self.0.processes().values().filter(|process| process.status() != ProcessStatus::Zombie)
    }

    fn owned(&self, orphan: Orphan, token: &str) -> impl Iterator<Item = &Process> {
        let mark = format!("{OWNER}={orphan}:{token}");
        let is_mark = move |variable: &OsString| variable.as_encoded_bytes().starts_with(mark.as_bytes());
        let others = self.live().filter(|process| process.pid().as_u32() != std::process::id());
        others.filter(move |process| process.environ().iter().any(&is_mark))
    }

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
