"""An agent's own runs in the sandbox. They inform it, and prove nothing."""

from fixwright.capabilities.workspace import Experiment
from fixwright.domain.text import excerpt, one_line
from fixwright.domain.tree import Tree
from fixwright_tools.workspace.bench import SCRATCH
from fixwright_tools.workspace.desk import Desk
from fixwright_tools.workspace.gate import run_suite

OUTPUT_CHARACTERS = 6_000
FAILURES_LISTED = 10


def run_script(desk: Desk, tree: Tree, script: str) -> Experiment:
    run = desk.bench.run(
        tree,
        ["python", f"{SCRATCH}/experiment.py"],
        put={"experiment.py": script.encode()},
        timeout_s=desk.profile.limits.test_s,
    )
    ending = f"stopped by {run.stopped_by}" if run.stopped_by else f"exit status {run.exit_code}"
    return _experiment(desk, ending, run.stdout + run.stderr, run.stdout + run.stderr)


def run_tests(desk: Desk, tree: Tree, select: list[str]) -> Experiment:
    run = run_suite(desk.bench, tree, desk.profile, select)
    summary = f"{len(run.passing)} passed, {len(run.failing)} failed, {len(run.skipped)} skipped"
    failures = [f"{test}: {one_line(run.message(test), 400)}" for test in run.failing]
    shown = "\n".join(failures[:FAILURES_LISTED]) if run.results else run.log
    return _experiment(desk, "; ".join(filter(None, [summary, run.cut_short])), shown, run.log)


def _experiment(desk: Desk, summary: str, shown: str, whole: str) -> Experiment:
    output = excerpt(desk.public(shown), OUTPUT_CHARACTERS)
    if output != desk.public(whole):
        summary += f"; the whole output is log {desk.keep_log(whole)[:12]}"
    return Experiment(summary=summary, output=output)
