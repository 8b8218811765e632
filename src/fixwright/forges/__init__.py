"""Where a repository is hosted, and where its pull requests are opened.

Each forge is a folder that implements `protocol.py`. Other packages reach it only through the
functions here.
"""

import functools
from pathlib import Path
from pkgutil import resolve_name

from fixwright.domain.errors import Refusal
from fixwright.domain.profile import Profile
from fixwright.domain.redaction import conceal
from fixwright.forges.protocol import Forge, Provider, Variables
from fixwright.forges.remote import remote_of
from fixwright.git import Mirror
from fixwright.settings import Settings
from fixwright.settings.environment import variable

PROVIDERS = (
    "fixwright.forges.github.provider:GitHub",
    "fixwright.forges.gitlab.provider:GitLab",
    "fixwright.forges.git.forge:PlainGit",  # last, since it matches every remote
)


@functools.cache
def providers() -> list[Provider]:
    return [resolve_name(name)() for name in PROVIDERS]


def provider_of(remote: str) -> Provider:
    return next(each for each in providers() if each.repository_url(remote) is not None)


def provider_for(profile: Profile) -> Provider:
    remote = profile.repository or ""
    hosts = (each for each in providers() if each.repository_url(remote) is not None)
    return next(each for each in hosts if each.serves(profile))


def forge_for(profile: Profile, settings: Settings) -> Forge:
    remote_of(profile)  # refuses if there is none
    require_usable_tokens(profile)
    return provider_for(profile).open(profile, settings)


def mirror_for(profile: Profile, cache: Path) -> Mirror:
    """The service's repository, read with the service's own token if its profile names one."""
    remote = remote_of(profile)
    require_usable_tokens(profile)
    return provider_for(profile).mirror(remote, cache, profile)


def mirror_of(remote: str, cache: Path) -> Mirror:
    """Any repository, read with the installation's credentials."""
    return provider_of(remote).mirror(remote, cache, None)


def repository_url(remote: str) -> str:
    """The same URL for all that its forge knows to be spellings of that remote."""
    return provider_of(remote).repository_url(remote) or remote


def repository_of_issue(url: str) -> str | None:
    """The remote to clone, if that is an issue's URL on some forge."""
    return next(filter(None, (each.repository_of_issue(url) for each in providers())), None)


def require_usable_tokens(profile: Profile) -> None:
    """Otherwise the installation's token would be used in place of the one that is named."""
    remote, named = profile.repository or "", profile.credentials.among
    own = provider_for(profile)
    key = own.token_keys[0]
    others = (each for each in providers() if each.token_keys != own.token_keys)
    misnamed = next((each for each in others if named(*each.token_keys)), None)
    takes_tokens = own.variables or remote.startswith(("http://", "https://"))
    if misnamed and misnamed.variables:
        problem = f"is not on {misnamed.title}. Name `{key}`, or set {misnamed.variables.api_url}"
    elif misnamed:
        problem = f"is on {own.title}. Name `{key}` in place of `{misnamed.token_keys[0]}`"
    elif named(*own.token_keys) and not takes_tokens:
        problem = "is no http(s) address, so it takes no token"
    else:
        return
    raise Refusal("no_token", f"`credentials` of {profile.service}: its repository {problem}.")


def variables() -> list[Variables]:
    return [each.variables for each in providers() if each.variables]


def conceal_secrets() -> None:
    """A process could quote a secret from its environment without ever having used it."""
    names = [name for each in variables() for name in each.tokens]
    names += [each.webhook.secret_variable for each in providers() if each.webhook]
    for name in names:
        conceal(variable(name))


def config_folders() -> list[str]:
    """Where a repository configures any forge and its CI."""
    return [folder for each in providers() for folder in each.config_folders]
