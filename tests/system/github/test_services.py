"""Two services on one installation, each with its own tokens, model key and budget."""

import base64
import json
import shutil
from contextlib import ExitStack, contextmanager

import pytest

from fixwright.admin.skills import sync_skills
from fixwright.harness.skill_files import read_skill_files
from fixwright.mesh.component import installed_components, load_component
from fixwright.mesh.in_process import in_process
from fixwright.mesh.trust import install_profiles
from fixwright.settings.modes import Daemon
from fixwright.store.summary import summary
from tests.support.garage import TOKEN, Garage
from tests.support.github import GitHub
from tests.support.github.access import BOT, READING, WRITING, presented
from tests.support.hosted import script_a_repair
from tests.support.loopback import eventually
from tests.support.parts import require
from tests.support.provider import KEY, Provider

pytestmark = pytest.mark.slow(sampled=False)

NAMES = "north", "south"


class Accounts(Provider):
    """It knows each service's key, and no other."""

    def __init__(self):
        super().__init__()
        self.payers = []

    def _answer(self, method, path, headers, body):
        owners = {f"Bearer key-of-{name}": name for name in NAMES}
        if not (owner := owners.get(headers.get("Authorization"))):
            self.complaints.append("a key that is no service's")
        if method == "POST":
            self.payers.append(owner)
        return super()._answer(method, path, {"Authorization": f"Bearer {KEY}"}, body)


class Doorman(GitHub):
    """It notes which token asked for what."""

    def __init__(self, folder):
        super().__init__(folder)
        self.asked = []

    def _answer(self, request):
        self.asked.append((request.path, presented(request.headers)))
        return super()._answer(request)


class Estate:
    def __init__(self, github, provider, garages, monkeypatch):
        self.github, self.provider, self.garages, self.tokens = github, provider, garages, {}
        for name, value in {**github.env, "GARAGE_TOKEN": TOKEN}.items():
            monkeypatch.setenv(name, value)
        for name, garage in garages.items():
            slug = github.create(f"acme/{name}", garage.repository).slug
            self.tokens[name] = [
                github.access.issue(BOT, may, repositories=[slug]).value
                for may in (WRITING, READING)
            ]
            for use, value in zip("WRM", [*self.tokens[name], f"key-of-{name}"], strict=True):
                monkeypatch.setenv(f"{name}_{use}", value)
            self.write_profile(name)

    def write_profile(self, name, **more):
        own = {"github_token_env": f"{name}_W", "github_read_token_env": f"{name}_R"}
        own["model_key_env"] = f"{name}_M"
        url = self.github.repos[f"acme/{name}"].url
        self.garages[name].write_profile(service=name, repository=url, credentials=own, **more)

    @contextmanager
    def maintained(self):
        """The installation has GitHub tokens that would do, and no model key."""
        require(shutil.which("bwrap"), "bubblewrap")
        flags = {"model_base_url": self.provider.url, "mode": Daemon()}
        self.settings = settings = self.garages["north"].settings(**flags)
        install_profiles(settings, [each.profile for each in self.garages.values()])
        names = sorted(installed_components().keys() - {"registry"}, key="coordinator".__eq__)
        with in_process(settings, map(load_component, names)) as self.node:
            sync_skills(self.node.mesh, read_skill_files(None))
            yield

    def goes_wrong(self, name):
        self.garages[name].park(hours=2)
        self.garages[name].park(hours=4, voucher=50)

    def case_of(self, name):
        store = self.node.store
        return next((summary(store, c) for c in store.cases.listed() if c.service == name), {})

    def ended(self, name):
        eventually(lambda: self.case_of(name).get("outcome"), 400)
        return self.case_of(name)


@pytest.fixture
def estate(tmp_path, cache, monkeypatch):
    with ExitStack() as stack:
        github = stack.enter_context(Doorman(tmp_path / "github").serving())
        provider, garages = stack.enter_context(Accounts().serving()), {}
        for name in NAMES:
            (tmp_path / name).mkdir()
            garages[name] = stack.enter_context(Garage(tmp_path / name, cache).serving_feed())
        yield Estate(github, provider, garages, monkeypatch)


def test_each_service_is_repaired_with_its_own_tokens_and_its_own_key(estate):
    with estate.maintained():
        for name in NAMES:
            script_a_repair(estate.provider)
            estate.goes_wrong(name)
            case = estate.ended(name)
            assert (case["outcome"], case["planner"]) == ("draft_pr_opened", "model"), case[
                "reason"
            ]
            assert f"/acme/{name}/pull/" in case["pull_request"]["url"]

    assert estate.provider.payers == ["north"] * 5 + ["south"] * 5
    for name, tokens in estate.tokens.items():
        assert {token for path, token in estate.github.asked if name in path} == set(tokens)

    secrets = [f"key-of-{name}" for name in NAMES] + sum(estate.tokens.values(), [])  # noqa: RUF017
    secrets += [base64.b64encode(f"x-access-token:{each}".encode()).decode() for each in secrets]
    kept = [file.read_bytes() for file in estate.settings.home.rglob("*") if file.is_file()]
    kept.append(json.dumps(estate.provider.requests).encode())
    assert not [each for each in secrets if any(each.encode() in data for data in kept)]


@pytest.mark.guarantee
def test_a_spent_budget_stops_only_its_own_service(estate):
    estate.provider.prices = {"openai/gpt-6.1-sol": {"prompt": "1e-6", "completion": "2e-6"}}
    estate.write_profile("north", budget={"usd_per_day": 0.001})
    with estate.maintained():
        estate.goes_wrong("north")
        notes = estate.node.store.journal.events
        [parked, *_] = eventually(lambda: [each for each in notes() if each.kind == "parked"], 400)
        assert "usd_per_day" in parked.text

        script_a_repair(estate.provider)
        estate.goes_wrong("south")
        assert estate.ended("south")["outcome"] == "draft_pr_opened"
        assert estate.case_of("north")["outcome"] is None

    assert estate.provider.payers == ["south"] * 5
