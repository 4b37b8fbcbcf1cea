//! Holds back tasks because of a fault that all of them would meet, such as a base commit whose tests fail.

use fabric::{Hub, Slug};
use loom::Recipe;
use status::{ListedTask, ListedTaskState};
use task::TaskFlags;

/// Whether the task is at the row that tries its commands on the base commit, which is usually called Preflight.
pub(super) fn is_in_preflight(task: &ListedTask, hub: &Hub) -> bool {
    let tries_the_base = |recipe: Recipe| Some(recipe.descriptor(task.row.as_ref()?)?.tries_the_base);
    loom::recipe_of(&hub.pair(&task.slug)).ok().and_then(tries_the_base) == Some(true)
}

/// A drain's gate that lets only one new task begin at a time until some task has got past Preflight, the row that
/// tries the project's commands on the base commit. So a fault of the base stops only one task.
#[derive(Default)]
pub(super) struct PreflightGate {
    /// Whether some task has got past Preflight. From then on no task is held back.
    has_succeeded: bool,
}

impl PreflightGate {
    /// Removes from `due` the new tasks that must wait for another task's Preflight. Returns whether it removed any.
    pub fn hold_back(
        &mut self,
        tasks: &[ListedTask],
        due: &mut Vec<(Slug, ListedTaskState)>,
        is_in_preflight: impl Fn(&ListedTask) -> bool,
    ) -> bool {
        let has_got_past = |task: &ListedTask| task.is_done() || (task.runs_here() && !is_in_preflight(task));
        self.has_succeeded = self.has_succeeded || tasks.iter().any(has_got_past);
        if self.has_succeeded {
            return false;
        }
        let count = due.len();
        let mut is_being_tried = tasks.iter().any(ListedTask::runs_here);
        due.retain(|(_, state)| !std::mem::replace(&mut is_being_tried, true) || *state != ListedTaskState::Ready);
        due.len() < count
    }
}

/// A fault that has stopped one task and would stop others too, such as a base commit whose tests fail. The scheduler
/// starts no task that would run the same commands on the same base.
pub(super) struct SharedFault {
    /// The task that has stopped at the fault.
    pub task: Slug,
    /// The flags that the stopped task was started with.
    pub flags: TaskFlags,
}

impl SharedFault {
    /// Returns why a task with the flags `other` is not started, if it would run the same commands on the same base.
    pub fn reason_to_hold(&self, other: &TaskFlags) -> Option<String> {
        let TaskFlags { base, verify, allow_failing, folder, .. } = &self.flags;
        let is_alike = *base == other.base
            && *verify == other.verify
            && *allow_failing == other.allow_failing
            && *folder == other.folder;
        is_alike.then(|| format!("it is not started, since it would stop as {} has", self.task))
    }
}
