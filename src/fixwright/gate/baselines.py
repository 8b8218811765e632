"""Keeps what the base's suite gave, for later processes.

Each is signed together with its key, since a result that anything could write is no evidence.
"""

import hmac
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from fixwright.disk.caches import in_use
from fixwright.disk.files import write_whole
from fixwright.gate.environment_errors import is_exhaustion
from fixwright.languages.suite import SuiteRun


@dataclass(frozen=True)
class Baseline:
    run: SuiteRun
    files: Sequence[str] | None = None
    """The test files that were run, if the suite is too large to run whole."""
    set_aside: Mapping[str, str] = field(default_factory=dict)
    """Those that were tried and gave no results, each with the cause."""


_JSON = TypeAdapter(Baseline)


@dataclass(frozen=True)
class Baselines:
    folder: Path
    secret: bytes = field(repr=False)

    def get(self, key: str) -> Baseline | None:
        with in_use(file := self._file(key)), suppress(FileNotFoundError, ValidationError):
            signature, _, data = file.read_bytes().partition(b"\n")
            if hmac.compare_digest(signature, self._signature(key, data)):
                return _JSON.validate_json(data)
        return None

    def keep(self, key: str, baseline: Baseline) -> None:
        """Unless it may show only the state of the machine."""
        run = baseline.run
        if run.cut_short or any(is_exhaustion(run.message(test)) for test in run.failing):
            return
        data = _JSON.dump_json(baseline)
        with in_use(file := self._file(key)):
            write_whole(file, (self._signature(key, data) + b"\n" + data).decode(), 0o600)

    def forget(self, key: str) -> None:
        self._file(key).unlink(missing_ok=True)

    def _file(self, key: str) -> Path:
        return self.folder / key[:32]

    def _signature(self, key: str, data: bytes) -> bytes:
        return hmac.new(self.secret, key.encode() + data, "sha256").hexdigest().encode()
