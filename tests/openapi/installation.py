"""Every installed component on loopback, a case of each kind, and the keys to the doors."""

import hmac
import shutil
import time
from contextlib import ExitStack, closing, contextmanager

import pytest
import yaml

from fixwright.capabilities.contract import ANYONE, OPERATOR
from fixwright.domain.record import canonical, digest, digest_of
from fixwright.domain.trigger import AlertTrigger
from fixwright.domain.viewers import dsn_key
from fixwright.intake.alert import read_delivery
from fixwright.mesh import tokens
from fixwright.mesh.cases import new_case
from fixwright.mesh.component import installed_components, load_component
from fixwright.mesh.node import Node
from fixwright.mesh.signing import SigningKey
from fixwright.mesh.tokens import Claims, Scope
from fixwright.mesh.trust import ensure_identity, install_profiles, key_file
from fixwright.settings.modes import Daemon
from fixwright.store.approvals import waiting
from fixwright.web.submissions import submit_token
from fixwright.web.viewer.auth import Authenticator
from tests.mesh.network import over_http
from tests.openapi.fence import Fence
from tests.support.estate import serving_estate
from tests.support.garage import DEFECT, FIX, TOKEN, Garage
from tests.support.loopback import Response, eventually
from tests.support.parts import require

ALERT_TOKEN, WEBHOOK_SECRET = "alert-token-5c1d7e90", "webhook-secret-a83f61b2"
METRICS_TOKEN = "metrics-token-0b7e44d9"
ON_CALL = {"incident", "operations"}


class _Garage(Garage):
    def _answer(self, *request):
        try:
            return super()._answer(*request)
        except (ValueError, LookupError):  # a cursor that it never gave
            return Response({}, 400)


class Installation:
    def __init__(self, operator, registry, garage, estate):
        self.settings, self.store = operator.settings, operator.store
        self._operator, self.garage, self.estate = operator, garage, estate
        self.urls = {each.component: each.url for each in operator.mesh.catalog().instances}
        self.urls["registry"] = self.settings.registry_url
        self.components = {name: load_component(name) for name in self.urls}
        self._bearers = {
            "viewer_token": Authenticator(registry).issue("Owner", "approver"),
            "observer_token": Authenticator(registry).issue("garage", "observer"),
            "submit_token": submit_token(self.settings),
            "alert_token": ALERT_TOKEN,
            "metrics_token": METRICS_TOKEN,
        }

    def open_cases(self, *, investigated):
        """A repair that has ended, and an incident: one that waits for a person, or a bare one."""
        if investigated:
            for alert in read_delivery(canonical(self.estate.scenario.webhook))[0]:
                self.store.alerts.deliver("checkout", alert)
            self.incident = self._at_rest("checkout")
        else:
            trigger = AlertTrigger(service="checkout", name="Slow")
            profile = self._operator.trust.profile("checkout")
            with new_case(self._operator, profile, trigger) as self.incident:
                self.store.cases.open_supplied(self.incident)
        self.repair = self._at_rest("garage")

    def _at_rest(self, service):
        cases = self.store.cases
        return eventually(lambda: [each for each in cases.listed(service) if each.ending], 400)[0]

    def known(self):
        """Values that name something here, by the name of the field that takes them."""
        action = waiting(self.store.records(self.incident.id))
        runs = self.store.journal.executions
        return {
            **dict.fromkeys(["case", "case_id"], (self.repair.id, self.incident.id)),
            "execution_id": [run.id for run in [*runs(self.repair.id), *runs(self.incident.id)]],
            **dict.fromkeys(["seen", "action"], (action.digest if action else "none",)),
            **dict.fromkeys(["candidate", "on"], ("c1",)),
            "text": ["---\nname: care\ndescription: Take care.\n---\nRead fee(4, 50) first.\n"],
            **dict.fromkeys(["commit", "before", "after", "off"], (self.garage.serving,)),
            **dict.fromkeys(["number", "pull_request", "id", "start"], (1, "1")),
            **dict.fromkeys(["revision", "from_revision"], (4,)),
            "to_revision": [3],
            "deployment": self.estate.scenario.deployments,
            "table": ["m1"],
            "incident": ["a1"],
            "since": [self.estate.scenario.webhook["alerts"][0]["startsAt"]],
            "service": ["garage"],
            "task_key": ["first"],
            "observation": ["stay-2"],
            "at": ["2026-01-01T00:00:00Z"],
            "path": ["garage/fees.py"],
            "under": ["garage"],
            **dict.fromkeys(["name", "pattern"], ("fee",)),
            "field": ["result.fee"],
            "search": [DEFECT],
            "replace": [FIX],
        }

    def scopes(self, component, name):
        """The one that the capability is meant for, and then the others."""
        roles = self.components[component].capabilities[name].roles
        repair, incident = Scope(case=self.repair.id), Scope(case=self.incident.id)
        service = Scope(service="checkout" if component in ON_CALL else "garage")
        if list(roles) == [OPERATOR] and name.startswith(("preflight_", "probe_", "check_")):
            return [service, repair, incident, Scope()]
        cases = [incident, repair] if ON_CALL & {*roles} else [repair, incident]
        return [*cases, service, Scope()]

    def signed(self, component, name, scope):
        """As a role that it serves. One open to all hears from the operator, which may offer
        nothing: so no address that is made up for `register` is ever called."""
        role = self.components[component].capabilities[name].roles[0].replace(ANYONE, OPERATOR)
        if not key_file(self.settings, role).exists():
            ensure_identity(self.settings, role)
        key = SigningKey.load(key_file(self.settings, role))

        def authorise(request):
            body = digest(_body(request))
            claims = Claims(
                id=digest_of([name, body, scope.plain()]),
                caller=role,
                audience=component,
                capability=name,
                body=body,
                scope=scope,
                expires_at=time.time() + tokens.VALID_S,
            )
            request.headers["Authorization"] = tokens.sign(key, claims)
            return request

        return authorise

    def holding(self, scheme):
        """The credential that the description names."""

        def authorise(request):
            if scheme == "github_signature":
                mac = hmac.new(WEBHOOK_SECRET.encode(), _body(request), "sha256").hexdigest()
                request.headers["X-Hub-Signature-256"] = f"sha256={mac}"
            elif scheme == "gitlab_signature":
                request.headers["X-Gitlab-Token"] = WEBHOOK_SECRET
            elif scheme == "sentry_signature":
                mac = hmac.new(WEBHOOK_SECRET.encode(), _body(request), "sha256").hexdigest()
                request.headers["Sentry-Hook-Signature"] = mac
            elif scheme == "sentry_key":
                key = dsn_key(self._bearers["observer_token"])
                request.headers["X-Sentry-Auth"] = f"Sentry sentry_key={key}"
            else:
                request.headers["Authorization"] = f"Bearer {self._bearers[scheme]}"
            return request

        return authorise


