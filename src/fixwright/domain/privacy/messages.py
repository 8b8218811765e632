"""Which parts of a message, a `repr` or a statement are values. The rest is wording or code."""

import re
from collections.abc import Iterable, Iterator

from fixwright.domain.privacy.credentials import marks_credential
from fixwright.domain.privacy.spans import Span, shifted
from fixwright.domain.privacy.stand_ins import ESCAPE, IPV6, MOMENT, PYTHON_DATE
from fixwright.domain.privacy.urls import URL, is_url, values_in_url
from fixwright.domain.privacy.vocabulary import Vocabulary, is_small_number
from fixwright.domain.privacy.wording import is_also_a_name, is_protocol

LONGEST_LINE = 4_000
"""The rest of a longer line is masked unread."""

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
      (?P<quoted> (?: \\. | (?<=\w)'(?=\w) | (?!(?P=quote)) [^\\\n] ){{0,2000}}+ ) (?P=quote)
    | (?P<url> (?: {URL} | (?<![\w/<)\]]) /(?=\w) ) [^\s'"`<>()\[\],]* [\w/=] )
    | (?P<value> \d{{4}} (?: (?:[^\w\n]{{1,4}}|%20) \d{{4}} ){{3}} (?!\w|[ .:/-]\d)
              | {MOMENT} | (?:(?<=date\()|(?<=datetime\()) {PYTHON_DATE} | (?<![\w:]) (?:{IPV6}) )
    | (?P<number> \d++ (?: (?:[ .:/-]|\)\ ?|\ \(|,(?=\d{{3}}\b)) \d++ )*+ )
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
    if not words.is_wording(word):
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
        return bool(last and words.is_wording(last[1]) and not is_also_a_name(last[1]))
    begins_sentence = re.search(r"(^|[\n:.)\]])\s*$", before)
    return bool(begins_sentence and re.match(r" [a-z(]", after))
