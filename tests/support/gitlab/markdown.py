"""What GitLab finds in a text and acts on: quick actions, mentions and closing patterns."""

import re
from html import escape
from html.parser import HTMLParser

from markdown_it import MarkdownIt

_COMMANDS = (
    "approve|assign|assign_reviewer|award|cc|clone|close|confidential|copy_metadata|done|draft|due"
    "|duplicate|estimate|label|labels|lock|merge|milestone|move|react|ready|reassign|rebase"
    "|relabel|relate|remove_label|reopen|request_review|reviewer|run_pipeline|shrug|spend"
    "|submit_review|subscribe|tableflip|target_branch|title|todo|unapprove|unassign|unlabel"
    "|unlock|unsubscribe"
)
_COMMAND = re.compile(rf"(?im)`[^`]+`|^/({_COMMANDS})(?: ([^\n]*))?[ \t]*(?:\n|\Z)")
_MENTION = re.compile(r"(?<!\w)@(\w(?:[\w./-]*[\w-])?)", re.ASCII)
_ISSUE = r"(?:([\w./-]*)#|GL-|\[issue:|https?://[^/\s]+/([\w./-]+?)(?:/-)?/(?:issues|work_items)/)"
_CLOSING = re.compile(
    r"\b(?:[Cc]los(?:e[sd]?|ing)|[Ff]ix(?:e[sd]|ing)?|[Rr]esolv(?:e[sd]?|ing)"
    rf"|[Ii]mplement(?:s|ed|ing)?):? +(?:(?:issues? +)?{_ISSUE}\d+\]?(?: *,? +and +| *,? *)?)+"
)


def _special(renderer, tokens, index, options, env):
    """A backslash keeps a character out of a reference; an entity does not."""
    text = escape(tokens[index].content)
    return f"<span>{text}</span>" if tokens[index].info == "escape" else text


_MARKDOWN = MarkdownIt("commonmark").enable("table").disable("text_join")
_MARKDOWN.add_render_rule("text_special", _special)


def quick_actions(text):
    """The text without them, and each as (name, argument). Only top-level paragraphs have any."""
    text, found = text.replace("\r", ""), []
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)

    def take(match):
        if not match[1]:
            return match[0]
        found.append((match[1].lower(), (match[2] or "").strip()))
        return ""

    for token in _MARKDOWN.parse(text):
        if token.type == "paragraph_open" and token.level == 0:
            start, end = token.map
            rest = _COMMAND.sub(take, "".join(lines[start:end]))
            lines[start:end] = [rest, *[""] * (end - start - 1)]
    return "".join(lines).rstrip(), found


class _Prose(HTMLParser):
    _IGNORED = "pre", "code", "a", "style"

    def __init__(self):
        super().__init__()
        self.texts, self._depth = [], 0

    def handle_starttag(self, tag, attrs):
        self._depth += tag in self._IGNORED

    def handle_endtag(self, tag):
        self._depth = max(0, self._depth - (tag in self._IGNORED))

    def handle_data(self, data):
        if not self._depth:
            self.texts.append(data)


def mentions(text):
    """Any name counts, since somebody may have it. A quotation is no shelter; code is."""
    prose = _Prose()
    prose.feed(_MARKDOWN.render(text or ""))
    prose.close()
    return {name for each in prose.texts for name in _MENTION.findall(each)}


def closed_by(text, path):
    """The numbers of that project's issues. The raw text is searched, so code is no shelter."""
    return [
        int(number)
        for statement in _CLOSING.finditer(text)
        for short, linked, number in re.findall(rf"{_ISSUE}(\d+)", statement[0])
        if (short or linked) in ("", path, path.rpartition("/")[2])
    ]
