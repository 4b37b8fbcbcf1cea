//! GitHub's implementation of [`Forge`].

use std::collections::BTreeSet;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use sys::text::shorten;
use sys::{Error, ErrorCode, Result};
use ureq::http::Method;

use super::dialect::DIALECT;
use super::json;
use super::remarks::RemarkReader;
use crate::address::RepositoryAddress;
use crate::api::{Forge, Issue, PullRequest, TitleAndBody, create_without_duplicate};
use crate::cache::ResponseCache;
use crate::http::ApiClient;
use crate::remark::Remark;
use crate::token::Token;

/// The most characters in the title of a pull request.
const TITLE_LIMIT: usize = 256;

/// One repository on GitHub or on a GitHub Enterprise, reached through the REST API.
struct GithubRepository {
    client: ApiClient,
    /// `owner/name` as the URL has it, which is out of date if the repository was renamed.
    name: String,
}

pub(super) fn connect(
    address: &RepositoryAddress,
    token: Option<Token>,
    cache: Option<ResponseCache>,
) -> Box<dyn Forge> {
    let client = ApiClient::new(&DIALECT, &address.api, token, cache);
    Box::new(GithubRepository { client, name: address.name.clone() })
}

impl GithubRepository {
    /// Returns the API's path for the repository, followed by `rest`.
    fn path(&self, rest: &str) -> String {
        format!("/repos/{}{rest}", self.name)
    }

    /// Returns the repository's current name. Fails if it is archived, or if the token's user may not push to it.
    fn writable_name(&self) -> Result<String> {
        let repository: Value = self.client.get(&self.path(""))?;
        let name = repository["full_name"].as_str().unwrap_or(&self.name).to_owned();
        // An app's token gets no permissions here, or all of them false.
        match &repository["permissions"] {
            _ if repository["archived"] == true => Err(lack_of_rights(format!("{name} is archived"))),
            permissions if permissions["pull"] == true && permissions["push"] == false => {
                Err(lack_of_rights(format!("{} may not push to {name}", self.token_in_words())))
            }
            _ => Ok(name),
        }
    }

    fn token_in_words(&self) -> String {
        format!("the token from {}", self.client.token_source().unwrap_or_default())
    }
}

fn lack_of_rights(reason: String) -> Error {
    Error::new(ErrorCode::Github, reason)
        .hint("give a token that may write its contents and pull requests, or use --land handoff")
}

impl Forge for GithubRepository {
    fn require_push(&self) -> Result<String> {
        let name = self.writable_name()?;
        // GitHub tells only the user's role, and not what the token may do. It checks that before it reads a request, so
        // an empty one, which can open nothing, is refused as forbidden or else as invalid.
        let response = self.client.send(&Method::POST, &format!("/repos/{name}/pulls"), Some(&json!({})));
        // An outage says nothing about the token.
        if response.is_ok_and(|response| [403, 404].contains(&response.status)) {
            return Err(lack_of_rights(format!("{} may not open pull requests in {name}", self.token_in_words())));
        }
        Ok(name)
    }

    fn require_right_to_change(&self, paths: &[&str]) -> Result<()> {
        let Some(workflow) = paths.iter().find(|path| path.starts_with(".github/workflows/")) else { return Ok(()) };
        // A GET could be answered "not modified", which need not repeat the scopes.
        let response = self.client.send(&Method::HEAD, &self.path(""), None)?;
        // Only classic tokens, and those of `gh`, have scopes.
        let Some(scopes) = response.header("x-oauth-scopes").filter(|scopes| !scopes.is_empty()) else { return Ok(()) };
        if scopes.split(',').any(|scope| scope.trim() == "workflow") {
            return Ok(());
        }
        let message =
            format!("{} lacks the scope `workflow`, without which {workflow} cannot be pushed", self.token_in_words());
        Err(Error::new(ErrorCode::Github, message)
            .hint("gh auth refresh --scopes workflow")
            .hint("or give another token"))
    }

    fn issue(&self, number: u64) -> Result<Issue> {
        self.client.get::<json::Issue>(&self.path(&format!("/issues/{number}"))).map(Issue::from)
    }

    fn issues(&self, labels: &[String]) -> Result<Vec<Issue>> {
        let labels = utf8_percent_encode(&labels.join(","), NON_ALPHANUMERIC).to_string();
        let path = self.path(&format!("/issues?state=open&sort=created&direction=asc&labels={labels}"));
        let issues = self.client.list::<json::Issue>(&path, None)?;
        Ok(issues.into_iter().filter(|issue| issue.pull_request.is_none()).map(Issue::from).collect())
    }

    fn create_issue(&self, text: &TitleAndBody<'_>) -> Result<Issue> {
        let body = json!({ "title": text.title, "body": text.body });
        self.client.write::<json::Issue>(&Method::POST, &self.path("/issues"), &body).map(Issue::from)
    }

    fn pull_request(&self, number: u64) -> Result<PullRequest> {
        self.client.get::<json::PullRequest>(&self.path(&format!("/pulls/{number}"))).map(PullRequest::from)
    }

    fn pull_request_from(&self, branch: &str) -> Result<Option<PullRequest>> {
        let name = self.writable_name()?;
        let owner = name.split('/').next().unwrap_or_default();
        let path = format!("/repos/{name}/pulls?state=all&head={owner}:{branch}");
        let pulls = self.client.list::<json::PullRequest>(&path, None)?;
        Ok(pulls.into_iter().max_by_key(|pull| (pull.is_open(), pull.number)).map(PullRequest::from))
    }

    fn create_pull_request(&self, branch: &str, base: &str, text: &TitleAndBody<'_>) -> Result<PullRequest> {
        let path = format!("/repos/{}/pulls", self.writable_name()?);
        let title = shorten(text.title, TITLE_LIMIT);
        let body = json!({ "head": branch, "base": base, "title": title, "body": text.pull_request_body() });
        let create = || self.client.write::<json::PullRequest>(&Method::POST, &path, &body).map(PullRequest::from);
        create_without_duplicate(create, || self.pull_request_from(branch))
    }

    fn replace_pull_request_body(&self, number: u64, text: &TitleAndBody<'_>) -> Result<PullRequest> {
        let path = format!("/repos/{}/pulls/{number}", self.writable_name()?);
        let body = json!({ "body": text.pull_request_body() });
        self.client.write::<json::PullRequest>(&Method::PATCH, &path, &body).map(PullRequest::from)
    }

    fn remarks(&self, pull: &PullRequest, known: &BTreeSet<String>) -> Result<Vec<Remark>> {
        let reader = RemarkReader { client: &self.client, repository_path: self.path(""), known };
        let mut remarks = reader.comments(pull.number)?;
        remarks.extend(reader.failed_checks(&pull.head_commit)?);
        remarks.extend(reader.failed_checks_in_merge_queue(pull.number)?);
        remarks.iter_mut().for_each(|remark| remark.text = self.client.redacted(&remark.text));
        Ok(remarks)
    }
}
