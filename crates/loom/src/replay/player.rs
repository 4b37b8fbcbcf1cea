//! Plays a tape's cues into a scratch run: as its agents, as its operator, and as whoever moved the parent.

use std::cell::RefCell;
use std::rc::Rc;

use fabric::Pair;
use formats::{AgentReport, ReportStatus};
use gateway::{Agents, Control, Launch, Need, Record, Turn};
use git::{CommitId, Git, TreeId};
use shed::{Flow, Halt};
use shuttle::{AgentEngineName, Attempt, AttemptEnding, AttemptOutcome, AttemptStatus, ModelSpec, Role};
use sys::fs::{self, FilesByPath, OwnedFolder};
use sys::{Interrupt, Result, stored};
use task::StepId;

use crate::Run;
use crate::replay::tape::{Cue, CueKind, Tape};

#[derive(Clone)]
pub(super) struct Player {
    pub tape: Rc<RefCell<Tape>>,
    /// The scratch pair.
    pub pair: Pair,
}

/// Where [`Agents::start`] leaves an attempt's ending for [`Agents::finish`].
const OUTCOME: &str = "replayed.json";

impl Player {
    /// Does what a person did at this stop. An edit is only made, for the driver to find as it would.
    pub fn intervene(&self, run: &mut Run) -> Result<()> {
        let mut tape = self.tape.borrow_mut();
        while let Some(Cue { id, kind, .. }) = tape.due(&run.record).cloned() {
            match kind {
                CueKind::Verb(verb) => {
                    let old = run.course.parent.clone();
                    run.apply(&verb)?;
                    let warp = self.pair.hub.warp();
                    if let (None, Some(tip)) = (warp.tip(&run.course.parent)?, warp.tip(&old)?) {
                        warp.set_ref(&run.course.parent.reference(), &tip)?;
                    }
                    tape.advance();
                }
                CueKind::Edit { tree, base, documents } => {
                    let files = tape.files(&id, 1)?;
                    let git = Git::at(&self.pair.warp);
                    let journal = run.record.journal();
                    change_code(&git, &mut tape, &id, &files, &tree)?;
                    self.take_in(&git, &base, journal.work().merging().unwrap_or(journal.work().base()))?;
                    for document in documents {
                        OwnedFolder(&self.pair.weft).delete(&self.pair.weft.join(document.path()))?;
                    }
                    fs::write_files(&self.pair.weft, &fs::relative_to("outputs", files))?;
                    tape.advance();
                    break;
                }
                CueKind::Attempt { .. } | CueKind::Parent { .. } | CueKind::Take(_) | CueKind::Join(_) => break,
            }
        }
        Ok(())
    }

    /// Repeats a merge of the parent that someone other than lyx made; its result is already in the index.
    fn take_in(&self, git: &Git, base: &CommitId, known: &CommitId) -> Result<()> {
        let Some(tree) = git.staged_tree()?.filter(|_| base != known) else { return Ok(()) };
        let head = git.head()?;
        if !git.is_merging()? && !git.is_ancestor(base, &head)? {
            self.move_parent(base)?;
            git.reset_hard(&git.commit_object(&tree, &[&head, base], "Merge by hand")?)?;
        }
        Ok(())
    }

    fn move_parent(&self, commit: &CommitId) -> Result<()> {
        let warp = self.pair.hub.warp();
        let parent = self.pair.origin()?.parent;
        if warp.tip(&parent)?.as_ref() == Some(commit) { Ok(()) } else { warp.set_ref(&parent.reference(), commit) }
    }
}

/// Applies a recorded change to the worktree, if it gives the recorded tree.
fn change_code(git: &Git, tape: &mut Tape, id: &StepId, files: &FilesByPath, expected: &TreeId) -> Result<()> {
    let before = git.tree_of(&git.head()?)?;
    match files.get("change.patch").map_or(Ok(Ok(before)), |patch| git.tree_with_patch(patch))? {
        Ok(tree) if tree == *expected => git.check_out_tree(&tree)?,
        Ok(tree) => tape.differ(id, format!("it left the tree {expected}, and its recorded change now gives {tree}")),
        Err(said) => tape.differ(id, format!("its recorded change does not apply: {said}")),
    }
    Ok(())
}

impl Agents for Player {
    fn are_recorded(&self) -> bool {
        true
    }

