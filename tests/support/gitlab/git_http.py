"""Git's smart HTTP protocol, behind the same tokens as the API."""

import re

from tests.support.github.git_http import plain, run_service, service_of
from tests.support.gitlab.access import DEVELOPER, REPORTER
from tests.support.gitlab.errors import Refused

_PATH = re.compile(r"/(.+?)(?:\.git)?/(?:info/refs|git-upload-pack|git-receive-pack)")
_SETTINGS = (
    *("-c", "uploadpack.allowAnySHA1InWant=true"),
    *("-c", "receive.hideRefs=refs/merge-requests"),
    *("-c", "receive.advertisePushOptions=true"),
)
_PROTECTED = "GitLab: You are not allowed to push code to protected branches on this project."


def answer_git(gitlab, request):
    found = _PATH.fullmatch(request.path)
    if not (service := found and service_of(request)):
        gitlab.complaints.append(f"{request.method} {request.path} is no route")
        return plain(404, "Not Found")

    repo, pushing = gitlab.repos.get(found[1].lower()), service == "git-receive-pack"
    try:
        token = gitlab.access.holder(request.headers)
    except Refused:
        return _challenge()
    if refusal := _refusal(gitlab, request, token, repo, pushing):
        return refusal

    repo.follow_branches()
    if not (pushing and request.method == "POST"):
        return run_service(repo.path, request, _SETTINGS)
    branches, options = _pushed(request.body)
    if any(repo.role_of(token.login) < repo.role_to_push(each) for each in branches):
        return run_service(repo.path, request, (*_SETTINGS, *_declining(gitlab.folder)))
    answer = run_service(repo.path, request, _SETTINGS)
    for each in filter(None, (repo, repo.parent)):
        each.follow_branches(token.login, options)
    return answer


def _refusal(gitlab, request, token, repo, pushing):
    if repo and not repo.private and not pushing:
        return None
    is_basic = request.headers.get("Authorization", "").lower().startswith("basic ")
    if not (token and is_basic and token.allows("read_repository")):
        return _challenge()
    role = repo.role_of(token.login) if repo else 0
    if repo is None or (repo.private and not role):
        why = "could not be found or you don't have permission to view it."
        return plain(404, f"The project you were looking for {why}")
    if not pushing:
        why = "You are not allowed to download code from this project."
        return plain(403, why) if role < REPORTER else None
    if role < DEVELOPER or not token.allows("write_repository"):
        gitlab.complaints.append(f"{request.path} needs write_repository and a Developer")
        return plain(403, "You are not allowed to push code to this project.")
    if repo.settings["archived"]:
        return plain(403, "You can't push code to an archived project.")
    return None


def _challenge():
    answer = plain(401, "HTTP Basic: Access denied.")
    answer.headers["WWW-Authenticate"] = 'Basic realm="GitLab"'
    return answer


def _pushed(body):
    """The branches that a push names, and its options: two lists of packets before the pack."""
    sections, at = [[]], 0
    while len(sections) < 3 and re.fullmatch(rb"[0-9a-f]{4}", body[at : at + 4]):
        if size := int(body[at : at + 4], 16):
            sections[-1].append(body[at + 4 : at + size].decode().partition("\0")[0].strip())
        else:
            sections.append([])
        at += size or 4
    commands, options, *_ = *sections, []
    return [x.partition(" refs/heads/")[2] for x in commands if " refs/heads/" in x], options


def _declining(folder):
    hook = folder / "declining" / "pre-receive"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\necho '{_PROTECTED}' >&2\nexit 1\n")
    hook.chmod(0o755)
    return "-c", f"core.hooksPath={hook.parent}"
