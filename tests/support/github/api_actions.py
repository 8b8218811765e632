"""Routes about the jobs of GitHub Actions, and the other host that holds their logs."""

import io
import re
import zipfile

from tests.support.github.messages import Answer, Refused
from tests.support.github.repo import ACTIONS_APP
from tests.support.github.routing import PAGING, route


def _job(call, job_id):
    for run in call.repo.check_runs:
        if run.id == int(job_id) and run.app_id == ACTIONS_APP and not run.summary:
            return run
    raise Refused(404, "Not Found")


@route("GET ~/actions/workflows", "actions=read", query=PAGING)
def workflows(call):
    return call.page("ReposOwnerRepoActionsWorkflowsGetResponse200", [], under="workflows")


def _run(call, run_id):
    for run in call.repo.workflow_runs:
        if run.id == int(run_id):
            return run
    raise Refused(404, "Not Found")


@route("GET ~/actions/runs", "actions=read", query=(*PAGING, "branch", "status"))
def runs(call):
    def view(run):
        return {
            "id": run.id,
            "name": f"A title of run {run.id}",
            "path": f".github/workflows/{run.name}",
            "event": run.event,
            "status": "completed",
            "head_sha": run.commit,
            "head_branch": run.branch,
            "conclusion": run.conclusion,
            "html_url": f"{call.repo.url}/actions/runs/{run.id}",
        }

    branch = call.request.query.get("branch")
    found = [run for run in reversed(call.repo.workflow_runs) if branch in (None, run.branch)]
    return call.page("ReposOwnerRepoActionsRunsGetResponse200", found, view, under="workflow_runs")


@route("GET ~/actions/runs/#/jobs", "actions=read", query=PAGING)
def jobs(call, run_id):
    own = _run(call, run_id).job
    found = [{"id": own.id, "name": own.name, "status": "completed", "conclusion": own.conclusion}]
    return call.page("ReposOwnerRepoActionsRunsRunIdJobsGetResponse200", found, under="jobs")


@route("GET ~/actions/runs/#/artifacts", "actions=read", query=PAGING)
def artifacts(call, run_id):
    """A run's one artifact has the run's id."""
    run = _run(call, run_id)
    found = [{"id": run.id, "name": "test-results", "size_in_bytes": 999}] if run.junit else []
    schema = "ReposOwnerRepoActionsRunsRunIdArtifactsGetResponse200"
    return call.page(schema, found, under="artifacts")


@route("GET ~/actions/artifacts/#/zip", "actions=read")
def artifact(call, run_id):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("reports/junit.xml", _run(call, run_id).junit)
    address = call.github.logs.address_for(f"artifact-{run_id}", data.getvalue())
    return Answer(status=302, headers={"Location": address})


@route("GET ~/actions/jobs/#", "actions=read")
def job(call, job_id):
    run = _job(call, job_id)
    ends = {"Set up job": "success", run.step: run.conclusion, "Upload": "skipped"}
    steps = [{"name": name, "status": "completed", "conclusion": end} for name, end in ends.items()]
    return call.one("Job", {"id": run.id, "name": run.name, "steps": steps})


@route("GET ~/actions/jobs/#/logs", "actions=read")
def log(call, job_id):
    run = _job(call, job_id)
    if run.log is None:
        raise Refused(410, "Gone")
    return Answer(status=302, headers={"Location": call.github.logs.address_of(run)})


class LogHost:
    """As Azure's blob storage: it takes no token, and only a range with both its ends."""

    def __init__(self, complaints):
        self.url = None
        self.ranges = True
        self.fault = None
        self.asked = []
        """The range of each request, or None."""
        self._complaints, self._logs = complaints, {}

    def address_of(self, run):
        return self.address_for(run.id, run.log.encode())

    def address_for(self, name, data):
        self._logs[f"/{name}"] = data
        return f"{self.url}/{name}?sig=signature"

    def answer(self, request):
        self.asked.append(request.headers.get("Range"))
        if "Authorization" in request.headers:
            self._complaints.append("a token was sent to the host of the logs")
            return Answer(status=403)
        if self.fault:
            return Answer(status=self.fault)
        data = self._logs[request.path]
        if self.ranges and (part := re.fullmatch(r"bytes=(\d+)-(\d+)", self.asked[-1] or "")):
            return Answer(data[int(part[1]) : int(part[2]) + 1], 206)
        return Answer(data)
