"""Checks the service's routes, and the rules against what its feed really holds."""

from fixwright.capabilities.preflight import Check, Doubt, check
from fixwright.domain.errors import Refusal
from fixwright.domain.observation import Observation
from fixwright.domain.profile import Profile
from fixwright.domain.record import compact
from fixwright.domain.rules import RuleBook
from fixwright.domain.text import counted, one_line
from fixwright.domain.triage import Triage, fields_of, misspelt_field
from fixwright_tools.evidence import service

READ = 200


def checks(profile: Profile) -> list[Check]:
    seen: list[Observation] = []

    def feed() -> str:
        if profile.evidence.feed is None:
            raise Doubt("The profile has no `evidence.feed`, so nothing is collected.")
        page = service.read_feed(profile, None, READ)
        seen.extend(page.observations)
        if page.invalid:
            raise Doubt(f"{len(page.invalid)} malformed, such as {page.invalid[0]}")
        return f"read {counted(len(seen), 'observation')}"

    def record() -> str:
        record_id = next((each.record_id for each in seen if each.record_id), None)
        if record_id is None:
            raise Doubt("Not tried: no observation has a `record_id` yet.")
        service.read_record(profile, record_id)
        return "read a stored record"

    found = [check("feed", feed), check("rules", lambda: _rules(profile, seen))]
    if profile.evidence.record:
        found.append(check("record", record))
    if profile.evidence.release:
        found.append(check("release", lambda: one_line(compact(service.read_release(profile)), 80)))
    return found


def _rules(profile: Profile, seen: list[Observation]) -> str:
    if not profile.rules:
        if not profile.evidence.sample:
            raise Doubt("With no `rules` and no `evidence.sample`, no case can ever open.")
        return f"none; a model judges {profile.evidence.sample:.2%} against the contract"
    if not seen:
        raise Doubt(f"{counted(len(profile.rules), 'rule')} compile, but none has been tried.")

    triage = Triage(profile)
    for number, observation in enumerate(seen, 1):
        triage.add(number, observation)
    report, present = triage.report(), fields_of(seen)
    reads = RuleBook(profile.rules).fields_read()
    for errors in report.errors:
        message = f'Rule "{errors.rule}" cannot be evaluated on {errors.count} of {len(seen)}.'
        hint = misspelt_field(reads[errors.rule], present) or f" At {errors.example}"
        raise Refusal("bad_rule", message + hint)
    for rule, fields in reads.items():
        if hint := misspelt_field(fields, present):
            raise Doubt(f'Check rule "{rule}" against the feed.{hint}')
    return f"{report.healthy} healthy, {report.violating} violating, {report.uncovered} uncovered"
