import pytest

from fixwright.domain.errors import BadInput


def taken(forge):
    return [issue.title for issue in forge().issues.labelled("fixwright")]


@pytest.mark.parametrize(
    "edit", [{"title": "Spam"}, {"body": "Spam"}, "marked the checklist item **x** as completed"]
)
def test_a_strangers_edit_needs_the_label_again(edit, repo, forge):
    number = repo.open_issue("Wrong charge", "It is 2")
    repo.label(number, "fixwright", by="developer")
    assert taken(forge) == ["Wrong charge"]

    if isinstance(edit, dict):
        repo.edit_issue(number, **edit)
    else:
        repo.system_note(repo.issues[number], "stranger", edit)
    repo.edit_issue(number, body="Tidied", by="maintainer")
    assert taken(forge) == []

    repo.label(number, "fixwright")
    assert len(taken(forge)) == 1


def test_an_edit_during_a_poll_is_not_taken(gitlab, repo, forge):
    number = repo.open_issue("Wrong charge")
    repo.label(number, "fixwright")
    gitlab.after = lambda _, call: repo.edit_issue(number, body="Spam") if "notes" in call else None

    assert taken(forge) == []


def test_a_developer_who_was_blocked_or_removed_no_longer_counts(gitlab, repo, forge):
    repo.label(repo.open_issue("Wrong charge"), "fixwright", by="developer")
    assert taken(forge) == ["Wrong charge"]

    gitlab.access.user("developer").state = "blocked"
    assert taken(forge) == []
    del gitlab.access.roles[""]["developer"]
    assert taken(forge) == []


def test_a_confidential_issue_is_never_quoted_in_a_public_project(repo, forge):
    number = repo.open_issue("A hole", confidential=True)
    repo.label(number, "fixwright")
    assert taken(forge) == ["A hole"]

    repo.private = False
    assert taken(forge) == []
    with pytest.raises(BadInput, match="confidential"):
        forge().issues.get(number)


def test_an_issue_that_a_reporter_edited_is_no_longer_a_maintainers(repo, forge):
    number = repo.open_issue("Wrong charge", by="maintainer")
    assert forge().issues.is_by_maintainer(number)

    repo.edit_issue(number, body="Spam", by="stranger")

    assert not forge().issues.is_by_maintainer(number)
