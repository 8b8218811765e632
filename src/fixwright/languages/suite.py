"""The result of one run of a test suite, and helpers for the runners that build one.

A runner's report comes out of the sandbox, so it is untrusted.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from fixwright.domain.gate import CheckResult, Status
from fixwright.domain.text import excerpt, one_line
from fixwright.domain.tree import Tree, folders_above
from fixwright.sandbox.environment import Run

_MARKS = "/", "::", "["
"""The separators between a folder, a file, a test and a case in an id."""

_TIMED_OUT = re.compile(
    r"(?i)limits\.test_s|timed out: still|test timed out|exceeded timeout|timeout of \d+ms"
)

_OUT_OF_TIME = "the limit job_s"

REPORT = "report"

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_FRAME = re.compile(r"^\s+at .*\n?", re.MULTILINE)
_LONGEST_MESSAGE = 2000
_OUTPUT_SHOWN = 400

Event = TypeVar("Event", bound=BaseModel)


@dataclass(frozen=True)
class SuiteRun:
    """Ids are `file::name[case]`. A file or folder that cannot be loaded has a result itself."""

    results: Mapping[str, CheckResult]
    log: str = ""
    seconds: float = 0
    cut_short: str | None = None
    """Why the runner did not report on every test, if it did not."""
    missed_plant: bool = False
    """A test that was planted to fail was not reported as failing."""
    wrong_copies: Mapping[str, str] = field(default_factory=dict)
    """For each watched file, the copy outside the tree that was imported in its place."""
    renamed: frozenset[str] = frozenset()
    """The ids that the gate gave to cases which the runner named otherwise."""
    durations: Mapping[str, float] = field(default_factory=dict)
    """Each test's seconds, if the runner gives them."""
    reaching: frozenset[str] | None = None
    """The test functions, or whole files, that ran a function which was probed. None if unknown."""

    def result(self, test: str) -> CheckResult | None:
        """The test's own result, or that of whatever kept it from being loaded."""
        holder = test
        while holder and holder not in self.results:
            holder = holder.rpartition("::" if "::" in holder else "/")[0]
        found = self.results.get(holder)
        return found.model_copy(update={"id": test}) if found and holder != test else found

    def passed(self, test: str) -> bool:
        return test in self.results and self.results[test].status == "passed"

    def failed(self, test: str) -> bool:
        result = self.result(test)
        return result is not None and result.status in ("failed", "error")

    def hung(self, test: str) -> bool:
        return self.failed(test) and _TIMED_OUT.search(self.message(test)) is not None

    def was_stopped(self, test: str) -> bool:
        """Whether it was running when the whole run's time was up."""
        return _OUT_OF_TIME in self.message(test)

    def reached(self, test: str) -> bool | None:
        """Whether it was seen to run the change. None if that was not measured."""
        places = {function_of(test), file_of(test)}
        return None if self.reaching is None else bool(places & self.reaching)

    def message(self, test: str) -> str:
        result = self.result(test)
        return (result.message or result.status) if result else "it was not reported"

    @property
    def timed_out(self) -> bool:
        return _OUT_OF_TIME in (self.cut_short or "")

    @property
    def passing(self) -> list[str]:
        return [test for test in self.results if self.passed(test)]

    @property
    def failing(self) -> list[str]:
        return [test for test in self.results if self.failed(test)]

    @property
    def skipped(self) -> list[str]:
        return [test for test, result in self.results.items() if result.status == "skipped"]


def joined(runs: Sequence[SuiteRun]) -> SuiteRun:
    """Runs of different tests, as one."""
    if len(runs) == 1:
        return runs[0]
    reaching = [run.reaching for run in runs if run.reaching is not None]
    return SuiteRun(
        results={test: result for run in runs for test, result in run.results.items()},
        log="\n".join(run.log for run in runs),
        seconds=sum(run.seconds for run in runs),
        cut_short=next(filter(None, (run.cut_short for run in runs)), None),
        missed_plant=any(run.missed_plant for run in runs),
        wrong_copies={path: copy for run in runs for path, copy in run.wrong_copies.items()},
        durations={test: seconds for run in runs for test, seconds in run.durations.items()},
        reaching=frozenset().union(*reaching) if reaching else None,
    )


