"""Git's smart HTTP protocol, behind the same tokens as the API."""

import re

from tests.support.bare import git
from tests.support.github.access import can_see, may
from tests.support.github.messages import Answer, Refused

_PATH = re.compile(r"/([^/]+/[^/]+?)(?:\.git)?/(info/refs|git-upload-pack|git-receive-pack)")
_SETTINGS = "-c", "uploadpack.allowAnySHA1InWant=true", "-c", "receive.hideRefs=refs/pull"


def answer_git(github, request):
    found = _PATH.fullmatch(request.path)
    if not (service := found and service_of(request)):
        github.complaints.append(f"{request.method} {request.path} is no route")
        return plain(404, "Not Found")

    repo, pushing = github.repos.get(found[1].lower()), service == "git-receive-pack"
    if refusal := _refusal(github, request, repo, "write" if pushing else "read"):
        return refusal

    repo.follow_branches()
    answer = run_service(repo.path, request, _SETTINGS)
    if pushing and request.method == "POST":
        github.follow_branches()
    return answer


def service_of(request):
    last = request.path.rpartition("/")[2]
    service = request.query.get("service") if last == "refs" else last
    return service if service in ("git-upload-pack", "git-receive-pack") else None


def run_service(folder, request, settings, env=()):
    service, advertising = service_of(request), request.path.endswith("/info/refs")
    protocol = "" if service == "git-receive-pack" else request.headers.get("Git-Protocol", "")
    options = ["--stateless-rpc", *(["--advertise-refs"] if advertising else [])]
    command = *settings, service.removeprefix("git-"), *options, "."
    env = {"GIT_PROTOCOL": protocol, **dict(env)}
    said = git(folder, *command, stdin=request.body, env=env, check=False)
    if advertising and "version=2" not in protocol:
        banner = f"# service={service}\n"
        said = f"{len(banner) + 4:04x}{banner}0000".encode() + said
    kind = "advertisement" if advertising else "result"
    return Answer(said, headers={"Content-Type": f"application/x-{service}-{kind}"})


def _refusal(github, request, repo, level):
    challenge = plain(401, "Invalid username or token.")
    challenge.headers["WWW-Authenticate"] = 'Basic realm="GitHub"'
    try:
        token = github.access.holder(request.headers)
    except Refused:
        return challenge
    if token and not request.headers["Authorization"].lower().startswith("basic "):
        return challenge

    if repo and can_see(token, repo) and may(token, repo, "contents", level):
        frozen = repo.archived and level == "write"
        return plain(403, "This repository was archived so it is read-only.") if frozen else None
    if token is None:
        return challenge
    if repo is None or not can_see(token, repo):
        return plain(404, "Repository not found.")
    github.complaints.append(f"{request.method} {request.path} needs contents={level}")
    return plain(403, "Write access to repository not granted.")


def plain(status, text):
    return Answer(text.encode(), status, {"Content-Type": "text/plain"})
