//! The files that a confined command sees.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use environment::Environment;
use git::Git;
use sys::{Machine, Result, fs};

use super::Openings;

/// Where a confined command finds a home of its own.
pub(super) const HOME: &str = "/tmp/home";

/// Not the whole root, since a socket in `/run` or `/var` takes connections even where it is mounted read-only.
const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /nix/store /sys/devices/system/cpu";
/// Root owns these, and so could read them under any name.
const SECRETS: &str = "/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssh /etc/ssl/private";
/// What version managers and package caches keep in a home. None of it holds a login.
const TOOLS: &str = ".rustup .pyenv .nvm/versions .volta .asdf .rbenv .sdkman/candidates .local/lib .local/share/uv/python \
                     .local/share/mise .local/share/fnm .cache/node/corepack go/pkg/mod";
const CARGO: [&str; 4] = ["bin", "registry", "git", "config.toml"];
/// The variables that name a toolchain, or the certificates that a download needs.
const NAMED: &str = "RUSTUP_HOME GOROOT GOMODCACHE JAVA_HOME PYENV_ROOT VIRTUAL_ENV COREPACK_HOME VOLTA_HOME \
                     SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE PIP_CERT";

#[derive(Clone, Copy, PartialEq)]
enum Access {
    Read,
    Write,
    Hidden,
    /// An empty folder stands in its place.
    Empty,
}

pub(super) struct View {
    /// Sorted, so a folder is mounted before what lies in it.
    mounts: BTreeMap<PathBuf, Access>,
    /// The user's real one.
    home: Option<PathBuf>,
}

impl View {
    pub fn of(machine: &Machine, openings: &Openings, checkout: &Git) -> Result<Self> {
        let home = machine.home().map(Path::to_owned);
        let mut view = Self { mounts: BTreeMap::new(), home };
        let spares_the_home = |path: &PathBuf| !machine.home().unwrap_or(Path::new("/tmp")).starts_with(path);
        let usual = SYSTEM.split(' ').map(PathBuf::from).chain(Path::new("/etc/resolv.conf").canonicalize());
        for path in usual.chain(toolchains(machine).into_iter().filter(spares_the_home)) {
            if !view.shows(&path) {
                view.mount(path, Access::Read);
            }
        }
        SECRETS.split(' ').for_each(|path| view.mount(path.into(), Access::Hidden));
        let typed = |path: &String| match (path.strip_prefix('~'), machine.home()) {
            (Some(rest), Some(home)) => home.join(rest.trim_start_matches('/')),
            _ => PathBuf::from(path),
        };
        openings.read.iter().for_each(|path| view.mount(typed(path), Access::Read));
        openings.write.iter().for_each(|path| view.mount(typed(path), Access::Write));
        view.mount(checkout.folder().to_owned(), Access::Write);
        checkout.own_files()?.into_iter().for_each(|path| view.mount(path, Access::Read));
        // A runner that walks the checkout, as Node's does, fails on a link that leads nowhere.
        for target in ["_lyx", ".lyx"].into_iter().flat_map(|link| checkout.folder().join(link).canonicalize()) {
            if view.access_to(&target).is_none() {
                view.mount(target, Access::Empty);
            }
        }
        Ok(view)
    }

    /// This view, with the folders that `environment` leads to.
    pub fn with(mut self, environment: &Environment) -> Self {
        environment.borrowed().for_each(|folder| self.mount(folder.to_owned(), Access::Read));
        environment.written.iter().for_each(|folder| self.mount(folder.clone(), Access::Write));
        self
    }

    pub fn shows(&self, path: &Path) -> bool {
        matches!(self.access_to(path), Some(Access::Read | Access::Write))
    }

    pub fn lets_write(&self, path: &Path) -> bool {
        self.access_to(path) == Some(Access::Write)
    }

    /// Links what is shown of the real home into `home`, where programs will look for it.
    pub fn furnish(&self, home: &Path) -> Result<()> {
        for path in self.mounts.keys() {
            let below = self.home.as_ref().and_then(|real| path.strip_prefix(real).ok());
            let Some(link) = below.map(|below| home.join(below)) else { continue };
            // A check may have put a link of its own on the way, to have lyx write elsewhere.
            if !link.ancestors().take_while(|it| *it != home).any(Path::is_symlink) && !fs::occupied(&link) {
                fs::link(path, &link)?;
            }
        }
        Ok(())
    }

    pub fn arguments(&self, home: &Path) -> Vec<OsString> {
        let mut words: Vec<OsString> = Vec::new();
        let mut add = |flag: &str, paths: &[&Path]| words.extend([Path::new(flag)].iter().chain(paths).map(Into::into));
        for (flag, path) in [("--proc", "/proc"), ("--dev", "/dev"), ("--tmpfs", "/tmp"), ("--tmpfs", "/var/tmp")] {
            add(flag, &[path.as_ref()]);
        }
        add("--bind", &[home, HOME.as_ref()]);
        // The folders on the way to a mount look like the real ones, so a write to them must fail and not vanish.
        let in_scratch =
            |path: &&Path| ["/tmp", "/var/tmp", "/dev/shm"].map(|it| Some(Path::new(it))).contains(&path.parent());
        let ways = self.mounts.keys().filter_map(|path| path.ancestors().find(in_scratch));
        let ways: BTreeSet<&Path> = ways.filter(|way| self.access_to(way).is_none()).collect();
        ways.iter().for_each(|way| add("--tmpfs", &[way]));
        for (path, access) in &self.mounts {
            match access {
                Access::Read => add("--ro-bind", &[path, path]),
                Access::Write => add("--bind", &[path, path]),
                Access::Empty => add("--dir", &[path]),
                Access::Hidden if path.is_dir() => add("--tmpfs", &[path]),
                Access::Hidden => add("--ro-bind", &["/dev/null".as_ref(), path]),
            }
        }
        ways.into_iter().chain([Path::new("/")]).for_each(|way| add("--remount-ro", &[way]));
        words
    }

    fn mount(&mut self, path: PathBuf, access: Access) {
        if path.is_absolute() && path.exists() {
            self.mounts.insert(path.components().collect(), access);
        }
    }

    fn access_to(&self, path: &Path) -> Option<Access> {
        path.ancestors().find_map(|folder| self.mounts.get(folder)).copied()
    }
}

/// Sorted, so that a folder stands for all that lies in it.
fn toolchains(machine: &Machine) -> BTreeSet<PathBuf> {
    let in_home = |name: &str| machine.home().map(|home| home.join(name));
    let cargo = machine.variable("CARGO_HOME").map(PathBuf::from).or(in_home(".cargo"));
    let mut found: BTreeSet<PathBuf> = TOOLS.split_whitespace().filter_map(in_home).collect();
    found.extend(cargo.iter().flat_map(|cargo| CARGO.map(|name| cargo.join(name))));
    found.extend(NAMED.split_whitespace().filter_map(|name| machine.variable(name)).map(PathBuf::from));
    for folder in machine.program_folders() {
        match folder.parent().filter(|_| folder.ends_with("bin")) {
            Some(prefix) if ["pyvenv.cfg", "conda-meta"].iter().any(|name| prefix.join(name).exists()) => {
                found.insert(prefix.to_owned());
            }
            prefix => found.extend(prefix.iter().flat_map(|prefix| ["lib", "libexec"].map(|name| prefix.join(name)))),
        }
        found.insert(folder);
    }
    found
}
