"""The pages of real executions: sixty steps that a scripted model plans, and what they delegate."""

import re
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from fixwright.domain.errors import Refusal
from fixwright.domain.record import Record
from fixwright.mesh.component import Component
from fixwright.mesh.node import Call
from tests.support.garage import GIVES_UP, PROPOSE, TOKEN, Garage
from tests.support.loopback import Response, eventually, http_server
from tests.support.provider import USD, Provider, fails, plans, says, step
from tests.support.viewer import viewer_of

pytestmark = pytest.mark.slow

MARKUP = '<img src=x onerror="alert(1)"></pre><script>alert(2)</script>'
PLATE = "AB-1234-CD"
RAMBLE = MARKUP + " and so on" * 700


class Words(Record):
    text: str = ""
    times: int = 1


class Rows(Record):
    rows: list[str]


def toolbox(release):
    component, hiccups = Component("toolbox"), iter([True])
    offered = component.capability(effect="read", roles=["coordinator"])

    @offered
    def read_meter(call: Call, ask: Words) -> Words:
        """Say what a meter reads."""
        return Words(text=ask.text * ask.times)

    @offered
    def list_stays(call: Call, ask: Words) -> Rows:
        """List the stays, a row each."""
        return Rows(rows=[f"{ask.text} {number}" for number in range(ask.times)])

    @offered
    def ask_barrier(call: Call, ask: Words) -> Words:
        """Ask a barrier, which may be busy or gone."""
        if ask.text == "gone":
            raise Refusal("not_found", f"There is no such barrier. {MARKUP}")
        if ask.text == "busy" and next(hiccups, False):
            raise Refusal("busy", "The barrier is busy.", retryable=True)
        release.wait(120)
        return ask

    return component


def survey(level, *last):
    """Twenty steps: one, fanning out to six, each checked, and gathered in again."""
    earlier = [f"total-{level - 1}"] if level > 1 else []
    steps = [step(f"level-{level}", "read_meter", earlier, text=f"level {level}")]
    for bay in (f"{level}{letter}" for letter in "abcdef"):
        steps.append(step(f"bay-{bay}", "read_meter", text=f"${{level-{level}.text}}"))
        steps.append(step(f"stays-{bay}", "list_stays", [f"bay-{bay}"], text=bay, times=3))
    for side, bays in {"east": "abc", "west": "def"}.items():
        steps.append(step(f"{side}-{level}", "read_meter", [f"stays-{level}{b}" for b in bays]))
    steps.append(step(f"total-{level}", "read_meter", [f"east-{level}", f"west-{level}"]))
    return plans(*steps, *last, reasoning=f"Compare each bay of level {level} with its stays.")


def script(provider):
    provider.script(
        "coordinator",
        survey(
            1,
            step("busy", "ask_barrier", text="busy"),
            step("gone", "ask_barrier", ["level-1"], text="gone"),
            step("orphan", "read_meter", ["gone"]),
            step("markup", "read_meter", ["busy"], text=MARKUP),
        ),
        fails(503, "Overloaded"),
        says(RAMBLE),
        survey(
            2,
            step("long", "read_meter", text="0123456789\n", times=100_000),
            step("many", "list_stays", text="stay", times=4_000),
            step("more", "read_result", ["long"], step="long", start=500_000),
            step("busy", "read_meter", ["bay-1a"], text="again"),
        ),
        survey(
            3,
            step("late", "read_meter", text="${busy.text}"),
            step("record", "get_stored_record", ["late"], observation="stay-1"),
            step("gate", "ask_barrier", ["total-3"], text="open"),
            PROPOSE | {"after": ["gate", "record"]},
        ),
        GIVES_UP,
    )
    provider.script("auxiliary", says("Four thousand stays, all ali", "length"))
    provider.script("repair", says("No."), says("Still no."), says("{", "length"))


@contextmanager
def sixty_steps(folder, cache):
    release = threading.Event()
    with Garage(folder, cache).serving_feed() as garage, Provider().serving() as provider:
        garage.park(hours=4, voucher=50, plate=PLATE)
        garage.write_profile(replay=None)
        script(provider)
        with (
            garage.maintained(provider, extra=[toolbox(release)]),
            viewer_of(garage.settings()) as viewer,
            viewer.client("reader") as client,
        ):
            journal = garage.store.journal
            (case,) = eventually(garage.cases)
            (run,) = eventually(lambda: journal.executions(case["id"]))
            path = f"/executions/{run.id}"
            try:
                eventually(lambda: len(journal.attempts(run.id)) == 19)
                midway = client.get(f"/api{path}").json(), client.get(path).text
            finally:
                release.set()
            garage.ended()
            view = client.get(f"/api{path}").json()
            yield SimpleNamespace(
                client=client, path=path, view=view, midway=midway, provider=provider
            )


@pytest.fixture(scope="module")
def seen(tmp_path_factory, cache):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GARAGE_TOKEN", TOKEN)
        with sixty_steps(tmp_path_factory.mktemp("sixty"), cache) as found:
            yield found


