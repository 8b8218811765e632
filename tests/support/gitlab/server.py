"""The double itself: its projects, its credentials and its faults."""

import itertools
import secrets
import threading
import time
import traceback
from contextlib import contextmanager
from datetime import UTC, datetime
from email.utils import formatdate
from pathlib import Path

from tests.support.github.messages import Answer
from tests.support.github.server import DROP
from tests.support.github.transport import http_server
from tests.support.gitlab import (  # noqa: F401
    api_issues,
    api_merge_requests,
    api_pipelines,
    api_projects,
    webhooks,
)
from tests.support.gitlab.access import REPORTER, Access
from tests.support.gitlab.errors import Refused
from tests.support.gitlab.git_http import answer_git
from tests.support.gitlab.repo import Repo
from tests.support.gitlab.routing import answer_api

RATE_LIMIT = "rate limit"

_FIRST_ID = 3_000_000_000  # as on gitlab.com, an id does not fit in 31 bits


class GitLab:
    """Whatever is left in `complaints` when it stops serving fails the test.

    `before` and `after` may each be set to a function of (index, call), which returns a fault
    or None. A fault from `before` stops the request; one from `after` only replaces the reply.
    A fault is DROP, RATE_LIMIT, a proxy's status, or a status and a JSON document.
    """

    def __init__(self, folder):
        self.folder = Path(folder).absolute()
        self.web = None
        self.repos = {}
        self.lock = threading.RLock()
        self._ids = itertools.count(_FIRST_ID)
        self._epoch = 1_600_000_000 + secrets.randbelow(10**8)

        self.access = Access(self.tick)
        self.token = self.access.issue(["api"])
        """A group's token, with the Developer role in every project."""
        self.read_token = self.access.issue(["read_repository"], REPORTER)

        self.calls = []
        """As "POST /projects/acme%2Fshop/merge_requests" or "GET /acme/shop.git/info/refs"."""
        self.complaints = []
        self.before = self.after = None
        self.version = "18.4.0"
        self.page_size = 3
        self.counts_pages = True
        """False leaves out the totals and the last page, as GitLab does for a long list."""
        self.limit_s = 1
        """How long a rate limit says to wait. With None it does not say, as an endpoint's own."""

    @contextmanager
    def serving(self, host="127.0.0.1"):
        with http_server(self._answer, host) as self.web:
            yield self
        assert not self.complaints, "\n".join(self.complaints)

    @property
    def api(self):
        return f"{self.web}/api/v4"

    @property
    def env(self):
        tokens = {"GITLAB_TOKEN": self.token.value, "GITLAB_READ_TOKEN": self.read_token.value}
        return {"GITLAB_URL": self.web, **tokens}

    def create(self, slug, from_repository=None, private=True, *, parent=None):
        """With nothing to copy, it is empty until the first `push`."""
        with self.lock:
            repo = self.repos[slug.lower()] = Repo(self, slug, private, parent)
            repo.initialise(from_repository)
        return repo

    def fork(self, repo, owner):
        slug = f"{owner}/{repo.name}"
        return self.repos.get(slug.lower()) or self.create(
            slug, repo.path, repo.private, parent=repo
        )

    def delivery(self, event, payload_or_number, secret, repo=None):
        """Headers and body for "issue", "note", "merge_request.merge", "pipeline" and the like.

        `repo` defaults to the first.
        """
        with self.lock:
            repo = repo or next(iter(self.repos.values()))
            return webhooks.delivery(repo, event, payload_or_number, secret)

    def tick(self):
        return next(self._ids)

    def time_of(self, tick):
        moment = datetime.fromtimestamp(self._epoch + tick - _FIRST_ID, UTC)
        return f"{moment:%Y-%m-%dT%H:%M:%S}.000Z"

    def _answer(self, request):
        is_api = request.path.startswith("/api/")
        request.path = request.path.removeprefix("/api/v4")
        call = f"{request.method} {request.path}"
        try:
            if not is_api and "Authorization" not in request.headers:
                return self._act(answer_git, request)
            with self.lock:
                index = len(self.calls)
                self.calls.append(call)
            if fault := (before := self.before) and before(index, call):
                return self._faulty(fault)
            answer = self._act(answer_api if is_api else answer_git, request)
            fault = (after := self.after) and after(index, call)
            return self._faulty(fault) if fault else answer
        except Exception:
            self.complaints.append(f"{call}: {traceback.format_exc()}")
            return Answer(status=500)

    def _act(self, serve, request):
        with self.lock:
            try:
                return serve(self, request)
            except Refused as refused:
                return refused.answer

    def _faulty(self, fault):
        if fault == RATE_LIMIT:
            return self._rate_limit()
        if fault == DROP:
            return None
        if isinstance(fault, tuple):
            return Refused(fault[0], **fault[1]).answer
        assert isinstance(fault, int), f"a hook returned {fault!r}, which is no fault"
        page = b"<html>GitLab is not responding</html>"
        return Answer(page, fault, {"Content-Type": "text/html"})

    def _rate_limit(self):
        if self.limit_s is None:
            why = "This endpoint has been requested too many times. Try again later."
            return Refused(429, {"error": why}).answer
        reset = int(time.time() + self.limit_s)
        headers = {
            "Content-Type": "text/plain",
            "Retry-After": self.limit_s,
            "RateLimit-Name": "throttle_authenticated_api",
            "RateLimit-Limit": 2000,
            "RateLimit-Observed": 2001,
            "RateLimit-Remaining": 0,
            "RateLimit-Reset": reset,
            "RateLimit-ResetTime": formatdate(reset, usegmt=True),
        }
        return Answer(b"Retry later\n", 429, headers)
