"""Matching a request to a route, and holding it to that route's scope, role and parameters."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import parse_qsl, unquote, urlencode

from tests.support.github.messages import Request
from tests.support.gitlab.access import REPORTER, Token, insufficient_scope
from tests.support.gitlab.errors import Refused, forbidden, json_answer, not_found, unauthorized
from tests.support.gitlab.repo import Repo

PAGING = {"page": int, "per_page": int}
SORT = "asc", "desc"

_FEATURES = {"issues": "issues", "merge_requests": "merge_requests"}
_FEATURES |= dict.fromkeys(("pipeline", "pipelines", "jobs"), "builds")
_ROUTES = []


@dataclass
class Route:
    method: str
    pattern: re.Pattern
    handler: Callable
    role: int
    scope: str | None
    takes: dict
    """For each parameter its type, or a tuple of its values."""
    requires: tuple


@dataclass
class Call:
    gitlab: object
    request: Request
    token: Token | None
    repo: Repo | None
    given: dict

    @property
    def by(self):
        return self.token.login

    def require_token(self):
        """For what even a public project shows only to someone who is signed in."""
        if self.token is None:
            raise unauthorized()

    def page(self, items, view=dict):
        size = min(self.given.get("per_page", 20), 100, self.gitlab.page_size)
        number, last = self.given.get("page", 1), max(1, -(-len(items) // size))
        pages = {"prev": number - 1, "next": number + 1, "first": 1, "last": last}
        pages = {name: page for name, page in pages.items() if 1 <= page <= last}
        headers = {"X-Page": number, "X-Per-Page": size}
        headers |= {"X-Next-Page": pages.get("next", ""), "X-Prev-Page": pages.get("prev", "")}
        if self.gitlab.counts_pages:
            headers |= {"X-Total": len(items), "X-Total-Pages": last}
        else:
            del pages["last"]
        address, query = f"{self.gitlab.api}{self.request.path}", self.request.query
        headers["Link"] = ", ".join(
            f'<{address}?{urlencode(query | {"page": page, "per_page": size})}>; rel="{name}"'
            for name, page in pages.items()
        )
        shown = items[(number - 1) * size : number * size]
        return json_answer([view(item) for item in shown], headers=headers)

    def ordered(self, items):
        """The latest comes first, unless the call says otherwise."""
        field = "updated" if self.given.get("order_by") == "updated_at" else "id"
        descending = self.given.get("sort", "desc") == "desc"
        return sorted(items, key=lambda x: getattr(x, field, x.id), reverse=descending)


def route(line, role=REPORTER, takes=(), *, requires=(), scope=""):
    """In `line`, `~` is a project, `#` a number and `*` a segment. `scope=None` is any token."""
    method, path = line.split()
    marks = {"~": "/projects/(?P<project>[^/]+)", "#": r"(\d+)", "*": "([^/]+)"}
    pattern = re.compile(re.sub(r"[~#*]", lambda mark: marks[mark[0]], path))
    if scope == "":
        scope = "read_api" if method == "GET" else "api"

    def register(handler):
        _ROUTES.append(Route(method, pattern, handler, role, scope, dict(takes), requires))
        return handler

    return register


def answer_api(gitlab, request):
    called = f"{request.method} {request.path}"
    matches = (
        (x, x.pattern.fullmatch(request.path)) for x in _ROUTES if x.method == request.method
    )
    found, match = next((each for each in matches if each[1]), (None, None))
    if found is None:
        gitlab.complaints.append(f"{called} is no route")
        raise Refused(404, error="404 Not Found")

    token = gitlab.access.holder(request.headers)
    if token and found.scope and not token.allows(found.scope):
        gitlab.complaints.append(f"{called} needs the scope {found.scope}")
        raise insufficient_scope(found.scope)
    arguments, repo = [unquote(part) for part in match.groups()], None
    if token is None and (request.method != "GET" or "project" not in found.pattern.groupindex):
        raise unauthorized()
    if "project" in found.pattern.groupindex:
        repo = _project(gitlab, arguments.pop(0), token)
        _authorise(gitlab, found, request, token, repo)
        repo.follow_branches()

    call = Call(gitlab, request, token, repo, _parameters(gitlab, found, request))
    answer = found.handler(call, *arguments)
    if isinstance(answer, dict):
        return json_answer(answer, 201 if request.method == "POST" else 200)
    return answer


def _project(gitlab, name, token):
    by_id = (each for each in gitlab.repos.values() if str(each.id) == name)
    repo = gitlab.repos.get(name.lower()) or next(by_id, None)
    if repo is None or (repo.private and not (token and repo.role_of(token.login))):
        raise not_found("Project")
    return repo


def _authorise(gitlab, found, request, token, repo):
    is_read = request.method == "GET"
    feature = _FEATURES.get([*request.path.split("/"), ""][3])
    if feature and repo.settings[f"{feature}_access_level"] == "disabled":
        raise forbidden()
    if repo.settings["archived"] and not is_read:
        raise forbidden()
    if is_read and not repo.private and found.role <= REPORTER:
        return
    if token is None:
        raise unauthorized()
    if repo.role_of(token.login) < found.role:
        gitlab.complaints.append(f"{request.method} {request.path} needs the role {found.role}")
        raise forbidden()


def _parameters(gitlab, found, request):
    """GitLab ignores one that it does not know, which hides a mistake. Here that is a complaint."""
    given, called = dict(request.query), f"{request.method} {request.path}"
    if request.body:
        is_json = request.headers.get("Content-Type", "").startswith("application/json")
        given |= json.loads(request.body) if is_json else dict(parse_qsl(request.body.decode()))
    if unknown := given.keys() - found.takes.keys():
        gitlab.complaints.append(f"{called} takes no {', '.join(sorted(unknown))}")

    faults, known = [f"{name} is missing" for name in found.requires if name not in given], {}
    for name, kind in found.takes.items():
        try:
            if given.get(name) is not None:
                known[name] = _coerced(given[name], kind)
        except (ValueError, TypeError):
            fault = "does not have a valid value" if isinstance(kind, tuple) else "is invalid"
            faults.append(f"{name} {fault}")
    if faults:
        gitlab.complaints.append(f"{called}: {', '.join(faults)}")
        raise Refused(400, error=", ".join(faults))
    return known


def _coerced(value, kind):
    if isinstance(kind, tuple):
        return kind[kind.index(value)]
    if kind is bool:
        return bool(("false", "true").index(str(value).lower()))
    if kind is list:
        parts = value if isinstance(value, list) else [value]
        return [x.strip() for part in parts for x in str(part).split(",") if x.strip()]
    if kind is str and not isinstance(value, str):
        raise TypeError(value)
    return kind(value)
