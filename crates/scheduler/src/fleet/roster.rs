//! The board's tasks as a fleet sees them: which can have a turn, on what workers, and why now.

use std::collections::{BTreeMap, BTreeSet};

use board::BoardEntry;
use git::{Branch, CommitId};
use loom::Recipe;
use serde::{Deserialize, Serialize};
use settings::Shelf;
use settings::config::Config;
use shuttle::Role;
use status::{Agenda, Item, Stage, TaskState};
use steering::board_outcome::follow;
use sys::text::digest;
use sys::{Result, clock};
use task::{Flags, Orders, board_of, flags_of};

use crate::drain::ASK_AGAIN;
use crate::fleet::Member;
use crate::shared_fault::{SharedFault, is_in_preflight};

pub struct Roster {
    pub orders: Orders,
    /// In the order in which they are to be taken.
    pub tasks: Vec<Enlisted>,
}

pub struct Enlisted {
    pub item: Item,
    /// `None` if it is done, or cannot have a turn yet.
    pub cue: Option<Cue>,
}

/// A task gets a turn for each cue that is news to it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Cue {
    /// A hash of its entry, the orders, and the stencils, recipes and settings.
    pub circumstances: String,
    /// While it is stopped: the commit in which a person has told it something, the time to look at its pull request, or
    /// the commit that may have mended its base.
    pub occasion: Option<String>,
    /// The labels that its worker must have.
    pub needs: BTreeSet<String>,
    /// From 1, the most urgent, to 5.
    pub rank: u32,
}

impl Cue {
    pub fn is_news_after(&self, last: &Self) -> bool {
        self.circumstances != last.circumstances || (self.occasion.is_some() && self.occasion != last.occasion)
    }
}

impl Member {
    /// As the weft's remote was last seen. It fetches a parent that seems to lack what a task waits for, or is faulty.
    pub fn roster(&self) -> Result<Roster> {
        let hub = &self.hub;
        let orders = self.orders()?.unwrap_or_default();
        let contents = board_of(&self.hub).contents()?;
        let agenda =
            || Agenda::among(hub, &contents, &hub.current_task_tips()?, &|_| orders.flags.clone(), Some(&self.remote));
        let mut tasks = agenda()?.tasks;
        let behind = tasks
            .iter()
            .filter(|it| (it.status == Stage::Held && it.needs_a_person) || it.affects_other_tasks)
            .filter_map(|it| contents.get(&it.slug));
        let parents = BTreeSet::from_iter(behind.filter_map(|entry| flags_of(entry).over(orders.flags.clone()).base));
        if !parents.is_empty() {
            parents.iter().try_for_each(|parent| {
                self.remotes.warp.iter().try_for_each(|it| it.fetch_branch(&Branch::new(parent)).map(drop))
            })?;
            tasks = agenda()?.tasks;
        }
        let workshop = self.workshop(&orders)?;
        let config = Config::load(Some(hub)).ok();
        let mut known = BTreeMap::new();
        let mut enlist = |mut item: Item| {
            let is_due = matches!(item.status, Stage::Ready | Stage::Run(_)) && !item.is_done();
            let pair = hub.pair(&item.slug);
            let Some(entry) = contents.get(&item.slug).filter(|_| is_due) else { return Enlisted { item, cue: None } };
            let circumstances = circumstances(&workshop, entry);
            let flags = flags_of(entry).over(orders.flags.clone());
            let is_stopped = !matches!(item.status, Stage::Ready | Stage::Run(TaskState::Running));
            let told = is_stopped.then(|| {
                pair.snapshot().ok().filter(|it| status::history::ends_with_a_persons_action(it) == Ok(true))?.commit()
            });
            let due = (is_stopped && item.has_pull_request)
                .then(|| clock::now().as_second() / ASK_AGAIN.as_secs().cast_signed());
            let new_base = self
                .parents_tip(&flags)
                .filter(|tip| item.affects_other_tasks && pair.origin().is_ok_and(|origin| origin.base != *tip));
            let cue = Cue {
                occasion: told.flatten().or(new_base).map(|it| it.to_string()).or(due.map(|it| it.to_string())),
                needs: known.entry(flags.texts()).or_insert_with(|| self.needs(config.as_ref(), &flags)).clone(),
                rank: if item.status == Stage::Ready { item.priority as u32 + 2 } else { 1 },
                circumstances,
            };
            if let Some(refusal) =
                self.refusal(&item.slug).filter(|it| it.circumstances == cue.circumstances && item.worker.is_none())
            {
                item = item.stopped(Stage::Run(TaskState::Failed), refusal.error.message, refusal.error.hints);
            }
            Enlisted { item, cue: Some(cue) }
        };
        let mut tasks = Vec::from_iter(tasks.into_iter().map(&mut enlist));
        let flags = |item: &Item| contents.get(&item.slug).map(flags_of).unwrap_or_default().over(orders.flags.clone());
        hold_behind_shared_faults(&mut tasks, flags);
        let is_on_its_parents_tip =
            |item: &Item| item.landed.is_some() && item.landed == self.parents_tip(&flags(item));
        let has_got_past = |item: &Item| item.status == Stage::Run(TaskState::Running) && !is_in_preflight(item, hub);
        if !tasks.iter().any(|task| has_got_past(&task.item) || is_on_its_parents_tip(&task.item)) {
            hold_behind_a_first_try(&mut tasks, &orders);
        }
        Ok(Roster { orders, tasks })
    }

