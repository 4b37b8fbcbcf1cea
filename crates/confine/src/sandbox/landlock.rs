//! Translating a policy into rules for Landlock, by which a Linux process gives up rights for itself and its
//! descendants.
//!
//! A rule can only allow, and holds for all below its folder. So a folder with a closed part gets no rule, and each of
//! its other entries gets one. The `supervisor` enforces most of what Landlock cannot, and `docs/safety.md` lists
//! the rest.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use landlock::{
    ABI, Access as _, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, NetPort, Ruleset, RulesetAttr,
    RulesetCreatedAttr, RulesetStatus, Scope, path_beneath_rules,
};
use sys::{Error, ErrorCode, Result, fs};

use super::supervisor::{self, SupervisorRules};
use crate::policy::{NetworkAccess, PathAccess, SandboxPolicy};

/// The newest version of Landlock's interface that lyx uses.
const NEWEST: ABI = ABI::V10;
/// The devices that every program may write.
const DEVICES: [&str; 12] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
    "/dev/ptmx",
    "/dev/pts",
    "/dev/dri",
    "/dev/fuse",
    "/dev/kfd",
    "/dev/kvm",
];
/// Semaphores and shared memory are files in this folder.
const SHARED_MEMORY: &str = "/dev/shm";

/// Runs `program` under `policy`. Returns what [`supervisor::run`] returns.
pub(super) fn run(policy: &SandboxPolicy, program: &mut Command) -> Result<io::Result<i32>> {
    // A rule for one of these would split the folder around it, and no file that is new there could be read.
    let mut own_part = policy.clone();
    own_part.paths.retain(|_, access| !matches!(access, PathAccess::ReplacedIfPossible(_)));
    let is_connectable = |access: &PathAccess| is_readable(access) && *access != PathAccess::Sockets;
    let connectable = largest_allowed_subtrees(&own_part, Path::new("/"), &is_connectable);

    let mut supervisors_part = policy.clone();
    shared_memory(policy).into_iter().for_each(|folder| supervisors_part.set(&folder, PathAccess::Write));
    let rules = SupervisorRules::beside_landlock(&supervisors_part, &connectable);
    supervisor::run(rules, || enforce(&own_part, &connectable), program)
}

fn is_readable(access: &PathAccess) -> bool {
    !matches!(access, PathAccess::Hidden | PathAccess::Replaced(_))
}

/// Returns the folder of shared memory, if it holds nothing of the user's and so may be written.
fn shared_memory(policy: &SandboxPolicy) -> Option<PathBuf> {
    policy.rules_below(SHARED_MEMORY.as_ref()).next().is_none().then(|| SHARED_MEMORY.into())
}

