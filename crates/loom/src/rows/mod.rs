//! The work of each engine that a recipe can name.

mod documents;
mod preflight;
mod publish;

use std::sync::Arc;

use burler::Review;
use fabric::{Pair, Tenure};
use gateway::Gateway;
use shed::{Flow, Outcome, Row, Visit};
use webster::{Limits, Webster};

use crate::recipe::{Rubric, Work};
use crate::{Flags, Recipe};

pub(crate) struct Rows {
    pub pair: Pair,
    pub tenure: Option<Arc<Tenure>>,
    pub recipe: Recipe,
    pub flags: Flags,
    pub limits: Limits,
    pub mends: u32,
    /// The commit's message, while a person lands the task with `fabric merge`.
    pub by_hand: Option<String>,
    /// The one move that Webster is to make.
    pub only: Option<webster::Move>,
}

impl Rows {
    pub fn produce(&self, row: &Row<Work>, visit: &Visit, gateway: &mut Gateway) -> Flow<Outcome> {
        let review = |rubric| review(row.segment.clone().unwrap_or_default(), visit.segment_entry, rubric);
        match &row.work {
            Work::Preflight => self.check_base(gateway),
            Work::LoomPreflight => self.check_pair(gateway),
            Work::Write(document) => documents::write(*document, &row.name, visit, gateway),
            Work::Validate(document) => documents::validate(*document, gateway),
            Work::Bouncer(rubric) => review(rubric).judge(gateway),
            Work::Burler(rubric) => review(rubric).mend(gateway),
            Work::Batchifier(cards) => documents::decompose(*cards, self.limits.batch, gateway),
            Work::Webster => {
                let has_red_base = self.flags.allow_failing && !gateway.base_is_green()?;
                Webster { limits: self.limits, has_red_base, only: self.only }.run(gateway)
            }
            Work::Publish => self.publish(gateway),
            Work::Finalize => self.finalize(gateway),
        }
    }
}

fn review(segment: String, entry: u32, rubric: &Rubric) -> Review {
    Review { segment, entry, subject: rubric.subject, rubric: rubric.stencil.clone() }
}
