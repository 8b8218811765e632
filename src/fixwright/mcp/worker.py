"""One MCP call, in a process of its own, so that it can be ended as a command can.

The job comes as a line of JSON on standard input, so no text of an agent's is ever a flag, and no
`.env` that it wrote is read. The end of that input ends the run, however the server went.
"""

import base64
import json
import os
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from fixwright import forges
from fixwright.admin.cases import detail_of, open_store
from fixwright.domain.case import Case
from fixwright.domain.errors import BadInput, Refusal
from fixwright.domain.progress import reported_error
from fixwright.domain.proofs import Receipt
from fixwright.domain.record import JsonObject
from fixwright.domain.service_view import ReadScope
from fixwright.forges.remote import remote_of
from fixwright.mcp.calls import CALLS, Call, Fix, ListCases, Permission, ShowCase, Terms, Verify
from fixwright.mcp.results import fitted, part_of
from fixwright.mesh.trust import TrustStore
from fixwright.one_shot.fix import FixRequest, run_fix
from fixwright.one_shot.verify import VerifyRequest, run_verify
from fixwright.settings import Settings, load_settings
from fixwright.settings.modes import Command
from fixwright.store.store import Store
from fixwright.store.summary import summary

_ONLY_AS_PARTS = ("executions", "proofs", "reports")
_LISTED = ("id", "origin", "service", "operation", "state", "outcome", "reason", "opened_at")


class _Relay:
    """Passes a command's progress to the server, and keeps its warnings for the result."""

    def __init__(self) -> None:
        self.warnings: list[str] = []

    def say(self, *parts: str | tuple[str, str]) -> None:
        _send(progress="".join(part if isinstance(part, str) else part[0] for part in parts))

    def warn(self, text: str) -> None:
        self.say("warning: ", text)
        self.warnings.append(text)


def _send(**message: object) -> None:
    with suppress(BrokenPipeError):  # the server has gone, and the case must still get its end
        print(json.dumps(message), flush=True)


def _result(call: Call, terms: Terms) -> JsonObject:
    forges.conceal_secrets()
    settings = load_settings(
        **terms.model_dump(exclude={"allowed", "runner", "command"}), mode=Command()
    )
    relay, permission = _Relay(), Permission.of(terms.allowed, test_changes=False)
    fields = call.plain() | terms.model_dump(include={"runner", "command"})
    fields["permission"] = permission
    match call:
        case Verify():
            data = run_verify(settings, relay, VerifyRequest(**fields)).flattened()
            more = _how_to_read_on(data["case_id"], "reports.0.PATH")
        case Fix():
            data = run_fix(settings, relay, FixRequest(**fields))
            more = _how_to_read_on(data["id"], "PATH, or reports")
        case ListCases():
            return _listed(settings, permission, call)
        case ShowCase():
            return _shown(settings, permission, call)
    return fitted(data | {"warnings": relay.warnings} if relay.warnings else data, more, [])


def _how_to_read_on(case_id: str, part: str) -> str:
    return f"Call `case` with id {case_id}, part {part}, and an offset to read on."


def _allowed(
    settings: Settings, store: Store, permission: Permission, among: Iterable[Case]
) -> Iterator[Case]:
    """A case whose repository is not known is left out."""
    trust = TrustStore(settings.config)
    for case in among:
        reach = store.records(case.id).reach.get()
        if not case.policy.is_one_shot:
            with suppress(Refusal):  # its service may no longer be installed
                profile = trust.profile(case.service)
                reach = ReadScope.of(remote_of(profile), profile)
        if reach and not permission.beyond(reach):
            yield case


def _listed(settings: Settings, permission: Permission, call: ListCases) -> JsonObject:
    store = open_store(settings)
    end = call.offset + call.limit
    every = reversed(store.cases.listed(call.service))
    newest = list(islice(_allowed(settings, store, permission, every), end + 1))
    summaries = (summary(store, case) for case in newest[call.offset : end])
    page = [{key: each[key] for key in _LISTED} for each in summaries]

    dropped = ["services", "each case's other keys"]
    more = "Call `case` with an id. `fixwright cases` shows the services."
    if newest[end:]:
        dropped.append("older cases")
        more += f" For older cases, call `cases` with offset {end}."
    return fitted({"cases": page}, more, dropped)


def _shown(settings: Settings, permission: Permission, call: ShowCase) -> JsonObject:
    store = open_store(settings)
    alike = (case for case in store.cases.listed() if case.id.startswith(call.id))
    found = list(islice(_allowed(settings, store, permission, alike), 2))
    if not found:
        raise BadInput(f"There is no case {call.id}. `cases` lists them.")
    if found[1:]:
        raise BadInput(f"More than one case starts with {call.id}.")

    case = detail_of(settings, store, found[0], full=False)
    case["reports"] = list(map(_report, case["proofs"][Receipt.kind()]))
    if call.part is None:
        view = {key: value for key, value in case.items() if key not in _ONLY_AS_PARTS}
        return fitted(view, _how_to_read_on(case["id"], "PATH"), list(_ONLY_AS_PARTS))

    value = part_of(case, call.part, call.offset)
    piece = {"id": case["id"], "part": call.part, "offset": call.offset, "value": value}
    return fitted(piece, "Call again with a larger offset, or with a deeper part.", [])


def _report(receipt: JsonObject) -> JsonObject:
    """For reading only: its signature is not checked."""
    report: JsonObject = json.loads(base64.b64decode(receipt["payload"]))["predicate"]["report"]
    return report


def _exit_on_eof() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.killpg(os.getpid(), signal.SIGTERM)  # the server made this process a group's leader


def main() -> None:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if not (line := sys.stdin.buffer.readline()).endswith(b"\n"):
        return
    job = json.loads(line)
    threading.Thread(target=_exit_on_eof, daemon=True).start()
    try:
        _send(result=_result(CALLS[job["tool"]](**job["call"]), Terms(**job["terms"])))
    except Exception as error:
        _send(problem=reported_error(error).problem.plain())


if __name__ == "__main__":
    main()
