"""Which parts of a URL, an operation, a message, a `repr` or an SQL statement are values."""

import re
from collections.abc import Iterable, Iterator

from fixwright.domain.observation import ID_PLACEHOLDER
from fixwright.domain.privacy.credentials import marks_credential
from fixwright.domain.privacy.spans import Span, shifted
from fixwright.domain.privacy.stand_ins import ESCAPE, IPV6, MOMENT, PYTHON_DATE, UUID
from fixwright.domain.privacy.vocabulary import (
    Vocabulary,
    is_also_a_name,
    is_protocol,
    is_small_number,
)

URL = r"[a-z][a-z0-9+.-]{1,30}://"

_PARTS = re.compile(
    rf"(?s)(?:{URL}(?:(?P<login>[^/?#]*)@)?(?P<host>[^/?#]*))?(?P<path>[^?#]*)(?P<query>.*)"
)
_MANUALS = ("sqlalche.me", "errors.pydantic.dev", "pris.ly", "nodejs.org", "docs.djangoproject.com")
"""Libraries link to these from their messages."""
_PARAMETER = r"""
    \{ \*? [A-Za-z_]\w* (?: \.\.\. | \? | : (?:[^{}]|\{[\d,]*\})* )? \} | \{\$\}
  | < (?: \w+ (?:\([^)]*\))? : )? [A-Za-z_]\w* >
  | \(\?P<\w+> (?: [^()] | \([^()]*\) )* \) | \( \\ [dw] [+*] \)
  | (?<!\w) [:*] [A-Za-z_]\w* (?:\([^()]*\))? \??
  | \[{1,2} (?:\.\.\.)? [A-Za-z_]\w* \]{1,2}
"""
"""As the frameworks write one in a route."""
_SEGMENT = re.compile(rf"(?x) (?: {_PARAMETER} | [^/] )+")
_AROUND_PARAMETERS = re.compile(rf"(?x) {_PARAMETER} | ^\^ | \\Z$ | [$?*]+$")
_ID = re.compile(rf"\d+|{UUID}|(?=.*\d)[0-9a-fA-F]{{12,}}")
_NAME = re.compile(r"[A-Za-z_]+[0-9]?")
"""An operation such as `create_order` is code, as a function's name is."""
_OPERATION = re.compile(r"(?s)(?:(?P<method>[A-Za-z]+) )?(?P<target>.*)")
_QUERY = re.compile(r"(?s)[?#][^/]*=.*|(?<=\w)\?\w[^/]*$")
_PAIR = re.compile(r"(?P<name>[^?&#;=]+)(?:=(?P<value>[^&#;]*))?")

LONGEST_LINE = 4_000
"""The rest of a longer line is masked unread."""

