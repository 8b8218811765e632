"""The pull requests that might already fix a case: ours, and others' that touch the service."""

from contextlib import suppress
from functools import cached_property

from fixwright.capabilities.publication import PullRequestRefs, Remediation
from fixwright.capabilities.source import ResolveRevisions
from fixwright.domain.case import PullRequest
from fixwright.domain.errors import Refusal
from fixwright.domain.forge import Pull
from fixwright.domain.redaction import redact
from fixwright.domain.service_view import ServiceView
from fixwright.domain.text import one_line
from fixwright.forges.branches import SPARE_NUMBERS_FROM
from fixwright.forges.merges import CASE_TRAILER
from fixwright.forges.protocol import Forge, OurChange, RequestState
from fixwright.mesh.node import Call
from fixwright.store.pull_requests import Publication

MAX_BY_OTHERS = 10
MAX_FILES = 100
FILES_LISTED = 8
OURS_LISTED = 100


class ExistingRequests:
    def __init__(self, call: Call, forge: Forge) -> None:
        self._call = call
        self._forge = forge
        self._remote = forge.remote

    def listed(self) -> list[Remediation]:
        ours = [
            Remediation(
                number=each.pull_request.number,
                state=self._state(each).state,
                title=each.pull_request.title,
                case=each.case,
                group=each.group,
                files=each.files,
            )
            for each in self._ours[:OURS_LISTED]
        ]
        return [*ours, *self._by_others()]

    def locate(self, number: int) -> PullRequestRefs:
        for each in self._ours:
            if each.pull_request.number == number:
                return self._located(each)
        if self._forge.pulls:
            pull = self._forge.pulls.get(number)
        else:
            pull = next((each for each in self._open_requests() if each.number == number), None)
        merge_base = pull and pull.state == "open" and self._merge_base(pull.head)
        if not (pull and merge_base):
            raise Refusal("not_found", f"There is no open pull request {number}.")
        return PullRequestRefs(
            pull_request=PullRequest(
                repository=self._forge.name,
                base=merge_base,
                title=_safe_line(pull.title),
                body="",
                **pull.model_dump(include={"number", "url", "branch"}),
            ),
            case="",
            candidate="",
            state="open",
            in_base=False,
            merge_base=merge_base,
            head=pull.head,
        )

    @cached_property
    def _ours(self) -> list[Publication]:
        opened = self._call.store.pull_requests.opened(self._call.profile.service)
        return [self._numbered(each) for each in opened if self._belongs_here(each)]

    def _numbered(self, publication: Publication) -> Publication:
        """A branch from before the forge had a token must not pass for one of its requests."""
        request = publication.pull_request
        if self._forge.following(request) is self._forge:
            return publication
        request = request.model_copy(update={"number": SPARE_NUMBERS_FROM + request.number})
        return publication.model_copy(update={"pull_request": request})

    def _open_requests(self) -> list[Pull]:
        """A lost case's is tried as a person's is, except by `fix`, which may run in any home."""
        call = self._call
        if call.scope.case is None or call.case.policy.is_one_shot:
            return self._forge.open_requests(lambda _: True)
        return self._forge.open_requests(lambda case: bool(call.store.cases.among([case])))

    def _belongs_here(self, other: Publication) -> bool:
        """`fix` may be run from any revision."""
        remote, base = self._remote, other.pull_request.base
        forge = self._forge.following(other.pull_request)
        if not forge.has_request(other.pull_request, other.commit):
            return False
        if self._call.scope.case is None or not self._call.case.policy.is_one_shot:
            return True
        return bool(remote.mirror.commit_of(base)) and remote.mirror.contains(
            remote.base_head, base
        )

    def _state(self, publication: Publication) -> RequestState:
        return state_of(self._call, self._forge, publication)

    def _located(self, publication: Publication) -> PullRequestRefs:
        at, mirror = self._state(publication), self._remote.mirror
        merge_base, in_base = self._merge_base(at.head), False
        if at.merge_commit:
            base = self._call.ask(ResolveRevisions()).base
            for commit in (base, at.merge_commit):
                mirror.ensure(commit)
            in_base = mirror.contains(base, at.merge_commit)
        return PullRequestRefs(
            pull_request=publication.pull_request,
            case=publication.case,
            candidate=publication.candidate,
            state=at.state,
            in_base=in_base,
            merge_base=(at.state == "open" and merge_base) or publication.pull_request.base,
            head=at.head,
        )

    def _merge_base(self, head: str) -> str | None:
        with suppress(Refusal):  # its branch may be deleted, and its commits gone
            self._remote.mirror.ensure(head)
            return self._remote.mirror.merge_base(self._remote.base_head, head)
        return None

    def _by_others(self) -> list[Remediation]:
        """Anyone may open one, so what each can cost in runs and in a prompt is bounded."""
        call = self._call
        found: list[Remediation] = []
        ours = {each.pull_request.number for each in self._ours}
        unrecorded = call.scope.case and call.store.pull_requests.intended(call.scope.case)
        for pull in self._open_requests():
            is_ours = pull.number in ours or (
                unrecorded and pull.branch == unrecorded.pull_request.branch
            )
            if is_ours or len(found) == MAX_BY_OTHERS:
                continue
            touched = self._touched(pull)
            files = [path for path in touched[:MAX_FILES] if call.profile.changes.allows(path)]
            if files and len(touched) <= MAX_FILES:
                about = {
                    "number": pull.number,
                    "title": _safe_line(pull.title),
                    "author": pull.author,
                }
                shown = [_safe_line(path) for path in files[:FILES_LISTED]]
                found.append(Remediation(state="open", case="", group="", files=shown, **about))
        return found

    def _touched(self, pull: Pull) -> list[str]:
        """The service's files that it changes, from the service's root."""
        if (merge_base := self._merge_base(pull.head)) is None:
            return []
        view = ServiceView.of(self._call.profile)
        changed = self._remote.mirror.changed(merge_base, pull.head, view.root)
        return [view.from_root(path) for path in changed if view.shows(path)]


def forge_of_case(call: Call, forge: Forge, case_id: str) -> Forge:
    published = call.store.pull_requests.published(case_id)
    return forge.following(published.pull_request) if published else forge


def state_of(call: Call, forge: Forge, publication: Publication) -> RequestState:
    request, view = publication.pull_request, ServiceView.of(call.profile)

    def rebuild() -> str | None:
        if not forge.remote.mirror.commit_of(request.base):
            return None
        with suppress(Refusal):  # its files may have been pruned
            patch = call.store.records(publication.case).patch(publication.candidate)
            message = f"{CASE_TRAILER} {publication.case}\n"
            return forge.remote.mirror.commit(request.base, view.root, patch, message, at=0)
        return None

    sources = [view.from_top(path) for path in publication.files]
    change = OurChange(publication.commit, sources, rebuild)
    return forge.following(request).state_of(request, change)


def _safe_line(text: str) -> str:
    return one_line(redact(text), 120)
