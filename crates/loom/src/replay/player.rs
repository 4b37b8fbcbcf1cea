//! Playing a recording into a scratch run: as its agents, as its operator, and as whoever moved the parent.

use std::cell::RefCell;
use std::rc::Rc;

use fabric::Pair;
use formats::{AgentReport, ReportStatus};
use gateway::{AgentRunner, AttemptLaunch, LaneMove, ModelRequest, RunControl, TaskWeft};
use git::{CommitId, Git, TreeId};
use shed::{Flow, Halt};
use shuttle::{AgentEngineName, Attempt, AttemptEnding, AttemptOutcome, AttemptStatus, ModelSpec, Role};
use sys::fs::{self, FilesByPath, OwnedFolder};
use sys::{Interrupt, Result, stored};
use task::StepId;

use crate::WritableRun;
use crate::replay::recording::{RecordedEvent, RecordedEventKind, RunRecording};

/// The substitute for the agents, the operator and the parent branch's other users in a replay. It answers the driver
/// from a [`RunRecording`].
#[derive(Clone)]
pub(super) struct RecordingPlayer {
    pub recording: Rc<RefCell<RunRecording>>,
    /// The scratch pair in which the replay runs.
    pub pair: Pair,
}

/// The file in an attempt's folder in which [`AgentRunner::start`] leaves the outcome for [`AgentRunner::finish`].
const OUTCOME_FILE: &str = "replayed.json";

impl RecordingPlayer {
    /// Does what a person did at this stop. An edit is only written to the files, so that the driver finds it
    /// would in a live run.
    pub fn intervene(&self, run: &mut WritableRun) -> Result<()> {
        let mut recording = self.recording.borrow_mut();
        while let Some(RecordedEvent { id, kind, .. }) = recording.due(&run.weft).cloned() {
            match kind {
                RecordedEventKind::Action(action) => {
                    let old = run.execution.parent.clone();
                    run.apply(&action)?;
                    let warp = self.pair.hub.warp();
                    if let (None, Some(tip)) = (warp.tip(&run.execution.parent)?, warp.tip(&old)?) {
                        warp.set_ref(&run.execution.parent.reference(), &tip)?;
                    }
                    recording.advance();
                }
                RecordedEventKind::Edit { tree, base, documents } => {
                    let files = recording.files(&id, 1)?;
                    let git = Git::at(&self.pair.warp);
                    let journal = run.weft.journal();
                    change_code(&git, &mut recording, &id, &files, &tree)?;
                    self.repeat_foreign_merge(&git, &base, journal.work().merging().unwrap_or(journal.work().base()))?;
                    for document in documents {
                        OwnedFolder(&self.pair.weft).delete(&self.pair.weft.join(document.path()))?;
                    }
                    fs::write_files(&self.pair.weft, &fs::relative_to("outputs", files))?;
                    recording.advance();
                    break;
                }
                RecordedEventKind::Attempt { .. }
                | RecordedEventKind::Parent { .. }
                | RecordedEventKind::LaneTaken(_)
                | RecordedEventKind::LaneJoined(_) => break,
            }
        }
        Ok(())
    }

    /// Repeats a merge of the parent's commit `base` that someone other than lyx made. Its result is already in the
    /// index. Does nothing if `base` is `known`, the commit that the task had merged before.
    fn repeat_foreign_merge(&self, git: &Git, base: &CommitId, known: &CommitId) -> Result<()> {
        let Some(tree) = git.staged_tree()?.filter(|_| base != known) else { return Ok(()) };
        let head = git.head()?;
        if !git.is_merging()? && !git.is_ancestor(base, &head)? {
            self.move_parent(base)?;
            git.reset_hard(&git.commit_object(&tree, &[&head, base], "Merge by hand")?)?;
        }
        Ok(())
    }

    /// Points the scratch repository's parent branch at `commit`.
    fn move_parent(&self, commit: &CommitId) -> Result<()> {
        let warp = self.pair.hub.warp();
        let parent = self.pair.origin()?.parent;
        if warp.tip(&parent)?.as_ref() == Some(commit) { Ok(()) } else { warp.set_ref(&parent.reference(), commit) }
    }
}

/// Applies the change that `files` record to the worktree, if it gives the `expected` tree. Otherwise it notes a
/// difference.
fn change_code(
    git: &Git,
    recording: &mut RunRecording,
    id: &StepId,
    files: &FilesByPath,
    expected: &TreeId,
) -> Result<()> {
    let before = git.tree_of(&git.head()?)?;
    match files.get("change.patch").map_or(Ok(Ok(before)), |patch| git.tree_with_patch(patch))? {
        Ok(tree) if tree == *expected => git.check_out_tree(&tree)?,
        Ok(tree) => recording
            .note_difference(id, format!("it left the tree {expected}, and its recorded change now gives {tree}")),
        Err(said) => recording.note_difference(id, format!("its recorded change does not apply: {said}")),
    }
    Ok(())
}

impl AgentRunner for RecordingPlayer {
    fn are_recorded(&self) -> bool {
        true
    }

