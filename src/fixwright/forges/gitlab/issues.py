"""Issues, and whether a Developer or above handed one to us."""

import re
import time

from fixwright.domain.errors import BadInput
from fixwright.domain.forge import Issue, IssueLink
from fixwright.domain.record import digest
from fixwright.forges.api import Json
from fixwright.forges.cache import LruCache
from fixwright.forges.gitlab.address import issue_at
from fixwright.forges.gitlab.client import Client
from fixwright.forges.gitlab.notes import ensure_comment, system_notes, time_of
from fixwright.forges.protocol import IssueApi

SETTLED_S = 120
"""For a minute after one change, a change of labels may leave `updated_at` as it is."""

# An edit that also ticks a box is noted only as the tick.
_EDIT = re.compile(r"(<\w+>)*(changed (the description|title)|marked the (checklist item|task))")

_labellings: LruCache[tuple[int, list[Json | None]]] = LruCache(10_000)


class GitLabIssues(IssueApi):
    def __init__(self, client: Client) -> None:
        self._client = client

    def get(self, number: int) -> Issue:
        item = self._client.get(self._client.path("issues", number))
        if self._would_leak(item):
            message = f"{item['web_url']} is confidential, and a merge request would quote it."
            raise BadInput(f"{message} Give what may be shown as the report.")
        return self._issue_of(item)

    def has(self, link: IssueLink) -> bool:
        found = issue_at(link.url)
        is_here = link.repository.lower() == self._client.address.path.lower()
        return is_here and found is not None and found[0].host == self._client.address.host

    def is_by_maintainer(self, number: int) -> bool:
        """A Reporter may edit anybody's issue, so its editors count as its authors."""
        client = self._client
        page = client.path("issues", number)
        if (item := client.find(page)) is None:
            return False
        editors = [note["author"] for note in self._edits(page)]
        return all(map(client.can_write, [item["author"], *editors]))

    def ensure_comment(self, number: int, key: str, text: str) -> None:
        ensure_comment(self._client, self._client.path("issues", number), key, text)

    def labelled(self, label: str) -> list[Issue]:
        client, issues = self._client, {}
        query = {"state": "opened", "labels": label, "order_by": "created_at", "sort": "asc"}
        for item in client.each_if_allowed(client.path("issues"), **query):
            if label not in item["labels"] or self._would_leak(item):
                continue
            labelling = self._labelling(item, label)
            if labelling and all(map(client.can_write, labelling[1])):
                issues[item["iid"]] = self._issue_of(item, labelling[0])
        return list(issues.values())

    def _labelling(self, item: Json, label: str) -> tuple[int, list[Json | None]] | None:
        """The event that last gave the label, with who did so and whoever has edited it since."""
        client, key = self._client, (label, *_version_of(item))
        if known := _labellings.get(key):
            return known
        page = client.path("issues", item["iid"])
        given = [
            event
            for event in client.each(f"{page}/resource_label_events")
            if event["action"] == "add" and (event["label"] or {}).get("name") == label
        ]
        if not given:
            return None

        latest = max(given, key=lambda event: event["id"])
        # One person's run of edits shares a note, which is updated.
        later = [
            note["author"]
            for note in self._edits(page)
            if max(time_of(note), time_of(note, "updated_at")) >= time_of(latest)
        ]
        if _version_of(client.get(page)) != _version_of(item):
            return None  # those notes may be of another text; the next poll takes it
        labelling = latest["id"], [latest["user"], *later]
        if time.time() - time_of(item, "updated_at").timestamp() > SETTLED_S:
            _labellings.put(key, labelling)
        return labelling

    def _edits(self, page: str) -> list[Json]:
        return [note for note in system_notes(self._client, page) if _EDIT.match(note["body"])]

    def _would_leak(self, item: Json) -> bool:
        """In a private project, whoever can read a merge request can read a confidential issue."""
        return bool(item["confidential"]) and self._client.project.get("visibility") != "private"

    def _issue_of(self, item: Json, label_event: int | None = None) -> Issue:
        address, number = self._client.address, item["iid"]
        url = f"{address.url}/-/issues/{number}"
        link = IssueLink(repository=address.path, number=number, url=url)
        body = item["description"] or ""
        return Issue(link=link, title=item["title"], body=body, label_event=label_event)


def _version_of(item: Json) -> tuple[str, str, str]:
    text = f"{item['title']}\n{item['description']}"
    return item["web_url"], item["updated_at"], digest(text.encode())
