//! Verifying a hub's contracts in a checkout, outside a run.

use confine::Workplace;
use contracts::{
    ContractGraph, ContractName, ContractStatus, ContractVerifier, PassStore, VerificationContext, VerificationReport,
    VerificationState,
};
use evidence::Checker;
use fabric::{FolderContext, Hub};
use records::RecordStore;
use settings::config::Config;
use sys::{Error, ErrorCode, Interrupt, Machine, Result};

#[derive(Debug, Default)]
pub struct Request {
    /// None for all.
    pub names: Vec<String>,
    pub radius: bool,
    pub fresh: bool,
    pub strict: bool,
}

/// Empty without a hub.
pub fn book(place: &FolderContext) -> Result<ContractGraph> {
    Ok(place.hub.as_ref().map(|hub| ContractGraph::read(&RecordStore::of(hub))).transpose()?.unwrap_or_default())
}

/// For a verb that has nothing to do without a contract.
pub fn hub_with_contracts(place: &FolderContext) -> Result<&Hub> {
    place
        .hub
        .as_ref()
        .ok_or_else(|| Error::new(ErrorCode::NoHub, "there is no contract yet").hint("lyx contract import DIR"))
}

pub fn verify(
    machine: &Machine,
    place: &FolderContext,
    request: &Request,
    interrupt: &Interrupt,
) -> Result<VerificationReport> {
    let book = book(place)?;
    let contracts = book.select(&request.names, request.radius)?;
    if contracts.is_empty() {
        let error = Error::new(ErrorCode::BadInput, "there is nothing to verify: no such contract has an `impl`");
        return Err(error.hint(if book.all().next().is_some() {
            "lyx contract status"
        } else {
            "lyx contract import DIR"
        }));
    }
    let hub = place.require_hub()?;
    let mut config = Config::load(Some(hub))?;
    config.contracts.settings.strict |= request.strict;
    let verified = on_ground(machine, place, &config, interrupt, |it, ground| {
        it.verify(&book, &contracts, request.fresh, ground)
    })?;
    if config.contracts.share && task::require_operator(machine, hub).is_ok() {
        publish(hub, verified.keys.iter().map(|(name, key)| (name, key.as_str())))?;
    }
    Ok(verified)
}

pub fn standings(machine: &Machine, place: &FolderContext, interrupt: &Interrupt) -> Result<Vec<ContractStatus>> {
    let book = book(place)?;
    if book.all().next().is_none() {
        return Ok(Vec::new());
    }
    on_ground(machine, place, &Config::load(place.hub.as_ref())?, interrupt, |it, ground| it.statuses(&book, ground))
}

/// Puts the passes that hold in this checkout on the board. Gives those that it lacked.
pub fn share(machine: &Machine, place: &FolderContext, interrupt: &Interrupt) -> Result<Vec<ContractName>> {
    let standings = standings(machine, place, interrupt)?;
    let verified = standings.iter().filter(|it| it.state == VerificationState::Verified);
    publish(place.require_hub()?, verified.filter_map(|it| Some((&it.name, it.key.as_deref()?))))
}

/// For no name, those of all contracts.
pub fn revoke(place: &FolderContext, typed: &[String]) -> Result<Vec<ContractName>> {
    let hub = place.require_hub()?;
    let book = book(place)?;
    let named = typed.iter().map(|typed| book.require(typed)).chain(book.all().filter(|_| typed.is_empty()).map(Ok));
    let names = named.map(|it| it.map(|it| it.name.clone())).collect::<Result<Vec<_>>>()?;
    PassStore::of(hub).revoke(&names).and_then(|()| settings::config::share(hub)).map(|()| names)
}

fn publish<'a>(hub: &Hub, passes: impl IntoIterator<Item = (&'a ContractName, &'a str)>) -> Result<Vec<ContractName>> {
    let new = PassStore::of(hub).share(passes)?;
    (!new.is_empty()).then(|| settings::config::share(hub)).transpose().map(|_| new)
}

fn on_ground<T>(
    machine: &Machine,
    place: &FolderContext,
    config: &Config,
    interrupt: &Interrupt,
    work: impl FnOnce(&ContractVerifier, VerificationContext<'_>) -> Result<T>,
) -> Result<T> {
    let verifier = config.contracts.verifier(machine, place.require_hub()?);
    let checkout = &place.git();
    with_checker(machine, place, config, |checker| {
        work(&verifier, VerificationContext { checkout, checker, interrupt, slot: None })
    })
}

/// Lends a checker that shares the hub's test slots, and leaves nothing behind.
pub(crate) fn with_checker<T>(
    machine: &Machine,
    place: &FolderContext,
    config: &Config,
    work: impl FnOnce(&Checker) -> Result<T>,
) -> Result<T> {
    let hub = place.require_hub()?;
    // An agent that runs lyx is in a sandbox already, and cannot write the hub.
    let is_enclosed = machine.has_variable(confine::SANDBOX_VARIABLE);
    let workplace = match place.task {
        Some(_) if !is_enclosed => Workplace::Worktree { hub: hub.root.clone(), users_checkout: hub.prime.clone() },
        _ => Workplace::Unguarded,
    };
    let scratch = sys::temporary::folder()?;
    let mut checker = Checker::new(machine, &config.conditions, workplace, config.evidence.timeout, scratch.path())?;
    if !is_enclosed {
        checker.locks = hub.locks_folder();
    }
    work(&checker)
}