    fn choose_model(&mut self, _: &ModelRequest<'_>, _: &mut dyn FnMut() -> Flow<()>) -> Flow<ModelSpec> {
        Ok(ModelSpec::of(AgentEngineName::Manual))
    }

    fn start(&mut self, launch: AttemptLaunch<'_>) -> Result<()> {
        let mut recording = self.recording.borrow_mut();
        let result = match recording.next().cloned() {
            Some(RecordedEvent { id, kind: RecordedEventKind::Attempt { number, stored }, .. })
                if (&id, number) == (launch.step, launch.number) =>
            {
                stored.result
            }
            next => {
                let instead = next.map_or("nothing more".to_owned(), |event| event.id.to_string());
                let why = launch
                    .brief
                    .findings
                    .first()
                    .or(launch.brief.complaints.first())
                    .map(|it| format!(", because {it}"));
                recording.note_difference(
                    launch.step,
                    format!(
                        "the record has {instead} next, and the replay asks for this step{}",
                        why.unwrap_or_default()
                    ),
                );
                None
            }
        };
        let Some(result) = result else { return Ok(()) };
        let files = recording.files(launch.step, launch.number)?;
        let outputs = fs::relative_to("outputs", files.clone());

        // Changing the index would hide the conflicts of a merge that the attempt did not conclude.
        let report = outputs.get("report.md").and_then(|bytes| AgentReport::parse("", bytes).ok());
        let is_concluded = result.accepted && report.is_some_and(|report| report.status == ReportStatus::Done);
        let git = Git::at(&launch.brief.worktree);
        if launch.brief.may_edit && (is_concluded || !git.is_merging()?) {
            change_code(&git, &mut recording, launch.step, &files, &result.tree)?;
            self.repeat_foreign_merge(&git, &result.base, &launch.base)?;
        }
        if recording.has_differed() {
            return Ok(());
        }
        OwnedFolder(&launch.attempt.folder).delete(&launch.attempt.outbox())?;
        fs::write_files(&launch.attempt.outbox(), &outputs)?;
        recording.advance();
        recording.answered += 1;
        // An attempt that was cut off is cut off again, and the replay resumes as the run did.
        let ending =
            if result.outcome.ending.spends_budget() { result.outcome.ending.clone() } else { AttemptEnding::Stopped };
        stored::save(&launch.attempt.folder.join(OUTCOME_FILE), &AttemptOutcome { ending, ..result.outcome })
    }

    fn finish(&mut self, attempt: &Attempt, _: Role, _: &str, _: &Interrupt) -> Result<AttemptStatus> {
        Ok(AttemptStatus::Ended(
            stored::load(&attempt.folder.join(OUTCOME_FILE))?
                .unwrap_or_else(|| AttemptOutcome::now(AttemptEnding::Stopped)),
        ))
    }
}

impl RunControl for RecordingPlayer {
    fn boundary(&mut self, weft: &TaskWeft) -> Flow<()> {
        let mut recording = self.recording.borrow_mut();
        while let Some(event) = recording.due(weft) {
            match &event.kind {
                RecordedEventKind::Parent { commit, .. } => {
                    self.move_parent(commit)?;
                    if *weft.journal().work().base() != *commit && weft.journal().work().merging() != Some(commit) {
                        return Ok(());
                    }
                    recording.advance();
                }
                // A person's action need not pause the replay here: the pull request gets its commit first, and then
                // the replay stops by itself.
                RecordedEventKind::Edit { .. } | RecordedEventKind::Action(_)
                    if recording.has_just_committed_for_pull_request() =>
                {
                    return Ok(());
                }
                RecordedEventKind::Edit { .. } | RecordedEventKind::Action(_) => return Err(Halt::Paused),
                RecordedEventKind::Attempt { .. }
                | RecordedEventKind::LaneTaken(_)
                | RecordedEventKind::LaneJoined(_) => break,
            }
        }
        if recording.has_differed() || recording.is_at_its_end(weft) { Err(Halt::Paused) } else { Ok(()) }
    }

    fn after_step(&mut self, weft: &TaskWeft) -> Flow<()> {
        let is_intervention =
            |event: &RecordedEvent| matches!(event.kind, RecordedEventKind::Edit { .. } | RecordedEventKind::Action(_));
        let came_here = self
            .recording
            .borrow()
            .due(weft)
            .is_some_and(|event| is_intervention(event) && event.position.answer_unread);
        if came_here { Err(Halt::Paused) } else { Ok(()) }
    }

    fn grant(&mut self, turn: LaneMove<'_>) -> bool {
        let mut recording = self.recording.borrow_mut();
        match (turn, recording.next().map(|event| (&event.id, &event.kind))) {
            (LaneMove::Attempt(asked), Some((id, RecordedEventKind::Attempt { .. }))) => asked == id,
            (LaneMove::Take(asked), Some((_, RecordedEventKind::LaneTaken(card))))
            | (LaneMove::Join(asked), Some((_, RecordedEventKind::LaneJoined(card))))
                if asked == *card =>
            {
                recording.advance();
                true
            }
            _ => false,
        }
    }

    fn announce(&self, _: &str) {}
}
