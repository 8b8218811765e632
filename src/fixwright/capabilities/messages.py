"""On a cluster only the coordinator has the webhook's address, so the operator asks it."""

from fixwright.capabilities.contract import Ask
from fixwright.capabilities.preflight import Check


class CheckWebhook(Ask[Check]):
    pass


class SendTrialMessage(Ask[Check]):
    pass
