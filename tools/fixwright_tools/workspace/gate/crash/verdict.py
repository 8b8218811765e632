"""Whether tests show a crash, and whether a change only swallows it: pure functions of runs."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from fixwright.domain.crash import CrashSite
from fixwright.domain.gate import CrashProof, CrashStatus, Note
from fixwright.domain.text import one_line
from fixwright_tools.workspace.gate.crash.exception_types import (
    is_another_drivers,
    is_outage,
    is_same_type,
)
from fixwright_tools.workspace.gate.crash.handlers import Handler
from fixwright_tools.workspace.gate.crash.sightings import Function, Observed, Sighting
from fixwright_tools.workspace.gate.notes import listed
from fixwright_tools.workspace.gate.suite import SuiteRun

_BEST_FIRST: list[CrashStatus] = [
    *("seen", "other_driver", "outage", "staged", "unobserved", "not_seen")
]
_CODES: dict[CrashStatus, str] = {
    "other_driver": "crash_other_driver",
    "unobserved": "crash_unobserved",
    "not_seen": "crash_not_seen",
    "staged": "crash_staged",
    "outage": "crash_is_outage",
}
_ADVICE: dict[CrashStatus, str] = {
    "other_driver": "Check that the tests' database refuses the same thing as the real one.",
    "unobserved": "Check that the test fails because of this crash.",
    "not_seen": "Write a test that gives that function the input and the stored data that made it "
    "crash, with the repository's own fixtures.",
    "staged": "Make the real code raise it, by the input and the stored data alone.",
    "outage": "An outage is not a defect. If that is what happened in production, say so, and "
    "change nothing.",
}
_MISTAKES = ("TypeError", "AttributeError", "NameError", "UnboundLocalError")
"""Catching one of these is as broad as catching everything: any slip in the code raises them."""


@dataclass(frozen=True)
class Finding:
    """What one failing test showed of the crash."""

    status: CrashStatus
    test: str
    detail: str = ""
    raised: str | None = None

    def proof(self, site: CrashSite, still_raised: bool | None = None) -> CrashProof:
        return CrashProof(
            **site.model_dump(include={"type", "path", "function"}),
            status=self.status,
            test=self.test,
            raised=self.raised and one_line(self.raised),
            still_raised=still_raised,
        )

    def explained(self, site: CrashSite) -> str:
        parts = [self.proof(site).sentence, self.detail, _ADVICE.get(self.status)]
        return " ".join(filter(None, parts))


@dataclass(frozen=True)
class CrashVerdict:
    proof: CrashProof | None = None
    reasons: list[Note] = field(default_factory=list)
    cautions: list[Note] = field(default_factory=list)


def best(findings: Sequence[Finding]) -> Finding:
    return min(findings, key=lambda finding: _BEST_FIRST.index(finding.status))


def judge_red(site: CrashSite, finding: Finding) -> tuple[list[Note], list[Note]]:
    """The reasons and the cautions."""
    if finding.status == "seen":
        return [], []
    notes = [Note(code=_CODES[finding.status], message=finding.explained(site))]
    return ([], notes) if finding.status in ("other_driver", "unobserved") else (notes, [])


def finding_in(
    observed: Observed,
    site: CrashSite,
    test: str,
    is_staged: Callable[[Sighting], bool],
    unprobed: SuiteRun,
) -> Finding:
    """`test` failed in `unprobed`. Seeing nothing means something only if it fails alike here."""
    cases = list(filter(observed.run.failed, observed.cases(test)))
    sightings = [each for case in cases for each in observed.during(case)]
    through = list(passing_through(site, observed, sightings))
    findings = [found for each in through if (found := _finding(site, test, each, is_staged))]
    if findings:
        return best(findings)

    functions = observed.functions.get(site.path)
    function = located(site, functions or ())
    if functions is not None and (function is None or site.function == "<genexpr>"):
        return unobserved(site, test, "no probe can be put at that place")
    if not cases or (test in unprobed.results and cases[0] not in observed.run.results):
        return unobserved(site, test, "the test does not fail in the same way with the probe")
    if observed.blind:
        return unobserved(site, test, observed.blind)

    was_called = (site.path, function) in observed.called
    instead = _instead(site, sightings, through) or (
        "The function ran, and raised nothing." if was_called else "The function was never called."
    )
    failure = one_line(observed.run.message(cases[0]), 300)
    return Finding("not_seen", test, f"{instead} The test failed with: {failure}.")


def finding_in_output(site: CrashSite, test: str, output: str) -> Finding:
    """Where there is no probe, a trace that the failing test printed: Go's, Java's or Python's."""
    name = re.escape(site.path.rpartition("/")[2])
    first, last = site.lines or (site.line or 0, site.line or 0)
    start = output.find("panic: " if site.path.endswith(".go") else site.type.rpartition(".")[2])
    for frame in re.finditer(rf"""[/("]{name}(?::|", line )(\d+)""", output if start >= 0 else ""):
        if first <= int(frame[1]) <= last:
            deeper = output[start : frame.start()]
            if re.search(r"_test\.go:\d|(?i:mock)\w*[./]|Tests?\.\w+:\d", deeper):
                return Finding("staged", test, raised=site.type)
            is_down = is_outage([site.type], output[start:].partition("\n")[0])
            return Finding("outage" if is_down else "seen", test, raised=site.type)
    return unobserved(site, test, "this runner has no probe, and the output has no such trace")


