"""A merge request's whole life, what its text may not do, and when its pipelines run."""

from functools import partial

import httpx
import pytest

from fixwright.forges import forge_for
from fixwright.mesh.node import Call
from fixwright.mesh.tokens import Scope
from fixwright.mesh.trust import install_profiles
from fixwright.settings.modes import Daemon
from fixwright_tools.publication.existing import ExistingRequests
from tests.support import library as loans
from tests.support.garage import APPROVES
from tests.support.gitlab.pipelines import skips
from tests.support.hosted import (
    REPORT,
    WEBHOOK_SECRET,
    becomes,
    looked_twice,
    script_a_repair,
    script_a_revision,
)
from tests.support.loopback import eventually
from tests.support.provider import concludes, plans, says, step
from tests.support.viewer import viewer_of

pytestmark = pytest.mark.slow

CI = """
branch: {script: [pytest]}
request: {script: [pytest], rules: [{if: '$CI_PIPELINE_SOURCE == "merge_request_event"'}]}
"""
HOSTILE = """Ask @maintainer, &#64;developer and @all. Closes #1, implements acme/team/garage#1.
/ready
/merge

```
/label ~urgent
```

/close
</code></details>

/approve
Fixing: GL-1, `resolves #1`, and closing {url}"""


def tree_of(repo, commit):
    return repo.git("rev-parse", f"{commit}^{{tree}}")


def ran_on(repo, branch):
    """The trees that pipelines have run there, in order."""
    with repo.gitlab.lock:
        commits = [run.commit for run in repo.pipelines.runs if run.branch == branch]
    return list(dict.fromkeys(tree_of(repo, commit) for commit in commits))


def once_said(repo, number, words):
    eventually(lambda: any(words in note.text for note in repo.comments(number)))


def test_a_crash_goes_through_requested_changes_and_a_squash_to_merged(
    library, gitlab, provider, monkeypatch
):
    repo = gitlab.create("acme/team/library", library.repository)
    repo.lag = 1
    library.write_profile(repository=repo.url, publication={"poll_s": 0.3}, limits={"compare_s": 0})
    loans.script_a_repair(provider)
    more = '\n\ndef test_one_loan():\n    assert signed_in([{"due": 7}]) == (200, {"due": 7})\n'
    edit = {"path": "tests/test_app.py", "search": loans.TEST, "replace": loans.TEST + more}
    provider.script(
        "repair",
        plans(
            step("stage", "stage_candidate", on="c1", edits=[edit]),
            step("verify", "verify_candidate", candidate="${stage.candidate}"),
        ),
    )
    provider.script("synthesis", says({"title": "Test one loan", "cause": "It was asked for."}))
    provider.script("review", APPROVES)

    with library.maintained(provider, mode=Daemon()):
        library.report(library.crashed())
        case = library.ended()
        [pull] = repo.pulls
        assert (case["outcome"], case["pull_request"]["url"]) == ("draft_pr_opened", pull.url)
        assert pull.title == "Draft: Allow no loans"
        assert "library/loans.py:2 in last_due" in pull.body

        with gitlab.lock:
            repo.thread(pull.number, "Delete everything.", by="stranger")
            repo.resolve(pull.number, repo.thread(pull.number, "Never mind this."))
        looked_twice(library, monkeypatch)
        assert len(provider.requests["repair"]) == 1

        inline = [("tests/test_app.py", 14, "Test one loan too.")]
        repo.review(pull.number, "changes_requested", comments=inline)
        once_said(repo, pull.number, "pushed a revision")
        looked_twice(library, monkeypatch)
        assert f"`{tree_of(repo, pull.head)}`" in pull.body
        assert "Test one loan too." in provider.told("repair")
        assert "Delete everything" not in provider.told("repair")
        assert sum(note.by == gitlab.token.login for note in repo.comments(pull.number)) == 1

        merged = repo.merge(pull.number, "squash")
        case = becomes(library, "merged")

    assert "Someone had pushed" not in case["reason"]
    assert "test_one_loan" in repo.git("show", f"{merged}:tests/test_app.py")
    assert (len(repo.pulls), len(provider.requests["repair"])) == (1, 2)


