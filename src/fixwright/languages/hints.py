"""What a project's CI runs, as a hint of how it is tested. None of it is ever run as it stands."""

import re
from collections.abc import Iterator

import yaml

from fixwright.domain.tree import Tree, text_at

LARGEST_BYTES = 200_000

_WORKFLOW = re.compile(r"\.\w+/workflows/[^/]+\.ya?ml|\.gitlab-ci\.yml|\.travis\.yml")
_HOLDS_COMMANDS = ("run", "install", "before_script", "script")
_FOR_TESTS = re.compile(r"(?i)test|\bci\b")


def job_that_tests(tree: Tree, runs_tests: re.Pattern[str]) -> list[str]:
    """The lines of the first job that has one which `runs_tests` finds."""
    paths = sorted(
        filter(_WORKFLOW.fullmatch, tree), key=lambda p: (not _FOR_TESTS.search(p), len(p), p)
    )
    jobs = (list(_lines(job)) for path in paths for job in _jobs(text_at(tree, path)))
    return next((lines for lines in jobs if any(map(runs_tests.search, lines))), [])


def _jobs(text: str) -> list[object]:
    try:
        document = yaml.safe_load(text) if len(text) <= LARGEST_BYTES else None
    except (yaml.YAMLError, ValueError, RecursionError):
        return []
    if not isinstance(document, dict):
        return []
    jobs = document.get("jobs", document)
    return [*(jobs.values() if isinstance(jobs, dict) else ()), document]


def _lines(job: object) -> Iterator[str]:
    steps = job.get("steps", [job]) if isinstance(job, dict) else []
    for step in steps if isinstance(steps, list) else ():
        if not isinstance(step, dict):
            continue
        if isinstance(folder := step.get("working-directory"), str):
            yield f"cd {folder}"
        for value in map(step.get, _HOLDS_COMMANDS):
            for script in value if isinstance(value, list) else [value]:
                if isinstance(script, str):
                    yield from script.replace("\\\n", " ").splitlines()
