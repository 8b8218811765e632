import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixwright.domain.failed_runs import green_since, outside_cause, still_failing
from tests.support.triggers import ci_run

HISTORIES = st.lists(st.tuples(st.sampled_from(["tests", "lint"]), st.booleans()), max_size=8)


@given(HISTORIES)
def test_a_failure_stands_until_a_run_of_its_own_name_passes(history):
    runs = [ci_run(n, name=name, passed=passed) for n, (name, passed) in enumerate(history)][::-1]
    standing = {run.name: (run, green) for run, green in still_failing(runs)}

    for failed in (run for run in runs if not run.passed):
        assert (failed.name in standing) == (green_since(runs, failed) is None)
    for name, (run, green) in standing.items():
        own = [each for each in runs if each.name == name]
        assert (run, run.passed) == (own[0], False)
        assert green == next((each.commit for each in own if each.passed), None)


def test_an_older_green_run_ends_nothing():
    assert green_since([ci_run(1, passed=True)], ci_run(2)) is None


@pytest.mark.parametrize(
    "line",
    [
        "curl: (6) Could not resolve host: files.example",
        "npm error code ECONNRESET",
        "E: Failed to fetch http://deb.example/pool/x.deb  503  Service Unavailable",
        "go: example.org/x@v1: dial tcp 192.0.2.1:443: i/o timeout",
        "OSError: [Errno 28] No space left on device",
    ],
)
def test_the_line_that_blames_the_network_or_the_runner_is_quoted(line):
    assert outside_cause(f"Installing\n{line}\nExit code 1") == " ".join(line.split())


@pytest.mark.parametrize("line", ["FAILED test_download - assert 503 == 200", "x.py:1: E501", ""])
def test_an_ordinary_failure_blames_nothing_outside(line):
    assert outside_cause(line) is None
