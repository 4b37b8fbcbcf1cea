//! The usual policy: the machine can be read but for credentials, and only the program's own places can be written.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use sys::{Machine, Result, Variables, fs, process};

use crate::policy::{Access, Policy, View};
use crate::settings::typed_path;
use crate::{Boundary, Guest, Level, Request, Workplace, caches, credentials};

/// Where programs keep temporary files. Bubblewrap gives each program its own in their places.
pub(crate) const TEMPORARY_FOLDERS: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];
/// The variables by which a package manager is told where its config is, for the files that Landlock can only hide.
const CONFIG_VARIABLES: [(&str, &str); 2] = [(".npmrc", "NPM_CONFIG_USERCONFIG"), ("pip.conf", "PIP_CONFIG_FILE")];

/// The policy for one program, and the changes to its variables that go with that.
pub(crate) struct Standard<'a> {
    boundary: &'a Boundary,
    machine: &'a Machine,
    request: &'a Request<'a>,
    temporary: &'a Path,
    pub policy: Policy,
    pub variables: Variables,
}

impl<'a> Standard<'a> {
    /// `temporary` is a new folder for the program, and `own_git` are the folders that its git writes.
    pub fn new(
        boundary: &'a Boundary,
        machine: &'a Machine,
        request: &'a Request<'a>,
        temporary: &'a Path,
        own_git: &[PathBuf],
    ) -> Result<Self> {
        let policy = Policy::new(View::Machine { temporary: temporary.to_owned() });
        let mut standard = Self { boundary, machine, request, temporary, policy, variables: request.variables.clone() };
        standard.open_caches();
        standard.protect_the_users_places()?;
        standard.hide_credentials()?;
        standard.open_what_the_user_has_named()?;
        standard.open_its_own_places(own_git)?;
        match boundary.level() {
            Level::Bubblewrap => standard.show_what_lies_in_temporary_folders(),
            Level::Landlock => standard.make_room_for_new_caches()?,
            Level::Seatbelt | Level::None => {}
        }
        Ok(standard)
    }

