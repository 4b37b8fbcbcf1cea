//! The verbs that keep a project's knowledge: `lyx record`, `lyx contract` and `lyx okf`.
//!
//! Each module has a `Verb`, which `cmd/lyx` makes a subcommand. A contract is a kind of record, and a bundle is a
//! folder of records, so [`contract`] and [`okf`] build on [`record`].

pub mod contract;
pub mod okf;
pub mod record;
