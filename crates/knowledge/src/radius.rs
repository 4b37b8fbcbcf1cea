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

use crate::contracts::resolve_names;
use crate::{HubContracts, ProjectKnowledge, plan_in};

/// The exit code which says that nothing has failed, but a test was skipped or its runner cannot work here.
const UNTESTED_EXIT_CODE: i32 = 77;

/// The result of checking a batch of cards with the tests of its blast radius: the contracts that the cards name, and
/// the contracts that depend on those.
#[derive(Debug, PartialEq)]
pub enum BlastRadiusResult {
    /// The contracts' tests cover the whole batch, and have passed.
    Passed,
    /// A contract has failed its verification, with this description for an agent.
    Failed(String),
    /// Nothing has failed, but the contracts' tests do not cover the whole batch, so it needs another check.
    Incomplete,
}

impl ProjectKnowledge {
    /// Returns a message for each contract that the plan names and that does not exist.
    pub fn unknown_contracts(&self, plan: &Plan, gateway: &Gateway) -> Result<Vec<String>> {
        Ok(FileFaults(self.contract_graph()?.unknown_contract_faults(plan, gateway.work().finished_cards())).lines())
    }

    /// Verifies the contracts that `cards` name, and those that depend on them and are implemented by now.
    pub fn check_blast_radius(&self, cards: &[&Card], gateway: &mut Gateway) -> Flow<BlastRadiusResult> {
        let typed = Vec::from_iter(cards.iter().flat_map(|card| card.contracts()));
        let Some(HubContracts { verifier, .. }) = self.contracts.clone().filter(|_| !typed.is_empty()) else {
            return Ok(BlastRadiusResult::Incomplete);
        };
        let graph = self.contract_graph()?;
        let plan = plan_in(gateway.weft())?;
        let named = resolve_names(&graph, typed.iter().copied());
        let is_later = |card: &&Card| {
            !gateway.work().finished_cards().contains(&card.name) && cards.iter().all(|it| it.number != card.number)
        };
        let later =
            resolve_names(&graph, plan.iter().flat_map(|plan| &plan.cards).filter(is_later).flat_map(Card::contracts));
        let waiting = BTreeSet::from_iter(
            graph.with_dependents(later.difference(&named).copied()).into_iter().map(|it| &it.name),
        );
        let is_due = |it: &&Contract| {
            !waiting.contains(&it.name) && (named.contains(&it.name) || is_written(it, gateway.worktree().folder()))
        };
        let (tested, untested): (Vec<_>, Vec<_>) = graph
            .with_dependents(named.iter().copied())
            .into_iter()
            .filter(is_due)
            .partition(|it| !it.tests.is_empty());
        let inferred = BTreeSet::from_iter(tested.iter().flat_map(|it| graph.unreviewed_basis_of(it)));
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
        let covers_the_batch = untested.is_empty()
            && named.iter().all(|name| !waiting.contains(name))
            && typed.iter().all(|name| graph.require(name).is_ok())
            && cards.iter().all(|card| card.contracts().next().is_some());
        if tested.is_empty() {
            return Ok(BlastRadiusResult::Incomplete);
        }

        let command = shell_words::join(
            ["lyx", "contract", "verify", "--radius"].into_iter().chain(named.iter().map(|it| it.as_str())),
        );
        let tested = Vec::from_iter(tested.into_iter().cloned());
        let graph = graph.clone();
        let checkout = gateway.git().clone();
        let result = gateway.run_custom_check(&command, move |checker, slot, interrupt| {
            let start = Instant::now();
            let context = VerificationContext { checkout: &checkout, checker, interrupt, slot: Some(slot) };
            let verified = match verifier.verify(&graph, &Vec::from_iter(&tested), false, context) {
                Err(error) if error.code == ErrorCode::Paused => return Ok(None),
                verified => verified?,
            };
            let code =
                verified.failures().map(|it| if it.is_untested { UNTESTED_EXIT_CODE } else { 1 }).min().unwrap_or(0);
            Ok(Some(checker.new_result(Some(code), start, shorten(&verified.to_string(), 12_000))))
        })?;
        // No agent can mend a test that cannot run here, and none should be tempted to try.
        if result.exit_code == Some(UNTESTED_EXIT_CODE) {
            let why = result.output.lines().next().unwrap_or_default();
            gateway.journal_mut().note_once(format!("the verify command stands in for a contract's tests; {why}"));
            return Ok(BlastRadiusResult::Incomplete);
        }
        let failure = gateway.record_check(&command, result)?;
        Ok(failure.map_or(
            if covers_the_batch { BlastRadiusResult::Passed } else { BlastRadiusResult::Incomplete },
            BlastRadiusResult::Failed,
        ))
    }
}
