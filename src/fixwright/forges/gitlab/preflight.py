"""Whether a project on GitLab is ready for fixwright. Nothing here changes it."""

import re
from datetime import UTC, date, datetime
from functools import partial

from fixwright.capabilities.preflight import Check, CheckWarning, check
from fixwright.domain.errors import Refusal
from fixwright.domain.profile import Profile
from fixwright.forges.api import Denied, Json
from fixwright.forges.gitlab.client import DEVELOPER, Client
from fixwright.forges.gitlab.credentials import READ_TOKEN, Token
from fixwright.forges.gitlab.merge_requests import GitLabMergeRequests

EXPIRY_NOTICE_DAYS = 14

_LEAST = "The least is a project token with the role Developer and the scope api."
_WITHIN_API = {"api", "read_api", "read_repository", "write_repository"}
_ROLES = {DEVELOPER: "Developer", 40: "Maintainer", 50: "Owner"}


def gitlab_checks(client: Client, profile: Profile) -> list[Check]:
    first = check("GitLab project", partial(_project, client))
    if first.status == "failed":
        return [first]
    rest = {
        "GitLab permissions": _permissions,
        "GitLab read token": _read_token,
        "branch rules": _branch_rules,
    }
    if profile.publication.reviewers:
        rest["reviewers"] = _reviewers
    return [first, *(check(name, partial(each, client, profile)) for name, each in rest.items())]


def _project(client: Client) -> str:
    found, path = client.project, client.address.path
    if found.get("archived"):
        raise Refusal("forge_refused", f"{path} is archived. Unarchive it in its settings.")
    if found["path_with_namespace"].lower() != path.lower():
        raise Refusal("forge_refused", f"{path} has moved. Set `repository` to {found['web_url']}.")
    if found.get("merge_requests_access_level") == "disabled":
        raise Refusal("forge_refused", f"{path} has merge requests turned off. Turn them on.")
    if found.get("issues_access_level") == "disabled":
        raise CheckWarning(f"{path} has issues turned off. To hand over issues, turn them on.")
    return f"{path} on {client.address.host}, {found.get('visibility', 'public')}."


def _permissions(client: Client, profile: Profile) -> str:
    token = client.tokens.to_write()
    described = _described(client, token)
    if described and "api" not in described["scopes"]:
        raise Refusal("forge_refused", f"{token.name} lacks the scope api. {_LEAST}")
    user = client.get("/user")
    role = client.role_of(user["id"])
    if role < DEVELOPER and not user.get("is_admin"):
        message = f"{token.name} is not a Developer of {client.address.path}."
        raise Refusal("forge_refused", f"{message} {_LEAST}")

    excess = []
    if role != DEVELOPER or user.get("is_admin"):
        title = "an administrator" if user.get("is_admin") else _ROLES.get(role, "above Developer")
        excess.append(f"is {title}, which can merge and push to protected branches")
    if scopes := set(described.get("scopes", ())) - _WITHIN_API:
        excess.append(f"also has the scopes {', '.join(sorted(scopes))}")
    if not user.get("bot"):
        excess.append(f"is {user['username']}'s own, whose threads then start no revision")
    if any(index.password_env == token.name for index in profile.indexes):
        excess.append("is given to the installer by `indexes`")
    if excess:
        raise CheckWarning(f"{token.name} {'; it '.join(excess)}. {_LEAST}")
    _warn_of_expiry(token, described)
    return f"{token.name} has what it needs: the role Developer and the scope api."


def _read_token(client: Client, profile: Profile) -> str:
    token, own = client.tokens.to_fetch(), profile.credentials
    if token is None:
        return "Source is fetched with no token."
    least = "the role Reporter and only the scope read_repository"
    if token.value == client.tokens.to_write().value:
        unnamed = "`credentials.gitlab_read_token_env`" if own.gitlab_token_env else READ_TOKEN
        raise CheckWarning(
            "Source is fetched with the token that can write. Set "
            f"{own.gitlab_read_token_env or unnamed} to another, with {least}."
        )
    described = _described(client, token)
    scopes = set(described.get("scopes", ["read_repository"]))
    if not scopes & _WITHIN_API:
        raise Refusal("forge_refused", f"{token.name} cannot fetch. Give it {least}.")
    if more := scopes - {"read_repository"}:
        raise CheckWarning(f"{token.name} has {', '.join(sorted(more))}. It needs {least}.")
    _warn_of_expiry(token, described)
    return f"Source is fetched with {token.name}."


def _described(client: Client, token: Token) -> Json:
    """Any access token may ask this, whatever its scopes. Nothing is known of an OAuth token."""
    try:
        return client.get("/personal_access_tokens/self", token)
    except Denied:
        return {}


def _warn_of_expiry(token: Token, described: Json) -> None:
    ends = described.get("expires_at")
    if ends and (date.fromisoformat(ends) - datetime.now(UTC).date()).days <= EXPIRY_NOTICE_DAYS:
        raise CheckWarning(f"{token.name} expires on {ends}. Rotate it before then.")


def _branch_rules(client: Client, profile: Profile) -> str:
    """A push that changes nothing runs no hook, so it would not meet these rules."""
    prefix = profile.publication.branch_prefix
    base = profile.base_branch or client.project.get("default_branch") or ""
    try:
        rules = [each["name"] for each in client.each(client.path("protected_branches"))]
    except Denied:
        return "The token may not read which branches are protected."
    if ours := [rule for rule in rules if _matches(rule, f"{prefix}0123456789")]:
        raise CheckWarning(
            f"The rule {ours[0]} protects {prefix}*. It may refuse a push, and it gives protected "
            "variables to the pipelines of drafts. Choose another `publication.branch_prefix`."
        )
    if not any(_matches(rule, base) for rule in rules):
        raise CheckWarning(f"No rule of the project protects {base}, so the token can push to it.")
    return f"{base} is protected, and {prefix}* is not."


def _matches(rule: str, branch: str) -> bool:
    return bool(re.fullmatch(".*".join(map(re.escape, rule.split("*"))), branch))


def _reviewers(client: Client, profile: Profile) -> str:
    names, requests = profile.publication.reviewers, GitLabMergeRequests(client)
    ids = {name: requests.user_id(name) for name in names}
    if unknown := [name for name, user in ids.items() if not (user and client.role_of(user))]:
        message = f"{client.address.path} has no member {', '.join(unknown)}."
        raise CheckWarning(f"{message} On GitLab a reviewer is a user, never a group.")
    return f"{', '.join(names)} can be asked."
