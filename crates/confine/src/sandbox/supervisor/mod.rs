//! The supervisor: a sandboxed program's parent process, which enforces the parts of a policy that Landlock cannot.
//!
//! The kernel holds back some of the program's system calls until the supervisor has answered them. `calls` says which,
//! and reads what each asks for. `rules` decides.

mod calls;
mod rules;

use std::io;
use std::process::Command;
use std::sync::mpsc;

use sys::seccomp::{self, CallListener};
use sys::{Error, ErrorCode, Result, reap};

pub(super) use self::rules::SupervisorRules;

/// Runs `program` under `rules`, and returns its exit code, or the reason why it could not be started. `restrict` is
/// called first, to limit the thread that starts the program. If the outer result is an error, nothing was started.
///
/// The supervisor's other threads stay outside the sandbox, so the program cannot signal it.
pub(super) fn run(
    mut rules: SupervisorRules,
    restrict: impl FnOnce() -> Result<()> + Send,
    program: &mut Command,
) -> Result<io::Result<i32>> {
    let patterns = calls::patterns(&rules.intercepted());
    let (sender, receiver) = mpsc::channel::<CallListener>();
    std::thread::spawn(move || receiver.recv().map(|it| it.serve(|call| rules.answer(&calls::request_of(call)))));

    // Where Yama is on, only an ancestor may read a process's memory, so a daemon must not leave the family.
    reap::become_waiting_parent()?;
    let start = move || -> Result<_> {
        restrict()?;
        let listener = seccomp::intercept(&patterns).map_err(unavailable)?;
        sender.send(listener).map_err(unavailable)?;
        Ok(program.spawn())
    };
    let started = std::thread::scope(|scope| scope.spawn(start).join());
    let child = started.map_err(|_| unavailable("its thread has failed"))??;
    Ok(child.and_then(|child| reap::wait_among_orphans(&child)))
}

fn unavailable(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::MissingProgram, format!("seccomp cannot intercept a program's system calls here ({cause})"))
}
