"""The search itself: run edits in waves, cheapest first, until one convinces or time runs out."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice, takewhile

from fixwright.domain.edits import Edit, apply_edits
from fixwright.domain.errors import Refusal
from fixwright.domain.profile import Profile
from fixwright.domain.search import SearchResult
from fixwright.domain.tree import Tree
from fixwright_tools.workspace.gate.scope import out_of_bounds
from fixwright_tools.workspace.search.account import Tally, cause_of, title_of
from fixwright_tools.workspace.search.candidate import Candidate
from fixwright_tools.workspace.search.editable import Editable
from fixwright_tools.workspace.search.families import candidates
from fixwright_tools.workspace.search.module import modules_of
from fixwright_tools.workspace.search.oracle import Fit, Flaw, Oracle
from fixwright_tools.workspace.search.ranking import rank
from fixwright_tools.workspace.search.site import kindred_attributes
from fixwright_tools.workspace.search.splices import Splice, edits_between, splices_between
from fixwright_tools.workspace.search.tidy import Tidied, tidied

TRYING_SHARE = 0.85
"""The rest of the time is for checking what survived."""
CLOSE_COST = 1
"""A survivor waits for the edits that have yet to run and are cheaper than it by more."""


@dataclass(frozen=True)
class Survivor:
    candidate: Candidate
    fit: Fit

    @property
    def demerit(self) -> tuple[float, ...]:
        mends = -len(self.fit.mended), -self.fit.varied_mended, self.fit.varied_disturbed
        return (*mends, self.candidate.cost, self.candidate.size)


class Search:
    def __init__(self, base: Tree, profile: Profile, oracle: Oracle, deadline: float) -> None:
        self._base, self._profile, self._oracle = base, profile, oracle
        self._deadline = deadline
        self._last_trial = deadline - (1 - TRYING_SHARE) * profile.limits.search_s
        self._tally, self._fit = Tally(), cache(self._judged_alone)
        self._editable = Editable(base, profile)

        symptom = oracle.symptom
        reached = {path for each in symptom.spectra if each.failing for path in each.files}
        paths = [path for path in sorted(reached or base) if path in self._editable]
        modules = modules_of(base, paths)
        self._tally.unread = [path for path in paths if path not in modules and base[path].data]
        kindred = kindred_attributes(modules.values())
        self._sites = [
            replace(site, literals=symptom.literals, kindred=kindred, sorts=symptom.sorts)
            for site in rank(modules.values(), symptom.spectra)
        ]
        self._waiting: list[Candidate] = []
        self._survivors: list[Survivor] = []

    def run(self) -> SearchResult:
        pace = self._oracle.pace
        fresh = takewhile(lambda _: not self._is_late(), candidates(self._sites))
        size, patience = pace.first_wave, pace.second_thoughts
        while wave := [*self._waiting, *islice(fresh, size)]:
            had_survivors = bool(self._survivors)
            judged = self._judge(wave)
            patience -= judged if had_survivors else 0
            size = max(0, min(3 * judged, pace.largest_wave) - len(self._waiting) // 2)

            ready = list(filter(self._convinces, self._survivors))
            if self._survivors and patience <= 0 and not ready:
                ready, patience = self._survivors, pace.second_thoughts
            if result := self._first_proved(ready):
                return result
            if self._is_late():
                break
        self._tally.out_of_time |= self._is_late()
        return self._first_proved(self._survivors) or self._result()

    def _is_late(self) -> bool:
        return time.monotonic() > self._last_trial

    def _judge(self, wave: Sequence[Candidate]) -> int:
        """How many of them ran. The others wait for the next wave."""
        fits = self._oracle.judge([each.splices for each in wave], self._last_trial)
        self._waiting = []
        for candidate, fit in zip(wave, fits, strict=True):
            if fit is None:
                self._waiting.append(candidate)
                continue
            self._tally.kinds[candidate.kind] += 1
            if fit.flaw:
                self._tally.drop(candidate, fit.flaw)
            else:
                self._survivors.append(Survivor(candidate, fit))
        return len(wave) - len(self._waiting)

    def _convinces(self, survivor: Survivor) -> bool:
        fit, failing = survivor.fit, self._oracle.symptom.failing
        general = fit.varied_mended == fit.varied_failing and not fit.varied_disturbed
        is_next = all(survivor.candidate.cost <= e.cost + CLOSE_COST for e in self._waiting[:1])
        return general and len(fit.mended) == len(failing) and is_next

    def _first_proved(self, survivors: Sequence[Survivor]) -> SearchResult | None:
        """The best that holds up. One that has to rename a parameter goes after its equals."""
        queue: list[tuple[Survivor, Tidied | None]]
        queue = [(each, None) for each in sorted(survivors, key=lambda each: each.demerit)]
        while queue:
            if time.monotonic() > self._deadline:
                self._tally.out_of_time = True
                break
            survivor, put_off = queue.pop(0)
            candidate = survivor.candidate
            tidy = put_off or tidied(self._base, candidate.polished(self._base), self._editable)
            if tidy and tidy.renamed and not put_off:
                queue.insert(sum(e.fit == survivor.fit for e, _ in queue), (survivor, tidy))
                continue

            proved = self._proved(survivor, tidy) if tidy else Flaw.LITTERS
            if tidy and not isinstance(proved, Flaw):
                return self._repair(survivor, tidy, proved)
            assert isinstance(proved, Flaw)
            self._tally.drop(candidate, proved)
            self._survivors.remove(survivor)
        return None

    def _proved(self, survivor: Survivor, tidy: Tidied) -> list[Edit] | Flaw:
        """What is checked here is the tree that the returned edits give, not the one first run."""
        fit, edits = survivor.fit, edits_between(self._base, tidy.tree)
        try:
            repaired = apply_edits(self._base, edits)
        except Refusal:  # the text that an edit searches for has one kind of line end
            return Flaw.UNWRITABLE
        if out_of_bounds(self._base, repaired, self._profile):
            return Flaw.OUT_OF_SCOPE
        if any(self._fit(each) == fit for each in survivor.candidate.blunted):
            return Flaw.DISABLES
        if tidy.removed or tidy.renamed:
            again = self._fit(tuple(splices_between(self._base, repaired)))
            if again is None or (again.flaw, again.mended) != (None, fit.mended):
                return Flaw.LITTERS

        proof = self._oracle.proof(repaired, fit)
        return proof if isinstance(proof, Flaw) else [*edits, *proof]

    def _judged_alone(self, splices: tuple[Splice, ...]) -> Fit | None:
        def judged() -> Fit | None:
            return self._oracle.judge([splices], self._deadline)[0]

        return judged() or judged()  # an edit may have to wait one turn

    def _repair(self, kept: Survivor, tidy: Tidied, edits: list[Edit]) -> SearchResult:
        verdict = self._oracle.verdict(kept.fit)
        told = {
            "edits": edits,
            "cause": cause_of(kept.candidate, self._base, tidy, verdict.harm),
            "title": title_of(kept.candidate, verdict.aims),
        }
        return self._result(verdict.evidence).model_copy(update=told)

    def _result(self, evidence: str = "") -> SearchResult:
        limit_s = self._profile.limits.search_s
        tried = self._tally.told(self._sites, self._oracle.symptom, evidence, limit_s)
        return SearchResult(tried=tried, candidates=self._tally.kinds.total())
