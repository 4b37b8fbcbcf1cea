//! Running the project's commands: its `set_up`, lyx's own `check`s, and the repository's `hooks`. `remedies` says what
//! to do when one of those lacks something.

mod check;
mod hooks;
mod remedies;
mod set_up;

pub use self::check::CheckWork;
pub use self::set_up::{FailedSetUp, set_up_fails};
