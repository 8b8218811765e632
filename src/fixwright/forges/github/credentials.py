"""Which credential in the environment serves which purpose. None leaves GITHUB_API_URL's host.

A credential is a fixed token, or a GitHub App, whose key gets short-lived tokens for one repository
and one purpose.
"""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from fixwright.domain.errors import Refusal
from fixwright.domain.profile import Profile
from fixwright.domain.profile.credentials import GITHUB
from fixwright.domain.record import digest
from fixwright.domain.redaction import conceal, conceal_for_a_day
from fixwright.forges.api import Json
from fixwright.forges.cache import LruCache
from fixwright.forges.github.address import Address, configured_api
from fixwright.forges.github.client import Client, Credential
from fixwright.forges.remote import NO_HELPER, basic_login
from fixwright.settings.environment import own_secret, variable

RETRY_S = 0.5
KEPT_S = 45 * 60  # a token lasts an hour, and must outlive whatever it was handed to

TO_FETCH = {"metadata": "read", "contents": "read"}
TO_PUSH = {"metadata": "read", "contents": "write"}
TO_DRAFT = {**TO_PUSH, "pull_requests": "write"}
"""GitHub converts a pull request to a draft only for a token that may also write contents."""
TO_CALL = {
    **TO_FETCH,
    "pull_requests": "write",
    "issues": "write",
    "statuses": "write",
    "checks": "read",
    "actions": "read",
    "members": "read",
}

_WRITE, _READ = GITHUB
_LEVELS = [None, "read", "write", "admin"]
_tokens: LruCache[tuple[str, float]] = LruCache(1000)


def _no_token(message: str) -> Refusal:
    return Refusal("no_token", message, credential="github")


def grants(granted: Mapping[str, str], permission: str, level: str) -> bool:
    return _LEVELS.index(granted.get(permission)) >= _LEVELS.index(level)


@dataclass(frozen=True)
class App:
    """The App as itself, which can only describe itself and create tokens."""

    api: str
    id: str
    key: str = field(repr=False)

    @property
    def name(self) -> str:
        return f"the key of GitHub App {self.id}"

    @property
    def account(self) -> str:
        return f"{self.api} app {self.id} {digest(self.key.encode())}"

    def token(self) -> str:
        from github import Auth
        from jwt import PyJWTError

        try:
            return Auth.AppAuth(self.id, self.key).token
        except (PyJWTError, ValueError, TypeError, AttributeError):
            message = "The GitHub App's private key is not an RSA key in PEM form."
            raise _no_token(f"{message} Use the .pem file that GitHub gave.") from None

    def renew(self) -> bool:
        return False


class Installation:
    """The App on one repository, with as much of `wanted` as its owner granted.

    PyGithub's `AppInstallationAuth` cannot narrow a token to one repository, or drop a revoked
    one, so only the App's own JWT is PyGithub's.
    """

    def __init__(self, app: App, api: "Api", wanted: Mapping[str, str]) -> None:
        address = api.address
        self.name = f"GitHub App {app.id}"
        self.account = f"{app.account} {address.owner.lower()}"
        self._wanted = wanted
        self._as_app = api.client(app)
        self._key = app.account, address.slug.lower(), *wanted.items()

    def token(self) -> str:
        token, until = _tokens.get(self._key) or ("", 0)
        if time.time() >= until:
            token = self._create_token()
            _tokens.put(self._key, (token, time.time() + KEPT_S))
        return token

    def renew(self) -> bool:
        _tokens.put(self._key, ("", 0))
        return True

    def login(self) -> str:
        return f"{self._as_app.get('/app')['slug']}[bot]"

    def describe(self) -> Json:
        if found := self._as_app.find(self._as_app.path("installation")):
            return found
        slug = self._as_app.address.slug
        message = f"{self.name} is not installed on {slug}, or there is no such repository."
        advice = "Install it from the App's settings."
        raise Refusal("forge_refused", f"{message} {advice}", credential="github")

    def _create_token(self) -> str:
        client, installation = self._as_app, self.describe()
        granted = installation["permissions"]
        if not grants(granted, "contents", self._wanted["contents"]):
            needed = f"contents={self._wanted['contents']} on {client.address.slug}"
            message = f"{self.name} needs the permission {needed}."
            raise Refusal("forge_refused", message, credential="github")

        permissions = {
            name: min(level, granted[name], key=_LEVELS.index)
            for name, level in self._wanted.items()
            if name in granted
        }
        path = f"/app/installations/{installation['id']}/access_tokens"
        narrowed = {"repositories": [client.address.name], "permissions": permissions}
        token: str = client.retry(lambda: client.write("POST", path, narrowed))["token"]
        conceal_for_a_day(token)
        return token


