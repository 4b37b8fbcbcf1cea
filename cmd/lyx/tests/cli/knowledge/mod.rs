//! The project's records and contracts.

pub mod contracts;
mod mcp;
mod okf;
mod record_snapshots;
pub mod records;
mod records_in_runs;
