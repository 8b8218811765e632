import pytest

from fixwright.domain.errors import Parked
from fixwright.forges import logs
from fixwright.forges.github import checks
from tests.support.github import SECONDARY_LIMIT


def stamped(*lines):
    return "\ufeff" + "".join(f"2026-01-02T03:04:05.6789012Z {line}\r\n" for line in lines)


@pytest.fixture
def failure(repo, pulls):
    """Fails a required job with that log. Returns a function that gives the request's text."""
    head = repo.branches["main"]
    repo.require_checks("build")

    def fail(log, **more):
        repo.check_run(head, "build", "failure", step="Run pytest", log=log, **more)
        return lambda: pulls.failed_checks("main", head).text

    return fail


@pytest.mark.parametrize("app_instead", [False, True])
def test_a_failed_job_gives_its_step_and_its_log_once(app_instead, request, github, failure):
    if app_instead:
        request.getfixturevalue("as_app")
    lines = "\x1b[31;1mFAILED\x1b[0m test_rate", f"  {github.token.value}", "##[error]Exit code 1."
    text = failure(stamped(*lines))
    assert text() == (
        "The required check build failed.\nFailed step: Run pytest\nThe end of the job's log:\n"
        "FAILED test_rate\n  [redacted]\n##[error]Exit code 1."
    )
    assert text() == text()
    assert github.logs.asked == [None]


def test_only_the_end_of_a_long_log_is_fetched_and_kept(github, failure, monkeypatch):
    monkeypatch.setattr(checks, "DOWNLOAD_BYTES", 50_000)
    lines = (
        *["passed"] * 5000,
        "##[error]Early",
        *["x" * 900] * 20,
        "assert 1 == 2",
        "##[error]Last",
    )
    log = stamped(*lines, *["cleaning"] * 200)
    text = failure(log, annotations=[("garage.py", 1, "y" * 9000)])()

    size = len(log.encode())
    assert github.logs.asked == [None, f"bytes={size - 50_000}-{size - 1}"]
    assert "Failed step: Run pytest" in text
    assert text.endswith("assert 1 == 2\n##[error]Last" + "\ncleaning" * logs.LINES_AFTER)
    assert "Early" not in text
    assert len(text) < 4000


def test_a_log_with_no_error_gives_its_last_lines(failure):
    assert failure(stamped("Started", "Killed"))().endswith("log:\nStarted\nKilled")


@pytest.mark.parametrize(
    ("trouble", "reason"),
    [("expired", "410"), ("no ranges", "not 206"), (403, "403"), (503, "503")],
)
def test_a_log_that_cannot_be_had_is_said_to_be(trouble, reason, github, failure, monkeypatch):
    monkeypatch.setattr(checks, "DOWNLOAD_BYTES", 10)
    github.logs.ranges = trouble != "no ranges"
    github.logs.fault = trouble if isinstance(trouble, int) else None
    text = failure(None if trouble == "expired" else stamped("##[error]Exit code 1."))()
    assert "Failed step: Run pytest\nThe job's log could not be read." in text
    assert reason in text
    assert "signature" not in text


def test_a_missing_permission_is_named_and_not_asked_about_again(github, failure):
    del github.token.permissions["actions"]
    text = failure(stamped("##[error]Exit code 1."))
    assert all("needs the permission actions=read" in text() for _ in range(2))
    assert "actions=read" in github.complaints.pop()


def test_a_rate_limit_delays_the_round_and_does_not_cost_it_the_log(github, failure):
    github.limit_s = 900
    github.before = lambda _, call: SECONDARY_LIMIT if call.endswith("/logs") else None
    with pytest.raises(Parked):
        failure(stamped("##[error]Exit code 1."))()


def test_another_apps_check_has_no_job(failure):
    assert failure(None, app_id=7)() == "The required check build failed."
