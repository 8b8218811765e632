"""Pull requests: finding and opening them, and what maintainers say in their reviews."""

from collections.abc import Sequence

from fixwright.domain.errors import Refusal
from fixwright.domain.forge import ChangeRequest, Pull
from fixwright.forges.api import Json, Unanswered
from fixwright.forges.conversation import request_text
from fixwright.forges.github.checks import failed_checks
from fixwright.forges.github.client import Client, Denied
from fixwright.forges.github.credentials import TO_DRAFT, Api
from fixwright.forges.github.posting import ensure_comment, ensure_status, safe_body, safe_title
from fixwright.forges.github.users import can_write, is_known_writer, is_us, login_of
from fixwright.forges.protocol import CiRelease, PullRequestApi, Status

NEWEST_OPEN = 50

_VERDICTS = "APPROVED", "CHANGES_REQUESTED", "DISMISSED"  # a mere comment changes no verdict
_TO_DRAFT = """mutation($id: ID!) {
  convertPullRequestToDraft(input: {pullRequestId: $id}) { clientMutationId }
}"""


class GitHubPulls(PullRequestApi, CiRelease):
    def __init__(self, api: Api) -> None:
        self._api = api

    def require(self, number: int) -> Pull:
        client = self._api.reader
        return _pull_of(client.get(client.path("pulls", number)))

    def get(self, number: int) -> Pull | None:
        try:
            return self.require(number)
        except Refusal as refusal:
            if refusal.code != "forge_refused":
                raise
            return None

    def find(self, head_owner: str, branch: str) -> Pull | None:
        """The open one from that branch, else the newest. GitHub ignores a bad filter."""
        client = self._api.reader
        head = f"{head_owner}:{branch}"
        found = [
            _pull_of(item)
            for item in client.each(client.path("pulls"), state="all", head=head)
            if item["head"]["ref"] == branch
            and login_of(item["head"]["user"]).lower() == head_owner.lower()
        ]
        return max(found, key=lambda one: (one.state == "open", one.number), default=None)

    def open_against(self, base_branch: str) -> list[Pull]:
        client = self._api.reader
        listed = client.each(
            client.path("pulls"), state="open", base=base_branch, sort="updated", direction="desc"
        )
        found = {}
        for item in listed:
            found[item["number"]] = _pull_of(item)
            if len(found) == NEWEST_OPEN:
                break
        return list(found.values())

    def ensure(
        self, *, head_owner: str, branch: str, base_branch: str, title: str, body: str, draft: bool
    ) -> Pull:
        """One that exists is returned as it is, even if it was closed."""
        client = self._api.writer
        wanted: Json = {
            "title": safe_title(title),
            "body": safe_body(body),
            "head": f"{head_owner}:{branch}",
            "base": base_branch,
            "draft": draft,
        }
        return client.retry(lambda: self.find(head_owner, branch) or _open(client, wanted))

    def ensure_description(self, number: int, title: str, body: str) -> None:
        client = self._api.writer
        path = client.path("pulls", number)
        wanted = {"title": safe_title(title), "body": safe_body(body)}

        def attempt() -> None:
            now = client.get(path)
            if any((now[field] or "").strip() != text.strip() for field, text in wanted.items()):
                client.write("PATCH", path, wanted)

        client.retry(attempt)

    def ensure_draft(self, number: int) -> bool:
        """False if the plan has no drafts, or the credential may not. Only GraphQL can do it."""
        client = self._api.client(self._api.to_write(TO_DRAFT))

        def attempt() -> bool:
            now = client.get(client.path("pulls", number))
            if now.get("draft"):
                return True
            mutation = {"query": _TO_DRAFT, "variables": {"id": now["node_id"]}}
            return not client.write("POST", client.graphql_url, mutation).get("errors")

        try:
            return client.retry(attempt)
        except Refusal as refusal:
            if refusal.code != "forge_refused":
                raise
            return False

    def last_ready_event(self, number: int) -> int:
        client = self._api.reader
        events = client.each(client.path("issues", number, "events"))
        return max(
            (each["id"] for each in events if each["event"] == "ready_for_review"), default=0
        )

    def ensure_labels(self, number: int, labels: Sequence[str]) -> None:
        client = self._api.writer
        path = client.path("issues", number, "labels")

        def attempt() -> None:
            present = {label["name"].casefold() for label in client.each(path)}
            if missing := [label for label in labels if label.casefold() not in present]:
                client.write("POST", path, {"labels": missing})

        client.retry(attempt)

    def ensure_reviewers(self, number: int, reviewers: Sequence[str]) -> None:
        """ORG/TEAM names a team. Whoever has reviewed is not asked again, nor is the author."""
        client = self._api.writer
        path = client.path("pulls", number)

        def attempt() -> None:
            now = client.get(path)
            reviewed = [review["user"] for review in client.each(f"{path}/reviews")]
            not_to_ask = [now["user"], *(now.get("requested_reviewers") or []), *reviewed]
            logins = {login_of(user).lower() for user in not_to_ask}
            slugs = {team["slug"].lower() for team in now.get("requested_teams") or []}

            users = [name for name in reviewers if "/" not in name and name.lower() not in logins]
            teams = [name.partition("/")[2].lower() for name in reviewers if "/" in name]
            teams = [slug for slug in teams if slug not in slugs]
            if users or teams:
                wanted = {"reviewers": users, "team_reviewers": teams}
                client.write("POST", f"{path}/requested_reviewers", wanted)

        client.retry(attempt)

    def ensure_status(self, commit: str, state: Status, description: str) -> None:
        ensure_status(self._api.writer, commit, state, description)

    def ensure_comment(self, number: int, key: str, text: str) -> None:
        ensure_comment(self._api.writer, number, key, text)

    def failed_checks(self, base_branch: str, commit: str) -> ChangeRequest | None:
        return failed_checks(self._api.reader, base_branch, commit)

    def change_requests(self, number: int) -> list[ChangeRequest]:
        client = self._api.reader
        standing = {
            login: review
            for login, review in _verdicts(client, number).items()
            if review["state"] == "CHANGES_REQUESTED"
            and can_write(client, login)
            and not is_us(client, login)
        }
        # The list for a single review gives positions in the diff, and no line numbers.
        inline = list(client.each(client.path("pulls", number, "comments"))) if standing else []
        return [
            ChangeRequest(key=f"review:{review['id']}", by=login, text=_text_of(review, inline))
            for login, review in standing.items()
        ]

    def is_approved(self, number: int, commit: str) -> bool:
        client = self._api.reader
        return any(
            (review["state"], review["commit_id"]) == ("APPROVED", commit)
            and is_known_writer(client, login)
            for login, review in _verdicts(client, number).items()
        )


