"""Every limit by every way to reach it: at it, just past it, and far past it, under a cap."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass

import pytest

from fixwright.domain.profile import KIB, Limits
from fixwright.settings import Settings
from tests.limits import doors, observations, work
from tests.limits.capped import FLOOD, MIB, capped_python, rig_in
from tests.limits.observations import (
    in_a_compressed_feed,
    in_a_feed,
    in_a_json_array,
    in_json_lines,
    posted,
)
from tests.support.loopback import Response

REQUEST = "FIXWRIGHT_REQUEST_BYTES"
MILLION = 1_000_000


@dataclass
class Way:
    name: str
    attempt: Callable
    """Given the rig and an amount, it returns the refusal, or nothing if all of it was taken."""
    far: int
    slow: bool = True


@dataclass
class Limit:
    setting: str
    default: int
    other: int
    """Another value to set it to."""
    ways: list[Way]
    margin: int = 0
    """For a job, whose use is measured and not counted. Its default is too much to try."""
    said: str = ""
    """What going past it is told by, if not by the setting's name."""


def ways(make, far, *, quick=()):
    return [
        Way(send.__name__, lambda rig, n, send=send: send(rig, make(n)), amount, send not in quick)
        for send, amount in far.items()
    ]


# What is posted can be only as far past its own limit as a request allows.
SIZES = {in_a_feed: 200 * MIB, in_a_compressed_feed: 200 * MIB, posted: 7 * MIB}
SIZES |= {in_json_lines: FLOOD, in_a_json_array: FLOOD}
CANDIDATES = work.staged, work.submitted
REQUESTS = [
    Way(f"{path}{'-chunked' * chunked}", doors.to(path, chunked=chunked), FLOOD, slow=not chunked)
    for path in doors.DOORS
    for chunked in (False, True)
]

LIMITS = [
    Limit(
        "observation_bytes",
        256 * KIB,
        1_000,
        ways(observations.of_bytes, SIZES, quick=[in_a_feed, posted]),
    ),
    Limit(
        "observation_depth",
        32,
        128,
        ways(observations.of_depth, dict.fromkeys(SIZES, MILLION), quick=[in_a_feed, posted]),
    ),
    Limit(REQUEST, 8 * MIB, 20_000, REQUESTS),
    Limit("candidate_files", 20, 3, ways(work.of_files, dict.fromkeys(CANDIDATES, 50_000))),
    Limit("candidate_bytes", MIB, 1_000, ways(work.of_bytes, dict.fromkeys(CANDIDATES, 7 * MIB))),
    Limit("job_s", 600, 8, [Way("sleeping", work.sleeping, 300)], margin=6),
    Limit("memory_mib", 2 * KIB, 200, [Way("holding", work.holding, 600)], margin=100),
    Limit("processes", 512, 8, [Way("starting", work.starting, 60)]),
    Limit(
        "output_bytes",
        512 * KIB,
        4_000,
        [Way("printing", work.printing, FLOOD // 2)],
        said="omitted",
    ),
    Limit("plan_steps", 20, 2, [Way("planning", work.planning, 50_000)]),
    Limit("phases", None, 2, [Way("going_on", work.going_on, 100)]),
]
OF_A_JOB = "job_s", "memory_mib", "processes"


def rows(limits):
    each = [
        pytest.param(
            limit, way, id=f"{limit.setting}-{way.name}", marks=[pytest.mark.slow] * way.slow
        )
        for limit in limits
        for way in limit.ways
    ]
    return pytest.mark.parametrize(("limit", "way"), each)


def hold(rig, limit, way, value, *beyond):
    assert way.attempt(rig, value - limit.margin) == ""
    for amount in value + 1, *beyond:
        refusal = way.attempt(rig, amount)
        is_long_too = (limit.setting, amount) == ("observation_depth", way.far)
        named = "limits.observation_" if is_long_too else limit.said or limit.setting
        assert named in refusal, amount
        assert not refusal.startswith("the page was refused"), amount


def test_the_defaults():
    in_force = Limits().plain() | {REQUEST: Settings().request_bytes}

    assert {each.setting: each.default for each in LIMITS}.items() <= in_force.items()


@rows(each for each in LIMITS if each.default and each.setting not in OF_A_JOB)
def test_a_limit_holds_by_default(rig, limit, way):
    hold(rig, limit, way, limit.default, way.far)


@rows(each for each in LIMITS if each.setting != REQUEST)
def test_a_limit_holds_where_the_profile_sets_it(rig, limit, way):
    rig.set({limit.setting: limit.other})

    hold(rig, limit, way, limit.other, *[way.far] * (limit.setting in OF_A_JOB))


@pytest.mark.slow
def test_a_small_limit_lets_a_feed_pass_an_observation_far_beyond_it(rig):
    rig.set({"observation_bytes": 1_000})

    assert in_a_feed(rig, observations.of_bytes(200 * MIB)).startswith("observation")


@pytest.mark.slow
@pytest.mark.parametrize("send", [in_a_feed, in_json_lines, in_a_json_array])
def test_an_observation_of_millions_of_values_is_never_parsed(rig, send):
    assert "limits.observation_bytes" in send(rig, observations.of_width(30 * MIB))


@pytest.mark.slow
def test_a_page_of_millions_of_values_is_asked_for_in_parts(rig):
    def page(limit):
        each = (b"".join(observations.of_width(250 * KIB)) for _ in range(min(limit, 120)))
        return Response(b'{"observations":[%b],"next":"c4"}' % b",".join(each))

    read = observations.read_feed(rig, page)

    assert (len(read.observations), read.invalid) == (1, [])


@pytest.mark.slow
def test_one_process_is_not_given_more_than_the_jobs_memory(rig):
    rig.set({"memory_mib": 200})

    assert work.allocating(rig, 100) == ""
    assert "MemoryError" in work.allocating(rig, 4 * KIB)


@pytest.mark.slow
def test_the_limit_on_a_request_holds_where_the_environment_sets_it(tmp_path, cache):
    (limit,) = (each for each in LIMITS if each.setting == REQUEST)
    with rig_in(tmp_path, cache, **{REQUEST: str(limit.other)}) as rig:
        for way in limit.ways:
            hold(rig, limit, way, limit.other)


@pytest.mark.parametrize(("size", "fits"), [(MIB, True), (FLOOD, False)])
def test_the_cap_would_stop_a_process_that_held_a_flood(size, fits):
    run = subprocess.run(capped_python("-c", f"bytes({size})"), capture_output=True, text=True)

    assert (run.returncode == 0, "MemoryError" in run.stderr) == (fits, not fits)
