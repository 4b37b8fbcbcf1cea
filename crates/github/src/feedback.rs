//! What is said against a pull request: by people who may write to the repository, and by its checks.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Once;

use lazy_regex::regex_replace_all;
use serde::Deserialize;
use serde_json::Value;
use sys::text::{shorten, shorten_keeping_end};
use sys::{Error, Result};
use ureq::http::Method;

use crate::{PullRequest, Repository};

const TEXT_LIMIT: usize = 8000;
/// How the keys of each kind of comment begin, and where GitHub lists them.
const COMMENTS: [(&str, &str, &str); 3] =
    [("review", "pulls", "reviews"), ("line-comment", "pulls", "comments"), ("comment", "issues", "comments")];
const FAILED: [&str; 3] = ["failure", "timed_out", "startup_failure"];
/// Actions cancels a job at its `timeout-minutes`, and only this note tells that from a person's doing.
const OVERTIME: &str = "exceeded the maximum execution time";

#[derive(Debug)]
pub struct Remark {
    /// No other remark has it.
    pub key: String,
    pub location: Option<String>,
    pub text: String,
    /// Set for one that does not count, since this person has no write access.
    pub outsider: Option<String>,
}

impl Remark {
    /// Whether the remark with this key is a person's, and not a check's.
    pub fn is_a_comment(key: &str) -> bool {
        key.rsplit_once('-').is_some_and(|(start, _)| COMMENTS.iter().any(|(kind, ..)| start == *kind))
    }
}

/// A review, a comment on a line, or a comment on the whole.
#[derive(Deserialize)]
struct Comment {
    id: u64,
    /// Missing for an account that was deleted.
    user: Option<User>,
    body: Option<String>,
    state: Option<String>,
    path: Option<String>,
    line: Option<u64>,
    original_line: Option<u64>,
}

#[derive(Deserialize)]
struct User {
    login: String,
    #[serde(rename = "type")]
    kind: Option<String>,
}

impl Repository {
    /// All whose keys are not `known`.
    pub fn remarks(&self, pull: &PullRequest, known: &BTreeSet<String>) -> Result<Vec<Remark>> {
        let mut remarks = self.comments(pull.number, known)?;
        remarks.extend(self.failed_checks(&pull.head.sha, known)?);
        remarks.iter_mut().for_each(|remark| remark.text = self.client.redacted(&remark.text));
        Ok(remarks)
    }

    fn comments(&self, number: u64, known: &BTreeSet<String>) -> Result<Vec<Remark>> {
        let mut remarks = Vec::new();
        let mut rights = BTreeMap::new();
        for (kind, parent, list) in COMMENTS {
            for comment in self.client.list::<Comment>(&self.path(&format!("/{parent}/{number}/{list}")), None)? {
                let key = format!("{kind}-{}", comment.id);
                let body = comment.body.unwrap_or_default();
                let objects = matches!(comment.state.as_deref(), None | Some("CHANGES_REQUESTED" | "COMMENTED"));
                let person = comment.user.filter(|user| user.kind.as_deref() != Some("Bot"));
                let Some(User { login, .. }) =
                    person.filter(|_| objects && !body.trim().is_empty() && !known.contains(&key))
                else {
                    continue;
                };
                if !rights.contains_key(&login) {
                    rights.insert(login.clone(), self.may_write(&login)?);
                }
                let line = comment.line.or(comment.original_line).map(|line| format!(":{line}")).unwrap_or_default();
                remarks.push(Remark {
                    key,
                    location: comment.path.map(|path| path + &line),
                    text: format!("{login} writes on the pull request: {}", shorten(body.trim(), TEXT_LIMIT)),
                    outsider: (rights.get(&login) != Some(&true)).then_some(login),
                });
            }
        }
        Ok(remarks)
    }

    /// A comment's `author_association` would not do: a member or a collaborator may have only read access.
    fn may_write(&self, login: &str) -> Result<bool> {
        let path = self.path(&format!("/collaborators/{login}/permission"));
        let answer = self.client.send(&Method::GET, &path, None)?;
        if answer.status == 404 {
            return Ok(false);
        }
        Ok(matches!(self.client.read::<Value>(&path, &answer)?["permission"].as_str(), Some("admin" | "write")))
    }

    fn failed_checks(&self, commit: &str, known: &BTreeSet<String>) -> Result<Vec<Remark>> {
        // A fine-grained token cannot read checks at all, and reviewers must be heard even so.
        let list = |name, key| {
            static WARNING: Once = Once::new();
            let listed =
                self.client.list_if_allowed::<Value>(&self.path(&format!("/commits/{commit}/{name}")), Some(key))?;
            let warn = |error: &Error| WARNING.call_once(|| log::warn!("failed checks will go unanswered: {error}"));
            Ok::<_, Error>(listed.inspect_err(warn).unwrap_or_default())
        };
        let remark = |key, name: &Value, details: String| {
            let text = format!("The pull request's check `{}` has failed.\n{details}", text_of(name));
            Remark { key, location: None, text: text.trim_end().to_owned(), outsider: None }
        };
        let mut remarks = Vec::new();
        for run in list("check-runs", "check_runs")? {
            let key = format!("check-{}", run["id"]);
            let conclusion = text_of(&run["conclusion"]);
            let is_new = !known.contains(&key);
            let details =
                (is_new && (conclusion == "cancelled" || FAILED.contains(&conclusion))).then(|| self.details_of(&run));
            let details = details.filter(|details| conclusion != "cancelled" || details.contains(OVERTIME));
            remarks.extend(details.map(|details| remark(key, &run["name"], details)));
        }
        for status in list("status", "statuses")? {
            let key = format!("status-{}", status["id"]);
            if ["failure", "error"].contains(&text_of(&status["state"])) && !known.contains(&key) {
                let details = ["description", "target_url"].map(|key| text_of(&status[key])).join("\n");
                remarks.push(remark(key, &status["context"], details));
            }
        }
        Ok(remarks)
    }

    /// A token may lack the right to the annotations or the log, and the failure counts without them.
    fn details_of(&self, run: &Value) -> String {
        let said = ["title", "summary", "text"].map(|key| text_of(&run["output"][key]).to_owned());
        let notes: Vec<Value> =
            self.client.get(&self.path(&format!("/check-runs/{}/annotations", run["id"]))).unwrap_or_default();
        let notes = notes
            .iter()
            .map(|it| format!("{}:{}: {}", text_of(&it["path"]), it["start_line"], text_of(&it["message"])));
        let said: Vec<String> = said.into_iter().chain(notes).filter(|text| !text.is_empty()).collect();

        let log =
            || self.client.send(&Method::GET, &self.path(&format!("/actions/jobs/{}/logs", run["id"])), None).ok();
        let log = (run["app"]["slug"] == "github-actions").then(log).flatten().filter(|answer| answer.status == 200);
        let log = log.map(|answer| format!("Its log ends:\n{}", end_of_failure(&answer.text()))).unwrap_or_default();
        format!("{}\n{log}", shorten(&said.join("\n"), TEXT_LIMIT)).trim().to_owned()
    }
}

/// Up to the last error, after which a job only cleans up, and without the time before each line.
fn end_of_failure(log: &str) -> String {
    let failure = lazy_regex::regex_find!(r"(?s)\A.*##\[error\][^\n]*", log).unwrap_or(log);
    shorten_keeping_end(
        &regex_replace_all!(r"(?m)^[0-9-]{10}T[0-9:.]+Z ", &shorten_keeping_end(failure, 2 * TEXT_LIMIT), ""),
        TEXT_LIMIT,
    )
}

fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
