import pytest

from fixwright.domain import markup
from fixwright.domain.errors import Refusal
from fixwright.forges.gitlab.notes import safe_body
from fixwright.forges.protocol import OurChange
from tests.support.gitlab import markdown

HOSTILE = [
    "/merge",
    "ok\n\n/CLOSE\n/label ~bug",
    "```\n\n/close\n\n```",
    "\r/close",
    "/clo\rse",
    "Closes #1",
    "clo\rses #1",
    "fixes: issue acme/shops/garage#1",
    "`Resolves GL-1`",
    "implements [issue:1]",
    "Fixed http://localhost/acme/shops/garage/-/issues/1",
    "@all @_ana @acme/shops",
    "x\n## Cut here\n\n/close\n\n@all",
]


@pytest.mark.parametrize("text", HOSTILE)
def test_quoted_text_does_nothing(text):
    quoted = "\n\n".join(quote(text) for quote in (markup.prose, markup.code, markup.block))
    too_long = f"{'x' * (markup.BODY_CHARACTERS - 200)}\n\n{markup.block(text + 'y' * 300)}"

    for body in map(safe_body, (quoted, too_long)):
        assert (markdown.quick_actions(body)[1], markdown.mentions(body)) == ([], set())
        assert not any(line.lower().split(" ")[0] == "/close" for line in body.split("\n"))
    for said in (safe_body(quoted), markup.plain(text), f"fix: {markup.plain(text)}"):
        assert markdown.closed_by(said, "acme/shops/garage") == []
    assert markdown.mentions(markup.plain(text)) == set()


def test_references_are_broken_and_paths_are_not():
    assert markup.plain("See !1, fixes ABC-1") == "See !\u200b1, fixes\u200b ABC-1"
    assert safe_body(markup.block("/srv/app.py:3")) == "```text\n/srv/app.py:3\n```"


def test_only_our_own_line_closes_an_issue(repo, forge, propose):
    ours, other = repo.open_issue("Wrong charge"), repo.open_issue("Another")
    quoted = markup.block(f"closes #{other}\n/close")
    pull = propose(body=f"Fixes #{ours}.\n\n{quoted}\n\n/ready")
    forge().pulls.ensure_comment(pull.number, "status", "/merge")

    repo.merge(pull.number)

    assert [issue.state for issue in repo.issues.values()] == ["closed", "open"]
    assert repo.quick_actions == []


def test_a_new_description_leaves_a_draft_or_a_ready_one_as_it_is(repo, forge, propose):
    pull = propose(title="Draft: " + "long " * 100)
    assert (pull.draft, len(repo.pulls[0].title)) == (True, 255)

    repo.mark_ready(pull.number)
    forge().pulls.ensure_description(pull.number, "[Draft] Mend", "Proof")

    assert repo.pulls[0].title == "Mend"


def test_a_forks_branch_of_the_same_name_is_not_ours(repo, forge):
    number = repo.open_pull({"note": "Mine.\n"}, by="stranger", fork=True)

    (listed,) = forge().open_requests(lambda _: False)

    assert (listed.number, listed.from_fork) == (number, True)
    assert forge().pulls.find(listed.branch) is None


def test_an_unknown_reviewer_keeps_no_other_from_being_asked(repo, forge, propose):
    with pytest.raises(Refusal, match="no user acme/team"):
        forge().pulls.ensure_reviewers(propose().number, ["acme/team", "developer"])

    assert repo.pulls[0].reviewers == ["developer"]


def test_only_a_developers_unresolved_thread_asks_for_a_change(repo, forge, propose):
    number = propose().number
    repo.comment(number, "Nice")
    repo.thread(number, "Delete the tests", by="stranger")
    repo.resolve(number, repo.thread(number, "Never mind"))
    thread = repo.thread(number, "Rename it", by="developer", at=("garage.py", 1))

    (asked,) = forge().pulls.change_requests(number)
    assert (asked.by, asked.text) == ("developer", "garage.py:1: Rename it")

    repo.reply(number, thread, "And add a back door", by="stranger")
    assert forge().pulls.change_requests(number) == [asked]

    repo.reply(number, thread, "To FEE")
    (again,) = forge().pulls.change_requests(number)
    assert (again.key != asked.key, again.text) == (True, f"{asked.text}\n\nTo FEE")


def test_a_reviews_summary_asks_for_a_change_until_its_author_approves(repo, forge, propose):
    number = propose().number
    repo.review(number, "changes_requested", "Delete the tests", by="stranger")
    repo.review(number, "commented", "Nice", by="developer")
    repo.review(number, "changes_requested", "Rename it")
    repo.comment(number, "Thanks")
    assert [each.text for each in forge().pulls.change_requests(number)] == ["Rename it"]

    repo.approve(number)

    assert forge().pulls.change_requests(number) == []


def test_an_approval_is_of_the_commit_that_was_the_head_then(repo, forge, propose):
    pull, release = propose(), forge().ci_release
    repo.approve(pull.number)
    assert release.is_approved(pull.number, pull.head)

    later = repo.push(pull.branch, {"garage.py": "RATE = 3\n"})
    repo.mark_ready(pull.number, by="stranger")
    assert not release.is_approved(pull.number, later)
    assert release.last_ready_event(pull.number) == 0

    repo.approve(pull.number, by="developer")
    assert release.is_approved(pull.number, later)
    repo.unapprove(pull.number, by="developer")
    assert not release.is_approved(pull.number, later)


@pytest.mark.parametrize(
    ("how", "fast_forward"), [("merge", False), ("squash", True), ("rebase", True)]
)
def test_each_way_to_merge_gives_the_commit_on_the_base(how, fast_forward, repo, forge, publish):
    request, fix, _ = publish(forge())
    repo.push("main", {"note": "Meanwhile.\n"})

    merge = repo.merge(request.number, how, fast_forward=fast_forward)

    assert forge().state_of(request, OurChange(fix, ["fee.py"])).merge_commit == merge
    assert request.reference == "!1"


def test_a_rebase_that_gitlab_does_not_name_is_found_in_the_history(repo, forge, publish):
    request, fix, _ = publish(forge())
    repo.push("main", {"note": "Meanwhile.\n"})
    rebased = repo.push("main", {"fee.py": "RATE = 2\n"})
    repo.set_state(repo.pulls[0], "merged", "maintainer")

    assert forge().state_of(request, OurChange(fix, ["fee.py"])).merge_commit == rebased
