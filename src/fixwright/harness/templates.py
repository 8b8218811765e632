"""Renders prompts. Each is a template beside the code that uses it; a missing variable fails."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic_core import to_jsonable_python

from fixwright.domain.record import compact
from fixwright.domain.schemas import signature
from fixwright.domain.text import excerpt, fenced


def render(package: str, name: str, /, **values: Any) -> str:
    """Fill in `prompts/NAME.md` of that package."""
    return _environment(package).get_template(f"{name}.md").render(values).strip()


@cache
def _environment(package: str) -> Environment:
    environment = Environment(
        loader=PackageLoader(package, "prompts"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(excerpt=excerpt, fenced=fenced, signature=signature)
    environment.filters.update(json=lambda value: compact(to_jsonable_python(value)))
    return environment
