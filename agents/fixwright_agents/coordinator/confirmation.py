"""Decides from production traffic whether a merged fix is confirmed, or the defect has recurred."""

from collections.abc import Sequence

from fixwright.capabilities.publication import FindFixedRevisions
from fixwright.capabilities.workspace import FindWitnesses
from fixwright.domain.case import Ending
from fixwright.domain.crash import has_crashed
from fixwright.domain.observation import Observation, route_matches, varied, without_ids
from fixwright.domain.rules import RuleBook
from fixwright.domain.text import counted, one_line
from fixwright.mesh.node import Call
from fixwright.mesh.tokens import Scope
from fixwright.store.traffic import History, Traffic

REVISIONS = 50
MAX_READ = 2_000
MAX_REPLAYED = 20

_UNCONFIRMED = " The fix is unconfirmed: "
_UNITS = {"day": 86_400, "hour": 3_600, "minute": 60}


def ending_from_traffic(call: Call, merged: Ending, traffic: Traffic) -> Ending | None:
    """The case's next ending, or None if nothing is new. A lack of failures confirms nothing."""
    case, seen = call.case, traffic.revisions(REVISIONS)
    if case.policy.is_crash:  # telemetry stores little, and a name such as `main` proves nothing
        named = dict.fromkeys([*call.store.releases.newest(case.service, REVISIONS), *seen])
        crashed_in = call.store.crashes.by_revision(case.trigger.key)
        seen = [name for name in named if name not in crashed_in]
    fixed = fixed_among(call, case.id, seen)
    if not fixed:
        return None

    # A fix for part of a group never claimed the rest, which a later case has.
    again = [] if case.policy.is_crash else traffic.of_group(case.trigger.key, fixed, 1)
    if again and merged.settles is None:
        reason = f"Revision {one_line(again[0].revision, 40)} has the merge, and {case.subject}"
        return merged.advanced_to("recurred", f"{reason} there.")

    if confirming := _would_have_failed(call, _similar_successes(call, traffic, fixed)):
        rules = ", ".join(case.trigger.broken_rules)
        reason = (
            f"Revision {one_line(confirming[0].revision, 40)} has the fix, and "
            f"{f'keeps {rules}' if rules else 'does not crash'} in "
            f"{counted(len(confirming), 'observation')}, which the code before the fix gets wrong."
        )
        return merged.advanced_to("confirmed_fixed", reason)

    # The note names the first release that had the fix, for as long as the group stays away.
    reason, _, note = merged.reason.partition(_UNCONFIRMED)
    history = _history(call, traffic)
    if history and history.count and not fixed_among(call, case.id, history.revisions):
        first = next(each for each in reversed(seen) if each in fixed)
        note = note or not_seen_since(first, history.count, history.first_at, history.last_at)
        reason += _UNCONFIRMED + note
    return None if reason == merged.reason else merged.advanced_to("merged", reason)


def fixed_among(call: Call, case_id: str, revisions: list[str]) -> list[str]:
    """The revisions that contain that case's fix."""
    ask = FindFixedRevisions(case=case_id, among=revisions)
    return call.node.mesh.ask(ask, Scope(service=call.case.service)).revisions if revisions else []


def _similar_successes(call: Call, traffic: Traffic, fixed: list[str]) -> list[Observation]:
    """Requests like the case's own that those revisions have answered correctly."""
    case = call.case
    if case.policy.is_crash:
        routes = {
            without_ids(each.operation)
            for each in call.store.observations.of_case(case.id, MAX_READ)
        }
        served = traffic.served(fixed, MAX_READ)
        return [o for o in served if without_ids(o.operation) in routes and not has_crashed(o)]

    rules = RuleBook(
        [each for each in call.profile.rules if each.name in case.trigger.broken_rules]
    )
    alike = (
        o
        for o in traffic.healthy(fixed, MAX_READ)
        if route_matches(case.trigger.about, o.operation)
    )
    return [each for each in alike if rules.judge(each).covered]


def _would_have_failed(call: Call, later: Sequence[Observation]) -> list[Observation]:
    """Replays some of these on the code before the fix, and returns those that fail there."""
    if not (later and call.profile.replay and call.case.policy.is_replayed):
        return []
    among = [each.id for each in varied(later, MAX_REPLAYED)]
    with call.resumed("witnesses"):
        found = call.ask(FindWitnesses(among=among)).observations
    return [each for each in later if each.id in found]


def not_seen_since(release: str, count: int, first_at: float, last_at: float) -> str:
    """What is reported when no traffic confirms the fix."""
    seconds = last_at - first_at
    unit = next((name for name, size in _UNITS.items() if seconds >= 2 * size), "minute")
    span = counted(max(1, round(seconds / _UNITS[unit])), unit)
    rate = "once" if count == 1 else f"{count:,} times in {span}"
    return f"not seen since release {one_line(release, 40)}. Before it, this happened {rate}."


def _history(call: Call, traffic: Traffic) -> History | None:
    """How often the defect has been seen."""
    if not call.case.policy.is_crash:
        return traffic.history(call.case.trigger.key, call.case.id)
    if (impact := call.store.crashes.of_case(call.case)) is None:
        return None
    # No revision needs checking: had the crash come back, the case would have `recurred`.
    return History(impact.requests, impact.first_at, impact.last_at, revisions=[])
