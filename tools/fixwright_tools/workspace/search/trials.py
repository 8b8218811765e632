"""Runs the owner's command on many variants of a tree, with few sandbox starts."""

import json
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Literal, NamedTuple

from pydantic import ValidationError

from fixwright.domain.record import Record
from fixwright.domain.tree import Tree
from fixwright_tools.workspace.bench import SCRATCH, Bench
from fixwright_tools.workspace.search import inside
from fixwright_tools.workspace.search.splices import Splice

Manner = Literal["in_place", "process", "sandbox"]
"""What each trial gets to itself: a fork of a warm Python, a new process, or a new sandbox."""

_ANSWERS = "search/answers.jsonl"
_TRACE_AT_START = b"""import json, os, fixwright_tracer
fixwright_tracer.start(*json.loads(os.environ["FIXWRIGHT_TRACE"]))
"""


class Trial(NamedTuple):
    splices: Sequence[Splice]
    stdin: str
    traced: bool = False


class Outcome(Record):
    ending: Literal["finished", "crashed", "hung"]
    output: str = ""
    reached: list[dict[str, list[int]]] = []
    """The lines by file, for each Python process of a traced trial."""
    seconds: float = 0

    @property
    def lines(self) -> dict[str, frozenset[int]]:
        merged: dict[str, frozenset[int]] = {}
        for process in self.reached:
            for path, lines in process.items():
                merged[path] = merged.get(path, frozenset()).union(lines)
        return merged


def python_arguments(command: Sequence[str]) -> list[str] | None:
    """`[script, ...]` or `["-m", module, ...]`, if that is all that the command starts."""
    program, *arguments = command
    while arguments and arguments[0] in ("-u", "-B"):
        del arguments[0]
    if not re.fullmatch(r"python[\d.]*", program) or not arguments:
        return None
    is_module = arguments[0] == "-m" and len(arguments) > 1
    return arguments if is_module or not arguments[0].startswith("-") else None


@dataclass(frozen=True)
class Runner:
    bench: Bench
    base: Tree
    command: Sequence[str]
    manner: Manner
    usual_s: float
    """How long the command takes on the base. A trial that takes many times that has hung."""

    def run(self, trials: Sequence[Trial], deadline: float) -> list[Outcome]:
        """The outcomes in order, as far as time allows."""
        outcomes: list[Outcome] = []
        while len(outcomes) < len(trials) and (left := deadline - time.monotonic()) > 0:
            batch = trials[len(outcomes) :][: 1 if self.manner == "sandbox" else None]
            answered = self._start(batch, left)
            outcomes += answered
            if len(answered) < len(batch) and time.monotonic() < deadline:
                outcomes.append(Outcome(ending="crashed"))  # it took the sandbox down with it
        return outcomes

    def _start(self, trials: Sequence[Trial], seconds: float) -> list[Outcome]:
        inputs = list(dict.fromkeys(trial.stdin for trial in trials))
        job = {
            "command": self.command,
            "in_place": python_arguments(self.command) if self.manner == "in_place" else None,
            "inputs": inputs,
            "trials": [(each.splices, inputs.index(each.stdin), each.traced) for each in trials],
            "processor_s": 0.1 + 5 * self.usual_s,
            "wall_s": 1 + 10 * self.usual_s,
            "patience_s": seconds,
        }
        put = {
            "search/job.json": json.dumps(job).encode(),
            "search/server.py": (files(inside) / "server.py").read_bytes(),
            "search/fixwright_tracer.py": (files(inside) / "tracer.py").read_bytes(),
            "search/sitecustomize.py": _TRACE_AT_START,
        }
        server = ["python", f"{SCRATCH}/search/server.py"]
        run = self.bench.run(self.base, server, put=put, get=[_ANSWERS], timeout_s=seconds + 1)

        outcomes = []
        for line in run.files.get(_ANSWERS, b"").splitlines()[: len(trials)]:
            try:
                outcomes.append(Outcome.model_validate_json(line))
            except ValidationError:
                break
        return outcomes
