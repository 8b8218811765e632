"""The words that are public: those of a service's own source, and of runtimes and libraries.

The second are a fixed list, and are not read from the installed packages: those hold lists of
people's names, and lack the words of the interpreter and of the database server.
"""

import builtins
import errno
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from importlib.resources import files
from itertools import islice

from fixwright.domain.profile import Profile
from fixwright.domain.record import Record
from fixwright.domain.secret_files import holds_secrets

LONGEST_TERM = 200
LARGEST_SOURCE, LARGEST_DATA = 1024 * 1024, 64 * 1024
"""A larger file was generated, or is a dump."""
MOST_TERMS = 200_000
"""Past so many, the files that lie deepest add none, and their words are masked."""
SMALL_DIGITS = 4

_HASH_COMMENTS = re.compile(r"\.(py|rb|exs?|graphql|gql)$")
_SLASH_COMMENTS = re.compile(r"\.([cm]?[jt]sx?|go|java|kt|cs|rs|php|scala|swift|proto|prisma|sql)$")
_DATA = re.compile(r"\.(json|ya?ml|toml)$")
_OPENAPI = re.compile(r"(?i)(openapi|swagger)[^/]*\.(json|ya?ml)$")
_NOT_OWN_SOURCE = re.compile(
    r"""(?ix) (^|/) (
      ( _*tests?_* | specs? | e2e | testing | testdata | test[-_]\w+ | \w+[-_]tests? | cypress
      | _*mocks?_* | _*fixtures?_* | __snapshots__ | factories | seed(s|ers?)? | fakers? | samples?
      | examples? | docs? | node_modules | vendor | third[-_]party | site-packages | dist
      | \.\w+ ) /
    | ( test_[^/]* | tests? | conftest | factories | fixtures? | (seed|fake|mock|sample)[^/]*
      | [^/]*[._-](tests?|spec|cy|stories|min|mocks?|fixtures?|seeds?|lock)
      | package | composer | pyproject | cargo | [^/]*(?-i:[a-z]Tests?) ) \.\w+ $ )
    """
)
"""Tests, made-up and sample data, other people's code, and manifests that name their authors."""

_STRINGS = r"""(?P<text> "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*' )"""
_NAME = r"(?P<name> [^\W\d]\w* )"
_TRIPLE = r"""(?: \"\"\"(?s:.*?)\"\"\" | '''(?s:.*?)''' )"""
_HASH_TOKEN = re.compile(
    rf"(?xm) \#.* | (?<![(,=]\n) ^[ \t]* r?{_TRIPLE} | (?P<long>{_TRIPLE}) | {_STRINGS} | {_NAME}"
)
_SLASH_TOKEN = re.compile(
    rf"(?xm) //.* | ^\s*--.* | /\*(?s:.*?)\*/ | (?P<long>`[^`]*`) | {_STRINGS} | {_NAME}"
)
_DATA_TOKEN = re.compile(
    rf"(?xm) \#.* | {_STRINGS} | (?P<name> [\w./-]+ (?=:\s|\ *=) | [\w./][\w./ -]* (?=[,\]}}]|$) )"
)
_PLACEHOLDER = re.compile(r"\$?\{([^{}]*)\}|%(?:\(\w+\))?[-+#\d.]*[a-z]")
_NUMBER = re.compile(r"-?[0-9]+([.,][0-9]+)?")
_EXCEPTION = re.compile(r"(\w+\.)*[A-Z][A-Za-z]*(Error|Exception|Warning|Violation)")
_TAG = re.compile(r'\w+:"(\w+)')
_PROSE_WORD = re.compile(r"""(?<![^\s("'])[^\W\d][\w-]*(?=[.:!?]?(?:[\s,;()"']|$))""")

_NEVER_NAMES, _ALSO_NAMES = (
    frozenset(re.sub("#.*", "", part).split())
    for part in files(__package__).joinpath("runtime_words.txt").read_text().split("\n\n")
)
WORDS = _NEVER_NAMES | _ALSO_NAMES

