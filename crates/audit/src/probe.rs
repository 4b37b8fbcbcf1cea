//! The probe: breaking source files on purpose, to see the verify command fail.

use std::path::{Path, PathBuf};

use evidence::{CheckLocation, CommandResult, EvidenceKey, EvidenceKind, RunnerFiles, TestChanges, TestsRun};
use gateway::Gateway;
use git::CommitId;
use lazy_regex::regex_is_match;
use shed::Flow;
use sys::{Result, fs};

use crate::breaking::{self, Fault, MARKER};
use crate::{Bench, Probe};

/// The source files of one commit: those that are neither tests nor there to steer their runner.
pub(crate) struct Sources {
    commit: CommitId,
    runner: RunnerFiles,
    /// Those that the task has added or edited.
    changed: Vec<PathBuf>,
}

/// What the command did with some files broken.
enum Trial {
    /// The broken code was run, and the command failed.
    Failed(TestsRun),
    /// It passed. `has_run_the_fault` says that the broken code was run all the same.
    Passed { has_run_the_fault: bool },
    /// It fails with the same edit made harmless too, so it has refused the edit and not its effect. `names_a_file` says
    /// that it has pointed at a broken file, as a linter does.
    Refused { names_a_file: bool },
}

/// Whether the set-up commands run on the broken files, as they must where the tests load what those build.
#[derive(Clone, Copy, PartialEq)]
enum SetUp {
    Kept,
    Repeated,
}

struct Prober<'a, 'run> {
    bench: &'a Bench,
    command: &'a str,
    sources: &'a Sources,
    gateway: &'a mut Gateway<'run>,
}

impl Sources {
    pub fn of(command: &str, commit: &CommitId, gateway: &Gateway) -> Result<Self> {
        let git = gateway.git();
        let runner = RunnerFiles::of(command, &gateway.worktree().origin.folder, git, commit)?;
        let sources = Self { commit: commit.clone(), runner, changed: Vec::new() };
        let changed = sources.among(git.paths_changed(gateway.work().base(), commit)?, git.folder(), gateway);
        Ok(Self { changed, ..sources })
    }

    pub fn has_changes(&self) -> bool {
        !self.changed.is_empty()
    }

    /// Those of `files` that are source files in the checkout at `top`.
    fn among(&self, mut files: Vec<PathBuf>, top: &Path, gateway: &Gateway) -> Vec<PathBuf> {
        let is_test = gateway.terms().tests.matcher();
        files.retain(|file| !is_test(file) && !self.runner.includes(file) && breaking::is_source(&top.join(file)));
        files
    }
}

/// Probes a commit on which `command` has passed on a bench. Also gives the changed sources that could not be probed.
pub(crate) fn run(
    bench: &Bench,
    command: &str,
    sources: &Sources,
    gateway: &mut Gateway,
) -> Flow<(Probe, Vec<PathBuf>)> {
    let ran_no_test = gateway.last_run(command, &sources.commit)?.is_some_and(|ran| ran.tests_run == TestsRun::None);
    let mut prober = Prober { bench, command, sources, gateway };
    prober.prepare(SetUp::Kept)?;
    let (breakable, mut unprobed): (Vec<_>, Vec<_>) =
        sources.changed.iter().cloned().partition(|file| prober.broken_text(file, Fault::Live).is_some());

    let probe =
        if ran_no_test { prober.after_no_test(&breakable)? } else { prober.after_tests(&breakable, &unprobed)? };
    if probe == Probe::Inconclusive {
        unprobed.extend(breakable);
    }
    Ok((probe, unprobed))
}

impl Prober<'_, '_> {
    fn after_tests(&mut self, breakable: &[PathBuf], unbreakable: &[PathBuf]) -> Flow<Probe> {
        // A file with nothing in it to break, such as one of constants, has its neighbours probed in its place.
        let neighbours = match breakable {
            [] => self.all_sources()?.into_iter().filter(|file| self.can_stand_in(file, unbreakable)).collect(),
            _ => Vec::new(),
        };
        let first = [breakable, &neighbours].concat();
        if first.is_empty() {
            return self.with_nothing_to_break(unbreakable);
        }
        let with_neighbours = |probe: Probe| if breakable.is_empty() { Probe::NotRun } else { probe };
        let mut is_masked = false;
        for set_up in self.ways_to_set_up()? {
            match self.try_broken(&first, set_up)? {
                Trial::Failed(_) => return Ok(with_neighbours(Probe::Failed)),
                Trial::Refused { names_a_file: false } => return Ok(Probe::Inconclusive),
                Trial::Refused { names_a_file: true } => return self.after_a_linter(),
                Trial::Passed { has_run_the_fault } => is_masked |= has_run_the_fault,
            }
            let all = self.all_sources()?;
            match (all.len() > first.len()).then(|| self.try_broken(&all, set_up)).transpose()? {
                Some(Trial::Passed { has_run_the_fault }) => is_masked |= has_run_the_fault,
                // The changed code was run, and failed, and the command has passed that over.
                Some(_) if is_masked => break,
                Some(_) => return Ok(with_neighbours(Probe::NotLoaded { files: first })),
                None => {}
            }
        }
        self.void(is_masked)
    }

