//! Agents on a checkout that needs no hub. All of lyx's own files stay in a temporary folder.

mod conflicts;
mod plan;
mod profile;
mod prompt;
mod review;
mod trial;

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, Instant};

use confine::{Gate, Workplace};
use evidence::Checker;
use fabric::Place;
use gateway::{Agents, Need, Spent};
use git::Git;
use loom::{Audience, Crew, Observer, Recipe, Site};
use reed::HostChoice;
use serde::Serialize;
use settings::config::Config;
use shed::Halt;
use shuttle::{
    Attempt, Brief, Continuation, Dollars, Ending, EngineName, Expectation, Finish, Footing, Job, Meter, Output,
    Stencils, Surroundings, Usage,
};
use sys::fs::{self, Files, Owned};
use sys::{Awake, Code, Error, Interrupt, Lock, Machine, Result};
use task::{Flags, tries_in};

pub use self::conflicts::Conflict;
pub use self::plan::Executed;
pub use self::profile::Profile;
pub use self::review::Reviewed;
pub use self::trial::{Recorded, Take};

const LOCK: &str = "lock";

pub struct Solo {
    pub machine: Machine,
    pub place: Place,
    /// Only those that choose agents count.
    pub flags: Flags,
    pub host: Option<HostChoice>,
    pub interrupt: Interrupt,
    pub observer: Rc<dyn Observer>,
}

/// What the agents have used.
#[derive(Debug, Serialize)]
pub struct Bill {
    pub usage: Usage,
    pub cost: Dollars,
}

/// One use of a checkout.
struct Visit<'a> {
    solo: &'a Solo,
    scratch: PathBuf,
    config: Config,
    stencils: Stencils,
    spent: Spent,
    /// Set where the agents work in a worktree of lyx's, and not in the user's checkout.
    project: Option<environment::Project>,
    workplace: Workplace,
    /// How many the last step has taken.
    tries: u32,
    /// The checkout's, and the scratch folder's.
    _locks: [Lock; 2],
    _awake: Option<Awake>,
}

impl Solo {
    /// A checkout that has a hub goes by that hub's settings and stencils.
    fn visit(&self, scratch: PathBuf) -> Result<Visit<'_>> {
        self.visit_as(&self.place.checkout, scratch)
    }

    /// With those settings and stencils, in another checkout.
    fn visit_as(&self, checkout: &Path, scratch: PathBuf) -> Result<Visit<'_>> {
        let mut config = Config::load(self.place.hub.as_ref())?;
        config.shuttle.settings.host = self.host.unwrap_or(config.shuttle.settings.host);
        let lock = Lock::try_take(&Machine::private_path(checkout, "lock")?)?.ok_or_else(|| {
            Error::new(Code::Busy, format!("another lyx is at work in {}", checkout.display())).hint("wait for it")
        })?;
        let stencils = settings::stencils_of(self.place.hub.as_ref());
        let awake = Awake::keep(&self.machine);
        let locks = [lock, Lock::take_quietly(&scratch.join(LOCK))?];
        Ok(Visit {
            solo: self,
            scratch,
            config,
            stencils,
            spent: Spent::default(),
            project: None,
            workplace: Workplace::UsersCheckout,
            tries: 0,
            _locks: locks,
            _awake: awake,
        })
    }

    fn brief_visit(&self) -> Result<Visit<'_>> {
        self.visit(Machine::private_path(sys::process::token().as_ref(), "solo")?)
    }
}