def unobserved(site: CrashSite, test: str, why: str) -> Finding:
    if is_outage([site.type]):
        return Finding("outage", test)
    return Finding("unobserved", test, f"That is because {why}.")


def _finding(
    site: CrashSite, test: str, seen: Sighting, is_staged: Callable[[Sighting], bool]
) -> Finding | None:
    is_same = is_same_type(site.type, seen.names)
    if not is_same and not is_another_drivers(site.type, seen.names):
        return None
    status: CrashStatus = "seen" if is_same else "other_driver"
    if is_outage([*seen.names, *seen.bases], seen.message):
        status = "outage"
    elif is_staged(seen):
        status = "staged"
    detail = "" if status == "seen" else f"It was {_described(seen)}."
    return Finding(status, test, detail, seen.type)


def _instead(site: CrashSite, sightings: Sequence[Sighting], through: Sequence[Sighting]) -> str:
    if through:
        others = list(dict.fromkeys(map(_described, through)))
        return f"What passed through it was {listed(others)}."
    alike = (each for each in sightings if is_same_type(site.type, each.names))
    places = [f"{each.function.name or 'a function'}, lines {_span(each)}" for each in alike]
    return f"It was raised only in {listed(list(dict.fromkeys(places)))}." if places else ""


def _span(seen: Sighting) -> str:
    return f"{seen.block[0]}-{seen.block[1]}"


def _described(seen: Sighting) -> str:
    return one_line(f"{seen.type}: {seen.message}" if seen.message else seen.type)


def located(site: CrashSite, functions: Sequence[Function]) -> Function | None:
    """By its lines. If the base has moved since, by its name, or else by its length."""
    line = site.line or 0
    first, last = site.lines or (line, line)
    holding = [each for each in functions if each.first <= line <= each.last]
    name = site.function.rpartition(".")[2]
    choices = (
        [each for each in holding if site.lines and each.last == last and each.first >= first],
        [each for each in holding if name and each.name == name],
        [each for each in functions if name and each.name == name],
        [each for each in functions if site.lines and each.last - each.first == last - first],
        holding,
    )
    chosen = next(filter(None, choices), [])
    return min(chosen, key=lambda each: abs(each.first - first), default=None)


def passing_through(
    site: CrashSite, observed: Observed, sightings: Sequence[Sighting]
) -> Iterator[Sighting]:
    """What left the site's function, or a block of it that holds the line of the crash.

    An exception that another `try` of the same function deals with is not this crash.
    """
    function = located(site, observed.functions.get(site.path, ()))
    if function is None:
        return
    whole = function.first, function.last
    line = site.line and site.line + (function.last - site.lines[1] if site.lines else 0)
    for seen in (each for each in sightings if each.path == site.path):
        first, last = seen.block
        if seen.function[1:] == whole:
            if seen.block == whole or not line or first <= line <= last:
                yield seen
        elif seen.handed and function.first <= first and last <= function.last:
            yield seen  # to a callback that is written inside it


