//! A run's record as one sequence of what came from outside the program.

use std::collections::VecDeque;
use std::path::PathBuf;

use evidence::RunPosition;
use fabric::Pair;
use gateway::Record;
use git::{CommitId, StoreSnapshot, TreeId};
use shed::{Entry, Mark, State, Stop, Walk};
use shuttle::TaskDocument;
use sys::Result;
use sys::fs::{self, FilesByPath};
use task::weft::{STATUS, require};
use task::{Action, AttemptRecord, LaneEvent, Step, StepId, Verb};

use crate::replay::Difference;

pub(super) struct Tape {
    cues: VecDeque<Cue>,
    /// Those that were played, to hold the replay's own record against.
    played: Vec<Cue>,
    weft: StoreSnapshot,
    checkout: PathBuf,
    walk: Walk,
    difference: Option<Difference>,
    pub answered: usize,
}

#[derive(Clone)]
pub(super) struct Cue {
    pub id: StepId,
    pub moment: RunPosition,
    pub kind: CueKind,
}

#[derive(Clone)]
pub(super) enum CueKind {
    Attempt {
        number: usize,
        record: Box<AttemptRecord>,
    },
    /// The parent was at this commit: to be merged, or to be landed on with this tree.
    Parent {
        commit: CommitId,
        landing: Option<TreeId>,
        proposes: bool,
    },
    Edit {
        tree: TreeId,
        base: CommitId,
        documents: Vec<TaskDocument>,
    },
    Verb(Verb),
    /// The batch that begins with this card was given a lane.
    Take(u32),
    /// It came to be joined.
    Join(u32),
}

impl Tape {
    pub fn read(pair: &Pair) -> Result<Self> {
        let weft = pair.snapshot()?;
        let walk = require(&weft, STATUS, pair)?;
        let mut cues = Vec::new();
        for Step { id, began, action, .. } in task::weft::steps(&weft)? {
            let cue = |moment, kind| Cue { id: id.clone(), moment, kind };

            match action {
                Action::Agent(agent) => {
                    let ended = agent.attempts.into_iter().zip(1..).filter(|(record, _)| record.result.is_some());
                    cues.extend(ended.map(|(record, number)| {
                        cue(record.began, CueKind::Attempt { number, record: Box::new(record) })
                    }));
                }
                Action::Merge { parent, .. } => {
                    cues.push(cue(began, CueKind::Parent { commit: parent, landing: None, proposes: false }))
                }
                Action::Landing { old, tree, proposes, .. } => {
                    cues.push(cue(began, CueKind::Parent { commit: old, landing: Some(tree), proposes }))
                }
                Action::Edit { tree, base, documents, .. } => {
                    cues.push(cue(began, CueKind::Edit { tree, base, documents }))
                }
                Action::Lane { card, event: LaneEvent::Take { .. } } => cues.push(cue(began, CueKind::Take(card))),
                Action::Lane { card, .. } => cues.push(cue(began, CueKind::Join(card))),
                Action::Verb(action) => cues.push(cue(began, CueKind::Verb(action))),
            }
        }
        cues.sort_by_key(|cue| cue.moment.sequence);
        Ok(Self {
            cues: cues.into(),
            played: Vec::new(),
            weft,
            checkout: pair.weft.clone(),
            walk,
            difference: None,
            answered: 0,
        })
    }

    pub fn take_terms(&mut self) -> Option<Verb> {
        self.cues.pop_front().and_then(|cue| if let CueKind::Verb(verb) = cue.kind { Some(verb) } else { None })
    }

    pub fn next(&self) -> Option<&Cue> {
        self.cues.front()
    }

    /// The next cue, if the replay has come as far as the run had when it happened.
    pub fn due(&self, record: &Record) -> Option<&Cue> {
        self.next().filter(|Cue { moment, kind, .. }| {
            let follows_a_failure = moment.check_failed && matches!(kind, CueKind::Edit { .. } | CueKind::Verb(_));
            moment.rows_done <= record.rows_done()
                && moment.blocks <= record.journal().blocks()
                && (record.journal().work().check_failed() || !follows_a_failure)
        })
    }

    /// The block that the run met next, where the replay has nothing to do but wait.
    pub fn block_after(&self, replay: &Walk) -> Option<Stop> {
        let done = replay.history.len();
        let is_idle = matches!(replay.state, State::Waiting | State::Blocked)
            && self.next().is_none_or(|cue| cue.moment.rows_done > done);
        let entry = self.walk.history.get(done).filter(|entry| is_idle && entry.outcome == Mark::Stuck)?;
        Some(Stop::because(entry.reason.clone().unwrap_or_default()))
    }

    pub fn has_just_proposed(&self) -> bool {
        self.played.last().is_some_and(|cue| matches!(cue.kind, CueKind::Parent { proposes: true, .. }))
    }

    pub fn has_a_verb_next(&self) -> bool {
        self.next().is_some_and(|cue| matches!(cue.kind, CueKind::Verb(_)))
    }

