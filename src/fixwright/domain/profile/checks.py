"""Checks across requests, as the profile states them."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from fixwright.domain.profile.values import ONE_OR_MORE, dotted, matching
from fixwright.domain.record import Record

STALE_S = 5

Expectation = Literal["read_back", "gone", "unchanged", "same"]
Operation = Annotated[
    str, matching(r"(GET|POST|PUT|PATCH|DELETE) /\S*", "a method and a route, as GET /posts/{id}")
]
ItemPlace = Annotated[
    str,
    BeforeValidator(dotted),
    matching(r"result\.body(\.[^.\s]+)*", "a place in the body, such as result.body.posts.*"),
]
ItemField = Annotated[
    str,
    matching(r"(?!result\.body)[^.\s*]+(\.[^.\s*]+)*", "a field of the item, such as author.name"),
]


class CrossCheck(Record):
    name: Annotated[str, Field(min_length=1, max_length=100, description="Unique in the profile.")]
    expect: Expectation = Field(description="`read_back`, `gone`, `unchanged` or `same`.")
    after: Annotated[list[Operation], ONE_OR_MORE] = Field(
        [], description="The writes that it is about."
    )
    shown: dict[Operation, ItemPlace] = Field(
        min_length=1, description="Where each operation's answer holds the item, or with `*` many."
    )
    id: ItemField | None = Field(
        None, description="The field that names an item. Default: each caller has one item."
    )
    fields: Annotated[list[ItemField], ONE_OR_MORE] = Field([], description="What is compared.")
    per_caller: bool = Field(False, description="A write changes only what its caller sees.")
    stale_s: Annotated[float, Field(ge=0, allow_inf_nan=False)] = Field(
        STALE_S, description="How long a cache or a replica may lag behind a write."
    )

    @model_validator(mode="after")
    def _has_what_it_needs(self) -> Self:
        needs = {
            "`after`": self.after or self.expect == "same",
            "`id`": self.id or self.expect != "gone",
            "`fields`": self.fields or self.expect == "gone",
            "two operations in `shown`": len(self.shown) > 1 or self.expect != "same",
            "`id`, since `shown` has a list": self.id or "*" not in "".join(self.shown.values()),
        }
        if lacking := next((what for what, has in needs.items() if not has), None):
            raise ValueError(f'check "{self.name}" needs {lacking}')
        if self.expect == "same" and self.after:
            raise ValueError(f'check "{self.name}" compares answers, so it takes no `after`')
        if any(each.startswith("GET") for each in self.after):
            raise ValueError(f'check "{self.name}" has a GET in `after`, which is for writes')
        return self
