//! The narrow policy for checks and set-up commands under `auto` and `required`. They see only the system's programs,
//! their toolchains and their checkout, and get a home folder of their own.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sys::{EnvChanges, Machine, Result, fs};

use crate::policy::{DefaultView, PathAccess, STRICT_HOME, SandboxPolicy};
use crate::program_kind::matches_variable;
use crate::settings::expand_tilde;
use crate::{ConfinementRequest, SandboxOpenings, credentials};

/// The system folders that are readable. The whole root is not, since a socket in `/run` or `/var` takes connections
/// even where it is mounted read-only.
const SYSTEM_FOLDERS: &str = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /nix/store /sys/devices/system/cpu";
/// The folders that version managers and package caches keep in a home folder. None of them holds a login.
const TOOLCHAIN_FOLDERS: &str = ".rustup .pyenv .nvm/versions .volta .asdf .rbenv .sdkman/candidates .local/lib .local/share/uv/python \
                     .local/share/mise .local/share/fnm .cache/node/corepack go/pkg/mod";
/// The entries of cargo's home that are readable.
const CARGO: [&str; 4] = ["bin", "registry", "git", "config.toml"];
/// The variables that name a toolchain, or the certificates that a download needs.
const TOOLCHAIN_VARIABLES: &str = "RUSTUP_HOME GOROOT GOMODCACHE JAVA_HOME PYENV_ROOT VIRTUAL_ENV COREPACK_HOME VOLTA_HOME \
                     SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE PIP_CERT";
/// The variables that the command keeps. A name that ends in `_` stands for all that start with it.
const KEPT: &str = "PATH LANG LANGUAGE LC_ TZ TERM CI NO_COLOR CARGO_HOME RUSTUP_HOME RUSTUP_TOOLCHAIN GOROOT GOMODCACHE \
                    JAVA_HOME PYENV_ROOT PYENV_VERSION VIRTUAL_ENV NVM_DIR PNPM_HOME COREPACK_HOME VOLTA_HOME";
/// The variables that the command also keeps if it has the network.
const KEPT_ONLINE: &str = "HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy SSL_CERT_FILE SSL_CERT_DIR \
                           NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE PIP_CERT";
/// The variables that the command also keeps if lyx has pointed them at the worktree.
const KEPT_IF_REDIRECTED: [&str; 2] = ["NODE_PATH", "PYTHONPATH"];

/// Returns the strict policy for a command. `own_git` are the folders that its git writes.
pub(crate) fn policy(
    machine: &Machine,
    openings: &SandboxOpenings,
    request: &ConfinementRequest<'_>,
    own_git: &[PathBuf],
) -> Result<SandboxPolicy> {
    let mut policy = SandboxPolicy::new(DefaultView::Nothing { home: request.home.to_owned() });
    let spares_the_home = |path: &PathBuf| !machine.home().unwrap_or(Path::new("/tmp")).starts_with(path);
    let usual = SYSTEM_FOLDERS.split(' ').map(PathBuf::from).chain(Path::new("/etc/resolv.conf").canonicalize());
    for path in usual.chain(toolchains(machine).into_iter().filter(spares_the_home)) {
        if !policy.shows(&path) {
            policy.set(&path, PathAccess::Read);
        }
    }
    for path in credentials::SYSTEM_FILES.split(' ').chain(["/etc/ssh"]) {
        policy.set(path.as_ref(), PathAccess::Hidden);
    }
    openings.read.iter().for_each(|path| policy.set(&expand_tilde(machine, path), PathAccess::Read));
    openings.write.iter().for_each(|path| policy.set(&expand_tilde(machine, path), PathAccess::Write));
    let top = request.checkout.folder();
    policy.set(top, PathAccess::Write);
    for path in request.checkout.git_folders()?.iter().chain(request.read).chain([&top.join(".git")]) {
        policy.set(path, PathAccess::Read);
    }
    own_git.iter().chain(request.write).for_each(|path| policy.set(path, PathAccess::Write));
    // A runner that walks the checkout, as Node's does, fails on a link that leads nowhere.
    for target in ["_lyx", ".lyx"].into_iter().flat_map(|link| top.join(link).canonicalize()) {
        if !policy.shows(&target) {
            policy.set(&target, PathAccess::Empty);
        }
    }
    Ok(policy)
}

/// Returns the changes that leave a strictly confined command only the variables that it may keep.
pub(crate) fn variables(
    machine: &Machine,
    openings: &SandboxOpenings,
    request: &ConfinementRequest<'_>,
    is_online: bool,
) -> EnvChanges {
    let mut variables = request.variables.clone();
    for (name, value) in request.variables.all(machine) {
        let is_redirected = machine.variable(&name) != Some(&value);
        let is_kept = matches_variable(&name, KEPT.split_whitespace())
            || (is_online && matches_variable(&name, KEPT_ONLINE.split_whitespace()))
            || openings.opens_variable(&name)
            || (is_redirected && (KEPT_IF_REDIRECTED.contains(&name.as_str()) || !machine.has_variable(&name)));
        if is_kept { variables.set(&name, value) } else { variables.unset(&name) }
    }
    for (name, value) in [("HOME", STRICT_HOME), ("USER", "nobody"), ("LOGNAME", "nobody")] {
        variables.set(name, value);
    }
    if !is_online {
        variables.set("CARGO_NET_OFFLINE", "true");
    }
    variables
}

/// Creates the command's `home`, with links to what `policy` shows of the user's home, where programs will look for it.
pub(crate) fn prepare_home(machine: &Machine, policy: &SandboxPolicy, home: &Path) -> Result<()> {
    fs::make_folder(home)?;
    for path in policy.paths.keys() {
        let below = machine.home().and_then(|real| path.strip_prefix(real).ok());
        let Some(link) = below.map(|below| home.join(below)) else { continue };
        // A check may have put a link of its own on the way, to have lyx write elsewhere.
        if !link.ancestors().take_while(|it| *it != home).any(Path::is_symlink) && !fs::occupied(&link) {
            fs::link(path, &link)?;
        }
    }
    Ok(())
}

/// Returns the paths of the user's toolchains. They are sorted, so a folder comes before what lies in it, and its rule
/// makes theirs unnecessary.
fn toolchains(machine: &Machine) -> BTreeSet<PathBuf> {
    let in_home = |name: &str| machine.home().map(|home| home.join(name));
    let cargo = machine.variable("CARGO_HOME").map(PathBuf::from).or(in_home(".cargo"));
    let mut found: BTreeSet<PathBuf> = TOOLCHAIN_FOLDERS.split_whitespace().filter_map(in_home).collect();
    found.extend(cargo.iter().flat_map(|cargo| CARGO.map(|name| cargo.join(name))));
    found.extend(TOOLCHAIN_VARIABLES.split_whitespace().filter_map(|name| machine.variable(name)).map(PathBuf::from));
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
