//! The files that an operator edits to configure lyx: its settings, and copies of the stencils and recipes it ships.
//!
//! - [`config`] declares, reads and changes the settings. [`schema_of`] describes each module's file to editors.
//! - A [`ShippedFile`] is copied into a [`ShippedFolder`] of the board, and a [`ShippedCopyState`] says whether that
//!   copy is edited or out of date.
//! - [`stencils_of`] gives the stencils that a hub's runs use, and [`stencil_list`] lists them.

mod board_stencils;
pub mod config;
mod schema;
mod shipped;

pub use board_stencils::{StencilInfo, stencil_list, stencils_of, warn_of_newer_stencils};
pub use schema::schema_of;
pub use shipped::{ShippedCopyState, ShippedFile, ShippedFolder};
