"""The commands that change what runs: `full-deploy`, `rebuild`, `service add` and `teardown`."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

import yaml

from deployer import NAMESPACE, forge, github, gitlab, incidents, reporting, retail, services
from deployer.cluster import OURS, Cluster
from deployer.configuration import INDEX_SECRET, MODEL_SECRET, Configuration, configure
from deployer.images import Image, Images
from deployer.kind import Kind, check_docker, has_own_cni
from deployer.pod_secrets import AGENTS
from deployer.release import Release, restart
from deployer.target import Target
from fixwright.cli.terminal import Terminal
from fixwright.disk.files import read_text
from fixwright.domain.errors import BadInput, Refusal, did_you_mean
from fixwright.domain.record import JsonObject
from fixwright.mesh.component import installed_components
from fixwright.settings import load_settings

_CHOICES = {"replicas", "example", "bundle_telemetry"}
_PLACEMENT = "imagePullSecrets", "nodeSelector", "tolerations", "storageClassName"


def full_deploy(target: Target, terminal: Terminal, only: str | None) -> None:
    """With `only`, every setting is applied but no other workload gets the new image."""
    _require_known(only)
    settings, own = load_settings(), _own_values(target.values)
    configure(target, settings, os.environ)  # so that a mistake is found before a cluster is made
    github.demo_address(os.environ)
    cluster, images = _prepared(target, terminal)
    target.remember()

    release = Release(cluster)
    before = release.values() or {}
    choices = _choices(before) | target.model_dump(include=_CHOICES, exclude_none=True)
    choices |= {"own": own} if target.values else {}
    target = target.model_copy(update={name: choices.get(name) for name in _CHOICES})
    configuration = configure(target, settings, os.environ)
    for warning in configuration.warnings:
        terminal.warn(warning)
    _require_same_database(before, merged(configuration.values, choices.get("own", {})))

    values = configuration.values | {"global": {"setup": choices}}
    values |= {name: before.get(name, {}) for name in ("services", "restarts")}
    for name in ("GITHUB_API_URL", "GITLAB_URL"):
        if url := before.get("env", {}).get(name):
            values["env"][name] = url
    services.choose_planner(values, os.environ)
    terminal.say(f"Deploying to {cluster.context}, with the {values['planner']} planner.")
    if only and "image" in before:
        values |= {name: before.get(name, {}) for name in ("image", "imageTags")}
        if only != retail.NAME:
            _give(values, only, images.fixwright())
    else:
        image = images.fixwright()
        values["image"] = {"repository": image.repository, "tag": image.tag}

    cluster.ensure_namespace(NAMESPACE)
    _store_secrets(cluster, configuration, values)
    has_example = target.example is not False
    if not has_example and retail.release(cluster).values():
        retail.release(cluster).uninstall()
        values["services"].pop(retail.NAME, None)
    builds_example = has_example and (only in (None, retail.NAME) or not before)
    _roll_out(release, images if builds_example else None, values, terminal)

    _probe(cluster, terminal)
    terminal.answer({}, _what_next(merged(values, choices.get("own", {})), has_example))


def rebuild(cluster: Cluster, terminal: Terminal, name: str) -> None:
    """Restart one workload from today's source, with the settings as they were."""
    _require_known(name)
    release, images = Release(cluster), Images(cluster.target, terminal, cluster)
    values = release.required_values()
    if name == retail.NAME:
        retail.release(cluster).required_values()
    else:
        _give(values, name, images.fixwright())
        restart(values, name, "rebuilt", f"{time.time():.0f}")
    _roll_out(release, images if name == retail.NAME else None, values, terminal)
    terminal.answer({}, [f"{name} is rebuilt and ready."])


