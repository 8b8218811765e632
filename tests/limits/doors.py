"""Each door that takes a body, and each way of sending one."""

import hmac
import secrets
import time
from itertools import chain

from fixwright.domain.record import digest
from fixwright.mesh import tokens
from fixwright.mesh.tokens import Claims, Scope
from tests.limits.capped import MIB, SECRET
from tests.limits.observations import repeated, sound

CAPABILITY = "/capabilities/revoke_viewer_token"
DOORS = {
    CAPABILITY: (b'{"which": "nobody"}', "No token has the id or name nobody"),
    "/observations": (sound()[0] + b"\n", '"invalid":0'),
    "/submissions": (
        b'{"service": "none", "task_key": "k", "changes": '
        b'[{"path": "a", "expected_sha256": null, "replacement": ""}]}',
        "No service named none",
    ),
    "/webhooks/alertmanager": (b'{"alerts": []}', '"new":0'),
    "/webhooks/github": (b"{}", '"duplicate":false'),
}
"""A body for each, and a part of the answer that shows that it was read to its end."""


def send(rig, path, body, content=None, headers=()):
    """With credentials for `body`. What goes is `content`, if that is given."""
    signature = hmac.new(SECRET.encode(), body, "sha256").hexdigest()
    headers = {
        "X-Hub-Signature-256": f"sha256={signature}",
        "X-GitHub-Delivery": secrets.token_hex(8),
        "X-GitHub-Event": "ping",
        **dict(headers),
    }
    if path == CAPABILITY:
        headers["Authorization"] = signed(rig, body)
    return rig.post(path, body if content is None else content, headers)


def signed(rig, body):
    claims = Claims(
        id=secrets.token_hex(8),
        caller="operator",
        audience="registry",
        capability=CAPABILITY.rpartition("/")[2],
        body=digest(body),
        scope=Scope(),
        expires_at=time.time() + tokens.VALID_S,
    )
    return tokens.sign(rig.node("operator").key, claims)


def to(path, *, chunked):
    def attempt(rig, size):
        rig.serve()
        opening, was_read = DOORS[path]
        lines = repeated(b" " * 1023 + b"\n", (size - len(opening)) // 1024)
        pieces = chain([opening], lines, [b" " * ((size - len(opening)) % 1024)])
        if size <= 16 * MIB:
            pieces = list(pieces)
        body = b"".join(pieces) if isinstance(pieces, list) else opening
        answer = send(
            rig, path, body, iter(pieces), {} if chunked else {"Content-Length": str(size)}
        )
        assert answer.status_code == 413 or was_read in answer.text, answer.text
        return answer.json()["message"] if answer.status_code == 413 else ""

    return attempt
