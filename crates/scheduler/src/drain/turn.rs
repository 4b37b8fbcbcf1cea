//! When a task gets a turn: once, and again whenever something has changed that may let it go on.

use std::time::Instant;

use fabric::{Hub, Pair};
use git::CommitId;
use settings::Shelf;
use status::{Item, Stage, TaskState};
use sys::{Error, fs};
use task::Requests;

use crate::drain::ASK_AGAIN;

/// How often a task's driver may die.
const DEATH_LIMIT: u32 = 3;

/// What a drain has seen of one task.
#[derive(Default)]
pub(super) struct Turns {
    /// With the reason, if it needs a person.
    pub shown: Option<(Stage, Option<String>)>,
    /// When its last turn began, here or by someone else's command, and under which circumstances.
    last: Option<(Instant, String)>,
    deaths: u32,
    /// The tip of its parent when it was last seen at a fault of the base.
    faulty_tip: Option<CommitId>,
    /// Why that turn could not be begun.
    pub refusal: Option<Error>,
}

impl Turns {
    pub fn has_had_one(&self) -> bool {
        self.last.is_some()
    }

    pub fn begin(&mut self, circumstances: String, was: Stage) {
        self.last = Some((Instant::now(), circumstances));
        self.faulty_tip = None;
        self.deaths += u32::from(was == Stage::Run(TaskState::Interrupted));
    }

    pub fn is_due(&mut self, item: &Item, pair: &Pair, circumstances: String, watches: bool) -> bool {
        if item.status == Stage::Run(TaskState::Running) {
            self.refusal = None;
            self.last = self.last.take().or(Some((Instant::now(), circumstances)));
            return false;
        }
        let has_a_new_base = item.affects_other_tasks && self.notice_parents_tip(pair);
        let can_go_on = matches!(item.status, Stage::Ready | Stage::Run(_)) && !item.is_done() && !item.is_anothers;
        let Some((began, then)) = self.last.as_ref().filter(|_| can_go_on) else { return can_go_on };
        let has_changed = *then != circumstances;
        let is_long_ago = began.elapsed() > ASK_AGAIN;
        match item.status {
            _ if self.refusal.is_some() => has_changed || (watches && is_long_ago),
            Stage::Run(TaskState::Interrupted) => self.deaths < DEATH_LIMIT,
            Stage::Run(TaskState::Paused) => false,
            _ => has_changed || has_a_new_base || has_been_told(pair) || (item.has_pull_request && is_long_ago),
        }
    }

    /// Says whether the parent has moved since the task stopped, as when another task has mended it.
    fn notice_parents_tip(&mut self, pair: &Pair) -> bool {
        let tip = pair.origin().and_then(|origin| pair.hub.warp().tip(&origin.parent)).ok().flatten();
        tip.is_some_and(|tip| *self.faulty_tip.get_or_insert_with(|| tip.clone()) != tip)
    }
}

/// Whether a person has said something to it since it stopped.
fn has_been_told(pair: &Pair) -> bool {
    pair.snapshot().and_then(|weft| status::history::ends_with_a_persons_action(&weft)) == Ok(true)
        || Requests::of(pair).verbs().is_ok_and(|left| !left.is_empty())
}

/// Differs once a stencil, a recipe or a setting has been edited.
pub(super) fn state_of_the_workshop(hub: &Hub) -> String {
    let shelves =
        [Shelf::Stencils, Shelf::Recipes, Shelf::Config].map(|shelf| hub.board_folder().join(shelf.to_string()));
    let files = shelves
        .into_iter()
        .chain([hub.local_folder().join("config")])
        .flat_map(|it| fs::entries(&it).unwrap_or_default());
    let read =
        files.filter(|file| file.extension().is_some_and(|it| ["md", "yaml", "yml"].iter().any(|known| it == *known)));
    sys::text::digest(read.map(|file| format!("{file:?} {:?}", fs::modified(&file))))
}
