//! What can happen to a record: its states, its links, and its anchors.

use std::time::Duration;

use serde::Serialize;
use sys::clock::{now, seconds_between};
use sys::{Error, Result};

use crate::{Code, Event, Found, Id, Kind, Link, Record, Relation, State, Target, Writer, drift};

/// What [`Writer::advance`] has done.
#[derive(Debug, Default, Serialize)]
pub struct Advanced {
    /// The records with an anchor that was followed to its new place.
    pub followed: Vec<Id>,
    pub verified: Vec<Id>,
}

fn refuse<T>(message: String, hint: String) -> Result<T> {
    Err(Error::new(sys::Code::WrongState, message).hint(hint))
}

impl Record {
    /// A requirement passes through each state on the way.
    pub(crate) fn move_to(&mut self, state: State, by: &str, why: &str) -> Result<()> {
        let id = &self.id;
        let states = self.kind.states();
        if !self.kind.can_be(state) {
            let names = Vec::from_iter(states.iter().map(State::to_string)).join(", ");
            return refuse(format!("a {} cannot be {state}", self.kind), format!("use one of: {names}, archived"));
        }
        if self.own.state == State::Superseded && state != State::Superseded {
            return refuse(format!("{id} is superseded, which is final"), format!("lyx record trace {id}"));
        }
        let place = |state: State| states.iter().position(|it| *it == state).filter(|_| self.kind == Kind::Requirement);
        let hops = match (place(self.own.state), place(state)) {
            _ if state == self.own.state => Vec::new(),
            (Some(from), Some(to)) if to < from => states[to..from].iter().rev().copied().collect(),
            (from, Some(to)) => states[from.map_or(0, |from| from + 1)..=to].to_vec(),
            _ => vec![state],
        };
        hops.into_iter().for_each(|state| self.note(state, by, why));
        Ok(())
    }

    fn note(&mut self, state: State, by: &str, why: &str) {
        let at = sys::clock::Timestamp::from_second(now().as_second()).unwrap_or_default();
        self.own.state = state;
        self.own.history.push(Event { state, at, by: by.to_owned(), why: why.to_owned() });
    }
}

impl Writer {
    pub fn set_state(&mut self, typed: &str, state: State, why: &str) -> Result<Id> {
        self.change(typed, |record, writer| record.move_to(state, &writer.by, why))
    }

    /// Puts a draft in force, or archives it.
    pub fn triage(&mut self, typed: &str, accepts: bool) -> Result<Id> {
        let draft = self.catalog.require(typed)?;
        if draft.own.state != State::Draft {
            return refuse(
                format!("{} is {}, and no draft", draft.id, draft.own.state),
                "lyx record triage".to_owned(),
            );
        }
        let (state, why) = if accepts { (draft.kind.first_state(), "accepted") } else { (State::Archived, "rejected") };
        self.set_state(typed, state, why).and_then(|id| self.note_code(&id).map(|()| id))
    }