/// Restricts this thread, and all that it starts, to `policy`, and to the sockets at or below `connectable`.
fn enforce(policy: &SandboxPolicy, connectable: &[PathBuf]) -> Result<()> {
    sys::process::keep_only_capabilities(&super::ROOTS_CAPABILITIES.map(|(_, number)| number));
    let root = Path::new("/");
    let readable = largest_allowed_subtrees(policy, root, &is_readable);
    let mut writable = Vec::from_iter(DEVICES.map(PathBuf::from));
    for (path, access) in &policy.paths {
        match access {
            PathAccess::Write => {
                writable.extend(largest_allowed_subtrees(policy, path, &|it| {
                    matches!(
                        it,
                        PathAccess::Write
                            | PathAccess::Opened
                            | PathAccess::ReadIfPossible
                            | PathAccess::ReadAmongWritable
                    )
                }));
            }
            PathAccess::Opened => writable.push(path.clone()),
            _ => {}
        }
    }
    writable.extend(shared_memory(policy));

    let mut ruleset = Ruleset::default()
        // Before version 2, no file could be moved from one folder to another.
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(ABI::V2))
        .map_err(unavailable)?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(NEWEST))
        .and_then(|ruleset| ruleset.scope(Scope::from_all(NEWEST)))
        .map_err(unavailable)?;
    if policy.reach != NetworkAccess::All {
        ruleset = ruleset.handle_access(AccessNet::ConnectTcp | AccessNet::ConnectSendUdp).map_err(unavailable)?;
    }
    let ports = match &policy.reach {
        NetworkAccess::Proxy { port, local_ports, .. } => [&[*port], &local_ports[..]].concat(),
        _ => Vec::new(),
    };
    let ports =
        ports.into_iter().map(|port| Ok::<_, landlock::RulesetError>(NetPort::new(port, AccessNet::ConnectTcp)));
    let status = ruleset
        .create()
        .and_then(|rules| rules.add_rules(path_beneath_rules([root], BitFlags::from(AccessFs::ReadDir))))
        .and_then(|rules| rules.add_rules(path_beneath_rules(readable, AccessFs::from_read(NEWEST))))
        .and_then(|rules| rules.add_rules(path_beneath_rules(connectable, BitFlags::from(AccessFs::ResolveUnix))))
        .and_then(|rules| {
            rules.add_rules(path_beneath_rules(writable, AccessFs::from_write(NEWEST) & !AccessFs::ResolveUnix))
        })
        .and_then(|rules| rules.add_rules(ports))
        .and_then(|rules| rules.restrict_self())
        .map_err(unavailable)?;
    if status.ruleset == RulesetStatus::NotEnforced { Err(unavailable("it is switched off")) } else { Ok(()) }
}

/// Returns the largest subtrees of `path` in which `is_allowed` accepts the access to everything.
fn largest_allowed_subtrees(
    policy: &SandboxPolicy,
    path: &Path,
    is_allowed: &dyn Fn(&PathAccess) -> bool,
) -> Vec<PathBuf> {
    let is_open = is_allowed(policy.access_to(path));
    if policy.rules_below(path).all(|(_, access)| is_allowed(access) == is_open) {
        return Vec::from_iter(is_open.then(|| path.to_owned()));
    }
    let mut entries = fs::entries(path).unwrap_or_default();
    if entries.is_empty() {
        // A folder that cannot be listed may still be passed through.
        let on_the_way =
            policy.rules_below(path).filter_map(|(rule, _)| rule.ancestors().find(|it| it.parent() == Some(path)));
        entries.extend(on_the_way.map(Path::to_owned));
    }
    // A rule for a link would open what it leads to.
    entries
        .iter()
        .filter(|entry| !entry.is_symlink())
        .flat_map(|entry| largest_allowed_subtrees(policy, entry, is_allowed))
        .collect()
}

/// Fails if this kernel's Landlock cannot restrict a program's network as `reach` says.
pub(super) fn require_network_control(reach: &NetworkAccess) -> Result<()> {
    let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    if *reach == NetworkAccess::All || ruleset.handle_access(AccessNet::ConnectTcp).is_ok() {
        return Ok(());
    }
    Err(Error::new(
        ErrorCode::MissingProgram,
        "the network must be closed, and before Linux 6.7 Landlock cannot do that",
    )
    .hint("install bubblewrap")
    .hint("or, to leave it open: lyx config confinement --set 'hosts=*' --set network=all"))
}

/// Whether this kernel's Landlock can keep a program from signalling processes outside its sandbox.
pub(super) fn can_isolate_processes() -> bool {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement).scope(Scope::Signal).is_ok()
}

/// Keeps this process from signalling processes outside its sandbox, and from their abstract sockets.
pub(super) fn isolate_processes() -> Result<()> {
    let ruleset = Ruleset::default().scope(Scope::from_all(NEWEST)).and_then(Ruleset::create);
    ruleset.and_then(|ruleset| ruleset.restrict_self()).map(drop).map_err(unavailable)
}

fn unavailable(cause: impl Display) -> Error {
    Error::new(ErrorCode::MissingProgram, format!("this kernel has no Landlock of version 2 or later ({cause})"))
}