def steps_of(view):
    steps = (each for phase in view["phases"] for each in phase["steps"])
    return {each["key"].removeprefix("step-"): each for each in steps}


def call_page(seen, name):
    number = max(each["number"] for each in seen.view["calls"] if each["name"] == name)
    return seen.client.get(f"/api{seen.path}/calls/{number}").json()


def every_page(client, path):
    view = client.get(f"/api{path}").json()
    for tail in ("", "?flow=full", "/logs", *(f"/calls/{c['number']}" for c in view["calls"])):
        yield client.get(path + tail).raise_for_status().text
    for child in view["delegated"]:
        yield from every_page(client, f"/executions/{child['id']}")


def test_completed_is_shown_apart_from_the_outcome_with_its_own_spend(seen):
    assert seen.view["execution"]["status"] == "completed"
    assert seen.view["case"]["outcome"] == "needs_human"
    assert seen.view["usage"]["usd"] >= 6 * USD
    assert 'data-live="15"' in seen.client.get(seen.path).text


def test_a_running_execution_is_live_and_tells_running_steps_from_waiting_ones(seen):
    view, page = seen.midway
    states = {name: each["state"] for name, each in steps_of(view).items()}

    assert [states[f"1-{name}"] for name in ("busy", "markup", "total-1")] == [
        "running",
        "waiting",
        "ok",
    ]
    assert 'data-live="2"' in page


@pytest.mark.parametrize(("flow", "kinds"), [("steps", set()), ("full", {"model", "hook", "end"})])
def test_each_node_of_the_graph_is_a_link_to_its_details(seen, flow, kinds):
    graph = seen.client.get(f"/api{seen.path}?flow={flow}").json()["graph"]
    page = seen.client.get(f"{seen.path}?flow={flow}").text
    nodes = [node for stage in graph["stages"] for node in stage["nodes"]]
    ids = re.findall(r' id="([^"]+)"', page)

    assert {node["kind"] for node in nodes} == {"step", "agent", *kinds}
    assert sum(node["kind"] in ("step", "agent") for node in nodes) == 60
    assert {node["key"] for node in nodes} <= {*re.findall(r'href="#([^"]+)"', page)} <= {*ids}
    assert len(ids) == len({*ids})


def test_a_step_has_its_instruction_dependencies_and_actual_arguments(seen):
    late = steps_of(seen.view)["3-late"]

    assert late["description"] == "Say what a meter reads."
    assert [need["key"] for need in late["needs"]] == ["step-2-busy"]
    assert "${busy.text}" in late["written"]["text"]
    assert '"again"' in late["arguments"]["text"]
    # No result had been shortened yet, so the planner was not told of `read_result`.
    assert [key for key, each in steps_of(seen.view).items() if not each["description"]] == [
        "2-more"
    ]


def test_every_attempt_is_shown_and_a_skipped_step_sent_nothing(seen):
    steps = steps_of(seen.view)

    assert [each["error"] for each in steps["1-busy"]["attempts"]] == ["busy", None]
    assert steps["1-gone"]["state"] == "error"
    assert (steps["1-orphan"]["state"], steps["1-orphan"]["arguments"]) == ("skipped", None)
    lanes = {lane["key"]: lane["bars"] for lane in seen.view["waterfall"]["lanes"]}
    assert [bar["state"] for bar in lanes["step-1-busy"]] == ["error", "ok"]


def test_a_delegating_step_and_its_failed_execution_link_to_each_other(seen):
    child = seen.client.get(f"/api/executions/{steps_of(seen.view)['3-fix']['delegated']}").json()

    assert child["parent"]["id"] == seen.view["execution"]["id"]
    assert seen.view["delegated"] == [child["execution"]]
    assert child["execution"]["status"] == "failed"
    assert [each["state"] for each in child["calls"]] == ["rejected"] * 3
    assert "cut off" in child["calls"][-1]["rejection"]


def test_a_prompt_is_exactly_what_the_provider_was_sent(seen):
    page, sent = call_page(seen, "plan-4.1"), seen.provider.requests["coordinator"][-1]

    shown = [{"role": m["role"], "content": m["content"]["text"]} for m in page["messages"]]
    assert shown == sent["messages"]
    assert '"reasoning"' in page["reply_schema"]["text"]
    assert (page["call"]["finish_reason"], page["call"]["usd"]) == ("stop", USD)


def test_retries_and_invalid_replies_stay_on_the_record(seen):
    second = [c for c in seen.view["calls"] if (c["phase"], c["purpose"]) == (2, "plan")]

    assert [each["state"] for each in second] == ["error", "rejected", "ok"]
    assert "not valid JSON" in second[1]["rejection"]


