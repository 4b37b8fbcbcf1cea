//! The last gates, and the landing.

use burler::Subject;
use gateway::Gateway;
use landing::{Landing, Menders, Mode};
use shed::{Flow, Halt, Outcome, Stop};

use super::documents::plan_or_intent;
use super::{Rows, review};
use crate::recipe::Work;
use crate::verb::approval_of;

impl Rows {
    /// Publish: the change has all that it owes, before the parent's lock is taken for it.
    pub(super) fn publish(&self, gateway: &mut Gateway) -> Flow<Outcome> {
        let plan = plan_or_intent(gateway)?;
        gateway.record.store.write("summary.md", format!("# {}\n\n{}\n", plan.title, plan.summary));
        self.meet_obligations(gateway).map(|()| Outcome::Done)
    }

    pub(super) fn finalize(&self, gateway: &mut Gateway) -> Flow<Outcome> {
        let (mode, menders, subject, body) = match &self.by_hand {
            Some(message) => {
                let (subject, body) = message.split_once('\n').unwrap_or((message, ""));
                (Mode::Merge, Menders::Person, subject.to_owned(), body.to_owned())
            }
            None => {
                let plan = plan_or_intent(gateway)?;
                (self.flags.land.unwrap_or_default(), Menders::Agents(self.mends), plan.title, plan.summary)
            }
        };
        let landing = Landing {
            hub: &self.pair.hub,
            tenure: self.tenure.as_deref(),
            mode,
            subject: &subject,
            body: &body,
            menders,
            // A person who lands a change is its review and its approval.
            meet_obligations: &|gateway| {
                if menders == Menders::Person { Ok(()) } else { self.meet_obligations(gateway) }
            },
        };
        landing.land(gateway).map(|()| Outcome::Done)
    }

    /// Code that changed after its review, by a person's hand or in the landing, is reviewed again.
    fn meet_obligations(&self, gateway: &mut Gateway) -> Flow<()> {
        let judges = self.recipe.graph.rows().iter().filter_map(|row| match (&row.work, &row.segment) {
            (Work::Bouncer(rubric), Some(segment)) if rubric.subject == Subject::Code => {
                Some(review(format!("{segment}.again"), 1, rubric))
            }
            _ => None,
        });
        let reviews: Vec<_> = judges.collect();
        // One review's mending lapses the others' approvals, so all are looked at again after each.
        while let Some(review) = first_unapproved(&reviews, gateway)? {
            review.hold(gateway, self.mends)?;
        }

        let journal = &gateway.record.journal;
        if gateway.terms.verify.is_some() || approval_of(&journal.revision).is_proven(&gateway.record.store)? {
            return Ok(());
        }
        let stop = Stop::because("no verify command has checked this change, so it needs your approval")
            .hint(format!("read it: git diff {} {}", journal.base.short(), gateway.worktree.branch()))
            .hint(gateway.command("loom approve"));
        Err(Halt::Waiting(stop))
    }
}

fn first_unapproved<'a>(reviews: &'a [burler::Review], gateway: &Gateway) -> Flow<Option<&'a burler::Review>> {
    for review in reviews {
        if !review.is_approved(gateway)? {
            return Ok(Some(review));
        }
    }
    Ok(None)
}
