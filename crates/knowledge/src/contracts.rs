//! What agents are told of the contracts that cards name.

use std::collections::BTreeSet;

use contracts::{Contract, ContractGraph, ContractName};
use formats::plan::Card;
use gateway::Record;
use shuttle::{AgentOutput, Brief, Role};
use sys::Result;
use sys::text::{escape_invisible, one_line, shorten};

use crate::{Knowledge, plan_in};

/// The most contracts that one prompt lists.
const LISTED: usize = 150;

impl Knowledge {
    /// Puts in the brief what bears on its step. Returns the contracts whose whole packets those are.
    pub(crate) fn tell_of_contracts(
        &self,
        book: &ContractGraph,
        brief: &mut Brief,
        record: &Record,
    ) -> Result<BTreeSet<ContractName>> {
        if book.all().next().is_none() {
            return Ok(BTreeSet::new());
        }
        if brief.outputs.contains_key(&AgentOutput::Plan.to_string()) {
            let line = |it: &Contract| {
                let place = it.implementation.as_ref().map(|at| format!(" ({at})")).unwrap_or_default();
                format!("- {}{place}: {}\n", it.name, shorten(&one_line(&it.signature), 200))
            };
            let more = book.all().nth(LISTED).map(|_| "For the rest: lyx contract status\n".to_owned());
            brief.contracts = escape_invisible(&String::from_iter(book.all().take(LISTED).map(line).chain(more)));
        } else if brief.role != Role::Master {
            let plan = plan_in(record)?;
            let is_meant =
                |card: &&Card| brief.is_about_code() || brief.cards.iter().any(|it| it.number == card.number);
            let named =
                names_in(book, plan.iter().flat_map(|plan| &plan.cards).filter(is_meant).flat_map(Card::contracts));
            let packets =
                named.iter().filter_map(|name| book.get(name)).take(LISTED).map(|it| book.packet(it).to_string());
            brief.contracts = escape_invisible(&String::from_iter(packets));
            let others = book.with_dependents(named.iter().copied()).into_iter().filter(|it| !named.contains(&it.name));
            brief.radius = others.take(LISTED).map(|it| it.name.to_string()).collect();
            return Ok(named.into_iter().take(LISTED).cloned().collect());
        }
        Ok(BTreeSet::new())
    }

    pub(crate) fn book(&self) -> Result<ContractGraph> {
        self.contracts.as_ref().map_or(Ok(ContractGraph::default()), |it| ContractGraph::read(&it.library))
    }
}

pub(crate) fn names_in<'a, 'b>(
    book: &'a ContractGraph,
    typed: impl Iterator<Item = &'b str>,
) -> BTreeSet<&'a ContractName> {
    typed.filter_map(|name| Some(&book.require(name).ok()?.name)).collect()
}
