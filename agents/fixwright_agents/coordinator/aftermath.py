"""What the service's own traffic says of a merged fix."""

from fixwright.capabilities.publication import FindFixedRevisions
from fixwright.capabilities.workspace import FindWitnesses
from fixwright.domain.case import Ending
from fixwright.domain.observation import Observation, varied
from fixwright.domain.rules import RuleBook
from fixwright.domain.text import counted, one_line
from fixwright.mesh.node import Call
from fixwright.mesh.tokens import Scope
from fixwright.store.traffic import Traffic

REVISIONS = 50
POOL = 2_000
REPLAYED = 20


def verdict_of(call: Call, merged: Ending, traffic: Traffic) -> Ending | None:
    """None until the fixed revision has met the defect's occasion. Silence confirms nothing."""
    case, seen = call.case, traffic.revisions(REVISIONS)
    ask = FindFixedRevisions(case=case.id, among=seen)
    fixed = call.node.mesh.ask(ask, Scope(service=case.service)).revisions if seen else []
    if not fixed:
        return None

    # A fix for part of a group never claimed the rest, which a later case has.
    if merged.settles is None and (again := traffic.of_group(case.trigger.key, fixed, 1)):
        reason = f"Revision {_revision(again[0])} has the fix, and {case.subject} there."
        return merged.model_copy(update={"outcome": "recurred", "reason": reason})

    rules = RuleBook(
        [rule for rule in call.profile.rules if rule.name in case.trigger.broken_rules]
    )
    alike = [each for each in traffic.healthy(fixed, POOL) if each.operation == case.trigger.about]
    kept, how = [each for each in alike if rules.judge(each).covered], ""
    if kept and call.profile.replay:
        among = [each.id for each in varied(kept, REPLAYED)]
        with call.resumed("witnesses"):
            witnesses = call.ask(FindWitnesses(among=among)).observations
        kept = [each for each in kept if each.id in witnesses]
        how = ", which the code before the fix gets wrong"
    if not kept:
        return None
    names = ", ".join(case.trigger.broken_rules)
    reason = (
        f"Revision {_revision(kept[0])} has the fix, and keeps {names} in "
        f"{counted(len(kept), 'observation')}{how}."
    )
    return merged.model_copy(update={"outcome": "confirmed_fixed", "reason": reason})


def _revision(observation: Observation) -> str:
    return one_line(observation.revision, 40)
