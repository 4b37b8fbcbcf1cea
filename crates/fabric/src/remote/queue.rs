//! `refs/queue/<parent>/` on the weft's remote: the tasks that have lost a race to land, in their order.
//!
//! Only the push of the parent decides who lands. The queue keeps a slow task from losing that race for ever, so a
//! ticket that cannot be read or written is done without.

use std::time::{Duration, Instant};

use git::{Branch, CommitId, Update};
use sys::{Result, clock};

use super::Remotes;
use crate::{Pair, Slug};

/// How long one task ahead is waited for.
const PATIENCE: Duration = Duration::from_secs(3600);

/// A task's place. Dropping it gives that up.
pub struct Queue {
    remotes: Remotes,
    slug: Slug,
    prefix: String,
    ticket: Option<Ticket>,
    /// The first ticket, and since when it has been.
    head: Option<(String, Instant)>,
}

#[derive(Clone)]
struct Ticket {
    /// `<prefix><number>.<slug>`
    reference: String,
    number: i64,
    slug: Slug,
    commit: CommitId,
}

impl Remotes {
    pub fn queue(&self, pair: &Pair, parent: &Branch) -> Queue {
        let prefix = format!("refs/queue/{}/", sys::text::abbreviate(&sys::text::digest([parent.as_str()])));
        Queue { remotes: self.clone(), slug: pair.slug.clone(), prefix, ticket: None, head: None }
    }
}

impl Queue {
    /// How many tasks of other hubs go first. It takes a ticket if there are any, or if the task `has_lost` a race.
    pub fn ahead(&mut self, has_lost: bool) -> usize {
        self.look(has_lost).unwrap_or(0)
    }

    fn look(&mut self, has_lost: bool) -> Result<usize> {
        let listed = self.remotes.weft.list(&[&format!("{}*", self.prefix)])?;
        let read = |(reference, commit): (String, CommitId)| {
            let (number, slug) = reference.strip_prefix(&self.prefix)?.split_once('.')?;
            Some(Ticket { number: number.parse().ok()?, slug: slug.parse().ok()?, reference, commit })
        };
        let mut tickets = Vec::from_iter(listed.into_iter().filter_map(read));
        // One that a killed driver has left keeps the task's place.
        self.ticket = tickets.iter().find(|it| it.slug == self.slug).cloned();
        if self.ticket.is_none() && (has_lost || !tickets.is_empty()) {
            self.take(tickets.last().map_or(0, |last| last.number))?;
        }
        tickets.retain(|it| self.ticket.as_ref().is_some_and(|ours| it.reference < ours.reference));
        for (place, ticket) in tickets.iter().enumerate() {
            if self.is_waited_for(ticket)? {
                return Ok(tickets.len() - place);
            }
            let _ = self.give_up(ticket);
        }
        Ok(0)
    }

    /// Behind `last`, whatever this machine's clock says.
    fn take(&mut self, last: i64) -> Result<()> {
        let number = clock::now().as_millisecond().max(last.saturating_add(1));
        let slug = self.slug.clone();
        let reference = format!("{}{number:020}.{slug}", self.prefix);
        let commit = self.remotes.hub.depot()?.note("Queue", "ticket", reference.as_bytes())?;
        self.remotes.weft.push(&[Update { reference: reference.clone(), from: None, to: Some(commit.clone()) }])?;
        self.ticket = Some(Ticket { reference, number, slug, commit });
        Ok(())
    }

    /// Not once its claim has lapsed. This hub's own tasks take their turns by a lock.
    fn is_waited_for(&mut self, ticket: &Ticket) -> Result<bool> {
        self.head.take_if(|(reference, _)| *reference != ticket.reference);
        if self.head.get_or_insert_with(|| (ticket.reference.clone(), Instant::now())).1.elapsed() > PATIENCE {
            return Ok(false);
        }
        let pair = self.remotes.hub.pair(&ticket.slug);
        if pair.foreign_claim()?.is_none() {
            self.remotes.look_for(&[pair.claim_ref()])?;
        }
        Ok(pair.foreign_claim()?.is_some())
    }

    fn give_up(&self, Ticket { reference, commit, .. }: &Ticket) -> Result<()> {
        self.remotes.weft.push(&[Update { reference: reference.clone(), from: Some(commit.clone()), to: None }])
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let _ = self.ticket.as_ref().map(|ticket| self.give_up(ticket));
    }
}
