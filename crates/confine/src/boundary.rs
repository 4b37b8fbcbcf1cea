//! The user's settings, together with the sandbox that this machine has for them.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use sys::{Code, Error, Machine, Result};

use crate::sandbox::{self, Sandbox};
use crate::{Confinement, Guest, Level, Openings, Settings};

const ACCEPT: &str = "to run agents and their code with no sandbox: lyx config evidence --user --set confinement=none";
const OPEN_SOCKETS: &str = "; on this kernel it leaves open the sockets of tmux, Docker and SSH agents";

/// Makes the [`crate::Enclosure`]s of one run. A keeper reads it from its orders, and so depends on no config.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Boundary {
    pub(crate) settings: Settings,
    pub(crate) sandbox: Option<Sandbox>,
    pub workplace: Workplace,
}

/// Whose checkout the programs work in.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Workplace {
    /// One of lyx's worktrees.
    Worktree { hub: PathBuf, users_checkout: PathBuf },
    /// The user's own, at their request.
    UsersCheckout,
    /// One in which the user, or a program that is enclosed already, has lyx run a command as they would themselves.
    Unguarded,
}

impl Boundary {
    /// Finds a sandbox and sees it work. It fails only if the settings demand bubblewrap and that cannot be had.
    pub fn new(machine: &Machine, settings: &Settings, workplace: Workplace) -> Result<Self> {
        let is_wanted = match settings.confinement {
            Confinement::None => false,
            Confinement::Standard => workplace != Workplace::Unguarded,
            Confinement::Auto | Confinement::Required => true,
        };
        let is_inside_one = workplace == Workplace::Unguarded && machine.has_variable(crate::SANDBOX_VARIABLE);
        if !is_wanted || is_inside_one {
            return Ok(Self { settings: settings.clone(), sandbox: None, workplace });
        }
        let search = Sandbox::search(machine);
        if settings.confinement == Confinement::Required && search.level() != Level::Bubblewrap {
            return Err(Error::new(
                Code::MissingProgram,
                format!("confinement is `required`, and {}", search.why_not_better()),
            )
            .hint("install bubblewrap, on a Linux that lets it make user namespaces")
            .hint("or, to make do with another sandbox: lyx config evidence --set confinement=standard"));
        }
        Ok(Self { settings: settings.clone(), sandbox: search.found.clone(), workplace })
    }

    /// Fails if agents would run with no sandbox, and the user has not accepted that.
    pub fn require_sandbox(&self, machine: &Machine) -> Result<()> {
        if self.sandbox.is_some() || self.settings.confinement != Confinement::Standard {
            return Ok(());
        }
        let message = format!("this machine has no sandbox for agents: {}", Sandbox::search(machine).why_not_better());
        Err(Error::new(Code::MissingProgram, message).hint(ACCEPT).hint("or install bubblewrap"))
    }

    pub fn level(&self) -> Level {
        self.sandbox.as_ref().map_or(Level::None, Sandbox::level)
    }

    /// What a user should know of a sandbox that is weaker than the one they would have chosen.
    pub fn shortfall(&self, machine: &Machine) -> Option<String> {
        let why = || Sandbox::search(machine).why_not_better();
        let sockets = if sandbox::landlock_leaves_sockets_open() { OPEN_SOCKETS } else { "" };
        match self.level() {
            Level::Bubblewrap => None,
            Level::Landlock => {
                Some(format!("the sandbox is Landlock, which is the weaker one, since {}{sockets}", why()))
            }
            Level::Seatbelt => Some("the sandbox is a Seatbelt profile, which is untested".to_owned()),
            Level::None if self.settings.confinement == Confinement::None => None,
            Level::None => Some(format!("agents and checks run unconfined, since {}", why())),
        }
    }

    /// What is open to a check, and its limits; `None` if it has no sandbox.
    pub fn openings_of_checks(&self) -> Option<Openings> {
        self.sandbox.as_ref().map(|_| self.openings_for(&Guest::Check))
    }

    /// Whether checks see only their toolchains, so that a pass outside says nothing of one inside.
    pub fn has_strict_checks(&self) -> bool {
        self.settings.confinement.is_strict() && self.level() == Level::Bubblewrap
    }

    pub(crate) fn openings_for(&self, guest: &Guest) -> Openings {
        let openings = &self.settings.openings;
        if self.has_strict_checks() && guest.is_a_command() { openings.strict() } else { openings.clone() }
    }
}
