"""The service's OpenAPI file, as the contract's revision has it."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from fixwright.capabilities.source import OpenApiFile
from fixwright.disk.files import decoded
from fixwright.domain.errors import BadInput
from fixwright.domain.observation import Observation
from fixwright.domain.record import digest_of
from fixwright.domain.service_view import ServiceView
from fixwright.domain.text import one_line
from fixwright.git import Mirror
from fixwright.source.checkout import Checkout

if TYPE_CHECKING:
    from fixwright.checks.openapi import OpenApi

SUMMARY_CHARACTERS, SUMMARIES, SCHEMA_CHARACTERS = 140, 6, 2_500


def openapi_file(checkout: Checkout) -> OpenApiFile:
    if (path := checkout.profile.contract.openapi) is None:
        return OpenApiFile()
    checkout.mirror.ensure(checkout.revisions.contract)
    return _loaded(checkout.mirror, checkout.revisions.contract, checkout.view, path)


@lru_cache(maxsize=8)
def _loaded(mirror: Mirror, commit: str, view: ServiceView, path: str) -> OpenApiFile:
    from fixwright.checks.openapi import load  # slow to import, and few have a file

    def read(name: str) -> str | None:
        data = None if view.conceals(name) else mirror.read(commit, name)
        return None if data is None or mirror.is_link(commit, name) else decoded(data)

    try:
        file = OpenApiFile(path=path, document=load(view.from_top(path), read))
    except BadInput as fault:
        file = OpenApiFile(path=path, problem=str(fault))
    return file.model_copy(update={"version": digest_of(file.plain())[:16]})


def contract_of(file: OpenApiFile) -> "OpenApi | None":
    from fixwright.checks.openapi import OpenApi

    return OpenApi(file.document) if file.document else None


def described(file: OpenApiFile, observations: Sequence[Observation], *, with_schema: bool) -> str:
    """What it says of their operations, and perhaps of the first one's answer."""
    if not (observations and file.document and (api := contract_of(file))):
        return ""
    summaries = {each.operation: api.summary(each) for each in observations}
    lines = [
        f"{name}: {one_line(said, SUMMARY_CHARACTERS)}" for name, said in summaries.items() if said
    ]
    schema = api.excerpt(observations[0], SCHEMA_CHARACTERS) if with_schema else ""
    return "\n".join(filter(None, [*lines[:SUMMARIES], schema]))
