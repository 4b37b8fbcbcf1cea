//! Reading and checking recipes: the YAML files that say which rows a run walks.
//!
//! This crate knows no engine. The crate that runs rows lists them as [`EngineType`]s, and each engine gives a
//! [`Descriptor`] of its row, from which everything else is decided.
//!
//! `find` looks a [`Recipe`] up by its name, `parse` reads it, and `needs` finds rows that would lack an input.
//! `questions` is what others ask of a recipe, and `schema` describes the format to editors.

mod descriptor;
mod engine;
mod find;
mod needs;
mod parse;
mod questions;
mod schema;

pub use descriptor::{
    ApprovalSubject, CardSource, Descriptor, OnResume, OwnPrompt, Phase, RecipeEnding, ReviewPart, ReviewSide, SetUpBy,
};
pub use engine::{ConfiguredEngine, EngineType, Key, RowWork, ValueType, plain_name};
pub use parse::Recipe;
