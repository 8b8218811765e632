"""Notes, which are comments and a record of what people did, and the last guard on posted text."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from fixwright.domain import markup
from fixwright.domain.redaction import redact
from fixwright.forges.api import Denied, Json
from fixwright.forges.conversation import OneComment, comment_marker
from fixwright.forges.gitlab.client import Client


def safe_body(text: str) -> str:
    """Only its end is ever cut. A cut in the middle could turn quoted code into markup."""
    return markup.no_quick_actions(markup.fitted(redact(text))).strip()


def time_of(item: Json, field: str = "created_at") -> datetime:
    return datetime.fromisoformat(item[field])


def system_notes(client: Client, page: str) -> list[Json]:
    """GitLab writes these itself, always in English, in the name of whoever acted."""
    return [note for note in _notes(client, page) if note["system"]]


def ensure_comment(client: Client, page: str, key: str, text: str) -> None:
    """`page` is the path of a merge request or an issue."""
    marker = comment_marker(key)

    def ours() -> list[Json]:
        marked = (note for note in _notes(client, page) if note["body"].startswith(marker))
        return [note for note in marked if note["author"]["id"] == client.own_id]

    def create(body: str) -> None:
        client.write("POST", f"{page}/notes", {"body": body})

    def update(note: int, body: str) -> None:
        client.write("PUT", f"{page}/notes/{note}", {"body": body})

    def delete(note: int) -> None:
        with suppress(Denied):  # another worker was quicker
            client.write("DELETE", f"{page}/notes/{note}")

    client.retry(OneComment(safe_body(f"{marker}\n{text}"), ours, create, update, delete).attempt)


def _notes(client: Client, page: str) -> Iterator[Json]:
    return client.each(f"{page}/notes", order_by="created_at", sort="asc")
