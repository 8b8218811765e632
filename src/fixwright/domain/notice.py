"""Notifications about cases, and their text in the markup that Slack and Mattermost both read."""

import re
from typing import Literal, cast, get_args

from fixwright.domain.case import Case, Ending, Unresolved, is_web_page
from fixwright.domain.instants import to_the_second
from fixwright.domain.markup import plain
from fixwright.domain.record import Record
from fixwright.domain.spend import DAY_S
from fixwright.domain.status import Option, Status

Ended = Literal["draft_pr_opened", "recurred", "mitigated", "denied", Unresolved]
Kind = Literal[Ended, "held_push", "held_call", "daily_budget", "held_back", "openapi"]

DETAIL_CHARACTERS = 600
LATE_S = 300
MAY_REPEAT = "This may repeat an earlier message, whose delivery was never confirmed."

_HEADLINES: dict[Kind, str] = {
    "draft_pr_opened": "A draft pull request is ready for review.",
    "held_push": "A push waits for approval.",
    "held_call": "A destructive call waits for approval.",
    "needs_human": "A case needs a person (`needs_human`).",
    "failed": "A case has stopped on an error (`failed`).",
    "recurred": "A defect is back after its fix was merged (`recurred`).",
    "over_budget": "A case has spent its budget (`over_budget`).",
    "mitigated": "An incident is over (`mitigated`).",
    "denied": "An incident's call was denied (`denied`).",
    "daily_budget": "The daily budget is spent.",
    "held_back": "A defect waits for a case.",
    "openapi": "The OpenAPI file needs a person.",
}


class Notice(Record):
    kind: Kind
    service: str
    case: str
    """Empty if it is about the service as a whole."""
    at: float
    which: str = ""
    """Distinguishes the approvals of one case, or the limits of one service."""
    detail: str = ""
    """A person's, a model's or an error's own words."""
    pull_request: str | None = None
    """Its address."""

    @property
    def key(self) -> str:
        """Identifies the event, so that it is announced once."""
        if self.kind == "daily_budget":
            return daily_budget_key(self.service, self.at)
        if self.kind == "held_back":
            return f"held_back {self.service} {self.which} {int(self.at // DAY_S)}"
        return f"{self.kind} {self.case} {self.which}".rstrip()


def daily_budget_key(service: str, at: float) -> str:
    return f"daily_budget {service} {int(at // DAY_S)}"


def notice_of(case: Case, ending: Ending, at: float) -> Notice | None:
    """`awaiting_approval` has none: each approval is announced when it is asked for.

    A denied push has none either. A denied call leaves an incident that others must hear of.
    """
    is_denied_push = ending.outcome == "denied" and case.policy.agent != "incident"
    if ending.outcome not in get_args(Ended) or is_denied_push:
        return None
    kind = cast("Ended", ending.outcome)
    request = ending.pull_request if kind == "draft_pr_opened" else None
    detail, url = (request.title, request.url) if request else (ending.reason, None)
    about = {"service": case.service, "case": case.id}
    return Notice(kind=kind, at=at, detail=detail, pull_request=url, **about)


def quoted(text: str, limit: int = 200) -> str:
    """A code span that cannot be closed from inside, notify anybody or hold a link."""
    shown = "".join(c for c in text if c.isprintable() or c.isspace())
    line = plain(shown, limit).replace("`", "'")
    return f"`{_escaped(line)}`" if line else ""


def chat_message(
    notice: Notice,
    subject: str,
    status: Status | None,
    viewer: str | None,
    now: float,
    *,
    again: bool,
) -> str:
    """`status` is that of now, which may be later than the notice."""
    cause = status.cause if status else ""
    lines = [
        f"fixwright, {quoted(notice.service)}: {_HEADLINES[notice.kind]}",
        quoted(subject),
        "" if notice.detail in cause else quoted(notice.detail, DETAIL_CHARACTERS),
        quoted(cause, DETAIL_CHARACTERS),
        f"Next: {_escaped(status.next_step)}" if status else "",
        *map(_command, status.options if status else ()),
        _link_to_details(notice, viewer),
        f"It happened at {to_the_second(notice.at)}." if now - notice.at > LATE_S else "",
        MAY_REPEAT if again else "",
    ]
    return "\n".join(filter(None, lines))


def trial_message(service: str | None, viewer: str | None) -> str:
    whose = f", {quoted(service)}" if service else ""
    link = f"\n{_link(viewer, '/cases', 'Open the viewer')}" if viewer else ""
    return f"fixwright{whose}: This is a trial message. Nothing needs doing.{link}"


def _command(option: Option) -> str:
    """The last line already leads to the case. A command that quoting would alter is left out."""
    shown = quoted(option.command, DETAIL_CHARACTERS)
    is_intact = shown == f"`{_escaped(option.command)}`"
    return f"{option.label}: {shown}" if is_intact and option.kind != "decide" else ""


def _link_to_details(notice: Notice, viewer: str | None) -> str:
    if notice.pull_request and is_web_page(notice.pull_request):
        return _link(notice.pull_request, "", "Open the pull request")
    if not notice.case:
        return (
            _link(viewer, "/cases", "Open the viewer")
            if viewer
            else "`fixwright cases` has the rest."
        )
    if viewer:
        return _link(viewer, f"/cases/{notice.case}", f"Open case {notice.case}")
    return f"`fixwright case {notice.case}` has the rest."


def _link(site: str, path: str, label: str) -> str:
    """A pasted sign-in link must not give its token, or a password, to the whole channel."""
    address = re.sub(r"(?<=://)[^/]*@|(/signin)?[?#].*", "", site).rstrip("/") + path
    return f"<{_escaped(address).replace('|', '%7C')}|{label}>"


def _escaped(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