def within(run: SuiteRun, files: Collection[str]) -> SuiteRun:
    """The part of a run that concerns these files. A folder's result concerns all within it."""
    places = {*files, *(folder for file in files for folder in folders_above(file))}
    results = {test: each for test, each in run.results.items() if file_of(test) in places}
    durations = {test: each for test, each in run.durations.items() if test in results}
    seconds = run.seconds * len(results) / max(len(run.results), 1)
    return replace(run, results=results, durations=durations, seconds=seconds)


def file_of(test: str) -> str:
    return test.partition("::")[0]


def function_of(test: str) -> str:
    """The id without its case, which some suites name differently on every run."""
    file, mark, name = test.partition("::")
    return file + mark + name.partition("[")[0]


def is_under(test: str, place: str) -> bool:
    """Whether `place`, which is a folder, a file or an id, is this test or holds it."""
    place = _bare(place)
    inside = tuple(place + mark for mark in _MARKS)
    return place in ("", ".", test) or test.startswith(inside)


def innermost(places: Sequence[str]) -> list[str]:
    """Those that hold none of the others."""
    held = Counter(holder for place in places for holder in _holders(place))
    own_count = {place: 1 if is_under(place, place) else 0 for place in places}
    return [place for place in places if held[_bare(place)] == own_count[place]]


def _holders(test: str) -> set[str]:
    """Every place that it `is_under`."""
    return {"", ".", test, *(test[:at] for at in range(len(test)) if test.startswith(_MARKS, at))}


def _bare(place: str) -> str:
    return place.removeprefix("./").rstrip("/")


def events_in(report: bytes, kind: type[Event]) -> Iterator[Event]:
    """The lines of the report that fit `kind`."""
    for line in report.splitlines():
        try:
            yield kind.model_validate_json(line)
        except ValidationError:
            continue


def result_of(test: str, status: Status, message: str = "") -> CheckResult:
    detail = "" if status == "passed" else _FRAME.sub("", _COLOUR.sub("", message)).strip()
    return CheckResult(id=test, status=status, message=excerpt(detail, _LONGEST_MESSAGE))


def numbered(results: Iterable[CheckResult]) -> dict[str, CheckResult]:
    """By id. Tests that share a title become its cases, so that none hides another."""
    seen: Counter[str] = Counter()
    found = {}
    for result in results:
        seen[result.id] += 1
        is_again = seen[result.id] > 1 and "::" in result.id
        test = f"{result.id}[{seen[result.id]}]" if is_again else result.id
        found[test] = result.model_copy(update={"id": test})
    return found


def files_within(files: Iterable[str], places: Sequence[str]) -> list[str]:
    """Those of `files` that these folders, files and ids name."""
    wanted = {file_of(place).removeprefix("./").removesuffix("...").rstrip("/") for place in places}
    if wanted & {"", "."}:
        return list(files)
    folders = tuple(f"{place}/" for place in wanted)
    return [file for file in files if file in wanted or file.startswith(folders)]


def ending(runner: str, run: Run) -> str:
    """A phrase for `SuiteRun.cut_short`."""
    if run.stopped_by:
        after = f" after {run.position}" if run.position else ""
        where = f", at {one_line(run.position.at)}" if run.position and run.position.at else ""
        return f"{runner} was stopped by the limit {run.stopped_by}{after}{where}"
    output = _FRAME.sub("", _COLOUR.sub("", run.stderr.strip() or run.stdout.strip()))
    detail = one_line(output[-_OUTPUT_SHOWN:], _OUTPUT_SHOWN)
    ended = f"{runner} ended with status {run.exit_code} before it had reported every test"
    return f"{ended} ({detail})" if detail else ended


def failures(results: Iterable[CheckResult]) -> str:
    """For the log, since a runner that reports to a file prints little."""
    failed = (each for each in results if each.status in ("failed", "error"))
    return "".join(f"\n{each.status.upper()} {each.id}\n{each.message}\n" for each in failed)


def path_in(tree: Tree, name: str) -> str | None:
    """The file of the tree that a path from the sandbox ends in."""
    parts = name.split("/")
    endings = ("/".join(parts[start:]) for start in range(len(parts)))
    return next((ending for ending in endings if ending in tree), None)
