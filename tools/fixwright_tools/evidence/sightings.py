"""Looks for the private values of stored observations in text that came from elsewhere."""

from fixwright.capabilities.evidence import EARLIER, POOL, FindPrivate, Sample, Sighting
from fixwright.domain.observation import Observation
from fixwright.domain.privacy import private_values, spellings_in, spelt_stand_ins
from fixwright.mesh.node import Call
from fixwright_tools.evidence.exhibits import secret_of

RECENT = 2_000


def sightings(call: Call, ask: FindPrivate) -> list[Sighting]:
    intake, private = call.store.intake, call.profile.evidence.private
    secret = secret_of(call).encode()
    others = intake.newest(call.profile.service, RECENT)
    others += intake.of_case(ask.case, POOL) if ask.case else []
    sample = _sample(call, ask.case) if ask.case else []
    fields = {value: field for field, value in private_values(others, private)}
    sampled = {value: field for field, value in private_values(sample, private)}
    return [
        Sighting(
            field=field,
            text=text,
            stand_in=spelt_stand_ins([value], secret)[text],
            in_sample=value in sampled,
        )
        for value, field in (fields | sampled).items()
        for text in sorted(spellings_in(ask.text, str(value)))
    ]


def _sample(call: Call, case_id: str) -> list[Observation]:
    """All that the case's runs may have been sent."""
    intake, service = call.store.intake, call.profile.service
    sample = call.store.dossier(case_id).get("sample", "", Sample)
    sent = [*sample.suspects, *sample.healthy] if sample else []
    earlier = [each for name in sent for each in intake.earlier(service, name, EARLIER)]
    return [*intake.get(service, sent), *earlier]