impl Visit<'_> {
    fn crew(&self, flags: &Flags) -> Result<Crew> {
        self.crew_for(flags, &loom::by_hand_recipe()?)
    }

    fn crew_for(&self, flags: &Flags, recipe: &Recipe) -> Result<Crew> {
        let folder = self.solo.place.hub.as_ref().map_or(self.scratch.join("meter"), |hub| hub.meter_folder());
        let site =
            Site { machine: &self.solo.machine, owner: &self.scratch, meter: Meter { folder }, status: Vec::new() };
        let mut crew = Crew::new(&self.config, flags, recipe, site)?;
        crew.audience =
            Some(Audience { observer: self.solo.observer.clone(), wants_pause: None, on_question: Rc::new(|_| ()) });
        Ok(crew)
    }

    fn checker(&self) -> Result<Checker> {
        let Config { conditions, evidence, .. } = &self.config;
        let mut checker =
            Checker::new(&self.solo.machine, conditions, self.workplace.clone(), evidence.timeout, &self.scratch)?;
        checker.locks = self.solo.place.hub.as_ref().map_or(checker.locks, |hub| hub.locks_folder());
        checker.project.clone_from(&self.project);
        Ok(checker)
    }

    /// Has an agent write `outputs` and the `plain` files, and gives them by their names in the outbox.
    fn ask(&mut self, crew: &mut Crew, mut brief: Brief, outputs: Vec<Output>, plain: Vec<String>) -> Result<Files> {
        let place = &self.solo.place;
        // Only a plan is checked against a commit.
        let footing = Footing { finished: Vec::new(), settled: place.git().head()? };
        let expectation = Expectation {
            outputs,
            plain,
            artifact: None,
            footing,
            conflicts: Default::default(),
            to_waive: Vec::new(),
        };
        brief.worktree = place.checkout.clone();
        brief.workdir = place.checkout.join(&place.subfolder).components().collect();
        self.insist(crew, brief, &expectation, &Files::new())
    }

    /// Asks until the agent meets `expectation`, or its attempts are spent. Each attempt's folder starts with `files`.
    fn insist(&mut self, crew: &mut Crew, mut brief: Brief, expectation: &Expectation, files: &Files) -> Result<Files> {
        let git = Git::at(&brief.worktree);
        let interrupt = &self.solo.interrupt;
        let budget = self.config.shuttle.settings.attempts;
        let mut tries = 0;
        let mut waits = Vec::new();
        let mut continuation = None;
        for number in (1..).take_while(|_| !interrupt.wants_pause()) {
            let need = Need { role: brief.role, row: &brief.row, spent: &self.spent, waits: &waits };
            let asked = Instant::now();
            let spec = crew
                .cast(&need, &mut || if interrupt.wants_pause() { Err(Halt::Paused) } else { Ok(()) })
                .map_err(error_of)?;
            waits.last_mut().into_iter().for_each(|wait| *wait = asked.elapsed());
            if spec.engine == EngineName::Manual {
                return Err(Error::new(Code::BadInput, "the manual engine needs a task").hint("give another --model"));
            }
            let attempt = Attempt { folder: self.scratch.join(format!("{}/{number}", brief.role)) };
            brief.attempt = tries + 1;
            brief.outputs = expectation.paths_in(&attempt.outbox());
            attempt.prepare(&brief, &self.stencils.render(&brief)?.text, files.clone())?;
            let job = Job {
                spec,
                expectation: expectation.clone(),
                complaints_allowed: budget - tries - 1,
                continuation: continuation.take(),
                limits_met: waits.len().try_into().unwrap_or(u32::MAX),
                tether: Some(self.scratch.join(LOCK)),
                reminder: None,
                has_tools: false,
            };
            self.solo.observer.activity(brief.role.activity());
            let head = git.head()?;
            let checker = self.checker()?;
            let environment = checker.environment(&git)?;
            let surroundings = Surroundings {
                boundary: checker.boundary().clone(),
                variables: environment.variables,
                written: environment.written,
                reads_strangers_text: false,
            };
            crew.shuttle.start(&attempt, &brief, job, crew.allowance(&self.spent), surroundings)?;
            let finish = attempt.finish(interrupt, false);
            take_back(&git, &attempt, &checker, &brief)?;
            let Finish::Ended(outcome) = finish? else { break };

            self.spent.add(&outcome);
            self.tries = tries + tries_in(&outcome);
            if git.head()? != head && brief.task.is_empty() {
                log::warn!(
                    "HEAD has moved from {0} while the agent worked; to take a commit back: git reset {0}",
                    head.short()
                );
            }
            let inspection = expectation.inspect(&attempt.outbox(), &git)?;
            brief.complaints = match &outcome.ending {
                Ending::Done if inspection.complaints().is_empty() => return Ok(inspection.files),
                Ending::Done => inspection.complaints(),
                Ending::Unusable { error } => return Err(error.clone()),
                Ending::Stopped | Ending::Lost => break,
                other => other.complaint().map_or(brief.complaints, |complaint| vec![complaint]),
            };
            brief.interrupted = outcome.ending.is_cut_off();
            brief.rejected = if inspection.files.is_empty() { PathBuf::new() } else { attempt.outbox() };
            continuation = outcome
                .session
                .clone()
                .filter(|_| brief.interrupted && tries == 0)
                .map(|session| Continuation { session, forks: false });
            match outcome.ending {
                Ending::Limited { .. } => waits.push(Duration::ZERO),
                _ => waits.clear(),
            }
            tries = self.tries;
            if tries >= budget {
                let message =
                    format!("the agent gave no usable result in {}", sys::text::count(tries as usize, "attempt"));
                return Err(Error::new(Code::Blocked, [vec![message], brief.complaints].concat().join("\n"))
                    .hint(format!("its prompt and terminal output are in {}", attempt.folder.display())));
            }
        }
        Err(error_of(Halt::Paused))
    }

    /// Call once the agents have answered. Otherwise the folder stays, to be read.
    fn leave(self) -> Result<Bill> {
        Owned(self.scratch.parent().unwrap_or(&self.scratch)).delete(&self.scratch)?;
        Ok(Bill { usage: self.spent.tokens.usage(), cost: self.config.prices.cost(&self.spent.tokens) })
    }
}

/// Takes in what the agent of `attempt` has committed, and undoes what it has done to its client's settings.
fn take_back(git: &Git, attempt: &Attempt, checker: &Checker, brief: &Brief) -> Result<()> {
    for file in attempt.undo_changed_settings()? {
        log::warn!("{} was changed while the agent worked, and is put back", file.display());
    }
    let gate = Gate {
        checkout: git.clone(),
        secrets: checker.secrets.clone(),
        known: vec![git.head()?],
        named: Default::default(),
        intent: brief.intent.clone(),
        copies: Default::default(),
    };
    for own_git in git.left_own_gits()? {
        if own_git.take_back(&gate)?.is_refused {
            log::warn!(
                "the agent's commits held a secret, a link out of the project or bulk, so its work is uncommitted"
            );
        }
    }
    Ok(())
}

/// Fails before any agent is paid if an output could not be put at `path`.
fn require_writable(path: &Path) -> Result<()> {
    if path.is_dir() {
        return Err(
            Error::new(Code::BadInput, format!("{} is a folder", path.display())).hint("name a file for the output")
        );
    }
    fs::make_folder(path.parent().unwrap_or(path))
}

fn error_of(halt: Halt) -> Error {
    let (code, stop) = match halt {
        Halt::Failed(error) => return error,
        Halt::Paused => {
            return Error::new(Code::Paused, "stopped, as you asked").hint("see `git status` for what was changed");
        }
        Halt::Waiting(stop) => (Code::Waiting, stop),
        Halt::Blocked(stop) => (Code::Blocked, stop),
    };
    Error { code, message: stop.lines().join("\n"), hints: stop.hints }
}
