import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixwright.domain.privacy import masked, stand_in, stand_ins_for, veil
from fixwright.domain.profile import Rule
from fixwright.domain.rules import RuleBook
from fixwright.domain.suspects import ReplaySet
from tests.support.projects import observed, profile_of

SECRET, EMAIL = b"secret", "Ann.Lee@example.com"


def shape(text):
    return re.sub("[0-9]", "9", re.sub("[a-z]", "a", re.sub("[A-Z]", "A", text)))


@given(st.text(st.characters(codec="ascii")) | st.integers() | st.floats(-1e30, 1e30))
def test_a_stand_in_is_stable_and_has_the_same_type_and_shape(value):
    other = stand_in(value, SECRET)

    assert (other, type(other)) == (stand_in(value, SECRET), type(value))
    assert isinstance(value, float) or shape(str(other)) == shape(str(value))


def test_a_stand_in_depends_on_the_secret():
    assert len({EMAIL, stand_in(EMAIL, b"one"), stand_in(EMAIL, b"other")}) == 3


@pytest.mark.parametrize(
    ("private", "asked"),
    [
        ("request.email", {"email": EMAIL}),
        ("request.buyer", {"buyer": {"contacts": [EMAIL]}}),
        ("request.buyer", {"buyer": {EMAIL: None}}),
        ("request.guests.email", {"guests": [{"email": EMAIL}]}),
        ("request.guests.*.email", {"guests": [{"email": EMAIL}]}),
        ("request.guests.*.email", {"guests": {"first": {"email": EMAIL}}}),
        ("request.guests[*].email", {"guests": [{"email": EMAIL}]}),
        ("request.guests[0].email", {"guests": [{"email": EMAIL}]}),
    ],
)
def test_each_way_to_name_a_private_field_hides_it(private, asked):
    fields = profile_of(evidence={"private": private}).evidence.private
    shown = masked(asked | {"email_kind": "work"}, "request", fields, SECRET, {})

    assert stand_in(EMAIL, SECRET) in json.dumps(shown)
    assert EMAIL not in json.dumps(shown)
    assert shown["email_kind"] == "work"


def test_a_private_value_is_hidden_wherever_else_it_turns_up():
    seen = observed("o", {"email": EMAIL, "pin": 4711, "age": 30}, {})
    known = stand_ins_for([seen], ["request"], SECRET)
    email, pin = stand_in(EMAIL, SECRET), stand_in(4711, SECRET)

    result = {"note": f"sent to {EMAIL}", "to": {EMAIL.lower(): 4711}, "total": 30}
    assert veil(result, known) == {
        "note": f"sent to {email}",
        "to": {email.lower(): pin},
        "total": 30,
    }
    assert veil(EMAIL, known) == email


def test_a_breach_of_a_private_field_hides_even_short_and_unrecorded_values():
    seen = observed("a", {"name": "Bob"}, {"name": "Ann"})
    rules = RuleBook([Rule(name="r", expect={"result.name": "request.name"})])
    sent = ReplaySet(
        observations=[seen], suspects=["a"], healthy=[], private=["result.name"], secret="s"
    )

    (breach,) = sent.shown(rules, "a", seen.result)

    assert (breach.got, breach.expected) == (stand_in("Ann", b"s"), stand_in("Bob", b"s"))
