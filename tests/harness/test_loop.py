"""The harness, driven through the coordinator, with a tool that no agent has heard of."""

import threading

import pytest

from fixwright.capabilities.contract import Done
from fixwright.domain.errors import Refusal
from fixwright.domain.record import Record
from fixwright.mesh.component import Component
from fixwright.mesh.node import Call
from fixwright.store.memory import Activity, Episode
from tests.support.garage import GIVES_UP, PROPOSE, proposes
from tests.support.provider import plans, says, step


class Words(Record):
    text: str = ""
    times: int = 1


class Many(Record):
    rows: list[str]


class Anything(Record):
    extra: dict[str, int]


@pytest.fixture
def tool(garage):
    garage.write_profile(replay=None)
    component = Component("toolbox")
    component.calls = calls = []
    both = threading.Barrier(2, timeout=30)
    offered = component.capability(effect="read", roles=["coordinator"])

    @offered
    def echo(call: Call, ask: Words) -> Words:
        """Say it back."""
        return Words(text=ask.text * ask.times)

    @offered
    def rows(call: Call, ask: Words) -> Many:
        """Say it in many rows."""
        return Many(rows=[f"{ask.text} {number}" for number in range(ask.times)])

    @offered
    def meet(call: Call, ask: Words) -> Words:
        """Return only when another call is here too."""
        both.wait()
        return ask

    @offered
    def flaky(call: Call, ask: Words) -> Words:
        """Fail the first `times` calls."""
        calls.append((call.id, ask))
        if len(calls) <= ask.times:
            raise Refusal("hiccup", "Not now.", retryable=ask.text == "retryable")
        return ask

    @offered
    def loose(call: Call, ask: Anything) -> Anything:
        """Take what strict mode cannot describe."""
        return ask

    @component.capability(roles=["coordinator"])
    def wipe(call: Call, ask: Done) -> Done:
        """Declare no effect."""
        calls.append("wiped")
        return Done()

    return component


def run(garage, provider, tool, *replies):
    """Play those replies, and return the attempts that they led to."""
    provider.script("coordinator", *replies, GIVES_UP)
    case = garage.run(provider, extra=[tool])
    assert case["reason"] == "I could not do it."
    return garage.store.journal.attempts(garage.store.journal.executions(case["id"])[0].id)


def test_ready_steps_run_together_and_references_carry_results(garage, provider, tool):
    first = plans(
        step("last", "echo", ["b"], text="${a.text}", times="${a.times}"),
        step("a", "meet", text="ha", times=2),
        step("b", "meet", text="cost: ${a.text}"),
    )
    attempts = run(garage, provider, tool, first, plans(step("later", "echo", text="${last.text}")))

    results = {each.step: each.result["text"] for each in attempts}
    assert results == {"a": "ha", "b": "cost: ${a.text}", "last": "haha", "later": "haha"}
    assert attempts[2].arguments == {"text": "ha", "times": 2}


def test_a_retryable_error_is_retried_as_the_same_call_and_each_attempt_is_kept(
    garage, provider, tool
):
    attempts = run(garage, provider, tool, plans(step("a", "flaky", text="retryable", times=2)))

    assert [each.problem and each.problem.code for each in attempts] == ["hiccup", "hiccup", None]
    assert tool.calls == [tool.calls[0]] * 3


@pytest.mark.parametrize(("kind", "tries"), [("retryable", 3), ("permanent", 1)])
def test_a_lasting_error_reaches_the_planner_and_skips_what_needs_it(
    garage, provider, tool, kind, tries
):
    run(
        garage,
        provider,
        tool,
        plans(step("a", "flaky", text=kind, times=9), step("b", "echo", ["a"])),
    )

    assert len(tool.calls) == tries
    assert provider.last_message("coordinator") == (
        "## a (flaky)\nerror hiccup: Not now.\n\n"
        "## b (echo)\nerror skipped: Step a did not succeed."
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        ([step("a", "ecko")], "you have no capability ecko. Did you mean echo?"),
        ([step("a", "echo", command="rm")], "'command' was unexpected"),
        ([step("a", "echo", times="two")], "a, times: 'two' is not of type 'integer'"),
        ([step("a", "echo", ["b"]), step("b", "echo", ["a"])], "Steps wait for each other"),
        ([step(f"s{n}", "echo") for n in range(21)], "limits.plan_steps"),
    ],
)
def test_an_invalid_plan_goes_back_with_the_reason_and_nothing_runs(
    garage, provider, tool, steps, reason
):
    assert run(garage, provider, tool, plans(*steps)) == []
    assert reason in provider.last_message("coordinator")


