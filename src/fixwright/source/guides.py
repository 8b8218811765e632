"""The prose that governs a change: contributors' guides, and the part of the contract at hand."""

import math
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from fixwright import forges
from fixwright.capabilities.source import FileText
from fixwright.domain.text import excerpt
from fixwright.domain.tree import folders_above
from fixwright.git import inside
from fixwright.source.checkout import Checkout

FOR_AGENTS_CHARACTERS = 6_000
FOR_PEOPLE_CHARACTERS = 400
CONTRACT_CHARACTERS = 5_000
OPENING_CHARACTERS = 60
HEADING_WORDS = 4

_FOR_AGENTS = ["AGENTS.md", "CLAUDE.md"]
_FOR_PEOPLE = [
    f"{folder}CONTRIBUTING{suffix}"
    for folder in ("", *(f"{each}/" for each in forges.config_folders()), "docs/")
    for suffix in (".md", ".rst", ".txt", "")
]
_ABOUT_A_CHANGE = (
    re.compile(r"(?i)\b(change ?log|changes\.\w|news\b|release notes?)"),
    re.compile(r"(?i)\b(tests?\b|style|convention|docstring|line length|type hint|format)"),
)
"""What the code at hand cannot show comes first."""
_HEADING = re.compile(r"(?m)^(?=#{1,6} |\w.*\n[=~-]{3,}$)")
_LEVEL = re.compile(r"(?m)(#{1,6}) |\w.*\n([=~-])[=~-]{2,}$")
_WORD = re.compile(r"[^\W\d_]{3,}|\d+(?:\.\d+)+")


def conventions(checkout: Checkout, paths: Sequence[str]) -> Iterator[FileText]:
    """Those of the service, its repository and the folders of `paths`. They are only advice."""
    view = checkout.view
    above = (folder for path in ["-", *paths] for folder in folders_above(view.from_top(path)))
    folders = dict.fromkeys([view.root, ".", *above])
    wanted = [
        *((folder, _FOR_AGENTS, FOR_AGENTS_CHARACTERS) for folder in folders),
        *((folder, _FOR_PEOPLE, FOR_PEOPLE_CHARACTERS) for folder in (view.root, ".")),
    ]

    seen = set()
    for folder, names, limit in wanted:
        places = (inside(folder, name) for name in names)
        texts = ((place, checkout.guide(checkout.revisions.base, place)) for place in places)
        place, text = next((each for each in texts if each[1]), ("", None))
        if text and text not in seen:
            seen.add(text)
            yield shortened(view.from_root(place), text, limit)


def other_guides(checkout: Checkout, given: Sequence[FileText]) -> list[str]:
    """For agents, in folders whose guide is not among those given."""
    folders = {posixpath.dirname(each.path) for each in given}
    guides = (path for path in checkout.tree if posixpath.basename(path) in _FOR_AGENTS)
    return [path for path in guides if posixpath.dirname(path) not in folders]


def shortened(path: str, text: str, limit: int) -> FileText:
    """A long guide is mostly about forks and set-up. Keep what bears on the change itself."""
    if len(text) <= limit:
        return FileText(path=path, lines="all", text=text)
    paragraphs = [each for each in re.split(r"\n\s*\n", text) if len(each.split()) > HEADING_WORDS]
    kept: list[str] = []
    for each in dict.fromkeys(
        p for about in _ABOUT_A_CHANGE for p in paragraphs if about.search(p)
    ):
        if sum(map(len, kept)) + len(each) <= limit:
            kept.append(each)
    extract = "\n\n".join(sorted(kept, key=paragraphs.index)) or excerpt(text, limit)
    return FileText(path=path, lines="an extract", text=extract)


def contract_about(text: str, about: str, most: int = CONTRACT_CHARACTERS) -> tuple[str, list[str]]:
    """The opening and the sections that share most with `about`; and the others' first lines."""
    if len(text) <= most:
        return text, []
    sections = list(filter(str.strip, _HEADING.split(text)))
    if max(map(len, sections)) > most:
        sections = [part for each in sections for part in _paragraphs(each, most)]

    trails = list(_trails(sections))
    headings = [" ".join(trail).lower() for trail in trails]
    words = [
        set(_WORD.findall(f"{heading} {each.lower()}"))
        for heading, each in zip(headings, sections, strict=True)
    ]
    alike = Counter(trail[-1] for trail in trails)
    names = [" > ".join(trail) if alike[trail[-1]] > 1 else trail[-1] for trail in trails]
    rarity = {
        word: math.log(len(sections) / count)
        for word in set(_WORD.findall(re.sub(r"(?=[A-Z][a-z])", " ", about).lower()))
        if (count := sum(word in each for each in words))
    }

    def weight(at: int) -> float:
        shared = words[at] & rarity.keys()
        return sum(rarity[word] * (3 if word in headings[at] else 1) for word in shared)

    asked = about.strip("# \n")
    named = [at for at, each in enumerate(names) if asked and asked in each]
    best = [*named[:1], *sorted(range(len(sections)), key=weight, reverse=True)]
    kept, left = {best[0]}, most - len(sections[best[0]])
    for at in (0, *(at for at in best if 3 * weight(at) >= weight(best[0]))):
        if at not in kept and len(sections[at]) <= left:
            kept.add(at)
            left -= len(sections[at])
    others = [each for at, each in enumerate(names) if at not in kept]
    return "".join(sections[at] for at in sorted(kept)), others


def _trails(sections: Sequence[str]) -> Iterator[list[str]]:
    """For each section, the headings above it and then its own first line."""
    above: dict[int, str] = {}
    for each in sections:
        opening = each.strip().partition("\n")[0][:OPENING_CHARACTERS]
        if heading := _LEVEL.match(each):
            level = len(heading[1]) if heading[1] else "=-~".index(heading[2]) + 1
            above = {n: above[n] for n in above if n < level} | {level: opening}
        yield [*above.values()] if heading else [*above.values(), opening]


def _paragraphs(section: str, most: int) -> list[str]:
    is_long = len(section) > most
    parts = re.split(r"(?<=\n\n)|(?m:^(?=[-*|] ))", section) if is_long else [section]
    return list(filter(str.strip, parts))
