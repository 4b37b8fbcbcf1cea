//! The subcommands that manage what a project has decided and promised: `lyx record`, `lyx contract` and `lyx okf`.
//!
//! Each module has an enum of verbs, which `cmd/lyx` makes a subcommand. Structs of arguments have plain comments,
//! because clap would show a doc comment in place of the verb's help.
//!
//! - [`record`] is for records: requirements, specs and other decisions, tied to the code that they are about.
//! - [`contract`] is for contracts, which say what a unit of code promises. A contract is stored as a kind of record.
//! - [`okf`] is for bundles, which are folders of records in the Open Knowledge Format.

pub mod contract;
pub mod okf;
pub mod record;