    pub fn advance(&mut self) {
        self.played.extend(self.cues.pop_front());
    }

    pub fn remaining(&self) -> usize {
        self.cues.len()
    }

    pub fn blocks_before_next(&self) -> u32 {
        self.next().map_or(0, |cue| cue.moment.blocks)
    }

    /// Whether the run was not finished, and the replay has caught up with it.
    pub fn is_at_its_end(&self, record: &Record) -> bool {
        self.cues.is_empty() && self.walk.state != State::Done && record.rows_done() >= self.walk.history.len()
    }

    /// The files of an attempt, from the weft's checkout where that has the step, so that tampering there is noticed.
    pub fn files(&self, id: &StepId, number: usize) -> Result<FilesByPath> {
        let folder = format!("{}/{number}", id.folder());
        let mut files = self.weft.read_all(&folder)?;
        if fs::read(&self.checkout.join(id.path()))? == self.weft.read(&id.path())? {
            let on_disk = |path: String| fs::read(&self.checkout.join(&path)).transpose().map(|read| Ok((path, read?)));
            files = files.into_keys().filter_map(on_disk).collect::<Result<_>>()?;
        }
        Ok(fs::relative_to(&folder, files))
    }

    pub fn differ(&mut self, step: impl ToString, reason: impl Into<String>) {
        self.difference.get_or_insert(Difference { step: step.to_string(), reason: reason.into() });
    }

    pub fn has_differed(&self) -> bool {
        self.difference.is_some()
    }

    /// Holds the finished replay against the record. `landed` is the tree that the replay landed.
    pub fn first_difference(
        &self,
        walk: &Walk,
        record: &Record,
        landed: Option<&TreeId>,
    ) -> Result<Option<Difference>> {
        let difference = |step: &dyn ToString, reason: String| Some(Difference { step: step.to_string(), reason });
        let same = |one: &Entry, other: &Entry| (&one.row, one.outcome) == (&other.row, other.outcome);
        let shared = walk.history.iter().zip(&self.walk.history).take_while(|(one, other)| same(one, other)).count();

        for cue in self.played.iter().filter(|cue| cue.moment.rows_done <= shared) {
            if let Some(reason) = cue.difference_from(record)? {
                return Ok(difference(&cue.id, reason));
            }
        }
        if let (Some(replayed), Some(recorded)) = (walk.history.get(shared), self.walk.history.get(shared)) {
            // The row's last step is what its outcome came from.
            let step = self.played.iter().rfind(|cue| cue.moment.rows_done == shared).map(|cue| cue.id.to_string());
            let why = replayed.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
            let reason = format!(
                "{} was {}; in the replay {} is {}{why}",
                recorded.row, recorded.outcome, replayed.row, replayed.outcome
            );
            return Ok(difference(&step.unwrap_or(recorded.row.to_string()), reason));
        }
        if self.difference.is_some() {
            return Ok(self.difference.clone());
        }
        let stopped = || walk.stop.as_ref().map(|stop| format!(": {}", stop.reason)).unwrap_or_default();
        if let Some(cue) = self.next() {
            return Ok(difference(
                &cue.id,
                format!("the replay does not come to it, and is {} at {}{}", walk.state, walk.row, stopped()),
            ));
        }
        if shared < self.walk.history.len() {
            return Ok(difference(
                &walk.row,
                format!("the run went on, and the replay is {}{}", walk.state, stopped()),
            ));
        }
        let recorded = self.played.iter().rev().find_map(|cue| match &cue.kind {
            CueKind::Parent { landing: Some(tree), .. } if self.walk.state == State::Done => Some((&cue.id, tree)),
            _ => None,
        });
        Ok(recorded
            .filter(|(_, tree)| landed.is_some_and(|landed| landed != *tree))
            .and_then(|(id, tree)| difference(id, format!("it landed the tree {tree}, and the replay another"))))
    }
}

impl Cue {
    fn difference_from(&self, replay: &Record) -> Result<Option<String>> {
        let CueKind::Attempt { number, record } = &self.kind else { return Ok(None) };
        let Some(Step { action: Action::Agent(step), .. }) = replay.step(&self.id)? else { return Ok(None) };
        let replayed = step.attempts.get(number - 1).and_then(|attempt| attempt.result.as_ref());
        Ok(record.result.as_ref().zip(replayed).and_then(|(recorded, replayed)| {
            match (recorded.accepted, replayed.accepted) {
                (true, false) => {
                    Some(format!("its outputs were accepted, and now are not: {}", replayed.complaints.join("; ")))
                }
                (false, true) => Some("its outputs were refused, and now are accepted".to_owned()),
                (true, true) if recorded.tree != replayed.tree && step.role != shuttle::Role::Resolve => {
                    Some(format!("it left the tree {}, and in the replay leaves {}", recorded.tree, replayed.tree))
                }
                _ => None,
            }
        }))
    }
}
