"""The runs that an agent asks for: experiments, named tests and the search. They prove nothing."""

import difflib
from collections.abc import Sequence
from typing import NamedTuple

from fixwright import search
from fixwright.capabilities.workspace import (
    Experiment,
    Found,
    Reproduced,
    RunBlindTests,
    RunExperiment,
    SearchForRepair,
)
from fixwright.domain.edits import Edit, apply_edits
from fixwright.domain.errors import Refusal
from fixwright.domain.proofs import Disagreement, SecondOpinion
from fixwright.domain.text import excerpt
from fixwright.domain.tree import Tree, patched, unified_diff
from fixwright.gate.comparison import aligned
from fixwright.gate.crash import look_for
from fixwright.gate.named_tests import resolve_name, run_named
from fixwright.languages.registry import checked_places, language_of, run_suite, runner_for
from fixwright.languages.suite import SuiteRun, is_under
from fixwright.sandbox.environment import SCRATCH
from fixwright_tools.workspace.case_workspace import CaseWorkspace
from fixwright_tools.workspace.replaying import calibrated_set

OUTPUT_CHARACTERS = 6_000
LOG_CHARACTERS = 4_000
MESSAGE_CHARACTERS = 600
FAILURES_LISTED = 10
LINES_AROUND = 12


class _Seen(NamedTuple):
    summary: str
    shown: str
    whole: str


def run_experiment(workspace: CaseWorkspace, ask: RunExperiment) -> Experiment:
    if sum(map(bool, (ask.script, ask.command, ask.tests))) > 1:
        raise Refusal("invalid_arguments", "Give one of `script`, `command` and `tests`.")
    if ask.beside_base and not ask.candidate:
        raise Refusal("invalid_arguments", "`beside_base` needs a `candidate`.")

    seen = _run(workspace, workspace.tree(ask.candidate), ask)
    if ask.beside_base:
        seen = _compared(workspace, _run(workspace, workspace.base, ask), seen, str(ask.candidate))
    summary, output = seen.summary, excerpt(workspace.public(seen.shown), OUTPUT_CHARACTERS)
    if output != workspace.public(seen.whole):
        summary += f"; the whole output is log {workspace.keep_log(seen.whole)[:12]}"
    return Experiment(summary=summary, output=output)


def _compared(workspace: CaseWorkspace, old: _Seen, new: _Seen, candidate: str) -> _Seen:
    summary = f"base: {old.summary}; {candidate}: {new.summary}"
    if old.shown == new.shown:
        return _Seen(f"{summary}; the output is the same", new.shown, new.shown)
    was, now = (workspace.public(each.shown).split("\n") for each in (old, new))
    diff = "\n".join(difflib.unified_diff(was, now, "base", candidate, n=LINES_AROUND, lineterm=""))
    return _Seen(summary, diff, diff)


def _run(workspace: CaseWorkspace, tree: Tree, ask: RunExperiment) -> _Seen:
    environment, limits = workspace.environment, workspace.profile.limits
    if ask.script and ask.as_test:
        return _run_tests(workspace, _with_file(tree, ask.as_test, ask.script), [ask.as_test])
    if ask.script:
        language = language_of(workspace.base, workspace.profile)
        run = language.run_script(environment, tree, ask.script, limits.test_s)
    elif ask.command:
        put = {"command.sh": ask.command.encode()}
        run = environment.run(tree, ["/bin/sh", f"{SCRATCH}/command.sh"], put=put)
    else:
        return _run_tests(workspace, tree, ask.tests)
    ending = f"stopped by {run.stopped_by}" if run.stopped_by else f"exit status {run.exit_code}"
    return _Seen(ending, run.stdout + run.stderr, run.stdout + run.stderr)


def _with_file(tree: Tree, path: str, content: str) -> Tree:
    if path in tree:
        raise Refusal("invalid_arguments", f"{path} exists. Give a new file's path.")
    return apply_edits(tree, [Edit(path=path, search="", replace=content)])