    /// The probe shows nothing, so only a runner's summary can say that any test has run.
    fn after_a_linter(&self) -> Flow<Probe> {
        let ran = self.gateway.last_run(self.command, &self.sources.commit)?;
        if ran.is_some_and(|ran| ran.tests_run == TestsRun::Some) {
            return Ok(Probe::Inconclusive);
        }
        let cause =
            format!("`{}` shows no test being run, and reports a harmless edit, as a linter does", self.command);
        Ok(Probe::Void { cause, is_mendable: false })
    }

    /// Nothing can show that a test runs these files. But a command that passes with all other sources broken, or
    /// unable to compile, tests nothing.
    fn with_nothing_to_break(&mut self, changed: &[PathBuf]) -> Flow<Probe> {
        let all = if changed.is_empty() { Vec::new() } else { self.all_sources()? };
        if all.iter().all(|file| self.broken_text(file, Fault::Live).or_else(|| breaking::garbled(file)).is_none()) {
            return Ok(Probe::NotRun);
        }
        let set_up = self.ways_to_set_up()?.pop().unwrap_or(SetUp::Kept);
        match self.run_broken(&all, Fault::Live, set_up)? {
            Some(ran) if ran.passed() => self.void(ran.output.contains(MARKER)),
            _ => Ok(Probe::NotRun),
        }
    }

    /// For a command that has passed with every source broken. `is_masked` says that it has run the broken code.
    fn void(&mut self, is_masked: bool) -> Flow<Probe> {
        let ran = self.gateway.last_run(self.command, &self.sources.commit)?;
        let has_only_new_tests = ran.is_some_and(|ran| ran.tests_run == TestsRun::Some) && !self.base_has_tests()?;
        let is_mendable = (has_only_new_tests && !is_masked) || self.can_fail_on_the_base()?;
        let cause = match is_masked {
            true => format!("`{}` cannot fail: it passes even when the code that it runs is broken", self.command),
            false => format!("`{}` does not test this code: it passes with every source file broken", self.command),
        };
        Ok(Probe::Void { cause, is_mendable })
    }

    /// Every runner that lyx knows has run no test, but the command may have run some in another way.
    fn after_no_test(&mut self, breakable: &[PathBuf]) -> Flow<Probe> {
        let git = self.gateway.git().clone();
        let has_several_parts = regex_is_match!(r"&&|;|\b(make|just|npm|pnpm|yarn|bun|sh|bash)\b|\.sh\b", self.command);
        if has_several_parts && TestChanges::has_tests_in(&git, &self.sources.commit, &self.gateway.terms().tests)? {
            let all = self.all_sources()?;
            // A runner that fails as it looks for tests has still run none.
            let is_noticed = |trial: Trial| matches!(trial, Trial::Failed(TestsRun::None | TestsRun::Unknown));
            if !breakable.is_empty() && is_noticed(self.try_broken(breakable, SetUp::Kept)?) {
                return Ok(Probe::Failed);
            }
            if all.len() > breakable.len() && is_noticed(self.try_broken(&all, SetUp::Kept)?) {
                return Ok(if breakable.is_empty() {
                    Probe::NotRun
                } else {
                    Probe::NotLoaded { files: breakable.to_vec() }
                });
            }
        }
        let on_the_base = self.gateway.last_run(self.command, &self.gateway.worktree().origin.base)?;
        let is_caused = on_the_base.is_some_and(|ran| ran.tests_run == TestsRun::Some);
        let is_mendable = is_caused || (self.sources.has_changes() && !self.base_has_tests()?);
        Ok(Probe::Void { cause: format!("`{}` ran no test", self.command), is_mendable })
    }

