use fabric::{Dock, Hub};
use formats::ReportStatus;
use gateway::{Action, Assignment, Gateway, GaveUp, StepId};
use git::{Branch, CommitId, Committed, Git};
use serde::{Deserialize, Serialize};
use shed::{Flow, Halt, Stop};
use shuttle::Role;
use sys::{Lock, Result};

use crate::merge;
use crate::parent::Parent;
use crate::state::{Landed, Mend, State, spent};

/// How often the parent may move under one task before a person is told.
const MERGE_LIMIT: usize = 25;

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Mode {
    /// One commit on the parent.
    #[default]
    Merge,
    /// That commit on the task's branch, for a person to merge.
    Handoff,
}

pub struct Landing<'a> {
    pub hub: &'a Hub,
    pub mode: Mode,
    pub subject: &'a str,
    pub body: &'a str,
    /// How many `resolve` and `recover` steps may be spent.
    pub mends: u32,
    /// Gets the review and the approval that the code, as it is now, still lacks. It may change the code.
    pub meet_obligations: &'a dyn Fn(&mut Gateway) -> Flow<()>,
}

/// What one pass through the landing came to.
enum Next {
    Landed(Landed),
    Mend(Role, Vec<String>),
    /// The task or the parent has changed, so all must be looked at again.
    Again,
}

