//! The built `lyx`, driven end to end over real git repositories by a scripted `command` agent.
//!
//! Each folder tests one feature. `world` is what all of them stand on.

#![expect(clippy::disallowed_methods, clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "tests")]

mod agents;
mod board;
mod cards;
mod gates;
mod hubs;
mod isolation;
mod knowledge;
mod landing;
mod operator;
mod project;
mod recovery;
mod runs;
mod steering;
mod world;
