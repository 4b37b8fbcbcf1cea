//! A policy as arguments of bubblewrap, which gives a program a view of the files that is its own.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use sys::{Machine, fs};

use super::ROOTS_CAPABILITIES;
use crate::policy::{Access, Policy, Reach, View};
use crate::standard::TEMPORARY_FOLDERS;
use crate::strict::HOME;

/// Inside, the user is `nobody`, since programs such as PostgreSQL refuse to run as root.
const STRICT: &str =
    "--unshare-all --unshare-user --uid 65534 --gid 65534 --cap-drop ALL --die-with-parent --new-session";
/// The devices that tests compute with, by the start of their names.
const DEVICES: [&str; 5] = ["dri", "fuse", "kfd", "kvm", "nvidia"];
/// Bubblewrap stays as the program's parent, and would end at these signals before the program has had its say.
const IGNORING_SIGNALS: &str = r#"trap "" INT QUIT TERM; exec "$@""#;

#[derive(Default)]
struct Words(Vec<OsString>);

impl Words {
    fn add(&mut self, flags: &str) {
        self.0.extend(flags.split(' ').map(OsString::from));
    }

    fn add_with<const N: usize>(&mut self, flag: &str, paths: [&Path; N]) {
        self.0.extend([OsStr::new(flag)].into_iter().chain(paths.map(Path::as_os_str)).map(OsString::from));
    }
}

pub(super) fn words(program: &Path, policy: &Policy, workdir: &Path) -> Vec<OsString> {
    let mut words = Words::default();
    let mut closed = Vec::new();
    match &policy.view {
        View::Machine { temporary } => {
            words.0.extend(["/bin/sh", "-c", IGNORING_SIGNALS, "sandbox"].map(OsString::from));
            words.0.push(program.into());
            show_the_machine(&mut words, policy, temporary);
        }
        View::Nothing { home } => {
            words.0.push(program.into());
            closed.extend(show_nothing(&mut words, policy, home));
        }
    }
    for (path, access) in &policy.paths {
        match access {
            Access::Write | Access::Opened => words.add_with("--bind-try", [path, path]),
            Access::Read | Access::ReadIfPossible => words.add_with("--ro-bind-try", [path, path]),
            Access::Empty => words.add_with("--dir", [path]),
            Access::Hidden | Access::Sockets | Access::Replaced(_) if !is_in_view(policy, path) => {}
            Access::Replaced(other) => words.add_with("--ro-bind", [other, path]),
            Access::Hidden | Access::Sockets if path.is_dir() => {
                words.add_with("--tmpfs", [path]);
                closed.push(path);
            }
            Access::Hidden | Access::Sockets => words.add_with("--ro-bind", ["/dev/null".as_ref(), path]),
        }
    }
    closed.into_iter().for_each(|folder| words.add_with("--remount-ro", [folder]));
    words.add_with("--chdir", [workdir]);
    words.add("--");
    words.0
}

fn show_the_machine(words: &mut Words, policy: &Policy, temporary: &Path) {
    words.add("--ro-bind / / --dev /dev --proc /proc");
    if policy.reach != Reach::All {
        words.add("--unshare-net");
    }
    // Clients tell their sessions and locks apart by process ids, so those stay the machine's where that is safe.
    #[cfg(target_os = "linux")]
    if !super::landlock::can_keep_to_its_own_processes() {
        words.add("--unshare-pid");
    }
    if Machine::user_id() == 0 {
        words.add("--cap-drop ALL");
        ROOTS_CAPABILITIES.iter().for_each(|(name, _)| words.add(&format!("--cap-add CAP_{name}")));
    }
    let devices = fs::entries(Path::new("/dev")).unwrap_or_default();
    for device in devices.iter().filter(|device| DEVICES.iter().any(|name| fs::name_of(device).starts_with(name))) {
        words.add_with("--dev-bind-try", [device, device]);
    }
    for (own, usual) in [("tmp", "/tmp"), ("var-tmp", "/var/tmp")] {
        if let Ok(usual) = Path::new(usual).canonicalize() {
            words.add_with("--bind", [&temporary.join(own), &usual]);
        }
    }
}

/// Gives the folders that are to be read-only once all is mounted.
fn show_nothing<'a>(words: &mut Words, policy: &'a Policy, home: &Path) -> Vec<&'a Path> {
    words.add(STRICT);
    if policy.reach == Reach::All {
        words.add("--share-net");
    }
    words.add("--proc /proc --dev /dev --tmpfs /tmp --tmpfs /var/tmp");
    words.add_with("--bind", [home, HOME.as_ref()]);
    // The folders on the way to a mount look like the real ones, so a write to them must fail and not vanish.
    let ways = policy.paths.keys().filter_map(|path| path.ancestors().find(|it| it.parent().is_some_and(is_temporary)));
    let ways = BTreeSet::from_iter(ways.filter(|way| !way.ancestors().any(|it| policy.paths.contains_key(it))));
    ways.iter().for_each(|way| words.add_with("--tmpfs", [way]));
    ways.into_iter().chain([Path::new("/")]).collect()
}

/// Whether the program would find the real `path` if that had no rule of its own.
fn is_in_view(policy: &Policy, path: &Path) -> bool {
    let is_ruled = |folder: &&Path| policy.paths.contains_key(*folder);
    match path.ancestors().skip(1).find(|folder| is_ruled(folder) || is_temporary(folder)) {
        Some(folder) => is_ruled(&folder) && policy.shows(folder),
        None => *policy.access_around(path) == Access::Read,
    }
}

fn is_temporary(folder: &Path) -> bool {
    TEMPORARY_FOLDERS.iter().any(|it| folder == Path::new(it))
}
