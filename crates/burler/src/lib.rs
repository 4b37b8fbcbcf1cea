//! Review. (A burler picks the knots out of finished cloth.)
//!
//! A review segment has a judge, the *Bouncer*, and a mender, the *Burler*. Only the judge's approval ends it, and
//! nobody grades their own fix. lyx keeps the [`Ledger`] of findings, and stops when it shows circling.

mod ledger;
mod review;

pub use ledger::{Ledger, Round};
pub use review::{Review, Subject};
