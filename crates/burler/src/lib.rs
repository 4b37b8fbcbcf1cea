//! Reviews a task's discussion, plan or code: one agent judges it, and another mends what the judge has found.
//!
//! A review segment of a recipe has two rows: the *Bouncer* asks the judge, and the *Burler* asks the mender. (A burler
//! picks the knots out of finished cloth.) Only the judge's approval ends the segment, so no agent grades its own fix.
//!
//! - `review` has [`ReviewLoop`], which runs the judge and the mender. Start reading at [`ReviewLoop::judge`].
//! - `ledger` has [`ReviewLedger`], the stored rounds of one segment. A review stops for a person when its ledger shows
//!   it *circling*: the same finding blocks round after round.
//! - `feedback` has [`ChangeFeedback`], the findings that come from people and from failed checks, not from a judge.
//!   `mend_feedback` has a mender answer those findings.
//!
//! Once the code is approved, the task goes on to the crate `landing`.

mod feedback;
mod ledger;
mod mend_feedback;
mod review;

pub use feedback::{ChangeFeedback, objections_by_people, rejection_finding};
pub use ledger::{ReviewLedger, ReviewRound};
pub use review::ReviewLoop;

/// The name of the stencil by which code is judged where no recipe names a rubric.
pub const CODE_RUBRIC: &str = "rubric-code";
/// The name of the stencil by which code is judged in a security review.
pub const SECURITY_RUBRIC: &str = "rubric-security";
