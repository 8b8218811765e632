"""Requests for one operation: Schemathesis's own, and those with real names or awkward values."""

import copy
import random
from contextlib import suppress

from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis.errors import Unsatisfiable
from jsonschema import Draft202012Validator
from schemathesis import GenerationMode
from schemathesis.core.control import SkipTest

AWKWARD = {
    str: ["", "\0", "a\nb", "--help", "..", "%_\\'\"(", "²", "9" * 30, "é" * 3_000],
    int: [0, -1, 2**31, 2**63, -(2**63) - 1, 10**30, "1", True],
    bool: ["no", 0],
}
"""They trouble databases, command lines and `int`, or look like a type that they are not."""

_PARTS = "path_parameters", "query", "body"


def generated(operation, mode, examples, chosen_seed):
    """Drawn before any is sent: the servers keep state, so no request could be shrunk."""
    cases = []

    @seed(chosen_seed)
    @settings(max_examples=examples, phases=[Phase.generate], suppress_health_check=HealthCheck)
    @given(operation.as_strategy(mode))
    def draw(case):
        cases.append(case)

    # With no input, nothing can break the schema.
    with suppress(*((Unsatisfiable, SkipTest) if mode == GenerationMode.NEGATIVE else ())):
        draw()
    return cases


def naming(cases, known, chosen_seed):
    """The same cases, with things that exist in every field that can name one."""
    choose = random.Random(chosen_seed).choice
    for case in cases:
        parts = _parts(case)
        for place, value in list(_leaves(parts)):
            alike = [each for each in known.get(place[-1], ()) if type(each) is type(value)]
            if alike and not fits(case.operation, _put(parts, place, choose(alike)).get("body")):
                _put(parts, place, value)
        yield _case(case, parts)


def awkward(cases):
    """Each field in turn with each awkward value, in the smallest case that has the field."""
    tried = set()
    for case in sorted(cases, key=lambda case: len(repr(_parts(case)))):
        declared = repr(case.operation.definition.raw)
        for place, value in _leaves(_parts(case)):
            field = (*(step for step in place[1:] if isinstance(step, str)), type(value))
            if field not in tried and all(repr(step) in declared for step in field[:-1]):
                tried.add(field)
                for other in AWKWARD.get(type(value), ()):
                    if place[0] != "path_parameters" or other not in ("", ".."):  # another route
                        yield _case(case, _put(_parts(case), place, other))


def fits(operation, body):
    """As a second validator sees it, so that the cases which are altered here are judged too."""
    content = operation.definition.raw.get("requestBody", {}).get("content", {})
    if not ("application/json" in content and isinstance(body, dict)):
        return True
    return Draft202012Validator(content["application/json"]["schema"]).is_valid(body)


def _parts(case):
    parts = {name: getattr(case, name) for name in _PARTS}
    return copy.deepcopy({name: v for name, v in parts.items() if isinstance(v, dict | list)})


def _case(like, parts):
    return like.operation.Case(
        **{"body": like.body, **parts}, headers=like.headers, media_type=like.media_type
    )


def _leaves(value, place=()):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, (*place, key))
    elif place:
        yield place, value


def _put(parts, place, value):
    holder = parts
    for step in place[:-1]:
        holder = holder[step]
    holder[place[-1]] = value
    return parts
