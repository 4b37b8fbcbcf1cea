//! What an operator shapes lyx with. None of it drives a task.
//!
//! [`stencils`] shows, checks and tries prompts, and [`recipes`] lists, draws and walks recipes. [`updates`] brings the
//! board's copies of both, and of the config, up to those that this lyx ships. [`doctor`] checks the machine and the
//! hub, and [`selfreport`] words an issue about lyx itself. `text_diff` makes the patches that they show.

pub mod doctor;
pub mod recipes;
pub mod selfreport;
pub mod stencils;
mod text_diff;
pub mod updates;
