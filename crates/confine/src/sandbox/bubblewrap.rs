//! Translating a policy into arguments for bubblewrap, which gives a program its own view of the file system.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use sys::{Machine, fs};

use super::ROOTS_CAPABILITIES;
use crate::policy::{DefaultView, NetworkAccess, PathAccess, STRICT_HOME, SandboxPolicy, TEMPORARY_FOLDERS};

/// The flags for the strict policy. Inside, the user is `nobody`, since programs such as PostgreSQL refuse to run as
/// root.
const STRICT: &str =
    "--unshare-all --unshare-user --uid 65534 --gid 65534 --cap-drop ALL --die-with-parent --new-session";
/// The devices that tests may need, such as GPUs, by the start of their names in `/dev`.
const DEVICES: [&str; 5] = ["dri", "fuse", "kfd", "kvm", "nvidia"];
/// A shell script that starts bubblewrap with some signals ignored. Bubblewrap stays as the program's parent, and would
/// otherwise end at these signals before the program could handle them.
const IGNORING_SIGNALS: &str = r#"trap "" INT QUIT TERM; exec "$@""#;

/// The command line of bubblewrap, as it is being built.
#[derive(Default)]
struct BubblewrapArgv(Vec<OsString>);

impl BubblewrapArgv {
    fn add(&mut self, flags: &str) {
        self.0.extend(flags.split(' ').map(OsString::from));
    }

    fn add_with<const N: usize>(&mut self, flag: &str, paths: [&Path; N]) {
        self.0.extend([OsStr::new(flag)].into_iter().chain(paths.map(Path::as_os_str)).map(OsString::from));
    }
}

/// Returns the start of a command line that runs a program in `workdir` under `policy`. `program` is the path of
/// `bwrap`.
pub(super) fn argv(program: &Path, policy: &SandboxPolicy, workdir: &Path) -> Vec<OsString> {
    let policy = &with_links_followed(policy);
    let mut argv = BubblewrapArgv::default();
    let mut closed = Vec::new();
    match &policy.view {
        DefaultView::Machine { temporary } => {
            argv.0.extend(["/bin/sh", "-c", IGNORING_SIGNALS, "sandbox"].map(OsString::from));
            argv.0.push(program.into());
            show_the_machine(&mut argv, policy, temporary);
        }
        DefaultView::Nothing { home } => {
            argv.0.push(program.into());
            closed.extend(show_nothing(&mut argv, policy, home));
        }
    }
    for (path, access) in &policy.paths {
        match access {
            PathAccess::Write | PathAccess::Opened => argv.add_with("--bind-try", [path, path]),
            PathAccess::Read | PathAccess::ReadIfPossible | PathAccess::ReadAmongWritable => {
                argv.add_with("--ro-bind-try", [path, path])
            }
            PathAccess::Empty => argv.add_with("--dir", [path]),
            PathAccess::Hidden | PathAccess::Sockets | PathAccess::Replaced(_) | PathAccess::ReplacedIfPossible(_)
                if !is_in_view(policy, path) => {}
            PathAccess::Replaced(other) | PathAccess::ReplacedIfPossible(other) => {
                argv.add_with("--ro-bind", [other, path])
            }
            PathAccess::Hidden | PathAccess::Sockets if path.is_dir() => {
                argv.add_with("--tmpfs", [path]);
                closed.push(path);
            }
            PathAccess::Hidden | PathAccess::Sockets => argv.add_with("--ro-bind", ["/dev/null".as_ref(), path]),
        }
    }
    closed.into_iter().for_each(|folder| argv.add_with("--remount-ro", [folder]));
    argv.add_with("--chdir", [workdir]);
    argv.add("--");
    argv.0
}

/// Returns `policy` with each rule moved to its real path, if the program would meet a link on the way to it.
/// Bubblewrap refuses to mount on a link. A link that is out of view is no obstacle: the mount takes its place.
fn with_links_followed(policy: &SandboxPolicy) -> SandboxPolicy {
    let mut followed = policy.clone();
    let is_behind_a_link = |path: &Path| path.ancestors().any(|it| it.is_symlink() && is_in_view(policy, it));
    for (path, access) in policy.paths.iter().filter(|(path, _)| is_behind_a_link(path)) {
        followed.paths.remove(path);
        let Ok(real) = path.canonicalize() else { continue };
        if *access == PathAccess::Hidden || !followed.paths.contains_key(&real) {
            followed.paths.insert(real, access.clone());
        }
    }
    followed
}

