//! One turn at the parent: merge it in, check, meet the gates, commit and deliver, again until that holds.

use audit::Bench;
use burler::Feedback;
use fabric::{HeldClaim, LandingPaths};
use gateway::Gateway;
use git::{CommitId, CommitOutcome};
use shed::{Flow, Halt, Stop};
use shuttle::Role;
use sys::{Lock, Result};
use task::{Mode, Style};

use crate::parent::Parent;
use crate::state::{Landed, State, spent};
use crate::upstream::{Race, Target};
use crate::{Landing, Menders, commit, merge, migrations};

/// How often the parent may move under one task before a person is told.
const MERGE_LIMIT: usize = 25;

/// What one pass through the landing came to.
enum Next {
    /// The commit is where the mode wants it, or there is nothing to commit.
    Delivered,
    Mend(Role, Vec<String>),
    /// The task or the parent has changed, so all must be looked at again.
    Again,
}

impl Landing<'_> {
    pub fn land(&self, gateway: &mut Gateway) -> Flow<()> {
        if self.mode == Mode::Pr { self.see_through(gateway) } else { self.take_turn(gateway) }
    }

    /// Waits for the task's turn at the parent, and goes on until the change is delivered.
    pub(crate) fn take_turn(&self, gateway: &mut Gateway) -> Flow<()> {
        let (dock, parent) = self.dock(gateway);
        let _lock = enter(&dock, gateway)?;
        self.hub.clear_left_locks()?;
        parent.undo_interrupted_move()?;

        let mut state = State::load(gateway.record())?;
        if gateway.work().open_step().is_some() {
            self.conclude_open_step(&parent, &mut state, gateway)?;
            // With the step open, a person's code could not be told from the landing's own, and was left.
            if state.landed.is_none() {
                gateway.take_in_code()?;
            }
            if self.mode == Mode::Pr {
                return Ok(());
            }
        }
        let mut race = Race::of(&parent, self.upstream());
        while state.landed.is_none() {
            self.run_pending_mend(&mut state, gateway)?;
            gateway.boundary()?;
            match self.advance(&parent, &mut race, &mut state, gateway)? {
                Next::Delivered => return Ok(state.save(gateway)?),
                Next::Mend(role, findings) => self.order_mend(role, findings, &mut state, gateway)?,
                Next::Again => {}
            }
            state.save(gateway)?;
        }
        Ok(())
    }

    pub(crate) fn dock(&self, gateway: &Gateway) -> (LandingPaths, Parent) {
        let branch = gateway.terms().parent.clone();
        let base = gateway.work().base().clone();
        let dock = self.hub.landing_paths(&branch);
        let parent = Parent { warp: self.hub.warp(), branch, base, marker: dock.move_marker.clone() };
        (dock, parent)
    }

    fn advance(&self, parent: &Parent, race: &mut Race, state: &mut State, gateway: &mut Gateway) -> Flow<Next> {
        let task = gateway.git().clone();
        if task.is_merging()? {
            let findings = merge::conclude(state.excuse.is_empty(), gateway)?;
            return Ok(findings.map_or(Next::Again, |findings| Next::Mend(Role::Resolve, findings)));
        }
        if let unresolved @ [_, ..] = gateway.unresolved().as_slice() {
            return Ok(Next::Mend(Role::Recover, unresolved.to_vec()));
        }
        if self.menders != Menders::Person && Feedback::answer(gateway)? {
            return Ok(Next::Again);
        }
        race.await_turn(gateway)?;
        let target = self.target(parent, gateway)?;
        let old = target.old.clone();
        let source = task.head()?;
        if !merge::has_taken_in(&old, gateway)? {
            if spent(&state.merges, gateway.record()) >= MERGE_LIMIT {
                return Err(Halt::Blocked(Stop::spent(format!(
                    "{} has moved {MERGE_LIMIT} times during this landing",
                    parent.branch
                ))));
            }
            state.merges.push(gateway.journal().epoch());
            state.save(gateway)?;
            return Ok(merge::start(&old, gateway).map(|()| Next::Again)?);
        }
        if task.tree_of(&source)? == task.tree_of(&old)? {
            self.require_no_pull(state, gateway)?;
            state.landed = Some(Landed::Empty { source, parent: old });
            return Ok(Next::Delivered);
        }

        if let clashes @ [_, ..] = &migrations::clashes(&old, gateway)?[..] {
            return Ok(Next::Mend(Role::Recover, clashes.to_vec()));
        }
        if let Some(failure) = self.check(&source, parent, gateway)? {
            return Ok(Next::Mend(Role::Recover, vec![failure]));
        }
        self.gates.meet(gateway)?;
        gateway.boundary()?;
        if task.head()? != source || !race.is_first() {
            return Ok(Next::Again);
        }
        // A pull request need not be on the newest commit of a busy parent.
        if self.mode != Mode::Pr && self.target(parent, gateway)? != target {
            race.note_loss();
            return Ok(Next::Again);
        }
        match self.mode {
            // Before the commit too, so that hooks and the signer are not run for a landing that must wait.
            Mode::Merge => drop(parent.require_clear_way(&target.local, &source)?),
            Mode::Pr if state.keep_pull_if_current(&old, gateway)? => return Ok(Next::Delivered),
            Mode::Pr | Mode::Handoff => {}
        }
        let bench = Bench::take(gateway)?;
        Ok(match self.commit(&bench, (&old, &source), state, gateway)? {
            Ok(new) if self.deliver((parent, bench.git()), &target, (source, new.clone()), race, state, gateway)? => {
                Next::Delivered
            }
            Ok(_) => Next::Again,
            Err(finding) => Next::Mend(Role::Recover, vec![finding]),
        })
    }

    /// Runs all that must pass on the task's commit `source`, and audits that pass. Gives the first failure.
    fn check(&self, source: &CommitId, parent: &Parent, gateway: &mut Gateway) -> Flow<Option<String>> {
        let bench = Bench::take(gateway)?;
        if let Some(failure) = bench.check(source, &self.gates.commands(gateway)?, gateway)? {
            return Ok(Some(fails_when_merged(&failure, parent)));
        }
        let failure = self.gates.prove(&bench, gateway)?;
        // The audit takes a bench itself, and this one is the warmest.
        drop(bench);
        failure.map_or_else(|| audit::run(gateway), |failure| Ok(Some(failure)))
    }

    pub(crate) fn target(&self, parent: &Parent, gateway: &mut Gateway) -> Flow<Target> {
        match self.pr_target.filter(|_| self.mode == Mode::Pr) {
            Some(pr_target) => {
                pr_target.tip_of(&parent.branch).map(|tip| Target { old: tip.clone(), local: tip, pushed: None })
            }
            None => Target::find(parent, self.upstream(), gateway),
        }
    }

    /// The claim, if the landing needs it. A handoff moves nothing that another hub could.
    pub(crate) fn upstream(&self) -> Option<&HeldClaim> {
        self.tenure.filter(|_| self.mode == Mode::Merge)
    }

    /// Makes the commit that brings the files of `source` onto `old`, or says what stands in its way.
    fn commit(
        &self,
        bench: &Bench,
        (old, source): (&CommitId, &CommitId),
        state: &State,
        gateway: &mut Gateway,
    ) -> Flow<Result<CommitId, String>> {
        let summary = self.gates.message(gateway)?;
        let pushed =
            state.pull.as_ref().filter(|_| self.mode == Mode::Pr).and_then(|pull| Some((pull, pull.onto.as_ref()?)));
        let (parents, mut message) = match pushed {
            // Where a hook has needed a mender's subject, it would not take one for each of two commits.
            Some((pull, onto)) => pull.next_commit(bench, (onto, old, source), state.subject.is_none(), gateway)?,
            None => ((old.clone(), self.keeps_history(old, source, gateway)?.then_some(source)), summary),
        };
        message.subject = state.subject.clone().filter(|_| self.menders != Menders::Person).unwrap_or(message.subject);
        let new = match commit::commit(bench, source, (&parents.0, parents.1), &message, gateway)? {
            CommitOutcome::Created(new) => new,
            CommitOutcome::Rejected(said) => return Ok(Err(gateway.hook_complaint(&message.subject, &said)?)),
        };
        if bench.git().tree_of(&new)? != bench.git().tree_of(source)? {
            let failure = bench.check(&new, &self.gates.commands(gateway)?, gateway)?;
            if let Some(fault) = failure.or(self.gates.excess(&new, gateway)?) {
                return Ok(Err(format!("a git hook changed the files of the landing commit, and after that {fault}")));
            }
        }
        Ok(Ok(new))
    }

    fn keeps_history(&self, old: &CommitId, source: &CommitId, gateway: &Gateway) -> Result<bool> {
        if (self.mode, self.style) != (Mode::Merge, Style::Merge) {
            return Ok(false);
        }
        let holds_dropped = merge::holds_dropped_commits(gateway.git(), old, source)?;
        if holds_dropped {
            log::warn!("the task's history has commits that {} has dropped, so it is squashed", gateway.terms().parent);
        }
        Ok(!holds_dropped)
    }
}

/// Takes the parent's lock. The wait can be paused.
pub(crate) fn enter(dock: &LandingPaths, gateway: &mut Gateway) -> Flow<Lock> {
    if let Some(lock) = Lock::try_take(&dock.lock)? {
        return Ok(lock);
    }
    log::info!("waiting for another task to finish landing on {}", gateway.terms().parent);
    let (sender, taken) = std::sync::mpsc::channel();
    let path = dock.lock.clone();
    std::thread::spawn(move || sender.send(Lock::take_quietly(&path)));
    loop {
        match taken.recv_timeout(std::time::Duration::from_millis(500)) {
            Ok(lock) => return Ok(lock?),
            Err(_) => gateway.boundary()?,
        }
    }
}

fn fails_when_merged(failure: &str, parent: &Parent) -> String {
    format!(
        "In a clean checkout of the task, with {} merged in, {failure}\nIf it passes in the task's own worktree, it \
         depends on a file that git ignores.",
        parent.branch
    )
}
