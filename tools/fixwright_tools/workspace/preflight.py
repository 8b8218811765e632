"""Checks that the project can be run here: the sandbox, its dependencies, suite and driver."""

from contextlib import suppress
from functools import cache, partial

from fixwright.capabilities.evidence import ReadFeed
from fixwright.capabilities.preflight import Check, CheckWarning, check
from fixwright.capabilities.source import ResolveRevisions
from fixwright.domain.errors import Refusal
from fixwright.domain.observation import Observation
from fixwright.domain.privacy import (
    PROCESS_SECRET,
    FieldPolicy,
    is_source,
    profile_texts,
    vocabulary_of,
)
from fixwright.domain.profile.tests import ExtraCheck
from fixwright.domain.rules import RuleBook
from fixwright.domain.suspects import ReplaySet
from fixwright.domain.text import counted
from fixwright.gate.notes import listed
from fixwright.gate.preflight import extra_check, job_limit, sandbox_check, suite_result
from fixwright.gate.replay import Replayer, ReplayFailed
from fixwright.incidents.pandas_environment import PandasEnvironment
from fixwright.languages.registry import run_suite
from fixwright_tools.workspace.case_workspace import CaseWorkspace
from fixwright_tools.workspace.replaying import served_by, with_earlier

REPLAYED = 200
REVISIONS = 5
_TRY_PANDAS = "import json, pandas; print(json.dumps({'version': pandas.__version__}))"


def checks(workspace: CaseWorkspace) -> list[Check]:
    profile = workspace.profile
    sandbox = sandbox_check(workspace.call.node.settings.sandbox, profile.tests.image)
    if sandbox.status == "failed":
        return [sandbox]

    run = cache(lambda: run_suite(workspace.environment, workspace.base, profile))
    suite = check("tests", lambda: suite_result(run(), workspace.base, profile))
    found = [sandbox, suite]
    if suite.status != "failed" and run().results:
        found.append(check("job limit", lambda: job_limit(run(), profile.limits.job_s)))
    for extra in profile.tests.checks:
        found.append(check(f"check {extra.name}", partial(_extra, workspace, extra)))
    found.append(check("replay", lambda: _driver(workspace)))
    if profile.incidents:
        found.append(check("analysis", lambda: _pandas(workspace)))
    return found


def _extra(workspace: CaseWorkspace, extra: ExtraCheck) -> str:
    return extra_check(workspace.environment, workspace.base, extra)


def _driver(workspace: CaseWorkspace) -> str:
    if workspace.profile.replay is None:
        if not workspace.profile.rules:
            return "none is needed: with no rules, every repair is proved by a test"
        raise CheckWarning(
            "No `replay.app` or `command`: duplicates and offline repairs cannot be proved."
        )
    if not (seen := _recent(workspace)):
        raise CheckWarning("Not tried: there are no observations to send.")

    sent = _replay_set(workspace, seen)
    serving = []
    for revision in sorted({each.revision for each in seen}):
        commit = workspace.call.ask(ResolveRevisions(reported=revision)).serving
        serving += served_by(workspace, commit)
    replayer = Replayer(workspace.environment, workspace.profile, sent, serving)
    try:
        found = replayer.disagreements(workspace.base)
    except ReplayFailed as failure:
        raise Refusal(failure.code, failure.shown(sent.masker)) from None
    if found := {sent.masker.id(name): how for name, how in found.items()}:
        message = (
            f"{len(found):,} of {counted(len(seen), 'observation')} did not replay as recorded: "
            f"{listed(list(found), found.__getitem__)}. Give the driver the sign-in, data and "
            "settings that it lacks, or take `replay` out: cases are then proved by tests."
        )
        unknown = "" if serving else " Their revision names no commit, so the base was tried."
        raise Refusal("replay_disagrees", message + unknown)
    return f"{counted(len(seen), 'observation')} replayed as they were recorded"


def _recent(workspace: CaseWorkspace) -> list[Observation]:
    """Those that hold a request, from the last few revisions."""
    seen = workspace.call.store.observations.newest(workspace.profile.service, REPLAYED)
    if workspace.profile.evidence.feed:
        with suppress(Refusal):  # the feed's own check says why
            seen = workspace.call.ask(ReadFeed(limit=REPLAYED)).observations or seen
    revisions = list(dict.fromkeys(each.revision for each in reversed(seen)))[:REVISIONS]
    return [each for each in seen if each.request and each.revision in revisions]


def _replay_set(workspace: CaseWorkspace, seen: list[Observation]) -> ReplaySet:
    rules = RuleBook(workspace.profile.rules)
    healthy = [each.id for each in seen if rules.judge(each).standing == "healthy"]
    source = {path: entry.text or "" for path, entry in workspace.base.items() if is_source(path)}
    return ReplaySet(
        observations=with_earlier(workspace, seen),
        suspects=[each.id for each in seen if each.id not in healthy],
        healthy=healthy,
        policy=FieldPolicy.of(workspace.profile),
        vocabulary=vocabulary_of(source, profile_texts(workspace.profile)),
        secret=PROCESS_SECRET.hex(),
    )


def _pandas(workspace: CaseWorkspace) -> str:
    found = PandasEnvironment(workspace.call.node.settings).script("", _TRY_PANDAS)
    return f"pandas {found['version']} is ready in the sandbox"
