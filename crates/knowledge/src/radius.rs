//! Checking a batch by the contracts that its cards name, and by those that depend on them: their blast radius.

use std::collections::BTreeSet;
use std::time::Instant;

use contracts::{Contract, VerificationContext, is_written};
use formats::FileFaults;
use formats::plan::{Card, Plan};
use gateway::Gateway;
use shed::{Flow, Halt, Stop};
use sys::text::{list_first_few, shorten};
use sys::{ErrorCode, Result};

use crate::contracts::names_in;
use crate::{Contracts, Knowledge, plan_in};

/// As an exit code: nothing has failed, but a test was skipped or its runner cannot work here.
const UNTESTED: i32 = 77;

/// What the contracts say of a batch.
#[derive(Debug, PartialEq)]
pub enum Radius {
    Passed,
    Failed(String),
    /// Nothing has failed, but some of the batch has no contract with tests.
    Incomplete,
}

impl Knowledge {
    /// The names in the plan that are no contracts.
    pub fn unknown_contracts(&self, plan: &Plan, gateway: &Gateway) -> Result<Vec<String>> {
        Ok(FileFaults(self.book()?.unknown_contract_faults(plan, gateway.work().finished_cards())).lines())
    }

    /// Verifies the contracts that `cards` name, and those that depend on them and are written by now.
    pub fn check_radius(&self, cards: &[&Card], gateway: &mut Gateway) -> Flow<Radius> {
        let typed = Vec::from_iter(cards.iter().flat_map(|card| card.contracts()));
        let Some(Contracts { verifier, .. }) = self.contracts.clone().filter(|_| !typed.is_empty()) else {
            return Ok(Radius::Incomplete);
        };
        let book = self.book()?;
        let plan = plan_in(gateway.record())?;
        let named = names_in(&book, typed.iter().copied());
        let is_later = |card: &&Card| {
            !gateway.work().finished_cards().contains(&card.name) && cards.iter().all(|it| it.number != card.number)
        };
        let later =
            names_in(&book, plan.iter().flat_map(|plan| &plan.cards).filter(is_later).flat_map(Card::contracts));
        let waiting =
            BTreeSet::from_iter(book.with_dependents(later.difference(&named).copied()).into_iter().map(|it| &it.name));
        let is_due = |it: &&Contract| {
            !waiting.contains(&it.name) && (named.contains(&it.name) || is_written(it, gateway.worktree().folder()))
        };
        let (tested, untested): (Vec<_>, Vec<_>) =
            book.with_dependents(named.iter().copied()).into_iter().filter(is_due).partition(|it| !it.tests.is_empty());
        let inferred = BTreeSet::from_iter(tested.iter().flat_map(|it| book.unreviewed_basis_of(it)));
        if !inferred.is_empty() && verifier.settings.strict {
            let stop = Stop::because(format!(
                "strict mode refuses contracts that nobody has reviewed: {}",
                list_first_few(&inferred)
            ));
            return Err(Halt::Waiting(stop.hint("lyx contract confirm NAME")));
        } else if !inferred.is_empty() {
            gateway
                .journal_mut()
                .note_once(format!("its checks rest on inferred contracts: {}", list_first_few(&inferred)));
        }
        let is_whole = untested.is_empty()
            && named.iter().all(|name| !waiting.contains(name))
            && typed.iter().all(|name| book.require(name).is_ok())
            && cards.iter().all(|card| card.contracts().next().is_some());
        if tested.is_empty() {
            return Ok(Radius::Incomplete);
        }

        let command = shell_words::join(
            ["lyx", "contract", "verify", "--radius"].into_iter().chain(named.iter().map(|it| it.as_str())),
        );
        let tested = Vec::from_iter(tested.into_iter().cloned());
        let book = book.clone();
        let checkout = gateway.git().clone();
        let ran = gateway.run_by(&command, move |checker, slot, interrupt| {
            let start = Instant::now();
            let ground = VerificationContext { checkout: &checkout, checker, interrupt, slot: Some(slot) };
            let verified = match verifier.verify(&book, &Vec::from_iter(&tested), false, ground) {
                Err(error) if error.code == ErrorCode::Paused => return Ok(None),
                verified => verified?,
            };
            let code = verified.failures().map(|it| if it.is_untested { UNTESTED } else { 1 }).min().unwrap_or(0);
            Ok(Some(checker.new_result(Some(code), start, shorten(&verified.to_string(), 12_000))))
        })?;
        // No agent can mend that, and none is to be tempted to.
        if ran.exit_code == Some(UNTESTED) {
            let why = ran.output.lines().next().unwrap_or_default();
            gateway.journal_mut().note_once(format!("the verify command stands in for a contract's tests; {why}"));
            return Ok(Radius::Incomplete);
        }
        let failure = gateway.file_check(&command, ran)?;
        Ok(failure.map_or(if is_whole { Radius::Passed } else { Radius::Incomplete }, Radius::Failed))
    }
}
