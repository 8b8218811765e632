"""Any git remote as a forge, with its own token or with git's credentials."""

import os
from functools import partial
from pathlib import Path

from fixwright.domain.profile import Profile
from fixwright.domain.profile.credentials import GIT
from fixwright.domain.redaction import conceal
from fixwright.forges.branches import BranchForge
from fixwright.forges.protocol import Forge, Provider
from fixwright.forges.remote import (
    NO_HELPER,
    Remote,
    basic_login,
    is_local,
    remote_of,
    service_mirror,
)
from fixwright.git import Mirror
from fixwright.settings import Settings
from fixwright.settings.environment import own_secret

GIT_USER = "fixwright"

_WRITE_KEY, _READ_KEY = GIT
_RUN_NO_HOOKS = (
    f"--receive-pack=git -c core.hooksPath={os.devnull} -c core.fsmonitor=false"
    " -c core.alternateRefsCommand=true -c receive.autogc=false receive-pack"
)


class PlainGit(Provider):
    name = "git"
    title = "a plain git remote"
    token_keys = GIT

    def repository_url(self, remote: str) -> str:
        return remote

    def mirror(self, remote: str, cache: Path, profile: Profile | None) -> Mirror:
        if profile is None:
            return Mirror(cache, remote)
        key = _READ_KEY if profile.credentials.among(_READ_KEY) else _WRITE_KEY
        return _mirror(profile, cache, key)

    def open(self, profile: Profile, settings: Settings) -> Forge:
        cache = settings.cache / "publication"
        return LocalForge(profile, cache, is_installed=settings.profiles_dir is None)


class LocalForge(BranchForge):
    def __init__(self, profile: Profile, cache: Path, *, is_installed: bool = True) -> None:
        """A folder that no installed profile names may be a stranger's, so its hooks do not run."""
        url = remote_of(profile)
        options = [_RUN_NO_HOOKS] if is_local(url) and not is_installed else []
        super().__init__(Remote(profile, partial(_mirror, profile, cache, _WRITE_KEY), *options))


def _mirror(profile: Profile, cache: Path, key: str) -> Mirror:
    """With the token that the profile names at that key, or else with git's own credentials."""
    remote = remote_of(profile)
    if not profile.credentials.among(key):
        return Mirror(cache, remote)

    def login() -> dict[str, str]:
        given = own_secret(profile, key) or ""
        user_and_token = given if ":" in given else f"{GIT_USER}:{given}"
        conceal(user_and_token.partition(":")[2])
        return basic_login(remote, user_and_token, conceal) | NO_HELPER

    return service_mirror(cache, remote, login, profile.credentials.among(*GIT))
