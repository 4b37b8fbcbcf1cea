//! Verifying a hub's contracts in a checkout, outside a run.

use confine::Workplace;
use contracts::{Book, Ground, Name, Passes, Standing, State, Verified, Verifier};
use evidence::Checker;
use fabric::{Hub, Place};
use records::Library;
use settings::config::Config;
use sys::{Code, Error, Interrupt, Machine, Result};

#[derive(Debug, Default)]
pub struct Request {
    /// None for all.
    pub names: Vec<String>,
    pub radius: bool,
    pub fresh: bool,
    pub strict: bool,
}

/// Empty without a hub.
pub fn book(place: &Place) -> Result<Book> {
    Ok(place.hub.as_ref().map(|hub| Book::read(&Library::of(hub))).transpose()?.unwrap_or_default())
}

/// For a verb that has nothing to do without a contract.
pub fn hub_with_contracts(place: &Place) -> Result<&Hub> {
    place
        .hub
        .as_ref()
        .ok_or_else(|| Error::new(Code::NoHub, "there is no contract yet").hint("lyx contract import DIR"))
}

pub fn verify(machine: &Machine, place: &Place, request: &Request, interrupt: &Interrupt) -> Result<Verified> {
    let book = book(place)?;
    let contracts = book.select(&request.names, request.radius)?;
    if contracts.is_empty() {
        let error = Error::new(Code::BadInput, "there is nothing to verify: no such contract has an `impl`");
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

pub fn standings(machine: &Machine, place: &Place, interrupt: &Interrupt) -> Result<Vec<Standing>> {
    let book = book(place)?;
    if book.all().next().is_none() {
        return Ok(Vec::new());
    }
    on_ground(machine, place, &Config::load(place.hub.as_ref())?, interrupt, |it, ground| it.standings(&book, ground))
}

/// Puts the passes that hold in this checkout on the board. Gives those that it lacked.
pub fn share(machine: &Machine, place: &Place, interrupt: &Interrupt) -> Result<Vec<Name>> {
    let standings = standings(machine, place, interrupt)?;
    let verified = standings.iter().filter(|it| it.state == State::Verified);
    publish(place.require_hub()?, verified.filter_map(|it| Some((&it.name, it.key.as_deref()?))))
}

/// For no name, those of all contracts.
pub fn revoke(place: &Place, typed: &[String]) -> Result<Vec<Name>> {
    let hub = place.require_hub()?;
    let book = book(place)?;
    let named = typed.iter().map(|typed| book.require(typed)).chain(book.all().filter(|_| typed.is_empty()).map(Ok));
    let names = named.map(|it| it.map(|it| it.name.clone())).collect::<Result<Vec<_>>>()?;
    Passes::of(hub).revoke(&names).and_then(|()| settings::config::share(hub)).map(|()| names)
}

fn publish<'a>(hub: &Hub, passes: impl IntoIterator<Item = (&'a Name, &'a str)>) -> Result<Vec<Name>> {
    let new = Passes::of(hub).share(passes)?;
    (!new.is_empty()).then(|| settings::config::share(hub)).transpose().map(|_| new)
}

fn on_ground<T>(
    machine: &Machine,
    place: &Place,
    config: &Config,
    interrupt: &Interrupt,
    work: impl FnOnce(&Verifier, Ground<'_>) -> Result<T>,
) -> Result<T> {
    let verifier = config.contracts.verifier(machine, place.require_hub()?);
    let checkout = &place.git();
    with_checker(machine, place, config, |checker| work(&verifier, Ground { checkout, checker, interrupt, slot: None }))
}

/// Lends a checker that shares the hub's test slots, and leaves nothing behind.
pub(crate) fn with_checker<T>(
    machine: &Machine,
    place: &Place,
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
