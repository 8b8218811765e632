"""Hooks that run around every agent's execution: skills, memory and live activity."""

import time

from fixwright.capabilities.registry import ListSkills
from fixwright.domain.record import compact
from fixwright.domain.text import one_line
from fixwright.harness.templates import render
from fixwright.mesh.node import Call
from fixwright.store.journal import Execution, Opening
from fixwright.store.memory import Activity, Episode

EPISODES_RECALLED = 3
EPISODE_CHARACTERS = 500
ACTIVITY_S = 300  # outlasts a model call, during which nothing renews it
EPISODE_RECORDED = "episode recorded"
ELSEWHERE = "# In progress elsewhere"


class Hook:
    def before_planning(self, call: Call, opening: Opening) -> Opening:
        """Once for each execution: add to what the planner is first told."""
        return opening

    def while_working(self, call: Call, execution: Execution, doing: str) -> None:
        """At each phase, and now and then during a long step."""

    def after(self, call: Call, execution: Execution) -> None:
        """With `result` or `problem` set. A restart may repeat it."""


class BoundSkills(Hook):
    def before_planning(self, call: Call, opening: Opening) -> Opening:
        bound = call.ask(ListSkills()).bound.get(call.role, [])
        versions = {each.skill.name: each.version for each in bound}
        given = ", ".join(f"{name} (version {number})" for name, number in versions.items())
        call.note("hook", f"skills given: {given or 'none'}")
        guidance = "\n\n".join(each.skill.body for each in bound)
        return opening.model_copy(update={"guidance": guidance, "skills": versions})


class EpisodicMemory(Hook):
    """A role recalls only its own episodes, so a reviewer never reads a repairer's reasoning."""

    def before_planning(self, call: Call, opening: Opening) -> Opening:
        case, store = call.case, call.store
        episodes = store.memory.recall(case.service, call.role, case.trigger.key, EPISODES_RECALLED)
        if not episodes:
            return opening

        call.note("memory", f"recalls case {', '.join(each.case_id for each in episodes)}")
        endings = [(each, store.cases.get(each.case_id).ending) for each in episodes]
        text = render("fixwright.harness", "memory", episodes=endings, case=case.id)
        recalled = [each.execution for each in episodes]
        return opening.model_copy(
            update={"brief": f"{opening.brief}\n\n{text}", "recalled": recalled}
        )

    def after(self, call: Call, execution: Execution) -> None:
        ending = execution.problem.message if execution.problem else compact(execution.result)
        episode = Episode(
            execution=execution.id,
            case_id=call.case.id,
            service=call.case.service,
            group_key=call.case.trigger.key,
            role=execution.role,
            summary=one_line(f"{call.case.subject}; {ending}", EPISODE_CHARACTERS),
            at=time.time(),
        )
        call.store.memory.remember(episode)
        call.note("hook", EPISODE_RECORDED)


class LiveActivity(Hook):
    """Tells agents on the service's other cases what is in progress. An entry expires."""

    def before_planning(self, call: Call, opening: Opening) -> Opening:
        live = call.store.memory.live(call.case.service)
        lines = [
            f"- case {each.case_id}: {each.role} is {each.doing}"
            for each in live
            if each.case_id != call.case.id
        ]
        if not lines:
            return opening
        brief = "\n".join([opening.brief, "", ELSEWHERE, *lines])
        return opening.model_copy(update={"brief": brief})

    def while_working(self, call: Call, execution: Execution, doing: str) -> None:
        activity = Activity(
            execution=execution.id,
            case_id=call.case.id,
            service=call.case.service,
            role=execution.role,
            doing=f"{doing} ({call.case.subject})",
            expires_at=time.time() + ACTIVITY_S,
        )
        call.store.memory.announce(activity)

    def after(self, call: Call, execution: Execution) -> None:
        call.store.memory.withdraw(execution.id)


HOOKS = (BoundSkills(), EpisodicMemory(), LiveActivity())
