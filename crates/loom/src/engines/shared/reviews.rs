//! What the two engines of a review segment have in common.

use std::collections::BTreeMap;

use burler::Review;
use formats::yaml::Fields;
use recipe::{Descriptor, Key, Phase, ReviewPart, ReviewSide, ValueType, plain_name};
use shuttle::ReviewSubject;
use strum::VariantNames;

use crate::engines::RowVisit;

pub const REVIEW_KEYS: &[Key] = &[
    Key::required("subject", ValueType::OneOf(ReviewSubject::VARIANTS), "What is reviewed."),
    Key::optional("rubric", ValueType::Text, "The stencil to judge by; rubric-<subject> by default."),
];

pub fn read_review(config: &Fields<'_>, side: ReviewSide) -> Option<ReviewPart> {
    let subject: ReviewSubject = config.require("subject", "code")?.word()?;
    let rubric = config.get("rubric").and_then(plain_name).unwrap_or(format!("rubric-{subject}"));
    Some(ReviewPart { side, subject, rubric })
}

pub fn describe_review(part: &ReviewPart) -> Descriptor {
    let phase = match part.subject {
        ReviewSubject::Discussion => Phase::Discussion,
        ReviewSubject::Plan => Phase::Plan,
        ReviewSubject::Code => Phase::Review,
    };
    let document = (part.subject != ReviewSubject::Code).then(|| part.subject.to_string());
    Descriptor {
        phase: Some(phase),
        needs: Vec::from_iter(document),
        review: Some(part.clone()),
        ..Descriptor::default()
    }
}

/// The review that this visit of a row belongs to.
pub fn review_at(visit: RowVisit<'_>, part: &ReviewPart) -> Review {
    let segment = visit.row.segment.clone().unwrap_or_default();
    Review {
        segment,
        entry: visit.segment_entry,
        subject: part.subject,
        rubric: part.rubric.clone(),
        inputs: BTreeMap::new(),
    }
}
