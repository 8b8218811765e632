"""Runs the suspects' variations, on the base and then on each edit that mends a suspect."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

from fixwright.domain.observation import Observation
from fixwright.domain.profile import Profile
from fixwright.domain.record import JsonObject, compact
from fixwright.domain.rules import Judgement, RuleBook
from fixwright_tools.workspace.search.driver import Driver, Results, as_input
from fixwright_tools.workspace.search.oracle import Fit, Flaw
from fixwright_tools.workspace.search.ranking import Spectrum
from fixwright_tools.workspace.search.splices import Splice
from fixwright_tools.workspace.search.trials import Trial
from fixwright_tools.workspace.search.variations import identity_fields, unrelated

MISSES_PER_HIT = 4
"""Rules may be wrong about requests that nobody sends, so a true repair can miss a few."""


@dataclass(frozen=True)
class Probe:
    suspect: str
    symptom: frozenset[str]
    """The rules that the suspect breaks."""
    field: str
    session: Sequence[Observation]
    """What goes before the varied request, and then that request."""
    at_base: Judgement | None = None

    @property
    def fails_alike(self) -> bool:
        broken = set(self.at_base.broken_rules if self.at_base else ())
        return bool(broken) and broken <= self.symptom


class Probing:
    def __init__(
        self, driver: Driver, profile: Profile, probes: Sequence[Probe], deadline: float
    ) -> None:
        self._driver, self._rules = driver, RuleBook(profile.rules)
        self._probes: list[Probe] = []
        self.spectra: list[Spectrum] = []

        # Each is run alone first: that gives its coverage, and one that crashes harms no other.
        patient = replace(driver.runner, usual_s=4 * driver.runner.usual_s)
        alone = patient.run([Trial([], as_input(p.session), True) for p in probes], deadline)
        for probe, outcome in zip(probes, alone, strict=False):
            judgement = self._judge(probe, driver.results(outcome))
            if judgement and not judgement.errors:
                self._probes.append(probe := replace(probe, at_base=judgement))
                if probe.fails_alike or judgement.standing == "healthy":
                    self.spectra.append(Spectrum(probe.fails_alike, outcome.lines))

        self._runner = patient
        self._runs = [[probe] for probe in self._probes]
        self._share_one_run(identity_fields(profile), deadline)

    def _share_one_run(self, identity: Sequence[str], deadline: float) -> None:
        together = [
            replace(probe, session=[unrelated(each, identity, number) for each in probe.session])
            for number, probe in enumerate(self._probes)
        ]
        for outcome in self._runner.run([_trial([], together)] if together else [], deadline):
            results = self._driver.results(outcome)
            if all(self._judge(probe, results) == probe.at_base for probe in together):
                self._runs = [together]
                self._runner = replace(self._runner, usual_s=self._runner.usual_s + outcome.seconds)

    def refine(self, fits: Sequence[tuple[Sequence[Splice], Fit]], deadline: float) -> list[Fit]:
        """Each fit with what the variations add to it, as far as time allows."""
        trials = [_trial(splices, run) for splices, _ in fits for run in self._runs]
        outcomes = iter(self._runner.run(trials, deadline))
        refined = []
        for _, fit in fits:
            ran = [
                (run, self._driver.results(o)) for run, o in zip(self._runs, outcomes, strict=False)
            ]
            if len(ran) == len(self._runs):
                judged = [(p, self._judge(p, results)) for run, results in ran for p in run]
                refined.append(weighed(fit, judged))
        return refined

    def _judge(self, probe: Probe, results: Results) -> Judgement | None:
        request = probe.session[-1]
        if request.id not in results:
            return None
        return self._rules.judge(request.model_copy(update={"result": results[request.id]}))


def probes_of(
    session: Sequence[Observation], symptom: frozenset[str], varied: list[tuple[str, JsonObject]]
) -> list[Probe]:
    *earlier, suspect = session
    distinct = {compact(request): (field, request) for field, request in varied}
    return [
        Probe(suspect.id, symptom, field, [*earlier, suspect.model_copy(update={"request": sent})])
        for field, sent in distinct.values()
    ]


def _trial(splices: Sequence[Splice], probes: Sequence[Probe]) -> Trial:
    return Trial(splices, as_input(list(chain.from_iterable(each.session for each in probes))))


def weighed(fit: Fit, judged: Sequence[tuple[Probe, Judgement | None]]) -> Fit:
    """An edit that moves the neighbours' results, yet hardly ever to the right ones, was lucky."""
    hits: Counter[str] = Counter()
    misses: Counter[str] = Counter()
    failing = 0
    for probe, after in judged:
        assert probe.at_base
        if after is None or after.errors or (after.breaches and not probe.at_base.breaches):
            return replace(fit, flaw=Flaw.BREAKS_VARIED)
        if probe.fails_alike and probe.suspect in fit.mended:
            failing += 1
            hits[probe.field] += not after.breaches
            misses[probe.field] += bool(after.breaches) and after != probe.at_base

    lucky = any(count > max(1, MISSES_PER_HIT * hits[field]) for field, count in misses.items())
    flaw = Flaw.COINCIDENCE if lucky else None
    return replace(fit, flaw=flaw, varied_mended=hits.total(), varied_failing=failing)
