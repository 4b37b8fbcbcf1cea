//! The last gates, and the landing.

use audit::Bench;
use burler::{Feedback, Review, SECURITY_RUBRIC};
use evidence::{Obligation, Testing};
use gateway::Gateway;
use git::CommitId;
use landing::{Gates, Landing, Menders, Message, Mode};
use shed::{Flow, Halt, Outcome, Stop};
use shuttle::Document;
use strum::VariantArray;
use sys::Result;
use webster::Regression;

use super::Rows;
use crate::recipe::Work;

impl Rows {
    /// Publish: the change gets what it can of what it owes, before the parent's lock is taken for it.
    pub(super) fn publish(&self, gateway: &mut Gateway) -> Flow<Outcome> {
        Feedback::answer(gateway)?;
        self.require_a_change(gateway)?;
        self.review(gateway)?;
        let commands = self.commands(gateway)?;
        self.summarize(gateway)?;
        // A person is asked last, so after any check that is left for the landing to run.
        let account = self.account(gateway);
        let is_tested =
            matches!(account.stakes()?.testing, Testing::Void(_)) || account.evidence_for(Obligation::Tests)?.is_ok();
        if commands.iter().all(|command| is_tested && Some(command) == gateway.terms.verify.as_ref()) {
            self.require_approval(gateway)?;
        }
        Ok(Outcome::Done)
    }

    pub(super) fn finalize(&self, gateway: &mut Gateway) -> Flow<Outcome> {
        self.require_a_change(gateway)?;
        let (mode, menders) = match self.task.by_hand {
            Some(_) => (Mode::Merge, Menders::Person),
            None => (self.task.flags.land.unwrap_or_default(), Menders::Agents(self.task.rules.mends)),
        };
        let tenure = self.tenure.as_deref();
        let forge = self.forge.as_ref();
        let style = self.task.rules.gates.style;
        Landing { hub: &self.pair.hub, tenure, mode, style, forge, menders, gates: self }
            .land(gateway)
            .map(|()| Outcome::Done)
    }

    /// A task whose cards have changed nothing is not done, and must release no task that builds on it.
    fn require_a_change(&self, gateway: &Gateway) -> Flow<()> {
        let git = gateway.worktree.git();
        let journal = &gateway.record.journal;
        // Once the parent has been merged in, no difference may also mean that it has the same work already.
        let has_begun_to_land =
            gateway.record.store.load::<landing::State>(landing::State::PATH)?.is_some_and(|it| it.has_begun());
        let was_to_change =
            gateway.terms.is_audited && self.task.by_hand.is_none() && !journal.footing.finished.is_empty();
        let has_own_work = git.tree_of(&journal.head)? != git.tree_of(&journal.base)?;
        if !was_to_change || has_begun_to_land || has_own_work {
            return Ok(());
        }
        let reports = gateway::reports_in(gateway.record.store.last_commit())?;
        let said = reports.last().map(|(_, report)| format!("its implementer has reported: {}", report.prose));
        let stop = Stop::because("the task has changed nothing")
            .with(said)
            .hint(format!("to say what is still to do: {}", gateway.command("loom amend \"WHAT TO ADD\"")))
            .hint(format!("if nothing is, to call it done: {}", gateway.command("fabric merge")))
            .hint(format!("to give it up: {}", gateway.command("loom abandon")));
        Err(Halt::Blocked(stop))
    }

    fn reason_for(&self, obligation: Obligation, gateway: &Gateway) -> Result<Option<String>> {
        let account = self.account(gateway);
        account.reason_for(obligation, &account.stakes()?)
    }

    /// One review's mending lapses the others' approvals, and may raise the risk, so all is looked at again after each.
    pub(super) fn review(&self, gateway: &mut Gateway) -> Flow<()> {
        while let Some(review) = self.first_review_owed(gateway)? {
            review.hold(gateway, self.task.rules.mends)?;
        }
        Ok(())
    }

    fn first_review_owed(&self, gateway: &Gateway) -> Result<Option<Review>> {
        let again = |(segment, rubric)| Review::of_code(&format!("{segment}{}", burler::Ledger::AGAIN), rubric);
        let mut reviews: Vec<Review> = self.recipe.code_reviews().map(again).collect();
        if reviews.is_empty() {
            reviews
                .extend(self.task.rules.gates.rubrics.iter().map(|rubric| Review::of_code("landing.review", rubric)));
        }
        if self.reason_for(Obligation::Review, gateway)?.is_none() {
            reviews.clear();
        }
        let security = self.reason_for(Obligation::SecurityReview, gateway)?;
        for review in reviews.into_iter().chain(security.map(|_| Review::of_code("landing.security", SECURITY_RUBRIC)))
        {
            if !review.is_approved(gateway)? {
                return Ok(Some(review));
            }
        }
        Ok(None)
    }

