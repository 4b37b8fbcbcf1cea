//! The `Burler` engine: has an agent mend what a judge has found, and hands back to that judge.

use gateway::Gateway;
use recipe::{Descriptor, EngineType, ReviewPart, ReviewSide};
use shed::{Flow, Outcome};

use super::shared::reviews::{REVIEW_KEYS, describe_review, read_review, review_at};
use super::{AnyEngine, Engine, RowContext, RowVisit};

pub(super) const ENGINE: EngineType<AnyEngine> = EngineType {
    name: "Burler",
    keys: REVIEW_KEYS,
    read: |config| Some(AnyEngine::new(Burler(read_review(config, ReviewSide::Mender)?))),
};

/// A row that has an agent mend what a judge has found, and hands back to that judge.
#[derive(Debug)]
struct Burler(ReviewPart);

impl Engine for Burler {
    fn describe(&self) -> Descriptor {
        describe_review(&self.0)
    }

    fn run(&self, visit: RowVisit<'_>, _: &RowContext, gateway: &mut Gateway) -> Flow<Outcome> {
        review_at(visit, &self.0).mend(gateway)
    }
}
