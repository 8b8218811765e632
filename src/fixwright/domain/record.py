"""The base of every typed record, and the digests that name content."""

import hashlib
import json
from typing import Any, TypeAlias

from pydantic import BaseModel, ConfigDict, ValidationError

JsonObject: TypeAlias = dict[str, Any]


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
    """A validation error as one line that names each field and quotes no value."""
    faults = []
    for fault in error.errors():
        field = ".".join(map(str, fault["loc"]))
        message = fault["msg"].removeprefix("Value error, ")
        faults.append(f"{field}: {message}" if field else message)
    return "; ".join(faults)
