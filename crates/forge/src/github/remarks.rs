//! Reading the comments and the failed checks of a pull request on GitHub.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Once;

use lazy_regex::{regex_find, regex_replace_all};
use serde_json::Value;
use sys::text::{shorten, shorten_keeping_end};
use sys::{Error, Result};
use ureq::http::Method;

use super::json::{Comment, User};
use crate::http::ApiClient;
use crate::remark::{QUOTE_LIMIT, Remark, RemarkKind};

/// Each kind of comment, with the parts of its list's path that stand before and after the pull request's number.
const COMMENT_LISTS: [(RemarkKind, &str, &str); 3] = [
    (RemarkKind::Review, "pulls", "reviews"),
    (RemarkKind::LineComment, "pulls", "comments"),
    (RemarkKind::Comment, "issues", "comments"),
];
const FAILED_CONCLUSIONS: [&str; 3] = ["failure", "timed_out", "startup_failure"];
/// GitHub Actions cancels a job at its `timeout-minutes`. Only this note tells that from a cancellation by a person.
const TIMEOUT_NOTE: &str = "exceeded the maximum execution time";

/// A reader of the remarks in one GitHub repository that the caller has not seen yet.
pub(super) struct RemarkReader<'a> {
    pub client: &'a ApiClient,
    /// The API's path for the repository.
    pub repository_path: String,
    /// The keys of the remarks to leave out.
    pub known: &'a BTreeSet<String>,
}

impl RemarkReader<'_> {
    /// Returns people's comments on the pull request `number`. A bot's comment, an empty one and a review that neither
    /// comments nor requests changes are left out.
    pub fn comments(&self, number: u64) -> Result<Vec<Remark>> {
        let mut remarks = Vec::new();
        let mut write_access = BTreeMap::new();
        for (kind, parent, list) in COMMENT_LISTS {
            for comment in self.client.list::<Comment>(&self.path(&format!("/{parent}/{number}/{list}")), None)? {
                let key = kind.key(comment.id);
                let body = comment.body.unwrap_or_default();
                let is_objection = matches!(comment.state.as_deref(), None | Some("CHANGES_REQUESTED" | "COMMENTED"));
                let is_wanted = is_objection && !body.trim().is_empty() && !self.known.contains(&key);
                let person = comment.user.filter(|user| user.kind.as_deref() != Some("Bot"));
                let Some(User { login, .. }) = person.filter(|_| is_wanted) else { continue };
                if !write_access.contains_key(&login) {
                    write_access.insert(login.clone(), self.may_write(&login)?);
                }
                let may_write = write_access.get(&login) == Some(&true);
                let line = comment.line.or(comment.original_line).map(|line| format!(":{line}")).unwrap_or_default();
                let location = comment.path.map(|path| path + &line);
                remarks.push(Remark::comment(key, login, may_write, location, &body));
            }
        }
        Ok(remarks)
    }

    /// Asks whether the account `login` may write to the repository. A comment's `author_association` would not do,
    /// since a member or a collaborator may have only read access.
    fn may_write(&self, login: &str) -> Result<bool> {
        let path = self.path(&format!("/collaborators/{login}/permission"));
        let response = self.client.send(&Method::GET, &path, None)?;
        if response.status == 404 {
            return Ok(false);
        }
        Ok(matches!(self.client.parse::<Value>(&path, &response)?["permission"].as_str(), Some("admin" | "write")))
    }

    /// Returns the check runs and the commit statuses that have failed on `commit`.
    pub fn failed_checks(&self, commit: &str) -> Result<Vec<Remark>> {
        // A fine-grained token cannot read checks at all, and reviewers must be heard even so.
        let list = |name, key| {
            static WARNING: Once = Once::new();
            let listed =
                self.client.list_if_allowed::<Value>(&self.path(&format!("/commits/{commit}/{name}")), Some(key))?;
            let warn = |error: &Error| WARNING.call_once(|| log::warn!("failed checks will go unanswered: {error}"));
            Ok::<_, Error>(listed.inspect_err(warn).unwrap_or_default())
        };
        let mut remarks = Vec::new();
        for run in list("check-runs", "check_runs")? {
            let key = RemarkKind::Check.key(&run["id"]);
            let conclusion = text_of(&run["conclusion"]);
            let is_cancelled = conclusion == "cancelled";
            let may_have_failed = is_cancelled || FAILED_CONCLUSIONS.contains(&conclusion);
            let details = (may_have_failed && !self.known.contains(&key)).then(|| self.details_of(&run));
            let details = details.filter(|details| !is_cancelled || details.contains(TIMEOUT_NOTE));
            remarks.extend(details.map(|details| Remark::failed_check(key, text_of(&run["name"]), &details)));
        }
        for status in list("status", "statuses")? {
            let key = RemarkKind::Status.key(&status["id"]);
            if ["failure", "error"].contains(&text_of(&status["state"])) && !self.known.contains(&key) {
                let details = ["description", "target_url"].map(|field| text_of(&status[field])).join("\n");
                remarks.push(Remark::failed_check(key, text_of(&status["context"]), &details));
            }
        }
        Ok(remarks)
    }

    /// Returns a check run's output, its annotations and the end of its log. What the token may not read is left out,
    /// since the failure counts even so.
    fn details_of(&self, run: &Value) -> String {
        let output = ["title", "summary", "text"].map(|field| text_of(&run["output"][field]).to_owned());
        let annotations: Vec<Value> =
            self.client.get(&self.path(&format!("/check-runs/{}/annotations", run["id"]))).unwrap_or_default();
        let annotations = annotations
            .iter()
            .map(|it| format!("{}:{}: {}", text_of(&it["path"]), it["start_line"], text_of(&it["message"])));
        let report: Vec<String> = output.into_iter().chain(annotations).filter(|text| !text.is_empty()).collect();

        let fetch_log =
            || self.client.send(&Method::GET, &self.path(&format!("/actions/jobs/{}/logs", run["id"])), None).ok();
        let log = (run["app"]["slug"] == "github-actions").then(fetch_log).flatten().filter(|log| log.status == 200);
        let log = log.map(|log| format!("Its log ends:\n{}", end_of_failure(&log.text()))).unwrap_or_default();
        format!("{}\n{log}", shorten(&report.join("\n"), QUOTE_LIMIT)).trim().to_owned()
    }

    fn path(&self, rest: &str) -> String {
        format!("{}{rest}", self.repository_path)
    }
}

/// Returns the end of a job's log up to its last error, after which the job only cleans up. The time before each line
/// is removed.
fn end_of_failure(log: &str) -> String {
    let failure = regex_find!(r"(?s)\A.*##\[error\][^\n]*", log).unwrap_or(log);
    shorten_keeping_end(
        &regex_replace_all!(r"(?m)^[0-9-]{10}T[0-9:.]+Z ", &shorten_keeping_end(failure, 2 * QUOTE_LIMIT), ""),
        QUOTE_LIMIT,
    )
}

/// Returns a JSON string's text, and an empty text for any other value.
fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
