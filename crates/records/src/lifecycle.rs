//! The changes that a record goes through: of its state, its links and its anchors.
//!
//! A parameter `typed` is a record's id as a person has typed it. Most methods return the full id of that record.

use std::time::Duration;

use serde::Serialize;
use sys::clock::{now, seconds_between};
use sys::{Error, Result};

use crate::{
    AnchorStatus, CodeTarget, LinkRelation, ProjectCode, Record, RecordHistoryEntry, RecordId, RecordKind, RecordLink,
    RecordState, RecordStoreWriter, drift,
};

/// The ids of the records that [`RecordStoreWriter::advance`] has updated: those whose anchors followed moved code,
/// and the requirements that became verified.
#[derive(Debug, Default, Serialize)]
pub struct AdvancedRecords {
    /// The records with an anchor that was followed to its new place.
    pub followed: Vec<RecordId>,
    /// The requirements that went from implemented to verified.
    pub verified: Vec<RecordId>,
}

fn refuse<T>(message: String, hint: String) -> Result<T> {
    Err(Error::new(sys::ErrorCode::WrongState, message).hint(hint))
}

impl Record {
    /// Changes the record's state, and notes that in its history. A requirement passes through each state on the way.
    pub(crate) fn move_to(&mut self, state: RecordState, by: &str, why: &str) -> Result<()> {
        let id = &self.id;
        let states = self.kind.states();
        if !self.kind.can_be(state) {
            let names = Vec::from_iter(states.iter().map(RecordState::to_string)).join(", ");
            return refuse(format!("a {} cannot be {state}", self.kind), format!("use one of: {names}, archived"));
        }
        if self.own.state == RecordState::Superseded && state != RecordState::Superseded {
            return refuse(format!("{id} is superseded, which is final"), format!("lyx record trace {id}"));
        }
        let place = |state: RecordState| {
            states.iter().position(|it| *it == state).filter(|_| self.kind == RecordKind::Requirement)
        };
        let hops = match (place(self.own.state), place(state)) {
            _ if state == self.own.state => Vec::new(),
            (Some(from), Some(to)) if to < from => states[to..from].iter().rev().copied().collect(),
            (from, Some(to)) => states[from.map_or(0, |from| from + 1)..=to].to_vec(),
            _ => vec![state],
        };
        hops.into_iter().for_each(|state| self.enter_state(state, by, why));
        Ok(())
    }

    /// Sets the state, and adds an entry to the history.
    fn enter_state(&mut self, state: RecordState, by: &str, why: &str) {
        let at = sys::clock::Timestamp::from_second(now().as_second()).unwrap_or_default();
        self.own.state = state;
        self.own.history.push(RecordHistoryEntry { state, at, by: by.to_owned(), why: why.to_owned() });
    }
}

impl RecordStoreWriter {
    pub fn set_state(&mut self, typed: &str, state: RecordState, why: &str) -> Result<RecordId> {
        self.change(typed, |record, writer| record.move_to(state, &writer.by, why))
    }

    /// Puts a draft in force if `accepts` is true, and otherwise archives it.
    pub fn triage(&mut self, typed: &str, accepts: bool) -> Result<RecordId> {
        let draft = self.catalog.require(typed)?;
        if draft.own.state != RecordState::Draft {
            return refuse(
                format!("{} is {}, and no draft", draft.id, draft.own.state),
                "lyx record triage".to_owned(),
            );
        }
        let (state, why) =
            if accepts { (draft.kind.first_state(), "accepted") } else { (RecordState::Archived, "rejected") };
        self.set_state(typed, state, why).and_then(|id| self.start_progress_if_anchored(&id).map(|()| id))
    }

