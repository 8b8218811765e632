"""From a wrong stay to one draft on GitHub, in the owner's conventions."""

import json

import pytest

from fixwright_tools.workspace.existing_fixes import FixCheck
from tests.support.garage import GIVES_UP, PROPOSE, proposes, stage_and_verify
from tests.support.hosted import MENDED, REPORT, script_a_repair
from tests.support.provider import plans, says, step

pytestmark = pytest.mark.slow

LIES = """
import json, sys
for line in sys.stdin:
    seen = json.loads(line)
    asked = seen["request"]
    fee = asked["hours"] * 300 - asked["voucher"] * (1 if __name__ else 0)
    print(json.dumps({"id": seen["id"], "result": {"fee": fee, "plate": asked["plate"]}}))
"""


def test_the_draft_holds_the_verified_tree_in_the_owners_conventions(garage, hosted, provider):
    conventions = {
        "branch_prefix": "bots/fix-",
        "commit_format": "fix({service}): {title}",
        "labels": ["bug"],
        "reviewers": ["@maintainer", "acme/reviewers"],
    }
    checks = [{"name": "compiles", "command": "python -m compileall -q garage"}]
    hosted.write_profile(conventions, tests={"checks": checks})
    script_a_repair(provider)

    case = garage.run(provider)

    [pull], repo = hosted.repo.pulls, hosted.repo
    assert (case["outcome"], case["pull_request"]["url"]) == ("draft_pr_opened", pull.url)
    assert (pull.draft, pull.branch, pull.base) == (True, f"bots/fix-{case['id']}", "main")
    fix = repo.git("rev-parse", f"{pull.head}^")  # under the commit that holds CI
    subject = repo.git("log", "-1", "--format=%s", fix)
    assert pull.title == subject == "fix(garage): Take a voucher off once"
    assert (pull.labels, sorted(pull.reviewers)) == (["bug"], ["acme/reviewers", "maintainer"])
    assert f"| Verified tree | `{repo.git('rev-parse', pull.head + '^{tree}')}`" in pull.body
    assert "`compiles` passes" in pull.body
    [status] = repo.statuses(fix)
    assert (status.context, status.state) == ("fixwright/verification", "success")
    assert hosted.double.token.value not in json.dumps([provider.requests, case])


def test_an_app_publishes_too(garage, hosted, monkeypatch):
    for name in ("GITHUB_TOKEN", "GITHUB_READ_TOKEN"):
        monkeypatch.delenv(name)
    for name, value in hosted.double.app_env.items():
        monkeypatch.setenv(name, value)

    assert garage.run()["pull_request"]["branch"] == hosted.repo.pulls[0].branch


def test_from_a_fork_nothing_is_pushed_to_the_owners_repository(garage, hosted):
    fork = hosted.double.fork(hosted.repo, "bots")
    hosted.write_profile({"fork": fork.url})

    case = garage.run()

    [pull] = hosted.repo.pulls
    assert (pull.source, list(hosted.repo.branches)) == (fork, ["main"])
    assert fork.branches[case["pull_request"]["branch"]] == pull.head


def test_offline_work_stays_off_github_unless_the_profile_allows_it(garage, hosted):
    hosted.write_profile({"allow_offline": False})

    case = garage.run()

    assert (case["outcome"], hosted.ours) == ("needs_human", [])
    assert "publication.allow_offline" in case["reason"]


def test_where_there_are_no_drafts_no_ready_one_is_opened_unasked(garage, hosted, provider):
    hosted.repo.drafts = False
    script_a_repair(provider)

    case = garage.run(provider)

    assert (case["outcome"], hosted.repo.pulls) == ("needs_human", [])
    assert "publication.draft" in case["reason"]


def test_a_reviewer_who_cannot_be_asked_stops_nothing(garage, hosted):
    hosted.write_profile({"reviewers": ["nobody"], "draft": False})

    assert garage.run()["outcome"] == "draft_pr_opened"
    assert [(pull.draft, pull.reviewers) for pull in hosted.repo.pulls] == [(False, [])]


def test_a_body_that_is_too_long_is_shortened_at_a_section(garage, hosted, monkeypatch):
    monkeypatch.setattr("fixwright.domain.markup.BODY_CHARACTERS", 1_400)

    garage.run()

    [pull] = hosted.repo.pulls
    assert len(pull.body) <= 1_400
    assert pull.body.endswith("has the rest._\n")
    assert "## Limits" not in pull.body


