"""What the loopback GitHub knows of acme/app, and what people and CI do there."""

import itertools
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fakes.github.http_server import Reply
from fakes.github.repository import Bare

Json = dict[str, Any]
Note = tuple[str, int, str]
"""A path, a line, and what is said of it."""

VIEWER = "operator"
"""Whose token it is."""


def now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


@dataclass
class Issue:
    number: int
    title: str
    body: str | None
    state: str = "open"
    created_at: str = field(default_factory=now)
    closed_at: str | None = None
    comments: list[Json] = field(default_factory=list)
    timeline: list[Json] = field(default_factory=list)
    labels: tuple[str, ...] = ()


@dataclass(kw_only=True)
class Pull(Issue):
    head: str
    base: str
    draft: bool = False
    head_sha: str = ""
    base_sha: str = ""
    merged_at: str | None = None
    merge_commit_sha: str | None = None
    mergeable: bool = False
    looked_at: bool = False
    """Whether it was fetched since it last changed. Until then GitHub does not tell whether it can be merged."""
    reviews: list[Json] = field(default_factory=list)
    review_comments: list[Json] = field(default_factory=list)


@dataclass
class CheckRun:
    fields: Json
    annotations: list[Json]
    log: str


class Refused(Exception):
    def __init__(self, status: int = 404, message: str = "Not Found", **more: object) -> None:
        super().__init__(message, more)
        end = {"documentation_url": "https://docs.github.com/rest", "status": str(status)}
        self.reply = Reply(status, {"message": message, **more, **end})


def invalid(resource: str = "PullRequest", **error: str) -> Refused:
    code = "custom" if "message" in error else "invalid"
    return Refused(422, "Validation Failed", errors=[{"resource": resource, "code": code} | error])


