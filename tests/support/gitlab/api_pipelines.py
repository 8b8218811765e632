"""Pipelines, their jobs, traces and test reports, and commits with their statuses."""

from collections import Counter
from functools import partial
from xml.etree import ElementTree

from tests.support.github.messages import Answer
from tests.support.gitlab import views
from tests.support.gitlab.access import DEVELOPER
from tests.support.gitlab.errors import Refused, forbidden, not_found
from tests.support.gitlab.routing import PAGING, SORT, route

MAX_STATUS_TEXT = 255

_FINISHED = "success", "failed", "canceled"
_STATES = *_FINISHED, "created", "pending", "running", "skipped", "manual", "scheduled"
_SOURCES = "push", "web", "api", "schedule", "trigger", "external", "merge_request_event"
_OUTCOMES = {"failure": "failed", "error": "error", "skipped": "skipped"}
_JOB_FILTERS = {"scope": _STATES, "scope[]": _STATES, **PAGING}


def _pipeline(call, number):
    for each in call.repo.pipelines.all:
        if each.id == int(number):
            return each
    raise not_found()


@route(
    "GET ~/pipelines",
    takes={
        "ref": str,
        "sha": str,
        "status": _STATES,
        "source": (*_SOURCES, "parent_pipeline"),
        "scope": ("running", "pending", "finished"),
        "order_by": ("id", "updated_at"),
        "sort": SORT,
        **PAGING,
    },
)
def pipelines(call):
    """`ref` also finds the pipelines of the merge requests from a branch of that name."""
    given = call.given
    scope = {None: _STATES, "finished": _FINISHED}.get(given.get("scope"), [given.get("scope")])
    found = call.ordered(
        each
        for each in call.repo.pipelines.all
        if given.get("ref") in (None, each.ref, each.branch)
        and given.get("sha") in (None, each.commit)
        and given.get("status") in (None, each.state)
        and given.get("source") in (None, each.source)
        and each.state in scope
    )
    return call.page(found, lambda each: views.pipeline(call.repo, each) | {"name": each.name})


@route("GET ~/pipelines/#")
def pipeline(call, number):
    found = _pipeline(call, number)
    return views.whole_pipeline(call.repo, found) | {"name": found.name}


@route("POST ~/pipeline", DEVELOPER, {"ref": str}, requires=["ref"])
def start(call):
    repo, branch = call.repo, call.given["ref"]
    if branch not in repo.branches:
        raise Refused(400, {"base": ["Reference not found"]})
    if repo.role_of(call.by) < repo.role_to_push(branch):
        why = f"You do not have sufficient permission to run a pipeline on '{branch}'."
        raise Refused(400, {"base": [why]})
    if started := repo.pipelines.on_branch(branch, repo.branches[branch], call.by, source="api"):
        return views.whole_pipeline(repo, started)
    raise Refused(400, {"base": ["No stages / jobs for this pipeline."]})


@route("GET ~/pipelines/#/jobs", takes={"include_retried": bool, **_JOB_FILTERS})
def jobs(call, number):
    within, state = _pipeline(call, number), call.given.get("scope") or call.given.get("scope[]")
    found = call.ordered(
        each
        for each in within.jobs
        if state in (None, each.state) and (call.given.get("include_retried") or not each.retried)
    )
    return call.page(found, partial(views.job, call.repo, within))


@route("GET ~/pipelines/#/bridges", takes=_JOB_FILTERS)
def bridges(call, number):
    _pipeline(call, number)
    return call.page([])


@route("GET ~/jobs/#/trace")
def trace(call, number):
    every = (job for each in call.repo.pipelines.all for job in each.jobs)
    if not (job := next((each for each in every if each.id == int(number)), None)):
        raise not_found()
    if job.log is None:
        raise Refused(500, "500 Internal Server Error")
    return Answer(job.log.encode(), headers={"Content-Type": "text/plain"})


@route("GET ~/pipelines/#/test_report")
def report(call, number):
    """Each job's JUnit file is one suite, named for the job."""
    suites = [_suite(job) for job in _pipeline(call, number).jobs if job.junit and not job.retried]
    return _counts([case for each in suites for case in each["test_cases"]]) | {
        "test_suites": suites
    }


