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

#[cfg(test)]
mod tests {
    use status::TaskState;

    use super::*;

    const RUNNING: ListedTaskState = ListedTaskState::Run(TaskState::Running);
    const INTERRUPTED: ListedTaskState = ListedTaskState::Run(TaskState::Interrupted);
    const READY: ListedTaskState = ListedTaskState::Ready;

    /// Returns which of the tasks the gate lets start, when all that are ready or interrupted are due.
    fn let_through(gate: &mut PreflightGate, tasks: &[(&str, ListedTaskState)], is_in_preflight: bool) -> Vec<String> {
        let tasks = Vec::from_iter(tasks.iter().map(|(slug, state)| ListedTask::new(&slug.parse().unwrap(), *state)));
        let due = tasks.iter().filter(|task| [READY, INTERRUPTED].contains(&task.status));
        let mut due = Vec::from_iter(due.map(|task| (task.slug.clone(), task.status)));
        gate.hold_back(&tasks, &mut due, |_| is_in_preflight);
        due.iter().map(|(slug, _)| slug.to_string()).collect()
    }

    #[test]
    fn one_task_tries_the_base_and_then_all_may_start() {
        let gate = &mut PreflightGate::default();
        assert_eq!(let_through(gate, &[("a", READY), ("b", READY), ("c", READY)], true), ["a"]);
        assert_eq!(let_through(gate, &[("a", RUNNING), ("b", READY), ("c", READY)], true), [""; 0]);
        assert_eq!(let_through(gate, &[("a", RUNNING), ("b", READY), ("c", READY)], false), ["b", "c"]);
        assert_eq!(let_through(gate, &[("b", RUNNING), ("c", READY)], true), ["c"]);
    }

    #[test]
    fn tasks_that_have_begun_are_never_held_back() {
        let tasks = [("a", INTERRUPTED), ("b", INTERRUPTED), ("c", READY)];
        assert_eq!(let_through(&mut PreflightGate::default(), &tasks, true), ["a", "b"]);
    }

    #[test]
    fn a_fault_holds_only_tasks_with_the_same_base_and_commands() {
        let flags = TaskFlags { verify: Some("make test".to_owned()), ..TaskFlags::default() };
        let fault = SharedFault { task: "first".parse().unwrap(), flags: flags.clone() };
        let with_other_lanes = TaskFlags { lanes: Some(3), ..flags.clone() };
        assert_eq!(
            fault.reason_to_hold(&with_other_lanes).unwrap(),
            "it is not started, since it would stop as first has"
        );
        assert_eq!(fault.reason_to_hold(&TaskFlags::default()), None);
        assert_eq!(fault.reason_to_hold(&TaskFlags { base: Some("other".to_owned()), ..flags }), None);
    }
}