def _open(client: Client, wanted: Json) -> Pull:
    try:
        return _pull_of(client.write("POST", client.path("pulls"), wanted))
    except Denied as denied:
        if "fork_collab" in denied.reason and "maintainer_can_modify" not in wanted:
            # By default maintainers may push to a fork's branch, which not everyone can grant.
            return _open(client, wanted | {"maintainer_can_modify": False})
        if "already exists" in denied.reason:
            raise Unanswered("It has the pull request, but does not list it yet.") from None
        if "no commits between" in denied.reason:
            message = f"{wanted['head']} has no commit that {wanted['base']} lacks."
            raise Refusal("no_change", message) from None
        if "draft pull requests are not supported" in denied.reason:
            message = (
                f"{client.address.slug} does not offer draft pull requests. To open them ready "
                "for review, set `publication.draft` to false in the profile."
            )
            raise Refusal("no_drafts", message) from None
        raise


def _pull_of(item: Json) -> Pull:
    merged = bool(item["merged_at"])
    head, base = item["head"], item["base"]
    return Pull(
        number=item["number"],
        url=item["html_url"],
        title=item["title"],
        author=login_of(item["user"]),
        state="merged" if merged else item["state"],
        branch=head["ref"],
        head=head["sha"],
        from_fork=not head["repo"] or head["repo"]["id"] != base["repo"]["id"],
        draft=bool(item.get("draft")),
        merge_commit=item["merge_commit_sha"] if merged else None,  # until then, a trial merge
    )


def _verdicts(client: Client, number: int) -> dict[str, Json]:
    """Each reviewer's latest verdict."""
    reviews = client.each(client.path("pulls", number, "reviews"))
    return {login_of(one["user"]): one for one in reviews if one["state"] in _VERDICTS}


def _text_of(review: Json, inline: list[Json]) -> str:
    own = [one for one in inline if one["pull_request_review_id"] == review["id"]]
    parts = [review["body"], *(f"{_place_of(one)}: {one['body']}" for one in own)]
    return request_text(parts)


def _place_of(comment: Json) -> str:
    line = comment.get("line") or comment.get("original_line")
    return f"{comment['path']}:{line}" if line else str(comment["path"])
