"""Wrong answers that no rule sees, from a feed to a draft."""

import json

import pytest
import yaml

from fixwright.domain.record import compact
from fixwright.settings.modes import Daemon
from fixwright_agents.coordinator import checking
from tests.support.garage import ACCOUNT, APPROVES, PROPOSE, PUBLISH, REVIEW, stage_and_verify
from tests.support.loopback import eventually
from tests.support.notes import ALL, CHECKS, ONE, OPENAPI, WORDS, Notes, exchange
from tests.support.provider import concludes, plans, step

SECRET = "Marisol Quintanilla's diagnosis"
SAME = """
checks:
  - name: stars-agree
    expect: same
    shown: {"GET /notes/{id}": result.body.note, GET /notes: result.body.notes.*}
    id: id
    fields: [%s]
"""


def serve(garage, traffic, **profile):
    """The repairs are scripted, so the garage's code and its defect will do."""
    names = "notes note text done made stars starred star id"
    garage.serving = garage.commit({"api.json": json.dumps(OPENAPI), "CONTRACT.md": names})
    garage.observations[:] = [each.plain() | {"revision": garage.serving} for each in traffic]
    garage.write_profile(rules=[], **profile)


def checks(*names):
    return [each.plain() for each in CHECKS if each.name in names]


def script_a_repair(provider, propose=PROPOSE):
    provider.script("coordinator", plans(propose, REVIEW, PUBLISH))
    provider.script("repair", stage_and_verify())
    provider.script("review", APPROVES)
    provider.script("synthesis", ACCOUNT)


def deleted_and_listed(count, first=1):
    for n in range(first, first + count):
        note = {"id": n, "text": f"{SECRET} {n}"}
        yield exchange(
            f"{n}a",
            20 * n,
            "POST /notes",
            {"text": note["text"]},
            {"note": note},
            201,
            caller="f00dcafe",
        )
        yield exchange(
            f"{n}b", 20 * n + 1, f"DELETE /notes/{n}", None, None, 204, caller="f00dcafe"
        )
        yield exchange(f"{n}c", 20 * n + 9, "GET /notes", None, {"notes": [note]})


@pytest.mark.guarantee
def test_a_deleted_item_that_is_listed_ends_in_a_draft_with_nothing_private(garage, provider):
    serve(garage, deleted_and_listed(3), checks=checks("gone"), limits={"compare_s": 0})
    script_a_repair(provider)

    case = garage.run(provider)

    body, told = case["pull_request"]["body"], compact(provider.requests)
    assert (case["operation"], case["rules"], case["observations"]) == (ALL, ["gone"], 3)
    for text in (body, provider.told("repair"), provider.told("review")):
        assert "#1 caller1 +0.0s DELETE /notes/1 -> 204\n#2 caller2 +8.0s GET /notes -> 200" in text
        assert "must be gone, since DELETE /notes/{id} removed it" in text
    assert not any(word in body + told for word in ("Marisol", "Quintanilla", "f00dcafe"))


@pytest.mark.slow
def test_a_flag_in_a_release_that_has_the_fix_is_a_recurrence(garage, provider):
    quick = {"publication": {"poll_s": 0.3}, "limits": {"compare_s": 0}}
    serve(
        garage, deleted_and_listed(3), checks=checks("gone"), budget={"cases_per_hour": 1}, **quick
    )
    script_a_repair(provider)

    with garage.maintained(provider, mode=Daemon()):
        garage.ended()
        garage.git("merge", "--quiet", "--ff-only", *garage.branches)
        eventually(lambda: garage.cases()[0]["outcome"] == "merged")
        release = {"revision": garage.git("rev-parse", "main")}
        garage.observations += [each.plain() | release for each in deleted_and_listed(1, first=4)]
        eventually(lambda: garage.cases()[0]["outcome"] == "recurred")

    assert "not seen since" not in garage.cases()[0]["reason"]


def test_what_was_held_at_a_restart_is_still_flagged(garage, monkeypatch):
    serve(garage, deleted_and_listed(3), checks=checks("gone"))
    with monkeypatch.context() as patched:
        patched.setattr(checking, "POLLS", 1_000)
        with garage.maintained():
            eventually(lambda: garage.store.observations.feed("garage").checked_through == 9)
            assert garage.cases() == []
    monkeypatch.setattr(checking, "POLLS", 0)

    case = garage.run()

    assert (case["outcome"], case["observations"]) == ("needs_human", 3)
    assert "Only a model can repair" in case["reason"]


