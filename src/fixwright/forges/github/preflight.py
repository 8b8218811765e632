"""Whether a repository on GitHub is ready for fixwright. Nothing here changes it."""

from itertools import islice
from urllib.parse import quote, urlencode

from fixwright.capabilities.preflight import Check, CheckWarning, check
from fixwright.domain.errors import Refusal, did_you_mean
from fixwright.domain.profile import Profile
from fixwright.forges.github.address import Address
from fixwright.forges.github.checks import required_checks, rules_for
from fixwright.forges.github.client import PAGE, Client, Denied, forget_denials
from fixwright.forges.github.credentials import TO_CALL, Api, Installation, grants
from fixwright.forges.github.remote import head_of, push_target
from fixwright.forges.github.users import access_of, is_installation

_LOST_WITHOUT = {
    "issues": "issues get no comment, and a private repository's may not be taken up",
    "statuses": "no commit status carries the verdict, or shows that CI waits",
    "checks": "a failed check starts no revision",
    "actions": "a revision does not see the failed job's log",
}
_NO_CHECKS = "fine-grained tokens are not offered it, so use a GitHub App or a classic token."
_NO_REDRAFT = (
    "Without contents=write, a revised pull request does not become a draft again, so it takes an "
    "approval to start its CI."
)
_ENOUGH_SCOPES = {"repo", "public_repo", "repo:status", "read:org"}
_BLOCKING_RULES = {
    "creation": "restricts creating them",
    "update": "restricts updating them",
    "required_signatures": "requires signed commits, and fixwright's are not signed",
    "pull_request": "allows changes only by pull request",
    "required_status_checks": "requires checks to pass before a push",
}
_PATTERN_RULES = {
    "branch_name_pattern",
    "commit_message_pattern",
    "commit_author_email_pattern",
    "committer_email_pattern",
}


def github_checks(
    profile: Profile, address: Address, base_branch: str, retry_s: float
) -> list[Check]:
    forget_denials()  # the owner may just have granted something
    checks = _Checks(Api(address, retry_s, profile=profile), profile, base_branch)
    first = check("GitHub repository", checks.repository)
    if first.status == "failed":
        return [first]

    rest = {
        "GitHub permissions": checks.permissions,
        "GitHub read token": checks.read_token,
        "branch rules": checks.branch_rules,
        "draft support": checks.drafts,
    }
    if profile.publication.fork:
        rest["fork"] = checks.fork
    if profile.publication.reviewers:
        rest["reviewers"] = checks.reviewers
    if profile.publication.labels:
        rest["labels"] = checks.labels
    return [first, *(check(name, examine) for name, examine in rest.items())]


def _workflows(client: Client, branch: str) -> set[tuple[str, str]]:
    """The name and hash of each entry."""
    path = f"{client.path('contents/.github/workflows')}?{urlencode({'ref': branch})}"
    listed: object = client.find(path)
    return {(one["name"], one["sha"]) for one in listed} if isinstance(listed, list) else set()


