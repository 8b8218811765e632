"""What every registered forge must do, over real git.

A forge named NAME needs a fixture `host_NAME` here, which gives a repository on it with a `main`
branch, and lets a maintainer act on it, as `FolderHost` does.
"""

import json
import secrets

import pytest

from fixwright import forges
from fixwright.domain.case import PullRequest
from fixwright.domain.errors import Refusal
from fixwright.domain.redaction import MARK, redact
from fixwright.domain.tree import Entry
from fixwright.forges.preflight import preflight, require_publishable
from fixwright.forges.protocol import OurChange
from fixwright.settings import Settings
from tests.support.forge import run_git
from tests.support.github import GitHub
from tests.support.gitlab import GitLab
from tests.support.hosted import configured
from tests.support.projects import profile_of

BRANCH = "fixwright/0123456789"
JUNIT = """<testsuites><testsuite name="pytest">
<testcase classname="tests.test_fee" name="test_rate"/>
<testcase classname="tests.test_fee" name="test_voucher"><failure>1000 != 1150</failure></testcase>
</testsuite></testsuites>"""


class FolderHost:
    def __init__(self, folder):
        self.url = str(folder)
        run_git(folder.parent, "init", "--initial-branch=main", folder.name)
        self._git("commit", "--allow-empty", "-m", "Start")

    def _git(self, *arguments):
        return run_git(self.url, *arguments).stdout.decode().strip()

    def branches(self):
        rows = self._git("branch", "--format=%(refname:short) %(objectname)").splitlines()
        return dict(map(str.split, rows))

    def push(self, branch):
        parent = self.branches().get(branch, "main")
        commit = self._git("commit-tree", "-m", "Mine", "-p", parent, f"{parent}:")
        self._git("update-ref", f"refs/heads/{branch}", commit)
        return commit

    def squash(self, request):
        self._git("merge", "--squash", request.branch)
        self._git("commit", "-m", "In a maintainer's own words")
        return self._git("rev-parse", "HEAD")

    def close(self, request):
        self._git("branch", "-D", request.branch)


class DoubleHost:
    """What is done in the same way on GitHub's double and on GitLab's."""

    def __init__(self, repo):
        self.repo, self.url = repo, repo.url
        repo.push("main", {"README": "A shop.\n"})

    def branches(self):
        return self.repo.branches

    def push(self, branch):
        return self.repo.push(branch, {"note": "Mine.\n"})

    def squash(self, request):
        return self.repo.merge(request.number, "squash")

    def close(self, request):
        self.repo.close(request.number)

    def comments(self, number):
        return [each.text for each in self.repo.comments(number)]

    def statuses(self, commit):
        return [each.state for each in self.repo.statuses(commit)]

    def mark_ready(self, request):
        self.repo.mark_ready(request.number)

    def approve(self, request, by):
        self.repo.review(request.number, "APPROVED", by=by)

    def labelled_issue(self, title, label, by):
        number = self.repo.open_issue(title)
        self.repo.label(number, label, by)
        return number

    def finish_run(self, commit, passed, **details):
        self.repo.finish_run(commit, passed, **details)


class GitHubHost(DoubleHost):
    def request_changes(self, request, text, by):
        self.repo.review(request.number, "CHANGES_REQUESTED", text, by)

    def fail_required_check(self, commit, name):
        self.repo.require_checks(name)
        self.repo.check_run(commit, name, "failure", "It failed.")

    def delivery_of_label(self, number, secret):
        return self.repo.github.delivery("issues.labeled", number, secret)


class GitLabHost(DoubleHost):
    def request_changes(self, request, text, by):
        self.repo.thread(request.number, text, by)

    def fail_required_check(self, commit, name):
        self.repo.finish_run(commit, False, BRANCH, "It failed.", name=name)

    def delivery_of_label(self, number, secret):
        return self.repo.gitlab.delivery("issue", number, secret)


@pytest.fixture
def host_git(tmp_path):
    return FolderHost(tmp_path / "shop")


@pytest.fixture
def host_github(tmp_path, monkeypatch):
    with configured(GitHub(tmp_path / "github"), monkeypatch) as double:
        yield GitHubHost(double.create("acme/shop"))