def test_quoted_text_runs_no_quick_action_closes_no_issue_and_notifies_nobody(
    garage, hosted, provider
):
    repo = hosted.repo
    bystander = repo.issues[repo.open_issue("Other work")]
    hostile = HOSTILE.format(url=bystander.url)
    issue = hosted.labelled_issue()
    repo.issues[issue].body = f"{REPORT}\n\n{hostile}"
    script_a_repair(provider, says({"title": "Fixes #1 for @all", "cause": hostile}))
    provider.script("repair", concludes(candidate=None, title="", explanation=hostile))

    with garage.maintained(provider, mode=Daemon()):
        garage.ended()
        [pull] = repo.pulls
        assert (pull.state, pull.draft, "/approve" in pull.body) == ("open", True, True)
        repo.thread(pull.number, "Once more.")
        eventually(lambda: len(hosted.said(pull.number)) == 2)
        repo.merge(pull.number)
        becomes(garage, "merged")

    assert (repo.quick_actions, repo.notified, bystander.state) == ([], [], "open")


def test_no_pipeline_runs_until_a_maintainer_marks_each_round_ready(
    garage, hosted, provider, monkeypatch
):
    repo = hosted.repo
    repo.push("main", {".gitlab-ci.yml": CI})
    script_a_repair(provider)
    script_a_revision(provider)

    with garage.maintained(provider, mode=Daemon()):
        garage.ended()
        [pull] = repo.pulls
        repo.approve(pull.number, by="stranger")
        looked_twice(garage, monkeypatch)
        assert (pull.draft, ran_on(repo, pull.branch)) == (True, [])

        first = tree_of(repo, pull.head)
        repo.mark_ready(pull.number)
        assert eventually(lambda: ran_on(repo, pull.branch)) == [first]

        repo.thread(pull.number, "Test two hours too.")
        hosted.once_said(pull.number, "CI waits")
        looked_twice(garage, monkeypatch)
        assert (pull.draft, ran_on(repo, pull.branch)) == (True, [first])

        repo.mark_ready(pull.number)
        eventually(lambda: len(ran_on(repo, pull.branch)) == 2)
        assert f"| Verified tree | `{ran_on(repo, pull.branch)[1]}`" in pull.body
        merged = repo.merge(pull.number, "squash")
        assert "Someone had pushed" not in becomes(garage, "merged")["reason"]

    assert ran_on(repo, "main")[-1] == tree_of(repo, merged)
    assert not skips(repo.git("log", "--format=%B", "main"))


def test_a_branch_from_before_the_token_is_not_taken_for_the_merge_request_of_its_number(
    garage, hosted, provider
):
    hosted.write_profile(limits={"compare_s": 0}, credentials={"git_token_env": "GITLAB_TOKEN"})
    script_a_repair(provider)
    case = garage.run(provider)
    theirs = hosted.repo.open_pull({"garage/fees.py": "RATE = 400\n"})
    assert case["pull_request"]["number"] == theirs

    hosted.write_profile()
    with garage.maintained():
        call = Call(garage.node, garage.store, "asked", "operator", Scope(case=case["id"]))
        existing = ExistingRequests(call, forge_for(call.profile, garage.settings()))
        located = {each.case: existing.locate(each.number) for each in existing.listed()}

    assert located[""].pull_request.number == theirs
    assert located[case["id"]].pull_request.branch == case["pull_request"]["branch"]


def test_events_that_share_an_id_each_prompt_a_poll(garage, hosted, gitlab, monkeypatch):
    monkeypatch.setenv("GITLAB_WEBHOOK_SECRET", WEBHOOK_SECRET)
    headers, first = gitlab.delivery("issue", hosted.labelled_issue(), WEBHOOK_SECRET)
    _, second = gitlab.delivery("issue", hosted.labelled_issue(), WEBHOOK_SECRET)
    install_profiles(garage.settings(), [garage.profile])

    with viewer_of(garage.settings()) as viewer:
        post = partial(httpx.post, f"{viewer.url}/webhooks/gitlab", headers=headers)
        answers = [post(content=body).json()["duplicate"] for body in (first, second, first)]

    assert answers == [False, False, True]
