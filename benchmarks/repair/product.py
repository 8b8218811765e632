"""The `fixwright` command, run as a user runs it, with a home of its own for each case."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from benchmarks.repair.cases import Bug
from fixwright.domain.errors import Refusal
from fixwright.domain.record import JsonObject
from fixwright.domain.text import one_line

# Empty, not absent, or a `.env` would bring them back, and the cases would share their memory.
_UNSHARED = {"FIXWRIGHT_DATABASE_URL": "", "FIXWRIGHT_REGISTRY_URL": ""}


@dataclass(frozen=True)
class Product:
    home: Path
    variables: Mapping[str, str]
    log: Path
    """Where the command's progress goes, as it is printed."""

    def fix(self, repository: Path, bug: Bug, timeout_s: float) -> JsonObject:
        flags = [f"--suite={place}" for place in bug.suite]
        flags += [f"--root={bug.root}"] if bug.root else []
        flags += ["--allow-test-changes"] if bug.allow_test_changes else []
        arguments = str(repository), f"--report={bug.report}", *flags
        return self._ask("fix", *arguments, timeout_s=timeout_s)

    def history(self, recording: Path) -> JsonObject | None:
        """The home's case in full, even if `fix` died. Its replies are written to `recording`."""
        if not (cases := self._ask("cases")["cases"]):
            return None
        return self._ask("case", cases[0]["id"], "--full", f"--record={recording}")

    def _ask(self, command: str, *arguments: str, timeout_s: float | None = None) -> JsonObject:
        words = "-m", "fixwright", command, *arguments, "--json", f"--home={self.home}"
        with self.log.open("ab") as log:
            try:
                done = subprocess.run(
                    [sys.executable, *words],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    env={**os.environ, **_UNSHARED, **self.variables},
                    timeout=timeout_s,
                )
            except subprocess.TimeoutExpired:
                message = f"fixwright {command} was stopped after {timeout_s:g} s (--timeout)."
                raise Refusal("timed_out", message) from None

        try:
            answer: JsonObject = json.loads(done.stdout)
        except ValueError:
            last_line = self.log.read_text(errors="replace").strip().rpartition("\n")[2]
            message = f"fixwright {command} ended with status {done.returncode} and no answer."
            raise Refusal("crashed", one_line(f"{message} {last_line}", 500)) from None
        if error := answer.get("error"):
            raise Refusal(error["code"], error["message"])
        return answer
