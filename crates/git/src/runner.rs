use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use sys::process::{self, Captured, Orphan};
use sys::{Code, Error, Result};

use crate::locks::InFlight;

/// Long, because hooks may run a whole test suite.
const TIME_LIMIT: Duration = Duration::from_secs(3600);

/// Settings that keep a user's config from changing a result, or from leaving a daemon behind.
const SETTINGS: &[&str] = &[
    "core.fsmonitor=false",
    "core.fsync=committed,reference",
    "gc.auto=0",
    "maintenance.auto=false",
    "rerere.enabled=false",
    "submodule.recurse=false",
];

/// Commands that change nothing. Every other one lies between two crash points.
const READING: &[&str] =
    &["cat-file", "diff-tree", "ls-files", "ls-tree", "merge-base", "rev-parse", "show-ref", "status", "var"];

/// Git, run in one folder.
#[derive(Debug, Clone)]
pub struct Git {
    folder: PathBuf,
}

/// One run of the git program.
pub(crate) struct Call {
    command: Command,
    verb: String,
    only_reads: bool,
    folder: PathBuf,
    input: Vec<u8>,
}

impl Git {
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into() }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn call<const N: usize>(&self, words: [&str; N]) -> Call {
        let mut command = process::command("git");
        process::own(&mut command, Orphan::Awaited).current_dir(&self.folder);
        command.envs([("GIT_TERMINAL_PROMPT", "0"), ("GIT_OPTIONAL_LOCKS", "0"), ("GIT_EDITOR", "true")]);
        for setting in SETTINGS {
            command.args(["-c", setting]);
        }
        command.args(words);
        let verb = words.into_iter().find(|word| !word.starts_with('-') && !word.contains('=')).unwrap_or_default();
        let only_reads =
            READING.contains(&verb) || matches!(words[..], ["worktree", "list", ..] | ["symbolic-ref", "--quiet", ..]);
        Call { command, verb: verb.to_owned(), only_reads, folder: self.folder.clone(), input: Vec::new() }
    }
}

impl Call {
    pub fn args<A: AsRef<OsStr>>(mut self, arguments: impl IntoIterator<Item = A>) -> Self {
        self.command.args(arguments);
        self
    }

    pub fn envs<V: AsRef<OsStr>>(mut self, variables: impl IntoIterator<Item = (&'static str, V)>) -> Self {
        self.command.envs(variables);
        self
    }

    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = bytes.into();
        self
    }

    /// Gives the paths on stdin, each ended by a NUL.
    pub fn input_paths<P: AsRef<Path>>(self, paths: impl IntoIterator<Item = P>) -> Self {
        let terminated = |path: P| [path.as_ref().as_os_str().as_bytes(), b"\0"].concat();
        self.input(paths.into_iter().flat_map(terminated).collect::<Vec<u8>>())
    }

    /// Runs git; any exit code but those in `expected` is an error with git's own message.
    pub fn expecting(mut self, expected: &[i32]) -> Result<Captured> {
        let mut run = || process::capture(&mut self.command, &self.input, TIME_LIMIT);
        let output = if self.only_reads {
            run()?
        } else {
            let _mark = InFlight::mark(&self.folder);
            sys::crash::around(format_args!("git {}", self.verb), run)?
        };
        if expected.contains(&output.code) {
            return Ok(output);
        }
        Err(self.failure(&output.stderr))
    }

    pub fn run(self) -> Result<()> {
        self.bytes().map(drop)
    }

    pub fn bytes(self) -> Result<Vec<u8>> {
        Ok(self.expecting(&[0])?.stdout)
    }

    pub fn line(self) -> Result<String> {
        self.bytes().map(|bytes| line(&bytes))
    }

    /// For commands that answer "none" with exit code 1.
    pub fn optional_line(self) -> Result<Option<String>> {
        let output = self.expecting(&[0, 1])?;
        Ok((output.code == 0).then(|| line(&output.stdout)))
    }

    /// For commands that print with `-z`.
    pub fn paths(self) -> Result<Vec<PathBuf>> {
        Ok(records(&self.bytes()?).map(path).collect())
    }

    pub fn command(&mut self) -> &mut Command {
        &mut self.command
    }

    pub fn failure(&self, said: &str) -> Error {
        Error::new(Code::Git, format!("git {} failed in {}:\n{said}", self.verb, self.folder.display()))
            .hint("mend what git reports")
    }
}

fn line(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\n').to_owned()
}

pub(crate) fn records(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|byte| *byte == 0).filter(|record| !record.is_empty())
}

pub(crate) fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}