/// Adds the arguments for [`DefaultView::Machine`]: a read-only root, with the program's own temporary folders.
fn show_the_machine(argv: &mut BubblewrapArgv, policy: &SandboxPolicy, temporary: &Path) {
    argv.add("--ro-bind / / --dev /dev --proc /proc");
    if policy.reach != NetworkAccess::All {
        argv.add("--unshare-net");
    }
    // Clients tell their sessions and locks apart by process ids, so those stay the machine's where that is safe.
    #[cfg(target_os = "linux")]
    if !super::landlock::can_isolate_processes() {
        argv.add("--unshare-pid");
    }
    if Machine::user_id() == 0 {
        argv.add("--cap-drop ALL");
        ROOTS_CAPABILITIES.iter().for_each(|(name, _)| argv.add(&format!("--cap-add CAP_{name}")));
    }
    let devices = fs::entries(Path::new("/dev")).unwrap_or_default();
    for device in devices.iter().filter(|device| DEVICES.iter().any(|name| fs::name_of(device).starts_with(name))) {
        argv.add_with("--dev-bind-try", [device, device]);
    }
    for (own, usual) in [("tmp", "/tmp"), ("var-tmp", "/var/tmp")] {
        if let Ok(usual) = Path::new(usual).canonicalize() {
            argv.add_with("--bind", [&temporary.join(own), &usual]);
        }
    }
}

/// Adds the arguments for [`DefaultView::Nothing`]. Returns the folders to make read-only once all is mounted.
fn show_nothing<'a>(argv: &mut BubblewrapArgv, policy: &'a SandboxPolicy, home: &Path) -> Vec<&'a Path> {
    argv.add(STRICT);
    if policy.reach == NetworkAccess::All {
        argv.add("--share-net");
    }
    argv.add("--proc /proc --dev /dev --tmpfs /tmp --tmpfs /var/tmp");
    argv.add_with("--bind", [home, STRICT_HOME.as_ref()]);
    // The folders on the way to a mount look like the real ones, so a write to them must fail and not vanish.
    let ways = policy.paths.keys().filter_map(|path| path.ancestors().find(|it| it.parent().is_some_and(is_temporary)));
    let ways = BTreeSet::from_iter(ways.filter(|way| !way.ancestors().any(|it| policy.paths.contains_key(it))));
    ways.iter().for_each(|way| argv.add_with("--tmpfs", [way]));
    ways.into_iter().chain([Path::new("/")]).collect()
}

/// Whether the program would find the real `path` if that had no rule of its own.
fn is_in_view(policy: &SandboxPolicy, path: &Path) -> bool {
    let is_ruled = |folder: &&Path| policy.paths.contains_key(*folder);
    match path.ancestors().skip(1).find(|folder| is_ruled(folder) || is_temporary(folder)) {
        Some(folder) => is_ruled(&folder) && policy.shows(folder),
        None => *policy.access_around(path) == PathAccess::Read,
    }
}

fn is_temporary(folder: &Path) -> bool {
    TEMPORARY_FOLDERS.iter().any(|it| folder == Path::new(it))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_mounted_on_a_link_that_the_program_would_see() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        for name in ["opened", "toolchain/bin", "secret", "other"] {
            fs::make_folder(&top.join(name)).unwrap();
        }
        for (target, link) in [("toolchain", "opened/toolchain"), ("secret", "opened/secret"), ("other", "unseen")] {
            fs::link(&top.join(target), &top.join(link)).unwrap();
        }
        let policy_of = |rules: [(&str, PathAccess); 5]| {
            let mut policy = SandboxPolicy::new(DefaultView::Nothing { home: top.join("home") });
            rules.into_iter().for_each(|(name, access)| policy.set(&top.join(name), access));
            policy
        };
        let given = policy_of([
            ("opened", PathAccess::Write),
            ("opened/toolchain", PathAccess::Read),
            ("opened/toolchain/bin", PathAccess::Write),
            ("opened/secret", PathAccess::Hidden),
            ("unseen", PathAccess::Read),
        ]);
        let expected = policy_of([
            ("opened", PathAccess::Write),
            ("toolchain", PathAccess::Read),
            ("toolchain/bin", PathAccess::Write),
            ("secret", PathAccess::Hidden),
            ("unseen", PathAccess::Read),
        ]);
        assert_eq!(with_links_followed(&given).paths, expected.paths);
    }
}
