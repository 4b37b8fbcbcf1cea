//! Requests that other processes leave in files for a task's driver, which is the only process that may write the weft.

use std::path::PathBuf;

use fabric::Pair;
use serde::{Deserialize, Serialize};
use shuttle::UsageLimit;
use sys::clock::Timestamp;
use sys::stored::{self, Stored};
use sys::{Lock, Result, fs};

use crate::OperatorAction;

/// The files through which other processes ask a task's driver to pause, or to record an operator's action. They lie in
/// the task's scratch folder.
#[derive(Clone)]
pub struct DriverRequests {
    /// This file exists while a pause is requested.
    pause_file: PathBuf,
    /// This file exists if the driver is to pause at a model's usage limit, and not wait for its end. It is empty until
    /// the driver has paused, and then holds the time at which the limit ends.
    usage_limit_file: PathBuf,
    /// A drain holds this lock while it has another task that could take this task's place.
    place_lock: PathBuf,
    /// The folder that holds one file for each queued action.
    actions_folder: PathBuf,
}

/// The content of a request file: one operator's action that waits for the task's driver to record it.
#[derive(Serialize, Deserialize)]
struct QueuedAction {
    request: OperatorAction,
}

impl Stored for QueuedAction {
    const VERSION: u32 = 1;
}

impl DriverRequests {
    /// Returns the request files of the pair's task.
    pub fn of(pair: &Pair) -> Self {
        let folder = pair.scratch.join("requests");
        Self {
            pause_file: folder.join("pause"),
            usage_limit_file: folder.join("yield"),
            place_lock: folder.join("place"),
            actions_folder: folder.join("verbs"),
        }
    }

    /// Asks the driver to pause before it begins its next step.
    pub fn ask_pause(&self) -> Result<()> {
        fs::write(&self.pause_file, "")
    }

    /// Returns whether a pause is requested.
    pub fn wants_pause(&self) -> bool {
        self.pause_file.exists()
    }

    /// Withdraws the request to pause.
    pub fn clear_pause(&self) -> Result<()> {
        fs::remove_file(&self.pause_file)
    }

    /// Asks the driver to pause if it meets a usage limit, and not to wait for the limit's end.
    pub fn ask_pause_at_usage_limit(&self) -> Result<()> {
        if self.usage_limit_file.exists() { Ok(()) } else { fs::write(&self.usage_limit_file, "") }
    }

    /// Asks the driver to pause if it waits for one model while others are free, for as long as the returned lock is
    /// held. So the request ends with the process that has made it.
    pub fn ask_for_its_place(&self) -> Result<Option<Lock>> {
        Lock::try_take(&self.place_lock)
    }

    /// Returns whether the driver is to pause for `limit`. If so, this stores the limit's end for the process that
    /// asked. A person's pause comes first, since that process must not go on from it.
    pub fn accept_usage_limit_pause(&self, limit: &UsageLimit) -> bool {
        let is_place_wanted = limit.leaves_other_models_free() && Lock::is_held(&self.place_lock);
        let is_asked = (is_place_wanted || self.usage_limit_file.exists()) && !self.wants_pause();
        is_asked && fs::write(&self.usage_limit_file, limit.until.to_string()).is_ok()
    }

    /// Withdraws the request to pause at a usage limit. Returns when the limit ends, if the driver has paused for one.
    pub fn take_usage_limit_pause(&self) -> Result<Option<Timestamp>> {
        let until = self.usage_limit_pause();
        fs::remove_file(&self.usage_limit_file).map(|()| until)
    }

    /// Returns when the usage limit ends for which the driver has paused, if it has paused for one.
    pub fn usage_limit_pause(&self) -> Option<Timestamp> {
        fs::read_text(&self.usage_limit_file).ok()?.parse().ok()
    }

    /// Leaves an operator's action for the driver to record.
    pub fn queue_action(&self, request: OperatorAction) -> Result<()> {
        let name = format!("{:020}-{}.json", sys::clock::now().as_millisecond(), std::process::id());
        stored::save(&self.actions_folder.join(name), &QueuedAction { request })
    }

    /// Returns the queued actions, oldest first, each with the file to remove once the action is recorded.
    pub fn queued_actions(&self) -> Result<Vec<(OperatorAction, PathBuf)>> {
        let mut actions = Vec::new();
        for file in fs::entries(&self.actions_folder)?.into_iter().filter(|file| !fs::is_temporary(file)) {
            actions.extend(stored::load::<QueuedAction>(&file)?.map(|queued| (queued.request, file)));
        }
        Ok(actions)
    }
}
