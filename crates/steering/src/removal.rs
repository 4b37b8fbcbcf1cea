//! The verbs that delete. Each makes one plan, which a dry pass shows and a real one carries out.

use std::cmp::Reverse;
use std::iter::successors;

use fabric::{ApplyMode, Hub, HubAction, HubActionResult, Pair, RemovalOptions, SavedWork};
use git::Branch;
use landing::Landed;
use loom::{Held, Run, agent_at_work};
use settings::config;
use status::{Status, agents, open_attempts};
use sys::{Error, ErrorCode, Lock, Result, fs};

/// The removal of one pair.
struct Plan {
    item: HubAction,
    removal: RemovalOptions,
    /// Taken before the plan is made, in a real pass.
    held: Option<Held>,
    /// Whether the task is over for other hubs too.
    is_ended: bool,
}

pub fn remove(pair: &Pair, force: bool, pass: ApplyMode) -> Result<HubAction> {
    if pair.has_leftovers()? {
        return Ok(pair.plan_clearing()?.carry_out(pass, || pair.clear(&Held::here(pair)?.lock)));
    }
    let plan = Plan::make(existing(pair)?, force, pass);
    if !plan.is_ended && !pair.is_here()? {
        return Err(Error::new(ErrorCode::WrongState, format!("the task `{}` is only on the remote", pair.slug))
            .hint(format!("to end it for every hub: lyx loom abandon --task {}", pair.slug)));
    }
    Ok(plan.carry_out(pass))
}

/// Frees this hub's disk of a task that has landed. For the other hubs it stays.
pub fn put_away(pair: &Pair) -> HubAction {
    Plan { is_ended: false, ..Plan::make(pair, false, ApplyMode::Apply) }.carry_out(ApplyMode::Apply)
}

/// Removes a task that has been abandoned, saving its work.
pub(crate) fn end(pair: &Pair, pass: ApplyMode) -> Result<HubAction> {
    // A real pass has ended its agent by now.
    let plan = Plan::of(existing(pair)?, true, pass, || Ok(()));
    Ok(Plan { is_ended: true, ..plan }.carry_out(pass))
}

/// Removes the tasks that have landed.
pub fn cleanup(hub: &Hub, pass: ApplyMode) -> Result<Vec<HubAction>> {
    let mut items = Vec::new();
    for pair in children_first(hub.slugs()?.iter().map(|slug| hub.pair(slug)).collect()) {
        let status = Status::glance(&pair);
        let removal = removal_of(&pair, false);
        let is_over = status.map_or_else(|error| error.code == ErrorCode::NoTask, |status| status.is_done());
        if is_over && (removal.squashed.is_some() || pair.has_landed(&removal)?) {
            items.push(Plan::make(&pair, false, pass).unless_refused().carry_out(pass));
        }
    }
    Ok(items)
}

/// Removes the pairs whose worktree a person has deleted, and all that belongs to no pair.
pub fn prune(hub: &Hub, pass: ApplyMode) -> Result<Vec<HubAction>> {
    let locks = hub.prune_locks(pass)?;
    let deleted = children_first(hub.pairs()?).into_iter().filter(|pair| !fs::occupied(&pair.warp));
    let mut items: Vec<HubAction> =
        deleted.map(|pair| Plan::make(&pair, false, pass).unless_refused().carry_out(pass)).collect();
    items.extend(hub.prune(pass)?.into_iter().chain(locks));
    Ok(items)
}

/// Removes every pair and takes lyx out of the repository. If any part is refused, nothing is done.
pub fn unwire(hub: &Hub, force: bool, pass: ApplyMode) -> Result<Vec<HubAction>> {
    hub.unwire(ApplyMode::DryRun)?;
    let plans: Vec<Plan> = children_first(hub.pairs()?).iter().map(|pair| Plan::make(pair, force, pass)).collect();
    let is_clear = plans.iter().all(|plan| plan.item.cause.is_none());
    let is_clear = is_clear && hub.prune(ApplyMode::DryRun)?.iter().all(|item| item.cause.is_none());
    let pass = if is_clear { pass } else { ApplyMode::DryRun };
    let mut items: Vec<HubAction> = plans.into_iter().map(|plan| plan.carry_out(pass)).collect();
    items.extend(hub.prune(pass)?);
    for item in items.iter_mut().filter(|item| item.result == HubActionResult::Kept) {
        item.result = HubActionResult::Refused;
    }
    items.push(hub.unwire(if items.iter().all(|item| item.cause.is_none()) { pass } else { ApplyMode::DryRun })?);
    Ok(items)
}

