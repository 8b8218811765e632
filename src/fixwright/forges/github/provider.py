"""How fixwright recognises GitHub, and reads its webhook. The API is imported only when used."""

import hmac
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote_plus

from fixwright.domain.fields import lookup
from fixwright.domain.forge import Issue
from fixwright.domain.profile import Profile
from fixwright.domain.profile.credentials import GITHUB
from fixwright.forges.github.address import address_of, issue_at, require_address
from fixwright.forges.protocol import MAX_RATE_LIMIT_WAIT_S, Forge, Provider, Variables, Webhook
from fixwright.forges.remote import remote_of, service_mirror
from fixwright.git import Mirror
from fixwright.settings import Settings

_RESULT_FIELDS = {"check_run": "check_run.conclusion", "status": "state"}
_FAILED = "failure", "timed_out", "error"


class GitHubWebhook(Webhook):
    secret_variable = "GITHUB_WEBHOOK_SECRET"
    signature_header = "X-Hub-Signature-256"
    delivery_header = "X-GitHub-Delivery"
    event_header = "X-GitHub-Event"

    def is_signed(self, secret: str, body: bytes, signature: str) -> bool:
        """Anyone can sign with an empty secret, so with one nothing passes."""
        expected = "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()
        given = signature.encode(errors="replace")
        return bool(secret) and hmac.compare_digest(expected.encode(), given)

    def json_in(self, body: bytes) -> bytes | str:
        """GitHub sends a form unless the owner has chosen JSON."""
        if body.startswith(b"payload="):
            return unquote_plus(body[8:].partition(b"&")[0].decode(errors="replace"))
        return body

    def repository_in(self, payload: Any) -> str:
        return str(lookup(payload, "repository.full_name"))

    def concerns(self, profile: Profile, event: str, payload: Any) -> bool:
        """A busy repository sends a great deal. No comment counts, a stranger's or our own."""
        address = address_of(profile.repository or "")
        if address is None or address.slug.lower() != self.repository_in(payload).lower():
            return False
        if event == "issues":
            return lookup(payload, "action") in ("labeled", "reopened")
        if event == "workflow_run":
            is_on_base = profile.base_branch in (None, lookup(payload, "workflow_run.head_branch"))
            return profile.ci.repair and is_on_base and lookup(payload, "action") == "completed"
        if event in ("pull_request", "pull_request_review"):
            branch = str(lookup(payload, "pull_request.head.ref"))
            return branch.startswith(profile.publication.branch_prefix)
        return event in _RESULT_FIELDS and lookup(payload, _RESULT_FIELDS[event]) in _FAILED


class GitHub(Provider):
    name = "github"
    title = "GitHub"
    token_keys = GITHUB
    variables = Variables(
        prefix="GITHUB",
        api_url="GITHUB_API_URL",
        tokens=("GITHUB_TOKEN", "GITHUB_READ_TOKEN"),
        other_logins=("GITHUB_APP_ID",),
    )
    webhook = GitHubWebhook()
    config_folders = (".github",)
    imported_on_use = "fixwright.forges.github.forge", "github"

    def repository_url(self, remote: str) -> str | None:
        address = address_of(remote)
        return f"{address.web}/{address.slug}" if address else None

    def mirror(self, remote: str, cache: Path, profile: Profile | None) -> Mirror:
        """With no credential for GitHub, git's own apply, such as a key for SSH."""
        from fixwright.forges.github.credentials import git_config

        address = require_address(remote)
        login = partial(git_config, address, write=False, profile=profile)
        variables = profile.credentials.among(*GITHUB) if profile else []
        if variables or login():
            return service_mirror(cache, address.clone_url, login, variables)
        return Mirror(cache, remote)

    def open(self, profile: Profile, settings: Settings) -> Forge:
        from fixwright.forges.github.credentials import Api
        from fixwright.forges.github.forge import GitHubForge

        max_wait_s = MAX_RATE_LIMIT_WAIT_S if settings.mode.is_interactive else 0
        api = Api(require_address(remote_of(profile)), settings.retry_s, max_wait_s, profile)
        return GitHubForge(api, profile, settings.cache / "publication")

    def repository_of_issue(self, url: str) -> str | None:
        found = issue_at(url)
        return found[0].clone_url if found else None

    def read_issue(self, url: str, settings: Settings) -> Issue:
        from fixwright.forges.github.credentials import Api
        from fixwright.forges.github.issues import GitHubIssues

        if not (found := issue_at(url)):
            return super().read_issue(url, settings)
        address, number = found
        return GitHubIssues(Api(address, settings.retry_s, MAX_RATE_LIMIT_WAIT_S)).get(number)
