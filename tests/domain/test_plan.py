import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixwright.domain.errors import Problem, Refusal
from fixwright.domain.plan import (
    InvalidPlan,
    Plan,
    Step,
    StepResult,
    check_graph,
    fingerprint,
    ordering,
    resolve,
)


def step(name, after=(), **arguments):
    return Step(id=name, capability="read", arguments=arguments, after=list(after))


EARLIER = {
    "found": StepResult(step=step("found"), value={"paths": ["a.py"], "count": 0, "next": None}),
    "broke": StepResult(step=step("broke"), problem=Problem(code="x", message="no")),
}


@pytest.mark.parametrize(
    ("plan", "said"),
    [
        (Plan(), "either"),
        (Plan(steps=[step("a")], result={}), "either"),
        (Plan(steps=[step("a"), step("b"), step("c")]), "limits.plan_steps"),
        (Plan(steps=[step("a"), step("a")]), "Two steps have the id a"),
        (Plan(steps=[step("a", path="${fond.paths.0}")]), "Did you mean found"),
        (Plan(steps=[step("a", ["b"]), step("b", x=["${a}"])]), "wait for each other"),
        (Plan(steps=[step("found", x="${found}")]), "wait for each other"),
    ],
)
def test_an_invalid_plan_is_refused_with_the_reason(plan, said):
    with pytest.raises(InvalidPlan, match=said):
        check_graph(plan, EARLIER, max_steps=2)


def test_references_are_replaced_but_code_that_looks_like_one_is_not():
    asked = step("a", paths=["${found.paths.0}"], n="${found.count}", code="echo ${HOME}")

    assert resolve(asked, EARLIER) == {"paths": ["a.py"], "n": 0, "code": "echo ${HOME}"}


@pytest.mark.parametrize("reference", ["${broke.x}", "${found.next}", "${found.paths.1}"])
def test_a_step_whose_reference_has_no_value_is_skipped(reference):
    with pytest.raises(Refusal) as refused:
        resolve(step("a", x=reference), EARLIER)

    assert refused.value.code == "skipped"


@given(st.lists(st.sets(st.integers(0, 5)), min_size=1, max_size=6), st.randoms())
def test_names_and_order_change_neither_dependencies_nor_the_fingerprint(edges, chance):
    def steps(prefix):
        return [
            step(f"{prefix}{n}", n=n, x=[f"${{{prefix}{m}.v}}" for m in sorted(needs) if m < n])
            for n, needs in enumerate(edges)
        ]

    plan, other = Plan(steps=steps("a")), Plan(steps=chance.sample(steps("b"), len(edges)))
    check_graph(other, {}, max_steps=6)
    order = list(ordering(other).static_order())

    assert all(order.index(need) < order.index(s.id) for s in other.steps for need in s.needs)
    assert fingerprint(plan, {}) == fingerprint(other, {})


def test_a_fingerprint_follows_what_is_asked_and_not_how():
    def mark(path):
        return fingerprint(Plan(steps=[step("a", path=path)]), EARLIER)

    assert mark("${found.paths.0}") == mark("a.py") != mark("b.py")


def test_putting_the_same_steps_in_order_is_a_new_plan():
    together, in_turn = ([step("a", n=1), step("b", after, n=2)] for after in ([], ["a"]))

    assert fingerprint(Plan(steps=together), {}) != fingerprint(Plan(steps=in_turn), {})