    fn require_approval(&self, gateway: &Gateway) -> Flow<()> {
        let Some(reason) = self.reason_for(Obligation::Approval, gateway)? else { return Ok(()) };
        let Err(lapse) = self.account(gateway).evidence_for(Obligation::Approval)? else { return Ok(()) };
        let feedback = Feedback::of(&gateway.record)?;
        let response = feedback.response().map(|response| format!("the agent has answered: {response}"));
        let erosion = gateway.erosion()?.into_iter().map(|loss| format!("the change {loss}"));
        let mut stop = Stop::because(format!("the change needs an approval, since {reason}"))
            .with(lapse.into_iter().chain(response).chain(erosion))
            .hint(format!("read it: {}", gateway.command("loom diff")))
            .hint(gateway.command("loom approve"));
        stop.hints
            .extend(self.task.by_hand.is_none().then(|| format!("or: {}", gateway.command("loom reject \"WHY\""))));
        Err(Halt::Waiting(Stop { awaits_approval: true, ..stop }))
    }

    /// The regression test, if the change owes one.
    fn regression(&self, gateway: &Gateway) -> Flow<Option<Regression>> {
        if self.reason_for(Obligation::RedFirst, gateway)?.is_none() {
            return Ok(None);
        }
        Regression::of(&gateway.record.store)?.map(Some).ok_or_else(|| {
            let rows = self.recipe.graph.rows().iter();
            let mut makers = rows.filter(|row| matches!(row.work, Work::Write(Document::Plan) | Work::Batchifier(_)));
            let row = makers.next().unwrap_or(self.recipe.graph.entry());
            let rewind = gateway.command(&format!("loom rewind --to {}", row.name));
            let stop = Stop::because("it is a bugfix, and no regression test was seen to fail before the fix")
                .hint(format!("to do it again, test first: {rewind}"))
                .hint(format!("to land it without: {}", gateway.command("run --kind feature")));
            Halt::Blocked(stop)
        })
    }
}

impl Gates for Rows {
    fn commands(&self, gateway: &Gateway) -> Flow<Vec<String>> {
        let mut commands = Vec::from_iter(gateway.terms.verify.clone());
        commands.extend(self.account(gateway).gate_commands());
        commands.extend(self.regression(gateway)?.into_iter().flat_map(|it| it.gates(gateway.terms.verify.as_deref())));
        if let Some(reason) = self.reason_for(Obligation::Release, gateway)? {
            commands.push(self.account(gateway).release_command().ok_or_else(|| {
                let stop = Stop::because(format!(
                    "the change must pass your release checks, since {reason}, and none are set"
                ));
                Halt::Waiting(stop.hint("lyx config risk --set release=CMD"))
            })?);
        }
        Ok(commands)
    }

    fn prove(&self, bench: &Bench, gateway: &mut Gateway) -> Flow<Option<String>> {
        let Some(regression) = self.regression(gateway)? else { return Ok(None) };
        regression.confirm(bench, gateway)
    }

    fn meet(&self, gateway: &mut Gateway) -> Flow<()> {
        let before = gateway.record.journal.head.clone();
        self.review(gateway)?;
        // Code that a review has changed is checked again before anyone is asked.
        if gateway.record.journal.head == before { self.require_approval(gateway) } else { Ok(()) }
    }

    fn excess(&self, commit: &CommitId, gateway: &Gateway) -> Result<Option<String>> {
        let account = self.account(gateway);
        let own = account.stakes()?;
        let hooked = account.stakes_at(commit)?;
        let reason = Obligation::VARIANTS.iter().filter(|it| !own.owes(**it)).find_map(|it| hooked.reason_for(*it));
        Ok(reason.map(|reason| format!("{reason}. Make what the hook does part of the task's own change.")))
    }

    fn message(&self, gateway: &mut Gateway) -> Flow<Message> {
        let Some(message) = &self.task.by_hand else { return self.summarize(gateway) };
        let (subject, body) = message.split_once('\n').unwrap_or((message, ""));
        Ok(Message::new(subject, body))
    }
}
