//! The `Bouncer` engine: has a judge review a document or the code, and is stuck with the findings that block.

use evidence::Obligation;
use gateway::Gateway;
use recipe::{Descriptor, EngineType, ReviewPart, ReviewSide};
use shed::{Flow, Outcome};

use super::shared::reviews::{REVIEW_KEYS, describe_review, read_review, review_at};
use super::{AnyEngine, Engine, RowContext, RowVisit};

pub(super) const ENGINE: EngineType<AnyEngine> = EngineType {
    name: "Bouncer",
    keys: REVIEW_KEYS,
    read: |config| Some(AnyEngine::new(Bouncer(read_review(config, ReviewSide::Judge)?))),
};

/// A row that has a judge review a document or the code, and is stuck with the findings that block.
#[derive(Debug)]
struct Bouncer(ReviewPart);

impl Engine for Bouncer {
    fn describe(&self) -> Descriptor {
        describe_review(&self.0)
    }

    fn run(&self, visit: RowVisit<'_>, context: &RowContext, gateway: &mut Gateway) -> Flow<Outcome> {
        if !context.account(gateway).stakes()?.owes(Obligation::Review) {
            log::info!("the risk is trivial, so no judge is asked");
            return Ok(Outcome::Done);
        }
        review_at(visit, &self.0).judge(&context.knowledge, gateway)
    }
}
