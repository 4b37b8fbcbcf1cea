//! Running a command of the operator's or of a card's.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use confine::{Boundary, Enclosure, Guest, Level, Request, Secrets, Workplace};
use environment::{Environment, Project};
use git::Git;
use sys::clock::Timestamp;
use sys::{Error, Interrupt, Lock, Machine, Result, Waited, fs, guard, process};

use crate::excerpt::excerpt;
use crate::{Flake, Ran, Site, TestsRun, output, toolchain};

/// How much of the end of a check's output is searched for its failures, and for the tests that it ran.
const SEARCHED_BYTES: u64 = 2 << 20;
/// How much of a check's output is kept in the record.
const KEPT_BYTES: usize = 12 << 10;
const SLOT_TICK: Duration = Duration::from_millis(50);
/// A set-up command installs packages. These keep it from also installing git hooks, which all checkouts share.
const NO_HOOK_INSTALLS: [(&str, &str); 3] =
    [("HUSKY", "0"), ("HUSKY_SKIP_INSTALL", "1"), ("SKIP_INSTALL_SIMPLE_GIT_HOOKS", "1")];

/// What this machine's config says of checks.
#[derive(Debug, Clone)]
pub struct Conditions {
    /// How many may run at once; `None` for any number.
    pub slots: Option<u32>,
    pub sandbox: confine::Settings,
}

/// Runs the commands of one task, or of one verb.
#[derive(Clone)]
pub struct Checker {
    machine: Machine,
    /// How many may run at once; `None` for any number.
    slots: Option<u32>,
    boundary: Boundary,
    /// The folders outside the checkout that its commands may write.
    shared: Vec<PathBuf>,
    /// What is taken out of a command's output.
    pub secrets: Secrets,
    /// The task's slug.
    pub task: String,
    pub timeout: Duration,
    scratch: PathBuf,
    /// The folder of the slots' locks, which all tasks of a hub share.
    pub locks: PathBuf,
    /// Set where commands run in lyx's worktrees, and not in the user's own checkout.
    pub project: Option<Project>,
}

#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub command: &'a str,
    pub checkout: &'a Git,
    /// Where in the checkout it runs.
    pub folder: &'a Path,
    pub site: Site,
    pub kind: JobKind,
}

/// What a command is for, which decides what is open to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JobKind {
    Check,
    /// A set-up command, on manifests that the task has changed.
    SetUp,
    /// One on the base's manifests and lock files, which may log in to the package registries.
    SetUpOfTheBase,
}

/// The leave to run one check. No other in the hub has its number meanwhile.
pub struct Slot {
    number: u32,
    _lock: Option<Lock>,
}

impl Slot {
    /// For a command that runs no test.
    pub fn none() -> Self {
        Self { number: 0, _lock: None }
    }
}

impl Checker {
    /// Fails if confinement is required and cannot be had.
    pub fn new(
        machine: &Machine,
        conditions: &Conditions,
        workplace: Workplace,
        timeout: Duration,
        scratch: &Path,
    ) -> Result<Self> {
        Ok(Self {
            boundary: Boundary::new(machine, &conditions.sandbox, workplace)?,
            machine: machine.clone(),
            slots: conditions.slots,
            shared: Vec::new(),
            secrets: Secrets::of(machine, []),
            task: String::new(),
            timeout,
            scratch: scratch.to_owned(),
            locks: scratch.to_owned(),
            project: None,
        })
    }

    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    pub fn boundary(&self) -> &Boundary {
        &self.boundary
    }

    /// What a command needs in order to see the code in `checkout`, and not the user's.
    pub fn environment(&self, checkout: &Git) -> Result<Environment> {
        self.project.as_ref().map_or(Ok(Environment::default()), |project| project.environment(&self.machine, checkout))
    }

    /// One like this, that can run a check while this does.
    #[must_use]
    pub fn with_scratch(&self, scratch: &Path) -> Self {
        Self { scratch: scratch.to_owned(), ..self.clone() }
    }

    /// One like this, whose commands may write in `folder` even if they are confined.
    #[must_use]
    pub fn sharing(&self, folder: &Path) -> Self {
        let mut checker = self.clone();
        checker.shared.push(folder.to_owned());
        checker
    }

