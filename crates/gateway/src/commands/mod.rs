//! Running the project's commands: its set-up (`set_up`), lyx's own checks (`check`), and the repository's git hooks
//! (`hooks`). `remedies` has the hints for when one of those lacks a program or a file.

mod check;
mod hooks;
mod remedies;
mod set_up;

pub use self::check::CheckClosure;
pub use self::set_up::{FailedSetUp, halt_for_failed_set_up};