def _run_tests(workspace: CaseWorkspace, tree: Tree, select: list[str]) -> _Seen:
    run = run_suite(workspace.environment, tree, workspace.profile, select)
    summary = f"{len(run.passing)} passed, {len(run.failing)} failed, {len(run.skipped)} skipped"
    failures = [f"{test}: {_why_not(workspace, run, test)}" for test in run.failing]
    shown = "\n".join(failures[:FAILURES_LISTED]) if run.results else run.log
    if site := workspace.crash_site:
        runner = runner_for(workspace.base, workspace.profile)
        remark = look_for(workspace.environment, runner, workspace.base, tree, site, run)
        shown = f"{remark}\n{shown}"
    return _Seen("; ".join(filter(None, [summary, run.cut_short])), shown, run.log)


def run_blind_tests(workspace: CaseWorkspace, ask: RunBlindTests) -> SecondOpinion:
    """Once the tests are accepted, whatever keeps one from passing is a disagreement."""
    path, content = ask.tests.path, ask.tests.content

    def run(tree: Tree) -> tuple[SuiteRun, list[str]]:
        with_tests = _with_file(
            patched(tree, {path: None}) if ask.candidate else tree, path, content
        )
        done = run_suite(workspace.environment, with_tests, workspace.profile, [path])
        return done, [t for t in (*done.passing, *done.failing) if "::" in t and is_under(t, path)]

    before, tests = run(workspace.base)
    if ask.candidate is None:
        if tests:
            return SecondOpinion()
        raise Refusal("no_test", f"No test of {path} runs: {_why_not(workspace, before, path)}")

    after, later = run(workspace.tree(ask.candidate))
    before = aligned(before, after)
    earlier = (t for t in (*before.passing, *before.failing) if "::" in t and is_under(t, path))
    tests = list(dict.fromkeys([*later, *earlier])) or [path]
    passing = list(filter(after.passed, tests))
    return SecondOpinion(
        passed=len(passing),
        reproduced=sum(map(before.failed, passing)),
        disagreements=[
            Disagreement(
                test=workspace.public(test),
                passes_at_base=before.passed(test),
                message=_why_not(workspace, after, test),
            )
            for test in tests
            if test not in passing
        ],
    )


def _why_not(workspace: CaseWorkspace, run: SuiteRun, test: str) -> str:
    why = run.message(test) if run.result(test) or not run.cut_short else run.cut_short
    return excerpt(workspace.public(why), MESSAGE_CHARACTERS)


def reproduce(workspace: CaseWorkspace, names: Sequence[str]) -> Reproduced:
    """With no names, this still shows that there is a sandbox, a runner and its dependencies."""
    base = workspace.base
    runner = runner_for(base, workspace.profile)
    environment = workspace.environment
    workspace.call.note("sandbox", f"{environment.isolation.sandbox}, with the base's dependencies")
    if not names:
        return Reproduced(tests=[])

    run = run_named(environment, runner, base, names)
    if run.cut_short:
        why = workspace.public(run.cut_short)
        raise Refusal("base_cannot_run", f"The tests do not run: {why}.")
    tests = list(dict.fromkeys(test for name in names for test in resolve_name(name, run, base)))
    results = [
        result.model_copy(update={"message": workspace.public(result.message)})
        for test, result in run.results.items()
        if any(is_under(test, place) or is_under(place, test) for place in tests)
    ]
    return Reproduced(
        tests=tests,
        failing=[each for each in results if run.failed(each.id)],
        passed=sum(run.passed(each.id) for each in results),
        output=excerpt(workspace.public(run.log), LOG_CHARACTERS),
    )


def find_repair(workspace: CaseWorkspace, ask: SearchForRepair) -> Found:
    start = workspace.tree(ask.on)
    if tests := checked_places(ask.tests or workspace.named_tests):
        found = search.search_by_tests(workspace.environment, start, workspace.profile, tests)
    elif workspace.call.records.bug_report.get():
        message = "The search needs a failing test. Stage one, and name it in `tests`."
        raise Refusal("no_test", message)
    else:
        sent = calibrated_set(workspace)
        with workspace.replaying():
            found = search.search_for_repair(workspace.environment, start, workspace.profile, sent)

    workspace.call.note("search", workspace.public(found.cause or found.tried))
    tree = found.applied_to(start)
    return Found(
        candidate=workspace.stage(tree).candidate if found.fix else None,
        title=workspace.public(found.title),
        cause=workspace.public(found.cause),
        tried=workspace.public(found.tried),
        diff=workspace.public(unified_diff(start, tree)),
    )