RUNTIME_NAMES = frozenset(
    {
        *(name for name, value in vars(builtins).items() if isinstance(value, type)),
        *errno.errorcode.values(),
        *("None", "True", "False", "null", "true", "false", "undefined", "nil", "NaN", "Infinity"),
        *("string", "number", "boolean", "integer", "bigint", "array", "function", "symbol"),
        *("Object", "Array", "String", "Number", "Date", "Promise", "Buffer", "Map", "Set"),
        *("Decimal", "UUID", "date", "datetime", "timedelta", "time", "nan", "inf", "length"),
        *("ascii", "utf-8", "utf8", "latin-1", "charmap", "ENOTFOUND", "EAI_AGAIN", "E11000"),
        *("[Filtered]", "[redacted]", "[object Object]"),
    }
)
"""Public as a whole value in a message or a variable, quoted or not."""

_PROTOCOL = re.compile(
    r"""(?x) GET | POST | PUT | PATCH | DELETE | HEAD | OPTIONS | \*/\*
    | (?: application/(?:[a-z]+\+)?(?:json|xml|pdf|octet-stream|x-www-form-urlencoded|x-ndjson)
        | text/(?:plain|html|csv|xml) | multipart/form-data | image/(?:png|jpeg|gif|webp) )
      (?i: ;\ ?charset=utf-?8 )?
    | (?: localhost | 127\.0\.0\.1 | \[::1\] ) (?::\d+)?
    | (?: (?: gzip | deflate | br | zstd | identity | keep-alive | chunked ) ,?\ ? )+
    | \[Filtered\] | \[redacted\]
    """
)
_INFLECTED = re.compile(r"(?:un|re|non)?([a-z]{4,}?)(?:e?s|ed|ing|ly|able|al|ions?|ations?|ment)?")
_PARTS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W_]+")


class Vocabulary(Record):
    terms: frozenset[str] = frozenset()
    """Whole literals and identifiers. Each is public wherever it is the whole of a value."""
    wording: frozenset[str] = frozenset()
    """The words of longer literals. They are public in a message, and never as a value."""

    def __or__(self, other: "Vocabulary") -> "Vocabulary":
        return Vocabulary(terms=self.terms | other.terms, wording=self.wording | other.wording)

    def is_public(self, value: str) -> bool:
        """As the whole of a value."""
        return value in self.terms or is_small_number(value) or is_protocol(value)

    def is_key(self, name: str) -> bool:
        """A field's name, as opposed to data that is used as one, as in totals by customer."""
        return self.is_code(name) or (self.is_message_word(name) and name.islower())

    def is_message_word(self, word: str) -> bool:
        return word in self.wording or is_runtime_word(word) or word in self.terms

    def is_code(self, name: str) -> bool:
        """A name in the source or the runtime, or one put together as theirs are: `NoneType`."""
        if name in self.terms or name in RUNTIME_NAMES or _EXCEPTION.fullmatch(name):
            return True
        parts = parts_of(name) if name.isascii() and len(name) <= LONGEST_TERM else []
        words = [part for part in parts if not part.isdecimal()]
        if len(words) < (1 if name.isidentifier() and "_" in name else 2):
            return False
        if re.search(r"[\s@]", name) or sum(map(str.isdecimal, name)) > SMALL_DIGITS:
            return False
        pieces = re.findall(r"[^\W_]+", name)
        is_known = all(
            self.is_message_word(p) or all(map(self._is_part, parts_of(p))) for p in pieces
        )
        return is_known and not all(map(is_also_a_name, words))

    def _is_part(self, part: str) -> bool:
        return len(part) == 1 or part.isdecimal() or self.is_message_word(part.lower())


def is_small_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text)) and sum(map(str.isdecimal, text)) <= SMALL_DIGITS


