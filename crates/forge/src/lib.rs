//! The API of a git host, or *forge*: pull requests, what reviewers and checks say about them, and issues.
//!
//! A caller finds a [`HostedRepository`] from a URL, asks it for a [`Token`], and connects. That gives a [`Forge`],
//! whose methods and types are the same for every host.
//!
//! - `api` has the [`Forge`] trait with its issues and pull requests, and `remark` has what is said against one.
//! - `registry` lists the kinds of host, and chooses one for a URL. `descriptor` is what each kind tells it.
//! - `address`, `token`, `http` and `cache` are the parts that every kind of host uses.
//! - `github` is the only kind so far. A host that no kind recognises is taken for a GitHub.
//!
//! To add a kind of host, write a module that implements [`Forge`] and has a `ForgeDescriptor`, and list that in
//! `registry::FORGES`. If its token comes from variables of its own, add them to
//! [`sys::process::FORGE_TOKEN_VARIABLES`] too, which keeps them from agents.

mod address;
mod api;
mod cache;
mod descriptor;
mod github;
mod http;
mod registry;
mod remark;
mod token;

pub use api::{Forge, Issue, PullRequest, PullRequestState, TitleAndBody};
pub use registry::HostedRepository;
pub use remark::Remark;
pub use token::Token;