class _Checks:
    """Each public method is one check. It returns what it found, or raises a doubt or a refusal."""

    def __init__(self, api: Api, profile: Profile, base_branch: str) -> None:
        self.api = api
        self.address = api.address
        self.profile = profile
        self.wanted = profile.publication
        self.base_branch = base_branch

    def repository(self) -> str:
        client, slug = self.api.reader, self.address.slug
        found = client.get(client.path())
        if found["archived"]:
            raise Refusal("forge_refused", f"{slug} is archived. Unarchive it in its settings.")
        if found["full_name"].lower() != slug.lower():
            message = f"{slug} has moved. Set `repository` to {found['html_url']}."
            raise Refusal("forge_refused", message)
        if not found["has_issues"]:
            raise CheckWarning(f"{slug} has issues turned off. To hand over issues, turn them on.")
        return f"{slug} on {self.address.web}, {'private' if found['private'] else 'public'}."

    def permissions(self) -> str:
        client, pushes_here = self.api.writer, not self.wanted.fork
        if isinstance(client.credential, Installation):
            return _app_permissions(client.credential, pushes_here)
        return _token_permissions(client, self.base_branch, pushes_here)

    def read_token(self) -> str:
        reader, main = self.api.to_fetch(), self.api.reader.credential
        if isinstance(reader, Installation):
            return "Source is fetched with a token of the App that can only read."
        if reader.token() is None:
            return "Source is fetched with no token."
        client = self.api.client(reader)
        client.read(f"{client.path('branches')}?per_page=1")
        own = self.profile.credentials
        writer = own.github_token_env or "GITHUB_TOKEN"
        if main.name == writer and reader.account == main.account:
            unnamed = "`credentials.github_read_token_env`" if own.github_token_env else None
            where = own.github_read_token_env or unnamed or "GITHUB_READ_TOKEN"
            raise CheckWarning(
                f"Source is fetched with the token that can write. Set {where} to "
                "another, which has only contents=read."
            )
        return f"Source is fetched with {reader.name}."

    def branch_rules(self) -> str:
        prefix, target = self.wanted.branch_prefix, push_target(self.address, self.wanted.fork)
        client = self.api.at(target).reader
        rules = {rule["type"] for rule in rules_for(client, f"{prefix}preflight")}
        if obstacles := [why for rule, why in _BLOCKING_RULES.items() if rule in rules]:
            message = (
                f"A ruleset of {target.slug} covers {prefix}* branches and {'; '.join(obstacles)}. "
                "Exclude them from it, change `publication.branch_prefix`, or set "
                "`publication.fork`. If fixwright is on its bypass list, the push will still work."
            )
            raise Refusal("push_refused", message)
        if patterns := sorted(rules & _PATTERN_RULES):
            raise CheckWarning(
                f"A ruleset holds {prefix}* branches to {', '.join(patterns)}. See that "
                "`publication.branch_prefix` and `publication.commit_format` satisfy it."
            )
        required = (
            ", ".join(sorted(required_checks(self.api.reader, self.base_branch))) or "no checks"
        )
        return f"No ruleset stops {prefix}* branches. {self.base_branch} requires {required}."

    def drafts(self) -> str:
        client = self.api.reader
        if not self.wanted.draft:
            return "Not needed: `publication.draft` is false."
        if not client.get(client.path())["private"]:
            return "Every public repository has drafts."
        recent = islice(client.each_if_allowed(client.path("pulls"), state="open"), PAGE)
        if any(pull.get("draft") for pull in recent):
            return "It has a draft pull request now."
        if self._is_on_free_plan():
            raise CheckWarning(
                "A private repository on this plan may have no draft pull requests. If GitHub "
                "refuses one, none is opened: upgrade, or set `publication.draft` to false."
            )
        return "Its plan should have drafts; only opening one can prove it."

    def _is_on_free_plan(self) -> bool:
        """GitHub names the plan only to its owner, but offers an upgrade to anyone."""
        client = self.api.reader
        try:
            client.read(client.path("rules/branches", self.base_branch))
        except Denied as denied:
            return "upgrade" in denied.reason
        return False

    def fork(self) -> str:
        fork, slug = push_target(self.address, self.wanted.fork), self.address.slug
        if fork.owner.lower() == self.address.owner.lower():
            message = f"`publication.fork` must have another owner than {slug} has."
            raise Refusal("bad_input", message)
        client = self.api.at(fork).writer
        found = client.get(client.path())
        origins = [found.get(key) or {} for key in ("parent", "source")]
        if not any(one.get("full_name", "").lower() == slug.lower() for one in origins):
            message = f"{fork.slug} is not a fork of {slug}. Fork it, and name that instead."
            raise Refusal("forge_refused", message)
        if _lacks_push(client):
            message = f"{client.credential.name} cannot push to {fork.slug}. Give it write access."
            raise Refusal("forge_refused", message)
        doubts = self._doubts_of_sync(client, found["default_branch"])
        if found["private"] and isinstance(client.credential, Installation):
            doubts.append(
                f"The App's token for {slug} cannot read the private {fork.slug}, so GitHub may "
                "refuse the pull request. Use a classic token, or `publication.hold` and no fork."
            )
        if doubts:
            raise CheckWarning(" ".join(doubts))
        return f"{fork.slug} is a fork of {slug}, and {client.credential.name} has write access."

    def _doubts_of_sync(self, fork: Client, its_default: str) -> list[str]:
        """Only a doubt, since GitHub takes a workflow file that any branch of the fork has."""
        base, slug = self.base_branch, fork.address.slug
        theirs = _workflows(fork, base if head_of(fork, base) else its_default)
        if not (differing := {name for name, _ in _workflows(self.api.reader, base) ^ theirs}):
            return []
        return [
            f"{slug} differs from {self.address.slug} in .github/workflows "
            f"({', '.join(sorted(differing))}), so GitHub may refuse every push. Press Sync fork "
            f"on its page, or run `gh repo sync {slug} --branch {base}` as someone who may "
            "change workflows."
        ]

    def reviewers(self) -> str:
        if unknown := [name for name in self.wanted.reviewers if not self._can_review(name)]:
            raise CheckWarning(
                f"GitHub shows no access to {self.address.slug} for {', '.join(unknown)}. Grant "
                "it, or correct `publication.reviewers`. Seeing a team needs members=read."
            )
        return ", ".join(self.wanted.reviewers)

    def _can_review(self, name: str) -> bool:
        client = self.api.reader
        organisation, _, team = name.partition("/")
        try:
            if not team:
                return access_of(client, name) != "none"
            found = client.find(f"/orgs/{quote(organisation)}/teams/{quote(team.lower())}")
        except Denied:
            return False
        return found is not None and organisation.lower() == self.address.owner.lower()

    def labels(self) -> str:
        client = self.api.reader
        known = {label["name"].casefold() for label in client.each(client.path("labels"))}
        if missing := [name for name in self.wanted.labels if name.casefold() not in known]:
            raise CheckWarning(
                f"{self.address.slug} has no label {', '.join(missing)}. Create it, or correct "
                f"`publication.labels`.{did_you_mean(missing[0], known)}"
            )
        return ", ".join(self.wanted.labels)


