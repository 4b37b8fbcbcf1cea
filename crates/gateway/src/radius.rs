//! The contracts that cards name: what agents are told of them, and the check by their blast radius.

use std::collections::BTreeSet;
use std::time::Instant;

use contracts::{Book, Contract, Ground, Name, Verifier, is_written};
use formats::Faults;
use formats::plan::{Card, Plan};
use records::Library;
use shed::{Flow, Halt, Stop};
use shuttle::{Brief, Document, Output, Role};
use sys::text::{one_line, shorten, some_of, visible};
use sys::{Code, Result};

use crate::Gateway;

/// The most contracts that one prompt lists.
const LISTED: usize = 150;
/// As an exit code: nothing has failed, but a test was skipped or its runner cannot work here.
const UNTESTED: i32 = 77;

#[derive(Clone)]
pub struct Contracts {
    pub library: Library,
    pub verifier: Verifier,
}

/// What the contracts say of a batch.
#[derive(Debug, PartialEq)]
pub enum Radius {
    Passed,
    Failed(String),
    /// Nothing has failed, but some of the batch has no contract with tests.
    Incomplete,
}

impl Gateway {
    /// The names in the plan that are no contracts.
    pub fn unknown_contracts(&self, plan: &Plan) -> Result<Vec<String>> {
        Ok(Faults(self.book()?.unknown_in(plan, &self.record.journal.footing.finished)).lines())
    }

    /// Verifies the contracts that `cards` name, and those that depend on them and are written by now.
    pub fn check_radius(&mut self, cards: &[&Card]) -> Flow<Radius> {
        let typed = Vec::from_iter(cards.iter().flat_map(|card| card.contracts()));
        let Some(Contracts { verifier, .. }) = self.tools.contracts.clone().filter(|_| !typed.is_empty()) else {
            return Ok(Radius::Incomplete);
        };
        let book = self.book()?;
        let plan = self.plan()?;
        let named = names_in(&book, typed.iter().copied());
        let is_later = |card: &&Card| {
            !self.record.journal.footing.finished.contains(&card.name)
                && cards.iter().all(|it| it.number != card.number)
        };
        let later =
            names_in(&book, plan.iter().flat_map(|plan| &plan.cards).filter(is_later).flat_map(Card::contracts));
        let waiting =
            BTreeSet::from_iter(book.resting_on(later.difference(&named).copied()).into_iter().map(|it| &it.name));
        let is_due = |it: &&Contract| {
            !waiting.contains(&it.name) && (named.contains(&it.name) || is_written(it, self.worktree.folder()))
        };
        let (tested, untested): (Vec<_>, Vec<_>) =
            book.resting_on(named.iter().copied()).into_iter().filter(is_due).partition(|it| !it.tests.is_empty());
        let inferred = BTreeSet::from_iter(tested.iter().flat_map(|it| book.inferred_under(it)));
        if !inferred.is_empty() && verifier.settings.strict {
            let stop = Stop::because(format!(
                "strict mode refuses contracts that nobody has reviewed: {}",
                some_of(&inferred)
            ));
            return Err(Halt::Waiting(stop.hint("lyx contract confirm NAME")));
        } else if !inferred.is_empty() {
            self.record.note_once(format!("its checks rest on inferred contracts: {}", some_of(&inferred)));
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
        let checkout = self.worktree.git().clone();
        let ran = self.run_by(&command, move |checker, slot, interrupt| {
            let start = Instant::now();
            let ground = Ground { checkout: &checkout, checker, interrupt, slot: Some(slot) };
            let verified = match verifier.verify(&book, &Vec::from_iter(&tested), false, ground) {
                Err(error) if error.code == Code::Paused => return Ok(None),
                verified => verified?,
            };
            let code = verified.failures().map(|it| if it.is_untested { UNTESTED } else { 1 }).min().unwrap_or(0);
            Ok(Some(checker.ran(Some(code), start, shorten(&verified.to_string(), 12_000))))
        })?;
        // No agent can mend that, and none is to be tempted to.
        if ran.exit_code == Some(UNTESTED) {
            let why = ran.output.lines().next().unwrap_or_default();
            self.record.note_once(format!("the verify command stands in for a contract's tests; {why}"));
            return Ok(Radius::Incomplete);
        }
        let failure = self.file_check(&command, ran)?;
        Ok(failure.map_or(if is_whole { Radius::Passed } else { Radius::Incomplete }, Radius::Failed))
    }

    /// Puts in the brief what bears on its step. Says whether the hub has any contract.
    pub(crate) fn tell_of_contracts(&self, brief: &mut Brief) -> Result<bool> {
        let book = if self.tools.stencils.is_some() { self.book()? } else { Book::default() };
        if book.all().next().is_none() {
            return Ok(false);
        }
        if brief.outputs.contains_key(&Output::Plan.to_string()) {
            let line = |it: &Contract| {
                let place = it.implementation.as_ref().map(|at| format!(" ({at})")).unwrap_or_default();
                format!("- {}{place}: {}\n", it.name, shorten(&one_line(&it.signature), 200))
            };
            let more = book.all().nth(LISTED).map(|_| "For the rest: lyx contract status\n".to_owned());
            brief.contracts = visible(&String::from_iter(book.all().take(LISTED).map(line).chain(more)));
        } else if brief.role != Role::Master {
            let plan = self.plan()?;
            let is_meant =
                |card: &&Card| brief.is_about_code() || brief.cards.iter().any(|it| it.number == card.number);
            let named =
                names_in(&book, plan.iter().flat_map(|plan| &plan.cards).filter(is_meant).flat_map(Card::contracts));
            let packets =
                named.iter().filter_map(|name| book.get(name)).take(LISTED).map(|it| book.packet(it).to_string());
            brief.contracts = visible(&String::from_iter(packets));
            let others = book.resting_on(named.iter().copied()).into_iter().filter(|it| !named.contains(&it.name));
            brief.radius = others.take(LISTED).map(|it| it.name.to_string()).collect();
        }
        Ok(true)
    }

    fn book(&self) -> Result<Book> {
        self.tools.contracts.as_ref().map_or(Ok(Book::default()), |it| Book::read(&it.library))
    }

    pub(crate) fn plan(&self) -> Result<Option<Plan>> {
        Ok(Plan::parse(Document::Plan.path(), &self.record.document(Document::Plan)?).ok())
    }
}

fn names_in<'a, 'b>(book: &'a Book, typed: impl Iterator<Item = &'b str>) -> BTreeSet<&'a Name> {
    typed.filter_map(|name| Some(&book.require(name).ok()?.name)).collect()
}
