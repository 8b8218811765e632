import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from fixwright.domain import markup

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [*"`*_[]()<>|~&#!\\-+=1. \na", "``", "@me", "#12", "http://x.y", "<img>", "&amp;", "---"]
hazards = st.lists(st.sampled_from(PIECES), min_size=1, max_size=14).map("".join).filter(str.strip)


def inline(text):
    opening, content, _ = MARKDOWN.parse(text)
    assert opening.type == "paragraph_open"
    return content.children


@given(hazards)
def test_prose_renders_as_text_and_code_and_notifies_nobody(text):
    tokens = inline(markup.prose(text))

    assert {token.type for token in tokens} <= {"text", "code_inline"}
    outside_code = " ".join(token.content for token in tokens if token.type == "text")
    assert not re.search(r"@\w|#\d|://", outside_code)


@given(hazards)
def test_code_renders_as_exactly_its_text(text):
    _, span = inline("x " + markup.code(text))

    assert (span.type, span.content) == ("code_inline", " ⏎ ".join(text.strip().splitlines()))


@given(hazards)
def test_a_cell_stays_one_cell(text):
    tokens = MARKDOWN.parse(f"| a | b |\n|---|---|\n| {markup.cell(markup.code(text))} | end |")

    assert [token.content for token in tokens if token.type == "inline"][-1] == "end"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("`total_cents` uses unit_price", "`total_cents` uses unit_price"),
        ("token ghp_" + "a" * 36, r"token \[redacted\]"),
    ],
)
def test_ordinary_words_are_left_alone_and_tokens_are_not(text, expected):
    assert markup.prose(text) == expected


def test_spaces_are_kept_in_a_code_span_only():
    assert markup.prose("it  gave\n\n`'a  b'` ") == "it gave `'a  b'`"


def test_a_title_closes_no_issue():
    assert markup.plain("Fixes #1, GH-2\ncc @team") == "Fixes #\u200b1, GH-\u200b2 cc @\u200bteam"


def test_a_body_that_is_too_long_loses_whole_sections_and_says_so():
    body = "## One\nkept\n\n## Two\n" + "long\n" * 20_000

    assert (
        markup.fitted(body)
        == "## One\nkept\n\n_Shortened to fit. `fixwright case` has the rest._\n"
    )
    assert markup.fitted(body[:65_536]) == body[:65_536]


@pytest.mark.guarantee
@pytest.mark.parametrize(
    "marker",
    [
        *("[skip ci]", "[ci skip]", "[no ci]", "[skip actions]", "[actions skip]", "[SKIP CI]"),
        *("[skip-ci]", "[ci_skip]", "[skipci]", "[skip azp]", "[CF-Pages-Skip]", "***NO_CI***"),
        *("skip-checks: true", "skip-checks:true", "--skip-ci"),
    ],
)
def test_no_text_can_tell_ci_to_skip_a_commit(marker):
    for text in (marker, f"[{marker}]", marker.replace(" ", "\n\t"), marker.replace("i", "i\0")):
        said = markup.plain(f"Fix it {text}")

        assert marker not in said
        assert marker in said.replace("\u200b", "")


@pytest.mark.parametrize("text", ["rows[skip]", "rows[skip:]", "[skipped]", "skip ci", "[no]"])
def test_other_text_about_skipping_stays_as_it_is(text):
    assert markup.no_ci_skips(text) == text
