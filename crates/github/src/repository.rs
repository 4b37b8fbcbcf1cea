//! A repository, its issues and its pull requests.

use std::path::PathBuf;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::json;
use sys::text::shorten;
use sys::{Error, ErrorCode, Result};
use ureq::http::Method;

use crate::cache::Cache;
use crate::http::Client;
use crate::{Address, Token};

const TITLE_LIMIT: usize = 256;
const BODY_LIMIT: usize = 60_000;

pub struct Repository {
    pub(crate) client: Client,
    name: String,
}

#[derive(Debug, Deserialize)]
pub struct Issue {
    pub title: String,
    pub body: Option<String>,
    pub html_url: String,
    /// To GitHub, a pull request is an issue too.
    pull_request: Option<serde::de::IgnoredAny>,
}

/// What a pull request is to say.
pub struct Draft<'a> {
    pub title: &'a str,
    pub body: &'a str,
}

#[derive(Debug, Deserialize)]
pub struct PullRequest {
    pub number: u64,
    pub html_url: String,
    body: Option<String>,
    state: String,
    /// A list's items have no `merged`.
    merged_at: Option<String>,
    /// Before the merge, that of a trial.
    merge_commit_sha: Option<String>,
    mergeable_state: Option<String>,
    pub(crate) head: Head,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Head {
    pub sha: String,
}

impl PullRequest {
    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    /// Equals that of the [`Draft`] that gave it its text.
    pub fn text_id(&self) -> String {
        text_id(self.body.as_deref().unwrap_or_default())
    }

    /// The commit on the base, once it is merged.
    pub fn merged_as(&self) -> Option<&str> {
        self.merged_at.as_ref().map(|_| self.merge_commit_sha.as_deref().unwrap_or(&self.head.sha))
    }

    /// Whether it conflicts with its base, or a rule wants it brought up to date.
    pub fn needs_its_base(&self) -> bool {
        matches!(self.mergeable_state.as_deref(), Some("dirty" | "behind"))
    }
}

impl Repository {
    pub fn new(address: &Address, token: Option<Token>) -> Self {
        Self { client: Client::new(&address.api, token), name: address.name.clone() }
    }

    /// Keeps answers in `folder`, for one that is asked the same again and again.
    #[must_use]
    pub fn caching_in(mut self, folder: PathBuf) -> Self {
        self.client.cache = Some(Cache { folder });
        self
    }

    /// Checks that the token may push. Gives `owner/name` as it is now, after any renaming.
    pub fn require_push(&self) -> Result<String> {
        let facts: serde_json::Value = self.client.get(&self.path(""))?;
        let name = facts["full_name"].as_str().unwrap_or(&self.name).to_owned();
        let source = self.client.token.as_ref().map_or("", |token| token.source);
        // An app's token gets no permissions here, or all of them false.
        let why = match &facts["permissions"] {
            _ if facts["archived"] == true => format!("{name} is archived"),
            rights if rights["pull"] == true && rights["push"] == false => {
                format!("the token from {source} may not push to {name}")
            }
            _ => return Ok(name),
        };
        Err(Error::new(ErrorCode::Github, why)
            .hint("give a token that may write its contents and pull requests, or use --land handoff"))
    }

    pub fn issue(&self, number: u64) -> Result<Issue> {
        self.client.get(&self.path(&format!("/issues/{number}")))
    }

    /// The open ones that have all of `labels`, the oldest first.
    pub fn issues(&self, labels: &[String]) -> Result<Vec<Issue>> {
        let labels = utf8_percent_encode(&labels.join(","), NON_ALPHANUMERIC).to_string();
        let path = self.path(&format!("/issues?state=open&sort=created&direction=asc&labels={labels}"));
        Ok(self.client.list::<Issue>(&path, None)?.into_iter().filter(|issue| issue.pull_request.is_none()).collect())
    }

    pub fn open_issue(&self, draft: &Draft<'_>) -> Result<Issue> {
        let path = self.path("/issues");
        let body = json!({ "title": draft.title, "body": draft.body });
        self.client.read(&path, &self.client.send(&Method::POST, &path, Some(&body))?)
    }

    pub fn pull(&self, number: u64) -> Result<PullRequest> {
        self.client.get(&self.path(&format!("/pulls/{number}")))
    }

    /// The newest pull request from `branch`, open or not. Its name must need no escaping.
    pub fn pull_from(&self, branch: &str) -> Result<Option<PullRequest>> {
        let name = self.require_push()?;
        let owner = name.split('/').next().unwrap_or_default();
        let all: Vec<PullRequest> =
            self.client.list(&format!("/repos/{name}/pulls?state=all&head={owner}:{branch}"), None)?;
        Ok(all.into_iter().max_by_key(|pull| (pull.is_open(), pull.number)))
    }

    /// Opens a pull request. If no clear answer comes, it looks whether one was opened all the same.
    pub fn open_pull(&self, branch: &str, base: &str, draft: &Draft<'_>) -> Result<PullRequest> {
        let path = format!("/repos/{}/pulls", self.require_push()?);
        let body =
            json!({ "head": branch, "base": base, "title": shorten(draft.title, TITLE_LIMIT), "body": draft.text() });
        let open =
            || match self.client.send(&Method::POST, &path, Some(&body)).and_then(|it| self.client.read(&path, &it)) {
                Ok(pull) => Ok(pull),
                Err(error) => self.pull_from(branch)?.ok_or(error),
            };
        open().or_else(|error: Error| if error.code == ErrorCode::Remote { open() } else { Err(error) })
    }

    pub fn rewrite(&self, pull: &PullRequest, draft: &Draft<'_>) -> Result<PullRequest> {
        let path = format!("/repos/{}/pulls/{}", self.require_push()?, pull.number);
        self.client.read(&path, &self.client.send(&Method::PATCH, &path, Some(&json!({ "body": draft.text() })))?)
    }

    pub(crate) fn path(&self, rest: &str) -> String {
        format!("/repos/{}{rest}", self.name)
    }
}

impl Draft<'_> {
    pub fn text_id(&self) -> String {
        text_id(&self.text())
    }

    fn text(&self) -> String {
        shorten(self.body, BODY_LIMIT)
    }
}

/// A text may come back with other line endings.
fn text_id(text: &str) -> String {
    sys::text::digest(text.split_whitespace())
}
