"""Whether a git remote or an issue's URL is on gitlab.com, or on the host at GITLAB_URL."""

import re
from dataclasses import dataclass
from urllib.parse import SplitResult, urlsplit

from fixwright.domain.errors import BadInput
from fixwright.forges.remote import PORTS, is_at, split_remote, split_url
from fixwright.settings.environment import variable

PUBLIC = "https://gitlab.com"

_PUBLIC_HOSTS = {"gitlab.com", "www.gitlab.com", "altssh.gitlab.com"}
_PROJECT = re.compile(r"/((?:(?!\.+/)[\w.][\w.-]*/)+(?!\.+/*$)[\w.][\w.-]*?)(?:\.git)?/*", re.ASCII)
_ISSUE = re.compile(
    r"(https?://[^?#]+?)/(?:-/work_items|-/issues|issues)/([1-9][0-9]{0,9})/?(?:[?#].*)?"
)


@dataclass(frozen=True)
class Address:
    host: str
    """With its scheme, and any port and relative root."""
    path: str
    """As GROUP/SUBGROUP/NAME."""

    @property
    def url(self) -> str:
        return f"{self.host}/{self.path}"

    @property
    def clone_url(self) -> str:
        return f"{self.url}.git"


def configured_host() -> str:
    """The one host that the tokens in the environment belong to."""
    url = _configured()
    if url is None:
        raise BadInput("GITLAB_URL must be an address such as https://gitlab.example.com.")
    if url.hostname in _PUBLIC_HOSTS:
        return PUBLIC
    host = url.netloc.rpartition("@")[2].lower().removesuffix(f":{PORTS[url.scheme]}")
    return f"{url.scheme}://{host}{url.path.rstrip('/').removesuffix('/api/v4')}"


def why_no_token_goes_to(host: str) -> str | None:
    """`glab` and CI jobs use GITLAB_TOKEN too, and name its host in variables of their own."""
    if (configured := configured_host()) != host:
        return f"tokens go only to GITLAB_URL ({configured}), and it is on {host}"
    for name in () if variable("GITLAB_URL") else ("GITLAB_HOST", "CI_SERVER_URL"):
        value = variable(name)
        url = split_url(value if "://" in value else f"https://{value}")
        if url and url.hostname not in _PUBLIC_HOSTS:
            return f"{name} names another host than {host}, and GITLAB_URL is not set"
    return None


def address_of(repository: str) -> Address | None:
    """A faulty GITLAB_URL may be another program's, so it is an error only once a token is used."""
    if (remote := split_remote(repository)) is None:
        return None
    host, path = PUBLIC, remote.path
    if remote.hostname not in _PUBLIC_HOSTS:
        if not (_configured() and is_at(remote, web := urlsplit(host := configured_host()))):
            return None
        if remote.scheme in PORTS:  # a path for SSH has no relative root
            if not path.startswith(f"{web.path}/"):
                return None
            path = path.removeprefix(web.path)
    project = _PROJECT.fullmatch(path)
    return Address(host, project[1]) if project else None


def require_address(remote: str) -> Address:
    if address := address_of(remote):
        return address
    raise BadInput(f"{remote} is no project on GitLab.")


def issue_at(url: str) -> tuple[Address, int] | None:
    found = _ISSUE.fullmatch(url.strip())
    if found and (address := address_of(found[1])):
        return address, int(found[2])
    return None


def _configured() -> SplitResult | None:
    url = split_url(variable("GITLAB_URL") or PUBLIC)
    return url if url and url.scheme in PORTS else None
