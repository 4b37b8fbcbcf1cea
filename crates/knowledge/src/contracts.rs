//! Adding the contracts that are relevant to a step to its agent's brief.

use std::collections::BTreeSet;

use contracts::{Contract, ContractGraph, ContractName};
use formats::plan::Card;
use gateway::TaskWeft;
use shuttle::{AgentOutput, Brief, Role};
use sys::Result;
use sys::text::{escape_invisible, one_line, shorten};

use crate::{ProjectKnowledge, plan_in};

/// The most contracts that one prompt lists.
const LISTED_CONTRACTS_LIMIT: usize = 150;

impl ProjectKnowledge {
    /// Adds contracts to the brief: a list of them all for an agent that writes the plan, and otherwise the packets of
    /// those that the relevant cards name. Returns the names of the contracts whose whole packets were added.
    pub(crate) fn add_contracts_to_brief(
        &self,
        graph: &ContractGraph,
        brief: &mut Brief,
        weft: &TaskWeft,
    ) -> Result<BTreeSet<ContractName>> {
        if graph.all().next().is_none() {
            return Ok(BTreeSet::new());
        }
        if brief.outputs.contains_key(&AgentOutput::Plan.to_string()) {
            let line = |it: &Contract| {
                let place = it.implementation.as_ref().map(|at| format!(" ({at})")).unwrap_or_default();
                format!("- {}{place}: {}\n", it.name, shorten(&one_line(&it.signature), 200))
            };
            let more =
                graph.all().nth(LISTED_CONTRACTS_LIMIT).map(|_| "For the rest: lyx contract status\n".to_owned());
            brief.contracts =
                escape_invisible(&String::from_iter(graph.all().take(LISTED_CONTRACTS_LIMIT).map(line).chain(more)));
        } else if brief.role != Role::Master {
            let plan = plan_in(weft)?;
            let is_relevant =
                |card: &&Card| brief.is_about_code() || brief.cards.iter().any(|it| it.number == card.number);
            let named = resolve_names(
                graph,
                plan.iter().flat_map(|plan| &plan.cards).filter(is_relevant).flat_map(Card::contracts),
            );
            let packets = named
                .iter()
                .filter_map(|name| graph.get(name))
                .take(LISTED_CONTRACTS_LIMIT)
                .map(|it| graph.packet(it).to_string());
            brief.contracts = escape_invisible(&String::from_iter(packets));
            let others =
                graph.with_dependents(named.iter().copied()).into_iter().filter(|it| !named.contains(&it.name));
            brief.radius = others.take(LISTED_CONTRACTS_LIMIT).map(|it| it.name.to_string()).collect();
            return Ok(named.into_iter().take(LISTED_CONTRACTS_LIMIT).cloned().collect());
        }
        Ok(BTreeSet::new())
    }

    /// Reads the hub's contracts with their dependencies. The graph is empty where there is no store.
    pub(crate) fn contract_graph(&self) -> Result<ContractGraph> {
        self.contracts.as_ref().map_or(Ok(ContractGraph::default()), |it| ContractGraph::read(&it.store))
    }
}

/// Returns the names of the contracts that the `typed` names refer to. A name that matches no contract is skipped.
pub(crate) fn resolve_names<'a, 'b>(
    graph: &'a ContractGraph,
    typed: impl Iterator<Item = &'b str>,
) -> BTreeSet<&'a ContractName> {
    typed.filter_map(|name| Some(&graph.require(name).ok()?.name)).collect()
}