    fn users_checkout(&self) -> &'a Path {
        match &self.boundary.workplace {
            Workplace::Worktree { users_checkout, .. } => users_checkout,
            _ => self.request.checkout.folder(),
        }
    }

    fn open_caches(&mut self) {
        let Request { checkout, workdir, command, .. } = self.request;
        let home = self.machine.home().unwrap_or(Path::new("/"));
        for cache in caches::make(self.machine, [checkout.folder(), workdir, self.users_checkout()], command) {
            if !home.starts_with(&cache) {
                self.policy.set(&cache, Access::Write);
            }
        }
        let store = caches::pnpm_store(self.machine, [self.users_checkout(), checkout.folder(), workdir]);
        for name in ["npm_config_store_dir", "pnpm_config_store_dir"] {
            if let Some(store) = store.as_ref().filter(|_| !self.machine.has_variable(name)) {
                self.variables.set(name, store);
            }
        }
    }

    /// They may lie in a cache.
    fn protect_the_users_places(&mut self) -> Result<()> {
        let mut places = [caches::environments(self.machine), self.request.checkout.git_folders()?].concat();
        if let Workplace::Worktree { hub, users_checkout } = &self.boundary.workplace {
            places.extend([hub.clone(), users_checkout.clone()]);
        }
        for place in places {
            // A cache that the user keeps in their checkout is part of that.
            let place = place.canonicalize().unwrap_or(place);
            let is_the_home = self.machine.home().is_some_and(|home| home.starts_with(&place));
            self.policy.paths.retain(|path, _| is_the_home || !path.starts_with(&place));
            self.policy.set(&place, Access::Read);
        }
        Ok(())
    }

    fn hide_credentials(&mut self) -> Result<()> {
        let Request { guest, checkout, .. } = self.request;
        let settings = credentials::registry_settings(self.machine);
        let projects_own =
            [".npmrc", ".yarnrc.yml"].map(|name| fs::read_text(&checkout.folder().join(name)).unwrap_or_default());
        let texts = Vec::from_iter(settings.iter().map(|(_, text)| text.clone()).chain(projects_own));
        let mut hidden = credentials::files(self.machine);
        let mut opened = Vec::new();
        for (name, value) in self.variables.all(self.machine) {
            let is_kept = self.boundary.settings.openings.opens_variable(&name)
                || guest.provider().is_some_and(|provider| provider.has_variable(&name))
                || (guest.has_registry_credentials() && credentials::is_a_registrys(&name, &texts));
            // GitHub's token reaches no agent and no hook, whatever is opened.
            let is_barred = process::TOKENS.contains(&name.as_str()) && !guest.is_a_command();
            match (credentials::is_credential(&name, &value), is_kept && !is_barred) {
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
        if !guest.has_registry_credentials() {
            hidden.extend(credentials::registry_logins(self.machine));
            for (file, text) in &settings {
                self.show_instead(file, text, credentials::without_logins(text))?;
            }
            // Git fails at a config that it may not read, so these can only be replaced.
            let of_the_repository = checkout.location()?.common.join("config");
            let configs = credentials::git_configs(self.machine).into_iter().chain([of_the_repository]);
            for file in configs.filter(|file| file.is_file() && self.boundary.level() == Level::Bubblewrap) {
                let text = fs::read_text(&file).unwrap_or_default();
                self.show_instead(&file, &text, credentials::without_git_logins(&text))?;
            }
        }
        let sockets = credentials::sockets(self.machine).into_iter().map(|path| (path, Access::Sockets));
        for (path, access) in hidden.into_iter().map(|path| (path, Access::Hidden)).chain(sockets) {
            // A variable such as `XDG_RUNTIME_DIR` may name a folder that has other things too.
            let holds_more = self.machine.home().into_iter().chain([self.temporary]).any(|it| it.starts_with(&path));
            if !holds_more && !path.canonicalize().is_ok_and(|path| *self.policy.access_to(&path) == Access::Hidden) {
                self.policy.set(&path, access);
            }
        }
        opened.iter().for_each(|path| self.policy.set(path, Access::Read));
        Ok(())
    }

    /// Has the program read `harmless` in the place of the config `file`, if that is not its `text`.
    fn show_instead(&mut self, file: &Path, text: &str, harmless: String) -> Result<()> {
        if harmless == text {
            return Ok(());
        }
        let name = format!("config-{}", sys::text::digest([file.as_os_str().as_encoded_bytes()]));
        fs::write_files(self.temporary, &[(name.clone(), harmless.into())].into())?;
        self.policy.set(file, Access::Replaced(self.temporary.join(&name)));
        let variable = CONFIG_VARIABLES.iter().find(|(known, _)| file.ends_with(known));
        if let Some((_, variable)) = variable.filter(|_| self.boundary.level() != Level::Bubblewrap) {
            self.variables.set(variable, self.temporary.join(name));
        }
        Ok(())
    }

    /// A credential is opened only by its own path, and not by that of a folder around it.
    fn open_what_the_user_has_named(&mut self) -> Result<()> {
        let openings = &self.boundary.settings.openings;
        for path in openings.read.iter().map(|path| typed_path(self.machine, path)) {
            if !path.canonicalize().is_ok_and(|path| self.policy.lets_write(&path)) {
                self.policy.set(&path, Access::Read);
            }
        }
        for path in openings.write.iter().map(|path| typed_path(self.machine, path)) {
            if !fs::occupied(&path) {
                fs::make_folder(&path)?;
            }
            self.policy.set(&path, Access::Opened);
        }
        Ok(())
    }

    fn open_its_own_places(&mut self, own_git: &[PathBuf]) -> Result<()> {
        let Request { guest, checkout, read, write, .. } = self.request;
        let provider = guest.provider().cloned().unwrap_or_default();
        for path in read.iter().chain(&provider.credentials).chain([&self.machine.lyx]) {
            if !path.canonicalize().is_ok_and(|path| self.policy.shows(&path)) {
                self.policy.set(path, Access::Read);
            }
        }
        provider.state.iter().for_each(|path| self.policy.set(path, Access::Write));
        provider.settings.iter().for_each(|path| self.policy.set(path, Access::ReadIfPossible));
        self.policy.set(checkout.folder(), Access::Write);
        self.policy.set(&checkout.folder().join(".git"), Access::ReadIfPossible);
        own_git.iter().chain(*write).for_each(|path| self.policy.set(path, Access::Write));

        self.policy.set(self.temporary, Access::Read);
        let names = ["tmp", "var-tmp"].map(|name| self.temporary.join(name));
        names.iter().try_for_each(|folder| fs::make_folder(folder))?;
        let [own, _] = names;
        self.policy.set(&own, Access::Write);
        let is_mounted = self.boundary.level() == Level::Bubblewrap;
        let own = if is_mounted { PathBuf::from("/tmp") } else { own };
        for name in ["TMPDIR", "TMP", "TEMP", "CLAUDE_CODE_TMPDIR"] {
            if name == "TMPDIR"
                || self.machine.has_variable(name)
                || (!is_mounted && matches!(guest, Guest::Agent { .. }))
            {
                self.variables.set(name, &own);
            }
        }
        if !is_mounted && self.machine.find_program("java").is_some() {
            // Java goes by no variable of the system's.
            self.add_java_options(&format!("\"-Djava.io.tmpdir={}\"", own.display()));
        }
        Ok(())
    }

    pub fn add_java_options(&mut self, options: &str) {
        let earlier = self.variables.value(self.machine, "JAVA_TOOL_OPTIONS").unwrap_or_default().to_string_lossy();
        let all = format!("{earlier} {options}");
        self.variables.set("JAVA_TOOL_OPTIONS", all.trim_start());
    }

    /// The program has its own `/tmp`, so what it needs of the real one is put back, for reading.
    fn show_what_lies_in_temporary_folders(&mut self) {
        let variables: BTreeMap<String, String> = self.variables.all(self.machine);
        let texts = variables.values().map(String::as_str).chain([self.request.command]);
        let mentioned = texts.flat_map(|text| lazy_regex::regex!(r#"/[^:;,=\s'"]+"#).find_iter(text));
        let databases = (5432..5436).map(|port| format!("/tmp/.s.PGSQL.{port}")).chain(["/tmp/mysql.sock".to_owned()]);
        let named = mentioned.map(|path| path.as_str().to_owned()).chain(databases).map(PathBuf::from);
        let ruled = self
            .policy
            .paths
            .iter()
            .filter(|(_, access)| !matches!(access, Access::Hidden | Access::Sockets))
            .map(|(path, _)| path.clone());
        let needed =
            named.chain(ruled).chain(self.machine.home().map(Path::to_owned)).chain([self.machine.lyx.clone()]);
        let is_temporary = |folder: &Path| TEMPORARY_FOLDERS.iter().any(|it| folder == Path::new(it));
        let outermost =
            |path: PathBuf| Some(path.ancestors().find(|it| it.parent().is_some_and(is_temporary))?.to_owned());
        for entry in Vec::from_iter(needed.filter_map(outermost)) {
            // A file there that a command names is more likely one that it is about to write.
            let is_an_output = entry.is_file() && self.request.guest.is_a_command() && !fs::is_executable(&entry);
            if !self.policy.paths.contains_key(&entry) && !self.policy.lets_write(&entry) && !is_an_output {
                self.policy.set(&entry, Access::Read);
            }
        }
    }

    /// Landlock can keep a part of the cache from a program only by letting it make nothing new beside that part. So
    /// the program gets another folder for its cache, in which each entry of the real one is a link.
    fn make_room_for_new_caches(&mut self) -> Result<()> {
        let Some(cache) = caches::general(self.machine).and_then(|cache| cache.canonicalize().ok()) else {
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
