//! The `Burler` engine: has an agent mend what a judge has found, and hands back to that judge.
//!
//! Read `ReviewLoop::mend` in the crate `burler` next.

use gateway::Gateway;
use recipe::{EngineType, ReviewSide, RowDescriptor, RowReview};
use shed::{Flow, RowOutcome};

use super::shared::reviews::{REVIEW_KEYS, describe_review, read_review, review_at};
use super::{AnyRowEngine, RowContext, RowEngine, RowVisit};

pub(super) const ENGINE: EngineType<AnyRowEngine> = EngineType {
    name: "Burler",
    keys: REVIEW_KEYS,
    read: |config| Some(AnyRowEngine::new(BurlerRow(read_review(config, ReviewSide::Mender)?))),
};

/// A recipe's row that has an agent mend what a judge has found, and then hands back to that judge's row.
#[derive(Debug)]
struct BurlerRow(RowReview);

impl RowEngine for BurlerRow {
    fn describe(&self) -> RowDescriptor {
        describe_review(&self.0)
    }

    fn run(&self, visit: RowVisit<'_>, _: &RowContext, gateway: &mut Gateway) -> Flow<RowOutcome> {
        review_at(visit, &self.0).mend(gateway)
    }
}
