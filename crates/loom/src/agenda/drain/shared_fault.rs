//! A fault that one task has met, and that others would meet too, such as a base whose tests fail.

use fabric::Slug;

use crate::Flags;

/// A task that has stopped before its first agent, for a reason that is not its own.
pub(super) struct SharedFault {
    pub task: Slug,
    /// Those that it was started with.
    pub flags: Flags,
}

impl SharedFault {
    /// Why a task with these flags is not started, if it would run the same commands on the same base.
    pub fn reason_to_hold(&self, other: &Flags) -> Option<String> {
        let Flags { base, verify, allow_failing, folder, .. } = &self.flags;
        let is_alike = *base == other.base
            && *verify == other.verify
            && *allow_failing == other.allow_failing
            && *folder == other.folder;
        is_alike.then(|| format!("it is not started, since it would stop as {} has", self.task))
    }
}
