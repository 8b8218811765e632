"""Tries the judge on two patches whose verdicts are known: the real fix's source, and none."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.repair.cases import Bug
from benchmarks.repair.clones import Clone
from benchmarks.repair.judge import Judgement, judge_for
from benchmarks.repair.project import project_of
from fixwright.cli.terminal import columns
from fixwright.domain.record import Record
from fixwright.domain.text import one_line


class Check(Record):
    id: str
    real_fix: Judgement
    base: Judgement

    @property
    def is_sound(self) -> bool:
        return (self.real_fix.verdict, self.base.verdict) == ("repaired", "not_repaired")


def check(bug: Bug, clone: Clone, cache: Path) -> Check:
    try:
        project = project_of(bug, clone)
        judge = judge_for(bug, project, cache)
        return Check(id=bug.id, real_fix=judge.judge(project.fixed), base=judge.judge(project.base))
    except Exception as error:  # one case's crash is its row
        neither = Judgement(verdict="unjudgeable", reason=str(error) or repr(error))
        return Check(id=bug.id, real_fix=neither, base=neither)


def _row(each: Check) -> list[str]:
    counts = len(each.base.hidden_tests), len(each.base.left_out)
    return [each.id, *map(str, counts), each.real_fix.verdict, each.base.verdict]


def table(checks: Sequence[Check]) -> Iterator[str]:
    yield from columns(
        [("CASE", "HIDDEN TESTS", "LEFT OUT", "REAL FIX", "BASE"), *map(_row, checks)]
    )
    yield ""

    unsound = [each for each in checks if not each.is_sound]
    for each in unsound:
        wrong = each.base if each.real_fix.verdict == "repaired" else each.real_fix
        yield f"{each.id}: {one_line(wrong.reason, 300)}"
    yield f"The judge tells the fix from the base in {len(checks) - len(unsound)} of {len(checks)}."
