//! What a change must have before it lands: its checks, its reviews and its approval.
//!
//! The `Publish` row calls these methods first, and the landing calls them again through [`LandingRequirements`], since
//! merging the parent may change the code.

use audit::AuditCheckout;
use burler::{ChangeFeedback, ReviewLoop, SECURITY_RUBRIC};
use evidence::Obligation;
use gateway::Gateway;
use git::CommitId;
use landing::{LandingMessage, LandingRequirements};
use shed::{Flow, Halt, Stop};
use strum::VariantArray;
use sys::Result;
use webster::RegressionTest;

use crate::engines::RowContext;

impl RowContext {
    /// Blocks the run if its finished cards have changed nothing. Such a task is not done, and must release no task
    /// that builds on it.
    pub fn require_a_change(&self, gateway: &Gateway) -> Flow<()> {
        let git = gateway.git();
        // Once the parent has been merged in, an empty diff may also mean that the parent has the same work already.
        let has_begun_to_land = gateway
            .store()
            .load::<landing::LandingState>(landing::LandingState::PATH)?
            .is_some_and(|it| it.has_begun());
        let was_to_change =
            gateway.settings().is_audited && self.task.by_hand.is_none() && !gateway.work().finished_cards().is_empty();
        let has_own_work = git.tree_of(gateway.work().head())? != git.tree_of(gateway.work().base())?;
        if !was_to_change || has_begun_to_land || has_own_work {
            return Ok(());
        }
        let reports = task::reports_in(gateway.store().last_commit())?;
        let said = reports.last().map(|(_, report)| format!("its implementer has reported: {}", report.prose));
        let stop = Stop::because("the task has changed nothing")
            .with_findings(said)
            .hint(format!("to say what is still to do: {}", gateway.command_for_hint("loom amend \"WHAT TO ADD\"")))
            .hint(format!("if nothing is, to call it done: {}", gateway.command_for_hint("fabric merge")))
            .hint(format!("to give it up: {}", gateway.command_for_hint("loom abandon")));
        Err(Halt::Blocked(stop))
    }

    /// Returns why the change owes `obligation`, or `None` if it does not.
    fn reason_for(&self, obligation: Obligation, gateway: &Gateway) -> Result<Option<String>> {
        let obligations = self.obligations(gateway);
        obligations.reason_for(obligation, &obligations.assess_risk()?)
    }

    /// Runs each review of the code that is still owed, until all of them approve. One review's mending lapses the
    /// others' approvals, and may raise the risk, so what is owed is worked out again after each.
    pub fn run_owed_reviews(&self, gateway: &mut Gateway) -> Flow<()> {
        while let Some(review) = self.first_review_owed(gateway)? {
            review.run_until_approved(&self.knowledge, gateway, self.task.rules.mends)?;
        }
        Ok(())
    }

    /// Returns the first review that the change owes, and that has not approved the code as it is now.
    fn first_review_owed(&self, gateway: &Gateway) -> Result<Option<ReviewLoop>> {
        let again = |(segment, rubric)| {
            ReviewLoop::of_code(&format!("{segment}{}", burler::ReviewLedger::REPEAT_SUFFIX), rubric)
        };
        let mut reviews: Vec<ReviewLoop> = self.recipe.code_reviews().map(again).collect();
        if reviews.is_empty() {
            reviews.extend(
                self.task.rules.gates.rubrics.iter().map(|rubric| ReviewLoop::of_code("landing.review", rubric)),
            );
        }
        if self.reason_for(Obligation::Review, gateway)?.is_none() {
            reviews.clear();
        }
        let security = self.reason_for(Obligation::SecurityReview, gateway)?;
        for review in
            reviews.into_iter().chain(security.map(|_| ReviewLoop::of_code("landing.security", SECURITY_RUBRIC)))
        {
            if !review.is_approved(gateway)? {
                return Ok(Some(review));
            }
        }
        Ok(None)
    }

