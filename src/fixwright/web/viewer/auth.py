"""Authentication: who a request is from, by a token or by a sign-in proxy.

A token is its row's id, and a MAC of that row under the registry's secret. A browser's cookie
does not hold the token, but a session of it, which signing out ends.
"""

import base64
import hashlib
import hmac
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass

from fastapi import Request

from fixwright.domain.errors import BadInput, Outage, Refusal
from fixwright.domain.record import canonical
from fixwright.domain.viewers import ID_LENGTH, Person, Role, ViewerToken, dsn_key, is_name
from fixwright.mesh.node import Node
from fixwright.mesh.signing import VIEWER, key_id
from fixwright.settings import Settings, revealed

SIGN_OUT = "/oauth2/sign_out"
SHORTEST_SECRET = 32
PREFIX = "fwv"
SESSION_S = 30 * 86_400

_SIGN_IN = "Sign in with a token from `fixwright token create`."


class Proxy:
    """A sign-in proxy, which is trusted only if it sends the secret that we share.

    oauth2-proxy sends `Authorization: Basic EMAIL:SECRET` and `X-Forwarded-Groups`, and drops
    whatever the browser sent under those names.
    """

    def __init__(self, settings: Settings) -> None:
        self._secret = revealed(settings.proxy_secret)
        if self._secret and (len(self._secret) < SHORTEST_SECRET or ":" in self._secret):
            raise BadInput(
                f"FIXWRIGHT_PROXY_SECRET: use {SHORTEST_SECRET} characters or more, and no colon."
            )
        self._emails = _listed(_lower(settings.approver_emails))
        self._groups = _listed(settings.approver_groups)
        if any("=" in group for group in self._groups):  # CN=a,OU=b would let in all of OU=b
            raise BadInput("FIXWRIGHT_APPROVER_GROUPS: commas separate groups, so use plain names.")

    def person(self, request: Request) -> Person | None:
        scheme, _, login = request.headers.get("Authorization", "").partition(" ")
        if not self._secret or scheme.lower() != "basic":
            return None
        try:
            email, _, secret = base64.b64decode(login, validate=True).decode().rpartition(":")
        except ValueError:
            return None
        if not (hmac.compare_digest(secret.encode(), self._secret.encode()) and is_name(email)):
            return None

        sent = request.headers.get("X-Forwarded-Groups", "").encode("latin-1")
        groups = _listed(sent.decode(errors="replace"))
        approves = _lower(email) in self._emails or not groups.isdisjoint(self._groups)
        return Person(name=email, role="approver" if approves else "reader")


def _listed(text: str) -> set[str]:
    return {each.strip() for each in text.split(",")} - {""}


def _lower(email: str) -> str:
    """Lowers only ASCII: `str.lower` would also turn the Kelvin sign into someone else's k."""
    return email.encode().lower().decode()


@dataclass(frozen=True)
class Session:
    person: Person
    form_secret: str
    """The CSRF token that each of this session's forms carries."""


@dataclass(frozen=True)
class _Cookie:
    token: str
    session: str
    expires_at: float


class _UnknownToken(Refusal):
    """No such token was ever made."""


