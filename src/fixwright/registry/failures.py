"""Stores what telemetry told of, and judges the parts of traces once they have waited."""

import logging
from collections.abc import Sequence

from fixwright.domain.observation import Observation
from fixwright.domain.profile import Profile
from fixwright.domain.sorting import sort_failures
from fixwright.intake.records import Reading
from fixwright.store.store import Store

log = logging.getLogger(__name__)

PAGE = 500
TICK_S = 1


def keep(store: Store, profile: Profile, readings: Sequence[Reading]) -> None:
    observations = [each for reading in readings for each in reading.observations]
    parts = [each.observation for reading in readings for each in reading.parts]
    observations += [each for each in parts if each.exception]
    _add(store, profile, observations, [each for reading in readings for each in reading.faults])


def _add(
    store: Store, profile: Profile, observations: Sequence[Observation], faults: Sequence[str] = ()
) -> None:
    """An SDK shows nobody the answer, so what could not be read is tallied too."""
    if observations or faults:
        page = sort_failures(profile, observations)
        page.faults += [("standing", "invalid", fault) for fault in faults]
        store.intake.add(profile.service, page)
