"""Reads `fixwright.yaml`, and names the line of whatever is wrong with it."""

import logging
import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from fixwright.disk.files import read_text
from fixwright.domain.errors import BadInput, did_you_mean
from fixwright.domain.profile import Profile
from fixwright.domain.profile.mistakes import correct
from fixwright.domain.record import explain
from fixwright.domain.schemas import schema_of

log = logging.getLogger(__name__)

_REMOTE = re.compile(r"[^/]+:")  # as git has it: a colon before any slash
_NO_BREAK_SPACE = re.compile(r"[ -]*(?:[\w.]+:)?\xa0")
_TABS_AT_THE_END = re.compile(r"[ \t]*(#|$)", re.MULTILINE)
_QUOTE_IT = " If the value is an expression or a pattern, put all of it in 'single quotes'."
_PLAIN_NUMBER = "must be a valid number, such as {}, with no unit and no comma."
_EXPECTED = {
    "int_parsing": _PLAIN_NUMBER.format(1000),
    "float_parsing": _PLAIN_NUMBER.format("1000 or 0.5"),
    "list_type": "must be a list: start each item with `- `.",
    "dict_type": "must be lines of `name: value`, with no `- ` before them.",
    "string_type": f"must be one piece of text.{_QUOTE_IT}",
}


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text, for the profile's own types to read: `revision: 1.10` is not 1.1."""

    def scan_to_next_token(self) -> None:
        """YAML forbids only the tabs that indent, but PyYAML takes none at all."""
        while True:
            super().scan_to_next_token()
            indents = self.allow_simple_key and not self.flow_level
            trails = _TABS_AT_THE_END.match(self.buffer, self.pointer)
            if self.buffer[self.pointer] != "\t" or (indents and not trails):
                return
            self.forward()

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        """YAML would take the `!` of `! has(x)` for a tag, and so turn the condition around."""
        event = self.peek_event()  # type: ignore[no-untyped-call]
        if (getattr(event, "tag", None) or "").startswith("!"):
            raise yaml.MarkedYAMLError(None, None, "YAML reads ! as a tag", event.start_mark)
        return super().compose_node(parent, index)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise yaml.MarkedYAMLError(None, None, f"{key.value} is set twice", key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


for _tag in ("bool", "int", "float", "timestamp"):
    _TextLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


def load_yaml(path: Path, review: Callable[[yaml.Node], None] = lambda _: None) -> Any:
    """`review` sees the document as it was written, and may change it."""
    text = read_text(path)
    try:
        roots = list(yaml.compose_all(text, _TextLoader))
        for root in roots:
            review(root)
        documents = [*filter(None, map(_TextLoader("").construct_document, roots))]
    except yaml.MarkedYAMLError as error:
        fault = _pasted_space(text, error) or _syntax_fault(error)
        raise BadInput(f"{path}:{fault}") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise BadInput(f"{path}: this is not YAML ({str(error).splitlines()[0]}).") from None
    if len(documents) > 1:
        raise BadInput(f"{path}: it holds {len(documents)} YAML documents; keep one.")
    return documents[0] if documents else {}


def _pasted_space(text: str, error: yaml.MarkedYAMLError) -> str | None:
    """Pasted from a page, it looks like a space, and YAML's own complaint is of a later line."""
    try:
        list(yaml.load_all(text.replace("\xa0", " "), _TextLoader))
    except (yaml.YAMLError, RecursionError) as remaining:
        if getattr(remaining, "problem", None) == error.problem:
            return None
    for number, line in enumerate(text.split("\n"), 1):
        if _NO_BREAK_SPACE.match(line):
            return f"{number}: there is a no-break space where YAML needs a plain one. Retype it."
    return None


def _syntax_fault(error: yaml.MarkedYAMLError) -> str:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    problem = str(error.problem)
    if "'\\t'" in problem:
        return f"{line}: {problem}. Indent with spaces, not tabs."
    if "'`'" in problem:
        return f"{line}: {problem}. Remove Markdown's backticks."
    if error.context_mark and re.search("quoted|flow", str(error.context)):
        problem += f", in what opens on line {error.context_mark.line + 1}"
    cut_by_yaml = re.search("as a tag|mapping values|alias|<scalar>|alphabetic", problem)
    return f"{line}: {problem}.{_QUOTE_IT if cut_by_yaml else ''}"


def is_remote(repository: str) -> bool:
    return bool(_REMOTE.match(repository))


def load_profile(path: Path) -> Profile:
    """The profile at `path`, with a relative `repository` resolved against the file's folder."""

    def review(root: yaml.Node) -> None:
        for line, warning in correct(root):
            _warn_once(f"{path}:{line}: warning: {warning}")

    data = load_yaml(path, review)
    if not isinstance(data, dict):
        raise BadInput(f"{path}:1: a profile starts with `version: 1` and `service: NAME`.")
    try:
        profile = Profile.model_validate(_without_blanks(data))
    except ValidationError as error:
        faults = (f"{path}:{line_of(path, f['loc'])}: {_describe(f)}" for f in error.errors())
        raise BadInput("\n".join(faults)) from None
    except RecursionError:
        raise BadInput(f"{path}: an alias refers to the value that it stands in.") from None

    if profile.repository and is_remote(profile.repository):
        return profile
    folder = (path.resolve().parent / Path(profile.repository or ".").expanduser()).resolve()
    root = Path(profile.root).parts
    if profile.repository is None and root and folder.parts[-len(root) :] == root:
        folder = folder.parents[len(root) - 1]  # the profile lies in the service's folder
    return profile.model_copy(update={"repository": str(folder)})


def load_addition(text: str) -> Profile:
    """A profile of only the one rule or check that `text` would add to the owner's."""
    try:
        data = yaml.load(text, _TextLoader)
        if not (isinstance(data, dict) and data.keys() <= {"rules", "checks"}):
            raise BadInput("Give only `rules` or `checks`.")
        addition = Profile.model_validate({"version": 1, "service": "any", **data})
    except (yaml.YAMLError, RecursionError) as error:
        raise BadInput(f"This is not YAML: {error}") from None
    except ValidationError as error:
        raise BadInput(explain(error)) from None
    if len(addition.rules) + len(addition.checks) != 1:
        raise BadInput("Give exactly one rule or check.")
    return addition


def dump_addition(addition: Profile) -> str:
    data = addition.model_dump(include={"rules", "checks"}, exclude_defaults=True)
    return yaml.safe_dump(data, sort_keys=False, allow_unicode=True, width=1_000)


@cache
def _warn_once(text: str) -> None:
    log.warning("%s", text)


def _without_blanks(value: Any) -> Any:
    """A key with nothing after it is a key left out, except where null is an expected value."""
    if isinstance(value, list):
        return [_without_blanks(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: item if key == "expect" else _without_blanks(item)
        for key, item in value.items()
        if item is not None
    }


def line_of(path: Path, location: Sequence[str | int]) -> int:
    """The line of the deepest part of `location` that the file has."""
    node = next(
        (each for each in yaml.compose_all(read_text(path), _TextLoader) if each.value), None
    )
    line = 0
    for part in location:
        if isinstance(node, yaml.SequenceNode) and isinstance(part, int):
            named = node = node.value[part]
        elif isinstance(node, yaml.MappingNode) and any(k.value == part for k, _ in node.value):
            named, node = next(pair for pair in node.value if pair[0].value == part)
        else:
            break
        line = named.start_mark.line
    return line + 1


def _describe(fault: ErrorDetails) -> str:
    location = [part for part in fault["loc"] if part != "[key]"]
    field = ".".join(map(str, location))
    if fault["type"] == "extra_forbidden":
        hint = did_you_mean(str(location[-1]), _fields_at(location[:-1]))
        return f"{field} is not a setting.{hint}"
    if fault["type"] == "missing":
        return f"{field} is required."
    if fault["type"] in _EXPECTED:
        return f"{field} {_EXPECTED[fault['type']]}"
    if fault["type"] == "model_type":
        return f"{field} takes these keys: {', '.join(_fields_at(location))}."
    return f"{field}: {fault['msg'].removeprefix('Value error, ')}"


def _fields_at(location: Sequence[str | int]) -> list[str]:
    schema = schema_of(Profile)
    for part in location:
        schema = schema["items"] if isinstance(part, int) else schema["properties"][part]
        schema = schema.get("anyOf", [schema])[0]
    return list(schema["properties"])
