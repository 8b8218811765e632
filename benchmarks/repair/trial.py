"""One case, from its clone to its result. Whatever goes wrong is in the result, never raised."""

import json
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.repair.cases import Bug
from benchmarks.repair.clones import Clone
from benchmarks.repair.judge import judge_for
from benchmarks.repair.predictions import model_patch
from benchmarks.repair.product import Product
from benchmarks.repair.project import project_of, tree_at
from benchmarks.repair.results import Result
from benchmarks.repair.transcript import transcript_of
from fixwright.disk.files import write_whole
from fixwright.domain.errors import Refusal
from fixwright.domain.record import JsonObject
from fixwright.domain.tree import Tree, patch_between, unified_diff
from fixwright.git import Repository, inside

RESULT, DIFF, PULL_REQUEST, LOG = "result.json", "patch.diff", "pull-request.md", "log.txt"
CASE, TRANSCRIPT, RECORDING = "case.json", "transcript.md", "recording.json"


@dataclass(frozen=True)
class Conditions:
    """What every case of a run has in common."""

    out: Path
    cache: Path
    timeout_s: float
    variables: Mapping[str, str]
    replay: Path | None

    def variables_for(self, bug: Bug) -> dict[str, str]:
        variables = {**self.variables, "FIXWRIGHT_CACHE_DIR": str(self.cache)}
        if self.replay:
            recording = self.replay / bug.id / RECORDING
            variables |= {"FIXWRIGHT_PLANNER": "replay", "FIXWRIGHT_RECORDING": str(recording)}
        return variables


class Trial:
    def __init__(self, bug: Bug, clone: Clone, conditions: Conditions) -> None:
        self._bug, self._clone, self._conditions = bug, clone, conditions
        self._folder = conditions.out / bug.id
        self._found: dict[str, Any] = {"id": bug.id}

    def run(self) -> Result:
        self._folder.mkdir(parents=True, exist_ok=True)
        for name in (
            RESULT,
            DIFF,
            PULL_REQUEST,
            LOG,
            CASE,
            TRANSCRIPT,
            RECORDING,
        ):  # an earlier run's
            (self._folder / name).unlink(missing_ok=True)

        with self._noting_errors(), tempfile.TemporaryDirectory(prefix="repair-") as scratch:
            self._attempt(Path(scratch))
        result = Result(**self._found)
        write_whole(self._folder / RESULT, json.dumps(result.plain(), indent=1) + "\n")
        return result

    def _attempt(self, scratch: Path) -> None:
        bug, conditions = self._bug, self._conditions
        project = project_of(bug, self._clone)
        judge = judge_for(bug, project, conditions.cache)  # first: what cannot run costs no tokens
        repository = scratch / "project"
        self._clone.copy_base(repository)

        variables = conditions.variables_for(bug)
        product = Product(scratch / "home", variables, self._folder / LOG)
        request = self._fix(product, repository)["pull_request"]

        published: Tree | None = None
        if request:
            root, branch = project.profile.root, request["branch"]
            published = tree_at(Repository(repository), branch, root)
            write_whole(self._folder / DIFF, unified_diff(project.base, published))
            write_whole(self._folder / PULL_REQUEST, request["body"])
            source = patch_between(project.base, judge.source_of(published))
            paths = [inside(root, path) for path in source]
            self._found["model_patch"] = model_patch(repository, self._clone.base, branch, paths)
        self._found["judgement"] = judge.judge(published)

    def _fix(self, product: Product, repository: Path) -> JsonObject:
        started = time.perf_counter()
        try:
            case = product.fix(repository, self._bug, self._conditions.timeout_s)
            self._note(case)
            return case
        finally:
            self._found["seconds"] = round(time.perf_counter() - started, 1)
            with self._noting_errors():
                self._keep_history(product)

    def _keep_history(self, product: Product) -> None:
        if case := product.history(self._folder / RECORDING):
            self._found["usage"] = case["usage"]  # a `fix` that died has spent it all the same
            self._found["input_tokens_by_role"] = _input_tokens_by_role(case)
            write_whole(self._folder / CASE, json.dumps(case, indent=1) + "\n")
            write_whole(self._folder / TRANSCRIPT, transcript_of(self._bug.id, case))

    def _note(self, case: JsonObject) -> None:
        fields = "outcome", "reason", "planner", "usage", "cautions", "fail_to_pass"
        self._found |= {field: case[field] for field in fields if case.get(field)}
        self._found["published"] = case["pull_request"] is not None

    @contextmanager
    def _noting_errors(self) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            self._found["error"] = str(refusal)
        except Exception as error:
            self._found["error"] = f"{type(error).__name__}: {error}"
            with (self._folder / LOG).open("a") as log:
                traceback.print_exc(file=log)


def _input_tokens_by_role(case: JsonObject) -> dict[str, int]:
    tokens: Counter[str] = Counter()
    for execution in case["executions"]:
        tokens[execution["role"]] += sum(call["input_tokens"] for call in execution["calls"])
    return dict(tokens)
