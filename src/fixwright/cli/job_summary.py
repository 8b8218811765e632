"""A verdict as Markdown, for a CI job's summary. Whatever the tested code chose stays text."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from fixwright.domain.errors import Refusal
from fixwright.domain.gate import GateReport, Note
from fixwright.domain.markup import block, cell, code, prose
from fixwright.domain.text import counted, printable

FILE_BYTES = 1024 * 1024
"""GitHub drops a step's whole summary if it is any larger."""
TESTS_SHOWN = 50
NOTES_SHOWN = 50

_SHORTENED = b"\n_Shortened to fit. The case's evidence has the rest._\n"


def append(path: Path, paragraphs: Iterable[str]) -> None:
    """Add as many whole paragraphs as fit beside what the file holds already."""
    with path.open("ab") as file:
        room = FILE_BYTES - path.stat().st_size - len(_SHORTENED)
        for paragraph in paragraphs:
            data = f"\n{printable(paragraph)}\n".encode()
            if len(data) > room:
                file.write(_SHORTENED if room >= 0 else b"")
                return
            room -= file.write(data)


def of_refusal(refusal: Refusal) -> list[str]:
    return ["## fixwright: no verdict", block(str(refusal))]


def of_report(report: GateReport, base: str, head: str, case_id: str) -> Iterator[str]:
    yield f"## fixwright: {report.verdict}"
    sandbox = f", sandbox {code(report.isolation.sandbox)}" if report.isolation else ""
    yield f"{code(head[:12])} against {code(base[:12])}. Case {code(case_id)}{sandbox}."
    if report.verdict == "verified":
        turned = counted(len(report.fail_to_pass), "test")
        yield f"{turned} went from red to green, and nothing broke."

    yield from _notes("Reasons", report.reasons)
    yield from _notes("Cautions", report.cautions)
    if tests := report.fail_to_pass:
        yield "### From red to green"
        yield "\n".join(f"- {code(test)}" for test in tests[:TESTS_SHOWN])
        yield from _more(tests, TESTS_SHOWN)
    if report.runs:
        rows = [
            (run.name, str(run.passed), str(run.failed), str(run.skipped), f"{run.seconds:.1f}")
            for run in report.runs
        ]
        yield from ("### Runs", _table(("run", "passed", "failed", "skipped", "seconds"), rows))
    if found := report.behaviour:
        yield from ("### Old beside new", found.summary)
        if found.differences:
            cells = [[code(text) for _, text in each] for each in found.differences]
            yield _table(("call", "before", "after"), cells)
        yield from map(prose, found.gaps)
    if report.checks:
        results = [(code(check.id), check.status) for check in report.checks]
        yield from ("### Checks", _table(("check", "result"), results))
    if report.left_out:
        yield "### Left out"
        yield "\n".join(f"- {prose(sentence)}" for sentence in report.left_out[:NOTES_SHOWN])
        yield from _more(report.left_out, NOTES_SHOWN)


def _notes(title: str, notes: Sequence[Note]) -> Iterator[str]:
    if notes:
        yield f"### {title}"
    for note in notes[:NOTES_SHOWN]:
        said, _, quoted = note.message.partition("\n")
        yield f"**{code(note.code)}** {prose(said)}"
        if quoted:
            yield block(quoted)
    yield from _more(notes, NOTES_SHOWN)


def _more(items: Sequence[object], shown: int) -> list[str]:
    return [f"And {len(items) - shown:,} more."] if len(items) > shown else []


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [heads, ["---"] * len(heads), *rows]
    return "\n".join(f"| {' | '.join(map(cell, line))} |" for line in lines)
