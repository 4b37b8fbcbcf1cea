"""The routes of the loopback GitHub's REST API, and the objects that they give."""

import json
import math
import re
from urllib.parse import urlencode

from fakes.github.http_server import Reply, Request, text
from fakes.github.project import VIEWER, Issue, Json, Project, Pull, Refused, invalid

REPOSITORY_ID = 4242
BODY_LIMIT = 65536
REST_PATH = re.compile(rf"/api/v3/(?:repos/(?i:acme/app)|repositories/{REPOSITORY_ID})(/.*)?")
PERMISSIONS = {"maintain": "write", "triage": "read"}
"""The roles for which `permission` has no word of its own."""


class Rest(Project):
    page_limit = 100
    can_read_checks = True

    def _route(self, request: Request, parts: list[str]) -> Reply:
        match [request.method, *parts]:
            case ["GET" | "HEAD"]:
                rights = {"admin": False, "maintain": False, "push": self.can_push, "triage": self.can_push}
                state = {"permissions": rights | {"pull": True}, "archived": self.archived, "default_branch": "main"}
                return Reply(200, self._repository() | state, {"X-OAuth-Scopes": self.scopes} if self.scopes else {})
            case ["GET", "pulls"]:
                return self._paged(request, [self._listed_pull(pull) for pull in self._find_pulls(request.query)])
            case ["POST", "pulls"]:
                return self._create_pull(request)
            case ["GET", "pulls", number] if number.isdecimal():
                pull = self._current(int(number))
                reply, pull.looked_at = Reply(200, self._full_pull(pull)), True
                return reply
            case ["PATCH", "pulls", number] if number.isdecimal():
                return self._update_pull(request, self._current(int(number)))
            case ["GET", "pulls", number, "reviews"] if number.isdecimal():
                return self._paged(request, self._current(int(number)).reviews)
            case ["GET", "pulls", number, "comments"] if number.isdecimal():
                return self._paged(request, self._current(int(number)).review_comments)
            case ["GET", "issues"]:
                return self._paged(request, [self._as_issue(issue) for issue in self._find_issues(request.query)])
            case ["POST", "issues"]:
                fields = self._fields(request, "title")
                self.open_issue(fields["title"], fields.get("body"))
                return Reply(201, self._as_issue(self._issues[len(self._issues)]))
            case ["GET", "issues", number] if number.isdecimal() and int(number) in self._issues:
                self._follow_branches()
                return Reply(200, self._as_issue(self._issues[int(number)]))
            case ["GET", "issues", number, "comments"] if number.isdecimal() and int(number) in self._issues:
                return self._paged(request, self._issues[int(number)].comments)
            case ["GET", "collaborators", login, "permission"]:
                return Reply(200, self._permission(login))
            case ["GET", "issues", number, "timeline"] if number.isdecimal() and int(number) in self._issues:
                return self._paged(request, self._issues[int(number)].timeline)
            case ["GET", "actions", "runs"] if request.query.get("event") == "merge_group":
                since = request.query.get("created", "").removeprefix(">=")
                runs = [run for run in self._queue_runs if run["created_at"] >= since]
                return self._paged(request, runs, "workflow_runs")
            case ["GET", "commits", *_] if not self.can_read_checks:
                raise Refused(403, "Resource not accessible by personal access token")
            case ["GET", "commits", *ref, "check-runs"] if ref:
                if not (sha := self.bare.commit("/".join(ref))):
                    raise Refused(422, f"No commit found for SHA: {'/'.join(ref)}")
                return self._paged(request, self._find_runs(sha, request.query), "check_runs")
            case ["GET", "commits", *ref, "status"] if ref and (sha := self.bare.commit("/".join(ref))):
                statuses = list(self._statuses.get(sha, {}).values())
                states = {status["state"] for status in statuses}
                unfailed = "success" if states == {"success"} else "pending"
                whole = "failure" if states & {"error", "failure"} else unfailed
                return self._paged(request, statuses, "statuses", state=whole, sha=sha)
            case ["GET", "check-runs", key, "annotations"] if key in self._runs:
                return self._paged(request, self._runs[key].annotations)
            case ["GET", "actions", "jobs", key, "logs"] if key in self._runs and self._runs[key].log:
                return text(302, "", Location=f"{self._origin}/storage/logs/{key}?signature=invented")
        raise Refused()

    def _find_pulls(self, query: dict[str, str]) -> list[Pull]:
        self._follow_branches()
        owner, colon, head = query.get("head", "").partition(":")
        return [
            pull
            for pull in (self.pulls if query.get("direction") == "asc" else reversed(self.pulls))
            if query.get("state", "open") in (pull.state, "all")
            and query.get("base", pull.base) == pull.base
            and (not colon or (owner.lower(), head) == ("acme", pull.head))
        ]

    def _find_issues(self, query: dict[str, str]) -> list[Issue]:
        """Pull requests are among them."""
        labels, issues = set(filter(None, query.get("labels", "").split(","))), list(self._issues.values())
        return [
            issue
            for issue in (issues if query.get("direction") == "asc" else reversed(issues))
            if query.get("state", "open") in (issue.state, "all") and labels <= set(issue.labels)
        ]

    def _find_runs(self, sha: str, query: dict[str, str]) -> list[Json]:
        runs = [run.fields for run in self._runs.values() if run.fields["head_sha"] == sha]
        if query.get("filter") != "all":
            runs = list({run["name"]: run for run in runs}.values())
        for parameter, name in (("check_name", "name"), ("status", "status")):
            runs = [run for run in runs if query.get(parameter, run[name]) == run[name]]
        return sorted(runs, key=lambda run: -run["id"])

    def _paged(self, request: Request, items: list[Json], wrapper: str = "", **beside: str) -> Reply:
        def number(name: str, default: int) -> int:
            given = request.query.get(name, "")
            return int(given) if given.isdecimal() and int(given) else default

        size, page = min(number("per_page", 30), self.page_limit, 100), number("page", 1)
        last = max(1, math.ceil(len(items) / size))
        # GitHub's links name the repository by its id.
        url = REST_PATH.sub(rf"{self.api}/repositories/{REPOSITORY_ID}\1", request.path)
        links = ", ".join(
            f'<{url}?{urlencode(request.query | {"page": str(to)})}>; rel="{name}"'
            for name, to in (("prev", page - 1), ("next", page + 1), ("last", last), ("first", 1))
            if (page < last if name in ("next", "last") else page > 1)
        )
        part = items[(page - 1) * size : page * size]
        body = {**beside, "total_count": len(items), wrapper: part} if wrapper else part
        return Reply(200, body, {"Link": links} if links else {})

    def _fields(self, request: Request, *required: str) -> Json:
        if self.archived:
            raise Refused(403, "Repository was archived so is read-only.")
        if not self.can_push or ("/pulls" in request.path and "pull_requests" not in self.token_may_write):
            raise Refused(403, "Resource not accessible by personal access token")
        try:
            fields = json.loads(request.body)
        except ValueError:
            raise Refused(400, "Problems parsing JSON") from None
        if not isinstance(fields, dict):
            raise Refused(400, "Body should be a JSON object")
        fields = {name: value for name, value in fields.items() if value is not None}
        for name in ("title", "body", "head", "base", "state"):
            if not isinstance(fields.get(name, ""), str):
                raise Refused(422, f"Invalid request.\n\nFor 'properties/{name}', {fields[name]} is not a string.")
            if name in required and not fields.get(name):
                raise invalid(field=name, code="missing_field")
        if len(fields.get("body", "")) > BODY_LIMIT:
            raise invalid("Issue", field="body", message=f"body is too long (maximum is {BODY_LIMIT} characters)")
        return fields

    def _create_pull(self, request: Request) -> Reply:
        fields = self._fields(request, "title", "head", "base")
        head, base = fields["head"].removeprefix("acme:"), fields["base"]
        self._follow_branches()
        self._check_branches(head, base)
        pull = Pull(len(self._issues) + 1, fields["title"], fields.get("body") or None, head=head, base=base)
        pull.draft = bool(fields.get("draft"))
        self._issues[pull.number] = pull
        self.pulls.append(pull)
        self._follow_branches()
        return Reply(201, self._full_pull(pull), {"Location": f"{self._rest}/pulls/{pull.number}"})

    def _update_pull(self, request: Request, pull: Pull) -> Reply:
        fields = self._fields(request)
        base, state = fields.get("base", pull.base), fields.get("state", pull.state)
        if state not in ("open", "closed"):
            raise invalid(field="state")
        if base != pull.base:
            if pull.state == "closed":
                raise invalid(field="base", message="Cannot change the base branch of a closed pull request.")
            self._check_branches(pull.head, base)
            pull.base = base
        (self.reopen if state == "open" else self.close)(pull.number)
        pull.title, pull.body = fields.get("title") or pull.title, fields.get("body", pull.body) or None
        return Reply(200, self._full_pull(pull))

    # The objects, with the fields that a client may have a use for.

    def _repository(self) -> Json:
        names = {"name": "app", "full_name": "acme/app", "owner": {"login": "acme", "type": "Organization"}}
        return {"id": REPOSITORY_ID, **names, "private": True, "html_url": self.web, "clone_url": self.url}

    def _permission(self, login: str) -> Json:
        if not self.can_push:
            raise Refused(403, "Must have push access to view collaborator permission.")
        if login.lower() not in self._users:
            raise Refused(404, f"{login} is not a user")
        user, role = self._users[login.lower()]
        return {"permission": PERMISSIONS.get(role, role), "role_name": "" if role == "none" else role, "user": user}

    def _common(self, issue: Issue, kind: str) -> Json:
        names = ("number", "title", "body", "state", "created_at", "closed_at")
        urls = {"url": f"{self._rest}/{kind}/{issue.number}", "html_url": self._page_of(issue)}
        rest = {"id": 2**31 + issue.number, "user": self._user(VIEWER), "labels": [], "locked": False}
        return {name: getattr(issue, name) for name in names} | urls | rest

    def _as_issue(self, issue: Issue) -> Json:
        fields = self._common(issue, "issues") | {"comments": len(issue.comments)}
        if isinstance(issue, Pull):
            fields["pull_request"] = {name: self._listed_pull(issue)[name] for name in ("url", "html_url", "merged_at")}
        return fields

    def _listed_pull(self, pull: Pull) -> Json:
        fields = self._common(pull, "pulls")
        for end, ref, sha in (("head", pull.head, pull.head_sha), ("base", pull.base, pull.base_sha)):
            fields[end] = {"label": f"acme:{ref}", "ref": ref, "sha": sha, "repo": self._repository()}
        return fields | {"draft": pull.draft, "merged_at": pull.merged_at, "merge_commit_sha": pull.merge_commit_sha}

    def _full_pull(self, pull: Pull) -> Json:
        mergeable = pull.mergeable if pull.looked_at and pull.state == "open" else None
        results = {run["conclusion"] for run in self._find_runs(pull.head_sha, {})}
        results |= {status["state"] for status in self._statuses.get(pull.head_sha, {}).values()}
        checks = "clean" if results <= {"success", "neutral", "skipped"} else "unstable"
        return self._listed_pull(pull) | {
            "merged": bool(pull.merged_at),
            "mergeable": mergeable,
            "mergeable_state": {None: "unknown", False: "dirty", True: checks}[mergeable],
            "comments": len(pull.comments),
            "review_comments": len(pull.review_comments),
        }
