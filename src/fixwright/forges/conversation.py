"""What is said on a pull request or an issue: our comments, and people's requests for changes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from urllib.parse import quote

from fixwright.domain.redaction import redact
from fixwright.domain.text import excerpt
from fixwright.forges.api import Json

TEXT_LIMIT = 12_000
PART_LIMIT = 4_000


def request_text(parts: Iterable[str | None]) -> str:
    """With no credential, and short enough for a prompt."""
    kept = (excerpt(redact(part.strip()), PART_LIMIT) for part in parts if part)
    return excerpt("\n\n".join(kept), TEXT_LIMIT)


def comment_marker(key: str) -> str:
    """The first line of our comment for that key. Nobody sees it."""
    return f"<!-- fixwright:{quote(key, safe=':/')} -->"


@dataclass
class OneComment:
    """Leaves exactly one comment with that body, though a write that seemed lost may land late."""

    body: str
    ours: Callable[[], list[Json]]
    """Those with its marker that we wrote, the oldest first."""
    create: Callable[[str], None]
    update: Callable[[int, str], None]
    delete: Callable[[int], None]
    _was_sent: bool = False

    def attempt(self) -> None:
        if not (found := self.ours()):
            may_land_late, self._was_sent = self._was_sent, True
            self.create(self.body)
            found = self.ours() if may_land_late else []

        for extra in found[1:]:
            self.delete(extra["id"])
        if found and found[0]["body"].replace("\r\n", "\n") != self.body.replace("\r\n", "\n"):
            self.update(found[0]["id"], self.body)
