"""Where the names that a bug report uses are defined and used, so that nobody pays to search."""

import re
from collections.abc import Iterable, Iterator

from fixwright.domain.text import counted
from fixwright.domain.tree import Tree
from fixwright_tools.source.outline import Definition, definitions

RARE_LENGTH = 10
NAMES_TRIED = 40
NAMES_FOLLOWED = 6
DEFINITIONS_LISTED = 4
USERS_LISTED = 4
LARGEST_FILE = 1024 * 1024

_CODE = re.compile(r"\.(py|go|[cm]?[jt]sx?|rb|rs|java|kt|cs|php|swift|scala|exs?|[ch](pp)?|sh)$")
_ELSEWHERE = re.compile(r"(^|/)(node_modules|vendor|dist)/|\.min\.")
_WORD = re.compile(r"[A-Za-z_$][\w$]{2,}")
_AS_CODE = re.compile(r"[`.]([A-Za-z_$][\w$]{2,})|([A-Za-z_$][\w$]{2,})(?=\(|\.\w)")


def code_files(tree: Tree, under: str = "") -> dict[str, str]:
    return {
        path: entry.text or ""
        for path, entry in sorted(tree.items())
        if _CODE.search(path)
        and f"{path}/".startswith(under)
        and (under or not _ELSEWHERE.search(path))
        and len(entry.data) <= LARGEST_FILE
    }


def defined(files: dict[str, str], names: Iterable[str]) -> Iterator[tuple[str, Definition]]:
    """The definitions of those names, each with its file."""
    names = list(names)
    words = [name.rpartition(".")[2] for name in names]
    for path, text in files.items():
        if any(word in text for word in words):
            yield from ((path, d) for d in definitions(path, text) if any(map(d.is_named, names)))


def leads(tree: Tree, text: str) -> Iterator[str]:
    files, names = code_files(tree), names_in(text)[:NAMES_TRIED]
    found = list(defined(files, names))
    followed = [name for name in names if any(each.is_named(name) for _, each in found)]
    for name in followed[:NAMES_FOLLOWED]:
        own = [(path, each) for path, each in found if each.is_named(name)]
        for path, each in own[:DEFINITIONS_LISTED]:
            yield f"{each.name} is at {path} {each.start}-{each.end}"
        if len(own) > DEFINITIONS_LISTED:
            yield f"  and {name} has {counted(len(own) - DEFINITIONS_LISTED, 'more definition')}"
        yield from (f"  used at {each}" for each in _uses(files, name, {path for path, _ in own}))


def names_in(text: str) -> list[str]:
    """The words that are written as code would be, and then those too long to match by chance."""
    marked = {before or after for before, after in _AS_CODE.findall(text)}
    capitalised = set(re.findall(r"(?<=[a-z,] )[A-Z]\w+", text))
    words = dict.fromkeys(_WORD.findall(text))
    names = [w for w in words if w in marked | capitalised or re.search(r"_|[a-z][A-Z]", w)]
    return names + [word for word in words if len(word) >= RARE_LENGTH and word not in names]


def _uses(files: dict[str, str], name: str, besides: set[str]) -> list[str]:
    """The other files that mention it, those that do so most first."""
    word = re.compile(rf"(?<![\w$]){re.escape(name)}(?![\w$])")
    mentions = {
        path: [number for number, line in enumerate(text.split("\n"), 1) if word.search(line)]
        for path, text in files.items()
        if path not in besides and name in text
    }
    most = sorted(filter(mentions.get, mentions), key=lambda path: -len(mentions[path]))
    return [_place(path, files[path], mentions[path]) for path in most[:USERS_LISTED]]


def _place(path: str, text: str, lines: list[int]) -> str:
    """The definition that holds most of those lines; of two that hold as many, the shorter."""

    def held(each: Definition) -> tuple[int, int]:
        return sum(each.start <= line <= each.end for line in lines), each.start - each.end

    best = max(definitions(path, text), key=held, default=None)
    if best is None or not held(best)[0]:
        return f"{path} {lines[0]}"
    return f"{path} {best.start}-{best.end} ({best.name})"
