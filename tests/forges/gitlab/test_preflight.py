from datetime import UTC, datetime, timedelta

import pytest

from tests.support.gitlab import DEVELOPER, MAINTAINER, REPORTER


def doubts(forge):
    return [(check.status, check.detail) for check in forge.preflight() if check.status != "ok"]


@pytest.mark.parametrize(
    ("variable", "scopes", "role", "status", "words"),
    [
        ("GITLAB_TOKEN", ["read_api"], DEVELOPER, "failed", "lacks the scope api"),
        ("GITLAB_TOKEN", ["api"], REPORTER, "failed", "is not a Developer"),
        ("GITLAB_TOKEN", ["api"], MAINTAINER, "warning", "is Maintainer"),
        ("GITLAB_TOKEN", ["api", "create_runner"], DEVELOPER, "warning", "scopes create_runner"),
        ("GITLAB_READ_TOKEN", ["api"], REPORTER, "warning", "only the scope read_repository"),
        ("GITLAB_READ_TOKEN", ["read_registry"], REPORTER, "failed", "cannot fetch"),
    ],
)
def test_too_little_fails_and_too_much_warns(
    variable, scopes, role, status, words, gitlab, forge, monkeypatch
):
    monkeypatch.setenv(variable, gitlab.access.issue(scopes, role).value)

    (found,) = doubts(forge())

    assert found[0] == status
    assert words in found[1]


def test_what_the_owner_should_know_is_said(gitlab, repo, forge, monkeypatch):
    monkeypatch.delenv("GITLAB_READ_TOKEN")
    gitlab.token.expires_at = f"{datetime.now(UTC) + timedelta(days=5):%Y-%m-%d}"
    repo.protected["fixwright/*"] = DEVELOPER

    said = " ".join(why for _, why in doubts(forge(publication={"reviewers": ["no.body"]})))

    for words in ("expires", "Set GITLAB_READ_TOKEN", "protects fixwright/*", "no member no.body"):
        assert words in said


def test_an_expired_token_fails_at_once(gitlab, forge):
    gitlab.token.expires_at = "2020-01-01"

    [(status, why)] = doubts(forge())

    assert status == "failed"
    assert "Token is expired" in why


def test_an_archived_project_fails_at_once(repo, forge):
    repo.settings["archived"] = True

    assert [check.status for check in forge().preflight()] == ["failed"]
