//! The user's confinement settings, together with the sandbox that this machine has for them.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use sys::{Error, ErrorCode, Machine, Result};

use crate::sandbox::Sandbox;
use crate::{ConfinementMode, ConfinementSettings, ProgramKind, SandboxKind, SandboxOpenings};

/// The hint that tells the user how to run without a sandbox.
const NO_SANDBOX_HINT: &str =
    "to run agents and their code with no sandbox: lyx config evidence --user --set confinement=none";

/// The rules by which one run confines untrusted programs: the user's settings, the sandbox that works on this machine,
/// and the kind of checkout that the programs work in.
///
/// It makes a [`crate::ProgramConfinement`] for each program. It is serialized into a keeper's orders, so that the
/// keeper depends on no config.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SecurityBoundary {
    pub(crate) settings: ConfinementSettings,
    /// `None` if programs run without a sandbox, because none is wanted or none works here.
    pub(crate) sandbox: Option<Sandbox>,
    pub workplace: Workplace,
}

/// The kind of checkout that confined programs work in, which decides how they are kept from the user's files and git.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Workplace {
    /// One of lyx's worktrees. A sandbox keeps its program from writing in `hub` and `users_checkout`.
    Worktree { hub: PathBuf, users_checkout: PathBuf },
    /// The user's own checkout, at their request.
    UsersCheckout,
    /// A checkout in which lyx runs a command directly for the user, or for a program that is confined already. The
    /// command gets no git directory of its own, and a sandbox only under `auto` and `required`.
    Unguarded,
}

impl SecurityBoundary {
    /// Finds a sandbox, if the settings want one, and tests that it works. Fails only if the settings require
    /// bubblewrap and that does not work.
    pub fn new(machine: &Machine, settings: &ConfinementSettings, workplace: Workplace) -> Result<Self> {
        let is_wanted = match settings.confinement {
            ConfinementMode::None => false,
            ConfinementMode::Standard => workplace != Workplace::Unguarded,
            ConfinementMode::Auto | ConfinementMode::Required => true,
        };
        let is_inside_one = workplace == Workplace::Unguarded && machine.has_variable(crate::SANDBOX_VARIABLE);
        if !is_wanted || is_inside_one {
            return Ok(Self { settings: settings.clone(), sandbox: None, workplace });
        }
        let search = Sandbox::detect(machine);
        if settings.confinement == ConfinementMode::Required && search.kind() != SandboxKind::Bubblewrap {
            return Err(Error::new(
                ErrorCode::MissingProgram,
                format!("confinement is `required`, and {}", search.why_not_better()),
            )
            .hint("install bubblewrap, on a Linux that lets it make user namespaces")
            .hint("or, to make do with another sandbox: lyx config evidence --set confinement=standard"));
        }
        Ok(Self { settings: settings.clone(), sandbox: search.found.clone(), workplace })
    }

    /// Fails if agents would run with no sandbox, and the user has not accepted that.
    pub fn require_sandbox(&self, machine: &Machine) -> Result<()> {
        if self.sandbox.is_some() || self.settings.confinement != ConfinementMode::Standard {
            return Ok(());
        }
        let message = format!("this machine has no sandbox for agents: {}", Sandbox::detect(machine).why_not_better());
        Err(Error::new(ErrorCode::MissingProgram, message).hint(NO_SANDBOX_HINT).hint("or install bubblewrap"))
    }

    /// Returns the kind of sandbox that programs run in.
    pub fn sandbox_kind(&self) -> SandboxKind {
        self.sandbox.as_ref().map_or(SandboxKind::None, Sandbox::kind)
    }

    /// Returns a warning for the user if the sandbox is weaker than bubblewrap, or is missing although they want one.
    pub fn weakness_warning(&self, machine: &Machine) -> Option<String> {
        let why = || Sandbox::detect(machine).why_not_better();
        match self.sandbox_kind() {
            SandboxKind::Bubblewrap => None,
            SandboxKind::Landlock => Some(format!("the sandbox is Landlock, which is the weaker one, since {}", why())),
            SandboxKind::Seatbelt => Some("the sandbox is a Seatbelt profile, which is untested".to_owned()),
            SandboxKind::None if self.settings.confinement == ConfinementMode::None => None,
            SandboxKind::None => Some(format!("agents and checks run unconfined, since {}", why())),
        }
    }

    /// Returns what is open to a check, and its limits; `None` if checks have no sandbox.
    pub fn openings_of_checks(&self) -> Option<SandboxOpenings> {
        self.sandbox.as_ref().map(|_| self.openings_for(&ProgramKind::Check))
    }

    /// Whether checks and set-up commands run under the strict policy, which shows them little but their toolchains and
    /// their checkout. A check that passes elsewhere may then fail here.
    pub fn has_strict_checks(&self) -> bool {
        self.settings.confinement.is_strict() && self.sandbox_kind() == SandboxKind::Bubblewrap
    }

    /// Returns the openings for this kind of program: the user's own, with the strict defaults where those apply.
    pub(crate) fn openings_for(&self, program_kind: &ProgramKind) -> SandboxOpenings {
        let openings = &self.settings.openings;
        if self.has_strict_checks() && program_kind.is_check_or_setup() {
            openings.with_strict_defaults()
        } else {
            openings.clone()
        }
    }
}
