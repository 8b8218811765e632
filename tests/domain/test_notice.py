import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from fixwright.domain.notice import Notice, chat_message
from fixwright.domain.status import Option, Status
from tests.support.chat import links

VIEWER = "https://fix.example.com"
PIECES = "<!channel>", "@here", "<https://a.example|ours>", "[ours](https://a.example)", "`", "\n"
TEXTS = st.lists(st.sampled_from([*PIECES, "&lt;", "\u202e", "\ud800", "x" * 500]) | st.text())


def told(viewer=VIEWER, subject="order breaks total", now=0, status=None, **fields):
    notice = Notice(**{"kind": "failed", "service": "shop", "case": "c1", "at": 0} | fields)
    return chat_message(notice, subject, status, viewer, now, again=False)


@given(TEXTS.map("".join))
@example("` <!channel> @all `")
@example("@\u202echannel")
def test_whatever_is_quoted_stays_inside_a_code_span_and_reaches_nobody(words):
    said = words.encode(errors="replace").decode()
    status = Status(cause=said[::-1], next_step="Wait.")
    text = told(subject=words, detail=said, status=status)

    _, *quoted, _, _ = text.split("\n")
    assert all(re.fullmatch(r"`[^`<>\u202e]+`", line) for line in quoted)
    assert not re.search(r"@\w|://|&(?!amp;|lt;|gt;)", "".join(quoted))
    assert links(text) == [f"{VIEWER}/cases/c1"]
    assert len(text.encode()) < 9_000


def test_a_message_says_whose_case_it_is_what_happened_and_where_to_look():
    assert told(detail="1 < 2 & ghp_0123456789abcdefghij") == (
        "fixwright, `shop`: A case has stopped on an error (`failed`).\n"
        "`order breaks total`\n"
        "`1 &lt; 2 &amp; [redacted]`\n"
        "<https://fix.example.com/cases/c1|Open case c1>"
    )


@pytest.mark.parametrize(
    ("url", "link"),
    [
        ("https://github.com/acme/shop/pull/7", "https://github.com/acme/shop/pull/7"),
        ("file:///state/pull-requests/shop/7.md", f"{VIEWER}/cases/c1"),
        ("http://forge:8080/shop.git#fixwright/c1", f"{VIEWER}/cases/c1"),
    ],
)
def test_a_pull_request_is_the_link_if_a_browser_can_open_it(url, link):
    assert links(told(kind="draft_pr_opened", pull_request=url)) == [link]


@pytest.mark.parametrize(
    "viewer", [f"{VIEWER}/", f"{VIEWER}/signin?token=fwv_1", "https://me:pass@fix.example.com"]
)
def test_a_link_carries_no_credential(viewer):
    assert links(told(viewer)) == [f"{VIEWER}/cases/c1"]


def test_with_no_viewer_it_names_the_command():
    assert told(None).endswith("`fixwright case c1` has the rest.")


def test_a_late_message_says_when_it_happened():
    assert told(now=3_600).endswith("It happened at 1970-01-01T00:00:00Z.")


def test_it_gives_the_next_step_and_each_command_that_can_be_pasted():
    commands = "cd /srv/shop && git merge fix", "git pull https://git.example.com/shop fix"
    options = [Option(kind="merge", label="Merge it", command=each) for each in commands]
    status = Status(cause="It is proved.", next_step="Merge it.", options=options)

    assert told(detail="It is proved.", status=status).split("\n")[2:-1] == [
        "`It is proved.`",
        "Next: Merge it.",
        "Merge it: `cd /srv/shop &amp;&amp; git merge fix`",
    ]
