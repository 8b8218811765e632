"""The double itself: its repositories, its credentials and its faults."""

import itertools
import secrets
import threading
import time
import traceback
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from tests.support.bare import git
from tests.support.github import (  # noqa: F401
    api_accounts,
    api_actions,
    api_commits,
    api_graphql,
    api_issues,
    api_pulls,
    schemas,
    webhooks,
)
from tests.support.github.access import BOT, READING, WRITING, Access, app_key_pem
from tests.support.github.git_http import answer_git
from tests.support.github.messages import Answer, Refused
from tests.support.github.repo import Repo
from tests.support.github.routing import answer_api
from tests.support.github.transport import http_server

DROP, PRIMARY_LIMIT, SECONDARY_LIMIT = "drop", "primary limit", "secondary limit"

_FIRST_ID = 20_000_000_000  # as on GitHub, an id does not fit in 32 bits


class GitHub:
    """Whatever is left in `complaints` when it stops serving fails the test.

    `before` and `after` may each be set to a function of (index, call), which returns a fault
    or None. A fault from `before` stops the request; one from `after` only replaces the reply.
    """

    def __init__(self, folder):
        self.folder = Path(folder).absolute()
        self.web = None
        self.repos = {}
        self.lock = threading.RLock()
        self.access = Access()
        self.token = self.access.issue(BOT, WRITING)
        self.read_token = self.access.issue(BOT, READING)

        self.calls = []
        """As "POST /repos/acme/garage/pulls" or "POST /acme/garage.git/git-receive-pack"."""
        self.complaints = []
        self.logs = api_actions.LogHost(self.complaints)
        self.graphql_error = None
        """If set, the answer to a query about an issue."""
        self.before = self.after = None
        self.not_modified = 0
        """How many calls were answered 304, which costs no rate limit."""
        self.page_size = 3
        self.limit_status = 403
        self.limit_s = 1
        """How long a rate limit says to wait. With None, the secondary one does not say."""

        self._ids = itertools.count(_FIRST_ID)
        self._epoch = 1_600_000_000 + secrets.randbelow(10**8)

    @contextmanager
    def serving(self, host="127.0.0.1"):
        schemas.load()
        with (
            http_server(self._answer, host) as self.web,
            http_server(self.logs.answer, host) as self.logs.url,
        ):
            yield self
        assert not self.complaints, "\n".join(self.complaints)

    @property
    def api(self):
        return f"{self.web}/api/v3"

    @property
    def env(self):
        tokens = {"GITHUB_TOKEN": self.token.value, "GITHUB_READ_TOKEN": self.read_token.value}
        return {"GITHUB_API_URL": self.api, **tokens}

    @property
    def app_env(self):
        app = {"GITHUB_APP_ID": str(self.access.app_id), "GITHUB_APP_PRIVATE_KEY": app_key_pem()}
        return {"GITHUB_API_URL": self.api, **app}

    def create(self, slug, from_repository=None, private=True, *, parent=None):
        """With nothing to copy, it is empty until the first `push`."""
        repo = Repo(self, slug, private, parent)
        repo.path.mkdir(parents=True)
        if from_repository:
            source = Path(from_repository).absolute()
            git(repo.path, "clone", "--quiet", "--bare", "--template=", source, ".")
            repo.default_branch = repo.git("symbolic-ref", "--short", "HEAD", check=False) or "main"
        else:
            git(repo.path, "init", "--quiet", "--bare", "--template=", "--initial-branch=main")
        with self.lock:
            self.repos[slug.lower()] = repo
        return repo

    def fork(self, repo, owner):
        slug = f"{owner}/{repo.name}"
        return self.repos.get(slug.lower()) or self.create(
            slug, repo.path, repo.private, parent=repo
        )

    def delivery(self, event, payload_or_number, secret, repo=None):
        """Headers and body for an event such as "issues.labeled". `repo` defaults to the first."""
        with self.lock:
            repo = repo or next(iter(self.repos.values()))
            return webhooks.delivery(repo, event, payload_or_number, secret)

    def tick(self):
        return next(self._ids)

    def time_of(self, tick):
        return f"{datetime.fromtimestamp(self._epoch + tick - _FIRST_ID, UTC):%Y-%m-%dT%H:%M:%SZ}"

    def follow_branches(self):
        for repo in list(self.repos.values()):
            repo.follow_branches()

    def _answer(self, request):
        is_api = request.path.startswith("/api/")
        request.path = request.path.removeprefix("/api/v3")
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
                answer = serve(self, request)
            except Refused as refused:
                return refused.answer
            self.not_modified += answer.status == 304
            return answer

    def _faulty(self, fault):
        if fault == PRIMARY_LIMIT:
            reset = int(time.time() + self.limit_s)
            headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": reset}
            return Refused(self.limit_status, "API rate limit exceeded.", headers=headers).answer
        if fault == SECONDARY_LIMIT:
            headers = {} if self.limit_s is None else {"Retry-After": self.limit_s}
            message = "You have exceeded a secondary rate limit. Please wait a few minutes."
            return Refused(self.limit_status, message, headers=headers).answer
        if fault == DROP:
            return None
        assert isinstance(fault, int), f"a hook returned {fault!r}, which is no fault"
        return Answer(b"<html>Unicorn!</html>", fault, {"Content-Type": "text/html"})
