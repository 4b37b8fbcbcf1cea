//! The console's two background threads: one reads the hub repeatedly, and one performs the user's actions in order.

use std::cell::RefCell;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::Scope;
use std::time::{Duration, Instant};

use fabric::{FolderContext, Slug};
use steering::view_action::ViewAction;
use sys::{Machine, Result};
use view_models::{HubOverview, OverviewReader, TaskDetails};

use super::pair_in;

/// The shortest pause between two readings of the overview.
const SHORTEST_PAUSE: Duration = Duration::from_millis(700);
/// The pause after a reading, as a multiple of the time that the reading took. A large hub is thus read less often, and
/// an open console never takes more than a tenth of a core.
const PAUSE_PER_WORK: u32 = 9;

/// New data or a message for the terminal console to show, sent to its main loop from another thread.
pub(super) enum ConsoleUpdate {
    /// The list of tasks has been read.
    Overview(Result<HubOverview>),
    /// The details of this task have been read.
    TaskDetails(Slug, Result<TaskDetails>),
    /// An action has ended, with a sentence that says what happened, or with an error.
    ActionResult(Result<String>),
    /// lyx has logged a message.
    Note(String),
}

/// A request to the console's background thread that reads the hub.
enum ReaderRequest {
    /// Read this task's details in each reading, or those of no task.
    Follow(Option<Slug>),
    /// Read everything again at once.
    Refresh,
}

/// A handle to the terminal console's two background threads, which read the hub and perform the user's actions. Both
/// threads end once it is dropped.
pub(super) struct BackgroundThreads {
    requests: Sender<ReaderRequest>,
    actions: Sender<(Slug, ViewAction)>,
    /// The task whose details the reading thread was last asked for.
    followed: RefCell<Option<Slug>>,
}

impl BackgroundThreads {
    /// Starts both threads in `scope`. They send their results to `updates`.
    pub fn start<'a>(
        scope: &'a Scope<'a, '_>,
        machine: &'a Machine,
        folder: &'a Path,
        updates: Sender<ConsoleUpdate>,
    ) -> Self {
        let (requests, request_receiver) = mpsc::channel();
        let (actions, action_receiver) = mpsc::channel::<(Slug, ViewAction)>();
        let results = updates.clone();
        let refresh = requests.clone();
        scope.spawn(move || read_repeatedly(folder, &request_receiver, &updates));
        scope.spawn(move || {
            for (task, action) in action_receiver {
                let _ = results.send(ConsoleUpdate::ActionResult(
                    pair_in(folder, &task).and_then(|pair| action.perform(machine, &pair)),
                ));
                let _ = refresh.send(ReaderRequest::Refresh);
            }
        });
        Self { requests, actions, followed: RefCell::default() }
    }

    /// Has the reading thread read the details of `task`, until it is told of another task.
    pub fn follow(&self, task: Option<&Slug>) {
        if self.followed.replace(task.cloned()).as_ref() != task {
            let _ = self.requests.send(ReaderRequest::Follow(task.cloned()));
        }
    }

    /// Queues an action on `task`. Its result arrives as a [`ConsoleUpdate::ActionResult`].
    pub fn perform(&self, task: Slug, action: ViewAction) {
        let _ = self.actions.send((task, action));
    }
}

/// Reads the overview and the followed task again and again, and sends them to `updates`. Returns `None` once either
/// channel is closed.
fn read_repeatedly(folder: &Path, requests: &Receiver<ReaderRequest>, updates: &Sender<ConsoleUpdate>) -> Option<()> {
    let mut overview_reader = OverviewReader::default();
    let mut followed = None;
    let mut change = None;
    let mut due = Instant::now();
    loop {
        let first = match requests.recv_timeout(due.saturating_duration_since(Instant::now())) {
            Err(RecvTimeoutError::Disconnected) => return None,
            request => request.ok(),
        };
        for request in first.into_iter().chain(requests.try_iter()) {
            match request {
                ReaderRequest::Follow(task) => followed = task,
                ReaderRequest::Refresh => due = Instant::now(),
            }
        }
        let began = Instant::now();
        if let Some(task) = &followed {
            let task_details = pair_in(folder, task).and_then(|pair| TaskDetails::read(&pair, change.as_ref()));
            change = task_details.as_ref().ok().and_then(|task_details| task_details.run_details()?.change.clone());
            updates.send(ConsoleUpdate::TaskDetails(task.clone(), task_details)).ok()?;
        }
        if began >= due {
            updates
                .send(ConsoleUpdate::Overview(
                    FolderContext::of(folder).and_then(|context| overview_reader.read(&context)),
                ))
                .ok()?;
            due = Instant::now() + SHORTEST_PAUSE.max(began.elapsed() * PAUSE_PER_WORK);
        }
    }
}
