"""What the sandbox saw, made fit to sign, store and show: no private value, no credential."""

from collections.abc import Mapping
from typing import Any, TypeVar

from fixwright.domain.privacy import veil
from fixwright.domain.record import Record
from fixwright.domain.redaction import redact

RecordT = TypeVar("RecordT", bound=Record)

# Only these can quote the service. Codes, ids and counts stay exact whatever a customer typed.
_TEXTS = {"message"}
_VALUES = {"expected", "got", "result"}
_CHANGE = {"field", "before", "after"}


def public_text(text: str, stand_ins: Mapping[str, str]) -> str:
    return redact(veil(text, stand_ins))


def public(record: RecordT, stand_ins: Mapping[str, str]) -> RecordT:
    def clean(node: Any) -> Any:
        if isinstance(node, list):
            return [clean(item) for item in node]
        if not isinstance(node, dict):
            return node
        values = {"before", "after"} if node.keys() == _CHANGE else _VALUES
        cleaned = {}
        for key, item in node.items():
            if key in _TEXTS and isinstance(item, str):
                cleaned[key] = public_text(item, stand_ins)
            else:
                cleaned[key] = veil(item, stand_ins) if key in values else clean(item)
        return cleaned

    return record.model_validate(clean(record.plain()))
