//! Checking, before a night's work, all that could stop it. Nothing here writes, and no model is asked.

mod clients;
mod imports;

use std::ffi::OsStr;
use std::time::Duration;

use confine::{ConfinementMode, SecurityBoundary, Workplace};
use fabric::{ApplyMode, FolderContext, Hub};
use reed::TerminalHostSetting;
use serde::Serialize;
use settings::Shelf;
use settings::config::{Config, Module};
use status::{Agenda, Stage};
use sys::text::list_first_few;
use sys::{Error, Machine, Result, process};

#[derive(Debug, Serialize)]
pub struct Check {
    pub name: String,
    pub state: Health,
    pub detail: String,
    pub hints: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Health {
    Ok,
    /// It does not apply here.
    Skipped,
    Warning,
    /// A run would stop at it.
    Fault,
}

impl Check {
    fn new(name: &str, state: Health, detail: impl Into<String>) -> Self {
        Self { name: name.to_owned(), state, detail: detail.into(), hints: Vec::new() }
    }

    /// `if_not` is what a failure counts as.
    fn of(name: &str, result: Result<String>, if_not: Health) -> Self {
        match result {
            Ok(detail) => Self::new(name, Health::Ok, detail),
            Err(Error { message, hints, .. }) => Self { hints, ..Self::new(name, if_not, message) },
        }
    }

    fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(hint.into());
        self
    }
}

/// `place` is where it was asked, or why that is no checkout.
pub fn examine(machine: &Machine, place: Result<FolderContext>) -> Result<Vec<Check>> {
    let hub = place.as_ref().ok().and_then(|place| place.hub.as_ref());
    let config = Config::load(hub).or_else(|_| Config::load(None))?;
    let mut checks = vec![git(place.as_ref().ok()), tmux(machine, &config)];
    checks.extend(clients::examine(machine, place.as_ref().ok(), &config));
    checks.push(confinement(machine, &config));
    match &place {
        Ok(place) => checks.extend([token(machine, place, &config), imports::examine(place)]),
        Err(error) => checks.push(Check::of("hub", Err(error.clone()), Health::Fault)),
    }
    match hub {
        Some(hub) => checks.extend([layout(machine, hub), settings(hub), stencils(hub), recipes(hub), board(hub)]),
        None if place.is_ok() => {
            checks.push(Check::new("hub", Health::Skipped, "there is none yet; the first run makes it"))
        }
        None => {}
    }
    Ok(checks)
}

/// The first line that a program prints.
pub(crate) fn version_of(program: impl AsRef<OsStr>, flag: &str) -> Result<String> {
    let said = process::capture(process::command(program).arg(flag), &[], Duration::from_secs(60))?;
    Ok(String::from_utf8_lossy(&said.stdout).lines().next().unwrap_or_default().trim().to_owned())
}

fn git(place: Option<&FolderContext>) -> Check {
    let check = Check::of("git", git::Git::supported_version(), Health::Fault);
    if check.state == Health::Ok && place.is_some_and(|place| place.git().lacks_identity() == Ok(true)) {
        Check::new(
            "git",
            Health::Warning,
            format!("{}, with no name and address, so commits will be by `unknown`", check.detail),
        )
        .hint("git config --global user.name NAME && git config --global user.email ADDRESS")
    } else {
        check
    }
}

fn tmux(machine: &Machine, config: &Config) -> Check {
    match (machine.find_program("tmux"), config.shuttle.settings.host) {
        (Some(program), _) => Check::of("tmux", version_of(program, "-V"), Health::Fault),
        (None, TerminalHostSetting::Tmux) => Check::new("tmux", Health::Fault, "it is the host, and is not installed")
            .hint("install tmux, or: lyx config shuttle --set host=auto"),
        (None, _) => Check::new("tmux", Health::Skipped, "it is not installed, so agents get a terminal of lyx's own"),
    }
}

