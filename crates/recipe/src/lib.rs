//! Reading and checking recipes: the YAML files that list the rows (stages) of a run, and the routes between them.
//!
//! Each row names an engine, which does its work. This crate knows no particular engine. The crate that runs rows lists
//! them as [`EngineType`]s, and each engine gives a [`RowDescriptor`] of its row, from which everything else is
//! decided.
//!
//! - `find` looks a [`Recipe`] up by its name, and `parse` reads it.
//! - `engine` reads a row's engine and settings, and `descriptor` holds what an engine says of its row.
//! - `missing_inputs` finds the rows that a run could reach before their inputs are written.
//! - `queries` answers other crates' questions about a recipe, and `schema` describes the format to editors.

mod descriptor;
mod engine;
mod find;
mod missing_inputs;
mod parse;
mod queries;
mod schema;

pub use descriptor::{
    ApprovalSubject, CardSource, CustomPrompt, RecipeEnding, ResumeBehavior, ReviewSide, RowDescriptor, RowReview,
    RunPhase, SetUpBy,
};
pub use engine::{ConfiguredEngine, EngineType, RecipeKey, RecipeValueType, RowWork, plain_name};
pub use parse::Recipe;
