//! The landing queue, `refs/queue/<hash of the parent>/` on the weft's remote: the tasks that wait to land, in their
//! order. It forms when a task loses a race to land.
//!
//! Only the push of the parent decides who lands. The queue just keeps a slow task from losing that race for ever, so a
//! task goes on without a ticket if one cannot be read or written.

use std::time::{Duration, Instant};

use git::{Branch, CommitId, RefUpdate};
use sys::{Result, clock};

use super::Remotes;
use crate::{Pair, Slug};

/// The longest that a task waits for any one task ahead of it.
const WAIT_LIMIT: Duration = Duration::from_secs(3600);

/// One task's handle on the queue in which the tasks of several hubs wait to land on the same parent branch. Dropping
/// it gives up the task's place.
pub struct LandingQueue {
    remotes: Remotes,
    slug: Slug,
    /// The prefix of the queue's refs on the weft's remote.
    prefix: String,
    /// This task's ticket, if it has taken one.
    ticket: Option<QueueTicket>,
    /// The ref of the ticket at the front of the queue, and when it was first seen there.
    head: Option<(String, Instant)>,
}

/// One task's place in a [`LandingQueue`], held as a numbered ref on the weft's remote.
#[derive(Clone)]
struct QueueTicket {
    /// The ticket's ref: `<prefix><number>.<slug>`.
    reference: String,
    /// The ticket's rank. The lowest number goes first.
    number: i64,
    slug: Slug,
    commit: CommitId,
}

impl Remotes {
    /// Returns the handle of `pair` on the queue for landing on `parent`. It takes no ticket yet.
    pub fn queue(&self, pair: &Pair, parent: &Branch) -> LandingQueue {
        let prefix = format!("refs/queue/{}/", sys::text::abbreviate(&sys::text::digest([parent.as_str()])));
        LandingQueue { remotes: self.clone(), slug: pair.slug.clone(), prefix, ticket: None, head: None }
    }
}

impl LandingQueue {
    /// Returns how many tasks go before this one, or 0 if the queue cannot be read. Takes a ticket if the queue is not
    /// empty, or if the task `has_lost` a race to land.
    pub fn tasks_ahead(&mut self, has_lost: bool) -> usize {
        self.count_ahead(has_lost).unwrap_or(0)
    }

    /// As [`LandingQueue::tasks_ahead`], but returns errors. Deletes the tickets at the front that are not worth
    /// waiting for.
    fn count_ahead(&mut self, has_lost: bool) -> Result<usize> {
        let listed = self.remotes.weft.list(&[&format!("{}*", self.prefix)])?;
        let read = |(reference, commit): (String, CommitId)| {
            let (number, slug) = reference.strip_prefix(&self.prefix)?.split_once('.')?;
            Some(QueueTicket { number: number.parse().ok()?, slug: slug.parse().ok()?, reference, commit })
        };
        let mut tickets = Vec::from_iter(listed.into_iter().filter_map(read));
        // A ticket that a killed driver has left keeps the task's place.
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

    /// Takes a ticket whose number is above `last`, whatever this machine's clock says.
    fn take(&mut self, last: i64) -> Result<()> {
        let number = clock::now().as_millisecond().max(last.saturating_add(1));
        let slug = self.slug.clone();
        let reference = format!("{}{number:020}.{slug}", self.prefix);
        let commit = self.remotes.hub.open_weft_repo()?.commit_single_file("Queue", "ticket", reference.as_bytes())?;
        self.remotes.weft.push(&[RefUpdate { reference: reference.clone(), from: None, to: Some(commit.clone()) }])?;
        self.ticket = Some(QueueTicket { reference, number, slug, commit });
        Ok(())
    }

    /// Whether to wait for the ticket at the front: only while another hub has a live claim on its task, and for at
    /// most [`WAIT_LIMIT`]. This hub's own tasks take their turns by a lock.
    fn is_waited_for(&mut self, ticket: &QueueTicket) -> Result<bool> {
        self.head.take_if(|(reference, _)| *reference != ticket.reference);
        if self.head.get_or_insert_with(|| (ticket.reference.clone(), Instant::now())).1.elapsed() > WAIT_LIMIT {
            return Ok(false);
        }
        let pair = self.remotes.hub.pair(&ticket.slug);
        if pair.foreign_claim()?.is_none() {
            self.remotes.fetch_matching(&[pair.claim_ref()])?;
        }
        Ok(pair.foreign_claim()?.is_some())
    }

    /// Deletes a ticket from the remote.
    fn give_up(&self, QueueTicket { reference, commit, .. }: &QueueTicket) -> Result<()> {
        self.remotes.weft.push(&[RefUpdate { reference: reference.clone(), from: Some(commit.clone()), to: None }])
    }
}

impl Drop for LandingQueue {
    fn drop(&mut self) {
        let _ = self.ticket.as_ref().map(|ticket| self.give_up(ticket));
    }
}
