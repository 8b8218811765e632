"""The list of bugs to repair: a JSON array or JSON Lines, of our own cases or SWE-bench's rows."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeAlias

from pydantic import BeforeValidator, ConfigDict, Field, StringConstraints, ValidationError

from fixwright.disk.files import read_text
from fixwright.domain.errors import BadInput, did_you_mean
from fixwright.domain.profile.values import Inside, Patterns, Slug
from fixwright.domain.record import Record, explain

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_NULL_IS_EMPTY = BeforeValidator(lambda value: [] if value is None else value)
_MAY_BE_JSON = BeforeValidator(lambda value: json.loads(value) if isinstance(value, str) else value)


class _Bug(Record):
    model_config = ConfigDict(extra="ignore")

    repo: Text
    root: Inside | None = None
    suite: Annotated[Patterns, _NULL_IS_EMPTY] = []


class CommitBug(_Bug):
    """The commit `base` has the bug, and the commit `fix` fixes it."""

    id: Slug
    base: Text
    fix: Text
    report: Text
    test_files: Annotated[list[Inside], _NULL_IS_EMPTY] = []
    """From the top of the repository. With none, those that the fix changes."""
    allow_test_changes: bool = False


class SweBenchBug(_Bug):
    """A row of SWE-bench. Its `hints_text` is not even read."""

    id: Slug = Field(alias="instance_id")
    base: Text = Field(alias="base_commit")
    report: Text = Field(alias="problem_statement")
    patch: str = Field(min_length=1)
    test_patch: str = Field(min_length=1)
    fail_to_pass: Annotated[list[Text], _MAY_BE_JSON] = Field(alias="FAIL_TO_PASS")
    pass_to_pass: Annotated[list[Text], _MAY_BE_JSON] = Field(alias="PASS_TO_PASS")
    allow_test_changes: bool = True


Bug: TypeAlias = CommitBug | SweBenchBug


def read_bugs(file: Path) -> list[Bug]:
    bugs: dict[str, Bug] = {}
    for place, entry in _entries(file):
        if not isinstance(entry, dict):
            raise BadInput(f"{place}: a case must be a JSON object.")
        kind: type[Bug] = SweBenchBug if "instance_id" in entry else CommitBug
        name = entry.get("instance_id") or entry.get("id")
        named = f"{place} ({name})" if name else place
        try:
            bug = kind.model_validate(entry)
        except ValidationError as error:
            raise BadInput(f"{named}: {explain(error)}") from None
        if bug.id in bugs:
            raise BadInput(f"{named}: id: an earlier case has it too.")
        bugs[bug.id] = bug

    if not bugs:
        raise BadInput(f"{file} holds no case.")
    return list(bugs.values())


def selected(bugs: Sequence[Bug], only: Sequence[str]) -> list[Bug]:
    known = {bug.id for bug in bugs}
    for name in only:
        if name not in known:
            raise BadInput(f"--only: no case has the id {name}.{did_you_mean(name, known)}")
    return [bug for bug in bugs if bug.id in (only or known)]


def _entries(file: Path) -> Iterator[tuple[str, Any]]:
    """Each entry, after the words that tell a person where it is."""
    text = read_text(file)
    if text.lstrip().startswith("["):
        for number, entry in enumerate(_parsed(text, file, first_line=1), 1):
            yield f"{file}: case {number}", entry
        return

    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            yield f"{file}:{number}", _parsed(line, file, first_line=number)


def _parsed(text: str, file: Path, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        place = f"{file}:{first_line + error.lineno - 1}:{error.colno}"
        raise BadInput(f"{place}: {error.msg}. Write a JSON array, or one object a line.") from None
