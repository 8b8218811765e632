"""Finding a case by what its row or its page shows.

A row's text is short, and is matched anywhere in `cases.words`. A page's is long, so it is kept as
whole terms. Both come from what is shown, in which private values are stand-ins.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from sqlalchemy import ColumnElement, Connection, and_, or_, select

from fixwright.domain.case import Case, Ending
from fixwright.domain.proofs import Envelope
from fixwright.domain.record import JsonObject
from fixwright.store.database import Queries
from fixwright.store.tables import cases, terms

TERMS_OF_A_RECORD = 500
LONGEST_TERM = 100

_TERM = re.compile(r"#?\w+(?:[-.]\w+)*")


def _some(body: JsonObject, *names: str) -> list[Any]:
    return [body.get(name) for name in names]


def _claims(body: JsonObject) -> Any:
    return Envelope(**body).unverified_predicate()


SHOWN: dict[str, Callable[[JsonObject], Any]] = {
    "complaint": lambda body: _some(body, "report", "tests"),
    "shown": lambda body: [
        _some(each, "id", "operation", "revision", "request", "result")
        for each in body["observations"]
        if each["suspect"]
    ],
    "crash": lambda body: _some(body["crash"], "type", "message", "site", "frames"),
    "account": lambda body: body,
    "receipt": lambda body: _some(
        _claims(body)["report"], "source_files", "test_files", "fail_to_pass", "reasons", "cautions"
    ),
    "review": lambda body: _some(_claims(body), "summary", "also_changes", "still_wrong"),
    "incident": lambda body: [_some(each, "labels", "annotations") for each in body["alerts"]],
    "finding": lambda body: body,
    "action": lambda body: _some(body, "capability", "preview", "brief"),
}
"""By kind of record, the part of it that a case's page shows."""


def shown_of_record(kind: str, body: Any) -> Any:
    with suppress(ValueError, LookupError, TypeError, AttributeError):  # it may be damaged
        return SHOWN[kind](body)
    return None


def shown_of_case(case: Case, ending: Ending | None) -> list[str]:
    request = ending.pull_request if ending else None
    published = [f"#{request.number}", request.branch] if request else []
    return [case.policy.origin, case.subject, *published]


def term_rows(case_id: str, shown: Any) -> list[JsonObject]:
    """`pricing.py` is found by `pricing` too."""
    wholes = (term for text in _texts(shown) for term in _TERM.findall(text.casefold()))
    found = dict.fromkeys(
        term
        for whole in islice(wholes, 20 * TERMS_OF_A_RECORD)
        for term in (whole, *re.findall(r"[^\W_]{3,}", whole))
        if len(term) <= LONGEST_TERM
    )
    return [{"term": term, "case_id": case_id} for term in islice(found, TERMS_OF_A_RECORD)]


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


class Terms(Queries):
    def add_within(self, connection: Connection, case_id: str, shown: Any) -> None:
        rows = sorted(term_rows(case_id, shown), key=str)  # in one order, so no deadlock
        self._database.insert_all_new(connection, terms, rows)


def shows(word: str) -> ColumnElement[bool]:
    """The cases whose row or page has that word, which is in lower case."""
    whole = f"{word} " if re.fullmatch(r"#\d+", word) else word  # or #1 would find #12
    in_row = cases.c.words.contains(whole, autoescape=True)
    in_page = [
        cases.c.id.in_(select(terms.c.case_id).where(terms.c.term == term))
        for term in _TERM.findall(word)
    ]
    return or_(and_(*in_page), in_row) if in_page else in_row
