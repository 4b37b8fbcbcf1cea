//! Reading the comments and the failed checks of a pull request on GitHub.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Once;

use lazy_regex::{regex_find, regex_replace_all};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use sys::text::{shorten, shorten_keeping_end};
use sys::{Error, Result};
use ureq::http::Method;

use super::json::{Comment, User};
use crate::http::ApiClient;
use crate::remark::{QUOTE_LIMIT, Remark, RemarkKind, only_approves};

/// Each kind of comment, with the parts of its list's path that stand before and after the pull request's number. The
/// reviews come first, since a comment on a line names its review.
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
    /// Returns people's comments on the pull request `number`. Left out are a bot's comment, one that is empty or only
    /// approves, and a review that neither comments nor requests changes, with the threads that an approving or a
    /// dismissed one begins.
    pub fn comments(&self, number: u64) -> Result<Vec<Remark>> {
        let mut remarks = Vec::new();
        let mut write_access = BTreeMap::new();
        let mut settled_reviews = BTreeSet::new();
        for (kind, parent, list) in COMMENT_LISTS {
            let comments = self.client.list::<Comment>(&self.path(&format!("/{parent}/{number}/{list}")), None)?;
            // A push dismisses an approval, where the branch's rules say so.
            let is_settled = |review: &&Comment| matches!(review.state.as_deref(), Some("APPROVED" | "DISMISSED"));
            settled_reviews.extend(comments.iter().filter(is_settled).map(|review| review.id));
            for comment in &comments {
                let key = kind.key(comment.id);
                let body = comment.body.as_deref().unwrap_or_default();
                let is_nit = comment.pull_request_review_id.is_some_and(|review| settled_reviews.contains(&review));
                let is_objection = matches!(comment.state.as_deref(), None | Some("CHANGES_REQUESTED" | "COMMENTED"));
                let is_wanted = is_objection && !is_nit && !only_approves(body) && !self.known.contains(&key);
                let person = comment.user.as_ref().filter(|user| user.kind.as_deref() != Some("Bot"));
                let Some(User { login, .. }) = person.filter(|_| is_wanted) else { continue };
                if !write_access.contains_key(login) {
                    write_access.insert(login.clone(), self.may_write(login)?);
                }
                let may_write = write_access.get(login) == Some(&true);
                let line = comment.line.or(comment.original_line).map(|line| format!(":{line}")).unwrap_or_default();
                let location = comment.path.clone().map(|path| path + &line);
                let remark = Remark::comment(key, login.clone(), may_write, location, body);
                let code = comment.diff_hunk.as_deref().unwrap_or_default();
                remarks.push(remark.with_context(code, &earlier_in_thread(comment, &comments)));
            }
        }
        Ok(remarks)
    }

    /// Returns the checks that have failed in the merge queue, if that has thrown out the pull request `number` and no
    /// commit has come since. A queue runs them on a commit of its own.
    pub fn failed_checks_in_merge_queue(&self, number: u64) -> Result<Vec<Remark>> {
        let timeline = self.client.list_if_allowed::<Value>(&self.path(&format!("/issues/{number}/timeline")), None)?;
        let timeline = timeline.unwrap_or_default();
        let last = |names: &[&str]| timeline.iter().rposition(|event| names.contains(&text_of(&event["event"])));
        let queued = last(&["added_to_merge_queue"]);
        if last(&["removed_from_merge_queue"]) <= queued.max(last(&["committed", "head_ref_force_pushed", "merged"])) {
            return Ok(Vec::new());
        }
        let since = queued.and_then(|index| timeline.get(index)).map_or("", |event| text_of(&event["created_at"]));
        let since = utf8_percent_encode(since, NON_ALPHANUMERIC);
        let path = self.path(&format!("/actions/runs?event=merge_group&created=%3E%3D{since}"));
        let runs = self.client.list_if_allowed::<Value>(&path, Some("workflow_runs"))?.unwrap_or_default();
        // The newest come first. A queue's branch is named `gh-readonly-queue/BASE/pr-NUMBER-COMMIT`.
        let run = runs.iter().find(|run| text_of(&run["head_branch"]).contains(&format!("/pr-{number}-")));
        let Some(run) = run else {
            log::warn!("the pull request was taken out of the merge queue, and GitHub Actions has no run of it there");
            return Ok(Vec::new());
        };
        let mut remarks = self.failed_checks(text_of(&run["head_sha"]))?;
        let place = "In the merge queue, on top of the parent branch and the pull requests ahead of this one:";
        remarks.iter_mut().for_each(|remark| remark.text = format!("{place} {}", remark.text));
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

/// Returns the author and the text of each comment that stands before `reply` in its thread.
fn earlier_in_thread<'a>(reply: &Comment, comments: &'a [Comment]) -> Vec<(&'a str, &'a str)> {
    let Some(first) = reply.in_reply_to_id else { return Vec::new() };
    let thread = comments.iter().filter(|it| it.id < reply.id && it.in_reply_to_id.unwrap_or(it.id) == first);
    let author = |it: &'a Comment| it.user.as_ref().map_or("a deleted account", |user| user.login.as_str());
    thread.map(|it| (author(it), it.body.as_deref().unwrap_or_default())).collect()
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