    /// Makes the run wait for a person if the change owes an approval, and has none that holds.
    pub fn require_approval(&self, gateway: &Gateway) -> Flow<()> {
        let Some(reason) = self.reason_for(Obligation::Approval, gateway)? else { return Ok(()) };
        let Err(lapse) = self.obligations(gateway).evidence_for(Obligation::Approval)? else { return Ok(()) };
        let feedback = ChangeFeedback::of(gateway.weft())?;
        let response = feedback.response().map(|response| format!("the agent has answered: {response}"));
        let weakened_tests = gateway.weakened_tests()?.into_iter().map(|loss| format!("the change {loss}"));
        let mut stop = Stop::because(format!("the change needs an approval, since {reason}"))
            .with_findings(lapse.into_iter().chain(response).chain(weakened_tests))
            .hint(format!("read it: {}", gateway.command_for_hint("loom diff")))
            .hint(gateway.command_for_hint("loom approve"));
        stop.hints.extend(
            self.task.by_hand.is_none().then(|| format!("or: {}", gateway.command_for_hint("loom reject \"WHY\""))),
        );
        Err(Halt::Waiting(Stop { awaits_approval: true, ..stop }))
    }

    /// Returns the regression test, if the change owes one. Blocks the run if it owes one, and none was seen to fail.
    fn regression(&self, gateway: &Gateway) -> Flow<Option<RegressionTest>> {
        if self.reason_for(Obligation::RedFirst, gateway)?.is_none() {
            return Ok(None);
        }
        RegressionTest::of(gateway.store())?.map(Some).ok_or_else(|| {
            let row = self
                .recipe
                .first_row(|row| row.is_a_planner() || row.orders_cards_from.is_some())
                .unwrap_or(self.recipe.graph.first_row());
            let rewind = gateway.command_for_hint(&format!("loom rewind --to {}", row.name));
            let stop = Stop::because("it is a bugfix, and no regression test was seen to fail before the fix")
                .hint(format!("to do it again, test first: {rewind}"))
                .hint(format!("to land it without: {}", gateway.command_for_hint("run --kind feature")));
            Halt::Blocked(stop)
        })
    }
}

impl LandingRequirements for RowContext {
    fn commands(&self, gateway: &Gateway) -> Flow<Vec<String>> {
        let mut commands = Vec::from_iter(gateway.settings().verify.clone());
        commands.extend(self.obligations(gateway).gate_commands());
        commands.extend(
            self.regression(gateway)?
                .into_iter()
                .flat_map(|it| it.required_commands(gateway.settings().verify.as_deref())),
        );
        if let Some(reason) = self.reason_for(Obligation::Release, gateway)? {
            commands.push(self.obligations(gateway).release_command().ok_or_else(|| {
                let stop = Stop::because(format!(
                    "the change must pass your release checks, since {reason}, and none are set"
                ));
                Halt::Waiting(stop.hint("lyx config risk --set release=CMD"))
            })?);
        }
        Ok(commands)
    }

    fn prove(&self, checkout: &AuditCheckout, gateway: &mut Gateway) -> Flow<Option<String>> {
        let Some(regression) = self.regression(gateway)? else { return Ok(None) };
        regression.confirm_still_fails(checkout, gateway)
    }

    fn meet(&self, gateway: &mut Gateway) -> Flow<()> {
        let before = gateway.work().head().clone();
        self.run_owed_reviews(gateway)?;
        // Code that a review has changed is checked again before anyone is asked.
        if *gateway.work().head() == before { self.require_approval(gateway) } else { Ok(()) }
    }

    fn excess(&self, commit: &CommitId, gateway: &Gateway) -> Result<Option<String>> {
        let obligations = self.obligations(gateway);
        let own = obligations.assess_risk()?;
        let hooked = obligations.assess_risk_at(commit)?;
        let reason = Obligation::VARIANTS.iter().filter(|it| !own.owes(**it)).find_map(|it| hooked.reason_for(*it));
        Ok(reason.map(|reason| format!("{reason}. Make what the hook does part of the task's own change.")))
    }

    fn message(&self, gateway: &mut Gateway) -> Flow<LandingMessage> {
        let Some(message) = &self.task.by_hand else { return self.summarize(gateway) };
        let (subject, body) = message.split_once('\n').unwrap_or((message, ""));
        Ok(LandingMessage::new(subject, body))
    }
}
