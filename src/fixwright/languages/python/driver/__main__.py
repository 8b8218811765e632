"""Answers each observation on standard input with what the app makes of its request.

python -m fixwright_replay MODULE:APP [DJANGO FIXTURE]...
"""

from __future__ import annotations

import importlib
import inspect
import json
import sys
from contextlib import redirect_stdout
from typing import Any

from . import wsgi
from .exceptions import Watcher


def load(name: str) -> Any:
    module, _, attribute = name.partition(":")
    found = getattr(importlib.import_module(module), attribute.partition("()")[0])
    app = found() if attribute.endswith("()") else found
    if not (_takes(app, 2) or _takes(app, 3)):  # or every request would be a 500
        sys.exit(f"{name} is not an app. For a function that makes one, add `()`.")
    return app


def _takes(app: Any, count: int) -> bool:
    try:
        inspect.signature(app).bind(*range(count))
    except TypeError:
        return False
    except ValueError:  # compiled code may have no signature
        pass
    return True


def protocol_of(app: Any) -> str:
    settings = getattr(sys.modules.get("django.conf"), "settings", None)
    if settings is not None and settings.configured and getattr(settings, "ROOT_URLCONF", None):
        return "django_client"
    is_async = inspect.iscoroutinefunction(app) or inspect.iscoroutinefunction(type(app).__call__)
    return "asgi" if is_async else "wsgi"


def answers_of(app: Any, requests: list[dict[str, Any]], fixtures: list[str]) -> list[Any]:
    protocol, watcher = protocol_of(app), Watcher()
    sender = importlib.import_module(f"{__package__}.{protocol}")
    if protocol != "django_client":
        results = sender.send_all(watcher.around(app, protocol), requests)
    else:
        results = []

        def by_the_client(environ: Any, start_response: Any) -> list[bytes]:
            results.append({"status": 500})
            results[-1] = sender.send(requests[len(results) - 1])
            start_response(str(results[-1]["status"]), [])
            return []

        with sender.empty_databases(fixtures):
            wsgi.send_all(watcher.around(by_the_client, "wsgi"), requests)
    return [
        {"result": result, "exception": raised} for result, raised in zip(results, watcher.raised)
    ]


def main() -> None:
    observations = [json.loads(line) for line in sys.stdin if line.strip()]
    # Telemetry may hold only part of a request. It gets an empty result, which matches no record.
    whole = [each for each in observations if {"method", "path"} <= each["request"].keys()]
    if observations and not whole:
        fault = "There is no request.method or request.path"
        sys.exit(f"{fault}. `replay.app` needs them, as the middleware records them.")

    with redirect_stdout(sys.stderr):  # a line that the app leaves open would swallow an answer
        answers = answers_of(load(sys.argv[1]), [each["request"] for each in whole], sys.argv[2:])
    print()
    for each in observations:
        answer = answers.pop(0) if each in whole else {"result": {}}
        print(json.dumps({"id": each["id"], **answer}))


if __name__ == "__main__":
    main()
