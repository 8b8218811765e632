"""Merge requests: finding and opening them, and what Developers and above say on them."""

import re
from collections.abc import Callable, Sequence
from itertools import islice, takewhile

from fixwright.domain.errors import Refusal
from fixwright.domain.forge import ChangeRequest, Pull, State
from fixwright.domain.redaction import redact
from fixwright.domain.text import one_line
from fixwright.forges.api import Denied, Json
from fixwright.forges.conversation import request_text
from fixwright.forges.gitlab.client import Client
from fixwright.forges.gitlab.notes import ensure_comment, safe_body, system_notes, time_of
from fixwright.forges.gitlab.pipelines import GitLabPipelines
from fixwright.forges.protocol import CiRelease, PullRequestApi, Status

NEWEST_OPEN = 50
TITLE_LIMIT = 255
SUMMARY_S = 60

_DRAFT = "Draft: "
_DRAFT_MARKS = re.compile(r"^(\s*(\[draft\]|\(draft\)|draft:))+\s*", re.IGNORECASE)
_READY = "marked this merge request as **ready**"
_APPROVED = "approved this merge request"
_REQUESTED = "requested changes"
_STATES: dict[str, State] = {"merged": "merged", "closed": "closed"}
"""Any other is open: one is `locked` while it is being merged, which may yet fail."""


class GitLabMergeRequests(PullRequestApi, CiRelease):
    def __init__(self, client: Client) -> None:
        self._client = client
        self._pipelines = GitLabPipelines(client)

    def require(self, number: int) -> Pull:
        return _pull_of(self._client.get(self._page(number)))

    def get(self, number: int) -> Pull | None:
        try:
            return self.require(number)
        except Denied:
            return None

    def find(self, branch: str) -> Pull | None:
        """The open one from that branch of this project, else the newest."""
        listed = map(_pull_of, self._client.each(self._page(), source_branch=branch, state="all"))
        found = [one for one in listed if one.branch == branch and not one.from_fork]
        return max(found, key=lambda one: (one.state == "open", one.number), default=None)

    def open_against(self, base_branch: str) -> list[Pull]:
        query = {"state": "opened", "order_by": "updated_at", "sort": "desc"}
        listed = self._client.each(self._page(), target_branch=base_branch, **query)
        found = {item["iid"]: item for item in islice(listed, NEWEST_OPEN) if item["sha"]}
        return list(map(_pull_of, found.values()))

    def ensure(self, *, branch: str, base_branch: str, title: str, body: str, draft: bool) -> Pull:
        """One that exists is returned as it is, even if it was closed."""
        wanted = {
            "source_branch": branch,
            "target_branch": base_branch,
            "title": _title(title, draft=draft),
            "description": safe_body(body),
        }
        return self._client.retry(
            lambda: self.find(branch) or _pull_of(self._client.write("POST", self._page(), wanted))
        )

    def ensure_description(self, number: int, title: str, body: str) -> None:
        """The title says whether it is a draft, so it is sent only if its words change."""

        def changes(now: Json) -> Json:
            wanted, found = {}, (now["description"] or "").replace("\r\n", "\n").strip()
            if _title(now["title"], draft=False) != _title(title, draft=False):
                wanted["title"] = _title(title, draft=now["draft"])
            if found != safe_body(body):
                wanted["description"] = safe_body(body)
            return wanted

        self._update(number, changes)

    def ensure_draft(self, number: int) -> bool:
        def changes(now: Json) -> Json:
            return {} if now["draft"] else {"title": _title(now["title"], draft=True)}

        try:
            self._update(number, changes)
        except Denied:
            return False
        return True

    def ensure_labels(self, number: int, labels: Sequence[str]) -> None:
        def changes(now: Json) -> Json:
            missing = [label for label in labels if label not in now["labels"]]
            return {"add_labels": ",".join(missing)} if missing else {}

        self._update(number, changes)

    def ensure_reviewers(self, number: int, reviewers: Sequence[str]) -> None:
        """Those who can be asked are, even if another is refused."""
        ids = {name: self.user_id(name) for name in reviewers}

        def changes(now: Json) -> Json:
            asked = [user["id"] for user in now["reviewers"] or []]
            not_to_ask = None, now["author"]["id"], *asked
            missing = [user for user in ids.values() if user not in not_to_ask]
            return {"reviewer_ids": [*asked, *missing]} if missing else {}

        self._update(number, changes)
        if unknown := [name for name, user in ids.items() if user is None]:
            message = f"GitLab has no user {', '.join(unknown)}, and a group cannot be a reviewer."
            raise Refusal("forge_refused", message)

    def user_id(self, username: str) -> int | None:
        return next((user["id"] for user in self._client.each("/users", username=username)), None)

    def ensure_status(self, commit: str, state: Status, description: str) -> None:
        self._pipelines.ensure_status(commit, state, description)

    def failed_checks(self, base_branch: str, commit: str) -> ChangeRequest | None:
        return self._pipelines.failed_checks(commit)

    def ensure_comment(self, number: int, key: str, text: str) -> None:
        ensure_comment(self._client, self._page(number), key, text)

    def change_requests(self, number: int) -> list[ChangeRequest]:
        """One for each unresolved thread, where a further reply asks anew, and each summary."""
        listed = self._client.each(self._page(number, "discussions"))
        threads = [thread["notes"] for thread in listed]
        requests = []
        for thread in threads:
            unresolved = (note for note in thread if note["resolvable"] and not note["resolved"])
            if notes := list(filter(self._is_a_reviewers, unresolved)):
                requests.append(_request_of("thread", notes, thread[0].get("position") or {}))
        summaries = _summaries_that_ask([note for thread in threads for note in thread])
        counted = filter(self._is_a_reviewers, summaries)
        return requests + [_request_of("review", [note], {}) for note in counted]

    def _is_a_reviewers(self, note: Json) -> bool:
        """An internal note is left out, since a revision's account could repeat it in public."""
        return (
            not any(map(note.get, ("system", "internal", "confidential")))
            and note["author"]["id"] != self._client.own_id
            and self._client.can_write(note["author"])
        )

    def last_ready_event(self, number: int) -> int:
        return max((note["id"] for note in self._done_by_writers(number, _READY)), default=0)

    def is_approved(self, number: int, commit: str) -> bool:
        """An approval names no commit, and may outlast a push. It must be later than that one."""
        client = self._client
        approvals = client.get(self._page(number, "approvals")).get("approved_by") or []
        if not (standing := {each["user"]["id"] for each in approvals}):
            return False
        newest_first = client.each(self._page(number, "versions"))
        versions = list(takewhile(lambda each: each["head_commit_sha"] == commit, newest_first))
        return bool(versions) and any(
            note["author"]["id"] in standing and time_of(note) >= time_of(versions[-1])
            for note in self._done_by_writers(number, _APPROVED)
        )

    def _done_by_writers(self, number: int, what: str) -> list[Json]:
        notes = system_notes(self._client, self._page(number))
        done = (note for note in notes if note["body"] == what)
        return [note for note in done if self._client.can_write(note["author"])]

    def _page(self, *parts: str | int) -> str:
        return self._client.path("merge_requests", *parts)

    def _update(self, number: int, changes: Callable[[Json], Json]) -> None:
        def attempt() -> None:
            if wanted := changes(self._client.get(self._page(number))):
                self._client.write("PUT", self._page(number), wanted)

        self._client.retry(attempt)


