"""From an exception to a draft, and what becomes of the same crash afterwards."""

import json
import subprocess
import sys

import pytest

from fixwright.domain.case import Ending
from fixwright.store.cases import Cases
from tests.support.library import CRASH, FRAMES, script_a_repair
from tests.support.loopback import eventually
from tests.support.provider import concludes, plans, step
from tests.support.viewer import viewer_of


def fixwright(library, *arguments):
    command = [sys.executable, "-m", "fixwright", *arguments, "--home", library.home]
    return subprocess.check_output(command, cwd=library.folder, text=True)


def nothing_waits(library):
    store = library.store
    eventually(lambda: not store.observations.waiting("library"))


@pytest.mark.guarantee
@pytest.mark.slow
def test_a_crash_becomes_a_draft_is_joined_by_its_repeats_and_recurs(library, provider):
    script_a_repair(provider)
    with library.maintained(provider):
        library.report(*(library.crashed(caller=f"member-{n % 3}") for n in range(30)))
        case = library.ended()
        assert (case["outcome"], case["origin"]) == ("draft_pr_opened", "exception"), case
        assert case["operation"] == "ValueError in last_due (library/loans.py)"

        brief, body = provider.told("repair"), case["pull_request"]["body"]
        for text in (brief, body):
            assert "library/loans.py:2 in last_due" in text
            assert "ValueError: max() arg is an empty sequence" in text
            assert "30 requests from 3 callers" in text
        assert 'return max(loan["due"] for loan in loans)' in brief
        assert 'Variables: {"loans":[]}' in brief
        assert f"{library.serving[:7]} " in brief.partition("Last changed by")[2]
        assert "passes through" in body

        # Another release, path, line and route are the same crash.
        old, library.serving = library.serving, library.commit({"README": "Books.\n"})
        moved = [each | {"path": each["path"].replace("/srv/app", "/r/2")} for each in FRAMES]
        moved[-1]["line"] = 3
        library.report(library.crashed(CRASH | {"frames": moved}, operation="GET /me"))
        nothing_waits(library)
        assert [each["observations"] for each in library.cases()] == [31]

        library.git("merge", "--quiet", "--no-edit", case["pull_request"]["branch"])
        library.store.schedule.wake("library")
        eventually(lambda: library.cases()[0]["outcome"] == "merged")
        library.report(library.crashed(revision=old, operation="GET /old"))
        nothing_waits(library)
        assert [each["outcome"] for each in library.cases()] == ["merged"]

        fixed = library.git("rev-parse", "HEAD")
        library.store.releases.add("library", [fixed])
        library.store.schedule.wake("library")
        eventually(lambda: f"not seen since release {fixed[:12]}" in library.cases()[0]["reason"])

        # As in a rolling deployment, the last to crash is the old revision.
        provider.script("coordinator", concludes(conclusion="needs_human", reason="Again."))
        library.report(library.crashed(revision=fixed), library.crashed(revision=old))
        again = library.ended(2)

        assert library.cases()[0]["outcome"] == "recurred"
        assert (again["outcome"], again["operation"]) == ("needs_human", case["operation"])


def test_with_no_key_a_case_shows_where_it_happened(library):
    with library.maintained():
        library.report(library.crashed(caller="one"))
        case = library.ended()

    assert case["outcome"] == "needs_human"
    assert "ValueError in last_due (library/loans.py), at line 2" in case["reason"]
    shown = fixwright(library, "case", case["id"])
    assert "  library/app.py:9 in App.account\n  library/loans.py:2 in last_due\n" in shown
    assert "1 request from 1 caller; first seen" in shown


