"""How fixwright recognises GitLab, and reads its webhook. The API is imported only when used."""

import hmac
from pathlib import Path
from typing import Any

from fixwright.domain.fields import MISSING, lookup
from fixwright.domain.forge import Issue
from fixwright.domain.profile import Profile
from fixwright.domain.profile.credentials import GIT, GITLAB
from fixwright.forges.gitlab.address import address_of, issue_at, require_address
from fixwright.forges.gitlab.credentials import READ_TOKEN, WRITE_TOKEN, Tokens
from fixwright.forges.protocol import MAX_RATE_LIMIT_WAIT_S, Forge, Provider, Variables, Webhook
from fixwright.forges.remote import remote_of, service_mirror
from fixwright.git import Mirror
from fixwright.settings import Settings


class GitLabWebhook(Webhook):
    secret_variable = "GITLAB_WEBHOOK_SECRET"
    signature_header = "X-Gitlab-Token"
    delivery_header = "X-Gitlab-Event-UUID"
    event_header = "X-Gitlab-Event"

    def is_signed(self, secret: str, body: bytes, signature: str) -> bool:
        """GitLab sends the secret itself. With an empty one nothing passes."""
        given = signature.encode(errors="replace")
        return bool(secret) and hmac.compare_digest(secret.encode(), given)

    def json_in(self, body: bytes) -> bytes:
        return body

    def repository_in(self, payload: Any) -> str:
        return str(lookup(payload, "project.path_with_namespace"))

    def concerns(self, profile: Profile, event: str, payload: Any) -> bool:
        """A busy project sends a great deal. A comment counts only in a thread, as ours are not."""
        address = address_of(profile.repository or "")
        if address is None or address.path.lower() != self.repository_in(payload).lower():
            return False

        def its(field: str) -> Any:
            return lookup(payload, f"object_attributes.{field}")

        def is_ours(branch: Any) -> bool:
            return str(branch).startswith(profile.publication.branch_prefix)

        source_branch = lookup(payload, "merge_request.source_branch")
        match lookup(payload, "object_kind"):
            case "issue" | "work_item":
                is_relabelled = lookup(payload, "changes.labels") is not MISSING
                return is_relabelled or its("action") in ("open", "reopen")
            case "merge_request":
                return is_ours(its("source_branch"))
            case "note":
                return is_ours(source_branch) and its("type") in ("DiffNote", "DiscussionNote")
            case "pipeline" if is_ours(its("ref")) or is_ours(source_branch):
                return bool(its("status") == "failed")
            case "pipeline" if profile.ci.repair and its("source") != "merge_request_event":
                base = profile.base_branch or lookup(payload, "project.default_branch")
                return its("ref") == base and its("status") in ("success", "failed")
        return False


class GitLab(Provider):
    name = "gitlab"
    title = "GitLab"
    token_keys = GITLAB
    variables = Variables(
        prefix="GITLAB", api_url="GITLAB_URL", tokens=(WRITE_TOKEN, READ_TOKEN), is_reserved=False
    )
    webhook = GitLabWebhook()
    config_folders = (".gitlab",)
    imported_on_use = "fixwright.forges.gitlab.forge", "gitlab.v4.objects"

    def repository_url(self, remote: str) -> str | None:
        address = address_of(remote)
        return address.url if address else None

    def serves(self, profile: Profile) -> bool:
        """Only with a token for its API. One that the profile names for git alone is none."""
        if profile.credentials.among(*GITLAB):
            return True
        tokens = Tokens(require_address(remote_of(profile)))
        return not profile.credentials.among(*GIT) and tokens.to_fetch() is not None

    def mirror(self, remote: str, cache: Path, profile: Profile | None) -> Mirror:
        """With no token, git's own credentials apply, such as a key for SSH."""
        tokens = Tokens(require_address(remote), profile)
        if not (tokens.named or tokens.to_fetch()):
            return Mirror(cache, remote)

        def login() -> dict[str, str]:
            return tokens.git_config(tokens.to_fetch())

        return service_mirror(cache, tokens.address.clone_url, login, tokens.named)

    def open(self, profile: Profile, settings: Settings) -> Forge:
        from fixwright.forges.gitlab.client import Client
        from fixwright.forges.gitlab.forge import GitLabForge

        tokens = Tokens(require_address(remote_of(profile)), profile)
        max_wait_s = MAX_RATE_LIMIT_WAIT_S if settings.mode.is_interactive else 0
        client = Client(tokens, settings.retry_s, max_wait_s)
        return GitLabForge(client, profile, settings.cache / "publication")

    def repository_of_issue(self, url: str) -> str | None:
        found = issue_at(url)
        return found[0].clone_url if found else None

    def read_issue(self, url: str, settings: Settings) -> Issue:
        from fixwright.forges.gitlab.client import Client
        from fixwright.forges.gitlab.issues import GitLabIssues

        if not (found := issue_at(url)):
            return super().read_issue(url, settings)
        address, number = found
        client = Client(Tokens(address), settings.retry_s, MAX_RATE_LIMIT_WAIT_S)
        return GitLabIssues(client).get(number)
