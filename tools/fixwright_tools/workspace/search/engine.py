"""The search itself: run edits in waves, cheapest first, until one convinces or time runs out."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from fixwright.domain.edits import Edit, apply_edits
from fixwright.domain.privacy import veil
from fixwright.domain.profile import Profile
from fixwright.domain.search import SearchResult
from fixwright.domain.suspects import ReplaySet
from fixwright.domain.tree import Entry, Tree
from fixwright_tools.workspace.bench import Bench
from fixwright_tools.workspace.gate.runners import runner_for
from fixwright_tools.workspace.gate.scope import out_of_bounds
from fixwright_tools.workspace.search.account import Tally, cause_of, title_of
from fixwright_tools.workspace.search.candidate import Candidate
from fixwright_tools.workspace.search.families import candidates
from fixwright_tools.workspace.search.module import modules_of
from fixwright_tools.workspace.search.oracle import CannotSearch, Fit, Flaw, Oracle
from fixwright_tools.workspace.search.ranking import rank
from fixwright_tools.workspace.search.replay_oracle import ReplayOracle
from fixwright_tools.workspace.search.site import kindred_attributes
from fixwright_tools.workspace.search.splices import edits_between, splices_between
from fixwright_tools.workspace.search.suite import Suite
from fixwright_tools.workspace.search.tidy import Tidied, tidied

FIRST_WAVE, LARGEST_WAVE = 24, 192
SECOND_THOUGHTS = 500
"""How many more edits are run in the hope of bettering one that is only good enough."""
TRYING_SHARE = 0.85
"""The rest of the time is for checking what survived."""


@dataclass(frozen=True)
class Survivor:
    candidate: Candidate
    fit: Fit
    tidy: Tidied

    @property
    def demerit(self) -> tuple[float, ...]:
        size = sum(len(each.text) for each in self.candidate.marked)
        mends = -len(self.fit.mended), -self.fit.varied_mended, self.fit.varied_disturbed
        return (*mends, len(self.tidy.renamed), self.candidate.cost, size)


def search_for_repair(
    bench: Bench, base: Tree, profile: Profile, replay_set: ReplaySet
) -> SearchResult:
    """A fix and its regression test, or no edits and an account of what was tried."""
    started = time.monotonic()
    deadline = started + profile.limits.search_s
    try:
        oracle = ReplayOracle(bench, base, profile, replay_set, deadline)
        result = Search(bench, base, profile, oracle, deadline).run()
    except CannotSearch as reason:
        result = SearchResult(tried=str(reason))

    tried = veil(result.tried, replay_set.stand_ins)
    return result.model_copy(
        update={"tried": tried, "seconds": round(time.monotonic() - started, 2)}
    )


class Search:
    def __init__(
        self, bench: Bench, base: Tree, profile: Profile, oracle: Oracle, deadline: float
    ) -> None:
        self._base, self._profile, self._oracle = base, profile, oracle
        self._deadline = deadline
        self._last_trial = deadline - (1 - TRYING_SHARE) * profile.limits.search_s
        self._suite = Suite(bench, base, profile)
        self._tally = Tally()
        self._editable = _editable(base, profile)

        symptom = oracle.symptom
        reached = {path for each in symptom.spectra for path in each.lines}
        modules = modules_of(base, sorted(self._editable & reached or self._editable)).values()
        kindred = kindred_attributes(modules)
        self._sites = [
            replace(site, literals=symptom.literals, kindred=kindred)
            for site in rank(modules, symptom.spectra)
        ]

    def run(self) -> SearchResult:
        survivors: list[Survivor] = []
        patience = SECOND_THOUGHTS
        for wave in _waves(candidates(self._sites)):
            patience -= len(wave) if survivors else 0
            survivors += self._survivors(wave)
            ready = list(filter(self._convinces, survivors))
            if survivors and patience <= 0 and not ready:
                ready, patience = [min(survivors, key=lambda e: e.demerit)], SECOND_THOUGHTS
            if result := self._first_proved(ready):
                return result
            survivors = [each for each in survivors if each not in ready]
            if self._tally.out_of_time:
                break
        return self._first_proved(survivors) or self._result(None)

    def _survivors(self, wave: Sequence[Candidate]) -> list[Survivor]:
        fits = self._oracle.judge([each.splices for each in wave], self._last_trial)
        self._tally.out_of_time = len(fits) < len(wave)

        survivors = []
        for candidate, fit in zip(wave, fits, strict=False):
            self._tally.kinds[candidate.kind] += 1
            if fit.flaw:
                self._tally.drop(candidate, fit.flaw)
            elif tidy := tidied(self._base, candidate.polished(self._base), self._editable):
                survivors.append(Survivor(candidate, fit, tidy))
            else:
                self._tally.drop(candidate, Flaw.LITTERS)
        return survivors

    def _convinces(self, survivor: Survivor) -> bool:
        fit, failing = survivor.fit, self._oracle.symptom.failing
        general = fit.varied_mended == fit.varied_failing and not fit.varied_disturbed
        return general and len(fit.mended) == len(failing)

    def _first_proved(self, survivors: Sequence[Survivor]) -> SearchResult | None:
        for survivor in sorted(survivors, key=lambda each: each.demerit):
            if time.monotonic() > self._deadline:
                self._tally.out_of_time = True
                break
            proved = self._proved(survivor)
            if not isinstance(proved, Flaw):
                return self._result(survivor, proved)
            self._tally.drop(survivor.candidate, proved)
        return None

    def _proved(self, survivor: Survivor) -> list[Edit] | Flaw:
        """What is checked here is the tree that the returned edits give, not the one first run."""
        edits = edits_between(self._base, survivor.tidy.tree)
        repaired = apply_edits(self._base, edits)
        if out_of_bounds(self._base, repaired, self._profile):
            return Flaw.OUT_OF_SCOPE
        if self._suite.breaks_again(repaired):
            return Flaw.BREAKS_TESTS
        if survivor.tidy.removed or survivor.tidy.renamed:
            again = self._oracle.judge([splices_between(self._base, repaired)], self._deadline)
            if again != [survivor.fit]:
                return Flaw.LITTERS

        test = self._oracle.regression_test(repaired, survivor.fit)
        if test is None:
            return Flaw.UNPROVED
        return self._suite.flaw(repaired, test) or [*edits, test]

    def _result(self, kept: Survivor | None, edits: Sequence[Edit] = ()) -> SearchResult:
        fit, limit_s = kept.fit if kept else None, self._profile.limits.search_s
        tried = self._tally.told(self._sites, self._oracle.symptom, fit, limit_s)
        if kept is None:
            return SearchResult(tried=tried, candidates=self._tally.kinds.total())

        checks = self._oracle.checks_mended(kept.fit)
        return SearchResult(
            edits=list(edits),
            cause=cause_of(kept.candidate, self._base, kept.tidy, checks),
            title=title_of(kept.candidate, checks),
            tried=tried,
            candidates=self._tally.kinds.total(),
        )


def _editable(base: Tree, profile: Profile) -> set[str]:
    runner = runner_for(base, profile)

    def may_change(path: str) -> bool:
        if runner.holds_tests(path) or runner.supports_tests(path):
            return False
        touched = {**base, path: Entry(base[path].data + b"\n", base[path].mode)}
        return not out_of_bounds(base, touched, profile)

    return {path for path in base if path.endswith(".py") and may_change(path)}


def _waves(every: Iterator[Candidate]) -> Iterator[list[Candidate]]:
    """Small at first, since most repairs are among the first few edits."""
    size = FIRST_WAVE
    while wave := list(islice(every, size)):
        yield wave
        size = min(2 * size, LARGEST_WAVE)
