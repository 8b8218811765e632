"""Issues, and whether someone with write access handed one to us."""

import time
from dataclasses import dataclass
from datetime import datetime
from functools import cache, partial

from fixwright.domain.errors import BadInput, Outage, Refusal
from fixwright.domain.forge import Issue, IssueLink
from fixwright.domain.text import one_line
from fixwright.forges.api import Json
from fixwright.forges.cache import LruCache
from fixwright.forges.github.client import Client, Denied
from fixwright.forges.github.credentials import Api
from fixwright.forges.github.posting import ensure_comment
from fixwright.forges.github.users import can_write, is_known_writer, login_of
from fixwright.forges.protocol import IssueApi

SETTLED_S = 60  # `updated_at` counts whole seconds, and an event can be listed late

# Only GraphQL tells who edited a body. Its `editor` is just the last one, so a maintainer's edit
# would hide a stranger's before it.
_EDITS_QUERY = """query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { issue(number: $number) {
    body lastEditedAt editor { __typename login }
    userContentEdits(first: 100) { nodes { editedAt editor { __typename login } } }
  } }
}"""
_FINAL = "FORBIDDEN", "INSUFFICIENT_SCOPES", "NOT_FOUND"


@dataclass(frozen=True)
class _Body:
    text: str
    editors: frozenset[str]


@dataclass(frozen=True)
class _Labelling:
    event: int
    at: datetime
    title: str
    logins: frozenset[str]
    """Who gave the label, and whoever has changed the title since."""


_labellings: LruCache[_Labelling] = LruCache(10_000)
_bodies: LruCache[_Body] = LruCache(16 * 1024 * 1024)


class GitHubIssues(IssueApi):
    def __init__(self, api: Api) -> None:
        self._api = api

    def get(self, number: int) -> Issue:
        client = self._api.reader
        item = client.get(client.path("issues", number))
        if "pull_request" in item:
            raise BadInput(f"{item['html_url']} is a pull request, not an issue.")
        return _issue_of(client, item)

    def has(self, link: IssueLink) -> bool:
        return link.repository.lower() == self._api.address.slug.lower()

    def is_by_maintainer(self, number: int) -> bool:
        """Only its author, and people with write access, can edit it."""
        client = self._api.reader
        item = client.find(client.path("issues", number))
        return item is not None and is_known_writer(client, login_of(item["user"]))

    def ensure_comment(self, number: int, key: str, text: str) -> None:
        ensure_comment(self._api.writer, number, key, text)

    def labelled(self, label: str) -> list[Issue]:
        client = self._api.reader
        narrowed = (
            {} if "," in label else {"labels": label}
        )  # to GitHub a comma separates two labels
        listed = client.each(client.path("issues"), state="open", direction="asc", **narrowed)
        trusted = cache(partial(can_write, client))

        issues = {}
        for item in listed:
            if "pull_request" in item or not any(_is_label(label, one) for one in item["labels"]):
                continue
            labelling = _latest_labelling(client, item, label)
            if not labelling or not all(map(trusted, labelling.logins)):
                continue
            body = _body_since(client, item, labelling)
            if all(map(trusted, body.editors)):
                as_labelled = item | {"title": labelling.title, "body": body.text}
                issues[item["number"]] = _issue_of(client, as_labelled, labelling.event)
        return list(issues.values())


def _latest_labelling(client: Client, item: Json, label: str) -> _Labelling | None:
    key = item["url"], item["updated_at"], label
    if known := _labellings.get(key):
        return known
    listed = client.each(client.path("issues", item["number"], "events"))
    events = sorted(listed, key=lambda event: event["id"])
    given = [one for one in events if one["event"] == "labeled" and _is_label(label, one["label"])]
    if not given:
        return None

    latest, renamings = given[-1], [one for one in events if one["event"] == "renamed"]
    later = [one for one in renamings if _time_of(one) >= _time_of(latest)]
    labelling = _Labelling(
        event=latest["id"],
        at=_time_of(latest),
        title=renamings[-1]["rename"]["to"] if renamings else item["title"],  # the list is older
        logins=frozenset(login_of(one["actor"]) for one in (latest, *later)),
    )
    if _is_settled(item):
        _labellings.put(key, labelling)
    return labelling


def _body_since(client: Client, item: Json, labelling: _Labelling) -> _Body:
    key = item["url"], item["updated_at"], labelling.event
    if known := _bodies.get(key):
        return known
    try:
        body = _read_body(client, item["number"], labelling.at)
    except Refusal as refusal:
        if isinstance(refusal, Outage) or datetime.fromisoformat(item["updated_at"]) > labelling.at:
            raise
        return _Body(item.get("body") or "", frozenset())  # nothing has touched it since the label
    if _is_settled(item):
        _bodies.put(key, body, len(body.text) + 1024)
    return body


def _is_settled(item: Json) -> bool:
    return time.time() - datetime.fromisoformat(item["updated_at"]).timestamp() > SETTLED_S


def _time_of(event: Json) -> datetime:
    return datetime.fromisoformat(event["created_at"])


def _is_label(name: str, label: Json) -> bool:
    return str(label["name"]).casefold() == name.casefold()


def _issue_of(client: Client, item: Json, label_event: int | None = None) -> Issue:
    link = IssueLink(repository=client.address.slug, number=item["number"], url=item["html_url"])
    body = item.get("body") or ""
    return Issue(link=link, title=item["title"], body=body, label_event=label_event)


def _read_body(client: Client, number: int, since: datetime) -> _Body:
    """The text comes in the same answer as its editors, so no edit can fall between the two.

    Times count whole seconds, and an edit in the very second of `since` counts as later.
    """
    issue = _query_edits(client, number)
    history = (issue["userContentEdits"] or {}).get("nodes") or []
    edits = [(one["editedAt"], one["editor"]) for one in history if one]
    edits.append((issue["lastEditedAt"], issue["editor"]))
    editors = (
        _editor_login(who) for at, who in edits if at and datetime.fromisoformat(at) >= since
    )
    return _Body(issue["body"], frozenset(editors))


def _query_edits(client: Client, number: int) -> Json:
    address = client.address
    unknown = f"No issue is taken, as GitHub's GraphQL does not say who edited #{number}."
    try:
        answer = client.graphql(_EDITS_QUERY, owner=address.owner, name=address.name, number=number)
    except Denied as denied:
        raise Refusal("forge_refused", f"{unknown} {denied}") from None

    errors = answer.get("errors") or []
    issue: Json | None = ((answer.get("data") or {}).get("repository") or {}).get("issue")
    if issue and not errors:
        return issue
    reason = one_line(" ".join(str(error.get("message")) for error in errors), 500)
    if any(map(_is_final, errors)):
        advice = f"{client.credential.name} needs issues=read on {address.slug}."
        raise Refusal("forge_refused", f"{unknown} {reason.rstrip('.')}. {advice}")
    raise Outage("repository_unavailable", f"{unknown} {reason}".strip())


def _is_final(error: Json) -> bool:
    """A query that the server's schema cannot take has `extensions` in place of a type."""
    return error["type"] in _FINAL if "type" in error else "extensions" in error


def _editor_login(actor: Json | None) -> str:
    """GraphQL drops an App's suffix, which would let it pass for the user of that name."""
    if actor and actor["__typename"] == "Bot":
        return f"{login_of(actor).removesuffix('[bot]')}[bot]"
    return login_of(actor)