def add_service(cluster: Cluster, terminal: Terminal, path: Path) -> str:
    service, release = services.read_service(path, os.environ), Release(cluster)
    name, values = service.profile.service, release.required_values()
    if name == retail.NAME and retail.release(cluster).values():
        raise BadInput(f"{name} is the example's name. Run `full-deploy --no-example` first.")
    if service.local:
        if not release.required_values(with_defaults=True)["forge"]["bundled"]:
            raise BadInput(f"{path}: `repository` is a folder, and this cluster has no forge.")
        terminal.say(f"Copying the commits of {service.local} into the cluster's forge.")
        services.copy_to_forge(service, cluster)
    services.add_to(values, service, cluster)
    services.choose_planner(values, os.environ)
    _roll_out(release, None, values, terminal)
    applied, variable = release.required_values(), service.profile.credentials.model_key_env
    if variable and applied["planner"] == "per-service":
        pause = f"`./setup.sh collect off --service {name}` pauses it"
        terminal.warn(f"Cases of {name} are charged to {variable}, within its budget. {pause}.")
    if service.profile.incidents:
        terminal.say(f"Have Alertmanager post to {incidents.WEBHOOK}.")
        if not incidents.alertmanagers([service.profile.incidents]):
            terminal.warn("It can connect only if `network.alertmanager` in --values lists it.")
    for line in services.what_is_left(name, applied):
        terminal.say(line)
    return name


def teardown(target: Target, terminal: Terminal, *, purge: bool) -> None:
    if target.is_kind:
        check_docker(terminal)
        Kind(target, terminal).delete()
        terminal.answer({}, ["The Kind cluster is deleted, with everything in it."])
        return

    cluster = Cluster(target, terminal)
    cluster.require_answer()
    retail.release(cluster).uninstall()
    Release(cluster).uninstall()
    if not purge:
        lines = [f"fixwright is off {cluster.context}. Its volumes and keys stay, unless --purge."]
        terminal.answer({}, lines)
        return

    ours = "--selector=" + ",".join(f"{name}={value}" for name, value in OURS.items())
    for namespace in (retail.HOME, NAMESPACE):  # one that was there before us stays, emptied
        for selector in (ours, "--selector=app.kubernetes.io/name=fixwright"):
            kinds = "secrets,configmaps,persistentvolumeclaims"
            cluster.kubectl("delete", kinds, selector, namespace=namespace)
        cluster.kubectl("delete", "namespaces", ours, f"--field-selector=metadata.name={namespace}")
    terminal.answer({}, [f"fixwright is off {cluster.context}, with its cases and keys."])


def merged(values: JsonObject, over: JsonObject) -> JsonObject:
    """As Helm does it: mappings are merged, and anything else is replaced."""
    return values | {
        name: merged(values[name], value)
        if isinstance(value, dict) and isinstance(values.get(name), dict)
        else value
        for name, value in over.items()
    }


def _prepared(target: Target, terminal: Terminal) -> tuple[Cluster, Images]:
    if target.is_kind:
        check_docker(terminal)
    elif target.enforcing_cni:
        raise BadInput("--enforcing-cni is for Kind. Another cluster's CNI is its owner's.")
    cluster = Cluster(target, terminal)
    images = Images(target, terminal, cluster)
    if target.is_kind:
        Kind(target, terminal).ensure(cluster)
    cluster.require_answer()
    return cluster, images


def _choices(values: JsonObject) -> JsonObject:
    """The flags and the owner's values, kept in the release so that any checkout finds them."""
    return dict(values.get("global", {}).get("setup", {}))


def _roll_out(
    release: Release, images: Images | None, values: JsonObject, terminal: Terminal
) -> None:
    """With `images`, the example is built and deployed as well."""
    cluster, own = release.cluster, _choices(values).get("own", {})
    if images is None:
        _apply(release, values, terminal)
        return

    demo = github.demo_address(os.environ)
    has_history = cluster.get("persistentvolumeclaim", "fixwright-forge") is not None
    if has_history and not demo and not forge.is_ready(cluster):
        _apply(release, values, terminal)  # what is to be served is in the forge
    with retail.checkout(cluster, demo) as folder:
        placement = {name: value for name, value in own.items() if name in _PLACEMENT}
        example = retail.deploy(cluster, retail.build(images, folder), folder, placement, demo)
        services.add_to(values, example, cluster)
        _apply(release, values, terminal)
        services.copy_to_forge(example, cluster)
    retail.release(cluster).wait(terminal)
    if demo:
        terminal.say(f"The example is the branch {github.DEMO_BRANCH} of {demo.web}/{demo.slug}.")