fn confinement(machine: &Machine, config: &Config) -> Check {
    let check = |state, detail: &str| Check::new("confinement", state, detail);
    let settings = &config.conditions.sandbox;
    let boundary = SecurityBoundary::new(machine, settings, Workplace::UsersCheckout);
    match boundary.and_then(|boundary| boundary.require_sandbox(machine).map(|()| boundary.weakness_warning(machine))) {
        Err(error) => Check::of("confinement", Err(error), Health::Fault),
        Ok(_) if settings.confinement == ConfinementMode::None => check(Health::Skipped, "it is off"),
        Ok(Some(shortfall)) => check(Health::Warning, &shortfall),
        Ok(None) => check(Health::Ok, "bubblewrap works"),
    }
}

/// Only pull requests need it, so it is never a fault.
fn token(machine: &Machine, place: &FolderContext, config: &Config) -> Check {
    match steering::issues::host(machine, place, config) {
        Some(_) => Check::of("token", steering::issues::try_token(machine, place, config), Health::Warning),
        None => Check::new("token", Health::Skipped, "the project has no remote on GitHub"),
    }
}

fn layout(machine: &Machine, hub: &Hub) -> Check {
    match steering::topology::reconcile(machine, hub, ApplyMode::DryRun) {
        Ok(items) if items.is_empty() => Check::new("hub", Health::Ok, hub.root.display().to_string()),
        Ok(items) => {
            let needs = list_first_few(items.iter().map(|item| format!("{} ({})", item.item, item.action)));
            Check::new("hub", Health::Warning, format!("these need mending: {needs}")).hint("lyx fabric reconcile")
        }
        Err(error) => Check::of("hub", Err(error), Health::Fault),
    }
}

fn settings(hub: &Hub) -> Check {
    Check::of("config", Module::check_all(Some(hub)).map(|()| "every module is sound".to_owned()), Health::Fault)
}

fn stencils(hub: &Hub) -> Check {
    let sound = crate::stencils::require_sound(hub, &[]).map(|()| "every prompt renders".to_owned());
    unless_behind(Check::of("stencils", sound, Health::Fault), hub, Shelf::Stencils, "lyx stencil sync")
}

fn recipes(hub: &Hub) -> Check {
    let faults =
        std::collections::BTreeSet::from_iter(crate::recipes::list(Some(hub)).into_iter().flat_map(|it| it.faults));
    // A broken stencil has its own line.
    match &Vec::from_iter(faults.into_iter().filter(|fault| !fault.contains("/stencils/")))[..] {
        [] => unless_behind(
            Check::new("recipes", Health::Ok, "every recipe is sound"),
            hub,
            Shelf::Recipes,
            "lyx recipe sync",
        ),
        faults => Check::new("recipes", Health::Fault, faults.join("\n")).hint("lyx recipe edit NAME"),
    }
}

fn unless_behind(check: Check, hub: &Hub, shelf: Shelf, remedy: &str) -> Check {
    let behind: Vec<String> =
        shelf.shipped().into_iter().filter(|it| it.wear(hub).is_behind()).map(|it| it.name).collect();
    if check.state != Health::Ok || behind.is_empty() {
        return check;
    }
    Check::new(&check.name, Health::Warning, format!("this lyx ships newer ones: {}", list_first_few(behind)))
        .hint(remedy)
}

fn board(hub: &Hub) -> Check {
    let Agenda { tasks, notes, mut faults } = match Agenda::of_board(hub) {
        Ok(agenda) => agenda,
        Err(error) => return Check::of("board", Err(error), Health::Fault),
    };
    faults
        .extend(tasks.iter().chain(&notes).filter(|it| it.status == Stage::Broken).filter_map(|it| it.reason.clone()));
    if faults.is_empty() {
        return Check::new("board", Health::Ok, sys::text::count(tasks.len(), "task"));
    }
    Check::new("board", Health::Fault, faults.join("\n")).hint("lyx board edit SLUG")
}
