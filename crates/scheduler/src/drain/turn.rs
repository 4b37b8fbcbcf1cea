//! Decides when a drain gives a task a turn, that is, starts its driver: once, and again whenever something has changed
//! that may let the task go on.

use std::time::Instant;

use fabric::{Hub, Pair};
use git::CommitId;
use settings::ShippedFolder;
use status::{ListedTask, ListedTaskState, TaskState};
use sys::{Error, fs};
use task::DriverRequests;

use crate::drain::REMOTE_POLL_INTERVAL;

/// How many times a drain restarts a task whose driver has died.
const DEATH_LIMIT: u32 = 3;

/// What a drain remembers about its tries at running one task (the task's turns), from which it decides whether to
/// start the task's driver again.
#[derive(Default)]
pub(super) struct TurnHistory {
    /// The state in which the task was last seen, with the reason if it needed a person. Only changes are reported.
    pub last_seen: Option<(ListedTaskState, Option<String>)>,
    /// When the task's last turn began, by this drain or by someone else's command, and its circumstances at that time.
    last: Option<(Instant, String)>,
    /// How many of the turns were begun because the task's driver had died.
    deaths: u32,
    /// The tip of the parent branch when the task was first seen stopped at a fault of the base, since its last turn.
    faulty_tip: Option<CommitId>,
    /// Why the last turn could not be begun, if it could not.
    pub start_error: Option<Error>,
}

impl TurnHistory {
    /// Whether the task has had a turn while this drain was running.
    pub fn has_had_a_turn(&self) -> bool {
        self.last.is_some()
    }

    /// Notes that a turn begins now. `was` is the task's state before the turn.
    pub fn begin(&mut self, circumstances: String, was: ListedTaskState) {
        self.last = Some((Instant::now(), circumstances));
        self.faulty_tip = None;
        self.deaths += u32::from(was == ListedTaskState::Run(TaskState::Interrupted));
    }

    /// Returns whether the task should get a turn now. If the task is running already, that is noted as a turn.
    /// `watches` says that the drain waits for more work, and so tries a failed start again after a while.
    pub fn is_due(&mut self, task: &ListedTask, pair: &Pair, circumstances: String, watches: bool) -> bool {
        if task.status == ListedTaskState::Run(TaskState::Running) {
            self.start_error = None;
            self.last = self.last.take().or(Some((Instant::now(), circumstances)));
            return false;
        }
        let has_a_new_base = task.affects_other_tasks && self.has_parent_moved(pair);
        let can_go_on = matches!(task.status, ListedTaskState::Ready | ListedTaskState::Run(_))
            && !task.is_done()
            && !task.is_anothers;
        let Some((began, then)) = self.last.as_ref().filter(|_| can_go_on) else { return can_go_on };
        let has_changed = *then != circumstances;
        let is_long_ago = began.elapsed() > REMOTE_POLL_INTERVAL;
        match task.status {
            _ if self.start_error.is_some() => has_changed || (watches && is_long_ago),
            ListedTaskState::Run(TaskState::Interrupted) => self.deaths < DEATH_LIMIT,
            ListedTaskState::Run(TaskState::Paused) => {
                DriverRequests::of(pair).usage_limit_pause().is_some_and(|end| {
                    has_changed || status::cost::meter_of(&pair.hub).limits().iter().all(|limit| limit.until != end)
                })
            }
            _ => has_changed || has_a_new_base || has_a_person_acted(pair) || (task.has_pull_request && is_long_ago),
        }
    }

    /// Returns whether the parent branch has moved since the task stopped, as when another task has fixed its fault.
    /// The first call after a turn only notes the branch's tip.
    fn has_parent_moved(&mut self, pair: &Pair) -> bool {
        let tip = pair.origin().and_then(|origin| pair.hub.warp().tip(&origin.parent)).ok().flatten();
        tip.is_some_and(|tip| *self.faulty_tip.get_or_insert_with(|| tip.clone()) != tip)
    }
}

/// Whether the task has given up its place in the drain at a usage limit, and is to go on when that ends.
pub(super) fn is_paused_at_a_limit(task: &ListedTask, hub: &Hub) -> bool {
    task.status == ListedTaskState::Run(TaskState::Paused)
        && !task.is_anothers
        && DriverRequests::of(&hub.pair(&task.slug)).usage_limit_pause().is_some()
}

