"""A child process that reports line by line, so that its parent knows how far it came."""

from __future__ import annotations

import contextlib
import json
import os
import resource
import select
import signal
from collections.abc import Iterator
from typing import Any

_as_json, _write = json.JSONEncoder().encode, os.write  # tests patch these
_OUT_OF_TIME = (signal.SIGPROF, signal.SIGALRM)


def tell(descriptor: int, message: Any) -> None:
    data = (_as_json(message) + "\n").encode()
    while data:
        data = data[_write(descriptor, data) :]


def allow(seconds: float, expire: Any = signal.SIG_DFL) -> None:
    """End this process after so much work. The clock gets longer: the machine may be busy."""
    for number in _OUT_OF_TIME:
        signal.signal(number, expire)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    signal.setitimer(signal.ITIMER_REAL, seconds and _by_the_clock(seconds))


def _by_the_clock(seconds: float) -> float:
    return 0.5 + 2 * seconds


class Fork:
    """Making one forks: both processes go on from there, and `is_child` tells them apart."""

    def __init__(self, memory_bytes: int) -> None:
        self._heard, self.pipe = os.pipe()
        self._pid = os.fork()
        self.is_child, self.hung = self._pid == 0, False
        os.close(self._heard if self.is_child else self.pipe)
        if self.is_child:
            os.setpgid(0, 0)
            with contextlib.suppress(ValueError, OSError):  # the sandbox's limit may be lower
                resource.setrlimit(resource.RLIMIT_DATA, (memory_bytes, memory_bytes))

    def messages(self, longest_s: float) -> Iterator[Any]:
        """What the child tells, until it ends or is silent for longer than any step may take."""
        rest = b""
        while spoke := select.select([self._heard], [], [], 1 + _by_the_clock(longest_s))[0]:
            if not (data := os.read(self._heard, 1 << 16)):
                break
            *lines, rest = (rest + data).split(b"\n")
            yield from map(json.loads, lines)

        os.close(self._heard)
        for kill in (os.killpg, os.kill):
            with contextlib.suppress(OSError):
                kill(self._pid, signal.SIGKILL)
        status = os.waitpid(self._pid, 0)[1]
        self.hung = not spoke or (os.WIFSIGNALED(status) and os.WTERMSIG(status) in _OUT_OF_TIME)
