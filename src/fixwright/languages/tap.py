"""Reads the Test Anything Protocol. Only the outermost tests get a result of their own."""

import re
from dataclasses import dataclass, field

from fixwright.domain.gate import CheckResult, Status
from fixwright.languages.suite import result_of

_POINT = re.compile(r"(not )?ok\b *\d* *(?:- )?(.*?)(?:(?<!\\)# *((?i:skip|todo)\b.*|time=.*))?")
_PLAN = re.compile(r"1\.\.(\d+)\b.*")
_PLACE = re.compile(r"\s*(at|stack|file(Name)?|line(Number)?|column(Number)?|duration_ms):")


@dataclass
class _Test:
    title: str
    statuses: set[Status] = field(default_factory=set)
    said: list[str] = field(default_factory=list)

    def result(self, holder: str) -> CheckResult:
        worst: tuple[Status, ...] = ("failed", "passed", "skipped")
        status = next(each for each in worst if each in self.statuses)
        said = (line.strip() for line in self.said if not _PLACE.match(line))
        return result_of(f"{holder}::{self.title}", status, "\n".join(said))


@dataclass(frozen=True)
class Tap:
    results: list[CheckResult]
    is_whole: bool
    """It has a plan, and as many points as that says."""


def read_tap(text: str, holder: str, *, by_comment: bool = False) -> Tap:
    """With `by_comment` a point is an assertion, of the test that the last comment names."""
    tests: list[_Test] = []
    inner: list[str] = []
    points, planned, has_bailed, in_details = 0, 0, False, False
    for line in text.splitlines():
        if (in_details and not line[:1].strip()) or (line == "  ---" and tests and not inner):
            in_details = line != "  ..."
            tests[-1].said.append(line)
            continue

        in_details = False
        if line[:1].isspace():
            inner += [line] if inner or line.lstrip().startswith("not ok") else []
        elif point := _POINT.fullmatch(line):
            points += 1
            if not (by_comment and tests):
                tests.append(_Test(point[2].strip() or str(points)))
            _add(tests[-1], point, inner)
            inner = []
        elif by_comment and line.startswith("# "):
            tests.append(_Test(line[2:].strip()))
        elif plan := _PLAN.fullmatch(line):
            planned += int(plan[1][:9]) or -1
        has_bailed |= line.startswith("Bail out!")

    results = [test.result(holder) for test in tests if test.statuses]
    return Tap(results, bool(planned) and max(planned, 0) == points and not has_bailed)


def _add(test: _Test, point: re.Match[str], inner: list[str]) -> None:
    if point[3] and not point[3].startswith("time="):
        test.statuses.add("skipped")
        test.said.append(point[3])
    elif point[1]:
        test.statuses.add("failed")
        test.said += [point[2], *inner]
    else:
        test.statuses.add("passed")


def names_tests_in_comments(text: str) -> bool:
    """As tape does."""
    opening = re.search(r"(?m)^TAP version 13\r?\n# (?!Subtest)", text)
    return bool(opening and re.search(r"(?m)^# tests \d+", text))
