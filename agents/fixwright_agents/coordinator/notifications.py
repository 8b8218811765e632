"""Sends the notices in the outbox to their webhooks, on a thread of its own.

Each webhook gets its messages in order, one a second, as Slack asks. A message is retried until it
is accepted. If a try may have arrived, the next one says so: a repeat does less harm than a loss.
"""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from fixwright.capabilities.contract import OPERATOR
from fixwright.capabilities.evidence import FindPrivate
from fixwright.capabilities.preflight import Check, CheckWebhook, SendTrialMessage
from fixwright.chat import (
    Undelivered,
    Webhook,
    trial_check,
    viewer_address,
    webhook_check,
    webhook_for,
)
from fixwright.domain.errors import Refusal
from fixwright.domain.holds import daily_budget
from fixwright.domain.notice import Notice, chat_message
from fixwright.domain.privacy import replaced
from fixwright.domain.status import Status
from fixwright.mesh.component import Component
from fixwright.mesh.node import Call, Node, scrubber_for
from fixwright.mesh.tokens import Scope
from fixwright.status import Statuses
from fixwright.store.notices import Waiting

log = logging.getLogger(__name__)

PACE_S = 1
LONGEST_BACKOFF_S = 300
LONGEST_RETRY_AFTER_S = 3_600
SHUTDOWN_S = 3


def add_notifications(component: Component) -> None:
    component.background(_delivering)

    @component.capability(effect="read", roles=[OPERATOR], planned=False)
    def check_webhook(call: Call, ask: CheckWebhook) -> Check:
        """Say where the service's messages go. Nothing is sent."""
        return webhook_check(call.node.settings, call.profile)

    @component.capability(effect="write", roles=[OPERATOR], planned=False)
    def send_trial_message(call: Call, ask: SendTrialMessage) -> Check:
        """Send one to the service's webhook, or to the installation's."""
        return trial_check(call.node.settings, call.profile if call.scope.service else None)


@contextmanager
def _delivering(node: Node) -> Iterator[None]:
    if node.settings.mode.realm:  # a command that shares the home need not share its webhook
        yield
        return
    stop = threading.Event()

    def keep_delivering() -> None:
        is_last = False
        while not is_last:
            is_last = stop.wait(PACE_S / 2)  # a demo ends on the event that it should announce
            try:
                deliver(node, pace_s=0 if is_last else PACE_S)
            except Refusal as refusal:
                log.debug("the outbox is out of reach: %s", refusal)
            except Exception:
                log.exception("cannot deliver messages")

    thread = threading.Thread(target=keep_delivering, name="notifications", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(SHUTDOWN_S)


def deliver(node: Node, pace_s: float = PACE_S) -> None:
    """One round: the oldest message of each webhook, if it is due."""
    if not _due(node):  # so an idle thread takes no write lock
        return
    lease_s = node.settings.lease_s
    with node.store.schedule.holding("send messages", lease_s=lease_s, every_s=pace_s) as is_ours:
        for webhook, waiting in _due(node) if is_ours else []:
            if webhook is None:
                node.store.notices.drop(waiting.notice.service)
            else:
                _send(node, webhook, waiting)


def _due(node: Node) -> list[tuple[Webhook | Refusal | None, Waiting]]:
    notices = node.store.notices
    busy = set()
    due = []
    heads = filter(None, map(notices.first, notices.backlogs()))
    for waiting in sorted(heads, key=lambda each: each.notice.at):
        webhook = _webhook_of(node, waiting.notice.service)
        if webhook is None or (webhook not in busy and waiting.due_at <= time.time()):
            due.append((webhook, waiting))
        busy.add(webhook)
    return due


def _webhook_of(node: Node, service: str) -> Webhook | Refusal | None:
    """Its webhook, why that cannot be used, or None if nobody wants its messages."""
    try:
        profile = node.trust.profile(service) if service in node.trust.services() else None
        return webhook_for(node.settings, profile)
    except Refusal as refusal:
        return refusal


def _send(node: Node, webhook: Webhook | Refusal, waiting: Waiting) -> None:
    notices = node.store.notices
    if isinstance(webhook, Refusal):
        if notices.claim(waiting, node.settings.lease_s):
            _retry_later(node, waiting, Undelivered(str(webhook)))
        return

    subject, notice, status = _masked(node, waiting.notice, _status(node, waiting.notice))
    viewer = viewer_address(node.settings)
    text = chat_message(notice, subject, status, viewer, time.time(), again=waiting.in_doubt)
    if notices.claim(waiting, node.settings.lease_s):
        try:
            webhook.post(text)
        except Undelivered as error:
            _retry_later(node, waiting, error)
        else:
            notices.mark_sent(waiting)


def _retry_later(node: Node, waiting: Waiting, error: Undelivered) -> None:
    if str(error) != waiting.problem:
        log.warning("a message about %s is not delivered: %s", waiting.notice.service, error)
    backoff_s = min(node.settings.retry_s * 2 ** min(waiting.tries, 30), LONGEST_BACKOFF_S)
    wait_s = max(backoff_s, min(error.wait_s, LONGEST_RETRY_AFTER_S))
    node.store.notices.retry_later(waiting, str(error), wait_s, in_doubt=error.in_doubt)


def _status(node: Node, notice: Notice) -> Status | None:
    """Of its case, or of the limit that it is about. None if that has gone meanwhile."""
    statuses = Statuses(node.store, node.settings, node.trust)
    if notice.kind == "daily_budget":  # its case may not have been parked yet
        return daily_budget(notice.detail)
    with suppress(Refusal):
        if notice.case:
            return statuses.of_case(node.store.cases.get(notice.case))
        holds = statuses.of_service(notice.service).holds
        return next((each for each in holds if each.kind == notice.which), None)
    return None


def _masked(node: Node, notice: Notice, status: Status | None) -> tuple[str, Notice, Status | None]:
    """The case's subject, the notice and the status, with private values masked.

    If they cannot be searched for, the message is sent without that text, and its link leads to it.
    """
    if not notice.case:  # it quotes only the repository
        return "", notice, status
    try:
        case = node.store.cases.get(notice.case)
        texts = [case.subject, notice.detail, status.cause if status else ""]
        if case.trigger.policy.is_observed or node.trust.profile(notice.service).evidence.private:
            ask = FindPrivate(text="\n".join(texts), case=notice.case)
            found = node.mesh.ask(ask, Scope(service=notice.service)).found
            texts = [replaced(text, {each.text: each.stand_in for each in found}) for text in texts]
    except Refusal:
        texts = ["", "", ""]
    subject, detail, cause = map(scrubber_for(node.settings).text, texts)
    status = status and status.model_copy(update={"cause": cause})
    return subject, notice.model_copy(update={"detail": detail}), status
