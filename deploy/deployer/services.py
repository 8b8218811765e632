"""A service under maintenance: its profile in the release, and its secrets in the right pods."""

import re
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from urllib.parse import quote, urlsplit

import yaml

from deployer import forge, github, gitlab, incidents, pod_secrets
from deployer.cluster import Cluster
from deployer.flows import is_on_this_machine, require_reachable, rules_for
from deployer.release import restart
from fixwright.domain.errors import BadInput, Refusal
from fixwright.domain.profile import Profile
from fixwright.domain.profile.credentials import GITHUB
from fixwright.domain.profile.file import is_remote, load_profile
from fixwright.domain.record import JsonObject
from fixwright.forges import require_usable_tokens
from fixwright.forges.github.address import address_of
from fixwright.git import Repository, top_of

GIT_TOKEN, GIT_READ_TOKEN = "FIXWRIGHT_GIT_TOKEN", "FIXWRIGHT_GIT_READ_TOKEN"
GIT_USER = "FIXWRIGHT_GIT_USER"


@dataclass(frozen=True)
class Service:
    profile: Profile
    """As the cluster is to have it."""
    token: str | None = None
    """The evidence tool's."""
    git_logins: Mapping[str, str] = field(default_factory=dict)
    """By component, a line of git's credential store."""
    local: Path | None = None
    """The repository to copy into the forge."""
    secrets: Mapping[str, str] = field(default_factory=dict)
    """What the other variables that the profile names hold."""


def read_service(path: Path, environment: Mapping[str, str]) -> Service:
    """Everything is checked here, before the cluster is changed."""
    profile = load_profile(path)
    if not profile.service.isascii():
        raise BadInput(f"{path}: on a cluster, `service` may hold only ASCII letters.")
    for addresses in _addresses(profile).values():
        for name, url in addresses.items():
            require_reachable(url, f"{path}: {name}")

    pod_secrets.require_own_names(profile, str(path))
    require_usable_tokens(profile)
    secrets = _secrets(path, profile, environment)
    token = secrets.pop(profile.evidence.token_env or "", None)
    own = profile.credentials
    if own.notify_url_env and is_on_this_machine(secrets.get(own.notify_url_env, "")):
        raise BadInput(f"{path}: a pod cannot reach the address in {own.notify_url_env}.")
    service, repository = partial(Service, token=token, secrets=secrets), profile.repository or ""
    if address := address_of(repository):
        where, has_own = f"{path}: `repository`", bool(own.github_token_env)
        github.require_usable(address, environment, where, has_own_token=has_own)
        return service(profile.model_copy(update={"repository": address.clone_url}))
    if gitlab.serves(profile):
        url = gitlab.usable_url(profile, environment, f"{path}: `repository`")
        return service(profile.model_copy(update={"repository": url}))
    if is_remote(repository):
        logins, served = _git_logins(path, repository, environment), pod_secrets.variables(profile)
        return service(profile, git_logins={c: logins[c] for c in logins if c not in served})
    try:
        top = top_of(Path(repository))
    except Refusal:
        raise BadInput(f"{path}: {repository} is not a git repository.") from None
    branch = profile.base_branch or Repository(top).branch_of("HEAD")
    if branch is None or not Repository(top).commit_of(f"refs/heads/{branch}"):
        raise BadInput(f"{path}: set `base_branch` to a branch that {top} has.")
    moved = {"repository": forge.url_of(profile.service), "base_branch": branch}
    publication = profile.publication.model_copy(update=forge.PUBLICATION)
    return service(profile.model_copy(update={**moved, "publication": publication}), local=top)


def _secrets(path: Path, profile: Profile, environment: Mapping[str, str]) -> dict[str, str]:
    named = [variable for names in pod_secrets.variables(profile).values() for variable in names]
    secrets = {variable: environment.get(variable, "").strip() for variable in named}
    for variable, value in secrets.items():
        if not value:
            raise BadInput(f"{variable} is not set, and {path} names it. Put it in .env.")
    if profile.incidents and not environment.get(incidents.ALERT_TOKEN, "").strip():
        advice = f"Put the token that Alertmanager is to send in .env as {incidents.ALERT_TOKEN}."
        raise BadInput(f"{path} has `incidents`. {advice}")
    return secrets


def _git_logins(path: Path, repository: str, environment: Mapping[str, str]) -> dict[str, str]:
    if not re.match(r"https?://", repository) or "@" in urlsplit(repository).netloc:
        raise BadInput(
            f"{path}: on a cluster, `repository` is a folder, or an http(s) address with no login "
            f"in it. Put the token in .env as {GIT_TOKEN}."
        )
    require_reachable(repository, f"{path}: repository")

    write = environment.get(GIT_TOKEN, "").strip()
    tokens = {"publication": write, "source": environment.get(GIT_READ_TOKEN, "").strip() or write}
    user = quote(environment.get(GIT_USER, "").strip() or "fixwright", safe="")
    return {
        component: repository.replace("://", f"://{user}:{quote(token, safe='')}@", 1)
        for component, token in tokens.items()
        if token
    }


