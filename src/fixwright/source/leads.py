"""Where to start: the files and definitions that a report, a trace or an observation points to."""

import math
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from fixwright.domain.text import counted
from fixwright.domain.tree import Tree, lines_of
from fixwright.source.definitions import (
    Definition,
    code_files,
    definitions,
    find_definitions,
    innermost,
    lines_naming,
)

RARE_LENGTH, RARE_LINE_LENGTH = 10, 25
NAMES_TRIED, NAMES_FOLLOWED, TERMS_WEIGHED = 40, 4, 80
DEFINITIONS_LISTED, USERS_LISTED = 3, 3
FILES_LISTED, FOLDERS_LISTED = 8, 6
SOURCE_CHARACTERS, TEST_CHARACTERS, OPENING_CHARACTERS = 6_000, 900, 400
DEFINITIONS_SHOWN = 3

_MIDDLEWARE = "what it answered and how it crashed, to"
_WORD = re.compile(r"[A-Za-z_$][\w$]{2,}")
_AS_CODE = re.compile(r"[`.]([A-Za-z_$][\w$]{2,})|([A-Za-z_$][\w$]{2,})(?=\(|\.\w)")
_FRAME = re.compile(r"""([\w./-]+\.\w{1,4})(?:", line |:)\d+(?:, in | in )(\w+)""")
_TOO_LONG_FOR_A_NAME = re.compile(r"[\w$./-]{200,}")
_FOR_TESTS = re.compile(r"(^|[/._-])(tests?|testing|specs?|__tests__)([/._-]|$)")
_ASIDE = re.compile(r"(^|/)(docs?|examples?|bench(marks?)?|scripts|locales?)/|\.d\.ts$")
_IMPORT = re.compile(r"(from|import|package)\b|(const|let|var)\b.*\brequire\(")

Place = tuple[str, Definition]


