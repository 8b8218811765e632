"""GitLab from a cluster: who gets which credential."""

from collections.abc import Mapping, Sequence

from deployer import pod_secrets
from deployer.cluster import Cluster
from deployer.flows import require_reachable
from fixwright.domain.errors import BadInput
from fixwright.domain.profile import Profile
from fixwright.domain.record import JsonObject
from fixwright.forges import provider_for
from fixwright.forges.gitlab.address import configured_host, require_address, why_no_token_goes_to
from fixwright.forges.gitlab.credentials import READ_TOKEN, WRITE_TOKEN

WEBHOOK_SECRET = "GITLAB_WEBHOOK_SECRET"


def serves(profile: Profile) -> bool:
    """With no token for its API, a project there is a plain git remote."""
    return provider_for(profile).name == "gitlab"


def credentials(environment: Mapping[str, str]) -> dict[str, dict[str, str]]:
    """By component. Empty if there is nothing to write with."""

    def among(*names: str) -> dict[str, str]:
        return {name: value for name in names if (value := environment.get(name, "").strip())}

    if not (writer := among(WRITE_TOKEN)):
        return {}
    return {
        "publication": writer | among(READ_TOKEN),  # which it only checks
        "source": among(READ_TOKEN) or writer,
        "registry": among(WEBHOOK_SECRET),
    }


def usable_url(profile: Profile, environment: Mapping[str, str], where: str) -> str:
    """The address from which a pod clones the service's repository."""
    address = require_address(profile.repository or "")
    require_reachable(address.host, "GITLAB_URL")
    if reason := why_no_token_goes_to(address.host):
        raise BadInput(f"{where} can be given no token: {reason}.")
    if not (profile.credentials.gitlab_token_env or credentials(environment)):
        raise BadInput(f"{where} is on {address.host}. Put {WRITE_TOKEN} in .env.")
    return address.clone_url


def name_the_host(values: JsonObject) -> None:
    host = values.setdefault("env", {}).setdefault("GITLAB_URL", configured_host())
    if host != configured_host():
        raise BadInput(f"This cluster's GitLab is at {host}. Put that in .env as GITLAB_URL.")


def store_credentials(
    cluster: Cluster,
    values: JsonObject,
    environment: Mapping[str, str],
    profiles: Sequence[Profile],
) -> None:
    """A shell that has none for these services leaves the cluster's as they are."""
    held = credentials(environment)
    if held and any(map(serves, profiles)) and not why_no_token_goes_to(configured_host()):
        name_the_host(values)
        names = WRITE_TOKEN, READ_TOKEN, WEBHOOK_SECRET
        pod_secrets.replace(cluster, values, names, held, profiles)
