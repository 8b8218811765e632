"""`fixwright triage`: a profile's rules and checks, tried on a file of observations."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TypeVar

from fixwright.checks.triage import Triage, TriageReport
from fixwright.domain.observation import Malformed, Observation
from fixwright.domain.profile import Profile
from fixwright.domain.profile.file import is_remote, load_profile
from fixwright.domain.progress import Progress
from fixwright.domain.record import JsonObject
from fixwright.domain.service_view import ServiceView
from fixwright.intake.files import read_observations
from fixwright.onboarding.openapi import read_openapi

T = TypeVar("T")

READ_AHEAD, PUT_IN_ORDER = 16, 2_000


def triage_file(progress: Progress, profile_file: Path, file: Path) -> TriageReport:
    profile = load_profile(profile_file)
    triage = Triage(profile, _openapi(profile_file, profile))
    records = read_observations(file, profile.limits, profile.rules)
    for line, record in _in_order(records) if profile.checks else _read_ahead(records):
        if isinstance(record, Malformed):
            triage.add_invalid(line, str(record))
            progress.say(f"{file}:{line}: {record}")
        else:
            triage.add(line, record)

    report = triage.report()
    if not report.total:
        progress.warn(f"{file} holds no observation.")
    return report


def _openapi(profile_file: Path, profile: Profile) -> JsonObject | None:
    """From the checkout. With a remote `repository`, the profile is taken to lie in `root`."""
    if (path := profile.contract.openapi) is None:
        return None
    if profile.repository and not is_remote(profile.repository):
        top = Path(profile.repository)
    else:
        top = profile_file.resolve().parents[len(Path(profile.root).parts)]
    return read_openapi(top, ServiceView.of(profile), path)


def _in_order(
    records: Iterator[tuple[int, Observation | Malformed]],
) -> Iterator[tuple[int, Observation | Malformed]]:
    """A service's processes each write a batch at a time."""
    while several := list(islice(records, PUT_IN_ORDER)):
        yield from sorted(several, key=lambda each: getattr(each[1], "at", ""))


def _read_ahead(records: Iterator[T]) -> Iterator[T]:
    """Reading several and then judging them is a fifth faster than taking turns at each."""
    while several := list(islice(records, READ_AHEAD)):
        yield from several
