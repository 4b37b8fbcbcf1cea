//! Setting up one program's confinement: its git directory, its sandbox, its variables and its proxy.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use git::{GitRedirect, ImportPolicy, IsolatedGitDir, Launcher, TakeBackOutcome};
use sys::reap::ResourceUsage;
use sys::temporary::TempDir;
use sys::{EnvChanges, Machine, Result, fs};

use crate::policy::{NetworkAccess, PathAccess, SandboxPolicy};
use crate::proxy::{self, AllowlistProxy};
use crate::standard::StandardPolicyBuilder;
use crate::{
    ConfinementRequest, NetworkSetting, ProgramKind, SANDBOX_VARIABLE, SandboxKind, SecurityBoundary, Workplace, strict,
};

/// The isolated setting in which one untrusted program runs: its own git directory, its sandbox and its variables.
///
/// The program is started through `launcher`. Keep the value until the program has ended, since dropping it deletes the
/// sandbox's temporary folder.
pub struct ProgramConfinement {
    /// How to start the program inside the confinement.
    pub launcher: Launcher,
    /// The memory and processes that the program may use. The sandbox does not enforce this; whoever starts the program
    /// must.
    pub limit: Option<ResourceUsage>,
    /// The git directory that was made for the program, if one was.
    own_git: Option<IsolatedGitDir>,
    _proxy: Option<AllowlistProxy>,
    _temporary: Option<SandboxTempDir>,
}

/// A sandboxed program's temporary folder, which is deleted on drop even if the program has made parts of it read-only.
struct SandboxTempDir(TempDir);

impl Drop for SandboxTempDir {
    fn drop(&mut self) {
        // The `TempDir` deletes it next.
        let _ = fs::make_folders_writable(self.0.path());
    }
}

impl SecurityBoundary {
    /// Sets up the confinement for one program. The program's git uses its own directory only after
    /// [`ProgramConfinement::switch_git`].
    pub fn confine_program(&self, machine: &Machine, request: &ConfinementRequest<'_>) -> Result<ProgramConfinement> {
        let in_use = request.checkout.active_isolated_git_dir();
        let own_git = self.redirect().filter(|_| in_use.is_none()).map(|redirect| {
            request.checkout.make_isolated_git_dir(
                redirect,
                matches!(request.program_kind, ProgramKind::Agent { may_commit: true, .. }),
            )
        });
        let own_git = own_git.transpose()?;
        let has_own_git = own_git.is_some() || in_use.is_some();
        let git_folders = own_git.as_ref().map_or(Vec::from_iter(in_use), IsolatedGitDir::writable_folders);

        let mut confinement = self.sandbox_for(machine, request, &git_folders, own_git.as_ref())?;
        confinement.launcher.has_isolated_git_dir = has_own_git;
        own_git.iter().try_for_each(|git| git.set_variables(machine, &mut confinement.launcher.variables))?;
        if let Some(own_git) = own_git.as_ref().filter(|_| matches!(request.program_kind, ProgramKind::Agent { .. })) {
            own_git.use_global_config_copy(&mut confinement.launcher.variables);
        }
        Ok(ProgramConfinement { own_git, ..confinement })
    }

    /// Returns how a program's git is led to its own directory, or `None` if programs get none.
    fn redirect(&self) -> Option<GitRedirect> {
        match self.workplace {
            Workplace::Unguarded => None,
            Workplace::UsersCheckout => Some(GitRedirect::Wrapper),
            Workplace::Worktree { .. } if self.sandbox_kind() == SandboxKind::Bubblewrap => Some(GitRedirect::Mount),
            Workplace::Worktree { .. } => Some(GitRedirect::Rewrite),
        }
    }

