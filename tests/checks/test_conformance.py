import pytest

from fixwright.checks.checker import Checker
from tests.support.notes import ALL, ONE, OPENAPI, answering, exchange

GOOD, BAD = {"id": 1, "text": "a"}, {"id": 1, "text": None}


def checked(*answers, line="GET /notes/1", revision=lambda number: "r1"):
    checker = Checker([], OPENAPI)
    for number, answer in enumerate(answers):
        checker.add(exchange(number, number, line, None, answer, revision=revision(number)))
    return list(checker.flags(0)), checker.out_of_date, checker.conformance.undecided


def one(*notes):
    return [{"note": each} for each in notes]


def test_an_answer_that_breaks_its_schema_is_flagged_once_others_agree():
    assert checked(*one(BAD, *[GOOD] * 4)) == ([], {}, 1)

    [flag], out_of_date, undecided = checked(*one(BAD, *[GOOD] * 5))

    assert (flag.operation, flag.rule) == (ONE, "OpenAPI note.text: type")
    assert (str(flag), out_of_date, undecided) == ("result.body.note.text must be a string", {}, 0)


@pytest.mark.parametrize("agreeing", [0, 1])
def test_where_nearly_all_disagree_the_file_is_out_of_date(agreeing):
    flags, out_of_date, _ = checked(*one(*[*[GOOD] * agreeing, *[BAD] * 19] * 10))

    assert (flags, out_of_date) == (
        [],
        {ONE: "nearly every answer disagrees, as at note.text: type"},
    )


def test_empty_lists_do_not_vouch_for_their_items_nor_for_another_place():
    rare = {"id": "1", "text": None}
    lists = [{"notes": []}] * 50 + [{"notes": [BAD]}, {"notes": [rare]}] + [{"notes": [BAD]}] * 30

    flags, out_of_date, _ = checked(*lists, line="GET /notes")

    assert (flags, [*out_of_date]) == ([], [ALL])


@pytest.mark.parametrize(
    "shape", [lambda n, v: {f"k{n}": {"n": v}}, lambda n, v: {f"{n}": [{"n": v}]}]
)
def test_a_rare_fault_under_keys_that_are_data_is_a_violation(shape):
    item = {"properties": {"n": {"type": "integer"}}}
    answers = answering(by={"additionalProperties": {**item, "items": item}})
    checker = Checker([], {**OPENAPI, "paths": {"/sums": {"get": answers}}})
    for n in range(500):
        checker.add(exchange(n, n, "GET /sums", None, {"by": shape(n, 1 if n % 20 else "1")}))

    assert (len([*checker.flags(0)]), checker.out_of_date) == (25, {})


def test_a_revision_that_agrees_again_ends_the_remark():
    assert checked(*one(*[BAD] * 30, *[GOOD] * 30), revision=lambda n: f"r{n // 30}") == ([], {}, 0)


def test_each_revision_is_judged_by_its_own_answers():
    answers = one(*[GOOD] * 200, *[BAD] * 30)

    assert checked(*answers, revision=lambda number: f"r{number // 200}")[0] == []
    assert len(checked(*answers)[0]) == 30


def test_a_refused_request_is_no_violation():
    checker = Checker([], OPENAPI)

    assert not checker.add(exchange(1, 0, "GET /notes/1", None, {"note": "none"}, 404))
