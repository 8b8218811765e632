"""`fixwright demo crash`: a real service, the real Sentry SDK, and a profile of two lines."""

import json
import shutil
import socket

import pytest

from tests.support.garage import APPROVES
from tests.support.provider import KEY, plans, says, step
from tests.system.test_demo import FIXWRIGHT, ROOT, demo, run

RATINGS = "ratings = [book.rating for book in books"
LAST = '"average_rating": 3.5}\n'
TEST = """

def test_a_book_that_is_not_rated_has_no_part_in_the_average(reader):
    reader.post("/books", json={"title": "Emma", "pages": 474, "rating": 5})
    reader.post("/books", json={"title": "Kim", "pages": 366})

    assert reader.get("/shelf").json()["average_rating"] == 5
"""


def script_a_repair(provider):
    edits = [
        {"path": "bookshelf/shelves.py", "search": RATINGS, "replace": f"{RATINGS} if book.rating"},
        {"path": "tests/test_shelves.py", "search": LAST, "replace": LAST + TEST},
    ]
    provider.script(
        "coordinator",
        plans(
            step("fix", "propose_repair", problem="A shelf with an unread book answers 500."),
            step("review", "review_candidate", candidate="${fix.candidate}"),
            step("publish", "publish_draft", ["review"], candidate="${fix.candidate}"),
        ),
    )
    provider.script(
        "repair",
        plans(
            step("stage", "stage_candidate", edits=edits),
            step("verify", "verify_candidate", candidate="${stage.candidate}"),
        ),
    )
    provider.script("synthesis", says({"title": "Skip unrated books", "cause": "`sum` got None."}))
    provider.script("review", APPROVES)


def test_with_no_model_the_case_says_where_it_crashed_on_the_port_that_was_asked_for(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = FIXWRIGHT, "demo", "crash", "--json", "--port", str(port), "--home", tmp_path

    result = json.loads(run(*command, cwd=tmp_path, status=3, FIXWRIGHT_PLANNER="offline"))

    (case,) = result["cases"]
    assert case["operation"] == "TypeError in summarise (bookshelf/shelves.py)"
    assert (case["outcome"], result["planner"]) == ("needs_human", "offline")
    assert result["components"][0]["url"] == f"http://127.0.0.1:{port}"


@pytest.mark.slow
def test_a_key_uses_the_model_and_with_none_its_recording_is_replayed(tmp_path, cache, provider):
    example, first, second = tmp_path / "example", tmp_path / "first", tmp_path / "second"
    shutil.copytree(ROOT / "examples" / "crash", example)
    first.mkdir()
    second.mkdir()
    script_a_repair(provider)

    model = {"OPENROUTER_API_KEY": KEY, "FIXWRIGHT_MODEL_BASE_URL": provider.url}
    (asked,) = demo(first, cache, example, **model)["cases"]
    record = "case", asked["id"], "--record", example / "recording.json", "--home", first / "home"
    run(FIXWRIGHT, *record, cwd=first)
    (replayed,) = demo(second, cache, example)["cases"]

    assert (asked["outcome"], asked["planner"]) == ("draft_pr_opened", "model")
    assert "3 requests from 3 callers" in asked["pull_request"]["body"]
    assert (replayed["outcome"], replayed["planner"]) == ("draft_pr_opened", "replay")
    assert "replayed from a recording" in replayed["pull_request"]["body"]
