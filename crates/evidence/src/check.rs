//! Running a command of the operator's or of a card's.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use environment::{Environment, Project};
use git::Git;
use serde::{Deserialize, Serialize};
use sys::clock::Timestamp;
use sys::{Error, Interrupt, Lock, Machine, Result, Waited, fs, guard, process};

use crate::confine::{Applied, Cell, Confinement, Openings};
use crate::excerpt::excerpt;
use crate::{Site, TestsRun, output, toolchain};

/// How much of the end of a check's output is searched for its failures, and for the tests that it ran.
const SEARCHED_BYTES: u64 = 2 << 20;
/// How much of a check's output is kept in the record, and how much of that an agent is told.
const KEPT_BYTES: usize = 12 << 10;
const TOLD_BYTES: usize = 6 << 10;
const SLOT_TICK: Duration = Duration::from_millis(50);
/// A set-up command installs packages. These keep it from also installing git hooks, which all checkouts share.
const NO_HOOK_INSTALLS: [(&str, &str); 3] =
    [("HUSKY", "0"), ("HUSKY_SKIP_INSTALL", "1"), ("SKIP_INSTALL_SIMPLE_GIT_HOOKS", "1")];

/// What this machine's config says of checks.
#[derive(Debug, Clone)]
pub struct Conditions {
    /// How many may run at once; `None` for any number.
    pub slots: Option<u32>,
    pub confinement: Confinement,
    pub openings: Openings,
}

#[derive(Clone)]
pub struct Checker {
    machine: Machine,
    conditions: Conditions,
    cell: Option<Cell>,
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
    /// Whether it is the set-up command, which may need the network.
    pub sets_up: bool,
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

/// One run of a command.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Ran {
    /// `None` if it was ended at its deadline.
    pub exit_code: Option<i32>,
    pub seconds: f64,
    pub confinement: Applied,
    /// What was open to a confined command, and its limits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub openings: Option<Openings>,
    /// A hash of what it ran with. A pass counts again only with the same.
    #[serde(default)]
    pub toolchain: String,
    /// Set if it passed only when it was run again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flaky: Option<Flake>,
    #[serde(default)]
    pub tests_run: TestsRun,
    /// How many tests its output says have passed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests_passed: Option<u64>,
    /// The end of its output; of a long one that failed, the failures too.
    pub output: String,
}

/// The failure before a rerun.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Flake {
    /// Those that its output names as failed.
    pub tests: Vec<String>,
    pub output: String,
}