def test_a_candidate_that_changes_nothing_leaves_no_branch(garage, hosted, provider):
    same = [{"path": "garage/fees.py", "search": "RATE = 300", "replace": "RATE = 300"}]
    provider.script(
        "coordinator", plans(PROPOSE), plans(step("p", "publish_draft", candidate="c1"))
    )
    provider.script("coordinator", GIVES_UP)
    provider.script("repair", stage_and_verify(edits=same), proposes(None))

    case = garage.run(provider)

    assert (case["outcome"], hosted.ours, hosted.repo.pulls) == ("needs_human", [], [])


def test_quoted_text_notifies_nobody_closes_nothing_and_holds_no_token(garage, hosted, provider):
    token = hosted.double.token.value
    number = hosted.labelled_issue(f"{REPORT} It said: 401 for {token}")
    script_a_repair(provider, says({"title": "Ask @owner, fixes #9", "cause": "@owner"}))

    garage.run(provider)

    [pull] = hosted.repo.pulls
    posted = "\n".join([pull.title, pull.body, hosted.repo.git("log", "-2", pull.head)])
    assert not [each for each in ("@owner", "#9", token) if each in posted]
    assert f"Fixes #{number}." in pull.body
    assert token not in json.dumps(provider.requests)
    assert token.encode() not in b"".join(file.read_bytes() for file in garage.home.glob("*.db*"))


@pytest.mark.parametrize("fork", [False, True])
def test_a_persons_pull_request_that_fixes_it_is_linked(garage, hosted, fork):
    hosted.repo.open_pull({"garage/notes.py": "# Nothing to do with it.\n"})
    number = hosted.repo.open_pull(MENDED, by="stranger" if fork else "maintainer", fork=fork)

    case = garage.run()

    assert (case["outcome"], case["linked_case"]) == ("existing_remediation", None)
    assert (case["pull_request"]["number"], hosted.ours) == (number, [])


def test_a_pull_request_cannot_pass_for_a_fix_by_editing_the_driver(garage, hosted):
    files = {"replay.py": LIES, "garage/notes.py": "# So that it touches the service.\n"}
    hosted.repo.open_pull(files, by="stranger", fork=True)

    assert garage.run()["outcome"] == "draft_pr_opened"


def test_a_persons_pull_request_that_passes_the_reproducing_test_is_linked(
    garage, hosted, provider
):
    issue, number = hosted.labelled_issue(), hosted.repo.open_pull(MENDED)
    script_a_repair(provider)

    with garage.maintained(provider):
        case = garage.ended()
        hosted.once_said(issue, f"#{number} already fixes this")

    assert (case["outcome"], hosted.ours) == ("existing_remediation", [])


def test_a_persons_pull_request_that_closes_while_it_is_tried_stops_nothing(
    garage, hosted, monkeypatch
):
    number, ask = hosted.repo.open_pull(MENDED, by="stranger", fork=True), FixCheck.of_pull_request

    def then_closed(question, asked):
        answer = ask(question, asked)
        hosted.repo.close(number)
        return answer

    monkeypatch.setattr(FixCheck, "of_pull_request", then_closed)

    assert garage.run()["outcome"] == "draft_pr_opened"


def test_a_strangers_odd_pull_requests_neither_fill_the_prompt_nor_stop_the_repair(
    garage, hosted, provider
):
    hosted.repo.open_pull(
        {f"garage/{'x' * 200}/" * 15 + f"{n}.py": "" for n in range(20)}, "stranger"
    )
    hosted.repo.open_pull({f"garage/{n}.py": "" for n in range(101)} | MENDED, "stranger")
    hosted.repo.open_pull({"garage/" + "d/" * 1100 + "f.py": ""}, "stranger")
    script_a_repair(provider)

    assert garage.run(provider)["outcome"] == "draft_pr_opened"
    assert len(provider.last_message("coordinator", 0)) < 4_000


def test_another_installations_pull_request_on_the_same_branch_is_not_taken_for_ours(
    garage, hosted, provider
):
    hosted.labelled_issue()
    script_a_repair(provider)
    hosted.repo.close(garage.run(provider)["pull_request"]["number"])
    [branch] = hosted.ours
    hosted.repo.git("branch", "-D", branch)
    garage.home = garage.folder / "another-home"
    script_a_repair(provider)

    case = garage.run(provider)

    assert (case["outcome"], case["pull_request"], hosted.ours) == ("needs_human", None, [])
    assert "has had other work" in case["reason"]
