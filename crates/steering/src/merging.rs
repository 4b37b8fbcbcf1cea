//! Merges by hand: another branch into a task, and a task onto its parent.

use std::path::PathBuf;

use fabric::Pair;
use gateway::Journal;
use git::{CommitId, StoreSnapshot};
use landing::HandMerge;
use loom::{Held, Run};
use serde::Serialize;
use settings::config::Config;
use status::{Status, wrong_state};
use sys::{Error, ErrorCode, Result};
use task::{Action, Flags, Step, Task, Verb, as_command};

/// Where a task's worktree stands after one of these verbs.
#[derive(Debug, Serialize)]
pub struct Merge {
    pub head: CommitId,
    pub in_progress: bool,
    /// The files that are still in conflict.
    pub conflicts: Vec<String>,
    pub rescued: Vec<String>,
    /// Why the verb did not succeed, although it has a state to report.
    #[serde(skip)]
    pub fault: Option<Error>,
}

pub enum Concluded {
    Merge(Merge),
    /// The task is being landed by hand, and a driver must go on with that.
    Landing(Box<Held>),
}

/// Merges `name`, or else the task's parent, into the task.
pub fn merge_in(pair: &Pair, name: Option<&str>) -> Result<Merge> {
    let (_held, mut merge) = take(pair)?;
    let origin = pair.origin()?;
    let warp = pair.hub.warp();
    let name = name.unwrap_or(origin.parent.as_str());
    let other = warp.tip(&git::Branch::new(name))?.map_or_else(|| warp.resolve(name), |tip| Ok(Some(tip)))?;
    let other = other.ok_or_else(|| {
        Error::new(ErrorCode::BadBase, format!("`{name}` names no branch or commit")).hint("git branch --all")
    })?;
    let base =
        pair.snapshot()?.load::<Journal>(Journal::PATH)?.map_or(origin.base, |journal| journal.work().base().clone());
    // A parent that is only behind what the task has taken in from the remote has not been rewritten.
    let is_parent = name == origin.parent.as_str() && !warp.is_ancestor(&other, &base)?;
    let started = merge.start(name, &other, is_parent.then_some(&base));
    Merge::after(pair, &merge, started)
}

/// Marks conflicts as resolved. The paths start at the worktree's top.
pub fn stage(pair: &Pair, paths: &[PathBuf]) -> Result<Merge> {
    let (_held, merge) = take(pair)?;
    Merge::after(pair, &merge, merge.stage(paths))
}

pub fn conclude(pair: &Pair) -> Result<Concluded> {
    let (held, merge) = take(pair)?;
    if !Status::read(pair).is_ok_and(|status| status.by_hand) {
        return Merge::after(pair, &merge, merge.conclude()).map(Concluded::Merge);
    }
    if let Some(Err(fault)) = merge.is_in_progress()?.then(|| merge.require_resolved()) {
        return Merge::after(pair, &merge, Err(fault)).map(Concluded::Merge);
    }
    Ok(Concluded::Landing(Box::new(held)))
}

/// Gives up the merge in progress. A landing by hand is taken back to where it began, code and record.
pub fn abort(pair: &Pair) -> Result<Merge> {
    let (held, merge) = take(pair)?;
    let Some(status) = Status::read(pair).ok().filter(|status| status.by_hand && !status.is_done()) else {
        let kept = merge.abort()?;
        return Ok(Merge { rescued: Vec::from_iter(kept), ..Merge::after(pair, &merge, Ok(()))? });
    };
    require_no_open_landing(&Run::open(&held)?, &status)?;
    let was_before =
        |then: &StoreSnapshot| Ok(then.load::<Task>(Task::PATH)?.is_none_or(|task| task.by_hand.is_none()));
    let before = pair.local_snapshot()?.latest(was_before)?.and_then(|then| Some((then.warp_commit()?, then)));
    let (head, then) = before.ok_or_else(|| wrong_state(&status, "has no record from before its landing"))?;

    let worktree = pair.worktree()?;
    if !worktree.is_on_its_branch()? {
        merge.require_clean()?;
    }
    let rescued = vec![worktree.set_aside(&head)?];
    let mut store = held.store()?;
    store.replace_everything(then.read_everything()?)?;
    store.commit_for("Give up the landing by hand", Some(&head))?;
    Ok(Merge { rescued, ..Merge::after(pair, &merge, Ok(()))? })
}

