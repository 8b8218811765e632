"""Anybody's text, set for people to read."""

import html
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixwright.web.viewer.overview import trend_of
from fixwright.web.viewer.rendering import markdown, prose

PIECES = "`", "``", "<img src=x>", '"', "\n", "2026-01-31T09:30:00Z", "2026-13-45T09:30:00Z", "a"
LINKS = "[a](javascript:1)", "![a](https://a.example)", "<https://a.example>", "| a |\n|:-:|\n"


def tags(page):
    return set(re.findall(r"</?(\w+)", page))


@given(st.lists(st.sampled_from(PIECES)).map("".join), st.integers(1, 200))
def test_prose_adds_only_code_and_times(text, limit):
    assert tags(prose(text, limit)) <= {"code", "time"}
    assert html.unescape(prose(text)).count("<img src=x>") == text.count("<img src=x>")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Call `a < b`.", "Call <code>a &lt; b</code>."),
        ("One ` alone", "One ` alone"),
        ("A long `name_of_a_function`", "A long <code>name_of_a_fun…</code>"),
        (
            "2026-01-31T09:30:00Z",
            '<time datetime="2026-01-31T09:30:00+00:00">2026-01-31 09:30:00 UTC</time>',
        ),
    ],
)
def test_prose_sets_backticks_and_times_even_when_it_is_cut(text, shown):
    assert prose(text, 21) == shown


@given(st.lists(st.sampled_from([*PIECES, *LINKS, "# "])).map("".join))
def test_markdown_leads_nowhere_and_loads_nothing(text):
    assert tags(markdown(text)).isdisjoint({"a", "img", "h1"})
    assert " style=" not in markdown(text)


@pytest.mark.parametrize(
    ("daily", "trend"),
    [
        ([0, 0, 0, 5], "new"),
        ([5], "new"),
        ([4, 4, 6, 6], "rising"),
        ([4, 4, 4], "steady"),
        ([9, 9, 1, 0], "falling"),
        ([9, 9, 0, 0], "quiet"),
        ([0] * 17 + [1] + [0] * 12, "quiet"),
        ([100] * 6 + [10], "steady"),
    ],
)
def test_a_trend_compares_the_halves_of_the_period(daily, trend):
    assert trend_of(daily) == trend
