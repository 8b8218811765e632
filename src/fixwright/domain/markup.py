"""Escapes text from a model, a log or a customer, so that in a pull request it is only text."""

import re

from fixwright.domain.redaction import redact
from fixwright.domain.text import backticks_for, exact_line, excerpt, fenced, one_line

BODY_CHARACTERS = 65_536

_INVISIBLE = "\u200b"
_CODE_SPAN = re.compile(r"((?<![`\\])`[^`]+`(?!`))")
_CI_SKIP = re.compile(
    r"\[(?!skip\])\s*([a-z]+[\s_-]+){0,3}skip([\s_-]+[a-z]+){0,3}\s*\]"  # each CI has its own words
    r"|\[\s*(skipci|ciskip|no[\s_-]*ci)\s*\]|\*NO_CI\*|skip-checks\s*:|--skip-ci",
    re.I,
)
_CLOSING = re.compile(
    r"(clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?)"
    r"(?=:? +(?:issues? +)?(?:[\w./-]{0,510}#\d|[\w+.-]{1,20}://|GL-\d|\[(?:issue|work_item):"
    r"|(?-i:[A-Z][A-Z0-9_]+)-\d))",
    re.I,
)
_REFERENCE = re.compile(
    r"[#!](?=\d)|\bG[HL]-(?=\d)|:(?=//)|\bwww(?=\.)|\[(?=(?:issue|work\\?_item|epic):)", re.I
)
_SECTION = "\n## "
_SHORTENED = "\n\n_Shortened to fit. `fixwright case` has the rest._\n"


def no_mentions(text: str) -> str:
    """`@name` would notify somebody."""
    return re.sub(r"@(?=\\?[\w.])", "@" + _INVISIBLE, text)


def no_references(text: str) -> str:
    """`fixes #12`, or the same with an address, would close an issue on merge."""
    return _REFERENCE.sub(r"\g<0>" + _INVISIBLE, text)


def no_closing(text: str) -> str:
    """GitLab finds `fixes #12` even in code, and takes `fixes ABC-12` for an issue in Jira."""
    return _CLOSING.sub(r"\1" + _INVISIBLE, text)


def no_quick_actions(text: str) -> str:
    """GitLab obeys a line such as `/merge`. Its versions differ on what is code, so none is spared.

    It drops carriage returns, which would join what they part, so they become line ends here. A
    path such as `/srv/app` is no command, and stays as it is.
    """
    lines = re.sub(r"\r\n?", "\n", text)
    return re.sub(r"(?m)^([ \t]*)(?=/\w+(?!\S))", r"\1" + _INVISIBLE, lines)


def skips_ci(text: str) -> bool:
    return bool(_CI_SKIP.search(text))


def no_ci_skips(text: str) -> str:
    """A title or a body can become a merge's message, where `[skip ci]` would stop a deployment."""
    first_letters = re.compile("(s(?=kip)|n(?=o))", re.I)
    return _CI_SKIP.sub(lambda found: first_letters.sub(r"\1" + _INVISIBLE, found[0]), text)


def no_markup(text: str) -> str:
    """Links, images, HTML and emphasis would let quoted text pose as ours."""
    return re.sub(r"[\\`*\[\]<>|~&$]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])", r"\\\g<0>", text)


def plain(text: str, limit: int = 200) -> str:
    """For a title or a commit message, where there is no markup to escape."""
    line = one_line(redact(text.replace("\0", "")), limit)
    line = re.sub(r"^[A-Z][A-Z0-9_]+-(?=\d)", r"\g<0>" + _INVISIBLE, line)  # it may follow `fix: `
    return no_ci_skips(no_closing(no_references(no_mentions(line))))


def prose(text: str, limit: int = 1_500) -> str:
    """One paragraph, in which only `code spans` keep their meaning, and their spaces."""
    line = re.sub(r"\s", " ", redact(text)).strip()
    squeezed = re.sub(f"{_CODE_SPAN.pattern}| +", lambda found: found[1] or " ", line)
    parts = _CODE_SPAN.split(no_closing(exact_line(squeezed, limit)))
    parts[::2] = [no_references(no_mentions(no_markup(part))) for part in parts[::2]]
    return re.sub(r"^(\d*)([#+=.)-])", r"\1\\\2", "".join(parts))  # nor a heading, nor a list


def code(text: str, limit: int = 300) -> str:
    text = no_closing(exact_line(redact(text).strip(), limit)) or " "
    ticks = backticks_for(text, 1)
    pad = " " if "`" in text else ""
    return f"{ticks}{pad}{text}{pad}{ticks}"


def block(text: str, limit: int = 4_000) -> str:
    """Several lines, as they were written."""
    return fenced(no_closing(excerpt(redact(text), limit)), "text")


def cell(markup: str) -> str:
    """A bar ends a table's cell even inside a code span."""
    return markup.replace("|", "\\|")


def fitted(body: str) -> str:
    """Within the forge's limit, by dropping whole sections from the end."""
    if len(body) <= BODY_CHARACTERS:
        return body
    room = body[: BODY_CHARACTERS - len(_SHORTENED)]
    return (room.rpartition(_SECTION)[0] or room.rpartition("\n")[0]).rstrip() + _SHORTENED
