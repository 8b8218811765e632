"""`verify`: the gate from end to end, and the report that a receipt is made of."""

import functools
import os
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Literal

from fixwright.domain.crash import CrashSite
from fixwright.domain.gate import GateReport, Note, RunSummary
from fixwright.domain.profile import Profile
from fixwright.domain.redaction import redact
from fixwright.domain.suspects import ReplaySet
from fixwright.domain.text import counted
from fixwright.domain.tree import Tree, folders_above
from fixwright.gate.baselines import Baselines
from fixwright.gate.batches import Partial
from fixwright.gate.behaviour import Examination, Examined, Mutant
from fixwright.gate.crash import CrashVerdict, check_crash
from fixwright.gate.extra_checks import ChecksVerdict, checked
from fixwright.gate.launcher import Launcher
from fixwright.gate.notes import listed, verdict_of
from fixwright.gate.parse_check import unparsed
from fixwright.gate.progress import Tracked, Tracker
from fixwright.gate.replay import Replayer
from fixwright.gate.replay_verdict import ReplayVerdict, verdict_by_replay
from fixwright.gate.runs import Runs
from fixwright.gate.scheduler import HUNKS_TRIED, RunScheduler
from fixwright.gate.scope import out_of_bounds
from fixwright.gate.split import Split, split
from fixwright.gate.strength import special_cases, unneeded
from fixwright.gate.verdict import judge, why_untrusted
from fixwright.languages.protocol import Change
from fixwright.languages.registry import runner_for
from fixwright.languages.suite import SuiteRun
from fixwright.sandbox.environment import TestEnvironment

RUNS_AT_ONCE = min(max(os.cpu_count() or 1, 2), 4)
LONGEST_SENTENCE = 1_400
"""A pull request cuts off a longer one."""

_NO_SOURCE = Note(
    code="no_source_change",
    message="The candidate changes only tests or docs. Change the code that has the defect too.",
)


def refused_unrun(base: Tree, candidate: Tree, profile: Profile) -> GateReport | None:
    """The report, if the change can be refused before anything is installed."""
    change = split(base, candidate, runner_for(base, profile))
    reasons = out_of_bounds(base, candidate, profile) or (
        [] if change.source_files else [_NO_SOURCE]
    )
    return _refused(change, reasons) if reasons else None


def _refused(change: Split, reasons: list[Note]) -> GateReport:
    return GateReport(
        verdict="rejected",
        reasons=reasons,
        source_files=change.source_files,
        test_files=change.test_files,
        left_out=["Nothing was run: the change was refused as it stands."],
    )


def verify(
    environment: TestEnvironment,
    base: Tree,
    candidate: Tree,
    profile: Profile,
    replay_set: ReplaySet | None,
    keep_log: Callable[[str], str],
    *,
    allow_test_changes: bool = False,
    named: Sequence[str] = (),
    references: Sequence[Tree] = (),
    crash: CrashSite | None = None,
    in_submodules: Sequence[str] = (),
    baselines: Baselines | None = None,
    tracker: Tracker | None = None,
    mutants_of: Callable[[Change], Iterable[Mutant]] | None = None,
    conceal: Callable[[str], str] = redact,
) -> GateReport:
    """Judge `candidate`. `keep_log` stores a run's output and returns its digest.

    Of the tests in `named`, some must fail at the base, and the candidate must fix all those.
    Replay is calibrated on the base, and on `references` such as the serving revision.
    With a `crash`, a deciding test must show it. `conceal` takes secrets out of a text.
    """

    def public(text: str) -> str:
        return conceal(replay_set.masker.text(text) if replay_set else text)

    if refused := refused_unrun(base, candidate, profile):
        return refused
    runner, tracker = runner_for(base, profile), tracker or Tracker()
    during = functools.partial(Tracked, environment, tracker)
    change = replace(split(base, candidate, runner), in_submodules=in_submodules)
    syntax = list(unparsed(environment, change))
    if verdict_of(syntax) == "rejected":
        return _refused(change, syntax)

    with ThreadPoolExecutor(RUNS_AT_ONCE) as pool:
        replaying = pool.submit(
            _replayed, during("replay"), change, profile, replay_set, references
        )
        launcher = Launcher(environment, runner, change, pool, tracker)
        trial = RunScheduler(launcher, profile, named, baselines)
        runs, replayed = trial.runs(), replaying.result()

        may_alter = allow_test_changes or profile.changes.allow_test_changes
        reasons, cautions = judge(runs, allow_test_changes=may_alter)
        reasons += [*replayed.reasons, *syntax]
        cautions += [*replayed.cautions, *special_cases(change, runs.deciding())]
        cautions += _unrun_packages(runner.unrun_packages())
        shown = CrashVerdict()
        if crash and not why_untrusted(runs) and (tests := runs.fail_to_pass()):
            shown = check_crash(
                during("crash"), runner, change, crash, runs.red or runs.baseline, tests
            )
        reasons += shown.reasons
        cautions += shown.cautions
        if reasons:
            checks = _unchecked(profile)
        else:
            checks = checked(during("checks"), change, profile.tests.checks, pool, public, keep_log)
        reasons += checks.reasons
        examined = Examined()
        if not reasons:
            cautions += unneeded(trial.unneeded_hunks(runs))
            examined = Examination(
                launcher, runs, profile.limits.compare_s, public, mutants_of
            ).run()
        shown_by_input = {each.code for each in examined.cautions}
        cautions = [each for each in cautions if each.code not in shown_by_input]
        cautions += examined.cautions

    return GateReport(
        verdict=verdict_of(reasons),
        reasons=reasons,
        cautions=cautions,
        source_files=change.source_files,
        test_files=change.test_files,
        fail_to_pass=[] if why_untrusted(runs) else runs.fail_to_pass(),
        failing_at_base=runs.baseline.failing,
        left_out=[
            *_left_out(runs, profile, 0 if reasons else len(trial.hunks)),
            *environment.left_out,
            *replayed.left_out,
            *_repeated(runs),
            *examined.left_out,
            *checks.left_out,
        ],
        runs=list(_summaries(runs, keep_log)),
        replay=replayed.report,
        isolation=environment.isolation,
        checks=checks.results,
        crash=shown.proof,
        behaviour=examined.behaviour,
    )


