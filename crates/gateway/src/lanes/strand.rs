//! A batch's work apart from the task's branch: from its start in a lane until it is joined or dropped.

use std::collections::BTreeMap;

use fabric::{Lane, Pair, Worktree};
use git::{CombinedChanges, CommitId, CommitRange};
use shed::{Flow, Halt};
use sys::{Error, ErrorCode, Result};
use task::{Action, LaneEvent, Step};

use crate::agent::Witness;
use crate::lane_state::{LaneContext, OpenLane};
use crate::{Gateway, Strand};

impl Gateway<'_> {
    /// Gives the batch that begins with `card` the first free lane, where it starts from `start`.
    pub fn begin_strand(&mut self, card: u32, start: CommitId) -> Result<()> {
        self.pair()?.pin_commit(&start)?;
        let lane = self.journal_mut().begin_strand(card, start);
        self.record.add_step(Action::Lane { card, event: LaneEvent::Take { lane } }).map(drop)
    }

    /// In a lane: no commit can carry what a hook has refused, so it is rescued. Says how to get it back.
    pub fn set_refused_work_aside(&mut self) -> Result<Option<String>> {
        if !self.work().has_refused_work() {
            return Ok(None);
        }
        self.work_mut().set_refused_work(false);
        let head = self.work().head();
        let reference = self.worktree.set_aside(head)?;
        let head = head.short();
        Ok(Some(format!(
            "the refused work was done in a lane; to get it: git cherry-pick --no-commit {head}..{reference}"
        )))
    }

    /// Frees the strand's lane for another.
    pub fn leave_lane(&mut self, card: u32) -> Result<()> {
        self.lanes.open.remove(&card);
        self.pair()?.pin_commit(&self.strand(card)?.span.to)?;
        self.journal_mut().free_lane_of(card);
        Ok(())
    }

    /// Ends whatever is at work on the strand, and records its result.
    pub fn stop_strand(&mut self, card: u32) -> Flow<()> {
        self.lanes.open.remove(&card);
        let open = self.strand(card)?.open.map(|_| (card, Witness::Watching));
        self.settle_lanes(Vec::from_iter(open)).or_else(|halt| if halt == Halt::Paused { Ok(()) } else { Err(halt) })
    }

    /// Forgets a strand that has no open step. Gives what it had changed, if anything.
    pub fn drop_strand(&mut self, card: u32) -> Result<Option<CommitRange>> {
        self.leave_lane(card)?;
        Ok(self.journal_mut().remove_strand(card).map(|strand| strand.span).filter(|span| span.from != span.to))
    }

    /// The strand's change; or the paths that it has changed without having seen what the task has made of them.
    pub fn change_to_join(&self, card: u32) -> Result<Result<CombinedChanges, Vec<String>>> {
        let git = self.git();
        let span = self.strand(card)?.span;
        let meanwhile = CommitRange { from: span.from.clone(), to: self.work().head().clone() };
        let own = git.combine_changes(std::slice::from_ref(&span))?;
        let both = (meanwhile.from != meanwhile.to).then(|| git.combine_changes(&[meanwhile, span])).transpose()?;
        // A submodule's new commit may be nowhere but in the lane.
        let paths = both.iter().flat_map(|both| &both.overlaps).chain(own.submodules());
        let paths = Vec::from_iter(paths.map(|path| path.to_string_lossy().into_owned()));
        Ok(if paths.is_empty() { Ok(own) } else { Err(paths) })
    }

    /// Makes the strand's change the task's next commit. Nothing is durable, and the worktree has not moved, until
    /// [`Gateway::conclude_join`].
    pub fn join(&mut self, card: u32, change: &CombinedChanges) -> Result<()> {
        let git = self.git().clone();
        let span = self.strand(card)?.span;
        let head = self.work().head().clone();
        self.record.add_step(Action::Lane { card, event: LaneEvent::Join })?;
        self.journal_mut().remove_strand(card);
        let tree = git.tree_with_changes(&head, change)?;
        if tree != git.tree_of(&head)? {
            self.move_on_to(git.recommit_tree(&tree, &head, &git.messages_in(&span)?)?)?;
        }
        Ok(())
    }

    /// In the journal only. The worktree follows once that is durable.
    pub(crate) fn move_on_to(&mut self, commit: CommitId) -> Result<()> {
        self.worktree.clear_files_blocking_merge(&commit)?;
        self.worktree.forget_set_up()?;
        self.record.journal_mut().move_on_to(commit, self.worktree.git())
    }

    pub fn conclude_join(&mut self, card: u32) -> Result<()> {
        self.commit(&format!("Join card {card}"))?;
        self.record.finish_rewind(self.worktree)
    }

    /// Removes the lanes' worktrees. No strand may be left.
    pub fn close_lanes(&mut self) -> Result<()> {
        for lane in self.services.pair.as_ref().map(Pair::lanes).transpose()?.unwrap_or_default() {
            let rescued = lane.remove()?;
            self.report_rescue(&lane, rescued);
        }
        Ok(())
    }

    /// Keeps git from collecting the strands' commits, which may have come from another hub or task.
    pub(super) fn hold_strands(&self) -> Result<()> {
        self.journal().unjoined().iter().try_for_each(|commit| self.pair()?.pin_commit(commit))
    }

    pub(super) fn open_lane(&mut self, card: u32) -> Result<OpenLane> {
        let strand = self.strand(card)?;
        let lane = self.pair()?.lane(strand.lane.unwrap_or(1));
        let worktree = match self.as_its_agent_left_it(&strand, &lane)? {
            Some(worktree) => worktree,
            None => {
                let (worktree, rescued) = lane.check_out(&strand.span.to)?;
                self.report_rescue(&lane, rescued);
                self.journal_mut().forget_refused_work_of(card);
                worktree
            }
        };
        let checker = self.checker.with_scratch(&lane.scratch);
        let context = LaneContext {
            number: lane.number,
            card,
            task_worktree: self.worktree.folder().to_owned(),
            work: self.work().clone(),
            wait: None,
            agent: None,
            ran: BTreeMap::new(),
        };
        Ok(OpenLane { worktree, checker, context })
    }

    /// The lane's worktree, if that may hold work of the strand's which is not committed yet.
    fn as_its_agent_left_it(&mut self, strand: &Strand, lane: &Lane) -> Result<Option<Worktree>> {
        let attempt = Step::open_attempt(strand.open.as_ref(), self.weft(), &self.services.scratch)?;
        match (lane.reopen()?, attempt.filter(|attempt| attempt.folder.exists())) {
            (Some(worktree), Some(_)) => Ok(Some(worktree)),
            (Some(mut worktree), None) => {
                let until = self.checker.with_scratch(&lane.scratch).last_ended();
                let set_aside = worktree.end_check(&fabric::Authorship::Until(until))?;
                self.report_rescue(lane, set_aside.map(|(reference, _)| reference));
                let is_kept =
                    strand.has_refused_work && worktree.git().resolve("HEAD")? == Some(strand.span.to.clone());
                Ok(is_kept.then_some(worktree))
            }
            // Its uncommitted work went with the worktree, so its report must not count.
            (None, attempt) => attempt.map(|attempt| attempt.withdraw()).transpose().map(|_| None),
        }
    }

    pub(crate) fn report_rescue(&mut self, lane: &Lane, places: impl IntoIterator<Item = String>) {
        for place in places {
            self.journal_mut()
                .note(format!("what lane {} held beyond the record is set aside as {place}", lane.number));
        }
    }

    pub(super) fn strand(&self, card: u32) -> Result<Strand> {
        self.journal().strands().get(&card).cloned().ok_or_else(|| {
            Error::new(ErrorCode::Damaged, format!("the record has lost track of the lane of card {card}"))
                .hint(self.command("loom rewind --to Webster"))
        })
    }
}
