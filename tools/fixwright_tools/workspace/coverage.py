"""Proves that some commit already mends a case, by running the same check before and after it."""

from collections.abc import Sequence

from fixwright.capabilities.workspace import Covered
from fixwright.domain.proofs import Coverage
from fixwright.domain.record import digest_of
from fixwright.domain.suspects import Finding
from fixwright.domain.tree import Patch, tree_id
from fixwright_tools.workspace.desk import Desk
from fixwright_tools.workspace.gate import reproduces
from fixwright_tools.workspace.public import public
from fixwright_tools.workspace.replay import compare


def prove(
    desk: Desk,
    before: str,
    after: str,
    *,
    pull_request: int | None = None,
    findings: Sequence[Finding] = (),
    tests: Patch | None = None,
) -> Covered:
    """By those `tests` if there are any, else by replay. The signed proof is cached by head."""
    test_files = tree_id({path: entry for path, entry in (tests or {}).items() if entry})
    name = digest_of([pull_request, before, after, test_files, [each.plain() for each in findings]])
    proof = desk.call.proofs(Coverage).get(name)
    if proof is None:
        old, new = desk.at(before), desk.at(after)
        seen: dict[str, object]
        if tests is not None:
            run = reproduces(desk.bench, old, new, tests, desk.profile)
            seen = {"fail_to_pass": run.fail_to_pass, "still_failing": run.still_failing}
        else:
            # Whether it mends the suspects is the question; what else it changes is its author's.
            asked = desk.replay_set.model_copy(update={"findings": list(findings), "healthy": []})
            with desk.replaying():
                report = compare(desk.bench, old, new, desk.profile, asked)
            seen = {"suspects": public(report, asked.stand_ins).suspects}
        subject = {"case": desk.call.case.id, "base": before, "head": after, "tree": tree_id(new)}
        proof = desk.call.attest(
            name, Coverage.model_validate({**subject, "pull_request": pull_request, **seen})
        )

    return Covered(
        covers=proof.covers,
        suspects=[each for each in proof.suspects if each.before or each.after],
        fail_to_pass=proof.fail_to_pass,
        still_failing=proof.still_failing,
    )