    fn can_fail_on_the_base(&mut self) -> Flow<bool> {
        let base = Sources::of(self.command, self.gateway.work().base(), self.gateway)?;
        let mut prober = Prober { bench: self.bench, command: self.command, sources: &base, gateway: self.gateway };
        let all = prober.all_sources()?;
        let set_up = prober.ways_to_set_up()?.pop().unwrap_or(SetUp::Kept);
        Ok(!prober.run_broken(&all, Fault::Live, set_up)?.is_some_and(|ran| ran.passed()))
    }

    fn base_has_tests(&self) -> Result<bool> {
        TestChanges::has_tests_in(self.gateway.git(), self.gateway.work().base(), &self.gateway.terms().tests)
    }

    /// The quicker one first.
    fn ways_to_set_up(&self) -> Result<Vec<SetUp>> {
        let has_set_up = !self.gateway.set_up_commands(&self.sources.commit)?.is_empty();
        Ok([SetUp::Kept].into_iter().chain(has_set_up.then_some(SetUp::Repeated)).collect())
    }

    fn can_stand_in(&self, file: &Path, unbreakable: &[PathBuf]) -> bool {
        unbreakable.iter().any(|other| other.extension() == file.extension())
            && self.broken_text(file, Fault::Live).is_some()
    }

    fn all_sources(&mut self) -> Flow<Vec<PathBuf>> {
        self.prepare(SetUp::Kept)?;
        let git = self.bench.git();
        Ok(self.sources.among(git.files_in(&self.sources.commit)?, git.folder(), self.gateway))
    }

    fn try_broken(&mut self, files: &[PathBuf], set_up: SetUp) -> Flow<Trial> {
        let ran = self.run_broken(files, Fault::Live, set_up)?;
        let has_run_the_fault = ran.as_ref().is_some_and(|ran| ran.output.contains(MARKER));
        let tests_run = ran.as_ref().map_or(TestsRun::Unknown, |ran| ran.tests_run);
        let trial = if ran.as_ref().is_some_and(CommandResult::passed) {
            Trial::Passed { has_run_the_fault }
        } else if has_run_the_fault || self.run_broken(files, Fault::Harmless, set_up)?.is_some_and(|ran| ran.passed())
        {
            Trial::Failed(tests_run)
        } else {
            let output = ran.as_ref().map_or("", |ran| &ran.output);
            Trial::Refused { names_a_file: files.iter().any(|file| output.contains(&fs::name_of(file))) }
        };
        let subject = self.bench.git().tree_of(&self.sources.commit)?.to_string();
        let claim = EvidenceKey { kind: EvidenceKind::Probe { command: self.command.to_owned() }, subject };
        // A later trial breaks more than the change, and the record is to say what became of the change.
        if claim.evidence(self.gateway.weft())?.is_none() || files.len() <= self.sources.changed.len() {
            self.gateway.attest(claim, matches!(trial, Trial::Failed(_)), ran)?;
        }
        Ok(trial)
    }

    /// `None` if the set-up has failed on the broken files.
    fn run_broken(&mut self, files: &[PathBuf], fault: Fault, set_up: SetUp) -> Flow<Option<CommandResult>> {
        self.prepare(set_up)?;
        for file in files {
            let text = self.broken_text(file, fault).or_else(|| breaking::garbled(file));
            text.map(|text| self.bench.write(file, text)).transpose()?;
        }
        if set_up == SetUp::Repeated && self.bench.set_up(self.gateway)?.is_some() {
            return Ok(None);
        }
        self.gateway.announce(&format!("probing, with {} broken on purpose", sys::text::count(files.len(), "file")));
        self.gateway.try_out(self.command, self.bench.git(), CheckLocation::Landing).map(Some)
    }

    fn prepare(&mut self, set_up: SetUp) -> Flow<()> {
        if set_up == SetUp::Repeated {
            return Ok(self.bench.start_from(&self.sources.commit, self.gateway)?);
        }
        let failure = self.bench.prepare(&self.sources.commit, self.gateway)?;
        failure.map_or(Ok(()), |failure| Err(gateway::set_up_fails(failure)))
    }

    /// Goes by the file on the bench, which git's filters have decrypted or fetched.
    fn broken_text(&self, file: &Path, fault: Fault) -> Option<String> {
        let path = self.bench.git().folder().join(file);
        let is_readable = file.to_str().is_some() && path.metadata().is_ok_and(|found| found.len() <= fs::TEXT_LIMIT);
        let bytes = is_readable.then(|| fs::read(&path).ok()?)??;
        breaking::broken(file, &String::from_utf8(bytes).ok()?, fault)
    }
}