def _unrun_packages(folders: Sequence[str]) -> Iterator[Note]:
    if folders:
        yield Note(
            code="partial_suite",
            message=f"No runner is known for the tests of {', '.join(folders)}, so they did not "
            "run. Have CI run them.",
        )


def _unchecked(profile: Profile) -> ChecksVerdict:
    names = [check.name for check in profile.tests.checks]
    sentence = f"Not run, since the candidate was not proved: the checks {listed(names)}."
    return ChecksVerdict(left_out=[sentence] if names else [])


def _replayed(
    environment: TestEnvironment,
    change: Split,
    profile: Profile,
    replay_set: ReplaySet | None,
    references: Sequence[Tree],
) -> ReplayVerdict:
    if profile.replay is None:
        return ReplayVerdict(left_out=["Nothing was replayed: the profile has no replay driver."])
    if replay_set is None or not replay_set.observations:
        return ReplayVerdict(left_out=["Nothing was replayed: there are no observations."])

    return verdict_by_replay(
        Replayer(environment, profile, replay_set, references), change.base, change.candidate
    )


def _left_out(runs: Runs, profile: Profile, hunks: int) -> Iterator[str]:
    if runs.partial:
        yield from _not_run(runs.partial)
    if profile.tests.select:
        yield f"Only the tests in {', '.join(profile.tests.select)} were run."
    if skipped := runs.green.skipped:
        yield f"Skipped, or expected to fail: {listed(skipped)}."
    if failing := [test for test in runs.green.failing if runs.baseline.failed(test)]:
        yield f"Failing with or without the candidate, so they guard nothing: {listed(failing)}."
    if lacking := [test for test, name in runs.red_to_green().items() if name]:
        yield f"Not counted as proof, since they use a name that the base lacks: {listed(lacking)}."
    if weak := list(filter(runs.asserts_nothing, runs.fail_to_pass())):
        yield f"These assert nothing, so they show only that nothing is raised: {listed(weak)}."
    if hunks > HUNKS_TRIED:
        yield f"{counted(hunks - HUNKS_TRIED, 'source hunk')} may or may not be needed: not tried."


def _not_run(partial: Partial) -> Iterator[str]:
    """Every file is accounted for, by its own name or by that of a folder that is left whole."""
    for cause, files in (
        ("did not run, for time", partial.for_time),
        ("gave no results at the base", partial.set_aside),
    ):
        mixed = {folder for path in {*partial.files} - {*files} for folder in folders_above(path)}
        places = {
            next((f"{folder}/" for folder in folders_above(path) if folder not in mixed), path)
            for path in files
        }
        if places:
            sentence = f"{counted(len(files), 'test file')} {cause}: {', '.join(sorted(places))}."
            yield from textwrap.wrap(
                sentence, LONGEST_SENTENCE, subsequent_indent="Likewise: ", break_on_hyphens=False
            )


def _repeated(runs: Runs) -> Iterator[str]:
    if (chosen := runs.covering) is None:
        return
    which = "The suite"
    if chosen.only is not None:
        verb = "seen to run" if chosen.is_measured else "that may run"
        which = f"The {counted(chosen.count, 'test')} {verb} the change"
    times = counted(runs.covering_repeats(), "more time")
    yield f"{which} ran {times} with the candidate, so a rarer failure may have gone unseen."
    if tests := chosen.left_out:
        yield f"These may run the change too, and were not repeated, for time: {listed(tests)}."


def _summaries(runs: Runs, keep_log: Callable[[str], str]) -> Iterator[RunSummary]:
    own = filter(runs.is_own, runs.green.results)
    tests = runs.deciding() or list(own)
    tests = list(dict.fromkeys([*tests, *runs.still_failing(), *runs.broken()]))

    def summary(
        name: Literal["baseline", "red", "green", "guard"],
        first: SuiteRun,
        deciding: Sequence[str],
        repeats: Sequence[SuiteRun] = (),
        rechecks: Sequence[SuiteRun] = (),
    ) -> RunSummary:
        every = [first, *repeats, *rechecks]
        result_of = runs.before if name == "red" else first.result
        return RunSummary(
            name=name,
            passed=len(first.passing),
            failed=len(first.failing),
            skipped=len(first.skipped),
            seconds=round(sum(run.seconds for run in every), 3),
            repeats=len(repeats),
            deciding=list(filter(None, map(result_of, deciding))),
            log=keep_log("\n[run again]\n".join(run.log for run in every)),
        )

    yield summary("baseline", runs.baseline, runs.broken(), rechecks=runs.base_again)
    yield summary("red", runs.red or runs.baseline, tests, runs.red_repeats)
    yield summary("green", runs.green, tests, runs.green_repeats, runs.candidate_again)
    if runs.guard:
        yield summary("guard", runs.guard, runs.broken_guard())
