"""From the name that a service gives its revision, such as an image's, to a name that git has."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated

from pydantic import AfterValidator

COMMIT = "[0-9a-f]{7,40}"
"""Any shorter, and a build's number would often be the start of some commit's id."""

_PART = re.compile(r"\{(\w+)\}")
_DIGEST = re.compile(r"@sha\d+:[0-9a-f]+$")
_ENDS_IN_A_COMMIT = re.compile(rf"(?:^|[-_.+]g?)({COMMIT})(?:[-+]dirty)?$")


def _fillable(forms: dict[str, str]) -> dict[str, str]:
    for reported, name in forms.items():
        if unknown := set(_PART.findall(name)) - set(_PART.findall(reported)):
            raise ValueError(f"{name} uses {{{min(unknown)}}}, which {reported} does not have")
    return forms


RevisionForms = Annotated[dict[str, str], AfterValidator(_fillable)]


def mapped_names(reported: str, forms: Mapping[str, str]) -> list[str]:
    """What the owner says that it stands for. A form may fit all of an image's name, or its tag."""
    spellings = reported, _DIGEST.sub("", reported), _tag(reported)
    return list(dict.fromkeys(name for each in spellings if each for name in _mapped(each, forms)))


def guessed_names(reported: str) -> list[str]:
    """What it is likely to stand for, the likeliest first."""
    if not (tag := _tag(reported)):
        return [reported]
    tag = tag.rpartition("@")[2] or tag  # Sentry's `package@version`
    ending = _ENDS_IN_A_COMMIT.search(tag)
    return list(dict.fromkeys([reported, tag, f"v{tag}", *(ending.groups() if ending else ())]))


def _tag(reported: str) -> str | None:
    """An image's tag, or all of a name that is no image's. None for an image that has no tag."""
    name = _DIGEST.sub("", reported)
    _, colon, tag = name.rpartition(":")
    is_untagged = "/" in tag if colon else name != reported  # a registry's port has a colon too
    return None if is_untagged else tag


def _mapped(reported: str, forms: Mapping[str, str]) -> Iterator[str]:
    for form, name in forms.items():
        pieces = _PART.split(form)
        texts, parts = pieces[::2], pieces[1::2]
        groups = [f"({COMMIT})" if part == "commit" else "(.+)" for part in parts]
        pattern = "".join(re.escape(a) + b for a, b in zip(texts, [*groups, ""], strict=True))
        if found := re.fullmatch(pattern, reported):
            yield _filled(name, dict(zip(parts, found.groups(), strict=True)))


def _filled(name: str, parts: Mapping[str, str]) -> str:
    return _PART.sub(lambda part: parts[part[1]], name)