def test_arguments_may_come_as_json_in_a_string_or_with_nulls_for_defaults(garage, provider, tool):
    as_string = step("a", "loose") | {"arguments": '{"extra": {"n": 1}}'}

    attempts = run(
        garage, provider, tool, plans(as_string, step("b", "echo", ["a"], text="x", times=None))
    )

    assert [each.result for each in attempts] == [{"extra": {"n": 1}}, {"text": "x", "times": 1}]


def test_a_capability_that_declares_no_effect_does_not_run(garage, provider, tool):
    attempts = run(garage, provider, tool, plans(step("a", "wipe")))

    assert (attempts, tool.calls) == ([], [])
    assert "destructive, so it needs a `brief`" in provider.last_message("coordinator")


def test_an_execution_ends_at_its_limit_of_phases(garage, provider, tool):
    garage.write_profile(replay=None, limits={"phases": 2})
    provider.script("coordinator", *(plans(step("a", "echo", text=text)) for text in "xy"))

    case = garage.run(provider, extra=[tool])

    assert (case["outcome"], case["reason"][-18:]) == ("failed", "limits.phases (2).")


@pytest.mark.slow
def test_an_11_mb_log_reaches_the_prompt_as_a_marked_excerpt_and_is_kept(garage, provider, tool):
    log = plans(step("log", "echo", text="0123456789\n", times=1_000_000))
    more = plans(step("more", "read_result", step="log", start=5_000_000))

    attempts = run(garage, provider, tool, log, more)

    shown = provider.last_message("coordinator", 1)
    assert len(shown) < 17_000
    assert "[Excerpt; read_result has all 11,000," in shown
    assert "[... 10,984,000 characters omitted ...]" in shown
    assert len(attempts[0].result["text"]) == 11_000_000
    assert len(attempts[1].result["text"]) == 16_000


@pytest.mark.parametrize(
    ("finish", "mark"), [("stop", "[Summary; "), ("length", "[Summary, and lossy")]
)
def test_what_is_still_too_long_is_distilled_by_the_auxiliary_model(
    garage, provider, tool, finish, mark
):
    provider.script("auxiliary", says("Five thousand rows, all alike.", finish))

    (attempt,) = run(garage, provider, tool, plans(step("a", "rows", text="row", times=5_000)))

    assert provider.requests["auxiliary"][0]["model"] == "openai/gpt-6-luna"
    assert mark in provider.last_message("coordinator")
    assert provider.last_message("coordinator").endswith("Five thousand rows, all alike.")
    assert len(attempt.result["rows"]) == 5_000


@pytest.mark.slow
def test_memory_and_live_activity_stay_within_the_service_and_the_role(garage, provider, tool):
    provider.script("coordinator", GIVES_UP)
    first = garage.run(provider)
    memory, far = garage.store.memory, 4e9
    where = {"case_id": first["id"], "role": "coordinator"}
    memory.remember(
        Episode(execution="x", service="other", group_key="", summary="ELSEWHERE", at=far, **where)
    )
    memory.announce(
        Activity(execution="y", service="garage", doing="BUSY", expires_at=far, **where)
    )
    memory.announce(Activity(execution="z", service="garage", doing="STALE", expires_at=1, **where))
    garage.store.cases.retry(garage.store.cases.get(first["id"]), "Ann")

    def look_at_activity():
        seen.extend(each.doing for each in garage.store.memory.live("garage"))
        return proposes(None)

    seen = []
    provider.script("coordinator", plans(PROPOSE), GIVES_UP)
    provider.script("repair", look_at_activity)
    with garage.maintained(provider):
        second = garage.ended(2)

    brief = provider.told("coordinator")
    assert f"Case {first['id']} ended needs_human" in brief
    assert "BUSY" in brief
    assert "ELSEWHERE" not in brief
    assert "STALE" not in brief
    assert "I could not do it." not in provider.told("repair")
    assert "running propose_repair (leave breaks voucher-once)" in seen
    assert [each.doing for each in garage.store.memory.live("garage")] == ["BUSY"]
    recalled = garage.store.journal.executions(second["id"])[0].opening.recalled
    assert recalled == [garage.store.journal.executions(first["id"])[0].id]
