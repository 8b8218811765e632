"""The runs of GitHub Actions on a branch, and what a failed one's jobs and artifacts say."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from itertools import islice
from urllib.parse import urlencode

from fixwright.domain.errors import Parked, Refusal
from fixwright.domain.forge import CiFailure, CiRun, ReportedTest
from fixwright.domain.junit import cases_in
from fixwright.domain.redaction import redact
from fixwright.forges.github.checks import FAILED_RUN, download, job_report, location_of
from fixwright.forges.github.client import Client
from fixwright.forges.github.credentials import Api
from fixwright.forges.protocol import CiRuns

JOBS_READ = ARTIFACTS_READ = 5
ARTIFACT_BYTES = 10 * 1024 * 1024
REPORT_BYTES = 20 * 1024 * 1024

_OF_THE_BRANCH = "push", "schedule", "workflow_dispatch"
"""A pull request's run is listed under its head's name, which in a fork may be `main` too."""
_MAY_HOLD_A_REPORT = re.compile(r"(?i)junit|test|report|result")


class GitHubRuns(CiRuns):
    def __init__(self, api: Api) -> None:
        self._api = api

    def finished(self, branch: str) -> list[CiRun]:
        client = self._api.reader
        query = urlencode({"branch": branch, "status": "completed", "per_page": 100})
        listed = client.get(f"{client.path('actions/runs')}?{query}")["workflow_runs"]
        return [
            CiRun(
                id=run["id"],
                name=run["path"].partition("@")[0].rpartition("/")[2],  # `name` may be a title
                attempt=str(run.get("run_attempt", 1)),
                url=run["html_url"],
                commit=run["head_sha"],
                passed=run["conclusion"] == "success",
            )
            for run in sorted(listed, key=lambda run: -run["id"])
            if run["event"] in _OF_THE_BRANCH and run["conclusion"] in ("success", *FAILED_RUN)
        ]

    def failure_of(self, run: CiRun) -> CiFailure:
        client = self._api.reader
        jobs = client.each_if_allowed(client.path("actions/runs", run.id, "jobs"), "jobs")
        failed = islice((job for job in jobs if job["conclusion"] in FAILED_RUN), JOBS_READ)
        parts = (
            f"The job {job['name']} failed.\n{job_report(client, job['id'])}" for job in failed
        )
        tests = dict.fromkeys(test for each in _reports(client, run) for test in _failing_in(each))
        return CiFailure(log=redact("\n\n".join(parts)), tests=list(tests))


def _reports(client: Client, run: CiRun) -> Iterator[bytes]:
    listed = client.each_if_allowed(client.path("actions/runs", run.id, "artifacts"), "artifacts")
    likely = (
        each
        for each in listed
        if _MAY_HOLD_A_REPORT.search(each["name"])
        if not each["expired"] and each["size_in_bytes"] <= ARTIFACT_BYTES
    )
    for artifact in islice(likely, ARTIFACTS_READ):
        try:
            url = location_of(client, client.path("actions/artifacts", artifact["id"], "zip"))
            yield from _xml_in(download(client, url, ARTIFACT_BYTES))
        except Parked:
            raise
        except (Refusal, zipfile.BadZipFile, zlib.error, NotImplementedError):
            continue  # the suite is run instead


def _xml_in(data: bytes) -> Iterator[bytes]:
    left = REPORT_BYTES
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for member in archive.infolist():
            is_encrypted = member.flag_bits & 1
            if member.filename.endswith(".xml") and member.file_size <= left and not is_encrypted:
                left -= member.file_size
                yield archive.read(member)


def _failing_in(report: bytes) -> Iterator[ReportedTest]:
    for case, _ in cases_in(report) or ():
        if case.find("failure") is not None or case.find("error") is not None:
            yield ReportedTest(**{key: redact(case.get(key, "")) for key in ("name", "classname")})