/// Whether a person has acted on the task since it stopped, such as by approving, answering or amending it.
fn has_a_person_acted(pair: &Pair) -> bool {
    pair.snapshot().and_then(|weft| status::history::ends_with_a_persons_action(&weft)) == Ok(true)
        || DriverRequests::of(pair).queued_actions().is_ok_and(|requests| !requests.is_empty())
}

/// Returns a hash that changes whenever one of the hub's stencils, recipes or settings files is edited.
pub(super) fn configuration_hash(hub: &Hub) -> String {
    let folders = [ShippedFolder::Stencils, ShippedFolder::Recipes, ShippedFolder::Config]
        .map(|shipped_folder| hub.board_folder().join(shipped_folder.to_string()));
    let files = folders
        .into_iter()
        .chain([hub.local_folder().join("config")])
        .flat_map(|it| fs::entries(&it).unwrap_or_default());
    let read =
        files.filter(|file| file.extension().is_some_and(|it| ["md", "yaml", "yml"].iter().any(|known| it == *known)));
    sys::text::digest(read.map(|file| format!("{file:?} {:?}", fs::modified(&file))))
}

#[cfg(test)]
mod tests {
    use fabric::{FolderContext, HubPlacement, TaskOrigin};
    use sys::ErrorCode;
    use test_repository::TestRepository;

    use super::*;

    /// One task in a real hub, and what a drain remembers of it.
    struct Scene {
        project: TestRepository,
        pair: Pair,
        task: ListedTask,
        turns: TurnHistory,
    }

    impl Scene {
        /// Returns a task that has had its first turn, under the circumstances `same`, and is now in `state`.
        fn after_a_turn(state: TaskState) -> Self {
            let project = TestRepository::default();
            let context = FolderContext::of(&project.folder).unwrap();
            let placement = HubPlacement::at(project.folder.with_file_name("hub"));
            let pair = Hub::adopt(&context, &placement, &Default::default()).unwrap().pair(&"task".parse().unwrap());
            pair.create(&pair.try_lock().unwrap().unwrap(), &TaskOrigin::choose(&context, None).unwrap()).unwrap();
            let task = ListedTask::new(&pair.slug, ListedTaskState::Ready);
            let mut scene = Self { project, pair, task, turns: TurnHistory::default() };
            assert!(scene.is_due("same"));
            scene.begin_turn();
            scene.task.status = ListedTaskState::Run(state);
            scene
        }

        fn is_due(&mut self, circumstances: &str) -> bool {
            self.turns.is_due(&self.task, &self.pair, circumstances.to_owned(), false)
        }

        fn begin_turn(&mut self) {
            self.turns.begin("same".to_owned(), self.task.status);
        }
    }

    #[test]
    fn an_edit_gives_another_turn_to_a_stopped_task_but_not_to_one_that_is_paused_running_or_done() {
        for state in [TaskState::Blocked, TaskState::Failed, TaskState::Paused, TaskState::Running, TaskState::Done] {
            let mut scene = Scene::after_a_turn(state);
            assert!(!scene.is_due("same"), "{state}");
            assert_eq!(scene.is_due("edited"), matches!(state, TaskState::Blocked | TaskState::Failed), "{state}");
        }
    }

    #[test]
    fn a_task_whose_driver_keeps_dying_is_restarted_three_times() {
        let mut scene = Scene::after_a_turn(TaskState::Interrupted);
        for _ in 0..3 {
            assert!(scene.is_due("same"));
            scene.begin_turn();
        }
        assert!(!scene.is_due("same"));
    }

    #[test]
    fn a_start_that_has_failed_is_tried_again_only_after_an_edit() {
        let mut scene = Scene::after_a_turn(TaskState::Interrupted);
        scene.turns.start_error = Some(Error::new(ErrorCode::Busy, "it cannot start"));
        assert!(!scene.is_due("same"));
        assert!(scene.is_due("edited"));
    }

    #[test]
    fn a_moved_parent_gives_a_turn_only_to_a_task_that_has_stopped_at_a_fault_of_the_base() {
        for affects_other_tasks in [false, true] {
            let mut scene = Scene::after_a_turn(TaskState::Blocked);
            scene.task.affects_other_tasks = affects_other_tasks;
            assert!(!scene.is_due("same"));
            scene.project.commit("fix", "fixed\n");
            assert_eq!(scene.is_due("same"), affects_other_tasks);
        }
    }

    #[test]
    fn another_hubs_task_gets_no_turn() {
        let mut scene = Scene::after_a_turn(TaskState::Interrupted);
        scene.task.is_anothers = true;
        assert!(!scene.is_due("edited"));
    }
}
