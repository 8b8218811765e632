"""Webhook deliveries, about what last happened. The secret comes as it is, in a header."""

import json
import uuid

from tests.support.gitlab import views
from tests.support.gitlab.records import DRAFT, Pull


def delivery(repo, event, subject, secret):
    """`event` is an `object_kind`, and after a dot the action if it is not "update"."""
    kind, _, action = event.partition(".")
    repo.follow_branches()
    facts = (
        subject if isinstance(subject, dict) else _FACTS[kind](repo, subject, action or "update")
    )
    shown = views.project(repo)
    project = {name: shown[name] for name in ("id", "name", "web_url", "path_with_namespace")}
    project |= {"git_http_url": shown["http_url_to_repo"], "default_branch": repo.default_branch}
    headers = {
        "Content-Type": "application/json",
        "X-Gitlab-Event": f"{kind.replace('_', ' ').title()} Hook",
        "X-Gitlab-Instance": repo.gitlab.web,
        "X-Gitlab-Token": secret,
        "X-Gitlab-Event-UUID": str(uuid.uuid4()),
        "X-Gitlab-Webhook-UUID": str(uuid.uuid4()),
        "Idempotency-Key": str(uuid.uuid4()),
    }
    return headers, json.dumps({"object_kind": kind, "project": project, **facts}).encode()


def _user(repo, name):
    """Not the API's shape. An address that is not public is withheld."""
    shown = views.user(repo.gitlab, name)
    kept = {field: shown[field] for field in ("id", "name", "username", "avatar_url")}
    return kept | {"email": "[REDACTED]"}


def _labels(repo, names):
    return [{"id": repo.known_labels[name], "title": name} for name in names]


def _attributes(repo, item):
    shown = {"id": item.id, "iid": item.number, "title": item.title, "description": item.body}
    shown |= {"state": views.state(item), "url": item.url, "labels": _labels(repo, item.labels)}
    if isinstance(item, Pull):
        shown |= {"source_branch": item.branch, "target_branch": item.base, "draft": item.draft}
        shown |= {"source_project_id": item.source.id, "target_project_id": repo.id}
        shown |= {"last_commit": {"id": item.head}, "merge_commit_sha": item.merge_commit}
    return shown


def _changed(repo, item, action, by, changes):
    return {
        "event_type": "merge_request" if isinstance(item, Pull) else "issue",
        "user": _user(repo, by),
        "object_attributes": _attributes(repo, item) | {"action": action},
        "labels": _labels(repo, item.labels),
        "changes": changes,
    }


def _issue(repo, number, action):
    issue = repo.issues[number]
    if not (issue.label_events and action == "update"):
        return _changed(repo, issue, action, issue.by, {})
    last = issue.label_events[-1]
    previous = _labels(repo, sorted({*issue.labels} ^ {last.label}))
    labels = {"previous": previous, "current": _labels(repo, issue.labels)}
    return _changed(repo, issue, action, last.by, {"labels": labels})


def _merge_request(repo, number, action):
    pull, changes = repo.requests[number], {}
    if action == "update" and pull.notes and pull.notes[-1].text.startswith("marked this"):
        title = DRAFT.sub("", pull.title) if pull.draft else f"Draft: {pull.title}"
        changes["draft"] = {"previous": not pull.draft, "current": pull.draft}
        changes["title"] = {"previous": title, "current": pull.title}
    return _changed(repo, pull, action, "maintainer", changes)


def _note(repo, number, action):
    item, note = repo.item(number), repo.comments(number)[-1]
    key, kind = ("merge_request", "MergeRequest") if isinstance(item, Pull) else ("issue", "Issue")
    attributes = {"id": note.id, "note": note.text, "noteable_type": kind, "system": False}
    return {
        "event_type": "note",
        "user": _user(repo, note.by),
        "object_attributes": attributes | {"action": "create", "type": note.kind},
        key: _attributes(repo, item),
    }


def _pipeline(repo, number, action):
    [one] = [each for each in repo.pipelines.all if each.id == number]
    attributes = {"id": one.id, "iid": one.number, "ref": one.branch, "tag": False}
    attributes |= {"sha": one.commit, "source": one.source, "status": one.state}
    builds = [{"id": x.id, "name": x.name, "status": x.state} for x in one.jobs if not x.retried]
    return {
        "object_attributes": attributes,
        "merge_request": _request_of(repo, one),
        "user": _user(repo, one.by),
        "builds": builds,
    }


def _request_of(repo, pipeline):
    """None for a branch's pipeline, even if a merge request is open from that branch."""
    if pipeline.source != "merge_request_event":
        return None
    shown = _attributes(repo, repo.requests[int(pipeline.ref.split("/")[2])])
    ends = "source_branch", "source_project_id", "target_branch", "target_project_id"
    return {name: shown[name] for name in ("id", "iid", "title", "state", "url", *ends)}


_FACTS = {"issue": _issue, "merge_request": _merge_request, "note": _note, "pipeline": _pipeline}
