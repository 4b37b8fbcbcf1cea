//! What operators edit to shape lyx: its settings, and their copies of the stencils and recipes that it ships.
//!
//! - [`config`] reads and writes the settings. [`schema_of`] describes each module's file to editors.
//! - A [`Shipped`] file lies in a [`Shelf`] of the board, and its [`Wear`] says how the copy there stands.
//! - [`stencils_of`] gives the stencils that a hub's runs use.

mod board_files;
pub mod config;
mod schema;
mod shipped;

pub use board_files::{StencilInfo, mention_updates, stencil_list, stencils_of};
pub use schema::schema_of;
pub use shipped::{Shelf, Shipped, Wear};
