//! A policy as rules of Landlock, by which a Linux process gives up rights for itself and all that it starts.
//!
//! A rule can only allow, and holds for all below its folder. So a folder with a closed part gets no rule, and each of
//! its other entries gets one. What an older kernel cannot enforce is left out; `docs/safety.md` lists that.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access as _, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, NetPort, Ruleset, RulesetAttr,
    RulesetCreatedAttr, RulesetStatus, Scope, path_beneath_rules,
};
use sys::{Code, Error, Result, fs};

use crate::policy::{Access, Policy, Reach};

const NEWEST: ABI = ABI::V10;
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

pub(super) fn enforce(policy: &Policy) -> Result<()> {
    sys::process::keep_only_capabilities(&super::ROOTS_CAPABILITIES.map(|(_, number)| number));
    let root = Path::new("/");
    let is_read = |access: &Access| !matches!(access, Access::Hidden | Access::Replaced(_));
    let readable = largest_parts(policy, root, &is_read);
    let connectable = largest_parts(policy, root, &|access| is_read(access) && *access != Access::Sockets);
    let mut writable = Vec::from_iter(DEVICES.map(PathBuf::from));
    for (path, access) in &policy.paths {
        match access {
            Access::Write => {
                writable.extend(largest_parts(policy, path, &|it| {
                    matches!(it, Access::Write | Access::Opened | Access::ReadIfPossible)
                }));
            }
            Access::Opened => writable.push(path.clone()),
            _ => {}
        }
    }
    let holds_nothing_of_the_users = policy.rules_below(SHARED_MEMORY.as_ref()).next().is_none();
    writable.extend(holds_nothing_of_the_users.then(|| SHARED_MEMORY.into()));

    let mut ruleset = Ruleset::default()
        // Before version 2, no file could be moved from one folder to another.
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(ABI::V2))
        .map_err(unavailable)?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(NEWEST))
        .and_then(|ruleset| ruleset.scope(Scope::from_all(NEWEST)))
        .map_err(unavailable)?;
    if policy.reach != Reach::All {
        ruleset = ruleset.handle_access(AccessNet::ConnectTcp | AccessNet::ConnectSendUdp).map_err(unavailable)?;
    }
    let ports = match &policy.reach {
        Reach::Proxy { port, local_ports, .. } => [&[*port], &local_ports[..]].concat(),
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

/// The largest parts of `path` in which everything `is_allowed`.
fn largest_parts(policy: &Policy, path: &Path, is_allowed: &dyn Fn(&Access) -> bool) -> Vec<PathBuf> {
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
        .flat_map(|entry| largest_parts(policy, entry, is_allowed))
        .collect()
}

/// Fails if this kernel's Landlock cannot keep a program to `reach`.
pub(super) fn require_control_of(reach: &Reach) -> Result<()> {
    let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    if *reach == Reach::All || ruleset.handle_access(AccessNet::ConnectTcp).is_ok() {
        return Ok(());
    }
    Err(Error::new(Code::MissingProgram, "the network must be closed, and before Linux 6.7 Landlock cannot do that")
        .hint("install bubblewrap")
        .hint("or, to leave it open: lyx config confinement --set 'hosts=*' --set network=all"))
}

pub(super) fn can_close_sockets() -> bool {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(AccessFs::ResolveUnix).is_ok()
}

pub(super) fn can_keep_to_its_own_processes() -> bool {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement).scope(Scope::Signal).is_ok()
}

/// Keeps this process from signalling others, and from their abstract sockets, where the kernel can.
pub(super) fn keep_to_its_own_processes() -> Result<()> {
    if !can_keep_to_its_own_processes() {
        return Ok(());
    }
    let ruleset = Ruleset::default().scope(Scope::from_all(NEWEST)).and_then(Ruleset::create);
    ruleset.and_then(|ruleset| ruleset.restrict_self()).map(drop).map_err(unavailable)
}

fn unavailable(cause: impl Display) -> Error {
    Error::new(Code::MissingProgram, format!("this kernel has no Landlock of version 2 or later ({cause})"))
}
