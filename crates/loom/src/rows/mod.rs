//! The work of each engine that a recipe can name.

mod approval;
mod commands;
mod documents;
mod generic;
mod named_checkouts;
mod preflight;
mod publish;
mod route;
mod summary;

use std::sync::Arc;

use burler::Review;
use evidence::Obligation;
use fabric::{Pair, Tenure};
use gateway::Gateway;
use git::Store;
use landing::Forge;
use shed::{Flow, Outcome, Row, Visit};
use webster::Webster;

pub(crate) use self::documents::unfit_for;
use crate::Recipe;
use crate::recipe::{Rubric, Work};
use crate::run::obligations::Account;
use crate::run::task::Task;

pub(crate) struct Rows {
    pub pair: Pair,
    pub tenure: Option<Arc<Tenure>>,
    pub recipe: Recipe,
    pub task: Task,
    /// The task's id; `None` in a replay.
    pub id: Option<String>,
    pub forge: Option<Forge>,
    /// The one move that Webster is to make.
    pub only: Option<webster::Move>,
}

impl Rows {
    pub fn produce(&self, row: &Row<Work>, visit: &Visit, gateway: &mut Gateway) -> Flow<Outcome> {
        let rules = &self.task.rules;
        let segment = row.segment.clone().unwrap_or_default();
        let entry = visit.segment_entry;
        let review =
            |rubric: &Rubric| Review { segment, entry, subject: rubric.subject, rubric: rubric.stencil.clone() };
        match &row.work {
            Work::Preflight => self.check_base(gateway),
            Work::LoomPreflight => self.check_pair(gateway),
            Work::Route(threshold) => self.route(*threshold, &row.name, gateway),
            Work::Write(document) => documents::write(*document, &row.name, visit, gateway),
            Work::Validate(document) => documents::validate(*document, gateway),
            Work::Bouncer(_) if !self.account(gateway).stakes()?.owes(Obligation::Review) => {
                log::info!("the risk is trivial, so no judge is asked");
                Ok(Outcome::Done)
            }
            Work::Bouncer(rubric) => review(rubric).judge(gateway),
            Work::Burler(rubric) => review(rubric).mend(gateway),
            Work::Batchifier(cards) => documents::decompose(*cards, rules.webster.batch, gateway),
            Work::Webster => {
                let has_red_base = self.has_red_base(gateway)?;
                let regression = rules.gates.regression.clone();
                Webster { limits: rules.webster, has_red_base, regression, only: self.only }.run(gateway)
            }
            Work::Publish => self.publish(gateway),
            Work::Finalize => self.finalize(gateway),
            Work::Agent(errand) => generic::run_errand(errand, row, visit, gateway),
            Work::Shell(script) => generic::run_script(script, &row.name, gateway),
            Work::Approval(petition) => self.petition(petition, row, gateway),
        }
    }

    fn account<'a>(&'a self, gateway: &'a Gateway) -> Account<'a, Store> {
        let Gateway { record, worktree, .. } = gateway;
        let task = &self.task;
        let id = self.id.as_deref();
        Account {
            weft: &record.store,
            git: worktree.git(),
            task,
            journal: &record.journal,
            origin: &worktree.origin,
            id,
        }
    }
}