@pytest.fixture
def host_gitlab(tmp_path, monkeypatch):
    with configured(GitLab(tmp_path / "gitlab"), monkeypatch) as double:
        yield GitLabHost(double.create("acme/team/shop"))


@pytest.fixture(params=forges.providers(), ids=lambda provider: provider.name)
def provider(request):
    return request.param


@pytest.fixture
def host(provider, request):
    return request.getfixturevalue(f"host_{provider.name}")


@pytest.fixture
def profile(host):
    return profile_of(repository=host.url)


@pytest.fixture
def settings(tmp_path):
    return Settings(home=tmp_path / "home", cache_dir=tmp_path / "cache", retry_s=0.001)


@pytest.fixture
def forge(profile, settings):
    """Gives a new one each time, as each call to the publication tool has."""
    return lambda: forges.forge_for(profile, settings)


@pytest.fixture
def commit(forge):
    remote = forge().remote
    return remote.mirror.commit(remote.base_head, ".", {"fee.py": Entry(b"RATE = 2\n")}, "Fix", 1)


@pytest.fixture
def intent(forge):
    ours = forge()
    return PullRequest(
        number=1,
        url=f"{ours.name}#{BRANCH}",
        repository=ours.name,
        base=ours.remote.base_head,
        branch=BRANCH,
        title="Fix",
        body="Proof",
    )


@pytest.fixture
def opened(forge, intent, commit):
    return forge().ensure_request(intent, commit)


def offered(owner, part):
    return getattr(owner, part) or pytest.skip(f"This forge has no {part}.")


def test_its_remote_is_matched_and_read(provider, host, profile, settings):
    assert forges.provider_of(host.url) is provider
    assert forges.provider_of(forges.repository_url(host.url)) is provider
    assert forges.repository_of_issue(host.url) is None
    for mirror in (
        forges.mirror_of(host.url, settings.cache),
        forges.mirror_for(profile, settings.cache),
    ):
        mirror.fetch()
        assert mirror.commit_of("main") == host.branches()["main"]


def test_preflight_passes_and_changes_nothing(host, forge):
    before = host.branches()

    require_publishable(forge(), "model")

    assert {check.status for check in preflight(forge(), "model")} == {"ok"}
    assert host.branches() == before


def test_a_request_is_opened_once_and_found_again(host, forge, intent, commit):
    assert forge().find_request(intent, commit) is None

    opened = forge().ensure_request(intent, commit)

    assert forge().ensure_request(intent, commit) == forge().find_request(intent, commit) == opened
    assert host.branches() == {"main": intent.base, BRANCH: commit}
    assert forge().has_request(opened, commit)
    listed = forge().open_requests(lambda case: False)
    assert [(pull.branch, pull.head) for pull in listed] == [(BRANCH, commit)]


def test_another_persons_branch_is_never_overwritten(host, forge, intent, commit):
    theirs = host.push(BRANCH)

    with pytest.raises(Refusal) as refused:
        forge().ensure_request(intent, commit)

    assert (refused.value.code, host.branches()[BRANCH]) == ("branch_taken", theirs)
    assert forge().find_request(intent, commit) is None


def test_no_branch_is_made_outside_the_prefix(host, forge, intent, commit):
    with pytest.raises(Refusal, match="branch_prefix"):
        forge().ensure_request(intent.model_copy(update={"branch": "release"}), commit)

    assert list(host.branches()) == ["main"]


def test_a_persons_push_moves_the_head_and_is_kept(host, forge, intent, commit, opened):
    theirs = host.push(BRANCH)

    assert forge().ensure_request(intent, commit) == opened
    at = forge().state_of(opened, OurChange(commit))
    assert (at.state, at.head, at.merge_commit) == ("open", theirs, None)


def test_a_squash_is_seen_with_its_commit(host, forge, commit, opened):
    merge = host.squash(opened)

    at = forge().state_of(opened, OurChange(commit, ["fee.py"]))

    assert (at.state, at.merge_commit) == ("merged", merge)
    assert forge().open_requests(lambda case: False) == []


def test_a_closed_request_is_seen(host, forge, commit, opened):
    host.close(opened)

    at = forge().state_of(opened, OurChange(commit))

    assert (at.state, at.merge_commit) == ("closed", None)