def moved(site: CrashSite, old: str, new: str) -> CrashSite:
    """The same place in the file as a change has left it."""
    edits = SequenceMatcher(None, old.split("\n"), new.split("\n"), autojunk=False).get_opcodes()

    def now(line: int, *, is_last: bool = False) -> int:
        for tag, old_start, old_end, start, end in edits:
            if old_start < line <= old_end:
                return start + line - old_start if tag == "equal" else end if is_last else start + 1
        return line

    lines = site.lines and (now(site.lines[0]), now(site.lines[1], is_last=True))
    return site.model_copy(update={"line": site.line and now(site.line), "lines": lines})


@dataclass(frozen=True)
class Handling:
    """What a change does about the exception, by its diff."""

    handlers: Sequence[Handler]
    source_answers: bool
    """The new source has a 4xx somewhere, which a handler may be leading up to."""
    tests_expect_answer: bool

    def swallows(self, handler: Handler) -> bool:
        signs = self.source_answers, self.tests_expect_answer
        leads_to_answer = all(signs) if handler.action == "ignores" else any(signs)
        return _is_silent(handler) and not leads_to_answer


def _is_silent(handler: Handler) -> bool:
    is_broad = not handler.catches or any(each in _MISTAKES for each in handler.catches)
    return (
        handler.action == "ignores"
        or (handler.action == "gives_none" and is_broad)
        or (handler.action == "gives_constant" and not handler.catches)
    )


def judge_green(
    site: CrashSite, raised: str, greens: Mapping[str, Observed] | None, handling: Handling
) -> tuple[bool | None, list[Note], list[Note]]:
    """Whether the exception is still raised with the fix, the reasons, and the cautions.

    `site` is as the candidate has it. `greens` gives each test's run, if that could be observed.
    """
    if greens is None:
        return None, [], _may_swallow(list(filter(_is_silent, handling.handlers)))

    stopped_by: list[Handler] = []
    remains = False
    for test, observed in greens.items():
        every = [seen for case in observed.cases(test) for seen in observed.during(case)]
        alike = [seen for seen in every if is_same_type(raised, seen.names)]
        local = [each for each in handling.handlers if any(_caught(each, seen) for seen in alike)]
        passes = any(passing_through(site, observed, alike))
        remains |= passes or bool(local)
        stopped_by += local
        if (passes or local) and all(each.action == "fails" for each in local):
            stopped_by += [each for each in handling.handlers if each.block is None]

    stopped_by = list({str(handler): handler for handler in stopped_by}.values())
    swallowing = list(filter(handling.swallows, stopped_by))
    if swallowing:
        message = (
            f"With the fix {site.type} is still raised, and the handler at {_places(swallowing)} "
            "carries on as if nothing had happened. Remove the cause, or answer bad input with a "
            "4xx or an error of the domain."
        )
        return True, [Note(code="swallows_exception", message=message)], []
    actions = {each.action for each in stopped_by}
    is_answered = "answers" in actions or handling.source_answers or handling.tests_expect_answer
    if not remains or (is_answered and not any(map(_is_silent, stopped_by))):
        return remains, [], []
    if catching := [each for each in stopped_by if each.action not in ("fails", "answers")]:
        return True, [], _may_swallow(catching)
    message = (
        f"With the fix {site.type} still passes through that function, and nothing new answers "
        "it with a 4xx. Check that callers no longer meet the crash."
    )
    return True, [], [Note(code="still_raised", message=message)]


def _caught(handler: Handler, seen: Sighting) -> bool:
    is_there = (handler.path, handler.block) == (seen.path, seen.block)
    return is_there and (not handler.catches or not set(handler.catches).isdisjoint(seen.bases))


def _may_swallow(handlers: Sequence[Handler]) -> list[Note]:
    message = (
        f"The fix catches the exception at {_places(handlers)}, and carries on. Check that what "
        "it does then is right, and does not only hide the fault."
    )
    return [Note(code="catches_exception", message=message)] if handlers else []


def _places(handlers: Sequence[Handler]) -> str:
    return listed(list(map(str, handlers)))
