//! One plan, card by card, as commits on the checkout's own branch.

use std::path::Path;

use fabric::Worktree;
use formats::FileFaults;
use gateway::{Custody, Gateway, Journal, Record, RunState, Services, Terms};
use git::{Branch, CommitId, UncommittedChange};
use knowledge::Knowledge;
use serde::Serialize;
use shed::{Flow, Halt, Outcome, RowName};
use shuttle::{Attempt, TaskDocument};
use sys::fs::{self, FilesByPath, OwnedFolder};
use sys::{Error, ErrorCode, Machine, Result};
use webster::Webster;

use crate::session::Session;
use crate::{Bill, Solo, error_of};

#[derive(Debug, Serialize)]
pub struct Executed {
    pub branch: Branch,
    pub base: CommitId,
    pub head: CommitId,
    pub finished_cards: Vec<String>,
    pub notes: Vec<String>,
    #[serde(flatten)]
    pub bill: Bill,
}

impl Solo {
    /// Given the same plan after a stop, it goes on with renewed budgets.
    pub fn run_plan(&self, folder: &Path) -> Result<Executed> {
        let files = read_plan(folder)?;
        let branch = self.place.git().current_branch()?.ok_or_else(|| {
            Error::new(ErrorCode::DetachedHead, "the checkout is on no branch to commit on").hint("git switch BRANCH")
        })?;
        let run = format!("{} {branch} {}", self.place.checkout.display(), folder.display());
        let session = self.session(Machine::private_path(run.as_ref(), "plan")?)?;
        let knowledge = self
            .place
            .hub
            .as_ref()
            .map(|hub| loom::knowledge_of(&self.machine, hub, &session.config))
            .unwrap_or_default();
        let mut run = session.run_of_plan(folder, &files, &knowledge)?;
        let limits = loom::rules_for(&session.config, &self.flags, &loom::by_hand_recipe()?, None).webster;
        let webster = Webster { limits, has_red_base: false, regression: None, only: None, knowledge };
        let ended = execute(&mut run.gateway(), &webster);
        if !matches!(ended, Err(Halt::Failed(_))) {
            run.record_mut().commit("Stop")?;
        }
        ended.map_err(|halt| error_of(halt).hint("the same command goes on from there"))?;

        let journal = run.record().journal().clone();
        let work = journal.work();
        Ok(Executed {
            branch,
            base: work.base().clone(),
            head: work.head().clone(),
            finished_cards: work.finished_cards().to_vec(),
            notes: journal.notes().to_vec(),
            bill: session.finish(run)?,
        })
    }
}

fn execute(gateway: &mut Gateway, webster: &Webster) -> Flow<()> {
    gateway.probe_agents()?;
    gateway.renew_boundary()?;
    gateway.finish_open_step()?;
    gateway.take_in_code()?;
    match webster.run(gateway)? {
        Outcome::Done => Ok(()),
        Outcome::Stuck(stop) => Err(Halt::Blocked(stop)),
    }
}

impl Session<'_> {
    /// The run that implements `plan`, which was read from `folder`.
    fn run_of_plan(&self, folder: &Path, plan: &FilesByPath, knowledge: &Knowledge) -> Result<RunState> {
        let solo = self.solo;
        let crew = self.crew(&self.solo.flags)?;
        let worktree = Worktree::of_users_checkout(&solo.place, &self.run_folder())?;
        let mut record = self.record(&worktree)?;
        let faults = TaskDocument::Plan.faults(plan, record.journal().work().footing(), worktree.git())?;
        faults.into_result(Some(())).map_err(|faults| broken(faults, folder))?;
        // A planner may have revised it since, and that stands until the person's own changes.
        if record.store().read_all("given")? != given(plan) {
            record.remove("given")?;
            given(plan).into_iter().for_each(|(path, content)| record.write(path, content));
            record.put_document(TaskDocument::Plan, plan)?;
        }
        record.journal_mut().renew_budgets();

        let intent = plan.values().next().and_then(|overview| sys::text::decode(overview)).unwrap_or_default();
        let verify = solo.flags.verify.as_deref().and_then(task::as_command);
        let terms = Terms { verify, ..self.terms(&worktree, intent, Custody::Lyx) };
        let services = Services { enricher: Some(Box::new(knowledge.clone())), ..self.services(crew) };
        Ok(RunState::new(terms, services, record, worktree, self.checker()?))
    }

    /// The record of an earlier stop, if the branch still has its commits, and otherwise a new one.
    fn record(&self, worktree: &Worktree) -> Result<Record> {
        let git = worktree.git();
        let folder = self.run_folder();
        let mut store = self.store()?;
        let head = git.head()?;
        let earlier = store
            .load::<Journal>(Journal::PATH)?
            .filter(|journal| git.is_ancestor(journal.work().head(), &head) == Ok(true));
        // Uncommitted work is lyx's to commit only if an agent has left it so.
        let is_unsettled = earlier
            .as_ref()
            .is_some_and(|journal| journal.work().open_step().is_some() || journal.work().has_refused_work());
        let until = Attempt::last_alive_below(&folder).filter(|_| is_unsettled);
        let mut changes = worktree.changes()?;
        changes.retain(|change| fs::modified(&git.folder().join(&change.path)) > until);
        if !changes.is_empty() {
            let message = format!(
                "{} has uncommitted changes: {}",
                git.folder().display(),
                UncommittedChange::name_some(&changes)
            );
            return Err(Error::new(ErrorCode::UnsavedWork, message)
                .hint("commit them, or move them away: each card is committed whole"));
        }
        if earlier.is_none() {
            OwnedFolder(&self.scratch).delete(&folder)?;
            store = self.store()?;
            store.save(Journal::PATH, &Journal::new(git, &head)?)?;
        }
        Record::open(store, RowName("Webster".to_owned()), 0)
    }
}

/// The plan's files, named as in a task's record.
fn read_plan(folder: &Path) -> Result<FilesByPath> {
    shuttle::AgentOutput::Plan.read_at(folder).map_err(|faults| broken(faults, folder))
}

fn given(plan: &FilesByPath) -> FilesByPath {
    plan.iter().map(|(path, content)| (format!("given/{path}"), content.clone())).collect()
}

fn broken(mut faults: FileFaults, folder: &Path) -> Error {
    for fault in &mut faults.0 {
        fault.file = fault.file.replacen(TaskDocument::Plan.path(), &folder.to_string_lossy(), 1);
    }
    faults.into_error(ErrorCode::Invalid).hint("mend the plan, unless it has been run already")
}