def _apply(release: Release, values: JsonObject, terminal: Terminal) -> None:
    """The owner's values go on last, so that no rule of ours widens a list of theirs."""
    cluster, own = release.cluster, _choices(values).get("own", {})
    values = merged(values, own)
    services.open_flows(values)
    profiles = services.profiles_in(values)
    if services.uses_github(values):
        github.store_credentials(cluster, values, os.environ, profiles)
    gitlab.store_credentials(cluster, values, os.environ, profiles)
    reporting.store(cluster, values, profiles, os.environ)
    incidents.store_alert_token(cluster, values, os.environ)
    terminal.say("Applying the chart...")
    release.apply(merged(values, own))

    whole = release.required_values(with_defaults=True)
    for secret in whole["sandbox"]["imagePullSecrets"] or whole["imagePullSecrets"]:
        cluster.copy_secret(secret["name"], whole["sandbox"]["namespace"])
    release.wait(terminal)


def _give(values: JsonObject, workload: str, image: Image) -> None:
    """The hook gets it too, since it lists the capabilities that each component may offer."""
    if image.repository != values["image"]["repository"]:
        raise BadInput("The images' registry has changed. Run `./setup.sh full-deploy` for all.")
    values["imageTags"] = values.get("imageTags", {}) | {workload: image.tag, "keys": image.tag}


def _store_secrets(cluster: Cluster, configuration: Configuration, values: JsonObject) -> None:
    readers = {MODEL_SECRET: [*AGENTS], INDEX_SECRET: ["workspace"]}
    for name, data in configuration.secrets.items():
        if name == INDEX_SECRET:
            data = services.kept_for("workspace", values, cluster.secret(name)) | data
        version = cluster.set_secret(name, data)
        for workload in readers.get(name, [*installed_components(), "console"]):
            restart(values, workload, name, version)


def _require_same_database(before: JsonObject, after: JsonObject) -> None:
    """A shell that lacks the setting must not move a deployment to a new, empty database."""
    was_own, is_own = (each.get("postgresql", {}).get("urlSecret") for each in (before, after))
    if was_own and not is_own:
        raise BadInput(
            "This deployment uses your own database, and FIXWRIGHT_DATABASE_URL is not set. Set "
            "it, or run `./setup.sh teardown` first to start again with the bundled one."
        )


def _require_known(name: str | None) -> None:
    known = [*sorted(installed_components()), "console", "forge", retail.NAME]
    if name is not None and name not in known:
        hint = did_you_mean(name, known) or f" There are: {', '.join(known)}."
        raise BadInput(f"There is no component {name}.{hint}")


def _own_values(path: Path | None) -> JsonObject:
    try:
        values = (yaml.safe_load(read_text(path)) if path else None) or {}
    except yaml.YAMLError as error:
        raise BadInput(f"{path}: {' '.join(str(error).split())}") from None
    if not isinstance(values, dict):
        raise BadInput(f"{path}: write the chart's values as `name: value`.")
    return values


def _probe(cluster: Cluster, terminal: Terminal) -> None:
    terminal.say("Probing the sandbox's isolation...")
    [found] = cluster.ask("cluster", "probe")["checks"]
    kind = cluster.target.is_kind and has_own_cni(cluster)
    if found["status"] != "ok":
        remedy = (
            "\nOn some desktop kernels Kind ignores network policies. If that is the cause, run "
            "`./setup.sh teardown`, then `./setup.sh full-deploy`."
        )
        message = f"The pods are up, but nothing will be verified. {found['detail']}"
        raise Refusal("no_sandbox", message + remedy if kind else message)
    terminal.say(f"The sandbox is isolated: {found['detail']}")
    if kind:
        terminal.warn(
            "Kind's own CNI lets packets through when it is overloaded. To get Calico, run "
            "`./setup.sh teardown`, which deletes the cases too, then `./setup.sh full-deploy`."
        )


def _what_next(values: JsonObject, has_example: bool) -> Iterator[str]:
    yield "\nfixwright is up. Try:\n"
    if values["planner"] == "model":
        yield "  ./setup.sh collect on --cases 1    a model costs money, so collection starts off"
    if has_example:
        yield "  ./setup.sh order                   send an order that the example gets wrong"
        yield "  ./setup.sh smoke                   follow one to its pull request, trace and logs"
    yield "  ./setup.sh status                  the pods and the cases"
    yield "  ./setup.sh service add FILE        maintain a service of your own"
    yield "\n`./setup.sh open` serves the viewer at http://localhost:8420, and signs you in."
    if (ingress := values.get("ingress", {})).get("enabled"):
        scheme = "http" if ingress.get("allowPlainHttp") else "https"
        yield f"For everyone else it is at {scheme}://{ingress['host']}."
