//! The place in which one program runs.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use git::{Git, Launcher, OwnGit, Receiver, Redirect, TakenBack};
use sys::reap::Load;
use sys::temporary::TempDir;
use sys::{Machine, Result, Variables, fs};

use crate::policy::{Access, Policy, Reach};
use crate::proxy::{self, Proxy};
use crate::standard::Standard;
use crate::{Boundary, Guest, Level, Network, SANDBOX_VARIABLE, Workplace, strict};

/// What a program is, and what it needs.
pub struct Request<'a> {
    pub guest: Guest,
    /// The tree that it works on.
    pub checkout: &'a Git,
    pub workdir: &'a Path,
    /// Its command line, from which the caches and files that it needs can be told.
    pub command: &'a str,
    /// The changes to lyx's own variables that point it at its tree.
    pub variables: &'a Variables,
    /// The paths outside its tree that it must read, and those that it must write.
    pub read: &'a [PathBuf],
    pub write: &'a [PathBuf],
    /// The folder that a strictly confined check gets for its home.
    pub home: &'a Path,
}

/// One program's git directory, sandbox and variables. They last until the value is dropped.
pub struct Enclosure {
    /// How to start the program inside.
    pub launcher: Launcher,
    /// What its processes may use together. Whoever starts them must see to that.
    pub limit: Option<Load>,
    own_git: Option<OwnGit>,
    _proxy: Option<Proxy>,
    _temporary: Option<Temporary>,
}

/// A temporary folder that is deleted even if a program has made parts of it read-only.
struct Temporary(TempDir);

impl Drop for Temporary {
    fn drop(&mut self) {
        // The `TempDir` deletes it next.
        let _ = fs::open_up(self.0.path());
    }
}

impl Boundary {
    /// Makes an enclosure. The program's git is its own only from [`Enclosure::switch_git`] on.
    pub fn enclose(&self, machine: &Machine, request: &Request<'_>) -> Result<Enclosure> {
        let in_use = request.checkout.own_git_in_use();
        let own_git = self.redirect().filter(|_| in_use.is_none()).map(|redirect| {
            request.checkout.make_own_git(redirect, matches!(request.guest, Guest::Agent { may_commit: true, .. }))
        });
        let own_git = own_git.transpose()?;
        let has_own_git = own_git.is_some() || in_use.is_some();
        let git_folders = own_git.as_ref().map_or(Vec::from_iter(in_use), OwnGit::written);

        let mut enclosure = self.sandbox_for(machine, request, &git_folders, own_git.as_ref())?;
        enclosure.launcher.has_own_git = has_own_git;
        own_git.iter().try_for_each(|git| git.set_variables(machine, &mut enclosure.launcher.variables))?;
        if let Some(own_git) = own_git.as_ref().filter(|_| matches!(request.guest, Guest::Agent { .. })) {
            own_git.stand_in_for_global_config(&mut enclosure.launcher.variables);
        }
        Ok(Enclosure { own_git, ..enclosure })
    }

    fn redirect(&self) -> Option<Redirect> {
        match self.workplace {
            Workplace::Unguarded => None,
            Workplace::UsersCheckout => Some(Redirect::Wrapper),
            Workplace::Worktree { .. } if self.level() == Level::Bubblewrap => Some(Redirect::Mount),
            Workplace::Worktree { .. } => Some(Redirect::Rewrite),
        }
    }

