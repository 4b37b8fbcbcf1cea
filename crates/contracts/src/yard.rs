//! Where a verification runs its programs: as checks, with a private folder for their reports.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use evidence::{Checker, Job, JobKind, Ran, Site, Slot};
use git::Git;
use sys::{Code, Error, Interrupt, Machine, Result, fs, temporary};

/// Of a runner's report, in bytes.
const REPORT_LIMIT: u64 = 64 << 20;

/// What the caller lends.
#[derive(Clone, Copy)]
pub struct Ground<'a> {
    pub checkout: &'a Git,
    pub checker: &'a Checker,
    pub interrupt: &'a Interrupt,
    /// If the caller holds one. Otherwise one is taken for the first test.
    pub slot: Option<&'a Slot>,
}

pub(crate) struct Yard<'a> {
    ground: Ground<'a>,
    pub machine: &'a Machine,
    folder: temporary::TempDir,
    checker: Checker,
    slot: OnceCell<Slot>,
}

impl<'a> Yard<'a> {
    pub fn new(ground: Ground<'a>, machine: &'a Machine) -> Result<Self> {
        let folder = temporary::folder()?;
        Ok(Self { checker: ground.checker.sharing(folder.path()), ground, machine, folder, slot: OnceCell::new() })
    }

    pub fn top(&self) -> &Path {
        self.ground.checkout.folder()
    }

    pub fn git(&self) -> &Git {
        self.ground.checkout
    }

    /// The repository's other worktrees, the main one first.
    pub fn other_checkouts(&self) -> Result<Vec<PathBuf>> {
        Ok(self.git().checkouts()?.into_iter().map(|it| it.folder).filter(|it| it != self.top()).collect())
    }

    /// How checks are confined.
    pub fn walls(&self) -> String {
        self.ground.checker.walls()
    }

    /// A new, empty folder that a confined command can write too.
    pub fn room(&self) -> Result<PathBuf> {
        let room = self.folder.path().join(sys::process::unique_name());
        fs::make_folder(&room).map(|()| room)
    }

    /// Runs a short command that asks a toolchain something. It waits for no test slot.
    pub fn ask(&self, script: &str, root: &str) -> Result<Ran> {
        self.run_in(&Slot::none(), script, root)
    }

    pub fn run_tests(&self, script: &str, root: &str) -> Result<Ran> {
        let slot = match self.ground.slot.or(self.slot.get()) {
            Some(slot) => slot,
            None => {
                let taken =
                    self.checker.slot(|| if self.ground.interrupt.wants_stop() { Err(stopped()) } else { Ok(()) })?;
                self.slot.get_or_init(|| taken)
            }
        };
        self.run_in(slot, script, root)
    }

    /// From a file, since one argument can hold only some thousand names of tests.
    fn run_in(&self, slot: &Slot, script: &str, root: &str) -> Result<Ran> {
        let file = put(&self.room()?, "run.sh", script)?;
        let command = &format!(". {}", quoted(&file));
        let folder = &self.top().join(root);
        let job = Job { command, checkout: self.git(), folder, site: Site::Task, kind: JobKind::Check };
        self.checker.run_bare(job, slot, self.ground.interrupt)?.ok_or_else(stopped)
    }
}

fn stopped() -> Error {
    Error::new(Code::Paused, "it was stopped")
}

/// Gives the file's path.
pub(crate) fn put(room: &Path, name: &str, bytes: impl AsRef<[u8]>) -> Result<PathBuf> {
    fs::replace_via(room, &room.join(name), bytes).map(|()| room.join(name))
}

pub(crate) fn quoted(word: impl AsRef<Path>) -> String {
    shell_words::quote(&word.as_ref().to_string_lossy()).into_owned()
}

pub(crate) fn all_quoted<T: AsRef<Path>>(words: impl IntoIterator<Item = T>) -> String {
    std::collections::BTreeSet::from_iter(words.into_iter().map(quoted)).into_iter().collect::<Vec<_>>().join(" ")
}

/// Empty if the runner has written none.
pub(crate) fn report_in(file: &Path) -> String {
    let bytes =
        file.metadata().is_ok_and(|it| it.is_file() && it.len() <= REPORT_LIMIT).then(|| fs::read(file).ok()?);
    String::from_utf8_lossy(&bytes.flatten().unwrap_or_default()).into_owned()
}
