"""A strict double of a self-managed GitLab, over HTTP, on real bare repositories."""

from tests.support.gitlab.access import DEVELOPER, GUEST, MAINTAINER, OWNER, REPORTER
from tests.support.gitlab.repo import Repo
from tests.support.gitlab.server import DROP, RATE_LIMIT, GitLab

__all__ = [
    "DEVELOPER",
    "DROP",
    "GUEST",
    "MAINTAINER",
    "OWNER",
    "RATE_LIMIT",
    "REPORTER",
    "GitLab",
    "Repo",
]
