"""GitHub Enterprise on loopback: the REST API of one private repository, acme/app, with real git behind it.

It follows GitHub's documentation and not lyx's client, so it keeps the habits that a client can trip over.
This file decides who gets an answer: it has the token, the rate limits and the faults.
"""

import base64
import hashlib
import itertools
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal, Self, get_args

from fakes.github.http_server import Reply, Request, Server, text
from fakes.github.project import VIEWER, Refused
from fakes.github.rest_api import REST_PATH, Rest

FaultKind = Literal["primary_limit", "secondary_limit", "server_error", "lost_reply"]

HOURLY_LIMIT = 5000
GIT_PATH = re.compile(r"/acme/app(?:\.git)?/(info/refs|git-upload-pack|git-receive-pack)")


class GitHub(Rest):
    def __init__(self, folder: Path, token: str = "invented-token") -> None:
        self._server = Server(self._answer)
        super().__init__(folder, self._server.origin)
        self.token = token
        self.requests: list[Request] = []
        """Git's too."""
        self.impatient = 0
        """How many requests came before the time that a rate limit had named."""
        self.trials_to_fail = 0
        """How many of the next empty requests, with which a client tries its token, meet an outage."""
        self.before_answering: Callable[[Request], None] = lambda _: None
        """Lets a test act at an exact moment of a client's work."""

        self._stopped = False
        self._faults: list[tuple[str, str, FaultKind]] = []
        self._limit: tuple[FaultKind, float] = ("primary_limit", 0)
        self._secondary_statuses = itertools.cycle((403, 429))
        self.used, self._reset = 0, int(time.time()) + 3600

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()
        # A killed client's push may still be at work in the folder that the test is about to delete.
        with self._lock:
            self._stopped = True

    def fail_next(self, method: str, path_pattern: str, kind: FaultKind, times: int = 1) -> None:
        """The pattern is a regular expression, searched for in the path. Only the REST API has rate limits."""
        assert kind in get_args(FaultKind), kind
        with self._lock:
            self._faults += [(method, path_pattern, kind)] * times

    def _answer(self, request: Request) -> Reply | None:
        with self._lock:
            if self._stopped:
                return None
            self.requests.append(request)
            self.before_answering(request)
            rest, git = request.path.startswith("/api/v3/"), GIT_PATH.fullmatch(request.path)
            # Git tries without a password first, and that try must not use up a fault.
            if git and not self._has_password(request):
                return text(401, "Invalid username or token.\n", **{"WWW-Authenticate": 'Basic realm="GitHub"'})
            self.used += rest
            fault = self._next_fault(request, rest)
            try:
                if fault == "server_error":
                    reply = text(502, "<html><body><h1>502 Bad Gateway</h1></body></html>\n", "html")
                elif fault and fault != "lost_reply":
                    reply = self._limited(fault)
                elif rest:
                    reply = self._serve_rest(request)
                else:
                    reply = self._serve_git(request, git[1]) if git else self._serve_log(request)
            except Refused as refused:
                reply = refused.reply
            reply.headers = self._quota(min(self.used, HOURLY_LIMIT - 1), self._reset) | reply.headers
            return None if fault == "lost_reply" else reply

    def _next_fault(self, request: Request, rest: bool) -> FaultKind | None:
        if rest and time.time() < self._limit[1]:
            self.impatient += 1
            return self._limit[0]
        if request.is_empty_post() and self.trials_to_fail:
            self.trials_to_fail -= 1
            return "server_error"
        for method, pattern, kind in [] if request.is_empty_post() else self._faults:
            if method == request.method and re.search(pattern, request.path) and (rest or "limit" not in kind):
                self._faults.remove((method, pattern, kind))
                if "limit" in kind:
                    self._limit = kind, int(time.time()) + 2 if kind == "primary_limit" else time.time() + 1
                return kind
        return None

    def _limited(self, kind: FaultKind) -> Reply:
        if kind == "primary_limit":
            reply = Refused(403, f"API rate limit exceeded for user ID {self._user(VIEWER)['id']}.").reply
            reply.headers = self._quota(HOURLY_LIMIT, int(self._limit[1]))
        else:
            reply = Refused(next(self._secondary_statuses), "You have exceeded a secondary rate limit.").reply
            reply.headers = {"retry-after": "1"}
        return reply

    def _quota(self, used: int, reset: int) -> dict[str, str]:
        quota = dict(limit=HOURLY_LIMIT, remaining=HOURLY_LIMIT - used, used=used, reset=reset, resource="core")
        return {f"x-ratelimit-{name}": str(value) for name, value in quota.items()}

    def _has_password(self, request: Request) -> bool:
        scheme, _, encoded = request.headers.get("Authorization", "").partition(" ")
        try:
            return scheme.lower() == "basic" and base64.b64decode(encoded).decode().partition(":")[2] == self.token
        except ValueError:
            return False

    def _serve_git(self, request: Request, route: str) -> Reply:
        may_write = self.can_push and "contents" in self.token_may_write and not self.archived
        if "git-receive-pack" in (route, request.query.get("service")) and not may_write:
            return text(403, "Write access to repository not granted.\n")
        reply = self.bare.serve(request, route)
        if route == "git-receive-pack":
            self._follow_branches()
        return reply

    def _serve_log(self, request: Request) -> Reply:
        run = self._runs.get(request.path.removeprefix("/storage/logs/"))
        if not run or not run.log:
            raise Refused()
        return text(200, run.log)

    def _serve_rest(self, request: Request) -> Reply:
        if not request.headers["User-Agent"]:
            return text(403, "Request forbidden by administrative rules. Your request has no User-Agent header.\n")
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme and (scheme.lower() not in ("bearer", "token") or token != self.token):
            raise Refused(401, "Bad credentials")
        # Later versions drop fields that are served here, merge_commit_sha among them.
        if (version := request.headers.get("X-GitHub-Api-Version", "2022-11-28")) != "2022-11-28":
            raise Refused(400, "Bad Request", errors=f"The version {version} is not a supported version.")
        if not scheme or not (path := REST_PATH.fullmatch(request.path)):
            raise Refused()
        reply = self._route(request, (path[1] or "").split("/")[1:])
        if (request.method, reply.status) == ("GET", 200):
            # A client can tell a full page by its size only if the pages are GitHub's own.
            tagged = reply.body if self.page_limit == 100 else (reply.body, reply.headers)
            etag = reply.headers["ETag"] = f'W/"{hashlib.sha256(repr(tagged).encode()).hexdigest()}"'
            if request.headers.get("If-None-Match") == etag:
                self.used -= 1
                return Reply(304, headers={"ETag": etag})
        return reply
