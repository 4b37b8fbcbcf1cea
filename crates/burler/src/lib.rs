//! Review. (A burler picks the knots out of finished cloth.)
//!
//! A review segment has a judge, the *Bouncer*, and a mender, the *Burler*. Only the judge's approval ends it, and
//! nobody grades their own fix. lyx keeps the [`Ledger`] of findings, and stops when it shows circling.

mod feedback;
mod ledger;
mod mend_feedback;
mod review;

pub use feedback::{Feedback, objections, rejection};
pub use ledger::{Ledger, Round};
pub use review::Review;

/// The stencils for a review of the code that no recipe describes.
pub const CODE_RUBRIC: &str = "rubric-code";
pub const SECURITY_RUBRIC: &str = "rubric-security";