def test_one_place_of_the_file_is_one_case_and_an_old_operation_is_none(garage):
    stale = [exchange(f"s{n}", n, "GET /notes", None, {"notes": "none"}) for n in range(25)]
    answers = [{"note": {"id": n, "text": None if n % 3 else "a"}} for n in range(30)]
    some = [exchange(n, n, f"GET /notes/{n}", None, each) for n, each in enumerate(answers)]
    serve(garage, [*stale, *some], contract={"openapi": "api.json"})

    with garage.maintained():
        case = garage.ended()
        garage.collected()
        [remark] = [t.example for t in garage.store.observations.tallies("garage") if t.example]

    assert (case["operation"], case["rules"]) == (ONE, ["OpenAPI note.text: type"])
    assert (case["observations"], len(garage.cases())) == (20, 1)
    assert remark.startswith(f"api.json is out of date for {ALL}")


@pytest.mark.slow
def test_an_invalid_file_is_said_and_the_other_checks_go_on(garage):
    serve(garage, deleted_and_listed(3), contract={"openapi": "replay.py"}, checks=checks("gone"))

    with garage.maintained():
        garage.ended()
        [remark] = [t.example for t in garage.store.observations.tallies("garage") if t.example]

    assert remark.startswith("No answer is checked against the OpenAPI file. replay.py")


@pytest.mark.slow
def test_while_the_repository_is_out_of_reach_the_checks_wait_and_say_so(garage):
    serve(garage, deleted_and_listed(3), contract={"openapi": "api.json"}, checks=checks("gone"))
    away = garage.repository.rename(garage.folder / "away")

    def remarks():
        return [t.example for t in garage.store.observations.tallies("garage") if t.example]

    with garage.maintained():
        eventually(lambda: "The checks cannot run" in "".join(remarks()))
        away.rename(garage.repository)
        assert (garage.ended()["observations"], remarks()) == (3, [])


def test_a_model_s_finding_in_a_session_comes_with_the_check_that_catches_it(garage, provider):
    note = {"id": 7, "text": SECRET, "stars": 1}
    session = [
        exchange(1, 0, "PUT /notes/7/star", None, {"note": note | {"starred": True}}, caller="bob"),
        exchange(2, 9, "GET /notes/7", None, {"note": note | {"starred": False}}),
        exchange(3, 10, "GET /notes", None, {"notes": [note | {"starred": True}]}),
    ]
    only_one = {"budget": {"cases_per_hour": 1}, "limits": {"compare_s": 0}}
    serve(garage, session, evidence={"sample": 1}, replay=None, **only_one)
    finding = {"observation": "o-3", "field": "result.body.notes.0.starred", "expected": False}
    script_a_repair(
        provider, step("fix", "propose_repair", problem="Not theirs.", findings=[finding])
    )
    provider.script("check", concludes(yaml=SAME % "text"), concludes(yaml=SAME % "starred"))

    body = garage.run(provider)["pull_request"]["body"]

    assert "missed the defect" in provider.last_message("check")
    assert "it applied 1 time, and failed 1 time" in body
    proposed = body.partition("## Catch it with no model")[2].split("```")[1].removeprefix("text")
    assert yaml.safe_load(proposed) == yaml.safe_load(SAME % "starred")


@pytest.mark.slow
def test_judging_a_session_takes_one_call_of_under_5000_tokens(garage, provider):
    contract = {"path": "LONG.md", "openapi": "api.json"}
    garage.commit({"LONG.md": "".join(f"# Notes {n}\n{' '.join(WORDS * 9)}\n" for n in range(60))})
    budget = {"cases_per_hour": 8}
    serve(
        garage,
        Notes().traffic(400),
        evidence={"sample": 1},
        replay=None,
        contract=contract,
        budget=budget,
    )
    provider.script("coordinator", *[concludes(conclusion="no_defect", reason="Fine. " * 90)] * 4)

    with garage.maintained(provider, most_open_cases=1):
        cases = [garage.ended(n) for n in range(1, 5)]

    assert {(each["outcome"], each["usage"]["model_calls"]) for each in cases} == {("no_defect", 1)}
    assert max(len(json.dumps(each)) for each in provider.requests["coordinator"]) / 3 < 5_000
