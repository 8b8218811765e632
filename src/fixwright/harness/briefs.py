"""The parts of a brief that several agents are given."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fixwright.capabilities.contract import Ask
from fixwright.capabilities.evidence import GetSuspects, Suspect, Suspects
from fixwright.capabilities.source import (
    ContractText,
    DescribeOperations,
    LocateCrash,
    ReadContract,
)
from fixwright.domain.fields import leaves
from fixwright.domain.instants import instant
from fixwright.domain.observation import UNKNOWN, Observation
from fixwright.domain.record import compact
from fixwright.harness.templates import render
from fixwright.mesh.node import Call

_PROMPTS = "fixwright.harness"


@dataclass
class Evidence:
    """What a case is about. Nothing here comes from a repair."""

    call: Call

    @cached_property
    def suspects(self) -> Suspects:
        return self.call.ask(GetSuspects())

    @property
    def sample(self) -> list[Suspect]:
        return self.suspects.sample

    @property
    def transcript(self) -> str:
        return self.suspects.transcript

    @property
    def observations(self) -> str:
        return render(_PROMPTS, "observations", transcript=self.transcript, suspects=self.wrong)

    @property
    def wrong(self) -> list[Suspect]:
        return [each for each in self.sample if each.breaches]

    @property
    def report(self) -> str:
        bug_report = self.call.records.bug_report.get()
        return bug_report.report if bug_report else ""

    @property
    def problem(self) -> str:
        """A sample's case is named for the request that was picked, which may well be right."""
        if self.call.case.policy.is_unjudged and self.wrong:
            return f"{self.wrong[0].operation}: {self.wrong[0].breaches[0]}"
        return self.report or self.call.case.subject

    @property
    def words(self) -> str:
        """To find the code and the clauses that bear on the case."""
        said = [self.report or self.call.case.subject]
        if self.transcript and self.wrong:
            fields = (each.field or "" for seen in self.wrong for each in seen.breaches)
            said = [seen.operation for seen in self.wrong]
            return "\n".join(dict.fromkeys([*said, *(each.rpartition(".")[2] for each in fields)]))
        for seen in self.sample:
            said += [seen.operation, *(f"{b.rule} {b.field or b.condition}" for b in seen.breaches)]
            said += [name for name, _ in leaves(seen.request if seen.breaches else seen.result, "")]
        return "\n".join(dict.fromkeys(said))

    @cached_property
    def _contract(self) -> ContractText:
        return self.call.ask(ReadContract(about=self.words))

    @property
    def contract(self) -> str:
        is_expected = not (self.call.records.bug_report.get() or self.call.case.policy.is_crash)
        told = {"is_expected": is_expected, "openapi": self._openapi() if is_expected else ""}
        headings = 40 if self.wrong or not self.transcript else 5
        return render(_PROMPTS, "contract", contract=self._contract, headings=headings, **told)

    def _openapi(self) -> str:
        if not self.call.profile.contract.openapi:
            return ""
        about = {"at": instant(0), "revision": UNKNOWN}
        asked = [
            Observation(**each.model_dump(exclude={"breaches"}), **about)
            for each in (*self.wrong, *self.sample)
        ]
        ask = DescribeOperations(observations=asked, with_schema=bool(self.wrong))
        return self.call.ask(ask).text

    @property
    def needless(self) -> list[type[Ask[Any]]]:
        """The capabilities that would add nothing to this."""
        return [] if self._contract.omitted else [ReadContract]

    def crash(self, *, with_source: bool) -> str:
        """Empty if the case is not a crash."""
        call = self.call
        if not call.case.policy.is_crash:
            return ""
        crash = call.ask(LocateCrash()).crash
        # The request that goes with the frames comes first.
        requests = sorted(
            self.sample, key=lambda each: bool(crash and each.id != crash.observation)
        )
        distinct = {compact([each.operation, each.request]): each for each in reversed(requests)}
        requests = [each for each in requests if each in distinct.values()]
        return render(
            _PROMPTS,
            "crash",
            case=call.case,
            crash=crash,
            impact=call.store.crashes.of_case(call.case),
            requests=requests[: 3 if with_source else 1],
            with_source=with_source,
        )
