//! Running the git program: the one place that starts it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use sys::process::{self, Captured, Orphan};
use sys::{Code, Error, Result};

use crate::hooks::{self, HookHost, Launcher};
use crate::marks::InFlight;
use crate::worktrees::{LYX_WORKTREE, named_by};

/// Long, because hooks may run a whole test suite.
const TIME_LIMIT: Duration = Duration::from_secs(3600);

/// How long a command is tried again while someone else, such as an editor, holds a lock that it needs.
const LOCK_PATIENCE: Duration = Duration::from_secs(5);

/// Settings that keep a user's config from changing a result, or from leaving a daemon behind.
const SETTINGS: &[&str] = &[
    "core.fsmonitor=false",
    "core.fsync=committed,reference,index",
    "gc.auto=0",
    "maintenance.auto=false",
    "rerere.enabled=false",
    "submodule.recurse=false",
];

/// The weft is no project of the user's, so their hooks and their ways of pushing are not meant for it.
const WEFT_SETTINGS: &[&str] = &[
    "hook.pre-push.enabled=false",
    "hook.reference-transaction.enabled=false",
    "push.gpgSign=false",
    "push.pushOption=",
];

/// Commands that change nothing. Every other one lies between two crash points.
const READING: &[&str] = &[
    "cat-file",
    "diff-tree",
    "for-each-ref",
    "grep",
    "log",
    "ls-files",
    "ls-remote",
    "ls-tree",
    "merge-base",
    "merge-tree",
    "rev-list",
    "rev-parse",
    "show-ref",
    "status",
    "var",
    "version",
];

/// Commands that would have all of a file in memory, many times over for a diff, unless they are told that it is big.
const READING_CONTENT: &[&str] = &["add", "cat-file", "diff-tree", "pack-objects", "update-index"];
/// The size above which a file is streamed, and its changes are not shown line by line.
pub(crate) const BIG_FILE: u64 = 16 << 20;

/// Commands whose renames must be durable when they return, since lyx goes on to record what they have done.
const MOVING: &[&str] = &[
    "branch",
    "checkout",
    "checkout-index",
    "commit",
    "fetch",
    "merge",
    "read-tree",
    "reset",
    "restore",
    "switch",
    "symbolic-ref",
    "update-ref",
];

const NETWORK: &[&str] = &["clone", "fetch", "ls-remote", "push", "submodule"];

/// Git, run in one folder.
#[derive(Debug, Clone)]
pub struct Git {
    folder: PathBuf,
    /// Set for every command.
    variables: Vec<(&'static str, PathBuf)>,
    settings: &'static [&'static str],
    hooks: Hooks,
    /// Set where a commit's hooks are not to be trusted.
    pub(crate) hook_host: Option<Arc<dyn HookHost>>,
}

/// Whether a command runs the repository's hooks.
#[derive(Debug, Clone)]
enum Hooks {
    /// Yes, but not in lyx's worktrees, where a hook may be an agent's code.
    InUsersCheckouts,
    Never,
    /// Yes, with git started in this way.
    Through(Launcher),
}

/// One run of the git program.
pub(crate) struct Call {
    command: Command,
    verb: String,
    only_reads: bool,
    folder: PathBuf,
    input: Vec<u8>,
    limit: Duration,
}

