//! Running the board's tasks until none can go on.
//!
//! Each task has a detached driver of its own, and all that is known of it is in its record. So a drain that is killed
//! loses nothing: the next one counts the drivers that live, and resumes the tasks of those that do not.

mod turn;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use board::BoardContents;
use fabric::{Hub, Slug};
use serde::Serialize;
use settings::config::{self, Config};
use shuttle::Dollars;
use status::{Agenda, Item, Stage, TaskState};
use steering::Notice;
use steering::board_outcome::follow;
use sys::clock::{self, Timestamp};
use sys::{Error, ErrorCode, Interrupt, Lock, Machine, Result, SleepInhibitor, fs};
use task::{Flags, Memory, Purse, Requests, board_of, flags_of};

use crate::drain::turn::Turns;
use crate::shared_fault::{FirstTry, SharedFault, is_in_preflight};

const TICK: Duration = Duration::from_millis(50);
/// The least time between two looks at a board on which no task has ended.
const LOOK_AGAIN: Duration = Duration::from_secs(1);
/// Between two looks at the remote, or at a pull request.
pub(super) const ASK_AGAIN: Duration = Duration::from_secs(120);

pub struct Drain<'a> {
    pub machine: &'a Machine,
    pub hub: &'a Hub,
    /// For the tasks that do not have their own.
    pub flags: Flags,
    pub jobs: usize,
    pub stop_at: Option<Timestamp>,
    pub spend: Option<Dollars>,
    /// Whether it waits for more once nothing can go on.
    pub watches: bool,
    pub interrupt: &'a Interrupt,
    /// Is told of each task whose status has changed.
    pub on_change: &'a dyn Fn(&Item),
}

#[derive(Debug, Serialize)]
pub struct Drained {
    /// All but those that were done before it began.
    pub tasks: Vec<Item>,
    /// Why it ended before its tasks did.
    pub stopped: Option<String>,
    pub cost: Dollars,
}

/// A drain at work.
struct Shift<'a> {
    drain: Drain<'a>,
    memory: Memory,
    purse: Purse,
    /// The branch that the user was on at the start. They may switch while it runs.
    branch: Option<String>,
    turns: BTreeMap<Slug, Turns>,
    /// The reasons that a person has been told of, where no driver has lived to tell them.
    told: BTreeSet<Option<String>>,
}

/// Has the drain on this machine start no more, and pauses the board's tasks. Gives those that were running.
pub fn pause(hub: &Hub) -> Result<Vec<Slug>> {
    if Lock::is_held(&lock_path(hub)) {
        fs::write(&pause_path(hub), "")?;
    }
    let running = Agenda::of_board(hub)?.tasks.into_iter().filter(Item::runs_here).map(|item| item.slug);
    running.map(|slug| Requests::of(&hub.pair(&slug)).ask_pause().map(|()| slug)).collect()
}

/// How many tasks the last drain ran at once, if it has left any undone.
pub fn earlier_jobs(hub: &Hub) -> Result<Option<usize>> {
    Ok(Memory::load(hub)?.jobs)
}

fn lock_path(hub: &Hub) -> PathBuf {
    hub.locks_folder().join("_drain.lock")
}

fn pause_path(hub: &Hub) -> PathBuf {
    hub.local_folder().join("drain.pause")
}

impl Drain<'_> {
    pub fn run(self) -> Result<Drained> {
        let hub = self.hub;
        let _awake = SleepInhibitor::start(self.machine);
        let _lock = Lock::try_take(&lock_path(hub))?.ok_or_else(|| {
            Error::new(ErrorCode::Busy, "the board is being run already").hint("lyx status").hint("lyx board pause")
        })?;
        fs::remove_file(&pause_path(hub))?;
        Config::load(Some(hub))?;
        let mut memory = Memory::load(hub)?;
        let mut purse = memory.take_purse();
        purse.cap = self.spend.or(purse.cap);
        purse.stop_at = self.stop_at.or(purse.stop_at);
        log::info!("running up to {} at once, {}", sys::text::count(self.jobs, "task"), purse.in_words());
        let inherited = memory.flags.values().flat_map(|flags| flags.texts().into_keys());
        if let keys @ [_, ..] = &Vec::from_iter(
            BTreeSet::from_iter(inherited).into_iter().filter(|key| !self.flags.texts().contains_key(key)),
        )[..]
        {
            log::info!("the tasks that an earlier drain left keep its flags: {}", keys.join(", "));
        }
        let branch = hub.warp().current_branch()?.map(|it| it.to_string());
        let mut shift =
            Shift { drain: self, memory, purse, branch, turns: Default::default(), told: Default::default() };
        let drained = shift.work()?;
        let jobs = shift.memory.jobs.filter(|_| !drained.tasks.iter().all(Item::is_done));
        let purse = (drained.stopped.is_some() && shift.is_paused()).then_some(shift.purse);
        Memory { purse, jobs, ..shift.memory }.save(hub)?;
        fs::remove_file(&pause_path(hub)).map(|()| drained)
    }
}