    /// Sets up all of a confinement but its git directory. `git_folders` are the folders that the program's git writes.
    fn sandbox_for(
        &self,
        machine: &Machine,
        request: &ConfinementRequest<'_>,
        git_folders: &[PathBuf],
        own_git: Option<&IsolatedGitDir>,
    ) -> Result<ProgramConfinement> {
        let openings = self.openings_for(&request.program_kind);
        let Some(sandbox) = &self.sandbox else {
            let mut variables = request.variables.clone();
            for name in openings.variables.iter().filter(|_| request.program_kind.is_check_or_setup()) {
                variables.value(machine, name).map(OsString::from).into_iter().for_each(|it| variables.set(name, it));
            }
            let launcher = Launcher { variables, ..Launcher::default() };
            return Ok(ProgramConfinement { launcher, limit: None, own_git: None, _proxy: None, _temporary: None });
        };

        let temporary = SandboxTempDir(sys::temporary::folder()?);
        let folder = &temporary.0.path().canonicalize().unwrap_or(temporary.0.path().to_owned());
        let proxy = self
            .is_behind_the_proxy(&request.program_kind)
            .then(|| AllowlistProxy::start(machine, folder, proxy::destinations(machine, request, &openings.hosts)));
        let proxy = proxy.transpose()?;
        let (mut policy, mut variables) = self.policy_for(machine, request, folder, git_folders, proxy.as_ref())?;
        if let Some(own_git) = own_git.filter(|_| self.redirect() == Some(GitRedirect::Mount)) {
            policy.set(&request.checkout.folder().join(".git"), PathAccess::Replaced(own_git.pointer_file()));
        }
        if self.has_strict_checks() && request.program_kind.is_check_or_setup() {
            strict::prepare_home(machine, &policy, request.home)?;
        }
        variables.set(SANDBOX_VARIABLE, sandbox.kind().to_string());
        let prefix = sandbox.prefix(machine, &policy, request.workdir)?;
        let launcher = Launcher { prefix, variables, has_isolated_git_dir: false };
        Ok(ProgramConfinement {
            launcher,
            limit: openings.limit(),
            own_git: None,
            _proxy: proxy,
            _temporary: Some(temporary),
        })
    }

    /// Returns the sandbox's policy for the program, and the changes to its variables that go with the policy.
    pub(crate) fn policy_for(
        &self,
        machine: &Machine,
        request: &ConfinementRequest<'_>,
        temporary: &Path,
        git_folders: &[PathBuf],
        proxy: Option<&AllowlistProxy>,
    ) -> Result<(SandboxPolicy, EnvChanges)> {
        let openings = self.openings_for(&request.program_kind);
        let is_offline = match request.program_kind {
            ProgramKind::Check => matches!(openings.network, Some(NetworkSetting::None | NetworkSetting::Setup)),
            ProgramKind::SetUp { .. } => openings.network == Some(NetworkSetting::None),
            ProgramKind::Agent { .. } | ProgramKind::Hook => false,
        };
        let reach =
            proxy.map_or(if is_offline { NetworkAccess::Nothing } else { NetworkAccess::All }, AllowlistProxy::reach);
        if self.has_strict_checks() && request.program_kind.is_check_or_setup() {
            let policy = strict::policy(machine, &openings, request, git_folders)?;
            return Ok((
                SandboxPolicy { reach, ..policy },
                strict::variables(machine, &openings, request, !is_offline),
            ));
        }
        let mut standard = StandardPolicyBuilder::new(self, machine, request, temporary, git_folders)?;
        if let Some(proxy) = proxy {
            proxy.set_variables(&mut standard.variables);
            standard.add_java_options(&proxy.java_options());
        }
        Ok((SandboxPolicy { reach, ..standard.policy }, standard.variables))
    }

    fn is_behind_the_proxy(&self, program_kind: &ProgramKind) -> bool {
        let ProgramKind::Agent { reads_strangers_text, .. } = program_kind else { return false };
        let is_all_listed = self.settings.openings.hosts.iter().any(|host| host == "*");
        (*reads_strangers_text || self.settings.confinement.is_strict()) && !is_all_listed
    }
}

impl ProgramConfinement {
    /// Makes the program's git use its own directory from now on.
    pub fn switch_git(&self) -> Result<()> {
        self.own_git.iter().try_for_each(IsolatedGitDir::activate)
    }

    /// Leaves the program's git directory on disk, for its work to be taken back later. Call it once the program has
    /// ended.
    pub fn leave_git_directory(self) -> Result<()> {
        self.own_git.map_or(Ok(()), IsolatedGitDir::keep_for_take_back)
    }

    /// Deletes the program's git directory, with all that was committed in it. Call it once the program has ended.
    pub fn discard_git_directory(self) -> Result<()> {
        self.own_git.map_or(Ok(()), IsolatedGitDir::discard)
    }

    /// Takes over the program's work with git: moves the checkout's branch and index as the program has moved its own,
    /// if `receiver` admits the commits. Call it once the program has ended.
    pub fn take_back(self, receiver: &dyn ImportPolicy) -> Result<TakeBackOutcome> {
        self.own_git.map_or(Ok(TakeBackOutcome::default()), |git| git.take_back_as_work(receiver))
    }
}
