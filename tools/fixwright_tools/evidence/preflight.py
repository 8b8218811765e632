"""Checks the service's routes, and the rules against what its feed really holds."""

from collections.abc import Sequence

from fixwright.capabilities.preflight import Check, CheckWarning, check
from fixwright.checks.exchange import Exchange
from fixwright.checks.triage import Triage, fields_of, misspelt_field
from fixwright.checks.trial import try_checks
from fixwright.domain.errors import Refusal
from fixwright.domain.observation import Observation
from fixwright.domain.privacy import Masker, is_listed
from fixwright.domain.privacy.policy import likely_private
from fixwright.domain.profile import Profile
from fixwright.domain.record import compact
from fixwright.domain.rules import RuleBook
from fixwright.domain.text import counted, one_line
from fixwright_tools.evidence import service

READ = 200


def checks(profile: Profile, stored: Sequence[Observation] = ()) -> list[Check]:
    """`stored` stand in for a feed that is absent or empty."""
    seen = list(stored)

    def feed() -> str:
        if profile.evidence.feed is None:
            if seen:
                return f"none; trying {counted(len(seen), 'observation')} that came without one"
            ways = "Set `evidence.feed`, post some to /observations, or pass --sample FILE."
            raise CheckWarning(
                f"The profile has no `evidence.feed`, and nothing has come in. {ways}"
            )
        page = service.read_feed(profile, None, READ)
        seen[:] = page.observations or seen
        if page.invalid:
            raise CheckWarning(f"{len(page.invalid)} malformed, such as {page.invalid[0]}")
        return f"read {counted(len(page.observations), 'observation')}"

    found = []
    if profile.evidence.feed or profile.finds_violations or profile.evidence.sample:
        found.append(check("feed", feed))
        found.append(check("rules", lambda: _rules(profile, seen)))
    if profile.checks:
        found.append(check("checks", lambda: _checks(profile, seen)))
    if seen and (profile.evidence.private or likely_private(seen)):
        found.append(check("private", lambda: _private(profile, seen)))
    if profile.evidence.record:
        found.append(check("record", lambda: _record(profile, seen)))
    if profile.evidence.release:
        found.append(check("release", lambda: one_line(compact(service.read_release(profile)), 80)))
    return found


def _checks(profile: Profile, seen: list[Observation]) -> str:
    said = counted(len(profile.checks), "check")
    if seen and not any(map(Exchange.of, seen)):
        needs = "an `operation` such as `GET /posts/{id}`, and a `result.status`"
        raise CheckWarning(
            f"{said} across requests will see nothing. An observation needs {needs}."
        )
    trials = try_checks(profile.checks, seen)
    if idle := next((each for each in trials if each.fault), None):
        raise CheckWarning(f'Check "{idle.check.name}" cannot fail: {idle.fault}.')
    compared, failed = sum(t.compared for t in trials), sum(len(t.failures) for t in trials)
    return f"{said} made {counted(compared, 'comparison')}, of which {failed:,} failed"


def _record(profile: Profile, seen: list[Observation]) -> str:
    record_id = next((each.record_id for each in seen if each.record_id), None)
    if record_id is None:
        raise CheckWarning("Not tried: no observation has a `record_id` yet.")
    service.read_record(profile, record_id)
    return "read a stored record"


def _private(profile: Profile, seen: list[Observation]) -> str:
    private = profile.evidence.private
    present = fields_of(seen)
    unseen = [field for field in private if not any(is_listed(p, [field]) for p in present)]
    if unseen and "Did you mean" in (hint := misspelt_field(set(unseen), present)):
        raise CheckWarning(f"Check `evidence.private`.{hint}")
    absent = f"; not in this sample: {', '.join(unseen)}" if unseen else ""
    return f"stand-ins by default, and always for {counted(len(private), 'field')}{absent}"


def _rules(profile: Profile, seen: list[Observation]) -> str:
    if not profile.rules:
        if profile.has_checks and not profile.evidence.sample:
            return "none"
        if not profile.evidence.sample:
            return "none, and no `evidence.sample`, so only crashes open cases"
        return f"none; a model judges {profile.evidence.sample:.2%} against the contract"
    if not seen:
        raise CheckWarning(
            f"{counted(len(profile.rules), 'rule')} compile, but none has been tried."
        )

    triage = Triage(profile)
    for number, observation in enumerate(seen, 1):
        triage.add(number, observation)
    report, present = triage.report(), fields_of(seen)
    reads = RuleBook(profile.rules).fields_read()
    if report.errors:
        errors = report.errors[0]
        message = f'Rule "{errors.rule}" cannot be evaluated on {errors.count} of {len(seen)}.'
        example = Masker.without_source(profile, seen).message(errors.example)
        hint = misspelt_field(reads[errors.rule], present) or f" At {example}"
        raise Refusal("bad_rule", message + hint)
    for rule, fields in reads.items():
        if hint := misspelt_field(fields, present):
            raise CheckWarning(f'Check rule "{rule}" against the feed.{hint}')
    return f"{report.healthy} healthy, {report.violating} violating, {report.uncovered} uncovered"
