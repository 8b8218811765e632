"""The checks that a branch requires, which of them a commit failed, and why.

A GitHub Actions check run does not say why it failed, so its job's steps and log are read too.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

import httpx

from fixwright.domain.errors import Parked, Refusal
from fixwright.domain.forge import ChangeRequest
from fixwright.domain.redaction import redact
from fixwright.domain.text import excerpt, one_line
from fixwright.forges.api import Json, Unanswered
from fixwright.forges.cache import LruCache
from fixwright.forges.conversation import request_text
from fixwright.forges.github.client import Client, Denied
from fixwright.forges.github.posting import STATUS_CONTEXT
from fixwright.forges.github.transport import TIMEOUT_S
from fixwright.forges.logs import useful_end
from fixwright.http_client import http_client

ANNOTATIONS = 30
BESIDE_LOG_LIMIT = 1_000
DOWNLOAD_BYTES = 1024 * 1024

FAILED_RUN = "failure", "timed_out"  # a cancelled, skipped or waiting run says nothing of the code
_FAILED_STATUS = "failure", "error"
_ANY_APP = None, -1
_ACTIONS = "github-actions"  # its id differs on each Enterprise Server
_ERROR = "##[error]"

_job_reports: LruCache[str] = LruCache(500)


def rules_for(client: Client, branch: str) -> list[Json]:
    """The rulesets' active rules. The branch need not exist."""
    return list(client.each_if_allowed(client.path("rules/branches", branch)))


def required_checks(client: Client, branch: str) -> dict[str, int | None]:
    """Each name, with the App that must report it if the owner chose one."""
    # The branch itself shows this much to anyone; its protection's own route is for admins.
    shown = client.find(client.path("branches", branch), absent=(403, 404)) or {}
    classic = (shown.get("protection") or {}).get("required_status_checks") or {}
    required: dict[str, int | None] = {}
    if classic.get("enforcement_level") != "off":
        required |= dict.fromkeys(classic.get("contexts", []))
        required |= {one["context"]: one.get("app_id") for one in classic.get("checks", [])}
    for rule in rules_for(client, branch):
        if rule["type"] == "required_status_checks":
            listed = rule.get("parameters", {}).get("required_status_checks", [])
            required |= {one["context"]: one.get("integration_id") for one in listed}
    return required


def failed_checks(client: Client, base_branch: str, commit: str) -> ChangeRequest | None:
    required = required_checks(client, base_branch)
    required.pop(STATUS_CONTEXT, None)
    if not required:
        return None

    statuses = client.each_if_allowed(client.path("commits", commit, "status"), "statuses")
    failures = {
        status["context"]: status["description"] or ""
        for status in statuses
        if status["context"] in required and status["state"] in _FAILED_STATUS
    }
    for name, run in _latest_runs(client, commit, required).items():
        if run["conclusion"] in FAILED_RUN:
            failures[name] = _output_of(client, run)
    if not failures:
        return None

    parts = [f"The required check {name} failed.\n{failures[name]}" for name in sorted(failures)]
    return ChangeRequest(key=f"checks:{commit}", by="CI", text=request_text(parts))


def _latest_runs(client: Client, commit: str, required: dict[str, int | None]) -> dict[str, Json]:
    runs = client.each_if_allowed(client.path("commits", commit, "check-runs"), "check_runs")
    return {
        run["name"]: run
        for run in sorted(runs, key=lambda run: run["id"])
        if run["name"] in required
        and required[run["name"]] in (*_ANY_APP, (run["app"] or {}).get("id"))
    }


def _output_of(client: Client, run: Json) -> str:
    output = run["output"]
    lines = [output["title"], output["summary"]]
    if output["annotations_count"]:
        notes = client.each_if_allowed(client.path("check-runs", run["id"], "annotations"))
        lines += [
            f"{note['path']}:{note['start_line']}: {note['message']}"
            for note in islice(notes, ANNOTATIONS)
        ]
    if (more := output["annotations_count"] - ANNOTATIONS) > 0:
        lines.append(f"[... {more:,} more annotations omitted ...]")
    text = "\n".join(filter(None, lines))
    if output["summary"] or (run["app"] or {}).get("slug") != _ACTIONS:
        return text
    notes_text = excerpt(redact(text), BESIDE_LOG_LIMIT)
    return f"{notes_text}\n{job_report(client, run['id'])}".strip()


def job_report(client: Client, job: int) -> str:
    """A job has its check run's id. Once it has ended nothing changes, so it is read once."""
    path = client.path("actions/jobs", job)
    key = client.credential.account, path
    if known := _job_reports.get(key):
        return known
    lines = []
    try:
        steps = client.read_optional(path).data.get("steps") or []
        failed = [step["name"] for step in steps if step["conclusion"] in FAILED_RUN]
        if failed:
            lines.append(f"Failed step: {one_line(redact(', '.join(failed)))}")
        url = location_of(client, f"{path}/logs")
        end = useful_end(client.retry(lambda: _download_end(url)), _ERROR)
    except Parked:
        raise
    except Refusal as refusal:
        return "\n".join([*lines, f"The job's log could not be read. {refusal}"])
    lines.append(f"The end of the job's log:\n{end}" if end else "The job's log is empty.")
    report = "\n".join(lines)
    _job_reports.put(key, report)
    return report


def location_of(client: Client, path: str) -> str:
    try:
        reply = client.read_optional(path)
    except Denied as denied:
        if denied.status != 302:
            raise
        reply = denied.reply
    url = reply.headers.get("location", "")
    if not url.startswith(("https://", f"{client.address.api.partition(':')[0]}://")):
        raise Refusal("forge_refused", "GitHub gave no secure address for it.")
    return url


def download(client: Client, url: str, limit: int) -> bytes:
    """From an address that `location_of` gave."""

    def attempt() -> bytes:
        with _signed_host() as http, http.stream("GET", url) as response:
            return _body_of(response, 200, limit)

    return client.retry(attempt)


@contextmanager
def _signed_host() -> Iterator[httpx.Client]:
    """Its address is signed, so it gets no token and no message repeats it."""
    try:
        with http_client(TIMEOUT_S, headers={"Accept-Encoding": "identity"}) as http:
            yield http
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        raise Unanswered(f"The log's host gave {type(error).__name__}.") from None


def _download_end(url: str) -> str:
    with _signed_host() as http:
        with http.stream("GET", url) as response:
            size = int(response.headers.get("content-length", 0))
            if size <= DOWNLOAD_BYTES or response.status_code != 200:
                return _body_of(response, 200).decode(errors="replace")
        # Azure, which holds github.com's logs, takes no range that counts from the end.
        wanted = {"Range": f"bytes={size - DOWNLOAD_BYTES}-{size - 1}"}
        with http.stream("GET", url, headers=wanted) as response:
            return _body_of(response, 206).decode(errors="replace").partition("\n")[2]


def _body_of(response: httpx.Response, expected: int, limit: int = DOWNLOAD_BYTES) -> bytes:
    said = f"The log's host answered {response.status_code}, not {expected}."
    if response.status_code >= 500:
        raise Unanswered(said)
    if response.status_code != expected:
        raise Refusal("forge_refused", said)
    if response.headers.get("content-encoding", "identity") != "identity":
        raise Refusal("forge_refused", "It came compressed, so its size is unknown.")
    data, deadline = bytearray(), time.monotonic() + TIMEOUT_S
    for chunk in response.iter_raw():
        data += chunk
        if len(data) > limit or time.monotonic() > deadline:
            raise Refusal("forge_refused", "It is too long, or comes too slowly.")
    return bytes(data)