@dataclass
class Leads:
    tree: Tree
    text: str

    def __post_init__(self) -> None:
        self.text = _TOO_LONG_FOR_A_NAME.sub(" ", self.text)

    @cached_property
    def _files(self) -> dict[str, str]:
        """Without fixwright's own middleware, which has every word of an observation."""
        files = code_files(self.tree).items()
        return {path: text for path, text in files if _MIDDLEWARE not in text[:OPENING_CHARACTERS]}

    @cached_property
    def _terms(self) -> dict[str, float]:
        """Each word of the text, by how few files have it."""
        words = list(dict.fromkeys(map(str.lower, [*self._names, *_WORD.findall(self.text)])))
        holders = Counter(
            term for terms in self._held(words[:TERMS_WEIGHED]).values() for term in terms
        )
        names = set(map(str.lower, self._names))
        return {
            term: (1 + (term in names)) * math.log(1 + len(self._files) / count)
            for term, count in holders.items()
        }

    def _held(self, terms: Sequence[str]) -> dict[str, list[str]]:
        lowered = ((path, f"{path} {text}".lower()) for path, text in self._files.items())
        return {path: [term for term in terms if term in text] for path, text in lowered}

    def _weight(self, name: str, text: str) -> float:
        """A word counts for more in a name, and for less in a long text, where it may be chance."""
        name, text = name.lower(), text.lower()
        in_text = sum(weight for term, weight in self._terms.items() if term in text)
        in_name = sum(weight for term, weight in self._terms.items() if term in name)
        return in_text / math.log(8 + len(text) / 200) + in_name / 2

    @cached_property
    def _names(self) -> list[str]:
        return names_in(self.text)[:NAMES_TRIED]

    def _quoted(self) -> Iterator[Place]:
        """The definitions that hold a line of the text."""
        lines = (each.strip() for each in re.split(r"[\n`]", self.text))
        quotes = {each for each in lines if len(each) >= RARE_LINE_LENGTH}
        for path, text in self._files.items():
            found = [at for at, line in enumerate(lines_of(text), 1) if line.strip() in quotes]
            if found and _standing(path) == 1:
                known = definitions(path, text)
                yield from ((path, each) for at in found if (each := innermost(known, at)))

    @cached_property
    def _defined(self) -> list[Place]:
        """The definitions that the text names or quotes, the likeliest first."""
        frames = _FRAME.findall(self.text)
        named = find_definitions(self._files, [*self._names, *(name for _, name in frames)])
        quoted = list(self._quoted())
        found = list(dict.fromkeys([*named, *quoted]))
        alike = Counter(each.name.rpartition(".")[2] for _, each in found)

        def likelihood(place: Place) -> tuple[int, bool, float]:
            """A trace's frames come first, from the innermost, and then what is quoted."""
            path, each = place
            name = each.name.rpartition(".")[2]
            is_here = (f == name and f"/{file}".endswith(f"/{path}") for file, f in frames)
            depth = max((at for at, here in enumerate(is_here, 1) if here), default=0)
            is_qualified = "." in each.name and each.name in self.text
            weight = self._weight(f"{path} {each.name}", self.source(place))
            weight *= _standing(path) * (3 if is_qualified else alike[name] ** -0.5)
            return depth if _standing(path) == 1 else 0, place in quoted, weight

        return sorted(found, key=likelihood, reverse=True)

    @cached_property
    def files(self) -> list[str]:
        """Those with code, the likeliest first."""
        named = {path for path, _ in self._defined[:DEFINITIONS_SHOWN]}
        weights = {
            path: _standing(path) * self._weight(path, text) * (2 if path in named else 1)
            for path, text in self._files.items()
        }
        return sorted(weights, key=weights.__getitem__, reverse=True)

    def listing(self) -> Iterator[str]:
        """The likeliest files with their numbers of lines, and the folders that hold the rest."""
        tests = [path for path in self.files if _is_test(path)][: FILES_LISTED // 3]
        first = [path for path in self.files if not _is_test(path)][: FILES_LISTED - len(tests)]
        yield from (f"{path} {len(lines_of(self._files[path]))}" for path in first + tests)
        rest = Counter(
            path.partition("/")[0] + "/" * ("/" in path)
            for path in self.tree
            if path not in first + tests and not path.startswith((".", "LICEN"))
        )
        places = [f"{name} ({n})" if name[-1] == "/" else name for name, n in rest.most_common()]
        if places:
            yield (
                "Also: "
                + ", ".join(places[:FOLDERS_LISTED])
                + ", …" * bool(places[FOLDERS_LISTED:])
            )

    def names(self) -> Iterator[str]:
        """Where the text's names are defined and used, to save an agent a search."""
        defined = [place for place in self._defined if _standing(place[0]) == 1]
        followed = dict.fromkeys(each.name.rpartition(".")[2] for _, each in defined)
        for name in list(followed)[:NAMES_FOLLOWED]:
            own = [(path, each) for path, each in defined if each.is_named(name)]
            for path, each in own[:DEFINITIONS_LISTED]:
                yield f"{each.name} is at {path} {each.start}-{each.end}"
            if more := own[DEFINITIONS_LISTED:]:
                yield f"  and {name} has {counted(len(more), 'more definition')}"
            if name == next(iter(followed)):
                users = self._users(name, {path for path, _ in own})[:USERS_LISTED]
                yield from (f"  used at {path} {lines[0]}" for path, lines in users)

    def _users(self, name: str, besides: set[str]) -> list[tuple[str, list[int]]]:
        """The other files that mention it, with those lines. Those with the most come first."""
        others = (path for path in self._files if path not in besides)
        found = ((path, lines_naming(name, self._files[path])) for path in others)
        return sorted((each for each in found if each[1]), key=lambda each: -len(each[1]))

    def source(self, place: Place) -> str:
        path, each = place
        return "".join(lines_of(self._files[path])[each.start - 1 : each.end])

    @cached_property
    def best(self) -> list[Place]:
        """The definitions whose source is worth sending unasked."""
        own = [place for place in self._defined if _standing(place[0]) == 1]
        if chosen := self._fitting(own):
            return chosen
        files = [path for path in self.files[:2] if _standing(path) == 1]
        inside = [(path, each) for path in files for each in definitions(path, self._files[path])]
        return self._fitting(self._by_weight(inside))

    def _fitting(self, places: list[Place]) -> list[Place]:
        chosen: list[Place] = []
        left = SOURCE_CHARACTERS
        for place in places[:DEFINITIONS_SHOWN]:
            if len(self.source(place)) > left:
                place = next(iter(self._by_weight(self._members(place))), place)
            is_new = not any(p == place[0] and d.overlaps(place[1]) for p, d in chosen)
            if is_new and (size := len(self.source(place))) <= left:
                chosen.append(place)
                left = (left - size) // 2  # a later lead is a worse one
        return chosen

    def _members(self, place: Place) -> list[Place]:
        path, whole = place
        inside = definitions(path, self._files[path])
        return [(path, each) for each in inside if each.name.startswith(f"{whole.name}.")]

    def _by_weight(self, places: list[Place]) -> list[Place]:
        weights = {place: self._weight(place[1].name, self.source(place)) for place in places}
        return sorted(filter(weights.get, weights), key=weights.__getitem__, reverse=True)

    def nearest_test(self) -> Iterator[tuple[str, int, int]]:
        """The imports and one test of the file where a new test is likeliest to belong."""
        for source, lead in (self.best or self._defined)[:1]:
            name = lead.name.partition(".")[0]
            users = [each for each in self._users(name, set()) if _is_test(each[0])]
            stem = posixpath.basename(source).partition(".")[0]
            users.sort(key=lambda each: stem not in posixpath.basename(each[0]))
            for path, numbers in users[:1]:
                lines, known = lines_of(self._files[path]), definitions(path, self._files[path])
                imports = [at for at, line in enumerate(lines[:40], 1) if _IMPORT.match(line)]
                if imports:
                    yield path, *_last(lines, imports[0], imports[-1], OPENING_CHARACTERS)
                if test := innermost(known, numbers[-1]):
                    yield path, *_last(lines, test.start, test.end, TEST_CHARACTERS)


def names_in(text: str) -> list[str]:
    """The words that look like identifiers, and then those too long to match by chance."""
    marked = {before or after for before, after in _AS_CODE.findall(text)}
    capitalised = set(re.findall(r"(?<=[a-z,] )[A-Z]\w+", text))
    words = dict.fromkeys(_WORD.findall(text))
    names = [w for w in words if w in marked | capitalised or re.search(r"_|[a-z][A-Z]", w)]
    return names + [word for word in words if len(word) >= RARE_LENGTH and word not in names]


def _is_test(path: str) -> bool:
    return bool(_FOR_TESTS.search(path))


def _standing(path: str) -> float:
    return 0.2 if _is_test(path) or _ASIDE.search(path) else 1


def _last(lines: list[str], start: int, end: int, characters: int) -> tuple[int, int]:
    """As much of the end of those lines as fits."""
    while start < end and sum(map(len, lines[start - 1 : end])) > characters:
        start += 1
    return start, end
