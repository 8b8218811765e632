"""An operation such as `GET /users/17`, without the ids that would split one defect into many."""

import re

PLACEHOLDER = "{id}"

_ID = re.compile(r"(?i)(?<=/)(?:\d+|[0-9a-f-]{32,36}|(?=[a-f]*\d)[0-9a-f]{12,})(?=/|$)")


def without_ids(operation: str) -> str:
    return _ID.sub(PLACEHOLDER, operation.partition("?")[0]) if "/" in operation else operation


def matches(route: str, operation: str) -> bool:
    """Whether that operation is one of those that `route` stands for."""
    pattern = "[^/]*".join(map(re.escape, route.split(PLACEHOLDER)))
    return re.fullmatch(pattern, without_ids(operation)) is not None
