import cel
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixwright.domain.expressions import Expression
from fixwright.domain.flattening import Flattening

FIELDS = st.sampled_from(["request.a", "request.b", "result.a", "result.b", "result.a.b"])
TERMS = (
    FIELDS
    | FIELDS.map("has({})".format)
    | st.sampled_from(["1", "true", "null", "operation", "size(result)", '"request.a"'])
)
FORMS = [
    *(f"({{0}} {sign} {{1}})" for sign in ("==", "!=", "<", "+", "/", "&&", "||", "in")),
    "({0} ? {1} : 2)",
    "!({0} == {1})",
    "[{0}, 1].exists(x, x == {1})",
    "[1, 2].all(x, x == 1 && {0} == {1})",
]
SOURCES = st.recursive(
    TERMS, lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner), max_leaves=5
)
VALUES = st.sampled_from([0, 1, 1.5, True, False, None, "a", [1], {"b": 1}, {}])
PARTS = st.dictionaries(st.sampled_from("abc"), VALUES)


def outcome(program, context):
    try:
        return repr(program(context))
    except Exception:
        return "fails"


def outcomes(source, request, result):
    """With every field, flattened, and with only the fields that it reads."""
    values = {"operation": "o", "request": request, "result": result}
    expression, flattening = Expression(source), Flattening()
    program = flattening.compile(expression)
    return [
        outcome(expression.evaluate, cel.Context(values)),
        outcome(program, flattening.context(values)),
        outcome(expression.evaluate, flattening.nested_context(values)),
    ]


@given(SOURCES, PARTS, PARTS)
def test_flattening_changes_no_value_and_hides_no_failure(source, asked, result):
    assert len(set(outcomes(source, asked, result))) == 1


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("'say \\'request.a\\' ' + string(request.a)", "say 'request.a' 1"),
        ('r"\\" + "request.a"', "\\request.a"),
        ('"""a " request.a " b"""', 'a " request.a " b'),
        ("request.a // it's\n + size('request.a')", 10),
        ("[{'a': 7}].map(request, request.a)", [7]),
        ("[7].map(request__a, request.a)", [1]),
        ("result . request.a", 3),
        ("result.request .a", 3),
        ("result.size() + request.a", 2),
        ("has( request.a ) && has (request.a) && has((request.a))", True),
        ("has(request.a ) && !has(request.b)", True),
        ("!has(request.b) || request.b == 1", True),
        ("request.b == 1 || request.a == 1", True),
    ],
)
def test_only_fields_are_flattened(source, value):
    assert outcomes(source, {"a": 1}, {"request": {"a": 3}}) == [repr(value)] * 3


def test_a_plain_field_is_handed_over_without_its_map():
    flattening = Flattening()
    flattening.compile(Expression('has(request.b) || result.a / 2 == size("request.c")'))
    context = flattening.context({"request": {"c": 1}, "result": {"a": 2, "z": 3}})

    assert context.variables == {"has__request__b": False, "result__a": 2}
