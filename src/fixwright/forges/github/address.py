"""Whether a git remote or an issue's URL is on GitHub, and which API serves it."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from fixwright.domain.errors import BadInput
from fixwright.forges.remote import PORTS, is_at, split_remote, split_url
from fixwright.settings.environment import variable

PUBLIC_API = "https://api.github.com"

_PUBLIC_HOSTS = {"github.com", "www.github.com", "ssh.github.com"}
_REPOSITORY = re.compile(r"/([\w-][\w.-]*)/(?!\.+/*$)([\w.-]+?)(?:\.git)?/*", re.ASCII)
_ISSUE = re.compile(r"(https?://[^?#]+)/issues/([1-9][0-9]{0,9})/?(?:[?#].*)?")


@dataclass(frozen=True)
class Address:
    api: str
    web: str
    owner: str
    name: str

    @property
    def slug(self) -> str:
        return f"{self.owner}/{self.name}"

    @property
    def clone_url(self) -> str:
        return f"{self.web}/{self.slug}.git"


def configured_api() -> str:
    """The one API that the credentials in the environment belong to."""
    url = split_url(variable("GITHUB_API_URL") or PUBLIC_API)
    if url is None or url.scheme not in PORTS:
        raise BadInput("GITHUB_API_URL must be an address such as https://HOST/api/v3.")
    if url.hostname in {*_PUBLIC_HOSTS, "api.github.com"}:
        return PUBLIC_API
    host = url.netloc.rpartition("@")[2].lower().removesuffix(f":{PORTS[url.scheme]}")
    path = url.path.rstrip("/") or ("" if host.startswith("api.") else "/api/v3")
    return f"{url.scheme}://{host}{path}"


def address_of(repository: str) -> Address | None:
    if (remote := split_remote(repository)) is None:
        return None
    if not (path := _REPOSITORY.fullmatch(remote.path)):
        return None
    if remote.hostname in _PUBLIC_HOSTS:
        return Address(PUBLIC_API, "https://github.com", path[1], path[2])

    api = configured_api()
    served = urlsplit(api)
    host = served.netloc if served.path else served.netloc.removeprefix("api.")
    web = urlsplit(f"{served.scheme}://{host}")
    if not is_at(remote, web):
        return None
    return Address(api, web.geturl(), path[1], path[2])


def require_address(remote: str) -> Address:
    if address := address_of(remote):
        return address
    raise BadInput(f"{remote} is no repository on GitHub.")


def issue_at(url: str) -> tuple[Address, int] | None:
    found = _ISSUE.fullmatch(url.strip())
    if found and (address := address_of(found[1])):
        return address, int(found[2])
    return None