impl Checker {
    /// Fails if confinement is required and cannot be had.
    pub fn new(machine: &Machine, conditions: &Conditions, timeout: Duration, scratch: &Path) -> Result<Self> {
        Ok(Self {
            cell: conditions.confinement.cell(machine, &conditions.openings)?,
            machine: machine.clone(),
            conditions: conditions.clone(),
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
        checker.cell.iter_mut().for_each(|cell| cell.openings.write.push(folder.to_string_lossy().into_owned()));
        checker
    }

    /// Takes the first free slot. While there is none, it keeps calling `idle`.
    pub fn slot<E: From<Error>>(&self, mut idle: impl FnMut() -> Result<(), E>) -> Result<Slot, E> {
        let mut is_announced = false;
        loop {
            for number in 1..=self.conditions.slots.unwrap_or(u32::MAX) {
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
        let openings = self.cell.as_ref().map(|cell| cell.openings.clone());
        let confinement = if self.cell.is_some() { Applied::Bubblewrap } else { Applied::None };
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
        let mut command = match &self.cell {
            Some(cell) => cell.guard(job, &shell, &environment, &self.scratch, &log)?,
            None => guard::command(&self.machine, &shell, &log, None),
        };
        let opened = &self.conditions.openings.variables;
        self.machine.pass_on(&mut command, opened.iter().map(String::as_str));
        let mut variables = environment.variables;
        variables.retain(|name| self.cell.as_ref().is_none_or(|cell| cell.passes_on(name)));
        variables.apply_to(&mut command);
        command.current_dir(job.folder).env("LYX_TASK", &self.task).env("LYX_SLOT", slot.number.to_string());
        // Test runners that would otherwise wait for changes run once when they see this.
        command.env("CI", "true").envs(NO_HOOK_INSTALLS.into_iter().filter(|_| job.sets_up));

        let start = Instant::now();
        let exit_code = match guard::run(command, &log, self.timeout, interrupt)? {
            Waited::Finished(code) => Some(code),
            Waited::TimedOut => None,
            Waited::Stopped => return Ok(None),
        };
        let tokens = process::TOKENS.iter().filter_map(|name| self.machine.variable(name));
        let tail = tokens.fold(fs::read_tail(&log, SEARCHED_BYTES)?, |tail, token| tail.replace(token, "[token]"));
        let is_whole = log.metadata().is_ok_and(|found| found.len() <= SEARCHED_BYTES);
        let tests_run = Some(TestsRun::of(job.command, &tail)).filter(|said| is_whole || *said == TestsRun::Some);
        let output =
            if exit_code == Some(0) { sys::text::ending(&tail, KEPT_BYTES) } else { excerpt(&tail, KEPT_BYTES) };
        if self.cell.is_some() && exit_code == Some(1) {
            Cell::require_started(&output)?;
        }
        let tests_passed = crate::tests_passed::in_output(&tail).filter(|_| is_whole);
        Ok(Some(Ran { tests_run: tests_run.unwrap_or_default(), tests_passed, ..self.ran(exit_code, start, output) }))
    }

    /// A hash of all that `job` would run with now, other than the checkout's files.
    pub fn toolchain(&self, job: Job<'_>) -> String {
        let setup = self.project.as_ref().and_then(|project| project.setup.clone());
        sys::text::digest([toolchain::of(&self.machine, job), self.walls(), setup.unwrap_or_default()])
    }

    /// Describes the confinement; empty for none.
    pub fn walls(&self) -> String {
        self.cell.as_ref().map(|cell| serde_json::json!(cell.openings).to_string()).unwrap_or_default()
    }

    /// What to open, for a confined command that has failed.
    pub fn advice(&self, failure: &str, checkout: &Git) -> Vec<String> {
        self.cell.as_ref().map(|cell| cell.advice(failure, checkout)).unwrap_or_default()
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

impl Ran {
    pub fn passed(&self) -> bool {
        self.exit_code == Some(0)
    }

    /// Whether it has failed for too little coverage, and not for a test.
    pub fn lacks_only_coverage(&self) -> bool {
        !self.passed() && output::lacks_only_coverage(&self.output)
    }

    /// The program that it has failed for want of, if `command` names that itself and not by a path.
    pub fn missing_runner(&self, command: &str) -> Option<&str> {
        let mut words = command.split(|letter: char| letter.is_whitespace() || ";&|()".contains(letter));
        let program = output::missing_program(&self.output).filter(|_| !self.passed())?;
        (!program.contains(['/', '.']) && words.any(|word| word == program)).then_some(program)
    }

    /// The failure of `command`, as an agent or a person is told of it.
    pub fn describe(&self, command: &str) -> String {
        let how = match self.exit_code {
            Some(code) => format!("failed with exit code {code}"),
            None => format!("was ended after {:.0} seconds, at its time limit", self.seconds),
        };
        let confined = match &self.openings {
            Some(_) => {
                " (it ran confined: away from the network and the home folder, writing only in the checkout and /tmp)"
            }
            None => "",
        };
        match self.output.as_str() {
            "" => format!("`{command}` {how}{confined}, and printed nothing"),
            output => format!("`{command}` {how}{confined}. It printed:\n{}", excerpt(output, TOLD_BYTES)),
        }
    }
}

impl Flake {
    pub fn describe(&self, command: &str) -> String {
        let which = match self.tests.as_slice() {
            [] => "a test is flaky".to_owned(),
            tests => format!("flaky: {}", sys::text::some_of(tests)),
        };
        format!("`{command}` failed, and passed when it was run again; {which}")
    }
}