def _lacks_push(client: Client) -> bool:
    if isinstance(client.credential, Installation):
        return not grants(client.credential.describe()["permissions"], "contents", "write")
    # For a token, GitHub reports the role of its owner. An installation has none.
    role = client.get(client.path()).get("permissions", {})
    return not is_installation(client) and not role.get("push")


def _app_permissions(app: Installation, pushes_here: bool) -> str:
    granted = app.describe()["permissions"]
    needed = {"contents": "write" if pushes_here else "read", "pull_requests": "write"}
    where = "in the App's settings, and accept the change on its installation"
    if missing := [f"{name}={at}" for name, at in needed.items() if not grants(granted, name, at)]:
        raise Refusal("forge_refused", f"{app.name} lacks {', '.join(missing)}. Grant it {where}.")

    doubts = [
        f"Without {name}={TO_CALL[name]}, {loss}: grant it {where}."
        for name, loss in _LOST_WITHOUT.items()
        if not grants(granted, name, TO_CALL[name])
    ]
    if not grants(granted, "contents", "write"):
        doubts.append(_NO_REDRAFT)
    if excess := sorted(granted.keys() - TO_CALL.keys()):
        doubts.append(f"fixwright never asks for {', '.join(excess)}: take that from the App.")
    if doubts:
        raise CheckWarning(" ".join(doubts))
    return f"{app.name} has all that is needed."


def _token_permissions(client: Client, base_branch: str, pushes_here: bool) -> str:
    name, slug = client.credential.name, client.address.slug
    doubts = []
    if _lacks_push(client):
        lack = f"The owner of {name} has no write access to {slug}"
        if pushes_here:
            raise Refusal("forge_refused", f"{lack}. Grant it, or set `publication.fork`.")
        doubts.append(
            f"{lack}, so it cannot set labels, reviewers or a status, nor tell a maintainer's "
            "label or review from a stranger's. Grant it to have those."
        )

    client.read(f"{client.path('pulls')}?per_page=1")
    client.find(client.path("git/ref/heads", base_branch))
    probes = {
        "issues": client.path("issues"),
        "statuses": client.path("commits", base_branch, "status"),
        "checks": client.path("commits", base_branch, "check-runs"),
        "actions": client.path("actions/workflows"),
    }
    doubts += [
        f"Without {permission}={TO_CALL[permission]}, {_LOST_WITHOUT[permission]}: "
        + (_NO_CHECKS if permission == "checks" else f"grant it to {name}.")
        for permission, path in probes.items()
        if _is_forbidden(client, path)
    ]

    repository = client.read(client.path())
    scopes = repository.headers.get("x-oauth-scopes")
    if scopes is not None:
        doubts += _doubts_of_scopes(name, scopes, repository.data["private"])
    if doubts:
        raise CheckWarning(" ".join(doubts))
    if scopes is not None:
        return f"{name} has the scopes that are needed."
    return (
        f"{name} can read pull requests, issues, statuses and checks. GitHub does not tell whether "
        "it may also write contents, pull requests, issues and statuses, as it must."
    )


def _is_forbidden(client: Client, path: str) -> bool:
    try:
        client.read(f"{path}?per_page=1")
    except Denied as denied:
        return denied.status == 403
    return False


def _doubts_of_scopes(name: str, header: str, private: bool) -> list[str]:
    scopes = set(header.replace(",", " ").split())
    needed = "repo" if private else "public_repo"
    if not scopes & {"repo", needed}:
        raise Refusal("forge_refused", f"{name} lacks the scope {needed}. Add it to the token.")
    if excess := sorted(scopes - _ENOUGH_SCOPES):
        return [
            f"{name} has scopes that fixwright never needs: {', '.join(excess)}. "
            "Remove them, or use a fine-grained token for this one repository."
        ]
    return []
