import queue

from fixwright.gate import progress
from fixwright.gate.progress import Tracked, Tracker
from fixwright.languages.registry import run_suite
from tests.support.projects import environment_for, profile_of, tree_of

TREE = tree_of(
    {
        "test_a.py": """
            import time
            def test_quick(): pass
            def test_slow(): time.sleep(600)
            def test_last(): pass
        """
    }
)


def test_a_run_tells_how_far_it_is_and_a_timeout_says_where_it_was(cache, monkeypatch):
    monkeypatch.setattr(progress, "FIRST_S", 0.1)
    monkeypatch.setattr(progress, "EVERY_S", 0.1)
    profile, tracker, said = profile_of(limits={"job_s": 8}), Tracker(), queue.Queue()
    environment = Tracked(environment_for(TREE, profile, cache), tracker, "green")

    with tracker.telling(said.put):
        run = run_suite(environment, TREE, profile)

    assert "green, 1 of 3 tests" in said.queue
    assert run.cut_short == (
        "during test_a.py::test_slow, pytest was stopped by the limit job_s after 1 of 3 tests"
    )
