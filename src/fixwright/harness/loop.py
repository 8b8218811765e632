"""The loop that every agent runs: plan, validate, execute, until the planner gives a result.

Every reply, plan and attempt is saved before the next begins, under a name that depends only on
its place in the loop. So there is no recovery code: a restart runs the same loop from the top,
finds each piece already saved, and pays for none of them again.
"""

import time
from dataclasses import replace
from itertools import count, islice
from math import inf
from typing import Generic

from pydantic import ValidationError

from fixwright.capabilities.contract import Offer
from fixwright.domain.errors import Held, Outage, Problem, Refusal
from fixwright.domain.plan import InvalidPlan, Plan, StepResult, check_graph, fingerprint
from fixwright.domain.record import Record, explain
from fixwright.domain.schemas import schema_of
from fixwright.domain.text import excerpt
from fixwright.harness import names
from fixwright.harness.agent import Agent, History, ResultT
from fixwright.harness.conversation import Conversation
from fixwright.harness.hooks import HOOKS
from fixwright.harness.model_client import ModelClient
from fixwright.harness.planners import planner_for
from fixwright.harness.planners.planner import MODEL_FAILED, Message
from fixwright.harness.replies import as_written, plan_schema, read_plan, system_message
from fixwright.harness.results import READ_RESULT, is_shortened, show
from fixwright.harness.steps import PLANNER_CHANGED, Phase
from fixwright.mesh.node import Call
from fixwright.mesh.telemetry import genai
from fixwright.store.journal import Execution, Opening

CORRECTIONS = 2
BUDGET_LOW, BUDGET_KEPT = 0.45, 0.3
"""Shares of the case's budget: the planner is warned, and a result in hand is taken."""
REJECTED_REPLY_CHARACTERS = 6_000
NOTHING_RUN = "Nothing was run. "
AGENT_FAILED = "agent_failed"


