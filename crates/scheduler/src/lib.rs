//! Decides which of the board's tasks run next, and starts their drivers.
//!
//! - [`drain`] does so on one machine, until no task can go on.
//! - [`fleet`] is the same policy for many workers. It knows nothing of Temporal, which only carries its decisions.
//! - `start` starts or resumes one task, by the same rules for both.
//! - `shared_fault` holds back the tasks that would only meet a fault which has stopped another one.
//!
//! A *turn* is one try at running a task: its driver is started, and works until the task is done or stops. A task's
//! *circumstances* are a text that changes whenever its board entry, a stencil, a recipe or a setting is edited. A task
//! that has stopped gets another turn when they change.

pub mod drain;
pub mod fleet;
mod shared_fault;
mod start_flags;