    fn sandbox_for(
        &self,
        machine: &Machine,
        request: &Request<'_>,
        git_folders: &[PathBuf],
        own_git: Option<&OwnGit>,
    ) -> Result<Enclosure> {
        let openings = self.openings_for(&request.guest);
        let Some(sandbox) = &self.sandbox else {
            let mut variables = request.variables.clone();
            for name in openings.variables.iter().filter(|_| request.guest.is_a_command()) {
                variables.value(machine, name).map(OsString::from).into_iter().for_each(|it| variables.set(name, it));
            }
            let launcher = Launcher { variables, ..Launcher::default() };
            return Ok(Enclosure { launcher, limit: None, own_git: None, _proxy: None, _temporary: None });
        };

        let temporary = Temporary(sys::temporary::folder()?);
        let folder = &temporary.0.path().canonicalize().unwrap_or(temporary.0.path().to_owned());
        let proxy = self
            .is_behind_the_proxy(&request.guest)
            .then(|| Proxy::start(machine, folder, proxy::destinations(machine, request, &openings.hosts)));
        let proxy = proxy.transpose()?;
        let (mut policy, mut variables) = self.policy_for(machine, request, folder, git_folders, proxy.as_ref())?;
        if let Some(own_git) = own_git.filter(|_| self.redirect() == Some(Redirect::Mount)) {
            policy.set(&request.checkout.folder().join(".git"), Access::Replaced(own_git.pointer()));
        }
        if self.has_strict_checks() && request.guest.is_a_command() {
            strict::furnish(machine, &policy, request.home)?;
        }
        variables.set(SANDBOX_VARIABLE, sandbox.level().to_string());
        let prefix = sandbox.prefix(machine, &policy, request.workdir)?;
        let launcher = Launcher { prefix, variables, has_own_git: false };
        Ok(Enclosure { launcher, limit: openings.limit(), own_git: None, _proxy: proxy, _temporary: Some(temporary) })
    }

    pub(crate) fn policy_for(
        &self,
        machine: &Machine,
        request: &Request<'_>,
        temporary: &Path,
        git_folders: &[PathBuf],
        proxy: Option<&Proxy>,
    ) -> Result<(Policy, Variables)> {
        let openings = self.openings_for(&request.guest);
        let is_offline = match request.guest {
            Guest::Check => matches!(openings.network, Some(Network::None | Network::Setup)),
            Guest::SetUp { .. } => openings.network == Some(Network::None),
            Guest::Agent { .. } | Guest::Hook => false,
        };
        let reach = proxy.map_or(if is_offline { Reach::Nothing } else { Reach::All }, Proxy::reach);
        if self.has_strict_checks() && request.guest.is_a_command() {
            let policy = strict::policy(machine, &openings, request, git_folders)?;
            return Ok((Policy { reach, ..policy }, strict::variables(machine, &openings, request, !is_offline)));
        }
        let mut standard = Standard::new(self, machine, request, temporary, git_folders)?;
        if let Some(proxy) = proxy {
            proxy.set_variables(&mut standard.variables);
            standard.add_java_options(&proxy.java_options());
        }
        Ok((Policy { reach, ..standard.policy }, standard.variables))
    }

    fn is_behind_the_proxy(&self, guest: &Guest) -> bool {
        let Guest::Agent { reads_strangers_text, .. } = guest else { return false };
        let is_all_listed = self.settings.openings.hosts.iter().any(|host| host == "*");
        (*reads_strangers_text || self.settings.confinement.is_strict()) && !is_all_listed
    }
}

impl Enclosure {
    /// Gives the program its own git directory.
    pub fn switch_git(&self) -> Result<()> {
        self.own_git.iter().try_for_each(OwnGit::switch)
    }

    /// Call once the program has ended. Its git directory is left for [`Git::left_own_gits`].
    pub fn leave(self) -> Result<()> {
        self.own_git.map_or(Ok(()), OwnGit::leave)
    }

    /// Call once the program has ended, if nothing that it has done with git is wanted.
    pub fn discard(self) -> Result<()> {
        self.own_git.map_or(Ok(()), OwnGit::discard)
    }

    /// Call once the program has ended, to move the checkout's branch and index as it has moved its own.
    pub fn take_back(self, receiver: &dyn Receiver) -> Result<TakenBack> {
        self.own_git.map_or(Ok(TakenBack::default()), |git| git.take_back_as_work(receiver))
    }
}
