"""fixwright, inside the test's process, on call for an estate."""

import shutil
from contextlib import contextmanager

import yaml

from fixwright.capabilities.registry import DecideAction
from fixwright.disk.files import write_whole
from fixwright.domain.record import canonical
from fixwright.intake.alert import read_delivery
from fixwright.mesh.component import load_component
from fixwright.mesh.in_process import in_process
from fixwright.mesh.tokens import Scope
from fixwright.mesh.trust import install_profiles
from fixwright.settings import load_settings
from fixwright.store.summary import summary
from tests.support.loopback import eventually
from tests.support.parts import require
from tests.support.provider import KEY

COMPONENTS = "source", "workspace", "operations", "incident"


class OnCall:
    def __init__(self, estate, folder, cache, provider=None, **profile):
        self.estate, self.folder = estate, folder
        flags = {"OPENROUTER_API_KEY": KEY, "model_base_url": provider.url} if provider else {}
        quick = {"retry_s": 0.01, "park_s": 0.2}
        self.settings = load_settings(home=folder / "home", cache_dir=cache, **quick, **flags)
        self.write_profile(**profile)
        install_profiles(self.settings, [folder / "fixwright.yaml"])

    def write_profile(self, incidents=(), **more):
        whole = self.estate.profile | more
        whole["incidents"] = whole["incidents"] | dict(incidents)
        write_whole(self.folder / "fixwright.yaml", yaml.safe_dump(whole))

    @contextmanager
    def running(self, transport=in_process, more=()):
        require(shutil.which("bwrap"), "bubblewrap")
        with transport(self.settings, [*map(load_component, (*COMPONENTS, *more))]) as self.node:
            yield self

    def fire(self):
        for alert in read_delivery(canonical(self.estate.scenario.webhook))[0]:
            self.node.store.alerts.deliver("checkout", alert)
        return self.at_rest()

    def cases(self):
        return [summary(self.node.store, case) for case in self.node.store.cases.listed()]

    def at_rest(self):
        """The incident, once it has ended or waits for a person."""

        def resting(case):
            is_held = case["outcome"] == "awaiting_approval"
            return case["actions"][-1]["state"] == "waiting" if is_held else case["outcome"]

        return eventually(lambda: [*filter(resting, self.cases()[:1])], 400)[0]

    def decide(self, approved=True):
        case = self.at_rest()
        ask = DecideAction(seen=case["actions"][-1]["digest"], approved=approved, by="Ada")
        self.node.mesh.ask(ask, Scope(case=case["id"]))
        return self.at_rest()