impl Shift<'_> {
    fn work(&mut self) -> Result<Drained> {
        let Drain { hub, jobs, watches, interrupt, .. } = self.drain;
        self.catch_up()?;
        let was_done =
            BTreeSet::from_iter(Agenda::of_board(hub)?.tasks.into_iter().filter(Item::is_done).map(|it| it.slug));
        let mut stopped = None;
        let mut caught_up = Instant::now();
        let mut first_try = FirstTry::default();
        loop {
            if caught_up.elapsed() > ASK_AGAIN {
                caught_up = self.catch_up().map(|()| Instant::now())?;
            }
            let start = Instant::now();
            let cost = self.purse.count(&status::cost::meter_of(hub), &config::prices_or_shipped(hub)?)?;
            let contents = board_of(hub).contents()?;
            let mut tasks = Agenda::of(hub, &contents, &|slug| self.flags_for(slug))?.tasks;
            let workshop = turn::state_of_the_workshop(hub);
            let circumstances = |slug: &Slug| format!("{workshop} {:?}", contents.get(slug).map(|entry| &entry.text));
            let mut due = self.take_stock(&mut tasks, &contents, circumstances)?;
            tasks.retain(|item| !was_done.contains(&item.slug) || !item.is_done());
            let waits_for_a_preflight =
                first_try.hold_back(&tasks, &mut due, |item| is_in_preflight(item, hub)) && jobs > 1;
            let running = Vec::from_iter(tasks.iter().filter(|it| it.runs_here()));
            let patience = if waits_for_a_preflight { TICK } else { LOOK_AGAIN }.max(start.elapsed() * 20);

            if stopped.is_none() {
                stopped = self.reason_to_stop(cost);
                stopped
                    .iter()
                    .filter(|_| !running.is_empty())
                    .for_each(|why| log::warn!("{why}, so the running tasks pause after their steps"));
            }
            let room = if stopped.is_some() { 0 } else { jobs.saturating_sub(running.len()) };
            let starting = due.get(..room).unwrap_or(&due);
            if stopped.is_some() {
                running.iter().try_for_each(|item| Requests::of(&hub.pair(&item.slug)).ask_pause())?;
            }
            if interrupt.wants_stop() || (running.is_empty() && starting.is_empty() && (stopped.is_some() || !watches))
            {
                return Ok(Drained { stopped: stopped.filter(|_| tasks.iter().any(|it| !it.is_done())), tasks, cost });
            }
            for (slug, stage) in starting {
                let refusal = self.start(slug, &contents).err();
                let turns = self.turns.entry(slug.clone()).or_default();
                turns.begin(circumstances(slug), *stage);
                turns.refusal = refusal;
            }
            let is_calm = || {
                let is_told_to_stop =
                    interrupt.wants_stop() || (stopped.is_none() && self.reason_to_stop(cost).is_some());
                !is_told_to_stop && running.iter().all(|item| Lock::is_held(&hub.pair(&item.slug).lock_path()))
            };
            while starting.is_empty() && start.elapsed() < patience && is_calm() {
                std::thread::sleep(TICK);
            }
        }
    }

    /// Takes in other hubs' tasks, and what they have landed.
    fn catch_up(&self) -> Result<()> {
        let hub = self.drain.hub;
        config::share(hub)?;
        if let Some(Err(error)) = config::remotes(hub)?.map(|remotes| steering::exchange::pull_prime(hub, &remotes)) {
            log::warn!("your checkout has not followed the remote: {error}");
        }
        Ok(())
    }

    fn is_paused(&self) -> bool {
        self.drain.interrupt.wants_pause() || pause_path(self.drain.hub).exists()
    }

    fn reason_to_stop(&self, cost: Dollars) -> Option<String> {
        if self.is_paused() {
            return Some("the board was paused".to_owned());
        }
        let spent =
            self.purse.cap.filter(|cap| cost >= *cap).map(|cap| format!("{cost} is spent, and the cap is {cap}"));
        spent.or(self.purse.stop_at.filter(|time| clock::now() >= *time).map(|_| "it is time to stop".to_owned()))
    }

    /// What this drain and earlier ones have been told for a task that has not begun.
    fn told_for(&self, slug: &Slug) -> Flags {
        self.drain.flags.clone().over(self.memory.flags.get(slug).cloned().unwrap_or_default())
    }

    fn flags_for(&self, slug: &Slug) -> Flags {
        self.told_for(slug).over(Flags { base: self.branch.clone(), ..Flags::default() })
    }

    /// Reports and records what has changed. Gives the tasks that are due: those that were begun, and then new ones.
    fn take_stock(
        &mut self,
        tasks: &mut [Item],
        contents: &BoardContents,
        circumstances: impl Fn(&Slug) -> String,
    ) -> Result<Vec<(Slug, Stage)>> {
        let Drain { machine, hub, watches, on_change, .. } = &self.drain;
        let mut due = Vec::new();
        let unbegun = tasks.iter().filter(|item| !matches!(item.status, Stage::Run(_)));
        let flags = unbegun
            .map(|item| (item.slug.clone(), self.told_for(&item.slug)))
            .filter(|(_, it)| *it != Flags::default());
        self.memory = Memory { flags: flags.collect(), purse: Some(self.purse.clone()), jobs: Some(self.drain.jobs) };
        self.memory.save(hub)?;

        for item in tasks.iter_mut() {
            let turns = self.turns.entry(item.slug.clone()).or_default();
            let stage = item.status;
            let pair = hub.pair(&item.slug);
            // Its driver may have been killed between the landing and the board's record of it.
            if item.is_done() && contents.get(&item.slug).is_some_and(|entry| !entry.is_done()) {
                follow(&pair);
            }
            let is_due = turns.is_due(item, &pair, circumstances(&item.slug), *watches);
            if let Some(error) = turns.refusal.clone().filter(|_| !is_due && !item.is_done()) {
                *item = item.clone().stopped(Stage::Run(TaskState::Failed), error.message, error.hints);
            }
            let now = (item.status, item.reason.clone().filter(|_| item.needs_a_person));
            if turns.shown.replace(now.clone()) != Some(now) && (turns.has_had_one() || stage == Stage::Broken) {
                on_change(item);
                let is_untold = !is_due && (turns.refusal.is_some() || stage == Stage::Run(TaskState::Interrupted));
                if is_untold && self.told.insert(item.reason.clone()) {
                    Notice::of_item(item).send(machine, hub);
                }
            }
            due.extend(is_due.then(|| (item.slug.clone(), stage)));
        }
        due.sort_by_key(|(_, stage)| *stage == Stage::Ready);
        self.hold_behind_shared_faults(tasks, contents, &mut due);
        Ok(due)
    }

    /// Starts no task that would only meet the fault at which another one has stopped.
    fn hold_behind_shared_faults(&self, tasks: &mut [Item], contents: &BoardContents, due: &mut Vec<(Slug, Stage)>) {
        let flags = |slug: &Slug| contents.get(slug).map(flags_of).unwrap_or_default().over(self.flags_for(slug));
        let has_been_tried = |item: &&Item| due.iter().all(|(slug, _)| *slug != item.slug);
        let faults = tasks.iter().filter(|item| item.affects_other_tasks).filter(has_been_tried);
        let faults =
            Vec::from_iter(faults.map(|item| SharedFault { task: item.slug.clone(), flags: flags(&item.slug) }));
        for item in tasks.iter_mut().filter(|item| item.status == Stage::Ready) {
            if let Some(reason) = faults.iter().find_map(|fault| fault.reason_to_hold(&flags(&item.slug))) {
                due.retain(|(slug, _)| *slug != item.slug);
                item.status = Stage::Held;
                item.reason = Some(reason);
            }
        }
    }

    fn start(&self, slug: &Slug, contents: &BoardContents) -> Result<()> {
        let Drain { machine, hub, flags, .. } = &self.drain;
        crate::start::prepare(machine, hub, contents.require(slug)?, flags, self.flags_for(slug))?
            .detach(machine)
            .map(drop)
    }
}
