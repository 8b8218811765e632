"""Sends observations through the owner's driver, and compares the results of two trees."""

import json
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from fixwright.domain.cel import Expression
from fixwright.domain.errors import Refusal
from fixwright.domain.fields import MISSING, leaves, same
from fixwright.domain.gate import FieldChange, Replayed, ReplayReport
from fixwright.domain.numbers import parse_decimal
from fixwright.domain.observation import Observation, Raised, well_formed
from fixwright.domain.privacy import Masker
from fixwright.domain.profile import Profile
from fixwright.domain.record import JsonObject
from fixwright.domain.suspects import ReplaySet
from fixwright.domain.text import counted
from fixwright.domain.tree import Tree
from fixwright.gate.calibration import CRASH, Answer, Answers, Calibration, overlaps
from fixwright.gate.environment_errors import unreachable_service
from fixwright.sandbox.environment import Run, TestEnvironment

STDERR_SHOWN = 1500

_ANSWERS = "replayed.jsonl"
# A run keeps only the ends of its output, so the driver's goes to a file, which comes back whole.
_TO_FILE = ("/bin/sh", "-c", f'exec "$@" > "$FIXWRIGHT_SCRATCH/{_ANSWERS}"', "replay")


class ReplayFailed(Refusal):
    """The driver did not answer on `tree`. Which tree it was decides who is to blame."""

    def __init__(self, tree: Tree, message: str, stderr: str = "") -> None:
        super().__init__("replay_failed", message)
        self.tree, self._stderr = tree, stderr

    def shown(self, masker: Masker) -> str:
        """With the end of the driver's error output, which may quote what the driver was sent."""
        tail = _tail(masker, self._stderr)
        return f"{self} Its error output ends:\n{tail}" if tail else str(self)


def envelope(observation: Observation) -> JsonObject:
    """The driver never sees what was recorded, so it cannot pass that off as its own."""
    return observation.model_dump(exclude={"result", "exception", "caller"}, exclude_none=True)


def as_input(observations: Sequence[Observation]) -> str:
    return "".join(json.dumps(envelope(each)) + "\n" for each in observations)


def replay(
    environment: TestEnvironment, tree: Tree, profile: Profile, observations: Sequence[Observation]
) -> dict[str, JsonObject]:
    """The result that `tree` gives each observation, from empty state and in this order."""
    answers, _ = answers_of(environment, tree, profile, observations)
    return {name: answer.result for name, answer in answers.items()}


def answers_of(
    environment: TestEnvironment, tree: Tree, profile: Profile, observations: Sequence[Observation]
) -> tuple[Answers, str]:
    """As `replay`, with the exceptions that the driver reports, and its error output."""
    if profile.replay is None:
        raise ReplayFailed(tree, "The profile names no driver: set `replay.app` or `command`.")
    if not observations:
        return {}, ""

    run = environment.run(
        tree,
        [*_TO_FILE, *shlex.split(profile.replay.driver)],
        stdin=as_input(observations).encode(),
        get=[_ANSWERS],
    )

    answers = dict(answers_in(run.files.get(_ANSWERS, b""), profile.limits.observation_depth))
    if fault := _fault(run, [each.id for each in observations if each.id not in answers]):
        if service := unreachable_service(run.stderr):
            fault = f"could not reach {service}. {service.advice} It {fault}"
        raise ReplayFailed(tree, f"`{profile.replay.driver}` {fault}.", run.stderr)
    return {each.id: answers[each.id] for each in observations}, run.stderr


@dataclass(frozen=True)
class Comparison:
    report: ReplayReport
    """Only of the observations that count."""
    excluded: dict[str, str]
    """For each observation that does not count, why."""
    unjudged: list[str]
    """The suspects that no rule, finding or crash shows to be wrong."""


