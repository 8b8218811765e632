from contextlib import closing

import pytest

from fixwright.capabilities.registry import (
    Address,
    BindSkills,
    Deregister,
    Heartbeat,
    ListSkills,
    PublishSkill,
    Register,
)
from fixwright.mesh.node import Node
from fixwright.mesh.trust import ensure_identity
from fixwright.settings import Settings
from tests.mesh.network import Toy, hosted, over_http, refusal_of
from tests.support.loopback import eventually

SKILL = "---\nname: care\ndescription: Be careful.\n---\n"


@pytest.fixture
def operator(tmp_path):
    with over_http(Settings(home=tmp_path)) as node:
        yield node


@pytest.fixture
def tool(operator):
    ensure_identity(operator.settings, "tool", ["shout"])
    with closing(Node("tool", operator.settings)) as node:
        yield node


def offering(*names, instance="one"):
    offers = [Toy().component.capabilities[name].offer for name in names]
    return Register(instance=instance, url="unused", pid=1, offers=offers)


def listed(operator):
    return sorted((each.component, each.instance) for each in operator.mesh.catalog().instances)


def test_an_identity_registers_only_its_configured_names(operator, tool):
    refusal = refusal_of(tool.mesh.ask, offering("shout", "ponder"))
    assert (refusal.code, str(refusal)) == ("forbidden", "tool may not offer ponder.")
    assert listed(operator) == []

    ensure_identity(operator.settings, "tool", ["shout", "ponder"])
    tool.mesh.ask(offering("shout", "ponder"))
    assert listed(operator) == [("tool", "one")]


def test_an_address_has_only_the_names_of_what_is_offered(operator, tool):
    tool.mesh.ask(offering("shout"))

    expected = [Address(component="tool", url="unused", capabilities=["shout"])]
    assert operator.mesh.addresses().instances == expected
    assert operator.mesh.catalog().addresses().instances == expected


def test_replicas_share_a_name_and_other_components_cannot_take_it(operator, tool):
    ensure_identity(operator.settings, "operator", ["shout"])
    tool.mesh.ask(offering("shout"))
    tool.mesh.ask(offering("shout", instance="two"))

    assert str(refusal_of(operator.mesh.ask, offering("shout"))) == "tool already offers shout."
    assert listed(operator) == [("tool", "one"), ("tool", "two")]


def test_only_its_owner_renews_or_ends_a_listing(operator, tool):
    tool.mesh.ask(offering("shout"))

    assert refusal_of(operator.mesh.ask, Heartbeat(instance="one")).code == "not_found"
    operator.mesh.ask(Deregister(instance="one"))
    assert listed(operator) == [("tool", "one")]
    tool.mesh.ask(Deregister(instance="one"))
    assert listed(operator) == []


def test_a_forgotten_component_registers_again_and_leaves_when_it_stops(operator):
    with hosted(Toy().component, operator.settings.model_copy(update={"lease_s": 0.3})):
        (entry,) = eventually(lambda: listed(operator))
        operator.store.registrations.remove(*entry)
        assert eventually(lambda: listed(operator)) == [entry]

    assert listed(operator) == []


def test_publishing_a_skill_binds_it_to_nobody(operator):
    def publish(body):
        return operator.mesh.ask(PublishSkill(text=SKILL + body))

    first = publish("One.")
    assert publish("One.") == first
    assert operator.mesh.ask(ListSkills()).bound == {}

    operator.mesh.ask(BindSkills(role="repair", versions={"care": 1}))
    second = publish("Two.")
    skills = operator.mesh.ask(ListSkills())
    assert (second.version, skills.latest, skills.bound) == (2, [second], {"repair": [first]})


def test_skills_must_be_well_formed_and_come_from_the_operator(operator, tool):
    assert refusal_of(operator.mesh.ask, PublishSkill(text="Hello")).code == "invalid_arguments"
    assert refusal_of(tool.mesh.ask, PublishSkill(text=SKILL)).code == "forbidden"
    assert refusal_of(tool.mesh.ask, BindSkills(role="repair", versions={})).code == "forbidden"