@dataclass(frozen=True)
class Token:
    """A fixed token, or the lack of one."""

    api: str
    name: str
    value: str | None = field(default=None, repr=False)

    @property
    def account(self) -> str:
        return f"{self.api} {digest((self.value or '').encode())}"

    def token(self) -> str | None:
        return self.value

    def renew(self) -> bool:
        return False


@dataclass(frozen=True)
class Api:
    """One repository's API, with a client for each purpose. It is safe to share between threads.

    A token that the profile names comes first, and no other is used in its place.
    """

    address: Address
    retry_s: float = RETRY_S
    max_wait_s: float = 0
    profile: Profile | None = None

    def at(self, address: Address) -> "Api":
        return replace(self, address=address)

    def client(self, credential: Credential) -> Client:
        return Client(self.address, credential, self.retry_s, self.max_wait_s)

    @property
    def reader(self) -> Client:
        return self.client(
            self._own(_WRITE)
            or self._app(TO_CALL)
            or self._token("GITHUB_TOKEN")
            or self._own(_READ)
            or self._token("GITHUB_READ_TOKEN")
            or self._anonymous()
        )

    @property
    def writer(self) -> Client:
        return self.client(self.to_write(TO_CALL))

    def to_fetch(self) -> Credential:
        return (
            self._own(_READ)
            or self._own(_WRITE)
            or self._token("GITHUB_READ_TOKEN")
            or self._app(TO_FETCH)
            or self._token("GITHUB_TOKEN")
            or self._anonymous()
        )

    def to_write(self, wanted: dict[str, str]) -> Credential:
        if credential := self._own(_WRITE) or self._app(wanted) or self._token("GITHUB_TOKEN"):
            return credential
        advice = self._other_host() or (
            "set GITHUB_TOKEN, or GITHUB_APP_ID and GITHUB_APP_PRIVATE_KEY"
        )
        message = f"There is no credential to write to {self.address.slug}: {advice}."
        raise _no_token(message)

    def _anonymous(self) -> Token:
        reason = self._other_host() or "neither GITHUB_TOKEN nor GITHUB_READ_TOKEN is set"
        return Token(self.address.api, f"no token, since {reason}")

    def _other_host(self) -> str | None:
        if (api := configured_api()) == self.address.api:
            return None
        return f"credentials go only to GITHUB_API_URL ({api}), and it is on {self.address.web}"

    def _own(self, key: str) -> Token | None:
        if not (self.profile and (value := own_secret(self.profile, key))):
            return None
        (name,) = self.profile.credentials.among(key)
        if reason := self._other_host():
            raise _no_token(f"{name} cannot serve {self.address.slug}: {reason}.")
        return Token(self.address.api, name, value)

    def _token(self, name: str) -> Token | None:
        if self._other_host() or not (value := variable(name)):
            return None
        conceal(value)
        if not re.fullmatch(r"[!-~]+", value):
            raise _no_token(f"{name} holds characters that no token has.")
        return Token(self.address.api, name, value)

    def _app(self, wanted: dict[str, str]) -> Installation | None:
        if self._other_host() or not (app_id := variable("GITHUB_APP_ID")):
            return None
        return Installation(App(self.address.api, app_id, _private_key()), self, wanted)


def git_config(address: Address, *, write: bool, profile: Profile | None = None) -> dict[str, str]:
    """Entries that authorise git at `address.clone_url` alone. Ask anew for each command."""
    api = Api(address, profile=profile)
    token = (api.to_write(TO_PUSH) if write else api.to_fetch()).token()
    if token is None:
        return {}
    header = basic_login(address.clone_url, f"x-access-token:{token}", conceal_for_a_day)
    return header | NO_HELPER if profile and profile.credentials.among(*GITHUB) else header


def _private_key() -> str:
    if key := variable("GITHUB_APP_PRIVATE_KEY"):
        return key.replace("\\n", "\n")
    if not (path := variable("GITHUB_APP_PRIVATE_KEY_FILE")):
        message = "GITHUB_APP_ID needs GITHUB_APP_PRIVATE_KEY or GITHUB_APP_PRIVATE_KEY_FILE."
        raise _no_token(message)
    try:
        return Path(path).expanduser().read_text(errors="replace") or "empty"
    except OSError as error:
        message = f"Cannot read GITHUB_APP_PRIVATE_KEY_FILE, {path}: {error.strerror}."
        raise _no_token(message) from None
