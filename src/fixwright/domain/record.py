"""The base of every typed record, and the digests that name content."""

import hashlib
import json
from typing import Any, TypeAlias

from pydantic import BaseModel, ConfigDict, ValidationError

JsonObject: TypeAlias = dict[str, Any]

FAULTS_NAMED = 20
MOST_FAULTS_READ = 10_000


class Record(BaseModel):
    """An immutable value that refuses fields it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    def plain(self) -> JsonObject:
        return self.model_dump(mode="json")


def compact(value: Any) -> str:
    """JSON with no padding, as it is shown to people and models."""
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def canonical(value: Any) -> bytes:
    """The same bytes for equal values, whatever the order of their keys."""
    return json.dumps(value, separators=(",", ":"), sort_keys=True).encode()


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def digest_of(value: Any) -> str:
    return digest(canonical(value))


def explain(error: ValidationError) -> str:
    """A validation error as one line that names the fields and quotes no value."""
    if (count := error.error_count()) > MOST_FAULTS_READ:  # pydantic lists them all, or none
        return f"{count:,} fields are wrong"
    faults = []
    for fault in error.errors(include_url=False)[:FAULTS_NAMED]:
        field = ".".join(map(str, fault["loc"]))
        message = fault["msg"].removeprefix("Value error, ")
        faults.append(f"{field}: {message}" if field else message)
    if count > FAULTS_NAMED:
        faults.append(f"and {count - FAULTS_NAMED:,} more")
    return "; ".join(faults)