class Authenticator:
    def __init__(self, node: Node) -> None:
        self._tokens, self._node = node.store.viewer_tokens, node
        self.proxy = Proxy(node.settings)
        # A browser shares cookies between ports, so each installation needs a name of its own.
        first_key = node.trust.identity(node.name).keys[0]
        self.cookie = f"fixwright_session_{key_id(first_key)[:8]}"

    def issue(self, name: str, role: Role, expires_at: float | None = None) -> str:
        return self.grant(name, role, expires_at, call=secrets.token_hex())[1]

    def grant(
        self, name: str, role: Role, expires_at: float | None, *, call: str
    ) -> tuple[ViewerToken, str]:
        """A token and its text. There is one for each `call`, however often that is repeated."""
        token_id = self._mac("id", call, name, role)[:ID_LENGTH]
        token = ViewerToken(
            id=token_id, name=name, role=role, created_at=time.time(), expires_at=expires_at
        )
        self._tokens.add(token)
        stored = self._tokens.get(token_id) or token
        if (stored.name, stored.role) != (name, role):
            raise Refusal("conflict", f"The record of token {token_id} was altered. Make another.")
        return stored, self._text_of(stored)

    def holder_of(self, text: str) -> Person:
        if (holder := self._holder_of(text)).role == "observer":
            raise Refusal("unauthenticated", "That token is for posting observations, and no more.")
        return holder

    def observer_of(self, text: str) -> str:
        """The service that an observer's token belongs to."""
        with suppress(_UnknownToken):
            if (holder := self._holder_of(text)).role == "observer":
                return holder.name
        advice = "Send one from `fixwright token create SERVICE --role observer` as a bearer token."
        raise Refusal("unauthenticated", advice)

    def observer_of_dsn(self, key: str) -> str:
        """As `observer_of`, by the key of a DSN."""
        token = self._tokens.get(key[:ID_LENGTH]) if key.isalnum() else None
        text = self._text_of(token) if token else ""
        if (
            token
            and token.role == "observer"
            and hmac.compare_digest(key.encode(), dsn_key(text).encode())
        ):
            return self.observer_of(text)
        advice = "Use the DSN from `fixwright token create SERVICE --role observer`."
        raise Refusal("unauthenticated", advice)

    def caller_key(self, service: str) -> bytes:
        """The key with which the callers of that service are hashed."""
        return self._mac("callers", service).encode()

    def _holder_of(self, text: str) -> Person:
        token_id = text.removeprefix(f"{PREFIX}_").partition("_")[0]
        token = self._tokens.get(token_id) if len(token_id) == ID_LENGTH else None
        if token is None or not hmac.compare_digest(text.encode(), self._text_of(token).encode()):
            raise _UnknownToken("unauthenticated", _SIGN_IN)
        if token.state(time.time()) != "active":
            advice = "`fixwright token create` makes another."
            raise Refusal("unauthenticated", f"That token has expired, or was revoked. {advice}")
        return Person(name=token.name, role=token.role)

    def session(self, request: Request) -> Session:
        if person := self.proxy.person(request):
            return Session(person, self._mac("proxied form", person.name))
        token = bearer(request)
        if not token and (cookie := self._cookie_in(request)):
            token = "" if self._tokens.has_signed_out(cookie.session) else cookie.token
        return Session(self.holder_of(token), self._mac("form", token))

    def begin_session(self, token: str) -> str:
        """The cookie for it."""
        self.holder_of(token)
        said = f"{token.split('_')[1]}.{secrets.token_hex(16)}.{int(time.time()) + SESSION_S}"
        return f"{said}.{self._mac('session', said, token)}"

    def end_session(self, request: Request) -> None:
        if cookie := self._cookie_in(request):
            self._tokens.sign_out(cookie.session, cookie.expires_at)

    def _cookie_in(self, request: Request) -> _Cookie | None:
        said, _, mac = request.cookies.get(self.cookie, "").rpartition(".")
        if said.count(".") != 2:
            return None
        token_id, session, expires_at = said.split(".")
        token = self._text_of(row) if (row := self._tokens.get(token_id)) else ""
        if not hmac.compare_digest(mac.encode(), self._mac("session", said, token).encode()):
            return None
        return _Cookie(token, session, int(expires_at)) if time.time() < int(expires_at) else None

    def _text_of(self, token: ViewerToken) -> str:
        mac = self._mac("token", token.id, token.name, token.role, token.expires_at)
        return f"{PREFIX}_{token.id}_{mac}"

    def _mac(self, *parts: object) -> str:
        secret = self._node.key.secret(VIEWER)
        return hmac.new(secret, canonical(list(parts)), hashlib.sha256).hexdigest()[:40]


def bearer(request: Request) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def is_from_our_page(request: Request) -> bool:
    """Whether it is same-origin. Over plain HTTP, browsers say so only on loopback."""
    return request.headers.get("Sec-Fetch-Site", "same-origin") == "same-origin"


def public_refusal(refusal: Refusal) -> Refusal:
    """The refusal as shown before sign-in. A database driver's message names hosts and users."""
    if refusal.code == "database_unavailable":
        return Outage(refusal.code, "The database is unavailable.")
    return refusal
