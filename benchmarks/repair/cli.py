"""Give `fixwright fix` each case's bug report, and judge its patch by the real fix's tests."""

import argparse
import json
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import TypeVar

from benchmarks.repair import check
from benchmarks.repair.cases import Bug, read_bugs, selected
from benchmarks.repair.clones import Clone, find_clone
from benchmarks.repair.predictions import predictions
from benchmarks.repair.results import Result, summary
from benchmarks.repair.table import table
from benchmarks.repair.trial import RECORDING, Conditions, Trial
from fixwright.admin.env_file import load_env_file
from fixwright.cli.terminal import Status, Terminal
from fixwright.disk.files import write_whole
from fixwright.domain.errors import BadInput, Refusal
from fixwright.domain.progress import reported_error
from fixwright.settings import Settings, load_settings

T = TypeVar("T")
INTERRUPTED = 130


def main(words: Sequence[str] | None = None) -> int:
    asked = _parser().parse_args(words)
    terminal = Terminal(asked.json)
    try:
        _run(asked, terminal)
    except (Refusal, OSError) as error:
        terminal.refuse(reported_error(error))
    except KeyboardInterrupt:
        return INTERRUPTED
    return terminal.status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="benchmarks/repair", description=__doc__)
    add = parser.add_argument
    add("cases", type=Path, metavar="CASES", help="cases or SWE-bench rows: JSON, or JSON Lines")
    add(
        "--clones",
        type=Path,
        metavar="DIR",
        help="their repositories (default: cloned from GitHub)",
    )
    add("--only", action="append", default=[], metavar="ID", help="run this case; repeatable")
    add("--out", type=Path, metavar="DIR", help="keep results, predictions and transcripts")
    add(
        "--cache",
        type=Path,
        metavar="DIR",
        help="for dependencies and clones (default: fixwright's)",
    )
    add("--jobs", type=_count, default=1, metavar="N", help="cases at once (default: 1)")
    add("--timeout", type=_count, default=3600, metavar="S", help="for one fix (default: 3600)")
    add("--json", action="store_true", help="print one JSON object")

    add = parser.add_mutually_exclusive_group().add_argument
    add("--endpoint", metavar="URL", help="an OpenAI-compatible base URL")
    add("--replay", type=Path, metavar="DIR", help="rerun the cases recorded in an earlier --out")
    add("--check", action="store_true", help="run no agent: judge each real fix and each base")
    return parser


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text} is not a whole number above 0")
    return int(text)


def _run(asked: argparse.Namespace, terminal: Terminal) -> None:
    """Every flag, case and clone is checked before anything is spent."""
    if asked.check and asked.out:
        raise BadInput("--out: --check runs no agent, so there is nothing to keep. Use --json.")
    if asked.clones and not asked.clones.is_dir():
        raise BadInput(f"--clones: {asked.clones} is not a folder.")
    load_env_file(terminal)
    settings = load_settings(cache_dir=asked.cache)
    variables = _model_at(asked.endpoint, settings) if asked.endpoint is not None else {}
    bugs = selected(read_bugs(asked.cases), asked.only)
    if asked.replay:
        bugs = _recorded(bugs, asked, terminal)
    terminal.say("Finding each repository. One that is not here is cloned from GitHub.")
    clones = {bug.id: find_clone(asked.clones, bug, settings.cache) for bug in bugs}

    if asked.check:
        _check(bugs, clones, settings.cache, asked.jobs, terminal)
        return
    with tempfile.TemporaryDirectory(prefix="repair-") as unkept:
        out = asked.out or Path(unkept)
        out.mkdir(parents=True, exist_ok=True)
        conditions = Conditions(out, settings.cache, asked.timeout, variables, asked.replay)
        _measure(bugs, clones, conditions, asked.jobs, terminal)


def _model_at(endpoint: str, settings: Settings) -> dict[str, str]:
    if not endpoint.startswith(("http://", "https://")):
        raise BadInput("--endpoint: must be an http:// or https:// address.")
    if settings.model_api_key is None:
        raise BadInput("--endpoint needs a key: set FIXWRIGHT_MODEL_API_KEY or OPENROUTER_API_KEY.")
    return {"FIXWRIGHT_PLANNER": "model", "FIXWRIGHT_MODEL_BASE_URL": endpoint}


def _recorded(bugs: Sequence[Bug], asked: argparse.Namespace, terminal: Terminal) -> list[Bug]:
    if asked.out and asked.out.resolve() == asked.replay.resolve():
        raise BadInput("--out would overwrite the run that --replay reads. Name another folder.")
    missing = [bug.id for bug in bugs if not (asked.replay / bug.id / RECORDING).is_file()]
    if missing:
        problem = f"{asked.replay} has no recording of {', '.join(missing)}."
        if asked.only or len(missing) == len(bugs):
            raise BadInput(f"--replay: {problem}")
        terminal.warn(f"{problem} Only the other cases are run.")
    return [bug for bug in bugs if bug.id not in missing]


def _measure(
    bugs: Sequence[Bug],
    clones: Mapping[str, Clone],
    conditions: Conditions,
    jobs: int,
    terminal: Terminal,
) -> None:
    results: list[Result] = []
    order = [bug.id for bug in bugs]
    for result in _as_they_end(
        lambda bug: Trial(bug, clones[bug.id], conditions).run(), bugs, jobs
    ):
        results = sorted([*results, result], key=lambda each: order.index(each.id))
        write_whole(conditions.out / "results.json", json.dumps(summary(results), indent=1) + "\n")
        write_whole(conditions.out / "predictions.jsonl", predictions(results))
        terminal.say(f"[{len(results)}/{len(bugs)}] {result.id}: {result.error or result.verdict}")

    status = Status.COULD_NOT_TELL if any(result.error for result in results) else Status.DONE
    terminal.answer(summary(results), table(results), status)


def _check(
    bugs: Sequence[Bug], clones: Mapping[str, Clone], cache: Path, jobs: int, terminal: Terminal
) -> None:
    ended: dict[str, check.Check] = {}
    for each in _as_they_end(lambda bug: check.check(bug, clones[bug.id], cache), bugs, jobs):
        ended[each.id] = each
        verdicts = f"real fix {each.real_fix.verdict}, base {each.base.verdict}"
        terminal.say(f"[{len(ended)}/{len(bugs)}] {each.id}: {verdicts}")

    checks = [ended[bug.id] for bug in bugs]
    is_sound = all(each.is_sound for each in checks)
    data = {"ok": is_sound, "cases": [each.plain() for each in checks]}
    terminal.answer(data, check.table(checks), Status.DONE if is_sound else Status.NEGATIVE)


def _as_they_end(work: Callable[[Bug], T], bugs: Sequence[Bug], jobs: int) -> Iterator[T]:
    pool = ThreadPoolExecutor(jobs)
    try:
        for future in as_completed([pool.submit(work, bug) for bug in bugs]):
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)  # after Ctrl-C, start no further case
