"""Which token serves which purpose. None leaves GITLAB_URL's host.

A token that the profile names comes first, and no other is used in its place.
"""

import re
from dataclasses import dataclass, field

from fixwright.domain.errors import Refusal
from fixwright.domain.profile import Profile
from fixwright.domain.profile.credentials import GITLAB
from fixwright.domain.redaction import conceal
from fixwright.forges.gitlab.address import Address, why_no_token_goes_to
from fixwright.forges.remote import NO_HELPER, basic_login
from fixwright.settings.environment import own_secret, variable

WRITE_TOKEN, READ_TOKEN = "GITLAB_TOKEN", "GITLAB_READ_TOKEN"

_WRITE_KEY, _READ_KEY = GITLAB


@dataclass(frozen=True)
class Token:
    name: str
    value: str = field(repr=False)


@dataclass(frozen=True)
class Tokens:
    address: Address
    profile: Profile | None = None

    @property
    def named(self) -> list[str]:
        return self.profile.credentials.among(*GITLAB) if self.profile else []

    def to_read(self) -> Token | None:
        """For the API, which a token that may only fetch cannot call."""
        return self._writer() or self._own(_READ_KEY) or self._shared(READ_TOKEN)

    def to_fetch(self) -> Token | None:
        own = self._own(_READ_KEY) or self._own(_WRITE_KEY)
        return own or self._shared(READ_TOKEN) or self._shared(WRITE_TOKEN)

    def to_write(self) -> Token:
        if token := self._writer():
            return token
        advice = why_no_token_goes_to(self.address.host) or f"set {WRITE_TOKEN}"
        raise no_token(f"There is no token to write to {self.address.path}: {advice}.")

    def git_config(self, token: Token | None) -> dict[str, str]:
        """Entries that authorise git at the project's URL alone."""
        if token is None:
            return {}
        url = self.address.clone_url
        header = basic_login(url, f"oauth2:{token.value}", conceal)
        # Git would send that header on to wherever its first request is redirected.
        return header | NO_HELPER | {f"http.{url}.followRedirects": "false"}

    def _writer(self) -> Token | None:
        return self._own(_WRITE_KEY) or self._shared(WRITE_TOKEN)

    def _own(self, key: str) -> Token | None:
        if not (self.profile and (value := own_secret(self.profile, key))):
            return None
        (name,) = self.profile.credentials.among(key)
        if reason := why_no_token_goes_to(self.address.host):
            raise no_token(f"{name} cannot serve {self.address.path}: {reason}.")
        return Token(name, value)

    def _shared(self, name: str) -> Token | None:
        if not (value := variable(name)) or why_no_token_goes_to(self.address.host):
            return None
        conceal(value)
        if not re.fullmatch(r"[!-~]+", value):
            raise no_token(f"{name} holds characters that no token has.")
        return Token(name, value)


def no_token(message: str) -> Refusal:
    return Refusal("no_token", message, credential="gitlab")
