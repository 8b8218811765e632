"""The intakes that are served and polled. To add one, add its module's name to `NAMES`."""

from importlib import import_module

from fixwright.intake.protocol import Intake, PollingIntake, ReceivingIntake, Source

# Each is a module of this package. Routes are matched in this order.
NAMES = (
    "sentry",
    "otlp",
    "posted",
    "alert",
    "feed",
    "issue",
    "ci",
)


def intakes() -> dict[str, Intake]:
    return {name: import_module(f"{__package__}.{name}") for name in NAMES}


def receiving_intakes() -> list[ReceivingIntake]:
    return [each for each in intakes().values() if isinstance(each, ReceivingIntake)]


def polling_intakes(source: Source) -> list[PollingIntake]:
    polling = [each for each in intakes().values() if isinstance(each, PollingIntake)]
    return [each for each in polling if source == each.SOURCE]