    /// Marks a record as superseded. A `successor` takes over its anchors, which have drift until they are confirmed.
    pub fn supersede(&mut self, typed: &str, successor: Option<&str>, why: &str) -> Result<RecordId> {
        let old = self.catalog.require(typed)?.clone();
        if let Some(successor) = successor {
            let new = self.relate(successor, old.id.as_str(), Some(LinkRelation::Supersedes))?;
            self.change(new.as_str(), |record, _| {
                let own: Vec<CodeTarget> = record.own.anchors.iter().map(|anchor| anchor.at.clone()).collect();
                record.own.anchors.extend(old.own.anchors.iter().filter(|anchor| !own.contains(&anchor.at)).cloned());
                if record.is_in_force() {
                    Ok(())
                } else {
                    refuse(format!("{new} is {}", record.own.state), "name a successor that is in force".to_owned())
                }
            })?;
        }
        self.change(typed, |record, writer| {
            record.own.anchors.retain(|_| successor.is_none());
            record.move_to(RecordState::Superseded, &writer.by, why)
        })
    }

    /// Links a record to the record `other`. Without a `relation`, the likeliest one for their kinds is taken.
    pub fn relate(&mut self, typed: &str, other: &str, relation: Option<LinkRelation>) -> Result<RecordId> {
        let id = self.change(typed, |record, writer| {
            let other = writer.catalog.require(other)?;
            if other.id == record.id {
                return refuse(format!("{} cannot be linked to itself", other.id), "lyx record list".to_owned());
            }
            let kind = relation.unwrap_or(LinkRelation::between(record.kind, other.kind));
            record.own.links.retain(|link| (link.kind, &link.to) != (kind, &other.id));
            record.own.links.push(RecordLink { kind, to: other.id.clone(), seen: other.wording_hash() });
            Ok(())
        })?;
        self.start_progress_if_anchored(&id).map(|()| id)
    }

    /// Ties a record to the code at `target`. With `needs_spec`, a requirement is refused: it may be tied to code only
    /// through a spec.
    pub fn anchor(
        &mut self,
        typed: &str,
        code: &ProjectCode,
        target: &CodeTarget,
        needs_spec: bool,
    ) -> Result<RecordId> {
        let id = self.change(typed, |record, _| {
            if needs_spec && record.kind == RecordKind::Requirement {
                let hint = format!("lyx record add \"HOW IT IS MET\" --kind spec --link {} --link {target}", record.id);
                return refuse("this hub wants a spec between a requirement and its code".to_owned(), hint);
            }
            let anchor = code.anchor(target, record.wording_hash())?;
            record.own.anchors.retain(|other| other.at != anchor.at);
            record.own.anchors.push(anchor);
            Ok(())
        })?;
        self.start_progress_if_anchored(&id).map(|()| id)
    }

    /// Removes a record's links to the record `other`, and its anchors at `targets`. A whole file stands for all
    /// anchors in it.
    pub fn unlink(&mut self, typed: &str, other: &str, targets: &[CodeTarget]) -> Result<RecordId> {
        self.change(typed, |record, writer| {
            let own = &mut record.own;
            let other = writer.catalog.require(other).map_or(other, |it| it.id.as_str());
            let before = own.links.len() + own.anchors.len();
            own.links.retain(|link| link.to.as_str() != other);
            own.anchors.retain(|anchor| !targets.iter().any(|target| target.selects(&anchor.at)));
            if own.links.len() + own.anchors.len() < before {
                return Ok(());
            }
            refuse(format!("{} is not linked to `{other}`", record.id), format!("lyx record show {}", record.id))
        })
    }