    /// The successor takes its anchors over, which are drift until they are confirmed.
    pub fn supersede(&mut self, typed: &str, successor: Option<&str>, why: &str) -> Result<Id> {
        let old = self.catalog.require(typed)?.clone();
        if let Some(successor) = successor {
            let new = self.relate(successor, old.id.as_str(), Some(Relation::Supersedes))?;
            self.change(new.as_str(), |record, _| {
                let own: Vec<Target> = record.own.anchors.iter().map(|anchor| anchor.at.clone()).collect();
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
            record.move_to(State::Superseded, &writer.by, why)
        })
    }

    pub fn relate(&mut self, typed: &str, other: &str, relation: Option<Relation>) -> Result<Id> {
        let id = self.change(typed, |record, writer| {
            let other = writer.catalog.require(other)?;
            if other.id == record.id {
                return refuse(format!("{} cannot be linked to itself", other.id), "lyx record list".to_owned());
            }
            let kind = relation.unwrap_or(Relation::between(record.kind, other.kind));
            record.own.links.retain(|link| (link.kind, &link.to) != (kind, &other.id));
            record.own.links.push(Link { kind, to: other.id.clone(), seen: other.words() });
            Ok(())
        })?;
        self.note_code(&id).map(|()| id)
    }

    /// With `needs_spec`, a requirement is tied to code only through a spec.
    pub fn anchor(&mut self, typed: &str, code: &Code, target: &Target, needs_spec: bool) -> Result<Id> {
        let id = self.change(typed, |record, _| {
            if needs_spec && record.kind == Kind::Requirement {
                let hint = format!("lyx record add \"HOW IT IS MET\" --kind spec --link {} --link {target}", record.id);
                return refuse("this hub wants a spec between a requirement and its code".to_owned(), hint);
            }
            let anchor = code.anchor(target, record.words())?;
            record.own.anchors.retain(|other| other.at != anchor.at);
            record.own.anchors.push(anchor);
            Ok(())
        })?;
        self.note_code(&id).map(|()| id)
    }

    /// Takes away the link to the record `other`, or the anchors at `targets`. A whole file means all that are in it.
    pub fn unlink(&mut self, typed: &str, other: &str, targets: &[Target]) -> Result<Id> {
        self.change(typed, |record, writer| {
            let own = &mut record.own;
            let other = writer.catalog.require(other).map_or(other, |it| it.id.as_str());
            let before = own.links.len() + own.anchors.len();
            own.links.retain(|link| link.to.as_str() != other);
            own.anchors.retain(|anchor| !targets.iter().any(|target| target.names(&anchor.at)));
            if own.links.len() + own.anchors.len() < before {
                return Ok(());
            }
            refuse(format!("{} is not linked to `{other}`", record.id), format!("lyx record show {}", record.id))
        })
    }

    /// Accepts the code as it is, and the records upstream as they are. An anchor whose code is gone is left.
    pub fn confirm(&mut self, typed: &str, code: &Code) -> Result<Id> {
        self.change(typed, |record, writer| {
            let before = drift::of(record, &writer.catalog, code)?;
            let words = record.words();
            let is_over = record.own.state == State::Superseded;
            record.own.anchors.retain(|_| !is_over);
            for anchor in &mut record.own.anchors {
                match code.find(anchor)? {
                    Found::Same(at) if at == anchor.at && anchor.seen == words => {}
                    Found::Same(at) | Found::Changed(at) => {
                        *anchor = code.anchor(&at, words.clone()).unwrap_or(anchor.clone())
                    }
                    Found::Vanished => {}
                }
            }
            for link in record.own.links.iter_mut().filter(|link| link.kind.leads_upstream()) {
                let Some(current) = writer.catalog.current(&link.to) else { continue };
                link.to = current.id.clone();
                link.seen = current.words();
            }
            if drift::of(record, &writer.catalog, code)?.len() < before.len() {
                // Its stretch without drift begins anew.
                let state = if record.own.state == State::Verified { State::Implemented } else { record.own.state };
                record.note(state, &writer.by, "confirmed");
            }
            Ok(())
        })
    }

    /// lyx has seen `command` pass. Gives the records that this has advanced: those whose test it is, and what they test.
    pub fn note_pass(&mut self, command: &str) -> Result<Vec<Id>> {
        let tested = self.catalog.in_force().filter(|record| record.own.test.as_deref() == Some(command));
        let met = tested.flat_map(|record| self.catalog.served_by(record));
        let is_behind = |it: &&Record| {
            it.is_in_force()
                && it.kind.can_be(State::Implemented)
                && !matches!(it.own.state, State::Implemented | State::Verified)
        };
        let ids = std::collections::BTreeSet::from_iter(met.filter(is_behind).map(|record| record.id.clone()));
        ids.iter().map(|id| self.set_state(id.as_str(), State::Implemented, &format!("`{command}` passed"))).collect()
    }

    /// Follows code that has moved, and verifies each requirement that has been implemented and without drift for `stretch`.
    pub fn advance(&mut self, code: &Code, stretch: Duration) -> Result<Advanced> {
        let mut advanced = Advanced::default();
        let mut troubled = Vec::new();
        for mut record in Vec::from_iter(self.catalog.in_force().cloned()) {
            if !drift::of(&record, &self.catalog, code)?.is_empty() {
                troubled.extend(self.catalog.served_by(&record).into_iter().map(|served| served.id.clone()));
            }
            let before = record.own.anchors.clone();
            for anchor in &mut record.own.anchors {
                let (Found::Same(at) | Found::Changed(at)) = code.find(anchor)? else { continue };
                anchor.at = at;
            }
            advanced.followed.extend((record.own.anchors != before).then(|| record.id.clone()));
            self.put(record)?;
        }
        let is_due = |record: &&Record| {
            let is_settled = record.last_changed().is_none_or(|at| seconds_between(at, now()) >= stretch.as_secs_f64());
            (record.kind, record.own.state) == (Kind::Requirement, State::Implemented)
                && is_settled
                && !troubled.contains(&record.id)
        };
        advanced.verified = self.catalog.all().filter(is_due).map(|record| record.id.clone()).collect();
        advanced
            .verified
            .iter()
            .try_for_each(|id| self.set_state(id.as_str(), State::Verified, "no drift").map(drop))?;
        Ok(advanced)
    }

    /// A requirement is in progress once code is tied to it, or to its spec.
    fn note_code(&mut self, id: &Id) -> Result<()> {
        let anchored = self
            .catalog
            .get(id)
            .filter(|it| it.is_in_force() && it.kind != Kind::TestSpec && !it.own.anchors.is_empty());
        let served = anchored.into_iter().flat_map(|record| self.catalog.served_by(record));
        let pending: Vec<Id> = served.filter(|it| it.own.state == State::Pending).map(|it| it.id.clone()).collect();
        pending.iter().try_for_each(|id| self.set_state(id.as_str(), State::InProgress, "code is linked").map(drop))
    }
}
