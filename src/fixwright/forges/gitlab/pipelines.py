"""Pipelines: which of them failed and why, and our status among their jobs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from fixwright.domain.errors import Parked, Refusal
from fixwright.domain.forge import ChangeRequest, CiFailure, CiRun, ReportedTest
from fixwright.domain.redaction import redact
from fixwright.domain.text import one_line
from fixwright.forges.api import Denied, Json
from fixwright.forges.cache import LruCache
from fixwright.forges.conversation import request_text
from fixwright.forges.gitlab.client import PAGE, Client
from fixwright.forges.logs import useful_end
from fixwright.forges.protocol import STATUS_NAME, CiRuns, Status

JOBS_READ = 5
CHILDREN_READ = 10
LOG_BYTES = 1024 * 1024

_EXTERNAL = "external"
"""The source of a pipeline that has only commit statuses."""
_OTHER_SOURCES = _EXTERNAL, "merge_request_event", "external_pull_request_event"
_APART = {
    *("parent_pipeline", "webide", "duo_workflow", "container_registry_push"),
    *("ondemand_dast_scan", "ondemand_dast_validation", "security_orchestration_policy"),
    *("pipeline_execution_policy_schedule", "dependency_management_security_update"),
}
"""Such a pipeline is no part of its commit's status, and takes no status of ours."""
_USUAL_SOURCES = "push", "web"
_MAY_HAVE_NO_JOBS = "skipped", "failed", "canceled"
_NOT_THE_CODE = {
    *("runner_system_failure", "runner_unsupported", "no_matching_runner", "scheduler_failure"),
    *("stuck_or_timeout_failure", "api_failure", "data_integrity_failure", "ci_quota_exceeded"),
}
_ERROR = "ERROR: Job failed"
_AFTER_THE_SCRIPT = re.compile(rf"section_end:\d+:step_script.*?(?={_ERROR}|\Z)", re.DOTALL)
_SECTION = re.compile(r"section_(start|end):\d+:\S+\r")
_LINE_HEADER = re.compile(r"^\d{4}-\d\d-\d\dT[\d:.]+Z [0-9a-f]{2}[OE][ +]", re.MULTILINE)

_logs: LruCache[str] = LruCache(500)


@dataclass(frozen=True)
class _Job:
    id: int
    name: str
    reason: str
    has_log: bool


@dataclass
class _Failed:
    """What failed in a pipeline and in its children."""

    pipelines: list[int]
    jobs: list[_Job] = field(default_factory=list)
    ids: set[int] = field(default_factory=set)
    """Of those jobs, and of the ones that only started a child."""


