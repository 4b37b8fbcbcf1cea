//! The project's own rules: its structure, its docs and its stated limits.

mod docs;
pub mod json_names;
mod layers;
mod stated_limits;
