"""The draft as YAML: a new profile, or additions to the text of an existing one.

Each setting gets a line, and a comment only where the owner has to act.
"""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from yaml import CollectionNode, MappingNode, Node, SequenceNode

from fixwright.disk.files import read_text
from fixwright.domain.errors import BadInput
from fixwright.domain.profile import CrossCheck, Profile, Rule
from fixwright.domain.profile.file import load_profile, load_yaml
from fixwright.domain.record import JsonObject

Proposal = Rule | CrossCheck
_SECTIONS = {"rules": Rule, "checks": CrossCheck}

_TO_WRITE = {
    "evidence": [
        "evidence:",
        "  feed: http://127.0.0.1:8080/observations   # or post them: see `fixwright middleware`",
    ],
    "rules": [
        "rules:   # in CEL. Try them with `fixwright triage FILE`.",
        "  - name: total-is-price-times-quantity",
        '    when: operation == "checkout"',
        "    expect: {result.total: result.price * request.quantity}",
    ],
    "replay": ["replay: {command: python checks/replay.py}   # or {app: MODULE:APP}"],
}
_MIDDLEWARE_RULES = [
    *_TO_WRITE["rules"][:2],
    '    when: operation == "POST /orders" && result.status == 201',
    "    expect: {result.body.total: result.body.price * request.body.quantity}",
]


def draft(
    settings: JsonObject,
    accepted: Sequence[Proposal],
    others: Sequence[Proposal],
    *,
    for_rules: bool,
    from_middleware: bool = False,
    skip: Collection[str] = (),
) -> str:
    """`others` are proposals that the owner has not accepted. They go in as comments."""
    to_write = _TO_WRITE | ({"evidence": [], "rules": _MIDDLEWARE_RULES} if from_middleware else {})
    lines = []
    for name in (each for each in Profile.model_fields if each not in skip):
        taken, left = _of(name, accepted), _of(name, others)
        if taken or left:
            lines += [f"{name}:", *_lines(taken), *(f"# {line}" for line in _lines(left))]
        elif name == "tests" and len(settings.get(name, ())) > 1:
            lines += [
                "tests:",
                *(f"  {key}: {_flow(each)}" for key, each in settings[name].items()),
            ]
        elif name in settings:
            lines.append(f"{name}: {_flow(settings[name])}")
        elif for_rules:
            lines += [f"# {line}" for line in to_write.get(name, ())]
    return "".join(f"{line}\n" for line in lines)


def _of(section: str, proposals: Sequence[Proposal]) -> list[Proposal]:
    return [each for each in proposals if type(each) is _SECTIONS.get(section)]


def _lines(proposals: Sequence[Proposal]) -> Iterator[str]:
    for each in proposals:
        for number, (key, value) in enumerate(each.model_dump(exclude_defaults=True).items()):
            if key == "shown":
                yield from [
                    "    shown:",
                    *(f"      {_flow(a)}: {_flow(b)}" for a, b in value.items()),
                ]
            else:
                yield f"  {' ' if number else '-'} {key}: {_flow(value)}"


def _flow(value: Any) -> str:
    """On one line, and quoted only where YAML needs it."""
    listed = yaml.safe_dump(
        [value], width=math.inf, default_flow_style=True, allow_unicode=True, sort_keys=False
    )
    return listed.strip()[1:-1]


