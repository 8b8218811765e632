"""Users, tokens and roles. A project's or a group's token acts as a bot user of its own."""

import secrets
from dataclasses import dataclass
from datetime import UTC, datetime

from tests.support.github.access import presented
from tests.support.gitlab.errors import Refused, unauthorized

GUEST, REPORTER, DEVELOPER, MAINTAINER, OWNER = 10, 20, 30, 40, 50

_SUFFICIENT = {
    "api": {"api"},
    "read_api": {"api", "read_api"},
    "read_user": {"api", "read_api", "read_user"},
    "write_repository": {"api", "write_repository"},
    "read_repository": {"api", "write_repository", "read_repository"},
}


@dataclass
class User:
    id: int
    username: str
    bot: bool = False
    state: str = "active"


@dataclass
class Token:
    id: int
    value: str
    login: str
    scopes: tuple
    expires_at: str | None = "2099-01-01"
    revoked: bool = False

    @property
    def is_expired(self):
        return bool(self.expires_at) and self.expires_at <= datetime.now(UTC).date().isoformat()

    def allows(self, scope):
        return not _SUFFICIENT[scope].isdisjoint(self.scopes)


def insufficient_scope(scope):
    return Refused(
        403,
        error="insufficient_scope",
        error_description="The request requires higher privileges than provided by the access "
        "token.",
        scope=" ".join(sorted(_SUFFICIENT[scope])),
    )


class Access:
    def __init__(self, tick):
        self._tick = tick
        self.users, self.tokens = {}, {}
        self.roles = {"": {"maintainer": MAINTAINER, "developer": DEVELOPER, "stranger": REPORTER}}
        """By the path of a group or a project, then by user. All projects inherit from ""."""
        for name in self.roles[""]:
            self.user(name)

    def user(self, name):
        if name not in self.users:
            self.users[name] = User(self._tick(), name)
        return self.users[name]

    def user_with(self, number):
        return next((each for each in self.users.values() if each.id == number), None)

    def issue(self, scopes, role=DEVELOPER, *, project=None, group="", user=None):
        """A token of that project's path, or of that group's, or else that user's own."""
        if user is None:
            kind = "project" if project else "group"
            user = f"{kind}_{self._tick()}_bot_{secrets.token_hex(16)}"
            self.user(user).bot = True
            self.roles.setdefault(project or group, {})[user] = role
        value = f"glpat-{secrets.token_hex(10)}"
        self.tokens[value] = Token(self._tick(), value, self.user(user).username, tuple(scopes))
        return self.tokens[value]

    def members(self, path):
        """The highest role of each, direct or inherited."""
        members = {}
        for owner, roles in self.roles.items():
            if not owner or f"{path}/".startswith(f"{owner}/"):
                for name, role in roles.items():
                    members[name] = max(role, members.get(name, 0))
        return members

    def holder(self, headers):
        """The request's token, or None if it has none."""
        if not (value := headers.get("PRIVATE-TOKEN") or presented(headers)):
            return None
        if value not in self.tokens:
            raise unauthorized()
        if self.tokens[value].is_expired:
            why = "Token is expired. You can either do re-authorization or token refresh."
            raise Refused(401, error="invalid_token", error_description=why)
        if self.tokens[value].revoked:
            why = "Token was revoked. You have to re-authorize from the user."
            raise Refused(401, error="invalid_token", error_description=why)
        return self.tokens[value]