    /// Takes the first free slot. While there is none, it keeps calling `idle`.
    pub fn slot<E: From<Error>>(&self, mut idle: impl FnMut() -> Result<(), E>) -> Result<Slot, E> {
        let mut is_announced = false;
        loop {
            for number in 1..=self.slots.unwrap_or(u32::MAX) {
                if let Some(lock) = Lock::try_take(&self.locks.join(format!("_slot-{number}.lock")))? {
                    return Ok(Slot { number, _lock: Some(lock) });
                }
            }
            if !std::mem::replace(&mut is_announced, true) {
                log::info!("waiting for a test slot");
            }
            idle()?;
            std::thread::sleep(SLOT_TICK);
        }
    }

    /// Runs the job, and after a failure up to `reruns` times more. `None` means that the user stopped it, which says
    /// nothing about the code.
    pub fn run(&self, job: Job<'_>, reruns: u32, slot: &Slot, interrupt: &Interrupt) -> Result<Option<Ran>> {
        let Some(first) = self.run_once(job, slot, interrupt)? else { return Ok(None) };
        let mut seconds = first.seconds;
        for _ in (0..reruns).filter(|_| first.exit_code.is_some_and(|code| code != 0)) {
            log::info!("it failed, and is run again");
            let Some(again) = self.run_once(job, slot, interrupt)? else { return Ok(None) };
            seconds += again.seconds;
            if again.passed() {
                let flaky = Some(Flake { tests: output::failed_tests(&first.output), output: first.output });
                return Ok(Some(Ran { flaky, seconds, ..again }));
            }
        }
        Ok(Some(Ran { seconds, ..first }))
    }

    /// As [`Checker::run`], once it has a slot. A stop ends the wait for that too.
    pub fn run_in_turn(&self, job: Job<'_>, reruns: u32, interrupt: &Interrupt) -> Result<Option<Ran>> {
        self.in_turn(interrupt, |slot| self.run(job, reruns, slot, interrupt))
    }

    pub fn in_turn(
        &self,
        interrupt: &Interrupt,
        work: impl FnOnce(&Slot) -> Result<Option<Ran>>,
    ) -> Result<Option<Ran>> {
        match self.slot(|| if interrupt.wants_stop() { Err(None) } else { Ok(()) }) {
            Ok(slot) => work(&slot),
            Err(fault) => fault.map_or(Ok(None), Err::<_, Error>),
        }
    }

    /// The record of a check that has just ended.
    pub fn ran(&self, exit_code: Option<i32>, start: Instant, output: String) -> Ran {
        let seconds = start.elapsed().as_millis() as f64 / 1000.0;
        let openings = self.boundary.openings_of_checks();
        let confinement = self.boundary.level();
        let tests_run = TestsRun::Unknown;
        Ran {
            exit_code,
            seconds,
            confinement,
            openings,
            toolchain: String::new(),
            flaky: None,
            tests_run,
            tests_passed: None,
            output,
        }
    }

    fn run_once(&self, job: Job<'_>, slot: &Slot, interrupt: &Interrupt) -> Result<Option<Ran>> {
        let toolchain = self.toolchain(job);
        Ok(self.run_bare(job, slot, interrupt)?.map(|ran| Ran { toolchain, ..ran }))
    }

