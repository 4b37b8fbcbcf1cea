//! Records: a project's lasting decisions, such as requirements and rules, kept as Markdown files that are tied to the
//! code and shown to any agent that is about to change that code.
//!
//! - `record`, `kind`: a [`Record`] and its file on the board. `contract` reads and writes contracts as records.
//! - `store`, `index`, `catalog`: the [`RecordStore`] reads records, a few by its index or all as a [`RecordCatalog`].
//! - `writer`, `lifecycle`: a [`RecordStoreWriter`] changes records, with their states, links and anchors.
//! - `anchor`, `code`: an [`Anchor`] ties a record to a [`CodeTarget`] in the [`ProjectCode`].
//! - [`drift`] finds the records whose code, wording or upstream records have changed since they were confirmed.
//! - `packet`: a [`RecordPacket`] tells an agent of the records about its code, in a prompt or through the [`hook`].
//! - [`capture`] makes draft records from a landed task's decisions and from chat.
//! - [`search`] finds records, [`trace`] follows their links, and [`health`] says how well they are kept up.
//! - [`okf`] and [`snapshot`] exchange records with other tools, and `import` merges what comes in.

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
mod lifecycle;
pub mod okf;
mod packet;
mod record;
pub mod search;
pub mod snapshot;
mod store;
pub mod trace;
mod writer;

pub use anchor::{Anchor, CodeTarget, FilePart};
pub use catalog::RecordCatalog;
pub use code::{AnchorStatus, ProjectCode};
pub use import::{RecordImportOptions, RecordImportReport};
pub use kind::{LinkRelation, RecordId, RecordKind, RecordState};
pub use lifecycle::AdvancedRecords;
pub use packet::{PacketBuilder, PacketFocus, RecordPacket};
pub use record::{ContractFields, ImportOrigin, LyxFields, Record, RecordHistoryEntry, RecordLink, RecordSummary};
pub use store::RecordStore;
pub use writer::RecordStoreWriter;

/// The largest number of records that a hub may have.
pub const RECORD_LIMIT: usize = 50_000;
