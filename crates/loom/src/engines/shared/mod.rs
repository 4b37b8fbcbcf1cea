//! What several engines need.

mod base_checks;
pub mod documents;
mod gates;
mod named_checkouts;
pub mod reviews;
mod summary;