class GitLabPipelines(CiRuns):
    def __init__(self, client: Client) -> None:
        self._client = client

    def finished(self, branch: str) -> list[CiRun]:
        """A schedule or a trigger often runs other jobs than a push does, so each has its name."""
        runs: list[CiRun] = []
        for each in islice(self._pipelines(ref=branch), PAGE):
            name = "pipeline" if each["source"] in _USUAL_SOURCES else each["source"]
            if name in _OTHER_SOURCES:
                continue
            status = each["status"]
            if status == "manual" and all(run.name != name for run in runs):
                # It waits for a person, as to deploy, and may never get any further.
                status = "failed" if self._failed_jobs(each["id"]).ids else "success"
            if status in ("success", "failed"):
                where = {"id": each["id"], "url": each["web_url"], "commit": each["sha"]}
                passed = status == "success"
                runs.append(CiRun(name=name, passed=passed, attempt=each["updated_at"], **where))
        return runs

    def failure_of(self, run: CiRun) -> CiFailure:
        try:
            failed = self._failed_jobs(run.id)
        except Denied as denied:
            return CiFailure(log=f"The pipeline's jobs could not be read. {denied}")
        tests = dict.fromkeys(test for one in failed.pipelines for test in self._failed_tests(one))
        return CiFailure(
            log=request_text(self._reports(failed.jobs)),
            tests=[ReportedTest(name=name, classname=of) for name, of in tests],
        )

    def failed_checks(self, commit: str) -> ChangeRequest | None:
        """Every job that may not fail is required. A runner's own fault asks for no change."""
        latest: dict[tuple[str, bool], Json] = {}
        for each in (*self._pipelines(sha=commit), *self._of_merged_results(commit)):
            latest.setdefault((each["ref"], each["source"] == _EXTERNAL), each)

        parts = []
        for pipeline in (each for each in latest.values() if each["status"] == "failed"):
            failed = self._failed_jobs(pipeline["id"])
            of_the_code = [job for job in failed.jobs if job.reason not in _NOT_THE_CODE]
            parts += self._reports(of_the_code) + self._failed_statuses(pipeline, failed.ids)
        if not parts:
            return None
        return ChangeRequest(key=f"checks:{commit}", by="CI", text=request_text(parts))

    def ensure_status(self, commit: str, state: Status, description: str) -> None:
        client, description = self._client, one_line(redact(description), 255)

        def attempt() -> None:
            path = client.path("repository/commits", commit, "statuses")
            for ours in client.each(path, name=STATUS_NAME):
                if ours["status"] == state == "pending":  # GitLab will not reword it
                    return
                if ours["status"] in (state, "skipped") and ours["description"] == description:
                    return
            if placed := self._placed(commit, state):
                wanted = {"name": STATUS_NAME, "description": description}
                client.write("POST", client.path("statuses", commit), wanted | placed)

        client.retry(attempt)

    def _placed(self, commit: str, state: Status) -> Json | None:
        """A status is a job of a pipeline. Ours must not pass one alone, or stall the owner's."""
        project = self._client.project
        real = (each for each in self._pipelines(sha=commit) if each["source"] != _EXTERNAL)
        if pipeline := next(real, None):
            joined = {"pipeline_id": pipeline["id"]}
            if state == "pending" and pipeline["status"] == "skipped":
                return joined | {"state": state}
            if pipeline["status"] in _MAY_HAVE_NO_JOBS:
                return None
            return joined | {"state": "skipped" if state == "pending" else state}
        if self._of_merged_results(commit):  # a new pipeline would take its place
            return None
        if not project.get("only_allow_merge_if_pipeline_succeeds"):
            return {"state": state}
        return None if project.get("allow_merge_on_skipped_pipeline") else {"state": "skipped"}

    def _pipelines(self, **query: str) -> Iterator[Json]:
        path = self._client.path("pipelines")
        listed = self._client.each_if_allowed(path, order_by="id", sort="desc", **query)
        return (each for each in listed if each["source"] not in _APART)

    def _of_merged_results(self, commit: str) -> list[Json]:
        """Such a pipeline is for a trial merge of the commit, and is not listed under it."""
        client, found = self._client, []
        if not client.project.get("merge_pipelines_enabled"):
            return []
        for listed in client.each(client.path("repository/commits", commit, "merge_requests")):
            pipeline = client.get(client.path("merge_requests", listed["iid"])).get("head_pipeline")
            if pipeline and pipeline["sha"] != commit and pipeline["ref"].endswith("/merge"):
                merge = client.find(client.path("repository/commits", pipeline["sha"]))
                if merge and commit in merge["parent_ids"][1:]:
                    found.append(pipeline)
        return found

    def _failed_jobs(self, pipeline: int) -> _Failed:
        client, failed = self._client, _Failed([pipeline])
        for each in failed.pipelines:  # which grows as children are found
            for kind in ("jobs", "bridges"):
                listed = client.each(client.path("pipelines", each, kind), **{"scope[]": "failed"})
                for job in (job for job in listed if not job["allow_failure"]):
                    failed.ids.add(job["id"])
                    child = job.get("downstream_pipeline") or {}
                    is_here = child and child.get("project_id") == client.project["id"]
                    if is_here and len(failed.pipelines) <= CHILDREN_READ:
                        failed.pipelines.append(child["id"])
                    else:
                        reason = job.get("failure_reason") or "no reason given"
                        failed.jobs.append(_Job(job["id"], job["name"], reason, kind == "jobs"))
        return failed

    def _failed_statuses(self, pipeline: Json, jobs: set[int]) -> list[str]:
        """What other CI has reported. It is listed among GitLab's own jobs, and has no log."""
        path = self._client.path("repository/commits", pipeline["sha"], "statuses")
        return [
            f"The check {each['name']} failed.\n{each['description'] or ''}"
            for each in self._client.each(path)
            if (each["status"], each.get("pipeline_id")) == ("failed", pipeline["id"])
            and not (each["id"] in jobs or each["allow_failure"] or each["name"] == STATUS_NAME)
        ]

    def _reports(self, jobs: list[_Job]) -> list[str]:
        return [
            f"The job {job.name} failed ({job.reason})."
            + (f"\n{self._log_of(job.id)}" if job.has_log and place < JOBS_READ else "")
            for place, job in enumerate(jobs)
        ]

    def _log_of(self, job: int) -> str:
        """Once a job has ended nothing changes, so it is read once."""
        client = self._client
        key = client.address.url, job
        if known := _logs.get(key):
            return known
        try:
            log = client.end_of(client.path("jobs", job, "trace"), LOG_BYTES)
        except Parked:
            raise
        except Refusal as refusal:
            return f"The job's log could not be read. {refusal}"
        log = _AFTER_THE_SCRIPT.sub("", _LINE_HEADER.sub("", log))
        end = useful_end(_SECTION.sub("", log), _ERROR)
        report = f"The end of the job's log:\n{end}" if end else "The job's log is empty."
        _logs.put(key, report)
        return report

    def _failed_tests(self, pipeline: int) -> list[tuple[str, str]]:
        try:
            report = self._client.get(self._client.path("pipelines", pipeline, "test_report"))
        except Parked:
            raise
        except Refusal:  # a large one times out
            return []
        return [
            (redact(test["name"]), redact(test["classname"] or ""))
            for suite in report["test_suites"]
            for test in suite["test_cases"]
            if test["status"] in ("failed", "error") and test["name"]
        ]
