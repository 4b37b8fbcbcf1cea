//! Having a mender answer what people have said against a change.

use gateway::Gateway;
use shed::Flow;

use crate::feedback::SEGMENT;
use crate::{CODE_RUBRIC, Feedback, Review};

impl Feedback {
    /// Has a mender answer the last round. Says whether there was one to answer.
    pub fn answer(gateway: &mut Gateway) -> Flow<bool> {
        let is_open = Self::of(gateway.record())?.is_open();
        if is_open && Review::of_code(SEGMENT, CODE_RUBRIC).answer_last_round(gateway)? {
            gateway.journal_mut().mark_rejection_mended();
        }
        Ok(is_open)
    }
}
