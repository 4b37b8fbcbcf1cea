//! Putting a task's recorded step to an agent again, with the stencils as they are now. The task is only read.

use std::path::Path;

use confine::Workplace;
use environment::UserProject;
use evidence::{CheckJob, CheckJobKind, CheckLocation, ProjectFiles};
use fabric::{Pair, TaskOrigin, Worktree};
use formats::{AgentReport, ReviewFinding, Verdict};
use gateway::{Custody, GaveUp};
use git::{CommitId, StoreSnapshot};
use loom::{StandIn, recipe_of};
use reed::TerminalHostSetting;
use serde::Serialize;
use settings::config;
use shed::Halt;
use shuttle::{AgentOutput, Brief, Dollars, PriceList, Role, TaskDocument, TokenUsage, TokensByModel};
use sys::fs::{self, FilesByPath};
use sys::text::decode_for_view;
use sys::{Error, ErrorCode, Result};
use task::weft::{no_run, require};
use task::{Action, AgentStep, Step, Task};

use crate::session::{Session, prepared};
use crate::{Solo, error_of};

/// An agent step, with all that it takes to ask it again.
pub struct Recorded {
    pub step: Step,
    pub agent: AgentStep,
    /// With this hub's paths.
    pub brief: Brief,
    /// Of its first attempt.
    pub prompt: String,
    /// For a resolver, the parent's commit that was being merged.
    merging: Option<CommitId>,
}

/// What came of a step.
#[derive(Debug, Serialize)]
pub struct Take {
    pub valid: bool,
    /// Why it is not valid.
    pub complaints: Vec<String>,
    pub attempts: u32,
    /// A verdict, or else a report's status.
    pub verdict: Option<String>,
    pub findings: Vec<String>,
    /// A patch.
    pub change: String,
    pub outputs: std::collections::BTreeMap<String, String>,
    pub usage: TokenUsage,
    pub cost: Dollars,
}

impl Recorded {
    /// Those that have their facts on record, in their order.
    pub fn all(pair: &Pair) -> Result<Vec<Self>> {
        task::weft::require_run(pair)?;
        let weft = pair.snapshot()?;
        let mut found = Vec::new();
        let mut merging = None;
        for step in task::weft::steps(&weft)? {
            match (&step.action, weft.load::<Brief>(&step.id.brief_path())?) {
                (Action::Merge { parent, .. }, _) => merging = Some(parent.clone()),
                (Action::Agent(agent), Some(brief)) => found.push(Self {
                    prompt: text_in(&weft, &step.id.attempt_path(1, "prompt.md"))?,
                    brief: brief.moved(Path::new(""), &pair.hub.root),
                    merging: merging.clone().filter(|_| agent.role == Role::Resolve),
                    agent: agent.clone(),
                    step,
                }),
                _ => {}
            }
        }
        Ok(found)
    }

    /// What came of it then; `None` while it is in flight.
    pub fn take(&self, pair: &Pair) -> Result<Option<Take>> {
        let weft = pair.snapshot()?;
        let id = &self.step.id;
        let number = self.agent.attempts.len();
        let (Some(first), Some(last)) = (self.agent.attempts.first(), self.agent.results().next_back()) else {
            return Ok(None);
        };
        let git = pair.hub.warp();
        let folder = id.attempt_path(number, "outputs");
        // Its commits may be gone, or on another machine.
        let change = git.tree_of(&first.before).and_then(|before| git.patch(&before, &last.tree));
        let change =
            change.or_else(|_| weft.read(&id.attempt_path(number, "change.patch")).map(Option::unwrap_or_default))?;
        let tokens = self.agent.results().map(|it| &it.outcome.tokens).sum();
        let prices = config::prices_of(Some(&pair.hub))?;
        Ok(Some(Take {
            valid: last.accepted && last.complaints.is_empty(),
            complaints: last.complaints.clone(),
            attempts: self.agent.results().map(|result| task::tries_in(&result.outcome)).sum(),
            ..Take::of(&fs::relative_to(&folder, weft.read_all(&folder)?), &change, &tokens, &prices)
        }))
    }
}

impl Take {
    fn of(outputs: &FilesByPath, change: &[u8], tokens: &TokensByModel, prices: &PriceList) -> Self {
        let verdict = |output: AgentOutput| Verdict::parse("", outputs.get(output.path())?).ok();
        let report = outputs.get(AgentOutput::Report.path()).and_then(|bytes| AgentReport::parse("", bytes).ok());
        let word =
            verdict(AgentOutput::Verdict).map(|it| if it.approves() { "APPROVED" } else { "BLOCKING" }.to_owned());
        let findings =
            verdict(AgentOutput::Verdict).or(verdict(AgentOutput::Review)).map(|it| it.findings).unwrap_or_default();
        Self {
            valid: true,
            complaints: Vec::new(),
            attempts: 1,
            verdict: word.or(report.map(|report| report.status.to_string())),
            findings: findings.iter().map(ReviewFinding::to_string).collect(),
            change: String::from_utf8_lossy(change).into_owned(),
            outputs: outputs.iter().map(|(name, bytes)| (name.clone(), decode_for_view(bytes, name))).collect(),
            usage: tokens.usage(),
            cost: prices.cost(tokens),
        }
    }
}

