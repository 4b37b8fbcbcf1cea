//! Records that have been read.

use std::collections::BTreeMap;

use formats::Faults;
use sys::{Code, Error, Result};

use crate::{Id, Link, Record, Relation, State};

#[derive(Debug, Default)]
pub struct Catalog {
    pub(crate) records: BTreeMap<Id, Record>,
    /// Of the files that are no records.
    pub faults: Faults,
}

impl Catalog {
    pub fn get(&self, id: &Id) -> Option<&Record> {
        self.records.get(id)
    }

    /// In the order of their ids.
    pub fn all(&self) -> impl Iterator<Item = &Record> + Clone {
        self.records.values()
    }

    pub fn in_force(&self) -> impl Iterator<Item = &Record> + Clone {
        self.all().filter(|record| record.is_in_force())
    }

    /// The one that a person means: by its id in any case, or by the start of that if no other has it.
    pub fn require(&self, typed: &str) -> Result<&Record> {
        let id: Id = typed.trim().parse()?;
        if let Some(record) = self.get(&id) {
            return Ok(record);
        }
        let lower = id.as_str().to_lowercase();
        let begun: Vec<&Record> = self.all().filter(|it| it.id.as_str().to_lowercase().starts_with(&lower)).collect();
        let broken = self.faults.0.iter().find(|fault| fault.file.to_lowercase().ends_with(&format!("/{lower}.md")));
        match (begun.iter().find(|record| record.id.as_str().len() == lower.len()), broken, &begun[..]) {
            (Some(record), ..) => Ok(record),
            (_, Some(fault), _) => {
                Err(Error::new(Code::BadInput, fault.to_string()).hint(format!("lyx record edit {typed}")))
            }
            (_, _, [only]) if lower.len() >= 6 => Ok(only),
            _ => Err(Error::new(Code::BadInput, format!("there is no record `{typed}`")).hint("lyx record list --all")),
        }
    }

    /// For each record, the links that lead to it, with the records that have them.
    pub fn incoming(&self) -> BTreeMap<&Id, Vec<(&Record, &Link)>> {
        let mut incoming = BTreeMap::<_, Vec<_>>::new();
        for record in self.all() {
            record.own.links.iter().for_each(|link| incoming.entry(&link.to).or_default().push((record, link)));
        }
        incoming
    }

    /// The record, and those that it implements or validates, directly or not.
    pub fn served_by<'a>(&'a self, record: &'a Record) -> Vec<&'a Record> {
        let mut served = vec![record];
        let mut next = 0;
        while let Some(record) = served.get(next).copied() {
            let links =
                record.own.links.iter().filter(|link| matches!(link.kind, Relation::Implements | Relation::Validates));
            for other in links.filter_map(|link| self.get(&link.to)) {
                served.extend(served.iter().all(|it| it.id != other.id).then_some(other));
            }
            next += 1;
        }
        served
    }

    /// The record, or if it is superseded, the last of its successors.
    pub fn current(&self, id: &Id) -> Option<&Record> {
        let successor = |old: &&Record| {
            let replaces = |link: &Link| link.kind == Relation::Supersedes && link.to == old.id;
            (old.own.state == State::Superseded).then(|| self.all().find(|it| it.own.links.iter().any(replaces)))?
        };
        std::iter::successors(self.get(id), successor).take(self.records.len()).last()
    }

    /// Without those that stay out of exports and public docs. Gives their ids.
    pub fn withhold(&mut self) -> Vec<Id> {
        self.records.extract_if(.., |_, record| record.is_withheld()).map(|(id, _)| id).collect()
    }
}

impl FromIterator<Record> for Catalog {
    fn from_iter<T: IntoIterator<Item = Record>>(records: T) -> Self {
        Self { records: records.into_iter().map(|record| (record.id.clone(), record)).collect(), ..Self::default() }
    }
}
