import json
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixwright.domain import redaction
from fixwright.domain.errors import Refusal
from fixwright.domain.redaction import DAY_S, MARK, conceal, conceal_for_a_day, redact
from fixwright.domain.text import excerpt, fenced

pytestmark = pytest.mark.guarantee

BODY = "a1B2" * 6
KEY = "RSA PRIVATE KEY-----"


@pytest.mark.parametrize(
    ("around", "secret"),
    [
        ("token {}.", f"ghp_{BODY}"),
        ("/signin?token={}&then=/", f"fwv_{'0a' * 6}_{'1b' * 20}"),
        ('"first line\\n{}"', f"ghp_{BODY}"),
        ('"name\\t{}"', "AKIA" + "A1" * 8),
        ("id = {}", "ASIA" + "A1" * 8),
        ("stripe('{}')", f"sk_live_{BODY}"),
        ("gitlab {}", f"glpat-{BODY}"),
        ("maps {}", "AIza" + "a" * 35),
        ("npm {}", "npm_" + "a" * 36),
        ("twine {}", f"pypi-AgE{BODY * 3}"),
        ("key={}", f"sk-or-v1-{BODY}"),
        ("Authorization: Bearer {}", BODY),
        ("Authorization: Basic {}", f"{BODY}=="),
        ("jwt {} expired", f"eyJ{BODY}.eyJ{BODY}.{BODY}"),
        ("postgresql://{}@db/shop", "ann:p@ss"),
        ("https://{}@git.example/shop", BODY),
        ("{} then", f"-----BEGIN {KEY}\nProc-Type: 4,ENCRYPTED\n\n{BODY}\n-----END {KEY}"),
    ],
)
def test_a_credential_is_removed_and_the_rest_kept(around, secret):
    assert redact(around.format(secret)) == around.format(MARK)


@pytest.mark.parametrize(
    "text",
    ["ssh://git@host/a", '{"u":"http://shop:80","to":"a@b.c"}', "a task-with-a-rather-long-name"],
)
def test_ordinary_text_is_left_alone(text):
    assert redact(text) == text


def test_a_concealed_value_never_reaches_an_error(monkeypatch):
    monkeypatch.setattr(redaction, "_known", set())
    conceal("hunter22")
    conceal("the")

    assert str(Refusal("x", "the password hunter22")) == f"the password {MARK}"


@pytest.mark.parametrize("secret", ["Tr0ub\\x9Zq81", "Tr0ub'Zq81", 'Tr0ub"Zq81', "Tr0ubéZq81"])
def test_a_concealed_value_is_removed_as_a_program_would_print_it(monkeypatch, secret):
    monkeypatch.setattr(redaction, "_known", set())
    conceal(secret)

    printed = [write(text) for write in (repr, json.dumps) for text in (secret, f'"{secret}"')]

    assert "Zq81" not in redact(" ".join(printed))


def test_a_month_of_hourly_tokens_leaves_only_the_last_days_concealed(monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(redaction, "time", clock)
    monkeypatch.setattr(redaction, "_short_lived", {})
    tokens = [f"token-{hour:03}" for hour in range(30 * 24)]

    for token in tokens:
        clock.now += DAY_S / 24
        conceal_for_a_day(token)
        conceal_for_a_day("always-in-use")

    assert [token for token in tokens if redact(token) == MARK] == tokens[-25:]
    assert redact("always-in-use") == MARK


@given(st.text("ab`\n", max_size=60), st.integers(0, 40))
def test_shortened_text_says_so_and_a_fence_cannot_be_closed_from_inside(text, limit):
    assert ("characters omitted" in excerpt(text, limit)) == (len(text) > limit)
    assert fenced(text).partition("\n")[0] not in text


def test_an_unfinished_address_as_a_secret_does_not_unmask_the_passwords_in_others(monkeypatch):
    monkeypatch.setattr(redaction, "_known", set())

    redaction.conceal("https://")

    assert redact("https://ada:hunter2@shop/") == "https://[redacted]@shop/"
