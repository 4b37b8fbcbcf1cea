//! Gives a task's recorded step to an agent again, with the stencils as they are now. The task is only read.

use std::path::Path;

use confine::Workplace;
use environment::UserProject;
use evidence::{CheckJob, CheckJobKind, CheckLocation, ProjectFiles};
use fabric::{Pair, TaskOrigin, Worktree};
use formats::{AgentReport, ReviewFinding, Verdict};
use gateway::{AttemptsExhausted, WorktreeOwner};
use git::{CommitId, StoreSnapshot};
use loom::{ScratchTask, recipe_of};
use reed::TerminalHostSetting;
use serde::Serialize;
use settings::config;
use shed::Halt;
use shuttle::{AgentOutput, Brief, Dollars, PriceList, Role, TaskDocument, TokenUsage, TokensByModel};
use sys::fs::{self, FilesByPath};
use sys::text::decode_for_view;
use sys::{Error, ErrorCode, Result};
use task::weft::{no_run_error, require};
use task::{AgentStep, Step, StepAction, TaskDefinition};

use crate::context::{SoloContext, prepared_assignment};
use crate::{SoloRunner, error_of};

/// An agent step from a task's weft, with all that is needed to give it to an agent again, as when trying out a
/// stencil.
pub struct RecordedAgentStep {
    pub step: Step,
    /// The agent's part of `step`: its role, expected outputs and attempts.
    pub agent: AgentStep,
    /// The facts from which the step's prompt was rendered, with this hub's paths.
    pub brief: Brief,
    /// The prompt of the step's first attempt.
    pub prompt: String,
    /// For a step that resolves conflicts, the parent's commit that was being merged.
    merging: Option<CommitId>,
}

/// What an agent produced for one step, and at what cost. There is one for the step as it was recorded and one for a
/// new trial of it, so that the two can be compared.
#[derive(Debug, Serialize)]
pub struct AgentStepResult {
    /// Whether lyx accepted the agent's outputs.
    pub valid: bool,
    /// Why the outputs are not valid.
    pub complaints: Vec<String>,
    /// How many tries the agent needed.
    pub attempts: u32,
    /// `APPROVED` or `BLOCKING` if the agent wrote a verdict, or else the status of its report, if it wrote one.
    pub verdict: Option<String>,
    /// The findings of the agent's verdict or review.
    pub findings: Vec<String>,
    /// The agent's change to the code, as a patch.
    pub change: String,
    /// The text of each output file, by the file's name.
    pub outputs: std::collections::BTreeMap<String, String>,
    pub usage: TokenUsage,
    pub cost: Dollars,
}

