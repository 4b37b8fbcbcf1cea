//! The part of GitHub's REST API that lyx uses: an issue's text, a pull request, and what is said against one.

mod address;
mod cache;
mod feedback;
mod http;
mod repository;
mod token;

pub use address::Address;
pub use feedback::Remark;
pub use repository::{Draft, Issue, PullRequest, Repository};
pub use token::Token;
