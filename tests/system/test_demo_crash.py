"""`fixwright demo crash`: a real service, the real Sentry SDK, and a profile of two lines."""

import json
import socket

import pytest

from tests.support.garage import APPROVES
from tests.support.provider import KEY, plans, says, step
from tests.system.test_demo import FIXWRIGHT, demo, run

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


@pytest.mark.slow
def test_with_no_model_the_case_says_where_it_crashed_on_the_port_that_was_asked_for(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = FIXWRIGHT, "demo", "crash", "--json", "--port", str(port), "--home", tmp_path

    result = json.loads(run(*command, cwd=tmp_path, status=3, FIXWRIGHT_PLANNER="offline"))

    (case,) = result["cases"]
    assert case["operation"] == "TypeError in summarise (bookshelf/shelves.py)"
    assert (case["outcome"], result["planner"]) == ("needs_human", "offline")
    assert result["components"][0]["url"] == f"http://127.0.0.1:{port}"
    assert "commands" not in result


@pytest.mark.guarantee
@pytest.mark.slow
def test_with_no_key_a_recorded_model_repairs_it_and_is_labelled_so(tmp_path, cache):
    (case,) = demo(tmp_path, cache, "crash")["cases"]

    assert (case["outcome"], case["planner"]) == ("draft_pr_opened", "replay")
    body = case["pull_request"]["body"]
    assert "replayed from a recording" in body
    assert "3 requests from 3 callers" in body
    assert "fails while TypeError passes through summarise" in body


@pytest.mark.slow
def test_with_a_key_the_model_is_asked(tmp_path, cache, provider):
    script_a_repair(provider)

    model = {"OPENROUTER_API_KEY": KEY, "FIXWRIGHT_MODEL_BASE_URL": provider.url}
    (case,) = demo(tmp_path, cache, "crash", **model)["cases"]

    assert (case["outcome"], case["planner"]) == ("draft_pr_opened", "model")
