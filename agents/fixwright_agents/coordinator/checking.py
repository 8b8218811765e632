"""Runs the OpenAPI file and the checks across requests over what has been stored. No model runs.

Rules judge an observation as it comes in. These need the repository, or the requests before it, so
they follow behind. Their memory is not stored: a process that takes over first reads again some of
what was checked, and flagging an observation twice changes nothing.
"""

import logging
import math
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from fixwright.capabilities.source import OpenApiFile, ReadOpenApi
from fixwright.checks.across import HOLD_S
from fixwright.checks.checker import Checker
from fixwright.domain.errors import Refusal
from fixwright.domain.profile import CrossCheck, Profile
from fixwright.mesh.node import Node
from fixwright.mesh.tokens import Scope

log = logging.getLogger(__name__)

PAGE = 2_000
OVERLAP = 10_000
POLLS = 12
"""For so many, up to `HOLD_S`, a failure is held and the OpenAPI file is not read again."""


@dataclass
class _Checking:
    checks: list[CrossCheck]
    file: OpenApiFile
    checker: Checker
    read_at: float
    through: int = 0
    remarked: set[str] | None = None


_running = WeakKeyDictionary[Node, dict[str, _Checking]]()


def check_stored(node: Node, service: str) -> None:
    """Runs on a timer of its own, so that it works while a feed is waited for."""
    store = node.store
    try:
        with store.schedule.holding(f"checks {service}", lease_s=node.settings.lease_s) as is_ours:
            is_behind = is_ours
            while is_behind and (feed := store.observations.feed(service)).collects(
                node.settings.collect
            ):
                is_behind = _check_page(node, node.trust.profile(service), feed.checked_through)
    except Refusal as refusal:  # the next turn tries again
        with suppress(Refusal):
            if store.flags.report_problem(service, f"The checks cannot run. {refusal}"):
                log.warning("checking %s: %s", service, refusal)


def _check_page(node: Node, profile: Profile, checked: int | None) -> bool:
    """Returns whether there are more."""
    running, service, store = _running.setdefault(node, {}), profile.service, node.store
    hold_s = min(HOLD_S, POLLS * profile.evidence.poll_s)
    # Until it is put back, a fault here makes the next try start afresh, and so lose no flag.
    checking = _resumed(node, profile, running.pop(service, None), checked, hold_s)
    page, covered = store.flags.after(service, checking.through, PAGE), 0
    for stored in sorted(page, key=lambda each: each.observation.at):
        is_covered = checking.checker.add(stored.observation, stored.stored_at)
        covered += is_covered and stored.seq > (checked or 0)

    has_more = len(page) == PAGE
    heard_until = page[-1].stored_at if has_more else time.time()
    flags = list(checking.checker.flags(heard_until - hold_s))
    if page or flags:
        checking.through = page[-1].seq if page else checking.through
        store.flags.save(service, flags, max(checking.through, checked or 0), covered)
    _remark(node, profile, checking)
    running[service] = checking
    return has_more


def _resumed(
    node: Node, profile: Profile, last: _Checking | None, checked: int | None, fresh_s: float
) -> _Checking:
    """`last`, unless the checks have changed, or another process has gone far ahead of it."""
    file, read_at = (last.file, last.read_at) if last else (OpenApiFile(), -math.inf)
    if file.path != profile.contract.openapi or time.monotonic() - read_at > fresh_s:
        file, read_at = _openapi_file(node, profile, file), time.monotonic()
    if last and (last.checks, last.file.version) != (profile.checks, file.version):
        last = None

    is_level = last and last.through >= (checked or 0)
    start = 0 if is_level else node.store.flags.start_for(profile.service, checked, OVERLAP)
    if last and last.through >= start:
        return replace(last, read_at=read_at)
    return _Checking(profile.checks, file, Checker(profile.checks, file.document), read_at, start)


def _openapi_file(node: Node, profile: Profile, known: OpenApiFile) -> OpenApiFile:
    if profile.contract.openapi is None:
        return OpenApiFile()
    file = node.mesh.ask(ReadOpenApi(known=known.version), Scope(service=profile.service))
    return known if file.version == known.version else file


def _remark(node: Node, profile: Profile, checking: _Checking) -> None:
    file = checking.file
    remarks = {
        operation: f"{file.path} is out of date for {operation}: {why}. No repair is opened."
        for operation, why in checking.checker.out_of_date.items()
    }
    if file.problem:
        remarks[""] = f"No answer is checked against the OpenAPI file. {file.problem}"
    if remarks.keys() != checking.remarked:
        for about in remarks.keys() - (checking.remarked or ()):
            log.warning("%s: %s", profile.service, remarks[about])
        node.store.flags.remark(
            profile.service, file.version, remarks, (checking.remarked or set()) - remarks.keys()
        )
        checking.remarked = set(remarks)
