use fabric::{Dock, Hub, Tenure};
use formats::ReportStatus;
use gateway::{Assignment, Gateway, GaveUp, StepId};
use git::{Branch, CommitId, Committed, Git};
use serde::{Deserialize, Serialize};
use shed::{Flow, Halt, Stop};
use shuttle::Role;
use sys::{Lock, Result};

use crate::merge;
use crate::parent::Parent;
use crate::state::{Landed, Mend, State, spent};
use crate::upstream::Target;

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
    /// The task's claim, in a hub that pushes.
    pub tenure: Option<&'a Tenure>,
    pub mode: Mode,
    pub subject: &'a str,
    pub body: &'a str,
    pub menders: Menders,
    /// Gets the review and the approval that the code, as it is now, still lacks. It may change the code.
    pub meet_obligations: &'a dyn Fn(&mut Gateway) -> Flow<()>,
}

/// Who mends a conflict, or a check that fails.
#[derive(Clone, Copy, PartialEq)]
pub enum Menders {
    /// In up to this many `resolve` and `recover` steps.
    Agents(u32),
    Person,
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
        let (branch, base) = (gateway.terms.parent.clone(), gateway.record.journal.base.clone());
        let parent = Parent { warp: self.hub.warp(), branch, base, marker: dock.move_marker.clone() };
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
        let target = Target::find(parent, self.upstream(), gateway)?;
        let (old, source) = (target.old.clone(), task.head()?);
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
        if task.head()? != source || Target::find(parent, self.upstream(), gateway)? != target {
            return Ok(Next::Again);
        }
        if self.mode == Mode::Merge {
            // Before the commit too, so that hooks and the signer are not run for a landing that must wait.
            parent.require_clear_way(&target.local, &source)?;
        }
        Ok(match self.commit(&worktree, (&old, &source), state, gateway)? {
            Ok(new) => {
                self.deliver((parent, &worktree), &target, (source, new), gateway)?.map_or(Next::Again, Next::Landed)
            }
            Err(finding) => Next::Mend(Role::Recover, vec![finding]),
        })
    }

    /// The claim, if the landing needs it. A handoff moves nothing that another hub could.
    pub(crate) fn upstream(&self) -> Option<&Tenure> {
        self.tenure.filter(|_| self.mode == Mode::Merge)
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
        let subject = state.subject.as_deref().filter(|_| self.menders != Menders::Person).unwrap_or(self.subject);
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

    fn order_mend(&self, role: Role, findings: Vec<String>, state: &mut State, gateway: &Gateway) -> Flow<()> {
        let (parent, folder) = (&gateway.terms.parent, gateway.worktree.folder().display());
        let Menders::Agents(mends) = self.menders else {
            let stop = match role {
                Role::Resolve => Stop::because(format!("the merge of {parent} is not resolved"))
                    .hint(format!("edit the files in {folder}, and there: lyx fabric merge-stage PATH")),
                _ => Stop::because(format!("the change cannot land on {parent}")).hint(format!("mend it in {folder}")),
            };
            return Err(Halt::Waiting(stop.with(findings)));
        };
        let findings = [findings, state.excuse.clone()].concat();
        if spent(&state.mends, &gateway.record) >= mends as usize {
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
        if self.menders == Menders::Person || (role == Role::Resolve && !gateway.worktree.git().is_merging()?) {
            return Ok(state.save(&mut gateway.record)?);
        }
        let mut assignment = Assignment::new(id, role, u32::try_from(state.mends.len()).unwrap_or(1));
        assignment.brief.findings = findings;
        assignment.message = Some(if role == Role::Resolve {
            merge::message(gateway.terms.parent.as_str())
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
