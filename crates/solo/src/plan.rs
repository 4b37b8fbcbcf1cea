//! One plan, card by card, as commits on the checkout's own branch.

use std::path::Path;

use fabric::Worktree;
use formats::Faults;
use gateway::{Control, Gateway, Journal, Lanes, Record, Terms, Tools};
use git::{Branch, Change, CommitId, Store};
use loom::Observer;
use serde::Serialize;
use shed::{Flow, Halt, Outcome, RowName};
use shuttle::{Attempt, Document};
use sys::fs::{self, Files, Owned};
use sys::{Code, Error, Interrupt, Machine, Result};
use webster::Webster;

use crate::{Bill, Solo, Visit, error_of};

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

struct Person {
    interrupt: Interrupt,
    observer: std::rc::Rc<dyn Observer>,
}

impl Solo {
    /// Given the same plan after a stop, it goes on with renewed budgets.
    pub fn run_plan(&self, folder: &Path) -> Result<Executed> {
        let files = read_plan(folder)?;
        let branch = self.place.git().current_branch()?.ok_or_else(|| {
            Error::new(Code::DetachedHead, "the checkout is on no branch to commit on").hint("git switch BRANCH")
        })?;
        let run = format!("{} {branch} {}", self.place.checkout.display(), folder.display());
        let mut visit = self.visit(Machine::private_path(run.as_ref(), "plan")?)?;
        let mut gateway = visit.gateway(folder, &files)?;
        let limits = loom::rules_for(&visit.config, &self.flags, &loom::by_hand_recipe()?, None).webster;
        let ended = execute(&mut gateway, &Webster { limits, has_red_base: false, regression: None, only: None });
        if !matches!(ended, Err(Halt::Failed(_))) {
            gateway.record.commit("Stop")?;
        }
        ended.map_err(|halt| error_of(halt).hint("the same command goes on from there"))?;

        let Gateway { record: Record { journal, .. }, worktree, .. } = gateway;
        visit.spent = journal.spent;
        let branch = worktree.branch().clone();
        let finished_cards = journal.footing.finished;
        Ok(Executed {
            branch,
            base: journal.base,
            head: journal.head,
            finished_cards,
            notes: journal.notes,
            bill: visit.leave()?,
        })
    }
}

fn execute(gateway: &mut Gateway, webster: &Webster) -> Flow<()> {
    gateway.tools.agents.probe()?;
    gateway.renew_boundary()?;
    gateway.finish_open_step()?;
    gateway.take_in_code()?;
    match webster.run(gateway)? {
        Outcome::Done => Ok(()),
        Outcome::Stuck(stop) => Err(Halt::Blocked(stop)),
    }
}

impl Visit<'_> {
    fn gateway(&self, folder: &Path, plan: &Files) -> Result<Gateway> {
        let solo = self.solo;
        let crew = self.crew(&self.solo.flags)?;
        let worktree = Worktree::borrow(&solo.place, &self.scratch.join("run"))?;
        let mut record = self.record(&worktree)?;
        let faults = Document::Plan.faults(plan, &record.journal.footing, worktree.git())?;
        faults.or(Some(())).map_err(|faults| broken(faults, folder))?;
        // A planner may have revised it since, and that stands until the person's own changes.
        if record.store.read_all("given")? != given(plan) {
            record.store.remove("given")?;
            given(plan).into_iter().for_each(|(path, content)| record.store.write(path, content));
            record.put_document(Document::Plan, plan)?;
        }
        record.journal.renew_budgets();

        let intent = String::from_utf8_lossy(plan.values().next().map(Vec::as_slice).unwrap_or_default()).into_owned();
        let terms = Terms {
            task: String::new(),
            intent,
            is_by_a_stranger: false,
            parent: worktree.branch().clone(),
            verify: solo.flags.verify.as_deref().and_then(task::as_command),
            fast: None,
            setup: None,
            is_audited: false,
            is_probed: false,
            reruns: self.config.evidence.reruns,
            kind: evidence::ChangeKind::Feature,
            tests: self.config.evidence.tests.clone(),
            attempts: self.config.shuttle.settings.attempts,
            is_interactive: false,
            small_cards: String::new(),
        };
        let tools = Tools {
            agents: Box::new(crew),
            control: Box::new(Person { interrupt: solo.interrupt.clone(), observer: solo.observer.clone() }),
            stencils: Some(self.stencils.clone()),
            records: solo.place.hub.as_ref().map(|hub| self.config.records.delivery(hub)),
            contracts: solo.place.hub.as_ref().map(|hub| loom::contracts_for_runs(&solo.machine, hub, &self.config)),
            checker: self.checker()?,
            interrupt: solo.interrupt.clone(),
            scratch: self.scratch.join("run"),
        };
        Ok(Gateway { record, worktree, terms, tools, lanes: Lanes::of(None) })
    }

    /// The record of an earlier stop, if the branch still has its commits, and otherwise a new one.
    fn record(&self, worktree: &Worktree) -> Result<Record> {
        let git = worktree.git();
        let folder = self.scratch.join("run");
        let branch = Branch::new("main");
        let open = || {
            fs::make_folder(&folder)?;
            Store::init(&folder.join("record.git"), &branch)?;
            Store::open(&folder.join("record.git"), &branch, &folder.join("record"))
        };
        let mut store = open()?;
        let head = git.head()?;
        let earlier =
            store.load::<Journal>(Journal::PATH)?.filter(|journal| git.is_ancestor(&journal.head, &head) == Ok(true));
        // Uncommitted work is lyx's to commit only if an agent has left it so.
        let is_unsettled = earlier.as_ref().is_some_and(|journal| journal.open.is_some() || journal.has_refused_work);
        let until = Attempt::last_alive_below(&folder).filter(|_| is_unsettled);
        let mut changes = worktree.changes()?;
        changes.retain(|change| fs::modified(&git.folder().join(&change.path)) > until);
        if !changes.is_empty() {
            let message =
                format!("{} has uncommitted changes: {}", git.folder().display(), Change::name_some(&changes));
            return Err(Error::new(Code::UnsavedWork, message)
                .hint("commit them, or move them away: each card is committed whole"));
        }
        if earlier.is_none() {
            Owned(&self.scratch).delete(&folder)?;
            store = open()?;
            store.save(Journal::PATH, &Journal::new(git, &head)?)?;
        }
        Record::open(store, RowName("Webster".to_owned()), 0)
    }
}

impl Control for Person {
    fn boundary(&mut self, _: &Record) -> Flow<()> {
        if self.interrupt.wants_pause() { Err(Halt::Paused) } else { Ok(()) }
    }

    fn announce(&self, activity: &str) {
        self.observer.activity(activity);
    }
}

/// The plan's files, named as in a task's record.
fn read_plan(folder: &Path) -> Result<Files> {
    shuttle::Output::Plan.read_at(folder).map_err(|faults| broken(faults, folder))
}

fn given(plan: &Files) -> Files {
    plan.iter().map(|(path, content)| (format!("given/{path}"), content.clone())).collect()
}

fn broken(mut faults: Faults, folder: &Path) -> Error {
    for fault in &mut faults.0 {
        fault.file = fault.file.replacen(Document::Plan.path(), &folder.to_string_lossy(), 1);
    }
    faults.into_error(Code::Invalid).hint("mend the plan, unless it has been run already")
}