# Before Python 3.11.5, a possessive repeat of a group can end at the wrong place. `(?>` does not.
_TOKEN = re.compile(
    rf"""(?x)
      (?P<code> < (?: (?:[A-Za-z_]\w*\.)* [A-Za-z_]\w* (?=\ object\ at\ 0x)
                    | (?:function|bound\ method|(?:generator|coroutine)\ object) \ [\w.<>]*\w
                    | (?:class|module|enum) \ '[\w.]+' )
              | \b 0x[0-9a-f]{{1,12}} \b | SQLSTATE[ \[]\w{{5}} | \b P[1-6]\d{{3}} \b
              | (?: localhost | 127\.0\.0\.1 | ::1 ) (?::\d+)? \b
              | (?<=\w') (?:s|t|re|ve|ll) \b | (?<=\)) s \b | {ESCAPE} )
    | (?: (?<=\)=\() | (?<=row\ contains\ \() ) (?P<row> .* ) (?=\)(?:\.|\ [a-z]|$))
    | (?: (?<!\w) [bu]? | (?<=\\[nrt]) ) (?P<quote> ['"`] )
      (?P<quoted> (?> (?: \\. | (?<=\w)'(?=\w) | (?!(?P=quote)) [^\\\n] ){{0,2000}} ) ) (?P=quote)
    | (?P<url> (?: {URL} | (?<![\w/<)\]]) /(?=\w) ) [^\s'"`<>()\[\],]* [\w/=] )
    | (?P<value> \d{{4}} (?: (?:[^\w\n]{{1,4}}|%20) \d{{4}} ){{3}} (?!\w|[ .:/-]\d)
              | {MOMENT} | (?:(?<=date\()|(?<=datetime\()) {PYTHON_DATE} | (?<![\w:]) (?:{IPV6}) )
    | (?P<number> \d++ (?> (?: (?:[ .:/-]|\)\ ?|\ \(|,(?=\d{{3}}\b)) \d++ )* ) )
      (?: ms | [smh] | [kKMG]i?[Bb] )? (?![\w@]|[.+-]\w)
    | (?P<word> \w+ (?: [.+@-]+ \w+ )* )
    """
)
_NAMES_CODE = re.compile(
    r"""(?ix) (?: attribute | property | column | relation | table | constraint | index | argument
      | parameter | module | reading | setting | method | function | field | type | path | model
      | class | for\ key | module\ named | import\ name ) s? :? \ \(? $"""
)
"""What stands before a quoted word that names code, and is no value."""
_AFTER_A_CODE = re.compile(r"(?:^|Error[):]? ?)\(\d{4}, $")
"""MySQL's drivers give a code, and then the message in quotes."""
_REPR = re.compile(
    r"""(?sx) [<\[{(] .* | [\w.]+ [({] .* | [\w.]+ \ \{ .*
    | \s* (?: SELECT\s.*(?:\s|\\n)FROM | INSERT\s+INTO | UPDATE\s.*\sSET | DELETE\s+FROM ) \s .*"""
)
_REPR_WORDS = frozenset({"object", "at", "of", "bytes", "more", "items"})


def is_url(text: str) -> bool:
    return bool(re.match(rf"{URL}|/(?!/)", text)) and "\n" not in text


def values_in_url(url: str, words: Vocabulary) -> Iterator[Span]:
    parts = _PARTS.fullmatch(url)
    assert parts
    if parts["login"]:
        yield Span(*parts.span("login"))
    if parts["host"] in _MANUALS:
        return
    if parts["host"] and not (parts["host"] in words.terms or is_protocol(parts["host"])):
        yield Span(*parts.span("host"))

    def is_public(value: str) -> bool:
        return words.is_public(value) or value in ("true", "false")

    for segment in re.compile("[^/]+").finditer(url, *parts.span("path")):
        if not is_public(segment[0]):
            yield Span(*segment.span())
    for pair in _PAIR.finditer(url, *parts.span("query")):
        if not (
            is_public(pair["name"]) or (pair["value"] is not None and words.is_key(pair["name"]))
        ):
            yield Span(*pair.span("name"))
        if pair["value"] and not is_public(pair["value"]):
            yield Span(*pair.span("value"))


def values_in_operation(operation: str, words: Vocabulary) -> Iterator[Span]:
    """A route may be a guess, or the path itself. Ids count here, however small."""
    if _NAME.fullmatch(operation):
        return
    parts = _OPERATION.fullmatch(operation)
    assert parts
    if parts["method"] and not (
        is_protocol(parts["method"]) or words.is_key(parts["method"].lower())
    ):
        yield Span(*parts.span("method"))
    start, query = parts.start("target"), _QUERY.search(operation)
    if query:
        yield Span(query.start() + 1, len(operation))
    end = query.start() if query else len(operation)

    if "/" not in operation[start:end]:  # such as `Query.user`
        for word in re.compile(r"[^\s*]+").finditer(operation, start, end):
            is_name = words.is_key(word[0]) or words.is_code(word[0]) or is_protocol(word[0])
            if _ID.fullmatch(word[0]) or not is_name:
                yield Span(*word.span())
        return
    for segment in _SEGMENT.finditer(operation, start, end):
        fixed = [each.strip(r".\-_:") for each in _AROUND_PARAMETERS.split(segment[0])]
        if any(_ID.fullmatch(each) or each not in words.terms for each in fixed if each):
            yield Span(*segment.span())