class Harness(Generic[ResultT]):
    """One execution of one agent. If another's step started it, it is that one's child."""

    def __init__(self, agent: Agent[ResultT], call: Call) -> None:
        execution_id = names.execution(call.id)
        self._agent, self._journal = agent, call.store.journal
        self._call = replace(call.within(execution_id), acting_as=agent.role)
        self._limits = call.profile.limits
        self._phases = self._limits.phases or agent.phases
        self._history = History()

        planner = planner_for(call.node.settings, call.profile)
        if planner.name != call.case.planner:  # or offline work could be reported as a model's
            began = f"The case began with the {call.case.planner} planner, and it is now"
            raise Refusal(PLANNER_CHANGED, f"{began} {planner.name}. Retry the case.")
        self.execution = self._journal.execution(execution_id) or self._begin(
            execution_id, parent=call.scope.execution, planner=planner.name
        )
        self._provider = planner.provider
        self.model_client = ModelClient(self._call, self.execution, planner)

    def _begin(self, execution_id: str, parent: str | None, planner: str) -> Execution:
        opening = Opening(brief=self._agent.brief(), guidance="", skills={}, recalled=[])
        for hook in HOOKS:
            opening = hook.before_planning(self._call, opening)
        execution = Execution(
            id=execution_id,
            case_id=self._call.case.id,
            role=self._call.role,
            ordinal=0,
            planner=planner,
            opening=opening,
            status="running",
            started_at=time.time(),
            parent=parent,
        )
        return self._journal.begin(execution)

    def run(self) -> ResultT:
        """Raises a `Refusal` if there is no result. An `Outage` leaves the execution open."""
        if self.execution.problem:
            raise Refusal.of(self.execution.problem)
        if self.execution.result is not None:
            return self._agent.result.model_validate(self.execution.result)

        call, role = self._call, self.execution.role
        attributes = genai.known(
            {
                "gen_ai.operation.name": "invoke_agent",
                "gen_ai.agent.name": role,
                "gen_ai.conversation.id": self.execution.id,
                "gen_ai.provider.name": self._provider,
                "fixwright.planner": self.execution.planner,
            }
        )
        with call.node.telemetry.span(f"invoke_agent {role}", call.case.id, attributes=attributes):
            try:
                result = self._loop()
            except Outage:
                raise
            except Refusal as refusal:
                self._end(None, refusal.problem)
                raise
            self._end(result, None)
        return result

    def _loop(self) -> ResultT:
        try:
            return self._until_result()
        except Refusal as refusal:
            is_planners = refusal.code in (AGENT_FAILED, MODEL_FAILED)
            if is_planners and (result := self._agent.fallback(self._history)):
                return result
            raise

    def _until_result(self) -> ResultT:
        saved, history = self._journal.plans(self.execution.id), self._history
        conversation = Conversation(self.execution.opening.brief)

        for number in islice(count(1), self._phases):
            self._working("planning")
            is_short = number > len(saved) and self._share_left() < BUDGET_KEPT
            if is_short and (in_hand := self._agent.fallback(history)):
                return in_hand
            plan = saved[number - 1] if number <= len(saved) else self._plan(number, conversation)
            if plan.result is not None:
                return self._agent.result.model_validate(plan.result)

            if conversation.shows(mark := fingerprint(plan, history.by_id)):
                raise Refusal(AGENT_FAILED, f"The {self.execution.role} agent repeated a plan.")

            results = self._execute(number, plan)
            history.phases.append((plan, results))
            if settled := self._agent.settled(history):
                return settled
            conversation.add(as_written(plan), mark, show(number, plan, results, self.model_client))

        limit = f"limits.phases ({self._phases})"
        raise Refusal(
            AGENT_FAILED, f"The {self.execution.role} agent had no result within {limit}."
        )

    def _plan(self, number: int, conversation: Conversation) -> Plan:
        """The next valid plan, saved. An invalid one goes back with the reason."""
        offers, result = self._offers(), schema_of(self._agent.result)
        listed = self._listed(offers, conversation)
        instructions, guidance = self._agent.instructions, self.execution.opening.guidance
        is_ordered = self._agent.is_ordered
        system = system_message(
            instructions, listed, result, self._phases, guidance, is_ordered=is_ordered
        )
        *messages, last = [system, *conversation.messages()]
        messages.append(Message(role=last.role, content=last.content + self._warning()))
        schema = plan_schema(listed, result, is_ordered=is_ordered)

        for attempt in range(1, CORRECTIONS + 2):
            name = names.plan(number, attempt)
            reply = self.model_client.ask(name, "plan", messages, schema, self._offline_plan)
            try:
                plan = read_plan(reply, offers, result)
                self._check(plan)
            except InvalidPlan as invalid:
                reason = str(invalid)
                self._call.note("invalid", reason)
                rejected = excerpt(reply.text, REJECTED_REPLY_CHARACTERS) or "(empty)"
                messages += [
                    Message(role="assistant", content=rejected),
                    Message(role="user", content=NOTHING_RUN + reason),
                ]
            else:
                self._journal.add_plan(self.execution.id, number, plan)
                return plan
        message = (
            f"The {self.execution.role} agent gave no valid reply in {attempt} tries. {reason}"
        )
        raise Refusal(AGENT_FAILED, message)

    def _offers(self) -> dict[str, Offer]:
        """Fetched again for each plan, so that a tool started a moment ago can be used."""
        node = self._call.node
        offers = node.mesh.catalog(self._call.scope).planned_for(node.name, self._call.case.service)
        for needed in (ask.capability() for ask in self._agent.needs):
            if needed not in offers:
                raise Outage("unavailable", f"No component offers {needed}.")
        return self._agent.usable(offers, self._history) | {READ_RESULT.name: READ_RESULT}

    def _listed(self, offers: dict[str, Offer], conversation: Conversation) -> list[Offer]:
        unlisted = {ask.capability() for ask in self._agent.unlisted(self._history)}
        if not (conversation.has_folds or any(map(is_shortened, self._history.results))):
            unlisted.add(READ_RESULT.name)
        return [offer for name, offer in offers.items() if name not in unlisted]

    def _share_left(self) -> float:
        """Of tokens or dollars, whichever is scarcer. An agent with a limit of plans has all."""
        if self._agent.phases:
            return 1
        call, budget = self._call, self._call.profile.budget
        usage = call.store.model_calls.usage(call.case.id)
        tokens = (usage.input_tokens + usage.output_tokens) / budget.tokens_per_case
        return 1 - max(tokens, (usage.usd or 0) / (budget.usd_per_case or inf))

    def _warning(self) -> str:
        if (left := self._share_left()) > BUDGET_LOW:
            return ""
        return f"\n\n[The case has {left:.0%} of its budget left, for you and the review.]"

    def _offline_plan(self) -> str:
        choice = self._agent.policy(self._history)
        plan = Plan(result=choice.plain()) if isinstance(choice, Record) else Plan(steps=[*choice])
        return as_written(plan)

    def _check(self, plan: Plan) -> None:
        check_graph(plan, self._history.by_id, self._limits.plan_steps)
        for step in plan.steps:
            if step.brief and (doubt := self._agent.doubt(step, self._history)):
                raise InvalidPlan(f"Step {step.id}: {doubt}")
        if plan.result is None:
            return
        try:
            objection = self._agent.objection(self._agent.result.model_validate(plan.result))
        except ValidationError as error:
            objection = f"The result does not have the right shape: {explain(error)}"
        if objection:
            raise InvalidPlan(objection)

    def _execute(self, number: int, plan: Plan) -> list[StepResult]:
        doing = "running " + ", ".join(dict.fromkeys(step.capability for step in plan.steps))
        self._working(doing)
        phase = Phase(self._call, self.execution.id, number, lambda: self._working(doing))
        try:
            return phase.run(plan, self._history.by_id)
        except Held:
            self._working("waiting for a person")
            raise

    def _working(self, doing: str) -> None:
        for hook in HOOKS:
            hook.while_working(self._call, self.execution, doing)

    def _end(self, result: ResultT | None, problem: Problem | None) -> None:
        plain = result.plain() if result else None
        ended = self.execution.model_copy(update={"result": plain, "problem": problem})
        for hook in HOOKS:
            hook.after(self._call, ended)
        self._journal.end(ended.id, plain, problem)
