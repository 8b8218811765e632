"""`fixwright preflight`: each tool checks its own part, in this process and in a throwaway home."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fixwright.adapters.profile_file import load_profile
from fixwright.capabilities.preflight import PREFIX, Check, Checks, Doubt, ProbeSandbox, check
from fixwright.cli.terminal import Status, Terminal, columns
from fixwright.domain.profile import Profile
from fixwright.domain.redaction import redact
from fixwright.harness.choice import planner_for
from fixwright.mesh.component import Component, installed_components, load_component
from fixwright.mesh.in_process import in_process
from fixwright.mesh.node import Node
from fixwright.mesh.tokens import Scope
from fixwright.mesh.trust import install_profiles
from fixwright.settings import Settings
from fixwright.store.store import Store


def run_preflight(settings: Settings, terminal: Terminal, path: Path) -> None:
    profile = load_profile(path)
    checks = [
        Check(name="profile", status="ok", detail=f"{path}, for {profile.service}"),
        check("database", lambda: _database(settings)),
        check("planner", lambda: _planner(settings, profile)),
    ]
    with _checkers(settings, PREFIX) as (operator, capabilities):
        install_profiles(operator.settings, [path])
        for capability in capabilities:
            terminal.say((f"Checking {capability.removeprefix(PREFIX)}...", "dim"))
            found = operator.mesh.call(capability, {}, Scope(service=profile.service))
            checks += Checks.model_validate(found).checks

    ok = all(each.status != "failed" for each in checks)
    data = {"ok": ok, "checks": [each.plain() for each in checks]}
    rows = [(each.status, each.name, each.detail) for each in checks]
    terminal.answer(data, columns(rows), Status.DONE if ok else Status.NEGATIVE)


def sandbox_check(settings: Settings) -> Check:
    with _checkers(settings, ProbeSandbox.capability()) as (operator, _):
        return operator.mesh.ask(ProbeSandbox())


@contextmanager
def _checkers(settings: Settings, prefix: str) -> Iterator[tuple[Node, list[str]]]:
    """The components with a capability of that prefix, and those capabilities' names."""

    def offered(component: Component) -> list[str]:
        return [name for name in component.capabilities if name.startswith(prefix)]

    components = [*filter(offered, map(load_component, installed_components()))]
    with tempfile.TemporaryDirectory(prefix="fixwright-") as home:
        apart = {"home": Path(home), "cache_dir": settings.cache, "database_url": None}
        with in_process(settings.model_copy(update=apart), components) as operator:
            yield operator, [name for component in components for name in offered(component)]


def _database(settings: Settings) -> str:
    Store.open(settings.database).database.close()
    return redact(settings.database)


def _planner(settings: Settings, profile: Profile) -> str:
    planner = planner_for(settings)
    if planner.name == "offline" and (profile.evidence.sample or not profile.rules):
        raise Doubt("Offline, only broken rules can be repaired. Set OPENROUTER_API_KEY.")
    if planner.name != "model":
        return planner.name

    from fixwright.planners.openai_compatible import ModelPlanner

    models = ModelPlanner(settings)
    names = list(dict.fromkeys(models.models.values()))
    if unpriced := [name for name in names if models.price(name) is None]:
        raise Doubt(
            f"No price is known for {', '.join(unpriced)}, so only the token limit binds. "
            "Set FIXWRIGHT_MODEL_PRICES."
        )
    return f"{', '.join(names)} at {settings.model_base_url}"
