//! The [`Forge`] trait, and the issues and pull requests that it reads and writes.

use std::collections::BTreeSet;

use sys::text::shorten;
use sys::{Error, ErrorCode, Result};

use crate::remark::Remark;

/// The most characters in the body of a pull request.
const PULL_REQUEST_BODY_LIMIT: usize = 60_000;

/// A git host's API for one repository.
///
/// An error has the code [`ErrorCode::Remote`] if it may pass by itself, as an outage or a rate limit does.
pub trait Forge {
    /// Fails unless the token's user may push, and the token may open pull requests. Returns the repository's current
    /// name, which differs after a renaming.
    fn require_push(&self) -> Result<String>;

    /// Fails if the host would refuse a push with the token because it changes one of `paths`.
    fn require_right_to_change(&self, paths: &[&str]) -> Result<()>;

    /// Returns the issue with this number.
    fn issue(&self, number: u64) -> Result<Issue>;

    /// Returns the open issues that have all of `labels`, the oldest first.
    fn issues(&self, labels: &[String]) -> Result<Vec<Issue>>;

    /// Files a new issue, and returns it.
    fn create_issue(&self, text: &TitleAndBody<'_>) -> Result<Issue>;

    /// Returns the pull request with this number.
    fn pull_request(&self, number: u64) -> Result<PullRequest>;

    /// Returns the newest open pull request from `branch`, or else the newest that is closed or merged. The branch's
    /// name must need no escaping in a URL.
    fn pull_request_from(&self, branch: &str) -> Result<Option<PullRequest>>;

    /// Opens a pull request from `branch` into `base`, and returns it. A lost response does not lead to a second one.
    fn create_pull_request(&self, branch: &str, base: &str, text: &TitleAndBody<'_>) -> Result<PullRequest>;

    /// Replaces the body of a pull request, and leaves its title. Returns the pull request as it is afterwards.
    fn replace_pull_request_body(&self, number: u64, text: &TitleAndBody<'_>) -> Result<PullRequest>;

    /// Returns people's comments on `pull` and the checks that have failed on its last commit or in a merge queue, except
    /// those whose keys are `known`. No remark's text holds the token.
    fn remarks(&self, pull: &PullRequest, known: &BTreeSet<String>) -> Result<Vec<Remark>>;
}

/// An issue in a git host's tracker.
#[derive(Debug)]
pub struct Issue {
    pub title: String,
    /// The text below the title, which may be empty.
    pub body: String,
    /// The URL of the issue's web page.
    pub url: String,
}

/// A request on a git host to merge one branch into another, as the host last reported it.
#[derive(Debug)]
pub struct PullRequest {
    pub number: u64,
    /// The URL of the pull request's web page.
    pub url: String,
    pub state: PullRequestState,
    /// Whether the branch conflicts with its base, or a rule of the host wants it brought up to date.
    pub needs_its_base: bool,
    pub(crate) body: String,
    /// The id of the branch's last commit.
    pub(crate) head_commit: String,
}

/// Whether a pull request is open, was closed without a merge, or was merged.
#[derive(Debug, PartialEq, Eq)]
pub enum PullRequestState {
    Open,
    Closed,
    Merged {
        /// The id of the commit that the merge put on the base branch.
        commit: String,
    },
}

impl PullRequest {
    /// Returns a hash of the body. It equals that of the [`TitleAndBody`] that was last sent, until a person edits the
    /// body.
    pub fn body_hash(&self) -> String {
        hash_of_words(&self.body)
    }
}

/// The text to send for a new issue or for a pull request.
pub struct TitleAndBody<'a> {
    pub title: &'a str,
    pub body: &'a str,
}

impl TitleAndBody<'_> {
    /// Returns the [`PullRequest::body_hash`] of a pull request that is given this text.
    pub fn body_hash(&self) -> String {
        hash_of_words(&self.pull_request_body())
    }

    /// Returns the body, shortened to what a pull request may hold.
    pub(crate) fn pull_request_body(&self) -> String {
        shorten(self.body, PULL_REQUEST_BODY_LIMIT)
    }
}

/// Returns a hash that ignores white space, since a host may give a text back with other line endings.
fn hash_of_words(text: &str) -> String {
    sys::text::digest(text.split_whitespace())
}

/// Opens a pull request with `create`, and never a second one. A request that seems to fail may have worked, so `find`
/// looks for the pull request after each failure. If there is none and the cause is an outage, `create` is tried once
/// more.
pub(crate) fn create_without_duplicate(
    create: impl Fn() -> Result<PullRequest>,
    find: impl Fn() -> Result<Option<PullRequest>>,
) -> Result<PullRequest> {
    let attempt = || create().or_else(|error| find()?.ok_or(error));
    attempt().or_else(|error: Error| if error.code == ErrorCode::Remote { attempt() } else { Err(error) })
}
