"""Runs one polling intake for one service, and stores each thing that it finds."""

from dataclasses import replace
from functools import partial

from fixwright.capabilities.agents import InvestigateCase
from fixwright.domain.case import FIX_PENDING
from fixwright.domain.profile import Profile
from fixwright.domain.record import digest_of
from fixwright.ingest import judge_unseen, store_found
from fixwright.intake.protocol import (
    FeedAdvance,
    FeedPosition,
    FeedRewind,
    PollContext,
    PollingIntake,
    Report,
)
from fixwright.mesh.cases import first_job, new_case
from fixwright.mesh.node import Node
from fixwright.mesh.tokens import Scope
from fixwright.store.waiting import load_of


def run_poll(node: Node, profile: Profile, intake: PollingIntake) -> bool:
    """Returns whether the feed has more. Nothing is polled while collection is paused."""
    observations, service = node.store.observations, profile.service
    feed, has_more = observations.feed(service), False
    if not feed.collects(node.settings.collect):
        return False

    position = FeedPosition(feed.cursor, feed.bookmark, bool(feed.problem), feed.observed_at)
    ask = partial(node.mesh.ask, scope=Scope(service=service))
    for found in intake.poll(PollContext(profile, ask, position)):
        match found:
            case FeedRewind():
                observations.rewind(feed, found.checkpoint, found.why)
                feed = feed.model_copy(update={"cursor": None})
            case FeedAdvance():
                batch = judge_unseen(node.store, profile, found.observations, found.invalid)
                if not observations.save(
                    feed.model_copy(update={"bookmark": found.checkpoint}),
                    replace(batch, cursor=found.cursor),
                    is_last=found.is_last,
                    problem=found.problem,
                ):
                    return False  # another coordinator has moved the cursor
                feed = feed.model_copy(update={"cursor": found.cursor})
                has_more = not found.is_last
            case Report():
                if not _admit_report(node, profile, found):
                    break
            case _:
                store_found(node, service, found)
    return has_more


def _admit_report(node: Node, profile: Profile, report: Report) -> bool:
    """Open its case, unless it has one. False if the service has no room for another."""
    cases, trigger, per_hour = node.store.cases, report.trigger, profile.budget.cases_per_hour
    case_id = digest_of([trigger.kind, trigger.key, report.occurrence])[:10]
    if cases.exists(case_id):
        return True
    for latest in cases.of_group(trigger.key, 1):
        is_pending = latest.ending and latest.ending.outcome in FIX_PENDING
        if latest.ending is None or (is_pending and trigger.policy.awaits_green):
            return True

    # While its cases are slow to end, a service opens no more, whatever the owner would allow.
    load = load_of(node.store, profile.service)
    has_room = cases.has_room(profile.service, per_hour, trigger.policy.quota or "defects")
    if load.at_work >= node.settings.most_open_cases or not has_room:
        return False

    if report.bug_report:
        node.store.records(case_id).bug_report.set_once(report.bug_report)
    with new_case(node, profile, trigger, case_id=case_id) as case:
        job = node.name, first_job(node, case, InvestigateCase)
        cases.open_supplied(case, job, per_hour=per_hour, collect_by_default=node.settings.collect)
    return True
