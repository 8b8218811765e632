"""The review agent. It sees the diff, contract and receipt, but not the repairer's reasoning."""

from typing import Any

from pydantic import Field

from fixwright.capabilities.contract import Ask
from fixwright.capabilities.workspace import GetReviewBundle, ReadArtifact, RunExperiment, Tried
from fixwright.domain.errors import Refusal
from fixwright.domain.profile import Changes
from fixwright.domain.proofs import SECOND_OPINION, Answer, Receipt, ReviewVerdict, SecondOpinion
from fixwright.domain.record import Record
from fixwright.harness.agent import Agent, History
from fixwright.harness.briefs import Evidence
from fixwright.harness.templates import render
from fixwright.mesh.node import Call

PROMPTS = "fixwright_agents.review"
LINES_AROUND = 10


class Opinion(Record):
    verdict: ReviewVerdict
    summary: str = Field(min_length=1, description="two or three sentences: why, or what to change")
    answers: list[Answer] = Field([], description="one for each caution's code")
    also_changes: str = Field("", description="one line: what else it alters for callers")
    still_wrong: str = Field("", description="one line: inputs or symptoms that stay wrong")


def reviewer(call: Call, receipt: Receipt, second: SecondOpinion | None) -> Agent[Opinion]:
    evidence = Evidence(call)

    has_logs = any(run.failed for run in receipt.report.runs if run.name == "green")

    def unlisted(history: History) -> list[type[Ask[Any]]]:
        return [
            *evidence.needless,
            *([] if has_logs or history.latest(RunExperiment) else [ReadArtifact]),
        ]

    def brief() -> str:
        bundle = call.ask(GetReviewBundle(candidate=receipt.candidate, context=LINES_AROUND))
        if bundle.tree != receipt.tree:
            raise Refusal("wrong_tree", "The candidate's files are not the tree that was verified.")
        return render(
            PROMPTS,
            "brief",
            receipt=receipt,
            report=receipt.report,
            diff=bundle.diff,
            evidence=evidence,
            second=second,
            blind_tests=call.records.blind_tests.get(),
            complaint=call.records.bug_report.get(),
            revising=call.records.rounds.latest(),
            changes=call.profile.changes,
        )

    return Agent(
        instructions=render(PROMPTS, "instructions"),
        result=Opinion,
        brief=brief,
        policy=lambda history: _by_scope(receipt, call.profile.changes),
        unlisted=unlisted,
        is_ordered=False,
        objection=lambda opinion: _objection(call, receipt, second, opinion),
    )


def _objection(
    call: Call, receipt: Receipt, second: SecondOpinion | None, opinion: Opinion
) -> str | None:
    """A policy or a recording cannot be asked again. The pull request says what is unanswered."""
    if opinion.verdict != "approve" or call.case.planner != "model":
        return None
    cautions = {each.code for each in receipt.report.cautions}
    if second and second.disagreements:
        cautions.add(SECOND_OPINION)
    answered = {each.caution for each in opinion.answers if each.answer.strip()}
    if unanswered := sorted(cautions - answered):
        return f"An approval must answer each caution. Unanswered: {', '.join(unanswered)}."

    probe = Tried(by=call.node.name, candidate=receipt.candidate)
    if "special_case" in cautions and probe not in call.records.experiments.all().values():
        return (
            "The fix may fit only its test. Before you approve it, try other inputs with "
            f"run_experiment on candidate {receipt.candidate}."
        )
    return None


def _by_scope(receipt: Receipt, changes: Changes) -> Opinion:
    for path in [*receipt.report.source_files, *receipt.report.test_files]:
        if changes.protects(path) or not changes.allows(path):
            return Opinion(verdict="reject", summary=f"{path} is outside the profile's scope.")
    summary = "The receipt is genuine and says verified, and every changed file is in scope."
    return Opinion(verdict="approve", summary=summary)
