"""Comments and statuses, and the last guard on posted text: no credential, and no excess length."""

import re
from contextlib import suppress

from fixwright.domain.redaction import redact
from fixwright.domain.text import excerpt, one_line
from fixwright.forges.api import Json
from fixwright.forges.conversation import OneComment, comment_marker
from fixwright.forges.github.client import Client, Denied
from fixwright.forges.github.users import is_us, login_of
from fixwright.forges.protocol import STATUS_NAME

STATUS_CONTEXT = STATUS_NAME
BODY_LIMIT = 65_536
_ROOM_FOR_NOTE = 100


def safe_title(text: str) -> str:
    return one_line(redact(text), 256)


def safe_body(text: str) -> str:
    text = redact(text)
    return text if len(text) <= BODY_LIMIT else excerpt(text, BODY_LIMIT - _ROOM_FOR_NOTE)


def ensure_status(client: Client, commit: str, state: str, description: str) -> None:
    # GitHub refuses a description that holds a four-byte character, such as an emoji.
    description = one_line(re.sub("[\U00010000-\U0010ffff]", "", redact(description)), 140)
    wanted = {"context": STATUS_CONTEXT, "state": state, "description": description}

    def attempt() -> None:
        latest = client.each(client.path("commits", commit, "status"), "statuses")
        if not any({field: one[field] or "" for field in wanted} == wanted for one in latest):
            client.write("POST", client.path("statuses", commit), wanted)

    client.retry(attempt)


def ensure_comment(client: Client, number: int, key: str, text: str) -> None:
    path = client.path("issues", number, "comments")
    marker = comment_marker(key)

    def ours() -> list[Json]:
        marked = (one for one in client.each(path) if (one.get("body") or "").startswith(marker))
        return [one for one in marked if is_us(client, login_of(one["user"]))]

    def create(body: str) -> None:
        client.write("POST", path, {"body": body})

    def update(comment: int, body: str) -> None:
        client.write("PATCH", client.path("issues/comments", comment), {"body": body})

    def delete(comment: int) -> None:
        with suppress(Denied):  # another worker was quicker
            client.write("DELETE", client.path("issues/comments", comment))

    body = safe_body(f"{marker}\n{text}").strip()
    client.retry(OneComment(body, ours, create, update, delete).attempt)