def route_of(operation: str, words: Vocabulary) -> str:
    """`operation` with no query, and one placeholder for each part that is an id or not public."""
    route = _QUERY.sub("", operation)
    for start, end, _ in reversed(list(values_in_operation(route, words))):
        route = route[:start] + ID_PLACEHOLDER + route[end:]
    return route or ID_PLACEHOLDER


def is_repr(text: str) -> bool:
    """An object as a runtime prints it, or an SQL statement."""
    return bool(_REPR.fullmatch(text))


def values_in_message(text: str, words: Vocabulary, *, is_prose: bool = True) -> Iterator[Span]:
    """In a `repr`, which is no prose, even an ordinary word is a value: `<Post: read this>`."""
    for line in re.finditer(".+", text):
        end = min(line.end(), line.start() + LONGEST_LINE)
        yield from _values_among(_TOKEN.finditer(text, line.start(), end), words, is_prose)
        if end < line.end():
            yield Span(end, line.end())


def _values_among(
    tokens: Iterable[re.Match[str]], words: Vocabulary, is_prose: bool
) -> Iterator[Span]:
    for token in tokens:
        text = token.string
        kind = token.lastgroup or ""
        part, start = token[kind], token.start(kind)
        before, after = text[max(start - 40, 0) : start], text[token.end() : token.end() + 40]
        if kind == "quoted":
            yield from shifted(_values_in_quotes(part, before[:-1], after, words), start)
        elif kind == "row":
            items = re.finditer(r"[^,\s][^,]*", part)
            private = (each for each in items if not _is_public_value(each[0], words))
            yield from shifted((Span(*each.span()) for each in private), start)
        elif kind == "url":
            yield from shifted(values_in_url(part, words), start)
        elif (
            kind == "value"
            or (kind == "number" and not is_small_number(part))
            or (kind == "word" and not _is_public_word(part, before, after, words, is_prose))
        ):
            yield Span(*token.span(kind))


def _is_public_value(value: str, words: Vocabulary) -> bool:
    return words.is_public(value) or value in ("null", "t", "f")


def _values_in_quotes(text: str, before: str, after: str, words: Vocabulary) -> Iterator[Span]:
    if words.is_public(text) or words.is_code(text):
        return
    is_key = after.startswith(":") and before.rstrip().endswith(("{", ","))
    is_key = is_key or (before.endswith("(") and marks_credential(text))
    is_type = after.startswith(" object")
    if (is_key or is_type or _NAMES_CODE.search(before)) and words.is_key(text.lower()):
        return
    if _AFTER_A_CODE.search(before):
        yield from values_in_message(text, words)
    elif is_url(text):
        yield from values_in_url(text, words)
    elif is_repr(text):
        yield from values_in_message(text, words, is_prose=False)
    else:
        yield Span(0, len(text))


def _is_public_word(word: str, before: str, after: str, words: Vocabulary, is_prose: bool) -> bool:
    if words.is_code(word) or is_protocol(word):
        return True
    if len(word) == 1:
        return word.isascii() and word.islower()
    if not words.is_message_word(word):
        return False
    names_code = after.startswith(("(", "=")) or before.endswith("<")
    if not is_prose:
        is_key = after.startswith(":") and before.rstrip().endswith(("{", ",", ";"))
        is_keyword = word.isupper() and not is_also_a_name(word)
        return names_code or is_key or is_keyword or word in _REPR_WORDS
    if word.islower() or names_code or not is_also_a_name(word):
        return True
    if word.isupper():  # FOREIGN KEY
        last = re.search(r"([A-Z]+) $", before)
        return bool(last and words.is_message_word(last[1]) and not is_also_a_name(last[1]))
    begins_sentence = re.search(r"(^|[\n:.)\]])\s*$", before)
    return bool(begins_sentence and re.match(r" [a-z(]", after))
