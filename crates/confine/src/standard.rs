//! The usual policy: a program can read the whole machine except credentials, and can write only its own folders and
//! the package caches.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use sys::{EnvChanges, Machine, Result, fs, process};

use crate::policy::{DefaultView, PathAccess, SandboxPolicy, TEMPORARY_FOLDERS};
use crate::settings::expand_tilde;
use crate::{
    ConfinementRequest, ProgramKind, SandboxKind, SecurityBoundary, Workplace, caches, client_settings, credentials,
    secrets,
};

/// Package managers' config files, each with the variable that points to another copy. To replace a file in place
/// costs time under Landlock, and Seatbelt cannot do it, so those two use the variable.
const CONFIG_VARIABLES: [(&str, &str); 2] = [(".npmrc", "NPM_CONFIG_USERCONFIG"), ("pip.conf", "PIP_CONFIG_FILE")];

/// The builder of the usual sandbox policy for one program, and of the changes to its variables that go with that
/// policy.
pub(crate) struct StandardPolicyBuilder<'a> {
    boundary: &'a SecurityBoundary,
    machine: &'a Machine,
    request: &'a ConfinementRequest<'a>,
    /// The program's own temporary folder.
    temporary: &'a Path,
    pub policy: SandboxPolicy,
    pub variables: EnvChanges,
}

impl<'a> StandardPolicyBuilder<'a> {
    /// Builds the policy. `temporary` is a new folder for the program, and `own_git` are the folders that its git
    /// writes.
    pub fn new(
        boundary: &'a SecurityBoundary,
        machine: &'a Machine,
        request: &'a ConfinementRequest<'a>,
        temporary: &'a Path,
        own_git: &[PathBuf],
    ) -> Result<Self> {
        let policy = SandboxPolicy::new(DefaultView::Machine { temporary: temporary.to_owned() });
        let mut standard = Self { boundary, machine, request, temporary, policy, variables: request.variables.clone() };
        standard.open_caches();
        standard.protect_user_folders()?;
        standard.hide_credentials()?;
        standard.open_configured_paths()?;
        standard.open_program_paths(own_git)?;
        match boundary.sandbox_kind() {
            SandboxKind::Bubblewrap => standard.show_needed_temporary_paths(),
            SandboxKind::Landlock => standard.allow_new_cache_folders()?,
            SandboxKind::Seatbelt | SandboxKind::None => {}
        }
        Ok(standard)
    }

