//! Deciding, by a policy, what becomes of each system call that the supervisor intercepts.

use std::collections::BTreeSet;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sys::fs;
use sys::seccomp::CallAnswer;

use super::calls::{CallFamily, CallRequest, ChangedPath, PathEffect};
use crate::policy::{PathAccess, SandboxPolicy};

/// What the supervisor refuses a program, and which files it shows in place of others.
pub(in crate::sandbox) struct SupervisorRules {
    /// The names of the abstract sockets that existed before the program, and so are not its own.
    others_abstract_sockets: BTreeSet<String>,
    /// The threads whose latest socket is a Unix one. Of a thread that hides its memory, only that can be known.
    threads_with_a_unix_socket: BTreeSet<u32>,
    /// `None` if the sandbox enforces all that the policy says of paths.
    paths: Option<PathRules>,
}

/// The part of the [`SupervisorRules`] that is about files.
struct PathRules {
    policy: SandboxPolicy,
    /// The folders and files at or below which a socket may be connected to.
    connectable: BTreeSet<PathBuf>,
    /// Each file that the program must not read, with the one that it reads in its place.
    replacements: Vec<(PathBuf, PathBuf)>,
}

impl SupervisorRules {
    /// Returns the rules that close the abstract sockets of other programs, and nothing else.
    pub fn for_abstract_sockets() -> Self {
        let listing = fs::read_text_to_scan(Path::new("/proc/net/unix")).unwrap_or_default();
        let names = listing.lines().filter_map(|line| line.split_once(" @")).map(|(_, name)| format!("@{name}"));
        Self { others_abstract_sockets: names.collect(), threads_with_a_unix_socket: BTreeSet::new(), paths: None }
    }

    /// Returns the rules for all of `policy` that Landlock leaves open on some kernel.
    pub fn beside_landlock(policy: &SandboxPolicy, connectable: &[PathBuf]) -> Self {
        let replacements = policy.paths.iter().filter_map(|(file, access)| match access {
            PathAccess::Replaced(other) | PathAccess::ReplacedIfPossible(other) => Some((file.clone(), other.clone())),
            _ => None,
        });
        let paths = PathRules {
            policy: policy.clone(),
            connectable: connectable.iter().cloned().collect(),
            replacements: replacements.collect(),
        };
        Self { paths: Some(paths), ..Self::for_abstract_sockets() }
    }

    /// Returns the calls that must be intercepted. Each costs some microseconds, so the frequent ones are intercepted
    /// only if a rule needs them.
    pub(super) fn intercepted(&self) -> Vec<CallFamily> {
        let Some(paths) = &self.paths else { return vec![CallFamily::Connecting] };
        let guards_writes = paths.policy.paths.values().any(|access| *access == PathAccess::ReadAmongWritable);
        let writing = guards_writes.then_some(CallFamily::Writing);
        let reading = (!paths.replacements.is_empty()).then_some(CallFamily::Reading);
        [CallFamily::Connecting, CallFamily::Permissions].into_iter().chain(writing).chain(reading).collect()
    }

    pub(super) fn answer(&mut self, request: &CallRequest) -> CallAnswer {
        let is_refused = match (request, &self.paths) {
            (CallRequest::ConnectToAbstract(name), _) => self.others_abstract_sockets.contains(name),
            (CallRequest::Other, _) | (_, None) => false,
            (CallRequest::MakeSocket { thread, is_unix }, Some(_)) => {
                let threads = &mut self.threads_with_a_unix_socket;
                if *is_unix {
                    threads.insert(*thread)
                } else {
                    threads.remove(thread)
                };
                false
            }
            (CallRequest::ConnectToUnknown { thread }, Some(_)) => self.threads_with_a_unix_socket.contains(thread),
            (CallRequest::ConnectToFile(socket), Some(paths)) => paths.closes_socket(socket),
            (CallRequest::Write(changed), Some(paths)) => changed.iter().any(|it| paths.refuses_write(it)),
            (CallRequest::ChangePermissions(changed), Some(paths)) => paths.refuses_permissions(changed),
            (CallRequest::Read { file, closes_on_exec }, Some(paths)) => match paths.replacement_of(file) {
                Some(other) => {
                    let opened = |file| CallAnswer::Open { file, closes_on_exec: *closes_on_exec };
                    return File::open(other).map_or(CallAnswer::Refuse, opened);
                }
                None => false,
            },
        };
        if is_refused { CallAnswer::Refuse } else { CallAnswer::Proceed }
    }
}

impl PathRules {
    fn closes_socket(&self, socket: &Path) -> bool {
        socket.canonicalize().is_ok_and(|real| !real.ancestors().any(|it| self.connectable.contains(it)))
    }

    /// Landlock itself refuses a write anywhere else.
    fn refuses_write(&self, changed: &ChangedPath) -> bool {
        let is_guarded = |real: PathBuf| {
            let mut rules = real.ancestors().filter_map(|it| self.policy.paths.get(it));
            let nearest = rules.find(|access| !matches!(access, PathAccess::ReplacedIfPossible(_)));
            nearest == Some(&PathAccess::ReadAmongWritable)
        };
        real_path_of(changed).is_some_and(is_guarded)
    }

    fn refuses_permissions(&self, changed: &ChangedPath) -> bool {
        let is_closed = |real: PathBuf| fs::occupied(&real) && !self.policy.lets_write(&real);
        real_path_of(changed).is_some_and(is_closed)
    }

    /// Returns the file that the program reads in place of `file`, if there is one.
    fn replacement_of(&self, file: &Path) -> Option<&Path> {
        let identity = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
        let wanted = identity(file)?;
        // Git makes a new file each time that it changes a config, so an identity cannot be remembered.
        let replaced = self.replacements.iter().find(|(replaced, _)| identity(replaced) == Some(wanted));
        replaced.map(|(_, other)| other.as_path())
    }
}

/// Returns the path without links that a call would change. Returns `None` if the call is left to the kernel: it will
/// fail anyway, with an error that the caller may expect; or it is about a device, such as a terminal or /dev/stdout.
fn real_path_of(ChangedPath { path, effect }: &ChangedPath) -> Option<PathBuf> {
    let is_a_device = path.starts_with("/dev") && !path.starts_with("/dev/shm");
    if is_a_device || (*effect == PathEffect::Create && fs::occupied(path)) {
        return None;
    }
    let of_the_name = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    let of_the_target = || path.canonicalize().ok();
    let real = match effect {
        PathEffect::ChangeTarget => of_the_target().or_else(of_the_name),
        PathEffect::Create | PathEffect::ChangeName => of_the_name().or_else(of_the_target),
    };
    // A name in /proc stands for a descriptor that the caller has opened already.
    real.filter(|real| !real.starts_with("/proc"))
}