def _body(request):
    return request.body.encode() if isinstance(request.body, str) else request.body or b""


@contextmanager
def installation(folder, cache, *, deep, database=None):
    """Unless `deep`, the agents are left little to try, which is quicker."""
    require(shutil.which("bwrap"), "bubblewrap")
    with ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        fence = stack.enter_context(Fence(folder / "empty"))
        estate = stack.enter_context(serving_estate(_made(folder / "estate")))
        garage = stack.enter_context(_Garage(_made(folder / "garage"), cache).serving_feed())
        garage.park(hours=2)
        garage.park(hours=4, voucher=50)
        garage.write_profile({"poll_s": 2}, **({} if deep else {"replay": None}))
        (folder / "checkout.yaml").write_text(yaml.safe_dump(estate.profile))

        patch.setenv("GARAGE_TOKEN", TOKEN)
        patch.setenv("KUBECONFIG", str(estate.kubeconfig))
        patch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
        patch.setenv("FIXWRIGHT_ALERT_TOKEN", ALERT_TOKEN)
        patch.setenv("FIXWRIGHT_METRICS_TOKEN", METRICS_TOKEN)
        patch.setenv("GITHUB_WEBHOOK_SECRET", WEBHOOK_SECRET)
        patch.setenv("GITLAB_WEBHOOK_SECRET", WEBHOOK_SECRET)
        patch.setenv("SENTRY_WEBHOOK_SECRET", WEBHOOK_SECRET)
        settings = garage.settings(database_url=database, mode=Daemon())
        install_profiles(settings, [garage.profile, folder / "checkout.yaml"])

        names = sorted(installed_components().keys() - {"registry"})
        names.sort(key="coordinator".__eq__)  # it starts work at once, so it goes last
        operator = stack.enter_context(over_http(settings, [*map(load_component, names)]))
        registry = stack.enter_context(closing(Node("registry", settings)))
        installed = Installation(operator, registry, garage, estate)
        installed.open_cases(investigated=deep)
        yield installed
        assert not garage.git("status", "--porcelain", "--ignored")
    assert not fence.crossings()


def _made(folder):
    folder.mkdir()
    return folder