    /// Clears a record's drift, by accepting its code and its upstream records as they are now. An anchor whose code is
    /// gone is left as it is.
    pub fn confirm(&mut self, typed: &str, code: &ProjectCode) -> Result<RecordId> {
        self.change(typed, |record, writer| {
            let before = drift::of(record, &writer.catalog, code)?;
            let words = record.wording_hash();
            let is_over = record.own.state == RecordState::Superseded;
            record.own.anchors.retain(|_| !is_over);
            for anchor in &mut record.own.anchors {
                match code.find(anchor)? {
                    AnchorStatus::Same(at) if at == anchor.at && anchor.seen == words => {}
                    AnchorStatus::Same(at) | AnchorStatus::Changed(at) => {
                        *anchor = code.anchor(&at, words.clone()).unwrap_or(anchor.clone())
                    }
                    AnchorStatus::Vanished => {}
                }
            }
            for link in record.own.links.iter_mut().filter(|link| link.kind.leads_upstream()) {
                let Some(current) = writer.catalog.current(&link.to) else { continue };
                link.to = current.id.clone();
                link.seen = current.wording_hash();
            }
            if drift::of(record, &writer.catalog, code)?.len() < before.len() {
                // The time without drift that a requirement needs to be verified starts again.
                let state =
                    if record.own.state == RecordState::Verified { RecordState::Implemented } else { record.own.state };
                record.enter_state(state, &writer.by, "confirmed");
            }
            Ok(())
        })
    }

    /// Notes that `command` has passed: the records whose test it is, and those that they implement or validate, become
    /// implemented. Returns the ids of the records that have changed.
    pub fn note_pass(&mut self, command: &str) -> Result<Vec<RecordId>> {
        let tested = self.catalog.in_force().filter(|record| record.own.test.as_deref() == Some(command));
        let met = tested.flat_map(|record| self.catalog.with_implemented_or_validated(record));
        let is_behind = |it: &&Record| {
            it.is_in_force()
                && it.kind.can_be(RecordState::Implemented)
                && !matches!(it.own.state, RecordState::Implemented | RecordState::Verified)
        };
        let ids = std::collections::BTreeSet::from_iter(met.filter(is_behind).map(|record| record.id.clone()));
        ids.iter()
            .map(|id| self.set_state(id.as_str(), RecordState::Implemented, &format!("`{command}` passed")))
            .collect()
    }

    /// Moves anchors after code that has moved, and marks as verified each requirement that has been implemented and
    /// without drift for `stretch`.
    pub fn advance(&mut self, code: &ProjectCode, stretch: Duration) -> Result<AdvancedRecords> {
        let mut advanced = AdvancedRecords::default();
        let mut troubled = Vec::new();
        for mut record in Vec::from_iter(self.catalog.in_force().cloned()) {
            if !drift::of(&record, &self.catalog, code)?.is_empty() {
                troubled.extend(
                    self.catalog.with_implemented_or_validated(&record).into_iter().map(|served| served.id.clone()),
                );
            }
            let before = record.own.anchors.clone();
            for anchor in &mut record.own.anchors {
                let (AnchorStatus::Same(at) | AnchorStatus::Changed(at)) = code.find(anchor)? else { continue };
                anchor.at = at;
            }
            advanced.followed.extend((record.own.anchors != before).then(|| record.id.clone()));
            self.put(record)?;
        }
        let is_due = |record: &&Record| {
            let is_settled = record.last_changed().is_none_or(|at| seconds_between(at, now()) >= stretch.as_secs_f64());
            (record.kind, record.own.state) == (RecordKind::Requirement, RecordState::Implemented)
                && is_settled
                && !troubled.contains(&record.id)
        };
        advanced.verified = self.catalog.all().filter(is_due).map(|record| record.id.clone()).collect();
        advanced
            .verified
            .iter()
            .try_for_each(|id| self.set_state(id.as_str(), RecordState::Verified, "no drift").map(drop))?;
        Ok(advanced)
    }

    /// If the record `id` has anchors, moves it and the requirements that it implements from pending to in progress.
    fn start_progress_if_anchored(&mut self, id: &RecordId) -> Result<()> {
        let anchored = self
            .catalog
            .get(id)
            .filter(|it| it.is_in_force() && it.kind != RecordKind::TestSpec && !it.own.anchors.is_empty());
        let served = anchored.into_iter().flat_map(|record| self.catalog.with_implemented_or_validated(record));
        let pending: Vec<RecordId> =
            served.filter(|it| it.own.state == RecordState::Pending).map(|it| it.id.clone()).collect();
        pending
            .iter()
            .try_for_each(|id| self.set_state(id.as_str(), RecordState::InProgress, "code is linked").map(drop))
    }
}
