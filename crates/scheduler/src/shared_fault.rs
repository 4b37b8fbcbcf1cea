//! A fault that one task has met, and that others would meet too, such as a base whose tests fail.

use fabric::{Hub, Slug};
use loom::Recipe;
use status::{Item, Stage};
use task::Flags;

/// Whether the task is at the row in which it tries its commands on the base.
pub(super) fn is_in_preflight(item: &Item, hub: &Hub) -> bool {
    let tries_the_base = |recipe: Recipe| Some(recipe.descriptor(item.row.as_ref()?)?.tries_the_base);
    loom::recipe_of(&hub.pair(&item.slug)).ok().and_then(tries_the_base) == Some(true)
}

/// Lets one task at a time begin until one has got past Preflight, so that a fault of the base stops only that one.
#[derive(Default)]
pub(super) struct FirstTry {
    has_succeeded: bool,
}

impl FirstTry {
    /// Takes those out of `due` that must wait for another's Preflight. Says whether there are any.
    pub fn hold_back(
        &mut self,
        tasks: &[Item],
        due: &mut Vec<(Slug, Stage)>,
        is_in_preflight: impl Fn(&Item) -> bool,
    ) -> bool {
        let has_got_past = |item: &Item| item.is_done() || (item.runs_here() && !is_in_preflight(item));
        self.has_succeeded = self.has_succeeded || tasks.iter().any(has_got_past);
        if self.has_succeeded {
            return false;
        }
        let count = due.len();
        let mut is_being_tried = tasks.iter().any(Item::runs_here);
        due.retain(|(_, stage)| !std::mem::replace(&mut is_being_tried, true) || *stage != Stage::Ready);
        due.len() < count
    }
}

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
