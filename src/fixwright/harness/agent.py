"""The definition of an agent, and the history of its execution so far."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from fixwright.capabilities.contract import Ask, Offer, ReplyT
from fixwright.domain.actions import DENIED, UNANSWERED, Brief
from fixwright.domain.errors import Outage, Problem, Refusal
from fixwright.domain.plan import Plan, Step, StepResult
from fixwright.domain.record import Record

ResultT = TypeVar("ResultT", bound=Record)

PHASES = 12


@dataclass
class History:
    """The phases that have run: each plan, with the result of each of its steps."""

    phases: list[tuple[Plan, list[StepResult]]] = field(default_factory=list)

    @property
    def results(self) -> list[StepResult]:
        return [result for _, results in self.phases for result in results]

    @property
    def by_id(self) -> dict[str, StepResult]:
        """An id that was used twice means the later step. `2.a` is step a of the second plan."""
        return {
            name: result
            for number, (_, results) in enumerate(self.phases, 1)
            for result in results
            for name in (result.step.id, f"{number}.{result.step.id}")
        }

    def latest(self, ask: type[Ask[ReplyT]]) -> ReplyT | None:
        """The last successful reply of that capability."""
        for result in reversed(self.results):
            if result.step.capability == ask.capability() and result.value is not None:
                return ask.reply_type().model_validate(result.value)
        return None

    @property
    def problems(self) -> list[Problem]:
        return [result.problem for result in self.results if result.problem]


@dataclass(frozen=True)
class Agent(Generic[ResultT]):
    """An agent working on one call. The functions may close over that call."""

    instructions: str
    result: type[ResultT]
    brief: Callable[[], str]
    """The task and its first facts. Asked for once; a restart reads the saved text."""
    policy: Callable[[History], Sequence[Step] | ResultT]
    """What the offline planner does next."""
    needs: Sequence[type[Ask[Any]]] = ()
    """While one of these is missing from the catalog, the execution parks before it spends."""
    omits: Sequence[type[Ask[Any]]] = ()
    """Of no use in this case, so they are not offered."""
    unlisted: Callable[[History], Sequence[type[Ask[Any]]]] = lambda history: ()
    """Of little use so far, so no tokens are spent on them. A plan that names one still runs."""
    withheld: Sequence[str] = ()
    """Arguments that it may not give to any capability."""
    is_ordered: bool = True
    """False if its steps affect each other only by their outputs, so it is not told of `after`."""
    phases: int | None = PHASES
    """How many plans it may make, unless the profile says. With None, the budget decides."""
    objection: Callable[[ResultT], str | None] = lambda result: None
    """Why a result is not acceptable. It goes back to the planner, like an invalid plan."""
    settled: Callable[[History], ResultT | None] = lambda history: None
    """The result, if receipts already decide it, so that no model call is spent saying so."""
    fallback: Callable[[History], ResultT | None] = lambda history: None
    """A result that is better than none, if the planner fails or the budget runs low."""
    role: str | None = None
    """For one of a component's several agents: the name that its work, skills and memory go by."""
    only: Sequence[type[Ask[Any]]] | None = None
    """All that it may use, if that is less than its component may."""
    doubt: Callable[[Step, History], str | None] = lambda step, history: None
    """Why a destructive step is not ready to be shown to a person."""

    def usable(self, offers: Mapping[str, Offer], history: History) -> dict[str, Offer]:
        """A capability that a person denied, or left unanswered, is not offered again."""
        barred = {ask.capability() for ask in self.omits} | {
            each.step.capability
            for each in history.results
            if each.problem and each.problem.code in (DENIED, UNANSWERED) and each.step.brief
        }
        allowed = offers.keys() if self.only is None else {ask.capability() for ask in self.only}
        return {name: self._less(each) for name, each in offers.items() if name in allowed - barred}

    def _less(self, offer: Offer) -> Offer:
        fields = offer.input_schema.get("properties", {})
        kept = {name: field for name, field in fields.items() if name not in self.withheld}
        schema = offer.input_schema | {"properties": kept}
        return offer if kept == fields else offer.model_copy(update={"input_schema": schema})


def refusal_of(attempt: Callable[[], object]) -> str | None:
    """For an `objection`: why it was refused, if it was. An outage is no fault of the result."""
    try:
        attempt()
    except Outage:
        raise
    except Refusal as refusal:
        return str(refusal)
    return None


def step(name: str, ask: Ask[Any], after: Sequence[str] = (), brief: Brief | None = None) -> Step:
    arguments = ask.model_dump(mode="json", exclude_defaults=True)
    capability = ask.capability()
    return Step(id=name, capability=capability, arguments=arguments, after=[*after], brief=brief)