@dataclass(frozen=True)
class OwnProfile:
    """A profile that exists already. A new draft adds to its text, and removes nothing."""

    path: Path
    text: str
    profile: Profile

    @classmethod
    def at(cls, path: Path) -> "OwnProfile | None":
        """None if the file holds no settings. One with a fault is refused, to be corrected."""
        if not (path.exists() and isinstance(data := load_yaml(path), dict) and data):
            return None
        return cls(path, read_text(path), load_profile(path))

    def merged(
        self,
        settings: JsonObject,
        accepted: Sequence[Proposal],
        others: Sequence[Proposal],
        *,
        for_rules: bool,
        from_middleware: bool = False,
    ) -> str:
        """With the settings, rules and private fields that it lacks. It is called as `draft` is."""
        text = self.text.removesuffix("\n") + "\n"
        names = {each.name for each in self.profile.rules} | {c.name for c in self.profile.checks}
        accepted = [each for each in accepted if each.name not in names]
        others = [r for r in others if r.name not in names and f"name: {r.name}\n" not in text]
        private = self.profile.evidence.private
        more = [f for f in settings.get("evidence", {}).get("private", ()) if f not in private]
        try:
            for section in _SECTIONS:
                if new := [e.model_dump(exclude_defaults=True) for e in _of(section, accepted)]:
                    text = _extended(text, [section], new)
            openapi = settings.get("contract", {}).get("openapi")
            if (
                openapi
                and "contract" in self.profile.model_fields_set
                and not self.profile.contract.openapi
            ):
                text = _extended(text, ["contract", "openapi"], openapi)
            if more:
                text = _extended(text, ["evidence", "private"], more, private)
            own = {key.value for key, _ in _top(text).value}
            hinted = set(re.findall(r"(?m)^# (\w+):", text)) - settings.keys()
            skip = own | hinted | ({"rules"} if _of("rules", others) else set())
            text += draft(
                settings, [], [], for_rules=for_rules, from_middleware=from_middleware, skip=skip
            )
            text += "".join(f"# {line}\n" for line in _lines(_of("rules", others)))
            if checks := _of("checks", others):
                text += "".join(f"# {line}\n" for line in ["checks:", *_lines(checks)])
            yaml.compose(text)
        except yaml.YAMLError:
            message = "is laid out so that nothing can be added. Start each setting on a new line."
            raise BadInput(f"{self.path} {message}") from None
        return text.replace("\n", "\r\n") if b"\r\n" in self.path.read_bytes() else text


def _top(text: str) -> MappingNode:
    top = yaml.compose(text)
    assert isinstance(top, MappingNode)
    return top


def _extended(text: str, keys: list[str], items: list[Any] | str, had: Sequence[str] = ()) -> str:
    """With `items` at the end of the list under `keys`, which holds `had`; or with that text."""
    node: Node = _top(text)
    while keys and isinstance(node, MappingNode):
        found = next((value for key, value in node.value if key.value == keys[0]), None)
        if found is None:
            break
        node, keys = found, keys[1:]

    if isinstance(node, CollectionNode):
        value = _nested(keys, items)
        return _in_flow(text, node, value) if node.flow_style else _in_block(text, node, value)
    before, after = text[: node.start_mark.index], text[node.end_mark.index :]
    end = "\n" if node.end_mark.column == 0 else ""  # a block scalar includes its newline
    value = _nested(keys, items if isinstance(items, str) else [*had, *items])
    return f"{before.rstrip(' ')} {_flow(value)}{end}{after}"


def _nested(keys: list[str], items: list[Any] | str) -> Any:
    return {keys[0]: _nested(keys[1:], items)} if keys else items


def _in_flow(text: str, node: CollectionNode, value: Any) -> str:
    at = _last(node).end_mark.index if node.value else node.end_mark.index - 1
    return text[:at] + (", " if node.value else "") + _flow(value)[1:-1] + text[at:]


def _in_block(text: str, node: CollectionNode, value: Any) -> str:
    last: Node = node
    while isinstance(last, CollectionNode) and not last.flow_style:
        last = _last(last)
    at = text.index("\n", last.end_mark.index - 1) + 1
    lines = yaml.safe_dump(value, width=1_000, allow_unicode=True, sort_keys=False)
    indent = " " * node.start_mark.column
    return text[:at] + "".join(indent + line for line in lines.splitlines(True)) + text[at:]


def _last(node: CollectionNode) -> Node:
    last: Node = node.value[-1] if isinstance(node, SequenceNode) else node.value[-1][1]
    return last
