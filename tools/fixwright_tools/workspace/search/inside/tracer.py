"""Records which lines of the project a Python process reaches."""

from __future__ import annotations

import atexit
import json
import os
import sys
import threading
from pathlib import Path
from types import FrameType
from typing import Any


def start(root: str, report: str) -> None:
    """Trace this process, and add one line of JSON to `report` when it ends."""
    reached: dict[str, set[int]] = {}

    def on_line(frame: FrameType, _event: str, _argument: Any) -> Any:
        reached[frame.f_code.co_filename].add(frame.f_lineno)
        return on_line

    def on_call(frame: FrameType, _event: str, _argument: Any) -> Any:
        name = frame.f_code.co_filename
        if name.startswith(root) or not name.startswith(("/", "<")):
            reached.setdefault(name, set())
            return on_line
        return None

    def write() -> None:
        sys.settrace(None)
        lines = {os.path.relpath(name, root): sorted(each) for name, each in reached.items()}
        with Path(report).open("a") as file:
            file.write(json.dumps(lines) + "\n")

    atexit.register(write)
    threading.settrace(on_call)
    sys.settrace(on_call)