impl Solo {
    /// Its flags go over the task's. The agent is headless, since a client would not trust a temporary folder.
    pub fn try_again(&self, pair: &Pair, recorded: &Recorded) -> Result<Take> {
        let (id, Some(first)) = (&recorded.step.id, recorded.agent.attempts.first()) else { return Err(no_run(pair)) };
        if !pair.hub.warp().has(&first.before)? {
            let message =
                format!("the repository lacks the commit {} that the step {id} began on", first.before.short());
            return Err(
                Error::new(ErrorCode::WrongState, message).hint(format!("lyx fabric pull --task {}", pair.slug))
            );
        }
        let begins =
            |then: &StoreSnapshot| Ok(then.load::<Step>(&id.path())?.is_some_and(|it| it.began == recorded.step.began));
        let then = pair.snapshot()?.earliest(begins)?.ok_or_else(|| no_run(pair))?;
        let task: Task = require(&pair.snapshot()?, Task::PATH, pair)?;
        let base = require::<gateway::Journal>(&then, gateway::Journal::PATH, pair)?.work().base().clone();

        let StandIn { held, .. } = &StandIn::of(pair, &TaskOrigin { base: first.before.clone(), ..pair.origin()? })?;
        let scratch = &held.pair;
        let brief = recorded.brief.clone().moved(&pair.hub.root, &held.pair.hub.root);
        let mut session = self.session_in(&scratch.warp, scratch.scratch.join("trial"))?;
        session.config.shuttle.settings.host = self.host.unwrap_or(TerminalHostSetting::Headless);
        let crew = session.crew_for(&self.flags.clone().over(task.flags), &recipe_of(pair)?)?;

        session.workplace =
            Workplace::Worktree { hub: scratch.hub.root.clone(), users_checkout: pair.hub.prime.clone() };
        let mut worktree = scratch.worktree()?;
        let git = worktree.git().clone();
        let folder = worktree.origin.folder.clone();
        session.project =
            Some(UserProject { checkout: pair.hub.prime.clone(), folder, setup: task.rules.setup.clone() });
        match &task.rules.setup {
            Some(command) => session.set_up(command, &mut worktree)?,
            None => {
                let survey = ProjectFiles::of(&self.machine, &pair.hub.prime, &git, &first.before)?;
                for proposal in survey.setup_commands(&worktree.origin.folder) {
                    // It is only a guess, and the step may do without it.
                    if let Err(error) = session.set_up(&proposal.command, &mut worktree) {
                        log::warn!("{error}");
                    }
                }
            }
        }
        recorded.merging.as_ref().map(|parent| git.merge(parent, "Merge the parent")).transpose()?;
        for (name, path) in &brief.inputs {
            match path.strip_prefix(&scratch.weft) {
                Ok(inside) => fs::write_files(&scratch.weft, &then.read_all(&inside.to_string_lossy())?)?,
                Err(_) if name == "diff" => fs::write(path, git.diff(&base, &first.before)?)?,
                Err(_) => {}
            }
        }

        let terms = session.terms(&worktree, brief.intent.clone(), Custody::Person);
        let mut run = session.one_off_run(crew, worktree, terms, &brief.row)?;
        let gateway = &mut run.gateway();
        let expectation = recorded.agent.expectation.clone();
        let assignment = prepared(Brief { interactive: false, ..brief }, expectation, copies(recorded, &then)?);
        let asked = gateway.ask(&assignment).map_err(error_of)?;

        let change = git.patch(&git.tree_of(&first.before)?, &gateway.worktree().tree_if_committed()?)?;
        let attempts = match gateway.record().step(&assignment.id)? {
            Some(Step { action: Action::Agent(step), .. }) => step.spent(None),
            _ => 0,
        };
        let tokens = &gateway.journal().spent().tokens;
        let take = |outputs| Take { attempts, ..Take::of(outputs, &change, tokens, &session.config.prices) };
        Ok(match asked {
            Ok(answer) => take(&answer.files),
            Err(GaveUp(stop)) => Take { valid: false, complaints: stop.findings, ..take(&FilesByPath::new()) },
        })
    }
}

impl Session<'_> {
    fn set_up(&self, command: &str, worktree: &mut Worktree) -> Result<()> {
        let checker = self.checker()?;
        let checkout = &worktree.git().clone();
        let job = CheckJob {
            command,
            checkout,
            folder: checkout.folder(),
            site: CheckLocation::Task,
            kind: CheckJobKind::SetUp,
        };
        self.solo.observer.activity("setting up");
        worktree.begin_check()?;
        let ran = checker.run(job, 0, &checker.wait_for_slot(|| Ok::<_, Error>(()))?, &self.solo.interrupt)?;
        match ran.ok_or_else(|| error_of(Halt::Paused))? {
            ran if ran.passed() => worktree.end_check(&fabric::Authorship::All).map(drop),
            ran => Err(Error::new(ErrorCode::Io, ran.describe(command)).hint("lyx config evidence")),
        }
    }
}

/// What its outbox held at the start: a document to mend, or the cards that a planner had to keep.
fn copies(Recorded { agent, .. }: &Recorded, then: &StoreSnapshot) -> Result<FilesByPath> {
    let mut files = FilesByPath::new();
    for document in TaskDocument::ALL.into_iter().filter(|it| agent.expectation.outputs.contains(&it.output())) {
        files.extend(then.read_all(document.path())?);
    }
    let is_finished = |path: &str| {
        agent.expectation.footing.finished.iter().any(|name| Path::new(path).file_stem() == Some(name.as_ref()))
    };
    files.retain(|path, _| agent.role == Role::Round || is_finished(path));
    Ok(files.into_iter().map(|(path, content)| (format!("outbox/{path}"), content)).collect())
}

fn text_in(weft: &StoreSnapshot, path: &str) -> Result<String> {
    Ok(decode_for_view(&weft.read(path)?.unwrap_or_default(), path))
}