    fn users_checkout(&self) -> &'a Path {
        match &self.boundary.workplace {
            Workplace::Worktree { users_checkout, .. } => users_checkout,
            _ => self.request.checkout.folder(),
        }
    }

    /// Makes the package caches writable, and tells pnpm where its store is.
    fn open_caches(&mut self) {
        let ConfinementRequest { checkout, workdir, command, .. } = self.request;
        let home = self.machine.home().unwrap_or(Path::new("/"));
        for cache in caches::find_or_create(self.machine, [checkout.folder(), workdir, self.users_checkout()], command)
        {
            if !home.starts_with(&cache) {
                self.policy.set(&cache, PathAccess::Write);
            }
        }
        let store = caches::pnpm_store(self.machine, [self.users_checkout(), checkout.folder(), workdir]);
        for name in ["npm_config_store_dir", "pnpm_config_store_dir"] {
            if let Some(store) = store.as_ref().filter(|_| !self.machine.has_variable(name)) {
                self.variables.set(name, store);
            }
        }
    }

    /// Makes the user's checkout, git folders and environments, and the hub, read-only. They need rules of their own,
    /// since they may lie in a writable cache.
    fn protect_user_folders(&mut self) -> Result<()> {
        let mut places = [caches::environments(self.machine), self.request.checkout.git_folders()?].concat();
        if let Workplace::Worktree { hub, users_checkout } = &self.boundary.workplace {
            places.extend([hub.clone(), users_checkout.clone()]);
        }
        for place in places {
            // A cache that lies inside one of these folders is read-only with it.
            let place = place.canonicalize().unwrap_or(place);
            let is_the_home = self.machine.home().is_some_and(|home| home.starts_with(&place));
            self.policy.paths.retain(|path, _| is_the_home || !path.starts_with(&place));
            self.policy.set(&place, PathAccess::Read);
        }
        Ok(())
    }

    /// Hides the credential files and sockets, and removes the credential variables, that the program is not meant to
    /// have.
    fn hide_credentials(&mut self) -> Result<()> {
        let ConfinementRequest { checkout, .. } = self.request;
        let program_kind = &self.request.program_kind;
        let settings = credentials::registry_settings(self.machine);
        let projects_own = [".npmrc", ".yarnrc.yml"]
            .map(|name| fs::read_text_to_scan(&checkout.folder().join(name)).unwrap_or_default());
        let texts = Vec::from_iter(settings.iter().map(|(_, text)| text.clone()).chain(projects_own));
        let mut hidden = credentials::credential_files(self.machine);
        let mut opened = Vec::new();
        for (name, value) in self.variables.all(self.machine) {
            let is_kept = self.boundary.settings.openings.opens_variable(&name)
                || program_kind.provider().is_some_and(|provider| provider.has_variable(&name))
                || (program_kind.has_registry_credentials() && credentials::is_registry_variable(&name, &texts));
            // A git host's token reaches no agent and no hook, whatever is opened.
            let is_barred =
                process::FORGE_TOKEN_VARIABLES.contains(&name.as_str()) && !program_kind.is_check_or_setup();
            match (secrets::is_credential(&name, &value), is_kept && !is_barred) {
                (true, true) => {
                    opened.extend(credentials::socket_in(&value));
                    self.variables.set(&name, value);
                }
                (true, false) => {
                    hidden.extend(credentials::socket_in(&value));
                    self.variables.unset(&name);
                }
                (false, _) => {}
            }
        }
        if !program_kind.has_registry_credentials() {
            hidden.extend(credentials::registry_logins(self.machine));
            settings.iter().try_for_each(|(file, text)| self.hide_registry_login(file, text))?;
        }
        // Git fails at a config that it may not read, so its configs cannot be hidden, only replaced.
        let of_the_repository = checkout.git_dirs()?.common.join("config");
        let of_the_user = credentials::users_git_configs(self.machine);
        // A set-up may have to fetch packages from private repositories.
        let configs = of_the_user.into_iter().filter(|_| !program_kind.has_registry_credentials());
        for (file, text) in credentials::with_included_git_configs(self.machine, configs.chain([of_the_repository])) {
            if let Some(copy) = self.harmless_copy(&file, &text, credentials::without_git_logins(&text))? {
                self.policy.set(&file, PathAccess::ReplacedIfPossible(copy));
            }
        }
        let sockets = credentials::sockets(self.machine).into_iter().map(|path| (path, PathAccess::Sockets));
        for (path, access) in hidden.into_iter().map(|path| (path, PathAccess::Hidden)).chain(sockets) {
            // A variable such as `XDG_RUNTIME_DIR` may name a folder that has other things too.
            let holds_more = self.machine.home().into_iter().chain([self.temporary]).any(|it| it.starts_with(&path));
            if !holds_more && !path.canonicalize().is_ok_and(|path| *self.policy.access_to(&path) == PathAccess::Hidden)
            {
                self.policy.set(&path, access);
            }
        }
        opened.iter().for_each(|path| self.policy.set(path, PathAccess::Read));
        Ok(())
    }

    /// Makes the program read the package manager's config `file`, which has this `text`, without its logins.
    fn hide_registry_login(&mut self, file: &Path, text: &str) -> Result<()> {
        let Some(copy) = self.harmless_copy(file, text, credentials::without_logins(text))? else { return Ok(()) };
        let variable = CONFIG_VARIABLES.iter().find(|(known, _)| file.ends_with(known));
        match variable.filter(|_| self.boundary.sandbox_kind() != SandboxKind::Bubblewrap) {
            Some((_, variable)) => {
                self.policy.set(file, PathAccess::Hidden);
                self.variables.set(variable, copy);
            }
            None => self.policy.set(file, PathAccess::Replaced(copy)),
        }
        Ok(())
    }

    /// Writes `harmless` to a file that can stand in for the config `file`, and returns its path. Returns `None` if
    /// `harmless` equals the config's `text`.
    fn harmless_copy(&self, file: &Path, text: &str, harmless: String) -> Result<Option<PathBuf>> {
        if harmless == text {
            return Ok(None);
        }
        let name = format!("config-{}", sys::text::digest([file.as_os_str().as_encoded_bytes()]));
        fs::write_files(self.temporary, &[(name.clone(), harmless.into())].into())?;
        Ok(Some(self.temporary.join(name)))
    }

    /// Opens the paths in the user's `read` and `write` settings. A credential is opened only by its own path, and not
    /// by that of a folder around it.
    fn open_configured_paths(&mut self) -> Result<()> {
        let openings = &self.boundary.settings.openings;
        for path in openings.read.iter().map(|path| expand_tilde(self.machine, path)) {
            if !path.canonicalize().is_ok_and(|path| self.policy.lets_write(&path)) {
                self.policy.set(&path, PathAccess::Read);
            }
        }
        for path in openings.write.iter().map(|path| expand_tilde(self.machine, path)) {
            if !fs::occupied(&path) {
                fs::make_folder(&path)?;
            }
            self.policy.set(&path, PathAccess::Opened);
        }
        Ok(())
    }

    /// Opens what the program needs for its work: its checkout, its git directory, its client's files, the paths in its
    /// request, and its temporary folder.
    fn open_program_paths(&mut self, own_git: &[PathBuf]) -> Result<()> {
        let ConfinementRequest { checkout, read, write, .. } = self.request;
        let program_kind = &self.request.program_kind;
        let provider = program_kind.provider().cloned().unwrap_or_default();
        for path in read.iter().chain(&provider.credentials).chain([&self.machine.lyx]) {
            if !path.canonicalize().is_ok_and(|path| self.policy.shows(&path)) {
                self.policy.set(path, PathAccess::Read);
            }
        }
        provider.state.iter().for_each(|path| self.policy.set(path, PathAccess::Write));
        for path in &provider.settings {
            let is_landlock = self.boundary.sandbox_kind() == SandboxKind::Landlock;
            let needs_a_guard = is_landlock && client_settings::is_too_large_to_save(path);
            self.policy
                .set(path, if needs_a_guard { PathAccess::ReadAmongWritable } else { PathAccess::ReadIfPossible });
        }
        self.policy.set(checkout.folder(), PathAccess::Write);
        // A worktree's `.git` is a file that lyx can write again. The user's own is their repository.
        let is_lyxs = matches!(self.boundary.workplace, Workplace::Worktree { .. });
        let access = if is_lyxs { PathAccess::ReadIfPossible } else { PathAccess::ReadAmongWritable };
        self.policy.set(&checkout.folder().join(".git"), access);
        own_git.iter().chain(*write).for_each(|path| self.policy.set(path, PathAccess::Write));

        self.policy.set(self.temporary, PathAccess::Read);
        let names = ["tmp", "var-tmp"].map(|name| self.temporary.join(name));
        names.iter().try_for_each(|folder| fs::make_folder(folder))?;
        let [own, _] = names;
        self.policy.set(&own, PathAccess::Write);
        let is_mounted = self.boundary.sandbox_kind() == SandboxKind::Bubblewrap;
        let own = if is_mounted { PathBuf::from("/tmp") } else { own };
        for name in ["TMPDIR", "TMP", "TEMP", "CLAUDE_CODE_TMPDIR"] {
            if name == "TMPDIR"
                || self.machine.has_variable(name)
                || (!is_mounted && matches!(program_kind, ProgramKind::Agent { .. }))
            {
                self.variables.set(name, &own);
            }
        }
        if !is_mounted && self.machine.find_program("java").is_some() {
            // Java ignores TMPDIR and the like.
            self.add_java_options(&format!("\"-Djava.io.tmpdir={}\"", own.display()));
        }
        Ok(())
    }

    /// Appends `options` to the program's `JAVA_TOOL_OPTIONS`.
    pub fn add_java_options(&mut self, options: &str) {
        let earlier = self.variables.value(self.machine, "JAVA_TOOL_OPTIONS").unwrap_or_default().to_string_lossy();
        let all = format!("{earlier} {options}");
        self.variables.set("JAVA_TOOL_OPTIONS", all.trim_start());
    }

    /// Makes readable what the program needs from the real temporary folders, which bubblewrap replaces with its own.
    fn show_needed_temporary_paths(&mut self) {
        let variables: BTreeMap<String, String> = self.variables.all(self.machine);
        let texts = variables.values().map(String::as_str).chain([self.request.command]);
        let mentioned = texts.flat_map(|text| lazy_regex::regex!(r#"/[^:;,=\s'"]+"#).find_iter(text));
        let databases = (5432..5436).map(|port| format!("/tmp/.s.PGSQL.{port}")).chain(["/tmp/mysql.sock".to_owned()]);
        let named = mentioned.map(|path| path.as_str().to_owned()).chain(databases).map(PathBuf::from);
        let ruled = self
            .policy
            .paths
            .iter()
            .filter(|(_, access)| !matches!(access, PathAccess::Hidden | PathAccess::Sockets))
            .map(|(path, _)| path.clone());
        let needed =
            named.chain(ruled).chain(self.machine.home().map(Path::to_owned)).chain([self.machine.lyx.clone()]);
        let is_temporary = |folder: &Path| TEMPORARY_FOLDERS.iter().any(|it| folder == Path::new(it));
        let outermost =
            |path: PathBuf| Some(path.ancestors().find(|it| it.parent().is_some_and(is_temporary))?.to_owned());
        for entry in Vec::from_iter(needed.filter_map(outermost)) {
            // A temporary file that a command names is more likely its output than its input.
            let is_an_output =
                entry.is_file() && self.request.program_kind.is_check_or_setup() && !fs::is_executable(&entry);
            if !self.policy.paths.contains_key(&entry) && !self.policy.lets_write(&entry) && !is_an_output {
                self.policy.set(&entry, PathAccess::Read);
            }
        }
    }

    /// Lets the program create new folders in its cache under Landlock.
    ///
    /// Landlock can protect a part of the cache only by letting the program make nothing new beside that part. So the
    /// program gets another folder as its cache, which has a link to each entry of the real one.
    fn allow_new_cache_folders(&mut self) -> Result<()> {
        let Some(cache) = caches::xdg_cache_home(self.machine).and_then(|cache| cache.canonicalize().ok()) else {
            return Ok(());
        };
        let has_a_closed_part = self.policy.rules_below(&cache).any(|(path, _)| !self.policy.lets_write(path));
        if !has_a_closed_part || !self.policy.lets_write(&cache) {
            return Ok(());
        }
        let stand_in = cache.join("lyx-sandbox");
        fs::make_folder(&stand_in)?;
        for entry in fs::entries(&cache)?.iter().filter(|entry| **entry != stand_in) {
            // Another program may be making the same link.
            let _ = std::os::unix::fs::symlink(entry, stand_in.join(fs::name_of(entry)));
        }
        if cache.join("pypoetry").is_dir() {
            ["artifacts", "cache"].iter().try_for_each(|name| fs::make_folder(&cache.join("pypoetry").join(name)))?;
        }
        self.variables.set("XDG_CACHE_HOME", stand_in);
        Ok(())
    }
}