@dataclass
class Replayer:
    """Replays one set of observations, and believes only those that behave as was recorded.

    Whatever it reports holds stand-ins for private values.
    """

    environment: TestEnvironment
    profile: Profile
    replay_set: ReplaySet
    references: Sequence[Tree] = ()
    """Other trees on which an observation may match its record: the serving revision, the base."""
    _runs: list[tuple[Tree, Answers, str]] = field(default_factory=list, init=False)

    def answers(self, tree: Tree) -> Answers:
        return self._first_run(tree)[0]

    def stderr(self, tree: Tree) -> str:
        """The end of the driver's error output."""
        return _tail(self.replay_set.masker, self._first_run(tree)[1])

    def _first_run(self, tree: Tree) -> tuple[Answers, str]:
        if not any(earlier is tree for earlier, _, _ in self._runs):
            self._runs.append((tree, *self._run(tree)))
        return next(run[1:] for run in self._runs if run[0] is tree)

    def calibration(self, tree: Tree) -> Calibration:
        return Calibration(self.replay_set, self.profile.rules, tree)

    def disagreements(self, tree: Tree) -> dict[str, str]:
        """Those that replay as recorded neither on `tree` nor on a reference, and how not."""
        found = self.calibration(tree).disagreements(self.answers(tree))
        for each in [*(each for each in self.references if each is not tree), tree]:
            with suppress(ReplayFailed):
                there = self._disagreements(each, among=found) if found else {}
                found = {name: how for name, how in found.items() if name in there}
        return found

    def excluded(self, tree: Tree) -> dict[str, str]:
        """Those whose answer from `tree` shows nothing about it, and why."""
        sent, found = self.replay_set, self.disagreements(tree)
        calibration, answers = self.calibration(tree), self.answers(tree)
        healthy = [name for name in sent.healthy if name not in found]
        counting = (name for name in sent.suspects if name not in found)
        doubts = {name: calibration.doubt(name, answers, healthy) for name in counting}
        return found | {name: doubt for name, doubt in doubts.items() if doubt}

    def _disagreements(self, tree: Tree, among: Collection[str]) -> dict[str, str]:
        calibration, answers = self.calibration(tree), self.answers(tree)
        found = calibration.disagreements(answers)
        if any(calibration.may_be_noise(name, answers[name]) for name in found if name in among):
            return calibration.disagreements(answers, self._noise(tree))
        return found

    def compare(self, before: Tree, after: Tree) -> Comparison:
        """How the suspects and the healthy observations fare on `after`, against `before`.

        The runs are in turn, and a second one of `before` comes last. A clock that ticks between
        the first two has then also ticked between the two of `before`, and is known for noise.
        """
        sent, calibration = self.replay_set, self.calibration(before)
        excluded = self.excluded(before)
        suspects = [name for name in sent.suspects if name not in excluded]
        healthy = [name for name in sent.healthy if name not in excluded]
        unjudged = [name for name in sent.suspects if not calibration.is_wrong(name)]
        if not (suspects if sent.suspects else healthy):
            return Comparison(ReplayReport(suspects=[], healthy=0), excluded, unjudged)

        old, new = self.answers(before), self.answers(after)
        for name in suspects:
            doubt = calibration.doubt(name, new, healthy)
            if not doubt and new[name].crashed and calibration.is_ambiguous(name, healthy):
                did = calibration.described(new[name])
                doubt = f"replay {did}, and nothing shows that it fails for the recorded reason"
            if doubt:
                excluded[name] = doubt

        def report(noise: Collection[str]) -> ReplayReport:
            def changes(name: str) -> list[FieldChange]:
                return [
                    FieldChange(
                        field=sent.masker.path(each.field),
                        before=sent.masked(each.before, each.field),
                        after=sent.masked(each.after, each.field),
                    )
                    for each in changes_in(old[name].result, new[name].result)
                    if each.field not in noise
                ]

            replayed = [
                Replayed(
                    id=name,
                    before=calibration.breaches(name, old[name]),
                    after=calibration.breaches(name, new[name]),
                    changes=changes(name),
                )
                for name in suspects
                if name not in excluded
            ]
            disturbed = {name: found for name in healthy if (found := changes(name))}
            return ReplayReport(suspects=replayed, healthy=len(healthy), disturbed=disturbed)

        first = report(noise=())
        if not first.disturbed and not any(map(unexpected_changes, first.suspects)):
            return Comparison(first, excluded, unjudged)
        return Comparison(report(self._noise(before)), excluded, unjudged)

    def _noise(self, tree: Tree) -> set[str]:
        """The fields that differ when the same code is run again."""
        first, again = self.answers(tree), self._run(tree)[0]
        changes = (changes_in(first[name].result, again[name].result) for name in first)
        return {change.field for each in changes for change in each}

    def _run(self, tree: Tree) -> tuple[Answers, str]:
        return answers_of(self.environment, tree, self.profile, self.replay_set.observations)


def changes_in(before: JsonObject, after: JsonObject) -> list[FieldChange]:
    old, new = dict(leaves(before, "result")), dict(leaves(after, "result"))
    return [
        FieldChange(field=field, before=old.get(field), after=new.get(field))
        for field in old | new
        if not same(old.get(field, MISSING), new.get(field, MISSING))
    ]


def unexpected_changes(suspect: Replayed) -> list[FieldChange]:
    """The changes to fields that none of the suspect's broken checks is about."""
    if CRASH in suspect.before:
        return []  # all of its answer is to change
    expected: set[str] = set()
    for breach in suspect.before:
        expected.update(filter(None, (breach.field, breach.missing)))
        if breach.condition and not breach.field:
            expected.update(map(".".join, result_paths(breach.condition)))
    return [
        change
        for change in suspect.changes
        if not any(overlaps(change.field, field.split(".")) for field in expected)
    ]


def result_paths(condition: str) -> list[Sequence[str]]:
    """The fields of the result that a broken check's condition reads, each in steps."""
    try:
        return [path for path in Expression(condition).paths if path[0] == "result"]
    except ValueError:  # a rule that could not be evaluated has a sentence for its condition
        return []


def answers_in(output: bytes, depth: int) -> Iterator[tuple[str, Answer]]:
    """Services print things of their own, so a line that is not an answer is passed over."""
    for line in output.splitlines():
        try:
            answer: Any = well_formed(json.loads(line, parse_float=parse_decimal), depth)
        except (ValueError, RecursionError):
            continue
        if isinstance(answer, Mapping) and "id" in answer:
            result = answer.get("result")
            if isinstance(result, dict):
                yield str(answer["id"]), Answer(result, _raised(answer.get("exception")))


def _raised(reported: Any) -> Raised | None:
    """One that cannot be read still says that something was raised."""
    try:
        return Raised.model_validate(reported) if reported else None
    except ValidationError:
        return Raised(type="an exception")


def _fault(run: Run, unanswered: list[str]) -> str | None:
    if run.stopped_by:
        return f"was stopped by the limit {run.stopped_by}"
    if run.exit_code != 0:
        return f"ended with status {run.exit_code}"
    if unanswered:
        return (
            f'wrote no {{"id", "result"}} line for {counted(len(unanswered), "observation")}, '
            f"starting with {unanswered[0]}"
        )
    return None


def _tail(masker: Masker, stderr: str) -> str:
    """From the start of a line, or else of a word."""
    stderr = masker.output(stderr[-100 * STDERR_SHOWN :]).strip()
    if len(stderr) > STDERR_SHOWN:
        end = stderr[-STDERR_SHOWN:]
        stderr = end.partition("\n")[2] or end.partition(" ")[2]
    return stderr
