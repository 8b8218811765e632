"""GitHub from a cluster: who gets which credential, and the example's branch in a repository."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from deployer import pod_secrets
from deployer.cluster import Cluster
from deployer.flows import require_reachable
from fixwright.disk.files import read_text
from fixwright.domain.errors import BadInput
from fixwright.domain.profile import Profile
from fixwright.domain.record import JsonObject
from fixwright.forges.github.address import PUBLIC_API, Address, address_of, configured_api
from fixwright.forges.github.credentials import git_config
from fixwright.git import Mirror, git

DEMO = "FIXWRIGHT_DEMO_REPOSITORY"
DEMO_BRANCH = "fixwright-demo/retail"
READ_TOKEN, APP_KEY = "GITHUB_READ_TOKEN", "GITHUB_APP_PRIVATE_KEY"


def credentials(environment: Mapping[str, str]) -> dict[str, dict[str, str]]:
    """By component. Empty if there is nothing to write with."""
    given = {name: value.strip() for name, value in environment.items() if value.strip()}
    if APP_KEY not in given and (file := given.get(f"{APP_KEY}_FILE")):
        given[APP_KEY] = read_text(Path(file).expanduser())

    def among(*names: str) -> dict[str, str]:
        return {name: given[name] for name in names if name in given}

    if not (writer := among("GITHUB_APP_ID", APP_KEY) or among("GITHUB_TOKEN")):
        return {}
    return {
        "publication": writer | among(READ_TOKEN),  # which it only checks
        "source": among(READ_TOKEN) or writer,
        "registry": among("GITHUB_WEBHOOK_SECRET"),
    }


def require_usable(
    address: Address, environment: Mapping[str, str], where: str, *, has_own_token: bool = False
) -> None:
    require_reachable(address.api, "GITHUB_API_URL")
    if address.api != configured_api() or not (has_own_token or credentials(environment)):
        raise BadInput(
            f"{where} is on {address.web}. Put GITHUB_TOKEN in .env, or GITHUB_APP_ID and "
            f"{APP_KEY}_FILE; for Enterprise Server, GITHUB_API_URL too."
        )


def name_the_api(values: JsonObject) -> None:
    api = values.setdefault("env", {}).setdefault("GITHUB_API_URL", configured_api())
    if api != configured_api():
        raise BadInput(f"This cluster's GitHub is at {api}. Put that in .env as GITHUB_API_URL.")


def store_credentials(
    cluster: Cluster,
    values: JsonObject,
    environment: Mapping[str, str],
    profiles: Sequence[Profile] = (),
) -> None:
    """A shell that has none leaves the cluster's as they are. The services' own always stay."""
    held = credentials(environment)
    names = "GITHUB_TOKEN", READ_TOKEN, "GITHUB_APP_ID", APP_KEY, "GITHUB_WEBHOOK_SECRET"
    pod_secrets.replace(cluster, values, names, held, profiles)
    if held:
        values["env"]["GITHUB_API_URL"] = configured_api()


def demo_address(environment: Mapping[str, str]) -> Address | None:
    if not (given := environment.get(DEMO, "").strip()):
        return None
    api = configured_api()
    web = "https://github.com" if api == PUBLIC_API else re.sub(r"/api/v3$|(?<=://)api\.", "", api)
    address = address_of(given if ":" in given else f"{web}/{given.removeprefix('github.com/')}")
    if address is None:
        raise BadInput(f"{DEMO}: write OWNER/NAME, or the address of a repository on {web}.")
    require_usable(address, environment, DEMO)
    return address


def fetch_demo(address: Address, folder: Path) -> bool:
    """Check the example's branch out, if the repository has it. No other branch is fetched."""
    mirror = _mirror(address, folder)
    if not mirror.fetch_branch(DEMO_BRANCH):
        return False
    source = mirror.run("rev-parse", "--absolute-git-dir").strip()
    git(folder.parent, "clone", "--quiet", f"--branch={DEMO_BRANCH}", source, folder.name)
    return True


def push_demo(address: Address, folder: Path) -> None:
    """It shares no history with the repository's own branches, and no tag goes with it."""
    mirror = _mirror(address, folder)
    mirror.run("fetch", "--quiet", "--no-tags", str(folder), "HEAD")
    mirror.create_branch(DEMO_BRANCH, git(folder, "rev-parse", "HEAD").decode().strip())


def _mirror(address: Address, beside: Path) -> Mirror:
    return Mirror(beside.parent, address.clone_url, partial(git_config, address, write=True))
