//! What LoomYard asks of the operating system, and the error type that every layer returns.
//!
//! - [`fs`], [`stored`], [`temporary`]: atomic files, versioned JSON, and folders that no kill leaves behind.
//! - [`durable`], [`Stamp`]: syncing what other programs have written, and noticing that a disk has lost writes.
//! - [`Lock`]: the one lock type, which also knows when its last holder died.
//! - [`process`], [`reap`], [`guard`]: starting processes, and making sure that they end.
//! - [`Interrupt`]: Ctrl-C as a value that waits can watch.
//! - [`Machine`]: all that the lower layers may know of the environment. [`Variables`] changes that for a child.
//! - [`clock`], [`http`], [`text`], [`envelope`]: the one clock, HTTP client, decoder, and shape of a JSON reply.
//! - [`crash`]: the points at which the crash suite kills. `platform`: all that differs on macOS.

mod awake;
pub mod clock;
pub mod crash;
pub mod durable;
pub mod envelope;
mod error;
pub mod fs;
pub mod guard;
pub mod http;
mod idle;
mod interrupt;
mod lease;
mod lock;
mod machine;
mod platform;
pub mod process;
pub mod reap;
mod stamp;
pub mod stored;
pub mod temporary;
pub mod text;
pub mod threads;
mod variables;

pub use awake::Awake;
pub use error::{Code, Error, IoContext, Result};
pub use idle::Idle;
pub use interrupt::{Dismissal, Interrupt, Waited};
pub use lease::Lease;
pub use lock::{Holder, Lock};
pub use machine::Machine;
pub use stamp::{Disturbance, Stamp};
pub use variables::Variables;