impl Git {
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
            variables: Vec::new(),
            settings: &[],
            hooks: Hooks::InUsersCheckouts,
            hook_host: None,
        }
    }

    /// The weft's repository, which has no checkout. It is named outright, as `safe.bareRepository` may demand.
    pub fn bare(folder: &Path) -> Self {
        Self { variables: vec![("GIT_DIR", folder.to_owned())], settings: WEFT_SETTINGS, ..Self::at(folder) }
    }

    /// Runs `work` with a git whose new objects go to a temporary folder, so that the repository is only read.
    pub fn without_trace<T>(&self, work: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let objects = sys::temporary::folder()?;
        let alternates = format!("{}\n", self.location()?.common.join("objects").display());
        sys::fs::write_files(objects.path(), &[("info/alternates".to_owned(), alternates.into())].into())?;
        work(&Self { variables: vec![("GIT_OBJECT_DIRECTORY", objects.path().to_owned())], ..self.clone() })
    }

    pub(crate) fn with_variable(&self, name: &'static str, value: impl Into<PathBuf>) -> Self {
        let mut git = self.clone();
        git.variables.push((name, value.into()));
        git
    }

    pub(crate) fn without_hooks(self) -> Self {
        Self { hooks: Hooks::Never, ..self }
    }

    pub(crate) fn with_hooks_through(&self, launcher: Launcher) -> Self {
        Self { hooks: Hooks::Through(launcher), ..self.clone() }
    }

    /// The checkout's real git directory, if for now its `.git` leads to an [`crate::OwnGit`].
    pub(crate) fn bypassed_directory(&self) -> Option<PathBuf> {
        crate::own::stood_in_for(&named_by(&self.folder)?).map(Path::to_owned)
    }

    /// Whether it is one of lyx's worktrees, or a submodule in one.
    fn is_in_a_worktree_of_lyx(&self) -> bool {
        let is_marked = |folder: &Path| folder.join(LYX_WORKTREE).exists();
        let named = named_by(&self.folder).map(|named| sys::fs::without_dots(&named));
        named.is_some_and(|named| named.ancestors().any(is_marked))
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn call<const N: usize>(&self, words: [&str; N]) -> Call {
        let verb = words.into_iter().find(|word| !word.starts_with('-') && !word.contains('=')).unwrap_or_default();
        // A credential helper may need the user's tokens. A hook must not have them, as it may run an agent's code.
        let mut command = match &self.hooks {
            Hooks::Through(launcher) => launcher.command("git"),
            _ if NETWORK.contains(&verb) => process::trusted_command("git"),
            _ => process::command("git"),
        };
        let is_enclosed = matches!(&self.hooks, Hooks::Through(launcher) if launcher.has_own_git);
        if let Some(real) = self.bypassed_directory().filter(|_| !is_enclosed) {
            command.env("GIT_DIR", real).env("GIT_WORK_TREE", &self.folder);
        }
        process::own(&mut command, Orphan::Awaited).current_dir(&self.folder);
        command.envs([("GIT_OPTIONAL_LOCKS", "0"), ("GIT_EDITOR", "true")]).envs(self.variables.iter().cloned());
        command.envs([("GIT_TERMINAL_PROMPT", "0"), ("GCM_INTERACTIVE", "never"), ("SSH_ASKPASS_REQUIRE", "never")]);
        // Git opens this dialog for HTTP passwords too. GIT_ASKPASS stays: CI systems and editors answer through it.
        command.env_remove("SSH_ASKPASS");
        for setting in SETTINGS.iter().chain(self.settings) {
            command.args(["-c", setting]);
        }
        let only_reads = READING.contains(&verb)
            || matches!(
                words[..],
                ["worktree", "list", ..] | ["symbolic-ref", "--quiet", ..] | ["config", "--null", ..]
            );
        let runs_hooks = match self.hooks {
            Hooks::InUsersCheckouts => only_reads || verb == "push" || !self.is_in_a_worktree_of_lyx(),
            Hooks::Never => false,
            Hooks::Through(_) => true,
        };
        for setting in hooks::switched_off().filter(|_| !runs_hooks) {
            command.arg("-c").arg(setting);
        }
        if READING_CONTENT.contains(&verb) {
            command.arg("-c").arg(format!("core.bigFileThreshold={BIG_FILE}"));
        }
        // A submodule's `ignore = all` would hide its move from judges and from the rules on risk.
        command.args(words).args((verb == "diff-tree").then_some("--ignore-submodules=none"));
        let folder = self.folder.clone();
        Call { command, verb: verb.to_owned(), only_reads, folder, input: Vec::new(), limit: TIME_LIMIT }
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

    pub fn within(self, limit: Duration) -> Self {
        Self { limit, ..self }
    }

    /// Gives the paths on stdin, each ended by a NUL.
    pub fn input_paths<P: AsRef<Path>>(self, paths: impl IntoIterator<Item = P>) -> Self {
        let terminated = |path: P| [path.as_ref().as_os_str().as_bytes(), b"\0"].concat();
        self.input(paths.into_iter().flat_map(terminated).collect::<Vec<u8>>())
    }

    /// Runs git; any exit code but those in `expected` is an error with git's own message.
    pub fn expecting(mut self, expected: &[i32]) -> Result<Captured> {
        let start = Instant::now();
        loop {
            let output = self.once()?;
            if expected.contains(&output.code) {
                return Ok(output);
            }
            // Git's words vary with the locale, and the names of its lock files do not.
            let is_locked_out =
                ["index.lock", "HEAD.lock", "packed-refs.lock"].iter().any(|it| output.stderr.contains(it));
            if !is_locked_out || start.elapsed() > LOCK_PATIENCE {
                return Err(self.failure(&output.stderr));
            }
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    fn once(&mut self) -> Result<Captured> {
        let mut run = || process::capture(&mut self.command, &self.input, self.limit);
        if self.only_reads {
            return run();
        }
        let mark = InFlight::mark(&self.folder);
        let output = sys::crash::around(format_args!("git {}", self.verb), run)?;
        let is_moving = MOVING.contains(&self.verb.as_str());
        mark.map(|mark| mark.end(output.code, is_moving)).transpose()?;
        Ok(output)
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
        if said.is_empty() {
            let message =
                format!("git {} ended without a word in {}, as if it was killed", self.verb, self.folder.display());
            return Error::new(Code::Git, message).hint("give the command again");
        }
        let said = crate::url::without_secrets(said);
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
