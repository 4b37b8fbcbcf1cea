//! The commands with which an operator customises and checks lyx: its prompts, its recipes and its installation. None
//! of them drives a task.
//!
//! - [`stencils`] shows, validates and tries out the prompt templates.
//! - [`recipes`] lists, creates, draws and simulates recipes.
//! - [`updates`] brings the board's copies of stencils, recipes and config files up to date with the shipped files.
//! - [`doctor`] checks the machine and the hub for anything that would stop a run.
//! - [`selfreport`] drafts and files an issue about lyx itself.
//! - `text_diff` makes the unified diffs that `stencils` and `updates` show.

pub mod doctor;
pub mod recipes;
pub mod selfreport;
pub mod stencils;
mod text_diff;
pub mod updates;
