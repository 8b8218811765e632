"""Sends observations through the owner's driver, and compares what two trees make of them."""

import json
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from fixwright.domain.errors import Refusal
from fixwright.domain.expressions import EACH, Expression
from fixwright.domain.fields import MISSING, leaves, same
from fixwright.domain.gate import FieldChange, Replayed, ReplayReport
from fixwright.domain.observation import Observation, whole_numbers
from fixwright.domain.privacy import Masker
from fixwright.domain.profile import Profile
from fixwright.domain.record import JsonObject
from fixwright.domain.rules import RuleBook
from fixwright.domain.suspects import ReplaySet
from fixwright.domain.text import counted
from fixwright.domain.tree import Tree
from fixwright_tools.workspace.bench import Bench, Run
from fixwright_tools.workspace.unreachable import unreached_in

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
        return f"{self}{_last_words(masker.output(self._stderr[-100 * STDERR_SHOWN :]))}"


def envelope(observation: Observation) -> JsonObject:
    """The driver never sees a recorded result, so it cannot pass one off as its own."""
    return observation.model_dump(exclude={"result"}, exclude_none=True)


def as_input(observations: Sequence[Observation]) -> str:
    return "".join(json.dumps(envelope(each)) + "\n" for each in observations)


def replay(
    bench: Bench, tree: Tree, profile: Profile, observations: Sequence[Observation]
) -> dict[str, JsonObject]:
    """The result that `tree` gives each observation, from empty state and in this order."""
    if profile.replay is None:
        raise ReplayFailed(tree, "The profile names no driver: set `replay.app` or `command`.")
    if not observations:
        return {}

    run = bench.run(
        tree,
        [*_TO_FILE, *shlex.split(profile.replay.driver)],
        stdin=as_input(observations).encode(),
        get=[_ANSWERS],
    )

    answers = dict(answers_in(run.files.get(_ANSWERS, b""), profile.limits.observation_depth))
    if fault := _fault(run, [each.id for each in observations if each.id not in answers]):
        if service := unreached_in(run.stderr):
            fault = f"could not reach {service}. {service.advice} It {fault}"
        raise ReplayFailed(tree, f"`{profile.replay.driver}` {fault}.", run.stderr)
    return {each.id: answers[each.id] for each in observations}


def compare(
    bench: Bench, before: Tree, after: Tree, profile: Profile, replay_set: ReplaySet
) -> ReplayReport:
    """How the suspects and the healthy observations fare on `after`, against `before`.

    The report holds stand-ins for private values.

    The runs are in turn, and a second one of `before` comes last. A clock that ticks between the
    first two has then also ticked between the two of `before`, and is known for noise.
    """
    old = replay(bench, before, profile, replay_set.observations)
    new = replay(bench, after, profile, replay_set.observations)
    rules = RuleBook(profile.rules)

    def report(noise: set[str]) -> ReplayReport:
        def changes(name: str) -> list[FieldChange]:
            return [
                FieldChange(
                    field=replay_set.masker.path(each.field),
                    before=replay_set.hidden(each.before, each.field),
                    after=replay_set.hidden(each.after, each.field),
                )
                for each in changes_in(old[name], new[name])
                if each.field not in noise
            ]

        suspects = [
            Replayed(
                id=name,
                before=replay_set.shown(rules, name, old[name]),
                after=replay_set.shown(rules, name, new[name]),
                changes=changes(name),
            )
            for name in replay_set.suspects
        ]
        disturbed = {name: found for name in replay_set.healthy if (found := changes(name))}
        return ReplayReport(suspects=suspects, healthy=len(replay_set.healthy), disturbed=disturbed)

    first = report(noise=set())
    if not first.disturbed and not any(map(unexpected_changes, first.suspects)):
        return first
    again = replay(bench, before, profile, replay_set.observations)
    return report({each.field for name in old for each in changes_in(old[name], again[name])})


def changes_in(before: JsonObject, after: JsonObject) -> list[FieldChange]:
    old, new = dict(leaves(before, "result")), dict(leaves(after, "result"))
    return [
        FieldChange(field=field, before=old.get(field), after=new.get(field))
        for field in old | new
        if not same(old.get(field, MISSING), new.get(field, MISSING))
    ]


def unexpected_changes(suspect: Replayed) -> list[FieldChange]:
    """The changes to fields that none of the suspect's broken checks is about."""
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


def overlaps(field: str, path: Sequence[str]) -> bool:
    """Whether either holds the other. A `*` in `path` is any step."""
    steps = zip(field.split("."), path, strict=False)
    return all(wanted in (step, EACH) for step, wanted in steps)


def answers_in(output: bytes, depth: int) -> Iterator[tuple[str, JsonObject]]:
    """Services print things of their own, so a line that is not an answer is passed over."""
    for line in output.splitlines():
        try:
            answer: Any = whole_numbers(json.loads(line), depth)
        except (ValueError, RecursionError):
            continue
        if isinstance(answer, Mapping) and "id" in answer:
            result = answer.get("result")
            if isinstance(result, dict):
                yield str(answer["id"]), result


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


def _last_words(stderr: str) -> str:
    """From the start of a line, or else of a word."""
    if len(stderr := stderr.strip()) > STDERR_SHOWN:
        end = stderr[-STDERR_SHOWN:]
        stderr = end.partition("\n")[2] or end.partition(" ")[2]
    return f" Its error output ends:\n{stderr}" if stderr else ""
