"""Tells a person what the gate is doing: each stage that is under way, and its tests so far."""

import contextvars
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from fixwright.domain.errors import Refusal
from fixwright.domain.tree import Tree
from fixwright.sandbox.environment import ReadPosition, Run, Wrapper

FIRST_S = 5
EVERY_S = 15


@dataclass(eq=False)
class Stage:
    name: str
    expected: int = 0
    """How many tests it has, for a runner that does not say."""
    position: ReadPosition | None = None

    def __str__(self) -> str:
        if not (position := self.position and self.position()):
            return self.name
        return (
            f"{self.name}, {position.model_copy(update={'total': position.total or self.expected})}"
        )


class Tracker:
    def __init__(self) -> None:
        self._stages: list[Stage] = []

    @contextmanager
    def during(self, stage: Stage) -> Iterator[None]:
        self._stages.append(stage)
        try:
            yield
        finally:
            self._stages.remove(stage)

    @contextmanager
    def telling(self, say: Callable[[str], None]) -> Iterator[None]:
        done = threading.Event()

        def tell() -> None:
            pause = FIRST_S
            while not done.wait(pause):
                if line := "; ".join(map(str, list(self._stages))):
                    pause = EVERY_S
                    with suppress(Refusal):  # the runs go on while the database is down
                        say(line)

        teller = threading.Thread(target=contextvars.copy_context().run, args=[tell], daemon=True)
        teller.start()
        try:
            yield
        finally:
            done.set()
            teller.join()


@dataclass
class Tracked(Wrapper):
    """An environment whose runs are a stage."""

    tracker: Tracker
    stage: str
    expected: int = 0

    def run(self, tree: Tree, command: Sequence[str], **options: Any) -> Run:
        stage = Stage(self.stage, self.expected)

        def follow(position: ReadPosition) -> None:
            stage.position = position

        with self.tracker.during(stage):
            return self.environment.run(tree, command, on_start=follow, **options)