def test_the_pages_show_a_crash_as_text_and_say_why_another_waits(library):
    library.write_profile(budget={"cases_per_hour": 1})
    with library.maintained():
        library.report(library.crashed(CRASH | {"type": "<script>"}, caller="one"))
        case = library.ended()
        library.report(library.crashed())
        eventually(lambda: library.store.cases.backlogs("library"))

    with viewer_of(library.settings()) as viewer, viewer.client() as client:
        page, listed = client.get(f"/cases/{case['id']}").text, client.get("/cases").text
    assert "library/loans.py:2 in last_due\n&lt;script&gt;: max()" in page
    assert "1 request from 1 caller" in page
    assert "1 case in the last hour, and the limit is 1" in listed


def test_an_outage_is_one_case_wherever_it_struck_and_costs_no_call(library, provider):
    down = {"type": "psycopg.OperationalError", "message": "connection failed: Connection refused"}
    with library.maintained(provider):
        library.report(*(library.crashed(down | {"frames": FRAMES[:n]}) for n in (3, 4, 5)))
        library.ended()
        nothing_waits(library)

        (case,) = library.cases()
    assert (case["outcome"], case["observations"]) == ("no_defect", 3)
    assert "outage" in case["reason"]


def test_the_repairer_may_find_that_a_crash_is_no_defect(library, provider):
    provider.script("coordinator", plans(step("fix", "propose_repair", problem="It answers 500.")))
    said = {"title": "", "explanation": "The disk was faulty.", "dismissed": "no_defect"}
    provider.script("repair", concludes(candidate=None, **said))
    with library.maintained(provider):
        library.report(library.crashed())

        assert library.ended()["outcome"] == "no_defect"


def test_handled_and_ignored_exceptions_open_no_case(library):
    library.write_profile(exceptions={"ignore_types": "Key*", "ignore_environments": "staging"})
    with library.maintained():
        library.report(
            library.crashed(CRASH | {"handled": True}, result={"status": 200}),
            library.crashed(CRASH | {"type": "builtins.KeyError"}),
            library.crashed(environment="Staging"),
            library.crashed(CRASH | {"type": "TypeError", "handled": True}),
        )
        library.ended()
        nothing_waits(library)

        assert [each["operation"].split()[0] for each in library.cases()] == ["TypeError"]
    (service,) = json.loads(fixwright(library, "cases", "--json"))["services"]
    assert service["observations"] == {"crashed": 1, "handled": 1, "ignored": 2}


def test_a_bare_500_under_a_thousand_paths_is_one_case_after_the_older_one(library):
    names = [*range(990), *(f"ottilie{letter}" for letter in "abcdefghij")]
    library.commit({"library/routes.py": 'ROUTES = "/pay", "/users/{id}"\n'})
    with library.maintained():
        library.report(library.crashed(None, operation="POST /pay"))
        library.report(*(library.crashed(None, operation=f"GET /users/{n}") for n in names))
        library.ended(2)
        nothing_waits(library)

        assert [(each["operation"], each["observations"]) for each in library.cases()] == [
            ("POST /pay", 1),
            ("GET /users/{id}", 1_000),
        ]


@pytest.mark.slow
def test_the_worst_five_crashes_get_cases_and_the_rest_say_why_they_wait(library, monkeypatch):
    library.write_profile(budget={"cases_per_hour": 100})
    close, draft = Cases.close, Ending(outcome="draft_pr_opened", reason="")
    monkeypatch.setattr(Cases, "close", lambda cases, case, _, **kept: close(cases, case, draft))
    kinds = {n: CRASH | {"type": f"Fault{n}"} for n in range(1, 21)}
    with library.maintained():
        library.report(*(library.crashed(kinds[n], caller=str(c)) for n in kinds for c in range(n)))
        library.ended(5)
        listed = fixwright(library, "cases")

        assert [each["impact"]["callers"] for each in library.cases()] == [20, 19, 18, 17, 16]
    first = "for a case: Fault15 in last_due (library/loans.py): 15 requests from 15 callers"
    assert first in listed
    assert listed.count("It may have 5 drafts (`budget.open_drafts`)") == 1
    assert listed.count("waiting for a case") == 15
