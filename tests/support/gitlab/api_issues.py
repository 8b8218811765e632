"""Issues, and what merge requests share with them: notes, discussions and label events."""

from functools import partial

from tests.support.github.messages import Answer
from tests.support.gitlab import views
from tests.support.gitlab.access import GUEST, REPORTER
from tests.support.gitlab.errors import Refused, forbidden, json_answer, not_found
from tests.support.gitlab.records import Pull
from tests.support.gitlab.routing import PAGING, SORT, route

MAX_NOTE = 1_000_000
LISTING = {"order_by": ("created_at", "updated_at"), "sort": SORT, **PAGING}
FILTERS = {"labels": list, "author_id": int, "author_username": str, "updated_after": str}
FILTERS |= {"scope": ("all", "created_by_me"), **LISTING}

_ITEM = "~/(issues|merge_requests)/#"


def _is_visible(call, item):
    if not item.confidential:
        return True
    return bool(call.token) and (call.by == item.by or call.repo.role_of(call.by) >= REPORTER)


def item_of(call, kind, number):
    item = (call.repo.issues if kind == "issues" else call.repo.requests).get(int(number))
    if item is None or not _is_visible(call, item):
        raise not_found()
    return item


def filtered(call, items):
    given = call.given
    author = call.by if given.get("scope") == "created_by_me" else given.get("author_username")
    return call.ordered(
        each
        for each in items
        if _is_visible(call, each)
        and given.get("state", "all") in ("all", views.state(each))
        and set(given.get("labels", ())) <= set(each.labels)
        and author in (None, each.by)
        and given.get("author_id") in (None, call.gitlab.access.user(each.by).id)
        and call.gitlab.time_of(each.updated) >= given.get("updated_after", "")
    )


@route(
    "GET ~/issues",
    GUEST,
    {
        "state": ("opened", "closed", "all"),
        "confidential": bool,
        "issue_type": ("issue", "incident", "test_case", "task"),
        **FILTERS,
    },
)
def issues(call):
    found = filtered(call, call.repo.issues.values())
    found = [each for each in found if call.given.get("confidential") in (None, each.confidential)]
    is_wanted = call.given.get("issue_type", "issue") == "issue"
    return call.page(found if is_wanted else [], partial(views.issue, call.repo))


@route("GET ~/issues/#", GUEST)
def issue(call, number):
    return views.issue(call.repo, item_of(call, "issues", number))


def _discussed(call, kind, number):
    call.require_token()
    return item_of(call, kind, number)


@route(f"GET {_ITEM}/resource_label_events", GUEST, PAGING)
def label_events(call, kind, number):
    item = _discussed(call, kind, number)

    def view(event):
        return {
            "id": event.id,
            "user": views.user(call.gitlab, event.by),
            "created_at": call.gitlab.time_of(event.id),
            "resource_type": "MergeRequest" if isinstance(item, Pull) else "Issue",
            "resource_id": item.id,
            "label": views.label(call.repo, event.label),
            "action": event.action,
        }

    return call.page(item.label_events, view)


@route(
    f"GET {_ITEM}/notes",
    GUEST,
    {"activity_filter": ("all_notes", "only_comments", "only_activity"), **LISTING},
)
def notes(call, kind, number):
    item = _discussed(call, kind, number)
    unwanted = {"only_comments": True, "only_activity": False}.get(
        call.given.get("activity_filter")
    )
    found = call.ordered(each for each in item.notes if each.system is not unwanted)
    return call.page(found, partial(views.note, call.repo, item))


def _text(call):
    text = call.given["body"]
    if not text.strip():
        raise Refused(400, '400 Bad request - Note {:note=>["can\'t be blank"]}')
    if len(text) > MAX_NOTE:
        fault = f"is too long (maximum is {MAX_NOTE} characters)"
        raise Refused(400, f'400 Bad request - Note {{:note=>["{fault}"]}}')
    return text


@route(f"POST {_ITEM}/notes", GUEST, {"body": str}, requires=["body"])
def add_note(call, kind, number):
    item = item_of(call, kind, number)
    if note := call.repo.add_note(item, _text(call), call.by):
        return views.note(call.repo, item, note)
    return json_answer({"commands_changes": {}, "summary": ["Commands applied"]}, 202)


def _note_of(item, number):
    for each in item.notes:
        if each.id == int(number):
            return each
    raise not_found()


def _own_note(call, item, number):
    found = _note_of(item, number)
    if found.system or found.by != call.by:
        raise forbidden()
    return found


@route(f"GET {_ITEM}/notes/#", GUEST)
def note(call, kind, number, note_id):
    item = _discussed(call, kind, number)
    return views.note(call.repo, item, _note_of(item, note_id))


@route(f"PUT {_ITEM}/notes/#", GUEST, {"body": str}, requires=["body"])
def edit_note(call, kind, number, note_id):
    item = item_of(call, kind, number)
    found = _own_note(call, item, note_id)
    call.repo.edit_note(item, found, _text(call), call.by)
    return views.note(call.repo, item, found)


@route(f"DELETE {_ITEM}/notes/#", GUEST)
def delete_note(call, kind, number, note_id):
    item = item_of(call, kind, number)
    item.notes.remove(_own_note(call, item, note_id))
    return Answer(status=204)


@route(f"GET {_ITEM}/discussions", GUEST, PAGING)
def discussions(call, kind, number):
    item = _discussed(call, kind, number)
    firsts = [each for each in item.notes if each.thread == each.id]
    return call.page(firsts, partial(views.discussion, call.repo, item))
