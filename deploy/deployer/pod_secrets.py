"""Which pod gets which variable. Each reads its own Secret, which the services share."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from deployer.cluster import Cluster
from deployer.release import restart
from fixwright.domain.errors import BadInput
from fixwright.domain.profile import Profile
from fixwright.domain.profile.credentials import GIT, GITHUB, GITLAB
from fixwright.domain.record import JsonObject

AGENTS = "coordinator", "repair", "review", "incident"

_INSTALLATIONS = re.compile(
    r"GITHUB_(TOKEN|READ_TOKEN|API_URL|APP_\w+)|GITLAB_(TOKEN|READ_TOKEN|URL)"
    r"|OPENROUTER_API_KEY|FIXWRIGHT_(MODEL_API_KEY|NOTIFY_URL|FORGE_TOKEN)"
)


def secret_of(component: str) -> str:
    return f"fixwright-env-{component}"


def variables(profile: Profile) -> dict[str, list[str]]:
    """The secrets that the profile names, by the components that get them."""
    own = profile.credentials
    named: dict[str, list[str | None]] = {
        "evidence": [profile.evidence.token_env],
        "operations": [profile.incidents.token_env] if profile.incidents else [],
        "workspace": [index.password_env for index in profile.indexes],
        "bridge": [name for server in profile.mcp for name in (server.token_env, *server.env)],
        "publication": [*own.among(*GITHUB, *GITLAB), own.git_token_env],
        "source": [name for keys in (GITHUB, GITLAB, GIT) for name in own.among(*keys)[-1:]],
        **{agent: [own.model_key_env] for agent in AGENTS},
    }
    named["coordinator"].append(own.notify_url_env)
    return {component: [*filter(None, names)] for component, names in named.items() if any(names)}


def named_for(component: str, profiles: Iterable[Profile]) -> set[str]:
    return {name for each in profiles for name in variables(each).get(component, [])}


def require_own_names(profile: Profile, where: str) -> None:
    """In a pod, such a variable would serve every service that names none."""
    for key, variable in profile.credentials:
        if _INSTALLATIONS.fullmatch(variable or ""):
            message = f"{where}: `credentials.{key}` names {variable}, which is the installation's."
            raise BadInput(f"{message} Leave it out, or name another variable.")


def hand_out(
    cluster: Cluster,
    values: JsonObject,
    profile: Profile,
    secrets: Mapping[str, str],
    installed: list[Profile],
) -> None:
    """What only the service's last profile named is taken back. A refusal changes nothing."""
    others = [each for each in installed if each.service != profile.service]
    earlier = [each for each in installed if each.service == profile.service]
    wanted = {}
    for component in sorted({name for each in (profile, *earlier) for name in variables(each)}):
        held = cluster.secret(secret_of(component))
        given = {name: secrets[name] for name in named_for(component, [profile])}
        for other in others:
            for name in named_for(component, [other]) & given.keys():
                if held.get(name) != given[name]:
                    raise BadInput(f"{other.service} has another token as {name}. Rename one.")
        spent = named_for(component, earlier) - named_for(component, others)
        wanted[component] = {name: held[name] for name in held.keys() - spent} | given

    for component, data in wanted.items():
        store(cluster, values, component, data)


def replace(
    cluster: Cluster,
    values: JsonObject,
    names: Collection[str],
    held: Mapping[str, Mapping[str, str]],
    profiles: Sequence[Profile],
) -> None:
    """Of one forge's `names`, each component keeps only those `held` for it. The rest stays."""
    for component, data in held.items():
        there = cluster.secret(secret_of(component))
        spent = set(names) - named_for(component, profiles)
        kept = {name: value for name, value in there.items() if name not in spent}
        store(cluster, values, component, {**kept, **data})


def store(cluster: Cluster, values: JsonObject, component: str, data: Mapping[str, str]) -> None:
    secret = secret_of(component)
    restart(values, component, secret, cluster.set_secret(secret, data))