    /// Runs the job once, for a caller that knows its toolchain itself.
    pub fn run_bare(&self, job: Job<'_>, slot: &Slot, interrupt: &Interrupt) -> Result<Option<Ran>> {
        let log = self.log();
        let environment = self.environment(job.checkout)?;
        let shell = ["sh", "-c", "--", &environment.translate(job.command)].map(OsString::from);
        let enclosure = self.enclose(job.guest(), job, &environment)?;
        let words = [&enclosure.launcher.prefix[..], &shell].concat();
        // Through the guard's own environment, no value stands on a command line.
        let mut command = guard::command(&self.machine, &words, &log, enclosure.limit);
        enclosure.launcher.variables.apply_to(&mut command);
        command.current_dir(job.folder).env("LYX_TASK", &self.task).env("LYX_SLOT", slot.number.to_string());
        // Test runners that would otherwise wait for changes run once when they see this.
        command.env("CI", "true").envs(NO_HOOK_INSTALLS.into_iter().filter(|_| job.kind != JobKind::Check));

        let start = Instant::now();
        let waited = guard::run(command, &log, self.timeout, interrupt);
        enclosure.discard()?;
        let exit_code = match waited? {
            Waited::Finished(code) => Some(code),
            Waited::TimedOut => None,
            Waited::Stopped => return Ok(None),
        };
        let tokens = process::TOKENS.iter().filter_map(|name| self.machine.variable(name));
        let tail = tokens.fold(fs::read_tail(&log, SEARCHED_BYTES)?, |tail, token| tail.replace(token, "[token]"));
        let tail = self.secrets.redact(&tail);
        let is_whole = log.metadata().is_ok_and(|found| found.len() <= SEARCHED_BYTES);
        let tests_run = Some(TestsRun::of(job.command, &tail)).filter(|said| is_whole || *said == TestsRun::Some);
        let output =
            if exit_code == Some(0) { sys::text::ending(&tail, KEPT_BYTES) } else { excerpt(&tail, KEPT_BYTES) };
        if self.boundary.level() != Level::None && exit_code == Some(1) {
            confine::failure_to_start(&output).map_or(Ok(()), Err)?;
        }
        let tests_passed = crate::tests_passed::in_output(&tail).filter(|_| is_whole);
        Ok(Some(Ran { tests_run: tests_run.unwrap_or_default(), tests_passed, ..self.ran(exit_code, start, output) }))
    }

    /// A hash of all that `job` would run with now, other than the checkout's files.
    pub fn toolchain(&self, job: Job<'_>) -> String {
        let setup = self.project.as_ref().and_then(|project| project.setup.clone());
        sys::text::digest([toolchain::of(&self.machine, job), self.walls(), setup.unwrap_or_default()])
    }

    /// Describes the confinement, if that is so narrow that a pass outside it does not count inside.
    pub fn walls(&self) -> String {
        let openings = self.boundary.openings_of_checks().filter(|_| self.boundary.has_strict_checks());
        openings.map(|openings| serde_json::json!(openings).to_string()).unwrap_or_default()
    }

    /// What to open, for a job that has failed in its sandbox with these words.
    pub fn advice(&self, job: Job<'_>, failure: &str) -> Result<Vec<String>> {
        let environment = self.environment(job.checkout)?;
        Ok(self.with_request(job.guest(), job, &environment, |it| self.boundary.advice(&self.machine, it, failure)))
    }

    /// An enclosure in which git can run the hooks of `checkout`. They see its code as a check does.
    pub fn enclose_hooks(&self, checkout: &Git) -> Result<Enclosure> {
        let job = Job { command: "", checkout, folder: checkout.folder(), site: Site::Task, kind: JobKind::Check };
        self.enclose(Guest::Hook, job, &self.environment(checkout)?)
    }

    fn enclose(&self, guest: Guest, job: Job<'_>, environment: &Environment) -> Result<Enclosure> {
        let enclosure = self.with_request(guest, job, environment, |it| self.boundary.enclose(&self.machine, it))?;
        enclosure.switch_git().map(|()| enclosure)
    }

    fn with_request<T>(
        &self,
        guest: Guest,
        job: Job<'_>,
        environment: &Environment,
        work: impl FnOnce(&Request<'_>) -> T,
    ) -> T {
        work(&Request {
            guest,
            checkout: job.checkout,
            workdir: job.folder,
            command: job.command,
            variables: &environment.variables,
            read: &Vec::from_iter(environment.borrowed().map(Path::to_owned)),
            write: &[&environment.written[..], &self.shared].concat(),
            // One for each site, so that what a check leaves there cannot fake a pass at the landing.
            home: &self.scratch.join("homes").join(<&str>::from(job.site).to_lowercase()),
        })
    }

    /// When the latest check ended, even if its driver did not live to see it.
    pub fn last_ended(&self) -> Timestamp {
        guard::ended(&self.log()).unwrap_or(Timestamp::UNIX_EPOCH)
    }

    /// It has the output of the latest check.
    pub fn log(&self) -> PathBuf {
        self.scratch.join("check.log")
    }
}

impl Job<'_> {
    fn guest(&self) -> Guest {
        match self.kind {
            JobKind::Check => Guest::Check,
            JobKind::SetUp => Guest::SetUp { is_of_the_base: false },
            JobKind::SetUpOfTheBase => Guest::SetUp { is_of_the_base: true },
        }
    }
}