def _suite(job):
    try:
        cases, error = list(map(_case, ElementTree.fromstring(job.junit).iter("testcase"))), None
    except ElementTree.ParseError as fault:
        cases, error = [], f"JUnit XML parsing failed: {fault}"
    return {"name": job.name, "suite_error": error, "test_cases": cases, **_counts(cases)}


def _case(element):
    outcome = next((each for each in element if each.tag in _OUTCOMES), None)
    return {
        "status": "success" if outcome is None else _OUTCOMES[outcome.tag],
        "name": element.get("name"),
        "classname": element.get("classname"),
        "file": element.get("file"),
        "execution_time": float(element.get("time", 0)),
        "system_output": None if outcome is None else outcome.text,
        "stack_trace": None,
    }


def _counts(cases):
    counts = Counter(each["status"] for each in cases)
    totals = {"total_time": sum(x["execution_time"] for x in cases), "total_count": len(cases)}
    return totals | {f"{name}_count": counts[name] for name in ("success", *_OUTCOMES.values())}


def _commit(call, revision):
    if not (commit := call.repo.commit_of(revision)):
        raise not_found("Commit")
    return commit


@route("GET ~/repository/commits/*", takes={"stats": bool})
def one_commit(call, revision):
    commit = _commit(call, revision)
    parents = call.repo.git("log", "-1", "--format=%P", commit).split()
    return {"id": commit, "parent_ids": parents, "message": call.repo.message(commit)}


@route("GET ~/repository/commits/*/merge_requests", takes=PAGING)
def merge_requests_of(call, revision):
    repo, commit = call.repo, _commit(call, revision)
    found = [
        each
        for each in repo.requests.values()
        if commit in (each.merge_commit, each.squash_commit)
        or (
            repo.contains(each.head, commit)
            and not repo.contains(each.versions[-1].base_head, commit)
        )
    ]
    return call.page(found, partial(views.pull, repo))


@route(
    "GET ~/repository/commits/*/statuses",
    takes={
        "ref": str,
        "name": str,
        "pipeline_id": int,
        "all": bool,
        "order_by": ("id",),
        "sort": SORT,
        **PAGING,
    },
)
def statuses(call, revision):
    """The oldest comes first, and one that was redone is left out."""
    call.require_token()
    commit, given = _commit(call, revision), call.given
    found = [
        views.status(call.repo, within, each)
        for within in call.repo.pipelines.all
        for each in (*within.jobs, *within.statuses)
        if within.commit == commit and not within.is_dangling
        if given.get("all") or not each.retried
    ]
    for name in given.keys() & {"ref", "name", "pipeline_id"}:
        found = [each for each in found if each[name] == given[name]]
    return call.page(sorted(found, key=lambda x: x["id"], reverse=given.get("sort") == "desc"))


@route(
    "POST ~/statuses/*",
    DEVELOPER,
    {
        "state": ("pending", "running", *_FINISHED, "skipped"),
        "ref": str,
        "name": str,
        "context": str,
        "description": str,
        "target_url": str,
        "pipeline_id": int,
    },
    requires=["state"],
)
def post_status(call, revision):
    """It joins the commit's latest pipeline, or else makes an external one."""
    repo, given, commit = call.repo, call.given, _commit(call, revision)
    within = repo.pipelines.matching(commit, given.get("ref"), given.get("pipeline_id"))
    holders = (name for name, head in sorted(repo.branches.items()) if repo.contains(head, commit))
    if not (ref := given.get("ref") or (within and within.ref) or next(holders, None)):
        raise not_found("References for commit")
    if "pipeline_id" in given and not within:
        raise not_found("Pipeline for pipeline_id, sha and ref")
    if repo.role_of(call.by) < repo.role_to_push(ref):
        raise forbidden()
    details = {name: given[name] for name in ("description", "target_url") if name in given}
    if long := [name for name, text in details.items() if len(text) > MAX_STATUS_TEXT]:
        fault = f"is too long (maximum is {MAX_STATUS_TEXT} characters)"
        raise Refused(400, {name: [fault] for name in long})
    within = within or repo.pipelines.add("external", ref, ref, commit, call.by)
    context = given.get("name") or given.get("context") or "default"
    posted = repo.pipelines.post_status(within, context, given["state"], call.by, **details)
    return views.status(repo, within, posted)