def vocabulary_of(files: Mapping[str, str], prose: Iterable[str] = ()) -> Vocabulary:
    """`files` are by path. `prose` is the contract, and the text of the rules."""
    terms: set[str] = set()
    wording: set[str] = set()
    for text in prose:
        terms.update(re.findall(r"\w+", text), re.findall(r"\w+(?:[-.]\w+)+", text))
        terms.update(
            re.findall(r'(?:`|")([^`"\n]+)(?:`|")', text), re.findall(r"'([^'\n]+)'", text)
        )

    for path in sorted(filter(is_source, files), key=lambda path: (path.count("/"), path)):
        if len(terms) + len(wording) > MOST_TERMS:
            break
        terms.update(posixpath.splitext(path)[0].split("/"))  # routes may follow files
        for kind, token in _tokens(path, files[path]):
            terms.add(token)
            if kind != "name":
                terms.update(_terms_in(token))
                wording.update(_message_words_in(token))
    return Vocabulary(
        terms=frozenset(term for term in terms if len(term) <= LONGEST_TERM and term.isprintable()),
        wording=frozenset(wording - terms - WORDS),
    )


def profile_texts(profile: Profile) -> list[str]:
    """What the owner wrote that an error may quote: rules, checks and the driver's command."""
    rules = ((r.name, r.when, r.holds, *r.expect, *r.expect.values()) for r in profile.rules)
    driver = [profile.replay.driver] if profile.replay else []
    checks = (
        (c.name, c.id, *c.fields, *c.after, *c.shown, *c.shown.values()) for c in profile.checks
    )
    return [text for each in (*rules, *checks, driver) for text in each if text]


def is_source(path: str) -> bool:
    kinds = _HASH_COMMENTS, _SLASH_COMMENTS, _DATA
    is_read = any(kind.search(path) for kind in kinds) and not _NOT_OWN_SOURCE.search(path)
    return (is_read and not holds_secrets(path)) or bool(_OPENAPI.search(path))


def _tokens(path: str, text: str) -> Iterator[tuple[str, str]]:
    """Identifiers and the insides of literals. Not comments or docstrings: they name people."""
    is_data = _DATA.search(path)
    if len(text) > (LARGEST_DATA if is_data and not _OPENAPI.search(path) else LARGEST_SOURCE):
        return
    code = _HASH_TOKEN if _HASH_COMMENTS.search(path) else _SLASH_TOKEN
    for found in (_DATA_TOKEN if is_data else code).finditer(text):
        if found.lastgroup == "name":
            yield "name", found[0].strip()
        elif found.lastgroup:
            quote = 3 if found[0][:3] in ('"""', "'''") else 1
            yield "text", re.sub(r"""\\(["'\\])""", r"\1", found[0][quote:-quote])


def _terms_in(literal: str) -> Iterator[str]:
    """The code in a template, the names in a Go struct's tag, and a route's segments."""
    for code in _PLACEHOLDER.findall(literal):
        yield from re.findall(r"[^\W\d]\w*", code)
    yield from _TAG.findall(literal)
    if re.fullmatch(r"([A-Z]+ )?\S*/\S*", literal) and not re.search("://|/(home|Users)/", literal):
        yield from re.findall(r"(?:^|(?<=[/^]))[\w.-]+(?=[/$?]|$)", literal)


def _message_words_in(literal: str) -> Iterator[str]:
    """A capital letter within a sentence may begin a name, so such a word is left out."""
    if " " in literal:
        words = _PROSE_WORD.findall(_PLACEHOLDER.sub(" ", literal))
        if any(word.islower() for word in words):
            yield from words[:1]
        yield from (word for word in islice(words, 1, None) if not word.istitle())


def is_protocol(value: str) -> bool:
    """A word of HTTP, such as a method or a media type, or an SDK's mark for what it left out."""
    return bool(_PROTOCOL.fullmatch(value))


def is_runtime_word(word: str) -> bool:
    """A word of the list, or in lower case another form of one: `operational`, `retried`."""
    if word.lower() in WORDS:
        return True
    stem = found[1] if (found := _INFLECTED.fullmatch(word)) else ""
    return not _NEVER_NAMES.isdisjoint((stem, f"{stem}e", re.sub("i$", "y", stem))) and bool(stem)


def is_also_a_name(word: str) -> bool:
    return word.lower() in _ALSO_NAMES


def parts_of(identifier: str) -> list[str]:
    """The words of `snake_case`, `camelCase`, `kebab-case` or `dotted.names`."""
    return _PARTS.findall(identifier)
