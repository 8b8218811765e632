"""Written guidance for a role, in the Agent Skills format."""

import re

import yaml
from pydantic import Field, ValidationError

from fixwright.domain.record import Record, digest, explain

_LAYOUT = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n(.*))?", re.DOTALL)


class FrontMatter(Record):
    name: str = Field(max_length=64, pattern=r"^[a-z0-9]+(-[a-z0-9]+)*$")
    description: str = Field(min_length=1, max_length=1024)
    license: str | None = None
    compatibility: str | None = Field(None, max_length=500)
    metadata: dict[str, str] = {}
    allowed_tools: str | None = Field(None, alias="allowed-tools")  # read, and grants nothing


class Skill(Record):
    name: str
    description: str
    body: str
    digest: str


def read_skill(text: str) -> Skill:
    """Parse a SKILL.md, or raise a ValueError that says what is wrong with it."""
    text = text.replace("\r\n", "\n").strip()
    parts = _LAYOUT.fullmatch(text)
    if not parts:
        raise ValueError("a skill starts with its name and description between two lines of ---")
    try:
        front = FrontMatter.model_validate(yaml.load(parts[1], yaml.BaseLoader))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 2 if error.problem_mark else 2
        advice = 'Put a value that holds ": " in quotes.'
        raise ValueError(f"line {line} is not YAML ({error.problem}). {advice}") from None
    except yaml.YAMLError as error:
        raise ValueError(f"the front matter is not YAML: {error}") from None
    except ValidationError as error:
        raise ValueError(explain(error)) from None

    body = (parts[2] or "").strip()
    return Skill(
        name=front.name, description=front.description, body=body, digest=digest(text.encode())
    )
