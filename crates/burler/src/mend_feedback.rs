//! Having a mender answer the feedback on a change.

use gateway::Gateway;
use shed::Flow;

use crate::feedback::FEEDBACK_SEGMENT;
use crate::{CODE_RUBRIC, ChangeFeedback, ReviewLoop};

impl ChangeFeedback {
    /// Has a mender answer the last round of feedback, if that round is unanswered. Returns whether it was.
    pub fn mend_unanswered_round(gateway: &mut Gateway) -> Flow<bool> {
        let is_open = Self::of(gateway.weft())?.has_unanswered_round();
        if is_open && ReviewLoop::of_code(FEEDBACK_SEGMENT, CODE_RUBRIC).answer_last_round(gateway)? {
            gateway.journal_mut().mark_rejection_mended();
        }
        Ok(is_open)
    }
}