def add_to(values: JsonObject, service: Service, cluster: Cluster) -> None:
    """Store its secrets, beside those of the other services, and put its profile in `values`."""
    profile = service.profile
    if profile.incidents:
        incidents.require_namespaces(profile.incidents, cluster)
    if profile.credentials.among(*GITHUB):
        github.name_the_api(values)
    if gitlab.serves(profile):
        gitlab.name_the_host(values)
    secrets = {profile.evidence.token_env or "": service.token or "", **service.secrets}
    pod_secrets.hand_out(cluster, values, profile, secrets, profiles_in(values))

    for component, login in service.git_logins.items():
        secret, place = f"fixwright-git-{component}", login.partition("@")[2]
        lines = cluster.secret(secret).get("credentials", "").split()
        lines = sorted([login, *(line for line in lines if line.partition("@")[2] != place)])
        version = cluster.set_secret(secret, {"credentials": "\n".join([*lines, ""])})
        restart(values, component, secret, version)

    written = profile.model_dump(mode="json", exclude_defaults=True)
    values.setdefault("services", {})[profile.service] = yaml.safe_dump(written, sort_keys=False)


def open_flows(values: JsonObject) -> None:
    """Let the tools reach what the profiles name, and nothing else."""
    profiles, network = profiles_in(values), values.setdefault("network", {})
    remotes = [each.repository for each in profiles if each.repository]
    outside = [url for url in remotes if not url.startswith(forge.ADDRESS)]
    network["git"] = rules_for(outside)
    for purpose in ("services", "prometheus", "mcp"):
        urls = [url for each in profiles for url in _addresses(each)[purpose].values()]
        network[purpose] = rules_for(urls)
    indexes = [index.url for each in profiles for index in each.indexes]
    network["index"] = rules_for(indexes, network.get("index", [{"ports": [{"port": 443}]}]))
    if any(server.command for each in profiles for server in each.mcp):  # it may call anything
        network["mcp"] = rules_for(["https://any"], network["mcp"])
    watched = [each.incidents for each in profiles if each.incidents]
    network["alertmanager"] = incidents.alertmanagers(watched)


def choose_planner(values: JsonObject, environment: Mapping[str, str]) -> None:
    """With no key of the installation's, a service's own still buys it a model."""
    if values["planner"] == "model":
        return
    has_keys = any(each.credentials.model_key_env for each in profiles_in(values))
    is_forbidden = environment.get("FIXWRIGHT_PLANNER", "").strip() == "offline"
    values["planner"] = "per-service" if has_keys and not is_forbidden else "offline"
    if values["planner"] != "offline" and (url := values["env"].get("FIXWRIGHT_MODEL_BASE_URL")):
        require_reachable(url, "FIXWRIGHT_MODEL_BASE_URL")
        values["network"]["model"] = rules_for([url])


def what_is_left(name: str, values: JsonObject) -> Iterator[str]:
    """What stands between an installed service and its first crash's case."""
    token = f"./setup.sh fixwright token create {name} --role observer"
    yield f"To report its crashes, {name} needs a DSN or a token: `{token}`."
    if not (values["network"].get("registryClients") or values.get("ingress", {}).get("enabled")):
        yield "No pod can report yet: list its namespace as `network.registryClients` in --values."
    if values["planner"] == "model":
        yield f"No case opens while collection is off: `./setup.sh collect on --service {name}`."


def kept_for(component: str, values: JsonObject, held: Mapping[str, str]) -> dict[str, str]:
    """The secrets that `service add` gave a component, which `.env` may no longer have."""
    named = pod_secrets.named_for(component, profiles_in(values))
    return {name: value for name, value in held.items() if name in named}


def uses_github(values: JsonObject) -> bool:
    return any(address_of(each.repository or "") for each in profiles_in(values))


def copy_to_forge(service: Service, cluster: Cluster) -> None:
    profile = service.profile
    if service.local and profile.base_branch:
        forge.push(cluster, profile.service, service.local, profile.base_branch)


def profiles_in(values: JsonObject) -> list[Profile]:
    with tempfile.TemporaryDirectory() as folder:
        files = {Path(folder, name): text for name, text in values.get("services", {}).items()}
        for file, text in files.items():
            file.write_text(text, encoding="utf-8")
        return [load_profile(file) for file in files]


def _addresses(profile: Profile) -> dict[str, dict[str, str]]:
    """By their list under the chart's `network`, and then by their place in the profile."""
    routes = profile.evidence.model_dump(include={"feed", "record", "release"}, exclude_none=True)
    watched = profile.incidents
    return {
        "services": {f"evidence.{name}": url for name, url in routes.items()},
        "prometheus": {"incidents.prometheus": watched.prometheus} if watched else {},
        "mcp": {f"mcp.{server.name}.url": server.url for server in profile.mcp if server.url},
        "index": {f"indexes.{n}.url": index.url for n, index in enumerate(profile.indexes)},
    }