    /// As the project's remote was last seen.
    fn parents_tip(&self, flags: &Flags) -> Option<CommitId> {
        self.hub.warp().resolve(&Branch::new(flags.base.as_ref()?).on_remote(&self.remote)).ok()?
    }

    /// A driver may have been killed between a landing and the board's record of it.
    pub fn note_landings(&self, roster: &Roster) -> Result<()> {
        let contents = board_of(&self.hub).contents()?;
        let is_unnoted =
            |item: &&Item| item.is_done() && contents.get(&item.slug).is_some_and(|entry| !entry.is_done());
        let pairs = roster.tasks.iter().map(|it| &it.item).filter(is_unnoted).map(|item| self.hub.pair(&item.slug));
        pairs.filter(|pair| pair.foreign_claim().is_ok_and(|it| it.is_none())).for_each(|pair| follow(&pair));
        Ok(())
    }

    /// The same in every clone.
    pub(super) fn workshop(&self, orders: &Orders) -> Result<String> {
        let board = self.hub.board().snapshot()?;
        let mut parts = vec![format!("{} {:?}", orders.round, orders.flags.texts())];
        for shelf in [Shelf::Stencils, Shelf::Recipes, Shelf::Config] {
            parts.push(digest(
                board.read_all(&shelf.to_string())?.into_iter().flat_map(|(path, content)| [path.into(), content]),
            ));
        }
        Ok(digest(parts))
    }

    /// Its own labels, and the clients that its recipe may call. What is broken is the worker's to report.
    fn needs(&self, config: Option<&Config>, flags: &Flags) -> BTreeSet<String> {
        let mut needs =
            BTreeSet::from_iter(Flags::labels(flags.needs.as_deref().unwrap_or_default()).unwrap_or_default());
        let recipe =
            Recipe::find(flags.recipe.as_deref().unwrap_or(recipes::DEFAULT), Some(&self.hub), &self.hub.prime);
        if let Some((config, recipe)) = config.zip(recipe.ok()) {
            let casting = loom::casting_for(flags, config, &recipe);
            let specs = recipe.graph.rows().iter().flat_map(|row| {
                Role::WITH_OWN_MODEL.into_iter().flat_map(|role| casting.models_for(role, &row.name.0))
            });
            needs.extend(specs.filter(|it| it.engine.is_client()).map(|it| it.engine.to_string()));
        }
        needs
    }
}

/// Cues no task that would only meet the fault at which another one has stopped.
fn hold_behind_shared_faults(tasks: &mut [Enlisted], flags: impl Fn(&Item) -> Flags) {
    let stopped = tasks.iter().map(|task| &task.item).filter(|item| item.affects_other_tasks);
    let faults = Vec::from_iter(stopped.map(|item| SharedFault { task: item.slug.clone(), flags: flags(item) }));
    for task in tasks.iter_mut().filter(|task| task.item.status == Stage::Ready) {
        if let Some(reason) = faults.iter().find_map(|fault| fault.reason_to_hold(&flags(&task.item))) {
            task.item.status = Stage::Held;
            task.item.reason = Some(reason);
            task.cue = None;
        }
    }
}

/// Lets one task try the base before others begin. Each set of labels has its own, since some may have no worker.
fn hold_behind_a_first_try(tasks: &mut [Enlisted], orders: &Orders) {
    let running = tasks.iter().filter(|task| task.item.status == Stage::Run(TaskState::Running));
    let mut being_tried = BTreeSet::from_iter(running.filter_map(|task| Some(task.cue.as_ref()?.needs.clone())));
    for task in tasks.iter_mut().filter(|task| task.item.status == Stage::Ready && !orders.holds(&task.item.slug)) {
        task.cue.take_if(|cue| !being_tried.insert(cue.needs.clone()));
    }
}

pub(super) fn circumstances(workshop: &str, entry: &BoardEntry) -> String {
    sys::text::abbreviate(&digest([workshop, &format!("{:?}", entry.text)])).to_owned()
}
