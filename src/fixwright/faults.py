"""Named points on both sides of every durable write and outside effect.

A sandbox's run has none, since it keeps nothing and is simply made again. A point does nothing
until code in the same process calls `watch`, as the crash tests do. No setting, file or profile
can.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType

Watcher = Callable[[str], None]

_watcher: Watcher | None = None
_require_lease: ContextVar[Callable[[], None]] = ContextVar("lease", default=lambda: None)


def watch(watcher: Watcher | None) -> None:
    """Have `watcher` called with each point's name. It may raise, wait or end the process."""
    global _watcher
    _watcher = watcher


def reach(point: str) -> None:
    if _watcher:
        _watcher(point)


@contextmanager
def around(effect: str) -> Iterator[None]:
    """The points `EFFECT:before` and, unless the block raises, `EFFECT:after`."""
    reach(f"{effect}:before")
    yield
    reach(f"{effect}:after")


@contextmanager
def outside(effect: str) -> Iterator[None]:
    """As `around`, for an effect that no fence can refuse. A job checks its lease first."""
    with around(effect):
        _require_lease.get()()
        yield


@contextmanager
def leased(require_lease: Callable[[], None]) -> Iterator[None]:
    """Within this, each outside effect first has to pass `require_lease`."""
    token = _require_lease.set(require_lease)
    try:
        yield
    finally:
        _require_lease.reset(token)


def caller_of(module: str) -> str:
    """The public function that called into `module`: a name for an effect that many share."""
    frame: FrameType | None = sys._getframe(1) if _watcher else None
    while frame:
        is_between = frame.f_globals["__name__"] in (module, "contextlib")
        if not is_between and not frame.f_code.co_name.startswith(("_", "<")):
            return frame.f_code.co_qualname.partition(".<locals>")[0]
        frame = frame.f_back
    return ""