impl RecordedAgentStep {
    /// Returns the task's agent steps whose briefs are in the weft, oldest first.
    pub fn all(pair: &Pair) -> Result<Vec<Self>> {
        task::weft::require_run(pair)?;
        let weft = pair.snapshot()?;
        let mut found = Vec::new();
        let mut merging = None;
        for step in task::weft::steps(&weft)? {
            match (&step.action, weft.load::<Brief>(&step.id.brief_path())?) {
                (StepAction::Merge { parent, .. }, _) => merging = Some(parent.clone()),
                (StepAction::Agent(agent), Some(brief)) => found.push(Self {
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

    /// Returns what the step produced in the task's own run, or `None` if none of its attempts has ended.
    pub fn recorded_result(&self, pair: &Pair) -> Result<Option<AgentStepResult>> {
        let weft = pair.snapshot()?;
        let id = &self.step.id;
        let number = self.agent.attempts.len();
        let (Some(first), Some(last)) = (self.agent.attempts.first(), self.agent.results().next_back()) else {
            return Ok(None);
        };
        let git = pair.hub.warp();
        let folder = id.attempt_path(number, "outputs");
        // The step's commits may be gone, or on another machine. The recorded patch is used then.
        let change = git.tree_of(&first.before).and_then(|before| git.patch(&before, &last.tree));
        let change =
            change.or_else(|_| weft.read(&id.attempt_path(number, "change.patch")).map(Option::unwrap_or_default))?;
        let tokens = self.agent.results().map(|it| &it.outcome.tokens).sum();
        let prices = config::prices_of(Some(&pair.hub))?;
        Ok(Some(AgentStepResult {
            valid: last.accepted && last.complaints.is_empty(),
            complaints: last.complaints.clone(),
            attempts: self.agent.results().map(|result| task::tries_in(&result.outcome)).sum(),
            ..AgentStepResult::of(&fs::relative_to(&folder, weft.read_all(&folder)?), &change, &tokens, &prices)
        }))
    }
}

impl AgentStepResult {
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

impl SoloRunner {
    /// Gives the step to an agent again, in a temporary copy of the task as it was then. The runner's flags override
    /// the task's. By default the agent is headless, since a client would not trust a temporary folder.
    pub fn try_again(&self, pair: &Pair, recorded: &RecordedAgentStep) -> Result<AgentStepResult> {
        let id = &recorded.step.id;
        let Some(first) = recorded.agent.attempts.first() else { return Err(no_run_error(pair)) };
        if !pair.hub.warp().has(&first.before)? {
            let message =
                format!("the repository lacks the commit {} that the step {id} began on", first.before.short());
            return Err(
                Error::new(ErrorCode::WrongState, message).hint(format!("lyx fabric pull --task {}", pair.slug))
            );
        }
        let begins =
            |then: &StoreSnapshot| Ok(then.load::<Step>(&id.path())?.is_some_and(|it| it.began == recorded.step.began));
        let then = pair.snapshot()?.earliest(begins)?.ok_or_else(|| no_run_error(pair))?;
        let task: TaskDefinition = require(&pair.snapshot()?, TaskDefinition::PATH, pair)?;
        let base = require::<gateway::Journal>(&then, gateway::Journal::PATH, pair)?.work().base().clone();

        let ScratchTask { locked, .. } =
            &ScratchTask::of(pair, &TaskOrigin { base: first.before.clone(), ..pair.origin()? })?;
        let scratch = &locked.pair;
        let brief = recorded.brief.clone().moved(&pair.hub.root, &locked.pair.hub.root);
        let mut context = self.open_context_in(&scratch.warp, scratch.scratch.join("trial"))?;
        context.config.shuttle.settings.host = self.host.unwrap_or(TerminalHostSetting::Headless);
        let live_agents = context.live_agents_for(&self.flags.clone().overriding(task.flags), &recipe_of(pair)?)?;

        context.workplace =
            Workplace::Worktree { hub: scratch.hub.root.clone(), users_checkout: pair.hub.prime.clone() };
        let mut worktree = scratch.worktree()?;
        let git = worktree.git().clone();
        let folder = worktree.origin.folder.clone();
        context.project =
            Some(UserProject { checkout: pair.hub.prime.clone(), folder, setup: task.rules.setup.clone() });
        match &task.rules.setup {
            Some(command) => context.set_up(command, &mut worktree)?,
            None => {
                let project_files = ProjectFiles::of(&self.machine, &pair.hub.prime, &git, &first.before)?;
                for inferred in project_files.setup_commands(&worktree.origin.folder) {
                    // An inferred command is only a guess, and the step may do without it.
                    if let Err(error) = context.set_up(&inferred.command, &mut worktree) {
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

        let run_settings = context.run_settings(&worktree, brief.intent.clone(), WorktreeOwner::Person);
        let mut run = context.one_off_run(live_agents, worktree, run_settings, &brief.row)?;
        let gateway = &mut run.gateway();
        let expectation = recorded.agent.expectation.clone();
        let assignment =
            prepared_assignment(Brief { interactive: false, ..brief }, expectation, initial_outbox(recorded, &then)?);
        let asked = gateway.ask_agent(&assignment).map_err(error_of)?;

        let change = git.patch(&git.tree_of(&first.before)?, &gateway.worktree().tree_if_committed()?)?;
        let attempts = match gateway.weft().step(&assignment.id)? {
            Some(Step { action: StepAction::Agent(step), .. }) => step.tries_spent(None),
            _ => 0,
        };
        let tokens = &gateway.journal().spent().tokens;
        let result_of = |outputs| AgentStepResult {
            attempts,
            ..AgentStepResult::of(outputs, &change, tokens, &context.config.prices)
        };
        Ok(match asked {
            Ok(answer) => result_of(&answer.files),
            Err(AttemptsExhausted(stop)) => {
                AgentStepResult { valid: false, complaints: stop.findings, ..result_of(&FilesByPath::new()) }
            }
        })
    }
}

impl SoloContext<'_> {
    /// Runs a set-up command in `worktree`, and fails if the command does.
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
        self.runner.observer.activity("setting up");
        worktree.begin_check()?;
        let result = checker.run(job, 0, &checker.wait_for_slot(|| Ok::<_, Error>(()))?, &self.runner.interrupt)?;
        match result.ok_or_else(|| error_of(Halt::Paused))? {
            result if result.passed() => worktree.end_check(&fabric::Authorship::All).map(drop),
            result => Err(Error::new(ErrorCode::Io, result.describe(command)).hint("lyx config evidence")),
        }
    }
}

/// Returns the files that the step's outbox held at its start: a document to mend, or the cards that a planner had to
/// keep. `then` is the weft at that time.
fn initial_outbox(RecordedAgentStep { agent, .. }: &RecordedAgentStep, then: &StoreSnapshot) -> Result<FilesByPath> {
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