fn existing(pair: &Pair) -> Result<&Pair> {
    if pair.exists()? { Ok(pair) } else { Err(pair.not_found_error()) }
}

/// A task that is stacked on another comes first, since it is measured against the other's branch.
fn children_first(mut pairs: Vec<Pair>) -> Vec<Pair> {
    let all = pairs.clone();
    let parent_of = |branch: &Branch| Some(all.iter().find(|pair| pair.branch() == *branch)?.origin().ok()?.parent);
    pairs.sort_by_cached_key(|pair| Reverse(successors(Some(pair.branch()), parent_of).take(all.len() + 1).count()));
    pairs
}

pub(crate) fn removal_of(pair: &Pair, force: bool) -> RemovalOptions {
    let landed = || pair.snapshot().ok()?.load::<landing::State>(landing::State::PATH).ok()??.landed;
    let squashed = landed().and_then(|landed| match landed {
        Landed::Merged { commit, source } | Landed::Empty { source, parent: commit } => Some((source, commit)),
        Landed::Handoff { .. } => None,
    });
    RemovalOptions { force, squashed }
}

impl Plan {
    fn make(pair: &Pair, force: bool, pass: ApplyMode) -> Self {
        Self::of(pair, force, pass, || if agents::live(pair).is_empty() { Ok(()) } else { Err(agent_at_work(pair)) })
    }

    fn of(pair: &Pair, force: bool, pass: ApplyMode, require_quiet: impl Fn() -> Result<()>) -> Self {
        let held = match pass {
            ApplyMode::Apply => Held::here(pair).map(Some),
            ApplyMode::DryRun if Lock::is_held(&pair.lock_path()) => Err(pair.busy_error()),
            ApplyMode::DryRun => Ok(None),
        };
        let removal = removal_of(pair, force);
        let is_ended = Status::glance(pair).is_ok_and(|status| status.is_done() && removal.squashed.is_some());
        match held.and_then(|held| Ok((require_quiet().and_then(|()| pair.plan_removal(&removal))?, held))) {
            Ok((item, held)) => Self { item, removal, held, is_ended },
            Err(cause) => {
                let item = HubAction::new(&pair.slug, "remove").with_result(HubActionResult::Refused, cause);
                Self { item, removal, held: None, is_ended }
            }
        }
    }

    /// For verbs that take only what is free to go.
    fn unless_refused(mut self) -> Self {
        if self.item.result == HubActionResult::Refused {
            self.item.result = HubActionResult::Kept;
        }
        self
    }

    fn carry_out(self, pass: ApplyMode) -> HubAction {
        let Some(held) = self.held else { return self.item };
        self.item.carry_out(pass, || {
            let pair = &held.pair;
            let mut saved = SavedWork::default();
            if pair.is_here()? {
                if !open_attempts(pair).is_empty() {
                    Run::open(&held)?.withdraw_attempts(pair)?;
                }
                crate::board_outcome::follow(pair);
                saved = pair.remove(&held.lock, &self.removal)?;
            }
            let remotes = config::remotes(&pair.hub)?.filter(|_| self.is_ended);
            match remotes.map(|remotes| remotes.archive_task(pair, saved.archived.as_deref())) {
                Some(Err(error)) if saved.archived.is_none() => return Err(error),
                Some(Err(error)) => log::warn!("`{}` stays on the remote: {error}", pair.slug),
                _ => {}
            }
            crate::board_outcome::follow(pair);
            Ok(saved)
        })
    }
}
