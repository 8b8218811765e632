"""GitLab's errors. `message` is a text, a list or a map; the framework's own have `error`."""

from tests.support.github.messages import json_answer as _json_answer


def json_answer(document, status=200, headers=None):
    """With no charset: python-gitlab compares the whole header."""
    return _json_answer(document, status, {"Content-Type": "application/json", **(headers or {})})


class Refused(Exception):
    def __init__(self, status, message=None, **document):
        self.answer = json_answer(document or {"message": message}, status)


def not_found(what=None):
    return Refused(404, f"404 {what} Not Found" if what else "404 Not found")


def unauthorized():
    return Refused(401, "401 Unauthorized")


def forbidden():
    return Refused(403, "403 Forbidden")
