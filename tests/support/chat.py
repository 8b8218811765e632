"""A Slack incoming webhook, on loopback. It refuses what Slack refuses, and keeps the rest."""

import json
import re
from collections import deque
from contextlib import contextmanager

from tests.support.loopback import Response, http_server

KEY = "Zq8mV2xW7kLp4nRt9sYb6cDf"
HANG_UP = object()
"""The message is posted, and the reply is lost."""


def refuses(status, error, **headers):
    return Response(error.encode(), status, headers)


def links(text):
    """All that Slack would read as a link or a mention."""
    return re.findall(r"<([^|>]*)", text)


class Channel:
    def __init__(self):
        self.messages, self.tries, self.script = [], 0, deque()

    def _answer(self, method, path, headers, body):
        self.tries += 1
        if (method, path) != ("POST", f"/services/T1/B1/{KEY}"):
            return refuses(404, "no_service")
        if headers["Content-Type"] != "application/json":
            return refuses(400, "invalid_payload")
        if not (text := json.loads(body).get("text")):
            return refuses(400, "no_text")

        scripted = self.script.popleft() if self.script else None
        if isinstance(scripted, Response):
            return scripted
        self.messages.append(text)
        if scripted is HANG_UP:
            raise ConnectionAbortedError
        return Response(b"ok", headers={"Content-Type": "text/html"})


@contextmanager
def channel():
    double = Channel()
    with http_server(double._answer) as url:
        double.url = f"{url}/services/T1/B1/{KEY}"
        yield double
