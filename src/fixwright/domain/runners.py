"""The one list of test runners, and so of languages. `languages/registry.py` loads from it.

It holds only text, so that a profile can check `tests.runner` without importing any language.
"""

RUNNERS = {
    "pytest": "python.pytest_runner:Pytest",
    "go": "go.runner:GoTest",
    "unittest": "python.unittest_runner:Unittest",
    "django": "python.django_runner:Django",
    "node": "node.node_runner:NodeTest",
    "tape": "node.tap_runners:Tape",
    "node-tap": "node.tap_runners:NodeTap",
    "ava": "node.tap_runners:Ava",
    "mocha": "node.mocha_runner:Mocha",
    "jest": "node.json_runners:Jest",
    "vitest": "node.json_runners:Vitest",
    "workspaces": "node.workspaces:Workspaces",
    "junit": "command.junit:JUnit",
    "tap": "command.tap:TapCommand",
}
"""Each runner's class under `fixwright.languages`. Its folder is its language.

A project with no tests gets the first runner's language. Of two runners of one language that fit
a project equally well, the later is chosen.
"""


def folder_of(runner: str) -> str:
    return RUNNERS[runner].partition(".")[0]


def runners_in(folder: str) -> list[str]:
    return [runner for runner in RUNNERS if folder_of(runner) == folder]