class Project:
    def __init__(self, folder: Path, origin: str) -> None:
        self.repository = folder / "app.git"
        self.web = f"{origin}/acme/app"
        self.url = f"{self.web}.git"
        self.api = f"{origin}/api/v3"
        self.can_push = True
        self.token_may_write = {"contents", "pull_requests"}
        """What a fine-grained token allows, whatever the role of its user."""
        self.scopes: str | None = None
        """Those of a classic token."""
        self.archived = False
        self.pulls: list[Pull] = []
        self.bare = Bare(self.repository)

        self._origin, self._rest = origin, f"{self.api}/repos/acme/app"
        self._lock = threading.RLock()
        self._ids = itertools.count(2**32)  # GitHub's ids have outgrown 32 bits.
        self._users: dict[str, tuple[Json, str]] = {}
        self._issues: dict[int, Issue] = {}
        self._runs: dict[str, CheckRun] = {}
        self._queue_runs: list[Json] = []
        self._statuses: dict[str, dict[str, Json]] = {}
        self.add_user(VIEWER, "write")

    # What people and CI do.

    def protect(self, branch: str) -> None:
        self.bare.git("config", "--add", "receive.procReceiveRefs", f"refs/heads/{branch}")

    def add_user(self, login: str, role: str, kind: str = "User") -> None:
        """The role is admin, maintain, write, triage, read or none."""
        self._users[login.lower()] = {"login": login, "id": next(self._ids), "type": kind}, role

    def open_issue(self, title: str, body: str | None, *labels: str) -> str:
        with self._lock:
            number = len(self._issues) + 1
            self._issues[number] = Issue(number, title, body or None, labels=labels)
            return self._page_of(self._issues[number])

    def edit_issue(self, number: int, title: str, body: str) -> None:
        self._issues[number].title, self._issues[number].body = title, body

    def comment(self, number: int, login: str, body: str) -> None:
        with self._lock:
            issue = self._issues[number]
            comment = self._said(issue, "issuecomment-", login, body) | {"created_at": now(), "updated_at": now()}
            issue.comments.append(comment | {"issue_url": f"{self._rest}/issues/{number}"})

    def review(self, number: int, login: str, state: str, body: str, comments: Sequence[Note] = ()) -> None:
        assert state in ("APPROVED", "CHANGES_REQUESTED", "COMMENTED", "DISMISSED", "PENDING"), state
        with self._lock:
            pull = self._current(number)
            about = {"commit_id": pull.head_sha, "pull_request_url": f"{self._rest}/pulls/{number}"}
            review = self._said(pull, "pullrequestreview-", login, body) | about | {"state": state}
            pull.reviews.append(review)
            if state == "PENDING":
                return
            review["submitted_at"] = now()
            for path, line, words in comments:
                comment = self._said(pull, "discussion_r", login, words) | about
                comment |= {"pull_request_review_id": review["id"], "created_at": now(), "updated_at": now()}
                comment |= {"path": path, "line": line, "original_line": line, "start_line": None, "side": "RIGHT"}
                lines = self.bare.git("show", f"{pull.head_sha}:{path}").splitlines()[:line]
                hunk = "\n+".join([f"@@ -0,0 +1,{line} @@", *lines])
                pull.review_comments.append(comment | {"original_commit_id": pull.head_sha, "diff_hunk": hunk})

    def reply(self, number: int, login: str, body: str) -> None:
        """Answers in the thread of the last comment on a line. To GitHub, that is a review without a text."""
        with self._lock:
            last = self._current(number).review_comments[-1]
            self.review(number, login, "COMMENTED", "", [(last["path"], last["line"], body)])
            self._current(number).review_comments[-1]["in_reply_to_id"] = last.get("in_reply_to_id", last["id"])

    def throw_out_of_merge_queue(self, number: int, check: str, log: str) -> None:
        """Queues the pull request, and has the check fail on the queue's own commit."""
        with self._lock:
            pull = self._current(number)
            commit = self.bare.merge(pull.base_sha, pull.head_sha, "Queue")
            assert commit, f"#{number} has conflicts"
            branch = f"gh-readonly-queue/{pull.base}/pr-{number}-{pull.base_sha}"
            pull.timeline.append({"event": "added_to_merge_queue", "created_at": now()})
            self._queue_runs.insert(0, {"head_branch": branch, "head_sha": commit, "created_at": now()})
            self.check_run(commit, check, "failure", log=log)
            pull.timeline.append({"event": "removed_from_merge_queue", "created_at": now()})

    def check_run(
        self,
        sha: str,
        name: str,
        conclusion: str | None,
        summary: str = "",
        annotations: Sequence[Note] = (),
        log: str = "",
    ) -> None:
        """Adds a run, which hides the earlier ones of that name. As a job of Actions, it has the same id."""
        with self._lock:
            key = next(self._ids)
            page = f"{self.web}/actions/runs/1/job/{key}" if log else f"{self.web}/runs/{key}"
            output: Json = {"title": name if summary else None, "summary": summary or None, "text": None}
            output["annotations_count"] = len(annotations)
            output["annotations_url"] = f"{self._rest}/check-runs/{key}/annotations"
            run: Json = {"id": key, "name": name, "head_sha": sha, "html_url": page, "details_url": page}
            run |= {"status": "completed" if conclusion else "in_progress", "conclusion": conclusion, "output": output}
            run |= {"started_at": now(), "completed_at": now() if conclusion else None}
            run["app"] = {"slug": "github-actions" if log else "other-ci"}
            rest: Json = {"annotation_level": "failure", "title": None, "raw_details": None}
            notes = [rest | {"path": at, "start_line": n, "end_line": n, "message": it} for at, n, it in annotations]
            self._runs[str(key)] = CheckRun(run, notes, log)

    def status(self, sha: str, context: str, state: str, description: str | None) -> None:
        assert state in ("error", "failure", "pending", "success"), state
        with self._lock:
            status = {"id": next(self._ids), "context": context, "state": state, "description": description or None}
            status |= {"target_url": None, "created_at": now(), "updated_at": now()}
            self._statuses.setdefault(sha, {})[context.lower()] = status

    def merge(self, number: int, method: str = "squash", delete_branch: bool = False) -> str:
        """Presses the button, and gives the new tip of the base."""
        with self._lock:
            pull = self._current(number)
            assert pull.state == "open", f"#{number} is closed"
            message = {
                "squash": f"{pull.title} (#{number})",
                "merge": f"Merge pull request #{number} from acme/{pull.head}\n\n{pull.title}",
            }[method]
            commit = self.bare.merge(pull.base_sha, pull.head_sha, message, squash=method == "squash")
            assert commit, f"#{number} has conflicts"
            self.bare.git("update-ref", f"refs/heads/{pull.base}", commit, pull.base_sha)
            self._close(pull, merged_as=commit)
            if delete_branch:
                self.bare.git("update-ref", "-d", f"refs/heads/{pull.head}")
            self._follow_branches()
            return commit

    def close(self, number: int) -> None:
        with self._lock:
            self._follow_branches()
            self._close(self._issues[number])

    def reopen(self, number: int) -> None:
        with self._lock:
            issue = self._issues[number]
            if isinstance(issue, Pull) and issue.state == "closed":
                self._check_reopening(issue)
                issue.looked_at = False
            issue.state, issue.closed_at = "open", None
            self._follow_branches()

    def head_of(self, number: int) -> str:
        with self._lock:
            return self._current(number).head_sha

    # The life of a pull request.

    def _current(self, number: int) -> Pull:
        self._follow_branches()
        if not isinstance(pull := self._issues.get(number), Pull):
            raise Refused()
        return pull

    def _follow_branches(self) -> None:
        """A closed pull request stays at the commit that it had."""
        pulls = [pull for pull in self.pulls if pull.state == "open"]
        branches = self.bare.branches() if pulls else {}
        for pull in pulls:
            head, base, before = branches.get(pull.head), branches.get(pull.base), pull.head_sha
            if not head or not base:
                self._close(pull)
            elif (head, base) != (pull.head_sha, pull.base_sha):
                pull.head_sha, pull.base_sha, pull.looked_at = head, base, False
                pull.timeline += [{"event": "committed", "sha": head}] * (head != before)
                self.bare.git("update-ref", f"refs/pull/{pull.number}/head", head)
                if self.bare.contains(base, head):
                    # Pushing its commits to the base merges it; taking them off its branch only closes it.
                    self._close(pull, merged_as=base if self.bare.contains(base, before) else None)
                    continue
                trial = self.bare.merge(base, head, f"Merge {head} into {base}")
                pull.mergeable, pull.merge_commit_sha = bool(trial), trial or pull.merge_commit_sha

    def _close(self, issue: Issue, merged_as: str | None = None) -> None:
        issue.state, issue.closed_at = "closed", issue.closed_at or now()
        if isinstance(issue, Pull) and merged_as:
            issue.merged_at, issue.merge_commit_sha = now(), merged_as

    def _check_reopening(self, pull: Pull) -> None:
        branches = self.bare.branches()
        if pull.merged_at:
            reason = "The pull request has been merged."
        elif gone := [name for name in (pull.head, pull.base) if name not in branches]:
            reason = f"The {gone[0]} branch has been deleted."
        elif not self.bare.contains(branches[pull.head], pull.head_sha):
            reason = f"The {pull.head} branch was force-pushed or recreated."
        else:
            return self._check_branches(pull.head, pull.base)
        raise invalid(field="state", message=f"state cannot be changed. {reason}")

    def _check_branches(self, head: str, base: str) -> None:
        branches = self.bare.branches()
        for name, branch in (("base", base), ("head", head)):
            if branch not in branches:
                raise invalid(field=name)
        if any((pull.head, pull.base, pull.state) == (head, base, "open") for pull in self.pulls):
            raise invalid(message=f"A pull request already exists for acme:{head}.")
        if self.bare.contains(branches[base], branches[head]):
            raise invalid(message=f"No commits between {base} and {head}")
        if not self.bare.ask("merge-base", branches[base], branches[head]):
            raise invalid(message=f"The {head} branch has no history in common with {base}")

    # Who said what, and where.

    def _user(self, login: str) -> Json:
        stranger = {"login": login, "id": 1, "type": "Bot" if login.endswith("[bot]") else "User"}
        return self._users.get(login.lower(), (stranger, "none"))[0]

    def _said(self, issue: Issue, anchor: str, login: str, body: str) -> Json:
        key, (_, role) = next(self._ids), self._users.get(login.lower(), (None, "none"))
        said = {"id": key, "user": self._user(login), "body": body, "html_url": f"{self._page_of(issue)}#{anchor}{key}"}
        return said | {"author_association": "NONE" if role == "none" else "COLLABORATOR"}

    def _page_of(self, issue: Issue) -> str:
        return f"{self.web}/{'pull' if isinstance(issue, Pull) else 'issues'}/{issue.number}"
