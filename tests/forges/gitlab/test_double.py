"""The dangers that the GitLab double models do happen on it, so their absence proves something."""

import json

import httpx
import pytest

from tests.support.forge import run_git
from tests.support.gitlab import DROP, RATE_LIMIT, GitLab, markdown

SLUG = "acme/team/shop"
CI = """
branch: {script: [make]}
request: {script: [make], rules: [{if: '$CI_PIPELINE_SOURCE == "merge_request_event"'}]}
"""


@pytest.fixture
def gitlab(tmp_path):
    with GitLab(tmp_path / "gitlab").serving() as double:
        yield double


@pytest.fixture
def repo(gitlab):
    repo = gitlab.create(SLUG)
    repo.push("main", {".gitlab-ci.yml": CI}, message="Start [skip ci]")
    return repo


@pytest.fixture
def api(gitlab, repo):
    address = f"{gitlab.api}/projects/acme%2Fteam%2Fshop"
    headers = {"PRIVATE-TOKEN": gitlab.token.value}
    with httpx.Client(base_url=address, headers=headers, trust_env=False) as client:
        yield client


def opened(api, **more):
    asked = {"source_branch": "fix", "target_branch": "main", "title": "Draft: Fix", **more}
    return api.post("/merge_requests", json=asked)


@pytest.mark.parametrize(
    ("text", "commands", "names", "closed"),
    [
        ("Hello\n/merge\n/label ~bug", ["merge", "label"], set(), []),
        ("```\n/close\n@ana closes #1, #2 and other/shop#3\n```", [], set(), [1, 2]),
        ("> /close\n> @ana", [], {"ana"}, []),
        ("`@ana` \\@bo &#64;cy di@example.org", [], {"cy"}, []),
        (f"<b>@all</b> Fixing: https://example.org/{SLUG}/-/issues/4", [], {"all"}, [4]),
    ],
)
def test_what_a_text_sets_off(text, commands, names, closed):
    assert [name for name, _ in markdown.quick_actions(text)[1]] == commands
    assert (markdown.mentions(text), markdown.closed_by(text, SLUG)) == (names, closed)


def test_a_description_can_merge_its_request_close_an_issue_and_notify(gitlab, repo, api):
    issue = repo.open_issue("Other work")
    repo.push("fix", {"a": "b"})

    shown = opened(api, description="@all `Closes #1`\n/ready\n/merge").json()

    assert (shown["state"], shown["description"]) == ("merged", "@all `Closes #1`")
    assert (repo.issues[issue].state, repo.notified) == ("closed", [(gitlab.token.login, "all")])


@pytest.mark.parametrize(
    ("message", "options", "merged_results", "sources"),
    [
        ("Fix", [], False, ["push", "merge_request_event"]),
        ("Fix", ["-o", "ci.skip"], False, ["merge_request_event"]),
        ("Fix [skip ci]", [], False, []),
        ("Fix [skip ci]", [], True, ["merge_request_event"]),
    ],
)
def test_what_skips_a_pipeline(
    gitlab, repo, api, tmp_path, message, options, merged_results, sources
):
    repo.pipelines.merged_results = merged_results
    token, work = gitlab.token.value, tmp_path / "shop"
    run_git(tmp_path, "clone", f"{repo.url}.git", token=token)
    run_git(work, "commit", "--allow-empty", "-m", message)

    run_git(work, "push", *options, "origin", "HEAD:refs/heads/fix", token=token)
    repo.mark_ready(opened(api).json()["iid"])

    assert [each.source for each in repo.pipelines.runs] == sources
    assert b"protected" in run_git(work, "push", token=token, check=False).stderr


@pytest.mark.parametrize(
    ("how", "fast_forward", "named"),
    [
        ("merge", False, [True, False]),
        ("squash", False, [True, True]),
        ("squash", True, [False, True]),
        ("rebase", True, [False, False]),
    ],
)
def test_the_commits_that_each_method_names(repo, api, how, fast_forward, named):
    number = repo.open_pull({"a": "b"})
    repo.push("main", {"c": "d"})

    head = repo.merge(number, how, fast_forward=fast_forward)

    shown = api.get(f"/merge_requests/{number}").json()
    commits = shown["merge_commit_sha"], shown["squash_commit_sha"]
    assert (list(map(bool, commits)), commits[0] or commits[1] or shown["sha"]) == (named, head)
    assert repo.git("ls-tree", "--name-only", head).split() == [".gitlab-ci.yml", "a", "c"]


def test_a_lost_reply_has_acted_and_the_head_lags(gitlab, repo, api):
    old, repo.lag = repo.push("fix", {"a": "b"}), 1
    gitlab.after = lambda index, call: {0: DROP, 1: RATE_LIMIT}.get(index)

    with pytest.raises(httpx.TransportError):
        opened(api)

    assert [opened(api).status_code for _ in range(2)] == [429, 409]
    new = repo.push("fix", {"a": "c"})
    assert [api.get("/merge_requests/1").json()["sha"] for _ in range(2)] == [old, new]


def test_a_status_joins_a_skipped_pipeline_and_only_a_finished_one_can_be_repeated(repo, api):
    commit = repo.push("fix", {"a": "b"}, message="[skip ci]")

    states = "pending", "pending", "success", "success"
    answers = [api.post(f"/statuses/{commit}", json={"state": each}) for each in states]

    assert [each.status_code for each in answers] == [201, 400, 201, 201]
    assert len(repo.statuses(commit)) == 2
    assert [x["status"] for x in api.get("/pipelines", params={"sha": commit}).json()] == [
        "success"
    ]


def test_a_status_cannot_join_the_pipeline_of_another_commit(repo, api):
    commit = repo.push("fix", {"a": "b"})
    asked = {"state": "success", "pipeline_id": repo.pipelines.all[0].id}

    assert api.post(f"/statuses/{commit}", json=asked).status_code == 404


def test_a_status_cannot_join_a_dangling_pipeline_though_that_is_listed(repo, api):
    commit = repo.push("fix", {"a": "b"})
    repo.pipelines.add("security_orchestration_policy", "fix", "fix", commit, "maintainer")

    newest = api.get("/pipelines", params={"sha": commit}).json()[0]

    asked = {"state": "success", "pipeline_id": newest["id"]}
    assert api.post(f"/statuses/{commit}", json=asked).status_code == 404


def test_a_public_project_shows_less_without_a_token(repo, api):
    repo.private = False
    repo.open_pull({"a": "b"})
    del api.headers["PRIVATE-TOKEN"]

    shown = api.get(str(api.base_url).rstrip("/")).json()

    assert (shown["visibility"], "archived" in shown) == ("public", False)
    for path in ("/labels", "/merge_requests/1/versions", "/repository/commits/main/statuses"):
        assert api.get(path).status_code == 401


def test_only_a_requests_own_pipeline_is_delivered_with_it(gitlab, repo, api):
    repo.push("fix", {"a": "b"})
    opened(api)

    bodies = [gitlab.delivery("pipeline", each.id, "secret")[1] for each in repo.pipelines.runs]

    of_branch, of_request = (json.loads(body)["merge_request"] for body in bodies)
    assert (of_branch, of_request["source_branch"]) == (None, "fix")
