//! The objects of GitHub's REST API, with the fields that lyx reads. The error for a response of another shape quotes
//! these types' names.

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::api::{self, PullRequestState};

/// An issue as GitHub's API gives it. To GitHub, a pull request is an issue too.
#[derive(Deserialize)]
pub(super) struct Issue {
    title: String,
    body: Option<String>,
    html_url: String,
    /// Present only if the issue is a pull request.
    pub pull_request: Option<IgnoredAny>,
}

impl From<Issue> for api::Issue {
    fn from(issue: Issue) -> Self {
        Self { title: issue.title, body: issue.body.unwrap_or_default(), url: issue.html_url }
    }
}

/// A pull request as GitHub's API gives it.
#[derive(Deserialize)]
pub(super) struct PullRequest {
    pub number: u64,
    html_url: String,
    body: Option<String>,
    state: String,
    /// When the pull request was merged. The field `merged` would not do, since the items of a list lack it.
    merged_at: Option<String>,
    /// The commit that merged the pull request. Before the merge, this is GitHub's test merge.
    merge_commit_sha: Option<String>,
    mergeable_state: Option<String>,
    head: Head,
}

/// The tip of a pull request's branch, as GitHub's API gives it.
#[derive(Deserialize)]
struct Head {
    sha: String,
}

impl PullRequest {
    pub fn is_open(&self) -> bool {
        self.state == "open"
    }
}

impl From<PullRequest> for api::PullRequest {
    fn from(pull: PullRequest) -> Self {
        let state = if pull.merged_at.is_some() {
            PullRequestState::Merged { commit: pull.merge_commit_sha.unwrap_or_else(|| pull.head.sha.clone()) }
        } else if pull.is_open() {
            PullRequestState::Open
        } else {
            PullRequestState::Closed
        };
        Self {
            number: pull.number,
            url: pull.html_url,
            state,
            needs_its_base: matches!(pull.mergeable_state.as_deref(), Some("dirty" | "behind")),
            body: pull.body.unwrap_or_default(),
            head_commit: pull.head.sha,
        }
    }
}

/// A review, a comment on a line, or a comment on a whole pull request, as GitHub's API gives it.
#[derive(Deserialize)]
pub(super) struct Comment {
    pub id: u64,
    /// The author, who is missing if the account was deleted.
    pub user: Option<User>,
    pub body: Option<String>,
    /// A review's verdict. Other comments have none.
    pub state: Option<String>,
    pub path: Option<String>,
    pub line: Option<u64>,
    /// The line in the commit on which the comment was made.
    pub original_line: Option<u64>,
    /// The part of the diff that ends in the line of a comment on a line.
    pub diff_hunk: Option<String>,
    /// The id of the comment that has begun the thread, if this one is a reply.
    pub in_reply_to_id: Option<u64>,
    /// The id of the review with which a comment on a line was sent.
    pub pull_request_review_id: Option<u64>,
}

/// The account of a person or a bot, as GitHub's API gives it.
#[derive(Deserialize)]
pub(super) struct User {
    pub login: String,
    /// `Bot` for a bot.
    #[serde(rename = "type")]
    pub kind: Option<String>,
}