def test_whatever_was_shortened_has_its_original_beside_it(seen):
    steps, results = steps_of(seen.view), call_page(seen, "plan-3.1")["messages"][-1]

    assert [name for name, each in steps.items() if each["shown"]] == ["2-long", "2-many"]
    assert steps["2-long"]["shown"] in results["content"]["text"]
    assert steps["2-many"]["shown"] in results["content"]["text"]
    assert "stay 3999" in results["originals"][1]["passage"]["text"]
    assert call_page(seen, "distil-2.many")["messages"][0]["originals"] == results["originals"][1:]
    assert call_page(seen, "plan-2.2")["messages"][-2]["originals"][0]["passage"]["text"] == RAMBLE


def test_a_very_large_value_has_a_route_of_its_own(seen):
    response = steps_of(seen.view)["2-long"]["attempts"][0]["response"]
    whole = seen.client.get(response["whole"])

    assert whole.headers["Content-Type"].startswith("text/plain")
    assert whole.text.count("0123456789") == 100_000
    assert len(seen.client.get(seen.path).content) < 400_000


def test_markup_stays_text_and_private_values_are_nowhere(seen):
    pages = "".join(every_page(seen.client, seen.path))

    assert "&lt;img src=x" in pages
    assert "<img src=x" not in pages
    assert "<script>" not in pages
    assert " style=" not in pages
    assert "plate" in pages
    assert PLATE not in pages
    assert "plate" in steps_of(seen.view)["3-record"]["attempts"][0]["response"]["text"]


@pytest.mark.parametrize(
    ("tail", "status"),
    [
        ("x", 404),
        ("%00", 404),
        ("/calls/0", 404),
        ("/calls/x", 404),
        ("/texts/reply-99", 404),
        ("/texts/message-1-x", 404),
        ("?flow=sideways", 400),
    ],
)
def test_what_is_not_there_is_refused(seen, tail, status):
    assert seen.client.get(seen.path + tail).status_code == status


def test_the_link_into_jaeger_is_for_a_browser_and_holds_no_password(seen, monkeypatch):
    def link():
        return seen.client.get(f"/api{seen.path}").json()["case"]["jaeger"]

    trace = seen.view["case"]["trace_id"]
    assert link() is None
    monkeypatch.setenv("FIXWRIGHT_JAEGER_URL", "http://me:secret@jaeger.test:16686")
    assert link() == f"http://jaeger.test:16686/trace/{trace}"
    monkeypatch.setenv("FIXWRIGHT_JAEGER_LINK", "https://traces.test/jaeger/")
    assert link() == f"https://traces.test/jaeger/trace/{trace}"
    monkeypatch.setenv("FIXWRIGHT_JAEGER_LINK", "javascript:alert(1)")
    assert link() is None


def test_logs_come_from_loki_which_no_other_page_asks(seen, monkeypatch):
    asked, labels = [], {"service_name": "fixwright-repair", "severity_text": "INFO"}

    def loki(method, path, headers, body):
        asked.append(path)
        return Response({"data": {"result": [{"stream": labels, "values": [["1000", MARKUP]]}]}})

    with http_server(loki) as url:
        monkeypatch.setenv("FIXWRIGHT_LOKI_URL", url)
        seen.client.get(seen.path)
        assert "episode recorded" in seen.client.get(f"{seen.path}/logs?source=events").text
        assert not asked
        page = seen.client.get(f"{seen.path}/logs").text

    assert seen.view["case"]["trace_id"] in asked[0]
    assert "&lt;img src=x" in page
    assert "These are the case" not in page


@pytest.mark.parametrize("fault", ["fails", "hangs"])
def test_when_loki_is_no_use_the_cases_own_events_are_shown(seen, monkeypatch, fault):
    answered = threading.Event()

    def loki(method, path, headers, body):
        answered.wait(60 if fault == "hangs" else 0)
        return Response({}, 500)

    monkeypatch.setattr("fixwright.web.viewer.executions.logs.LOKI_TIMEOUT_S", 0.2)
    with http_server(loki) as url:
        monkeypatch.setenv("FIXWRIGHT_LOKI_URL", url.replace("//", "//me:hunter2@"))
        log = seen.client.get(f"/api{seen.path}/logs").json()["log"]
        answered.set()

    assert log["source"] == "events"
    assert log["lines"]
    assert "Loki" in log["problem"]
    assert "hunter2" not in log["problem"]


def test_a_whole_offline_repair_says_that_no_model_made_it_and_shows_no_private_value(garage):
    case = garage.run()
    path = f"/executions/{garage.store.journal.executions(case['id'])[0].id}"

    with viewer_of(garage.settings()) as viewer, viewer.client() as client:
        assert "No model was asked" in client.get(path).text
        assert "No model was asked" in client.get(f"{path}/calls/1").text
        assert client.get(f"/api{path}").json()["usage"]["model_calls"] == 0
        pages = "".join(every_page(client, path))
        wholes = [client.get(each).text for each in re.findall(r'"([^"]+/texts/[^"]+)"', pages)]

    assert case["outcome"] == "draft_pr_opened"
    assert "plate" in pages
    assert PLATE not in "".join([pages, *wholes])
