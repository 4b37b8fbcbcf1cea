//! Confining a check with bubblewrap.

mod advice;
mod view;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use environment::Environment;
use serde::{Deserialize, Serialize};
use sys::reap::Load;
use sys::{Code, Error, Machine, Result, fs, guard, process};

use self::view::{HOME, View};
use crate::Job;

/// Inside, the user is `nobody`, since programs such as PostgreSQL refuse to run as root.
const WALLS: &str =
    "--unshare-all --unshare-user --uid 65534 --gid 65534 --cap-drop ALL --die-with-parent --new-session";
/// The variables that every confined command keeps; one that ends in `_` stands for all that start so.
const KEPT: &str = "PATH LANG LANGUAGE LC_ TZ TERM CI NO_COLOR CARGO_HOME RUSTUP_HOME RUSTUP_TOOLCHAIN GOROOT GOMODCACHE \
                    JAVA_HOME PYENV_ROOT PYENV_VERSION VIRTUAL_ENV NVM_DIR PNPM_HOME COREPACK_HOME VOLTA_HOME";
/// Those that it keeps where it has the network.
const KEPT_ONLINE: &str = "HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy SSL_CERT_FILE SSL_CERT_DIR \
                           NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE PIP_CERT";

/// The `confinement` setting.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Confinement {
    #[default]
    None,
    Auto,
    Required,
}

/// How a command was confined.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Applied {
    None,
    Bubblewrap,
}

/// The `confinement` config module.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Openings {
    pub network: Network,
    pub variables: Vec<String>,
    /// As typed, so perhaps starting with `~`.
    pub read: Vec<String>,
    pub write: Vec<String>,
    #[serde(flatten)]
    pub limit: Load,
}

/// Which commands reach the network.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Network {
    None,
    Setup,
    All,
}

/// A bubblewrap that is known to work here.
#[derive(Clone)]
pub(crate) struct Cell {
    machine: Machine,
    program: PathBuf,
    pub openings: Openings,
}

impl Confinement {
    /// Refuses a setting that cannot be honoured.
    pub fn check_available(self, machine: &Machine) -> Result<()> {
        if self == Self::Required { self.program(machine).map(drop) } else { Ok(()) }
    }

    pub(crate) fn cell(self, machine: &Machine, openings: &Openings) -> Result<Option<Cell>> {
        Ok(self.program(machine)?.map(|program| Cell { machine: machine.clone(), program, openings: openings.clone() }))
    }

    fn program(self, machine: &Machine) -> Result<Option<PathBuf>> {
        match (self != Self::None).then(|| probe(machine)).transpose() {
            Ok(program) => Ok(program),
            Err(why) if self == Self::Auto => {
                log::warn!("checks run unconfined, since {why}");
                Ok(None)
            }
            Err(why) => Err(Error::new(Code::MissingProgram, format!("confinement is `required`, and {why}"))
                .hint("install bubblewrap, on a Linux that lets it make user namespaces")
                .hint("or, to run checks unconfined: lyx config evidence --set confinement=none")),
        }
    }
}

fn probe(machine: &Machine) -> Result<PathBuf, String> {
    let program = machine.find_program("bwrap").ok_or("bubblewrap (bwrap) is not installed")?;
    let mut trial = process::command(&program);
    trial.args(WALLS.split(' ')).args([
        "--ro-bind",
        "/",
        "/",
        "--proc",
        "/proc",
        "--dev",
        "/dev",
        "/bin/sh",
        "-c",
        ":",
    ]);
    match process::capture(&mut trial, &[], Duration::from_secs(20)) {
        Ok(ended) if ended.code == 0 => Ok(program),
        Ok(ended) => Err(format!("bubblewrap cannot work here: {}", ended.stderr)),
        Err(error) => Err(error.message),
    }
}

impl Cell {
    /// The guard that runs `words` confined.
    pub fn guard(
        &self,
        job: Job<'_>,
        words: &[OsString],
        environment: &Environment,
        scratch: &Path,
        log: &Path,
    ) -> Result<Command> {
        // One for each site, so that what a check leaves there cannot fake a pass at the landing.
        let home = scratch.join("homes").join(<&str>::from(job.site).to_lowercase());
        fs::make_folder(&home)?;
        let is_online =
            self.openings.network == Network::All || (self.openings.network == Network::Setup && job.sets_up);
        let view = View::of(&self.machine, &self.openings, job.checkout)?.with(environment);
        view.furnish(&home)?;

        let mut all = vec![self.program.clone().into_os_string()];
        all.extend(WALLS.split(' ').chain(is_online.then_some("--share-net")).map(OsString::from));
        all.extend(view.arguments(&home));
        all.extend([OsString::from("--chdir"), job.folder.into(), "--".into()].into_iter().chain(words.to_vec()));

        // Through the guard's own environment, no value stands on a command line.
        let mut guard = guard::command(&self.machine, &all, log, Some(self.openings.limit));
        let names = self.machine.variables.keys().filter_map(|name| name.to_str());
        self.machine.pass_on(guard.env_clear(), names.filter(|name| is_kept(name, is_online)));
        guard.envs([("HOME", HOME), ("USER", "nobody"), ("LOGNAME", "nobody")]);
        guard.envs((!is_online).then_some(("CARGO_NET_OFFLINE", "true")));
        Ok(guard)
    }

    /// Whether a confined command gets what its [`Environment`] makes of this variable. A user's own stay outside.
    pub fn passes_on(&self, name: &str) -> bool {
        let is_open = is_kept(name, false) || self.openings.variables.iter().any(|open| open == name);
        is_open || ["NODE_PATH", "PYTHONPATH"].contains(&name) || !self.machine.has_variable(name)
    }

    /// Bubblewrap exits with 1 if it cannot start the command, which says nothing about the code.
    pub fn require_started(output: &str) -> Result<()> {
        if !output.starts_with("bwrap: ") || output.contains('\n') {
            return Ok(());
        }
        Err(Error::new(Code::Io, format!("the check cannot be confined: {output}")).hint("lyx config confinement"))
    }
}

fn is_kept(name: &str, is_online: bool) -> bool {
    let mut kept = KEPT.split_whitespace().chain(KEPT_ONLINE.split_whitespace().filter(|_| is_online));
    kept.any(|kept| kept == name || (kept.ends_with('_') && name.starts_with(kept)))
}