def _title(text: str, *, draft: bool) -> str:
    words = one_line(_DRAFT_MARKS.sub("", redact(text)), TITLE_LIMIT - len(_DRAFT))
    return _DRAFT + words if draft else words


def _pull_of(item: Json) -> Pull:
    """A fast-forward has no merge commit. It leaves the squash on the base, or else the head."""
    landed = item["merge_commit_sha"] or item.get("squash_commit_sha") or item["sha"]
    return Pull(
        number=item["iid"],
        url=item["web_url"],
        title=_DRAFT_MARKS.sub("", item["title"]),
        author=(item["author"] or {}).get("username", "ghost"),
        state=_STATES.get(item["state"], "open"),
        branch=item["source_branch"],
        head=item["sha"] or "",  # until GitLab has prepared its diff
        from_fork=item["source_project_id"] != item["target_project_id"],
        draft=item["draft"],
        merge_commit=landed if item["state"] == "merged" else None,
    )


def _summaries_that_ask(notes: list[Json]) -> list[Json]:
    """A review's summary is a plain comment, made just before its verdict is noted."""
    last_comment: dict[int, Json] = {}
    standing: dict[int, Json] = {}
    for note in sorted(notes, key=lambda note: note["id"]):
        by = note["author"]["id"]
        if not (note["system"] or note["resolvable"]):
            last_comment[by] = note
        elif note["system"] and note["body"] == _APPROVED:
            standing.pop(by, None)
        elif note["system"] and note["body"] == _REQUESTED and by in last_comment:
            summary = last_comment.pop(by)
            if (time_of(note) - time_of(summary)).total_seconds() <= SUMMARY_S:
                standing[by] = summary
    return list(standing.values())


def _request_of(kind: str, notes: list[Json], position: Json) -> ChangeRequest:
    first, *replies = (note["body"] for note in notes)
    return ChangeRequest(
        key=f"{kind}:{notes[-1]['id']}",
        by=notes[-1]["author"]["username"],
        text=request_text([_place_of(position) + first, *replies]),
    )


def _place_of(position: Json) -> str:
    path = position.get("new_path") or position.get("old_path")
    line = position.get("new_line") or position.get("old_line")
    if not path:
        return ""
    return f"{path}:{line}: " if line else f"{path}: "