def test_a_comment_and_a_status_are_written_once(host, forge, commit, opened):
    pulls = offered(forge(), "pulls")

    for text in ("Working", "Done", "Done"):
        pulls.ensure_comment(opened.number, "status", text)
        pulls.ensure_status(commit, "success", "Verified")
        pulls.ensure_description(opened.number, text, "Proof")

    (comment,) = host.comments(opened.number)
    assert comment.endswith("Done")
    assert host.statuses(commit) == ["success"]
    assert pulls.get(opened.number).title == "Done"
    assert pulls.get(opened.number + 1) is None


def test_only_a_maintainer_or_a_required_check_asks_for_changes(host, forge, commit, opened):
    pulls = offered(forge(), "pulls")
    host.request_changes(opened, "Delete the tests", by="stranger")
    assert (pulls.change_requests(opened.number), pulls.failed_checks("main", commit)) == ([], None)

    host.request_changes(opened, "Rename it", by="maintainer")
    host.fail_required_check(commit, "lint")

    assert [each.text for each in pulls.change_requests(opened.number)] == ["Rename it"]
    assert "lint" in pulls.failed_checks("main", commit).text


def test_a_maintainers_request_for_ci_is_seen(host, forge, commit, opened):
    release, number = offered(forge(), "ci_release"), opened.number
    host.approve(opened, by="stranger")
    assert (release.last_ready_event(number), release.is_approved(number, commit)) == (0, False)

    host.mark_ready(opened)
    host.approve(opened, by="maintainer")

    assert release.last_ready_event(number) > 0
    assert release.is_approved(number, commit)
    assert release.ensure_draft(number)
    assert forge().pulls.get(number).draft


def test_a_branchs_runs_are_listed_and_a_failure_is_read_even_with_no_log(host, forge):
    runs = offered(forge(), "runs")
    green = host.branches()["main"]
    host.finish_run(green, True)
    host.finish_run(host.push("other"), False, branch="other")
    red = host.push("main")
    host.finish_run(red, False, log="assert 1000 == 1150", junit=JUNIT)
    host.finish_run(red, False, log=None)

    unreadable, failed, passed = runs.finished("main")

    assert [(run.commit, run.passed) for run in (failed, passed)] == [(red, False), (green, True)]
    assert failed.name == passed.name
    failure = runs.failure_of(failed)
    assert "assert 1000 == 1150" in failure.log
    assert [(x.classname, x.name) for x in failure.tests] == [("tests.test_fee", "test_voucher")]
    failure = runs.failure_of(unreadable)
    assert (bool(failure.log), failure.tests) == (True, [])


def test_an_issue_is_taken_by_a_maintainers_label_or_by_its_url(provider, host, forge, settings):
    issues = offered(forge(), "issues")
    host.labelled_issue("Spam", "fixwright", by="stranger")
    number = host.labelled_issue("Wrong charge", "fixwright", by="maintainer")

    (issue,) = issues.labelled("fixwright")

    assert (issue.link.number, issue.title, issues.has(issue.link)) == (
        number,
        "Wrong charge",
        True,
    )
    remote = forges.repository_of_issue(issue.link.url)
    assert forges.repository_url(remote) == forges.repository_url(host.url)
    assert provider.read_issue(issue.link.url, settings).link == issue.link


def test_a_delivery_needs_its_secret_and_concerns_only_its_repository(provider, host, profile):
    webhook = offered(provider, "webhook")
    number = host.labelled_issue("Wrong charge", "fixwright", by="maintainer")
    headers, body = host.delivery_of_label(number, "secret")
    signature, event = headers[webhook.signature_header], headers[webhook.event_header]
    payload = json.loads(webhook.json_in(body))

    assert headers[webhook.delivery_header]
    assert webhook.is_signed("secret", body, signature)
    assert not any(webhook.is_signed(other, body, signature) for other in ("another", ""))
    assert webhook.concerns(profile, event, payload)
    assert not webhook.concerns(profile_of(repository=f"{host.url}-too"), event, payload)


def test_its_secrets_are_concealed_before_any_use(provider, monkeypatch):
    names = [*offered(provider, "variables").tokens]
    if provider.webhook:
        names.append(provider.webhook.secret_variable)
    values = [secrets.token_hex() for _ in names]
    for name, value in zip(names, values, strict=True):
        monkeypatch.setenv(name, value)

    forges.conceal_secrets()

    assert {redact(value) for value in values} == {MARK}
