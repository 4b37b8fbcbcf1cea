//! The hub's tasks as one list: those on the board with how their runs stand, and those that were started without it.
//!
//! Reading writes nothing.

mod listing;

use std::collections::BTreeMap;
use std::path::PathBuf;

use board::{BoardContents, BoardEntry, BoardEntryKind, LastRunState, Priority};
use fabric::{Hub, Pair, Slug};
use git::{Branch, CommitId};
use serde::{Serialize, Serializer};
use shed::RowName;
use sys::text::list_first_few;
use sys::{ErrorCode, Result};
use task::{Flags, Mode, board_of, flags_of};

use crate::TaskState;

pub use self::listing::Listing;

#[derive(Debug, Default, Serialize)]
pub struct Agenda {
    pub tasks: Vec<Item>,
    pub notes: Vec<Item>,
    /// Of files on the board that cannot be entries.
    pub faults: Vec<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Item {
    #[serde(flatten, serialize_with = "as_slug_and_task")]
    pub slug: Slug,
    pub title: String,
    #[serde(flatten, serialize_with = "as_status_and_state")]
    pub status: Stage,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub row: Option<RowName>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub hints: Vec<String>,
    pub needs_a_person: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub landed: Option<CommitId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worker: Option<String>,
    pub priority: Priority,
    pub after: Vec<Slug>,
    pub flags: BTreeMap<String, String>,
    /// Its file on the board, if it is on that.
    pub path: Option<PathBuf>,
    /// What a task that comes after it must start from.
    #[serde(skip)]
    commit: Option<CommitId>,
    /// Whether another hub, or a person's `fabric merge`, has it in hand.
    #[serde(skip)]
    pub is_anothers: bool,
    #[serde(skip)]
    pub has_pull_request: bool,
    /// Whether it has stopped at a fault that other tasks would meet too.
    #[serde(skip)]
    pub affects_other_tasks: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Stage {
    Note,
    /// It can be started.
    Ready,
    /// It waits for other tasks.
    Held,
    /// Its file or its record cannot be used.
    Broken,
    /// Its run was removed before it was done.
    Abandoned,
    /// A pair with no run and no entry.
    Idle,
    #[serde(untagged)]
    #[strum(to_string = "{0}")]
    Run(TaskState),
}

/// The board has its own names for what a run calls `task` and `state`, and a script may use either.
fn as_slug_and_task<S: Serializer>(slug: &Slug, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map([("slug", slug), ("task", slug)])
}

fn as_status_and_state<S: Serializer>(stage: &Stage, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map([("status", stage), ("state", stage)])
}

impl Agenda {
    /// The board's entries, in the order in which they would be taken.
    pub fn of_board(hub: &Hub) -> Result<Self> {
        Self::of(hub, &board_of(hub).contents()?, &|_| Flags::default())
    }

    /// Every task of the hub: first those that need a person, and last those that are done.
    pub fn of_hub(hub: &Hub) -> Result<Self> {
        let contents = board_of(hub).contents()?;
        let tips = hub.current_task_tips()?;
        let mut agenda = Self::among(hub, &contents, &tips, &|_| Flags::default(), None)?;
        for (slug, tip) in
            tips.iter().filter(|(slug, _)| contents.get(slug).is_none_or(|it| it.kind == BoardEntryKind::Note))
        {
            agenda.tasks.push(Item::new(slug, Stage::Idle).with_run(&hub.pair(slug), tip.as_ref(), None));
        }
        agenda.tasks.sort_by_key(|item| match item.status {
            _ if item.needs_a_person => 0,
            Stage::Run(TaskState::Running) => 1,
            Stage::Run(TaskState::Done) | Stage::Abandoned => 4,
            Stage::Run(_) => 2,
            _ => 3,
        });
        Ok(agenda)
    }

    /// `usual` gives the flags that a task would get beside its own.
    pub fn of(hub: &Hub, contents: &BoardContents, usual: &dyn Fn(&Slug) -> Flags) -> Result<Self> {
        Self::among(hub, contents, &hub.current_task_tips()?, usual, None)
    }

    /// With `remote`, a task would start from its parent as that has it.
    pub fn among(
        hub: &Hub,
        contents: &BoardContents,
        tips: &BTreeMap<Slug, Option<CommitId>>,
        usual: &dyn Fn(&Slug) -> Flags,
        remote: Option<&str>,
    ) -> Result<Self> {
        let entries = contents.in_order(BoardEntryKind::Task);
        let item = |entry: &&BoardEntry| match Item::of(entry) {
            // A task lands once, so the record of one that is done too has nothing to add.
            item if item.landed.is_some() && item.is_done() => item,
            item if let Some(tip) = tips.get(&entry.slug) => {
                item.with_run(&hub.pair(&entry.slug), tip.as_ref(), Some(entry))
            }
            // The board's word on a run can arrive before the run's own record.
            item if item.status == Stage::Abandoned
                && entry.outcome.as_ref().is_some_and(|it| it.state == LastRunState::Running)
                && hub.weft_url().is_ok_and(|url| url.is_some()) =>
            {
                Item {
                    status: Stage::Held,
                    reason: Some("another machine has begun it".to_owned()),
                    hints: Vec::new(),
                    ..item
                }
            }
            item => item,
        };
        let mut tasks: Vec<Item> = entries.iter().map(item).collect();
        let done: BTreeMap<Slug, Option<CommitId>> =
            tasks.iter().filter(|it| it.is_done()).map(|it| (it.slug.clone(), it.commit.clone())).collect();
        for (item, entry) in tasks.iter_mut().zip(entries).filter(|(item, _)| item.status == Stage::Ready) {
            if let Err(error) = item.hold_if_early(hub, &done, &flags_of(entry).over(usual(&entry.slug)), remote) {
                let reason = format!("its base cannot be found: {error}");
                let hint = format!("lyx board edit {}", entry.slug);
                *item = item.clone().stopped(Stage::Broken, reason, vec![hint]);
            }
        }
        let notes = contents.in_order(BoardEntryKind::Note).into_iter().map(Item::of).collect();
        Ok(Self { tasks, notes, faults: contents.misnamed_files.lines() })
    }
}

impl Item {
    /// One entry of the board, and its body.
    pub fn read(hub: &Hub, slug: &Slug) -> Result<(Self, String)> {
        let contents = board_of(hub).contents()?;
        let entry = contents.require(slug)?;
        let Agenda { tasks, .. } = Agenda::of(hub, &contents, &|_| Flags::default())?;
        Ok((
            tasks.into_iter().find(|item| item.slug == *slug).unwrap_or_else(|| Self::of(entry)),
            entry.text.body.clone(),
        ))
    }

    pub fn is_done(&self) -> bool {
        self.status == Stage::Run(TaskState::Done)
    }

    /// Whether a driver of this hub is at work on it.
    pub fn runs_here(&self) -> bool {
        self.status == Stage::Run(TaskState::Running) && !self.is_anothers
    }

    fn new(slug: &Slug, status: Stage) -> Self {
        let slug = slug.clone();
        Self {
            slug,
            title: Default::default(),
            status,
            row: Default::default(),
            reason: Default::default(),
            hints: Default::default(),
            needs_a_person: Default::default(),
            landed: Default::default(),
            worker: None,
            priority: Default::default(),
            after: Default::default(),
            flags: Default::default(),
            path: Default::default(),
            commit: Default::default(),
            is_anothers: Default::default(),
            has_pull_request: Default::default(),
            affects_other_tasks: false,
        }
    }

    fn of(entry: &BoardEntry) -> Self {
        let slug = &entry.slug;
        let outcome = entry.outcome.as_ref();
        let item = Self {
            title: entry.text.title.clone(),
            priority: entry.priority,
            after: entry.after.clone(),
            flags: entry.flags().map(|(key, text)| (key.to_owned(), text.to_owned())).collect(),
            path: Some(entry.path.clone()),
            commit: outcome.and_then(|it| it.commit.clone()),
            landed: outcome.filter(|it| it.has_landed).and_then(|it| it.commit.clone()),
            ..Self::new(slug, if entry.kind == BoardEntryKind::Note { Stage::Note } else { Stage::Ready })
        };
        match outcome {
            _ if entry.is_done() => Self { status: Stage::Run(TaskState::Done), ..item },
            _ if !entry.faults.0.is_empty() => {
                item.stopped(Stage::Broken, entry.faults.lines().join("\n"), vec![format!("lyx board edit {slug}")])
            }
            Some(_) => {
                let hints =
                    vec![format!("to start it anew: lyx run --task {slug}"), format!("or: lyx board remove {slug}")];
                Self { status: Stage::Abandoned, hints, ..item }
            }
            None => item,
        }
    }

    pub fn stopped(self, status: Stage, reason: String, hints: Vec<String>) -> Self {
        Self { status, reason: Some(reason), hints, needs_a_person: true, ..self }
    }

    fn with_run(self, pair: &Pair, tip: Option<&CommitId>, entry: Option<&BoardEntry>) -> Self {
        let run = match Listing::read(pair, tip) {
            Ok(run) => run,
            Err(error) if error.code == ErrorCode::NoTask => return self,
            Err(error) => return self.stopped(Stage::Broken, error.message, error.hints),
        };
        if entry
            .is_some_and(|it| it.outcome.is_none() && it.faults.0.is_empty() && !run.title.starts_with(&it.text.title))
        {
            let hint = format!("rename its file, {}", self.path.clone().unwrap_or_default().display());
            return self.stopped(Stage::Broken, "another task has its name".to_owned(), vec![hint]);
        }
        Self {
            title: if self.path.is_some() { self.title } else { run.title },
            status: Stage::Run(run.state),
            needs_a_person: run.needs_a_person,
            row: Some(run.row).filter(|_| run.state != TaskState::Done),
            reason: run.reason,
            hints: run.hints,
            commit: run.landed.clone().or(run.handoff),
            landed: run.landed,
            worker: run.worker,
            is_anothers: run.is_anothers,
            has_pull_request: run.has_pull_request,
            affects_other_tasks: run.affects_other_tasks,
            ..self
        }
    }

    /// `done` has the commits of the tasks that are.
    fn hold_if_early(
        &mut self,
        hub: &Hub,
        done: &BTreeMap<Slug, Option<CommitId>>,
        flags: &Flags,
        remote: Option<&str>,
    ) -> Result<()> {
        if let open @ [_, ..] =
            &Vec::from_iter(self.after.iter().filter(|it| !done.contains_key(it)).map(Slug::as_str))[..]
        {
            self.status = Stage::Held;
            self.reason = Some(format!("it waits for {}", list_first_few(open)));
            return Ok(());
        }
        let git = hub.warp();
        for (other, commit) in self.after.iter().filter_map(|other| Some((other, done.get(other)?.as_ref()?))) {
            let Some(parent) = flags.base.as_ref().map(Branch::new).or(git.current_branch()?) else { break };
            let remote = (flags.land == Some(Mode::Pr))
                .then(|| git.usual_remote())
                .transpose()?
                .flatten()
                .or(remote.map(String::from));
            let start = match hub.pair(&self.slug).origin() {
                Ok(origin) => Some(origin.base),
                Err(_) => git.resolve(&remote.map_or(parent.to_string(), |remote| parent.on_remote(&remote)))?,
            };
            let holds = |start: &CommitId| {
                Ok(git.is_ancestor(commit, start)? || (git.has(commit)? && git.is_already_merged(commit, start)?))
            };
            if start.as_ref().map_or::<Result<bool>, _>(Ok(true), holds)? {
                continue;
            }
            self.status = Stage::Held;
            self.needs_a_person = true;
            self.reason = Some(format!("it would start from {parent} without the work of {other}"));
            self.hints = vec![
                format!("on {parent}: git merge {}", commit.short()),
                format!("or to start it without: lyx board edit {} --not-after {other}", self.slug),
            ];
            break;
        }
        Ok(())
    }
}