impl Landing<'_> {
    pub fn land(&self, gateway: &mut Gateway) -> Flow<()> {
        let dock = self.hub.dock(&gateway.terms.parent);
        let _lock = enter(&dock, gateway)?;
        self.hub.warp().clear_left_locks()?;
        let parent =
            Parent { warp: self.hub.warp(), branch: gateway.terms.parent.clone(), marker: dock.move_marker.clone() };
        parent.undo_interrupted_move()?;

        let mut state = State::load(&gateway.record)?;
        if gateway.record.journal.open.is_some() {
            self.conclude_open_step(&parent, &mut state, gateway)?;
            // With the step open, a person's code could not be told from the landing's own, and was left.
            if state.landed.is_none() {
                gateway.take_in_code()?;
            }
        }
        while state.landed.is_none() {
            self.run_pending_mend(&mut state, gateway)?;
            gateway.boundary()?;
            match self.advance(&dock, &parent, &mut state, gateway)? {
                Next::Landed(landed) => state.landed = Some(landed),
                Next::Mend(role, findings) => self.order_mend(role, findings, &mut state, gateway)?,
                Next::Again => {}
            }
            state.save(&mut gateway.record)?;
        }
        Ok(())
    }

    fn advance(&self, dock: &Dock, parent: &Parent, state: &mut State, gateway: &mut Gateway) -> Flow<Next> {
        let task = gateway.worktree.git().clone();
        if task.is_merging()? {
            let findings = merge::conclude(state.excuse.is_empty(), gateway)?;
            return Ok(findings.map_or(Next::Again, |findings| Next::Mend(Role::Resolve, findings)));
        }
        if let unresolved @ [_, ..] = gateway.unresolved().as_slice() {
            return Ok(Next::Mend(Role::Recover, unresolved.to_vec()));
        }
        let (old, source) = (parent.tip()?, task.head()?);
        if !merge::has_taken_in(&old, gateway)? {
            if spent(&state.merges, &gateway.record) >= MERGE_LIMIT {
                return Err(Halt::Blocked(Stop::spent(format!(
                    "{} has moved {MERGE_LIMIT} times during this landing",
                    parent.branch
                ))));
            }
            state.merges.push(gateway.record.journal.epoch);
            state.save(&mut gateway.record)?;
            return Ok(merge::start(&old, gateway).map(|()| Next::Again)?);
        }
        if task.tree_of(&source)? == task.tree_of(&old)? {
            return Ok(Next::Landed(Landed::Empty { source, parent: old }));
        }

        let worktree = self.hub.build_dock(dock, &source)?;
        if let Some(failure) = self.verify(&worktree, &source, gateway)? {
            return Ok(Next::Mend(Role::Recover, vec![fails_when_merged(&failure, parent)]));
        }
        (self.meet_obligations)(gateway)?;
        gateway.boundary()?;
        if task.head()? != source || parent.tip()? != old {
            return Ok(Next::Again);
        }
        if self.mode == Mode::Merge {
            // Before the commit too, so that hooks and the signer are not run for a landing that must wait.
            parent.require_clear_way(&old, &source)?;
        }
        match self.commit(&worktree, (&old, &source), state, gateway)? {
            Ok(new) => self.deliver(parent, old, new, source, gateway),
            Err(finding) => Ok(Next::Mend(Role::Recover, vec![finding])),
        }
    }

    fn verify(&self, worktree: &Git, commit: &CommitId, gateway: &mut Gateway) -> Flow<Option<String>> {
        self.check_out(worktree, commit, gateway)?;
        gateway.verify_for_landing(worktree)
    }

    /// Leaves only the commit's files, the prime's copies, and ignored files, which are build outputs.
    fn check_out(&self, worktree: &Git, commit: &CommitId, gateway: &Gateway) -> Result<()> {
        worktree.detach(commit)?;
        worktree.reset_hard(commit)?;
        worktree.clean()?;
        self.hub.provide_dock(worktree, &gateway.worktree.origin.folder)
    }

    /// Squashes `source` onto `old` with `git commit`, so that hooks and signing apply.
    fn commit(
        &self,
        worktree: &Git,
        (old, source): (&CommitId, &CommitId),
        state: &State,
        gateway: &mut Gateway,
    ) -> Flow<Result<CommitId, String>> {
        gateway.announce("committing");
        self.check_out(worktree, source, gateway)?;
        // Hooks that check the branch's name refuse a detached HEAD, so the commit gets a branch while it is made.
        worktree.attach(&Branch::new(format!("lyx/_landing/{}", gateway.terms.task)), old)?;
        let subject = state.subject.as_deref().unwrap_or(self.subject);
        let committed = worktree.commit(&format!("{subject}\n\n{}", self.body));
        worktree.detach(&worktree.head()?)?;
        let new = match committed? {
            Committed::As(new) => new,
            Committed::Rejected(said) => return Ok(Err(gateway::hook_complaint(subject, &said))),
        };
        if worktree.tree_of(&new)? != worktree.tree_of(source)?
            && let Some(failure) = self.verify(worktree, &new, gateway)?
        {
            return Ok(Err(format!("a git hook changed the files of the landing commit, and after that {failure}")));
        }
        Ok(Ok(new))
    }

    fn deliver(
        &self,
        parent: &Parent,
        old: CommitId,
        new: CommitId,
        source: CommitId,
        gateway: &mut Gateway,
    ) -> Flow<Next> {
        // Hooks can take long, and this is the last moment at which a pause or an amendment can count.
        gateway.boundary()?;
        let (tree, moves_parent) = (parent.warp.tree_of(&new)?, self.mode == Mode::Merge);
        gateway.record.begin_effect(
            "landing",
            Action::Landing { old: old.clone(), new: new.clone(), source, tree, moves_parent },
        )?;
        let moved = if moves_parent { parent.advance(&old, &new) } else { Ok(()) };
        if let Err(Halt::Failed(_)) = moved {
            return moved.map(|()| Next::Again);
        }
        let mut state = State::load(&gateway.record)?;
        self.conclude_open_step(parent, &mut state, gateway)?;
        moved.map(|()| state.landed.map_or(Next::Again, Next::Landed))
    }

    /// Records what came of a landing by looking at the world, so it serves after a crash too.
    fn conclude_open_step(&self, parent: &Parent, state: &mut State, gateway: &mut Gateway) -> Flow<()> {
        let Some(Action::Landing { new, source, moves_parent, .. }) =
            gateway.record.open_step()?.map(|step| step.action)
        else {
            return Ok(());
        };
        if parent.warp.is_ancestor(&new, &parent.tip()?)? {
            state.landed = Some(Landed::Merged { commit: new, source });
        } else if !moves_parent {
            gateway.worktree.move_to(&new)?;
            gateway.record.journal.follow(gateway.worktree.git(), false)?;
            state.landed = Some(Landed::Handoff { commit: new });
        }
        state.save(&mut gateway.record)?;
        Ok(gateway.record.end_effect(if state.landed.is_some() { "landed" } else { "not landed" })?)
    }

    fn order_mend(&self, role: Role, findings: Vec<String>, state: &mut State, gateway: &Gateway) -> Flow<()> {
        let findings = [findings, state.excuse.clone()].concat();
        if spent(&state.mends, &gateway.record) >= self.mends as usize {
            let (parent, folder) = (&gateway.terms.parent, gateway.worktree.folder().display());
            let stop = match role {
                Role::Resolve => {
                    Stop::spent(format!("the merge of {parent} is not resolved, and its attempts are spent"))
                        .hint(format!("to resolve it yourself, edit and `git add` the files in {folder}"))
                }
                _ => Stop::spent(format!("the change cannot land on {parent}, and the attempts to mend it are spent")),
            };
            return Err(Halt::Blocked(stop.with(findings)));
        }
        state.mends.push(gateway.record.journal.epoch);
        state.pending = Some(Mend { id: StepId::new(format!("mend-{}-{role}", state.mends.len())), role, findings });
        Ok(())
    }

    fn run_pending_mend(&self, state: &mut State, gateway: &mut Gateway) -> Flow<()> {
        let Some(Mend { id, role, findings }) = state.pending.take() else { return Ok(()) };
        // A person may have concluded the merge while the task was stopped.
        if role == Role::Resolve && !gateway.worktree.git().is_merging()? {
            return Ok(state.save(&mut gateway.record)?);
        }
        let mut assignment = Assignment::new(id, role, u32::try_from(state.mends.len()).unwrap_or(1));
        assignment.brief.findings = findings;
        assignment.message = Some(if role == Role::Resolve {
            merge::message(gateway)
        } else {
            "Mend the change for landing".to_owned()
        });
        state.excuse = match gateway.ask(&assignment)? {
            Err(GaveUp(stop)) => [vec![stop.reason], stop.findings].concat(),
            Ok(answer) => {
                let report = answer.report()?;
                state.subject = report.subject.filter(|_| role == Role::Recover).or(state.subject.take());
                let excuse = format!("the {role} agent reported `{}`: {}", report.status, report.prose);
                Vec::from_iter((report.status != ReportStatus::Done).then_some(excuse))
            }
        };
        Ok(state.save(&mut gateway.record)?)
    }
}

/// Takes the parent's lock. The wait can be paused.
fn enter(dock: &Dock, gateway: &mut Gateway) -> Flow<Lock> {
    if let Some(lock) = Lock::try_take(&dock.lock)? {
        return Ok(lock);
    }
    log::info!("waiting for another task to finish landing on {}", gateway.terms.parent);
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
