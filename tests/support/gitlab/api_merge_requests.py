"""Merge requests, with their reviewers, approvals, versions and pipelines."""

from functools import partial

from tests.support.gitlab import views
from tests.support.gitlab.access import DEVELOPER
from tests.support.gitlab.api_issues import FILTERS, filtered, item_of
from tests.support.gitlab.errors import Refused, json_answer
from tests.support.gitlab.routing import PAGING, route

MAX_TITLE, MAX_DESCRIPTION = 255, 1_048_576

_ONE = "~/merge_requests/#"
_FIELDS = {
    "title": str,
    "description": str,
    "labels": list,
    "add_labels": list,
    "remove_labels": list,
    "reviewer_ids": list,
    "remove_source_branch": bool,
    "squash": bool,
}


def _pull(call, number):
    return item_of(call, "merge_requests", number)


@route(
    "GET ~/merge_requests",
    takes={
        "state": ("opened", "closed", "locked", "merged", "all"),
        "source_branch": str,
        "target_branch": str,
        "source_project_id": int,
        **FILTERS,
    },
)
def merge_requests(call):
    """`source_branch` matches a fork's branch of that name too."""
    given = call.given
    found = [
        each
        for each in filtered(call, call.repo.requests.values())
        if given.get("source_branch") in (None, each.branch)
        and given.get("target_branch") in (None, each.base)
        and given.get("source_project_id") in (None, each.source.id)
    ]
    return call.page(found, partial(views.pull, call.repo))


@route(f"GET {_ONE}")
def merge_request(call, number):
    return views.whole_pull(call.repo, _pull(call, number))


@route(
    "POST ~/merge_requests",
    DEVELOPER,
    {"source_branch": str, "target_branch": str, **_FIELDS},
    requires=["source_branch", "target_branch", "title"],
)
def create(call):
    """There is no parameter for a draft: only the title makes one. Its diff is made later."""
    repo, given = call.repo, call.given
    branch, base = given["source_branch"], given["target_branch"]
    if branch == base:
        raise Refused(422, ["You can't use same project/branch for source and target"])
    for each in repo.requests.values():
        if (each.state, each.source, each.branch, each.base) == ("open", repo, branch, base):
            text = "Another open merge request already exists for this source branch"
            raise Refused(409, [f"{text}: !{each.number}"])
    absent = [x for x in ("source_branch", "target_branch") if given[x] not in repo.branches]
    _validate(given, {name: ["does not exist"] for name in absent})
    body = given.get("description", "")
    pull = repo.add_pull(repo, branch, base, title=given["title"], by=call.by, body=body)
    _apply(call, pull)
    return views.whole_pull(repo, pull) | {"diff_refs": None, "head_pipeline": None}


@route(f"PUT {_ONE}", DEVELOPER, {"state_event": ("close", "reopen"), **_FIELDS})
def update(call, number):
    repo, given, pull = call.repo, call.given, _pull(call, number)
    if not given:
        raise Refused(400, error="at least one parameter must be provided")
    _validate(given, {})
    repo.edit(pull, call.by, title=given.get("title"), body=given.get("description"))
    _apply(call, pull)
    if event := given.get("state_event"):
        repo.set_state(pull, "closed" if event == "close" else "open", call.by)
    return views.whole_pull(repo, pull)


def _validate(given, faults):
    if not given.get("title", "unchanged").strip():
        faults["title"] = ["can't be blank"]
    if len(given.get("title", "")) > MAX_TITLE:
        faults["title"] = [f"is too long (maximum is {MAX_TITLE} characters)"]
    if len(given.get("description", "").encode()) > MAX_DESCRIPTION:
        faults["description"] = ["is too long. The maximum size is 1 MiB."]
    if faults:
        raise Refused(400, faults)


def _apply(call, pull):
    """`labels` and `reviewer_ids` replace. A reviewer who cannot read it is silently dropped."""
    repo, given = call.repo, call.given
    labels = {*given.get("labels", pull.labels), *given.get("add_labels", ())}
    repo.set_labels(pull, labels - {*given.get("remove_labels", ())}, call.by)
    pull.squash = given.get("squash", pull.squash)
    pull.remove_source_branch = given.get("remove_source_branch", pull.remove_source_branch)
    if "reviewer_ids" in given:
        users = filter(None, (call.gitlab.access.user_with(int(x)) for x in given["reviewer_ids"]))
        names = [x.username for x in users if not repo.private or repo.role_of(x.username)]
        for name in names:
            if name not in pull.review_states:
                repo.system_note(pull, call.by, f"requested review from @{name}")
        pull.review_states = {name: pull.review_states.get(name, "unreviewed") for name in names}


@route(f"GET {_ONE}/reviewers", takes=PAGING)
def reviewers(call, number):
    pull = _pull(call, number)

    def view(name):
        facts = {"state": pull.review_states[name], "created_at": call.gitlab.time_of(pull.id)}
        return {"user": views.user(call.gitlab, name), **facts}

    return call.page(pull.reviewers, view)


@route(f"GET {_ONE}/approvals")
def approvals(call, number):
    """It does not say which commit was approved."""
    given = [
        {"user": views.user(call.gitlab, name), "approved_at": call.gitlab.time_of(at)}
        for name, at in _pull(call, number).approvals.items()
    ]
    own = {"user_has_approved": False, "user_can_approve": False}
    return {"approved": bool(given), "approved_by": given, **own}


@route(f"GET {_ONE}/versions", takes=PAGING)
def versions(call, number):
    call.require_token()
    pull = _pull(call, number)

    def view(version):
        return {
            "id": version.id,
            "head_commit_sha": version.head,
            "base_commit_sha": version.base_head,
            "start_commit_sha": version.base_head,
            "created_at": call.gitlab.time_of(version.id),
            "merge_request_id": pull.id,
            "state": "collected",
        }

    return call.page(views.shown_versions(pull)[::-1], view)


@route(f"GET {_ONE}/pipelines", takes=PAGING)
def pipelines(call, number):
    found = call.repo.pipelines.of_pull(_pull(call, number))
    return call.page(found, partial(views.pipeline, call.repo))


@route(f"POST {_ONE}/pipelines", DEVELOPER)
def start_pipeline(call, number):
    """Unlike a branch's, this one obeys `[skip ci]`, and is answered with 200."""
    if pipeline := call.repo.pipelines.on_pull(_pull(call, number), call.by):
        return json_answer(views.whole_pipeline(call.repo, pipeline))
    raise Refused(400, {"base": ["No stages / jobs for this pipeline."]})
