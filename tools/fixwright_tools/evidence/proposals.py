"""Tries a rule or a check that a model proposes, on the real values of the case's traffic."""

from collections.abc import Sequence

from fixwright.capabilities.evidence import ProposedCheck
from fixwright.checks.exchange import pattern_of
from fixwright.checks.trial import try_checks
from fixwright.domain.errors import Refusal
from fixwright.domain.observation import Observation
from fixwright.domain.profile import Profile
from fixwright.domain.profile.file import dump_addition, load_addition
from fixwright.domain.rules import RuleBook
from fixwright.domain.text import counted
from fixwright_tools.evidence.sample import CaseSample

NEARBY = 2_000

_WHY = (
    " A check compares nothing across a write that names the item, nor within `stale_s` of one."
    " With `per_caller` only the caller's own writes count, and for `same` any of those."
)


def tried(sample: CaseSample, text: str) -> ProposedCheck:
    """Refuses one that misses what the model found."""
    addition, sent = load_addition(text), sample.replay_set
    found = [sent.observation(each.observation) for each in sent.findings]
    traffic = sample.traffic(NEARBY)
    covers, wrong = _run(addition, traffic, sample)

    routes, failing = set(map(_route, found)), set(map(_route, wrong))
    # A check may need other requests than the sample's to show the defect. A rule needs none.
    rules = RuleBook(addition.rules)
    is_caught = routes & failing if addition.checks else any(rules.judge(o).breaches for o in found)
    if not is_caught:
        applied = f"It applied {counted(covers, 'time')} in {counted(len(traffic), 'request')}"
        raise Refusal(
            "bad_check", f"{applied}, and missed the defect.{_WHY if addition.checks else ''}"
        )
    if addition.rules and failing - routes:
        raise Refusal("bad_check", "It also fails other operations. Name the operation in `when`.")
    return ProposedCheck(
        text=dump_addition(addition), requests=len(traffic), covers=covers, flags=len(wrong)
    )


def _route(seen: Observation) -> str:
    return pattern_of(seen.operation) or seen.operation


def _run(
    addition: Profile, traffic: Sequence[Observation], sample: CaseSample
) -> tuple[int, list[Observation]]:
    """How often it applies, and the observations that fail it."""
    if addition.checks:
        [trial] = try_checks(addition.checks, traffic)
        failed = {each.observation for each in trial.failures}
        return trial.compared, [each for each in traffic if each.id in failed]

    rules = RuleBook(addition.rules)
    judged = [(each, rules.judge(each)) for each in traffic]
    for seen, judgement in judged:
        for error in judgement.errors.values():
            why = sample.masker_of([seen]).message(error)
            raise Refusal("bad_check", f"It cannot be evaluated on every request: {why}")
    return sum(each.covered for _, each in judged), [seen for seen, each in judged if each.breaches]
