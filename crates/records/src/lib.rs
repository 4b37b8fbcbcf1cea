//! Records: decisions that outlive a task, are tied to code, and reach the agent that is about to touch that code.
//!
//! - A [`Record`] is a Markdown file on the board. The [`Library`] reads them, and a [`Writer`] changes them.
//! - An [`Anchor`] ties one to a [`Target`] in the [`Code`]. [`drift`] says where the two have parted.
//! - A [`Packet`] is what an agent is told, in a prompt or by the [`hook`]. [`capture`] makes drafts.
//! - [`search`], [`trace`] and [`health`] find things; [`okf`] and [`snapshot`] exchange them.

mod anchor;
pub mod capture;
mod catalog;
mod code;
mod contract;
pub mod drift;
pub mod health;
pub mod hook;
mod import;
mod index;
mod kind;
mod library;
mod lifecycle;
pub mod okf;
mod packet;
mod record;
pub mod search;
pub mod snapshot;
pub mod trace;
mod writer;

pub use anchor::{Anchor, Part, Target};
pub use catalog::Catalog;
pub use code::{Code, Found};
pub use contract::Binding;
pub use import::{Imported, Merging};
pub use kind::{Id, Kind, Relation, State};
pub use library::Library;
pub use lifecycle::Advanced;
pub use packet::{Delivery, Focus, Packet};
pub use record::{Event, Link, Origin, Own, Record, Summary};
pub use writer::Writer;

/// The most records of a hub.
pub const RECORD_LIMIT: usize = 50_000;
