//! GitHub and GitHub Enterprise, through their REST API.
//!
//! `address` reads GitHub's URLs, and `token` finds its token. `repository` implements [`Forge`](crate::Forge), with
//! `remarks` for comments and checks. `dialect` has GitHub's headers, errors and rate limits, and `json` its objects.

mod address;
mod dialect;
mod json;
mod remarks;
mod repository;
mod token;

use crate::descriptor::ForgeDescriptor;

pub(crate) const DESCRIPTOR: ForgeDescriptor = ForgeDescriptor {
    recognises_host: address::is_run_by_github,
    public_host: address::PUBLIC_HOST,
    api_variable: "GITHUB_API_URL",
    cache_folder: "github",
    parse_remote_url: address::parse_remote_url,
    parse_issue_url: address::parse_issue_url,
    find_token: token::find,
    connect: repository::connect,
};
