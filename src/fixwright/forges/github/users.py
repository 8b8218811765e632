"""Who we are on GitHub, and who has write access."""

from fixwright.domain.errors import Outage
from fixwright.forges.api import Json
from fixwright.forges.cache import LruCache
from fixwright.forges.github.client import Client, Denied
from fixwright.forges.github.credentials import Installation

GHOST = "ghost"  # GitHub's name for a deleted account

_logins: LruCache[str] = LruCache(100)


def login_of(user: Json | None) -> str:
    return str(user["login"]) if user else GHOST


def is_us(client: Client, login: str) -> bool:
    if not (ours := _logins.get(client.credential.account)):
        ours = _own_login(client)
        _logins.put(client.credential.account, ours)
    return login.lower() == ours.lower()


def access_of(client: Client, login: str) -> str:
    """One of admin, write, read and none. GitHub reports maintain as write, triage as read."""
    found = client.find(client.path("collaborators", login, "permission"))
    return str(found["permission"]) if found else "none"


def can_write(client: Client, login: str) -> bool:
    return login != GHOST and access_of(client, login) in ("admin", "write")


def is_known_writer(client: Client, login: str) -> bool:
    """False too if the credential may not ask, as one that works from a fork may not."""
    try:
        return can_write(client, login)
    except Denied:
        return False


def is_installation(client: Client) -> bool:
    """Whether the token is an App's, as the one in a GitHub Actions job is too."""
    return (client.credential.token() or "").startswith("ghs_")


def _own_login(client: Client) -> str:
    if isinstance(client.credential, Installation):
        return client.credential.login()
    if user := client.find("/user", absent=(403,)):
        return login_of(user)

    # Only GraphQL tells an installation's token whose it is.
    answer = client.graphql("{viewer{login}}")
    if not (viewer := (answer.get("data") or {}).get("viewer")):
        message = f"GitHub would not say whose {client.credential.name} is."
        raise Outage("repository_unavailable", message)
    return f"{login_of(viewer).removesuffix('[bot]')}[bot]"
