//! Implementing a plan's cards.

mod batches;
mod bugfix_tests;
mod contract_checks;
mod implementing;
mod lanes;
mod local_model;
mod planned_files;
