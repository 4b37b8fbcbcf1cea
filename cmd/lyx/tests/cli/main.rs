//! The built `lyx`, driven end to end over real git repositories by a scripted `command` agent.

#![expect(clippy::disallowed_methods, clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "tests")]

mod agents;
mod bounces;
mod cards;
mod damage;
mod fabric;
mod landing;
mod project;
mod provision;
mod record;
mod refusals;
mod repositories;
mod sound;
mod steering;
mod stopping;
mod world;
