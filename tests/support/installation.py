"""A home with profiles and nothing running, for tests that take each step themselves."""

import yaml

from fixwright.domain.case import Ending
from fixwright.domain.trigger import ViolationTrigger
from fixwright.mesh.trust import install_profiles
from fixwright.settings import load_settings
from tests.store.records import case


def installed(folder, profiles, **flags):
    """The settings of a home that has those profiles, given by service."""
    settings, paths = load_settings(home=folder / "home", **flags), []
    for service, more in profiles.items():
        paths.append(folder / f"{service}.yaml")
        paths[-1].write_text(yaml.safe_dump({"version": 1, "service": service, **more}))
    install_profiles(settings, paths)
    return settings


def a_case(store, name, service="shop", outcome="needs_human", reason="No repair was found."):
    group = ViolationTrigger(service=service, operation="order", rules=["total"])
    own = case(name).model_copy(update={"trigger": group})
    store.cases.open_supplied(own)
    if outcome:
        store.cases.close(own, Ending(outcome=outcome, reason=reason))
    return own
