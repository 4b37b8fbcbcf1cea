//! Starting a program behind another, such as a sandbox.

use std::ffi::{OsStr, OsString};
use std::process::Command;

use sys::{EnvChanges, process};

/// The command prefix and the environment variables with which to start a program, for example inside a sandbox.
#[derive(Debug, Clone, Default)]
pub struct Launcher {
    /// The program and arguments that come before the program's own, such as a sandbox's command line.
    pub prefix: Vec<OsString>,
    /// The changes to the program's environment.
    pub variables: EnvChanges,
    /// Whether the program's git is to use an [`crate::IsolatedGitDir`] instead of the checkout's real git directory.
    pub has_isolated_git_dir: bool,
}

impl Launcher {
    /// Returns a command that starts `program` behind the prefix, with the variables applied.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut words = self.prefix.iter().map(OsString::as_os_str).chain([program.as_ref()]);
        let mut command = process::command(words.next().unwrap_or_default());
        self.variables.apply_to(command.args(words));
        command
    }
}
