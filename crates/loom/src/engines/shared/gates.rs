//! What a change must have before it lands: its checks, its reviews and its approval.

use audit::Bench;
use burler::{Feedback, Review, SECURITY_RUBRIC};
use evidence::Obligation;
use gateway::Gateway;
use git::CommitId;
use landing::{Gates, Message};
use shed::{Flow, Halt, Stop};
use strum::VariantArray;
use sys::Result;
use webster::Regression;

use crate::engines::RowContext;

impl RowContext {
    /// A task whose cards have changed nothing is not done, and must release no task that builds on it.
    pub fn require_a_change(&self, gateway: &Gateway) -> Flow<()> {
        let git = gateway.git();
        // Once the parent has been merged in, no difference may also mean that it has the same work already.
        let has_begun_to_land =
            gateway.weft().load::<landing::State>(landing::State::PATH)?.is_some_and(|it| it.has_begun());
        let was_to_change =
            gateway.terms().is_audited && self.task.by_hand.is_none() && !gateway.work().finished_cards().is_empty();
        let has_own_work = git.tree_of(gateway.work().head())? != git.tree_of(gateway.work().base())?;
        if !was_to_change || has_begun_to_land || has_own_work {
            return Ok(());
        }
        let reports = task::reports_in(gateway.weft().last_commit())?;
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
    pub fn review(&self, gateway: &mut Gateway) -> Flow<()> {
        while let Some(review) = self.first_review_owed(gateway)? {
            review.hold(&self.knowledge, gateway, self.task.rules.mends)?;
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

    pub fn require_approval(&self, gateway: &Gateway) -> Flow<()> {
        let Some(reason) = self.reason_for(Obligation::Approval, gateway)? else { return Ok(()) };
        let Err(lapse) = self.account(gateway).evidence_for(Obligation::Approval)? else { return Ok(()) };
        let feedback = Feedback::of(gateway.record())?;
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
        Regression::of(gateway.weft())?.map(Some).ok_or_else(|| {
            let row = self
                .recipe
                .first_row(|row| row.is_a_planner() || row.orders_cards_from.is_some())
                .unwrap_or(self.recipe.graph.entry());
            let rewind = gateway.command(&format!("loom rewind --to {}", row.name));
            let stop = Stop::because("it is a bugfix, and no regression test was seen to fail before the fix")
                .hint(format!("to do it again, test first: {rewind}"))
                .hint(format!("to land it without: {}", gateway.command("run --kind feature")));
            Halt::Blocked(stop)
        })
    }
}

impl Gates for RowContext {
    fn commands(&self, gateway: &Gateway) -> Flow<Vec<String>> {
        let mut commands = Vec::from_iter(gateway.terms().verify.clone());
        commands.extend(self.account(gateway).gate_commands());
        commands
            .extend(self.regression(gateway)?.into_iter().flat_map(|it| it.gates(gateway.terms().verify.as_deref())));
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
        let before = gateway.work().head().clone();
        self.review(gateway)?;
        // Code that a review has changed is checked again before anyone is asked.
        if *gateway.work().head() == before { self.require_approval(gateway) } else { Ok(()) }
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