/// Readies a task to land as it is, with no agent and no review. Its verify command must still pass.
pub fn land(pair: &Pair, message: Option<&str>, verify: Option<&str>) -> Result<Held> {
    let (held, merge) = take(pair)?;
    let status = match Status::read(pair) {
        Err(error) if error.code == ErrorCode::NoTask => None,
        status => Some(status?),
    };
    if let Some(status) = &status {
        let is_repeated = |task: Task| {
            message.is_none_or(|message| task.by_hand.as_deref() == Some(message))
                && verify.is_none_or(|verify| task.verify == as_command(verify))
        };
        if status.landed.is_some() || (status.by_hand && status.is_done()) {
            return require_nothing_since(pair).map(|()| held);
        }
        if status.by_hand && pair.snapshot()?.load::<Task>(Task::PATH)?.is_some_and(is_repeated) {
            return Ok(held);
        }
        require_no_open_landing(&Run::open(&held)?, status)?;
    }
    merge.require_clean()?;
    let git = pair.worktree()?.git().clone();
    let origin = pair.origin()?;
    let config = Config::load(Some(&pair.hub))?;
    if status.is_none() && git.tree_of(&git.head()?)? == git.tree_of(&origin.base)? {
        return Err(Error::new(ErrorCode::WrongState, format!("the task `{}` has no changes to land", pair.slug))
            .hint(format!(
                "work in {}, then: lyx fabric commit -m MESSAGE --task {}",
                pair.warp.display(),
                pair.slug
            )));
    }
    let mut run = status.map(|_| crate::course::open_quiet(&held)).transpose()?;
    let planned = run
        .as_ref()
        .and_then(|run| webster::read_plan(&run.record).ok())
        .map(|plan| format!("{}\n\n{}", plan.title, plan.summary));
    let task = run.as_ref().map(|run| &run.course.task);
    let message = message.map(String::from).or(task.and_then(|task| task.by_hand.clone()));
    let message = message.or(planned).or(task.map(|task| task.intent.clone()));
    let message = message.map_or_else(|| own_message(&git, pair), Ok)?;
    let flags = Flags { verify: verify.map(String::from), ..Flags::default() };

    // This commit is what an abort goes back to.
    let head = git.head()?;
    let subject = "Note where the landing by hand begins";
    let Some(run) = &mut run else {
        held.store()?.commit_for(subject, Some(&head))?;
        let of_the_hub = config.evidence.verify.as_ref().map(|command| origin.command_from_top(command));
        let verify = flags.verify.as_deref().or(of_the_hub.as_deref()).and_then(as_command);
        let rules = loom::rules_for(&config, &flags, &loom::by_hand_recipe()?, None);
        let task =
            Task { by_hand: Some(message.clone()), ..Task::new(&message, flags, verify, rules, git.committer()?) };
        return Run::begin(&held, &origin, task, loom::by_hand_recipe()?).map(|()| held);
    };
    run.record.mark_point(subject, &head)?;
    run.apply(&Verb::Merge { message, verify: flags.verify })?;
    Ok(held)
}

/// A task lands once.
fn require_nothing_since(pair: &Pair) -> Result<()> {
    let task = &pair.slug;
    let removal = crate::removal::removal_of(pair, false);
    let tip = pair.hub.warp().tip(&pair.branch())?;
    if tip == pair.snapshot()?.warp_commit() || !pair.has_unmerged_commits(&removal)? {
        return Ok(());
    }
    let anew =
        format!("lyx fabric add NAME && lyx fabric merge-in {} --task NAME && lyx fabric merge NAME", pair.branch());
    Err(Error::new(ErrorCode::WrongState, format!("the task `{task}` is done, and its later commits need a new one"))
        .hint(anew))
}

/// The message of the task's newest commit that is no merge.
fn own_message(git: &git::Git, pair: &Pair) -> Result<String> {
    let mut commit = git.head()?;
    let base = pair.origin()?.base;
    while commit != base && git.resolve(&format!("{commit}^2"))?.is_some() {
        commit = git.resolve(&format!("{commit}^"))?.unwrap_or(base.clone());
    }
    if commit == base { Ok(format!("Merge {}", pair.slug)) } else { git.message_of(&commit) }
}

fn require_no_open_landing(run: &Run, status: &Status) -> Result<()> {
    match run.record.open_step()? {
        Some(Step { action: Action::Landing { .. }, .. }) => {
            Err(wrong_state(status, "was cut off in the middle of landing, and must go on with that first"))
        }
        _ => Ok(()),
    }
}

fn take(pair: &Pair) -> Result<(Held, HandMerge)> {
    pair.origin()?;
    let held = Held::take_as_it_is(pair)?;
    if !status::agents::live(pair).is_empty() {
        return Err(loom::agent_at_work(pair));
    }
    held.mend()?;
    Ok((held, HandMerge::open(pair)?))
}

impl Merge {
    /// An error that leaves no merge in progress has no state to report.
    fn after(pair: &Pair, merge: &HandMerge, result: Result<()>) -> Result<Self> {
        let in_progress = merge.is_in_progress()?;
        Ok(Self {
            fault: if in_progress { result.err() } else { result.map(|()| None)? },
            head: pair.worktree()?.git().head()?,
            in_progress,
            conflicts: merge.conflicts()?.iter().map(|change| change.path.display().to_string()).collect(),
            rescued: Vec::new(),
        })
    }
}