    fn cast(&mut self, _: &Need<'_>, _: &mut dyn FnMut() -> Flow<()>) -> Flow<ModelSpec> {
        Ok(ModelSpec::of(AgentEngineName::Manual))
    }

    fn start(&mut self, launch: Launch<'_>) -> Result<()> {
        let mut tape = self.tape.borrow_mut();
        let result = match tape.next().cloned() {
            Some(Cue { id, kind: CueKind::Attempt { number, record }, .. })
                if (&id, number) == (launch.step, launch.number) =>
            {
                record.result
            }
            next => {
                let instead = next.map_or("nothing more".to_owned(), |cue| cue.id.to_string());
                let why = launch
                    .brief
                    .findings
                    .first()
                    .or(launch.brief.complaints.first())
                    .map(|it| format!(", because {it}"));
                tape.differ(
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
        let files = tape.files(launch.step, launch.number)?;
        let outputs = fs::relative_to("outputs", files.clone());

        // Changing the index would hide the conflicts of a merge that the attempt did not conclude.
        let report = outputs.get("report.md").and_then(|bytes| AgentReport::parse("", bytes).ok());
        let is_concluded = result.accepted && report.is_some_and(|report| report.status == ReportStatus::Done);
        let git = Git::at(&launch.brief.worktree);
        if launch.brief.may_edit && (is_concluded || !git.is_merging()?) {
            change_code(&git, &mut tape, launch.step, &files, &result.tree)?;
            self.take_in(&git, &result.base, &launch.base)?;
        }
        if tape.has_differed() {
            return Ok(());
        }
        OwnedFolder(&launch.attempt.folder).delete(&launch.attempt.outbox())?;
        fs::write_files(&launch.attempt.outbox(), &outputs)?;
        tape.advance();
        tape.answered += 1;
        // An attempt that was cut off is cut off again, and the replay resumes as the run did.
        let ending =
            if result.outcome.ending.spends_budget() { result.outcome.ending.clone() } else { AttemptEnding::Stopped };
        stored::save(&launch.attempt.folder.join(OUTCOME), &AttemptOutcome { ending, ..result.outcome })
    }

    fn finish(&mut self, attempt: &Attempt, _: Role, _: &str, _: &Interrupt) -> Result<AttemptStatus> {
        Ok(AttemptStatus::Ended(
            stored::load(&attempt.folder.join(OUTCOME))?.unwrap_or_else(|| AttemptOutcome::now(AttemptEnding::Stopped)),
        ))
    }
}

impl Control for Player {
    fn boundary(&mut self, record: &Record) -> Flow<()> {
        let mut tape = self.tape.borrow_mut();
        while let Some(cue) = tape.due(record) {
            match &cue.kind {
                CueKind::Parent { commit, .. } => {
                    self.move_parent(commit)?;
                    if *record.journal().work().base() != *commit && record.journal().work().merging() != Some(commit) {
                        return Ok(());
                    }
                    tape.advance();
                }
                // The pull request gets its commit first, and then the replay stops by itself.
                CueKind::Edit { .. } | CueKind::Verb(_) if tape.has_just_proposed() => return Ok(()),
                CueKind::Edit { .. } | CueKind::Verb(_) => return Err(Halt::Paused),
                CueKind::Attempt { .. } | CueKind::Take(_) | CueKind::Join(_) => break,
            }
        }
        if tape.has_differed() || tape.is_at_its_end(record) { Err(Halt::Paused) } else { Ok(()) }
    }

    fn after_step(&mut self, record: &Record) -> Flow<()> {
        let is_intervention = |cue: &Cue| matches!(cue.kind, CueKind::Edit { .. } | CueKind::Verb(_));
        let came_here =
            self.tape.borrow().due(record).is_some_and(|cue| is_intervention(cue) && cue.moment.answer_unread);
        if came_here { Err(Halt::Paused) } else { Ok(()) }
    }

    fn grant(&mut self, turn: Turn<'_>) -> bool {
        let mut tape = self.tape.borrow_mut();
        match (turn, tape.next().map(|cue| (&cue.id, &cue.kind))) {
            (Turn::Attempt(asked), Some((id, CueKind::Attempt { .. }))) => asked == id,
            (Turn::Take(asked), Some((_, CueKind::Take(card))))
            | (Turn::Join(asked), Some((_, CueKind::Join(card))))
                if asked == *card =>
            {
                tape.advance();
                true
            }
            _ => false,
        }
    }

    fn announce(&self, _: &str) {}
}
