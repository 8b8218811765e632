"""Users, tokens, projects, members, labels and branches."""

from tests.support.gitlab import views
from tests.support.gitlab.access import DEVELOPER, GUEST
from tests.support.gitlab.errors import not_found
from tests.support.gitlab.routing import PAGING, route


@route("GET /version", scope="read_user")
@route("GET /metadata", scope="read_user")
def version(call):
    return {"version": call.gitlab.version, "revision": "0123456789a", "enterprise": False}


@route("GET /user", scope="read_user")
def own_user(call):
    return views.user(call.gitlab, call.by) | {"bot": call.gitlab.access.user(call.by).bot}


@route("GET /users", takes={"username": str, **PAGING}, scope="read_user")
def users(call):
    wanted = call.given.get("username", "").lower()
    names = [name for name in call.gitlab.access.users if wanted in ("", name.lower())]
    return call.page(names, lambda name: views.user(call.gitlab, name))


@route("GET /users/#", scope="read_user")
def user(call, number):
    if not (found := call.gitlab.access.user_with(int(number))):
        raise not_found("User")
    return views.user(call.gitlab, found.username) | {"bot": found.bot}


@route("GET /personal_access_tokens/self", scope=None)
def own_token(call):
    token = call.token
    return {
        "id": token.id,
        "name": "fixwright",
        "user_id": call.gitlab.access.user(token.login).id,
        "scopes": list(token.scopes),
        "active": True,
        "revoked": False,
        "expires_at": token.expires_at,
    }


@route("GET ~", GUEST)
def project(call):
    repo = call.repo
    if call.token is None:
        return views.basic_project(repo)
    roles = call.gitlab.access.roles
    inherited = call.gitlab.access.members(repo.owner).get(call.by)
    levels = {"project_access": roles[repo.slug].get(call.by), "group_access": inherited}
    permissions = {name: role and {"access_level": role} for name, role in levels.items()}
    return views.project(repo) | {"permissions": permissions}


def _members(call, inherited):
    call.require_token()
    roles = call.gitlab.access.members(call.repo.slug) if inherited else call.repo.roles
    return [views.user(call.gitlab, name) | {"access_level": role} for name, role in roles.items()]


@route("GET ~/members(/all|)", GUEST, {"query": str, **PAGING})
def members(call, inherited):
    part = call.given.get("query", "").lower()
    return call.page([x for x in _members(call, inherited) if part in x["username"].lower()])


@route("GET ~/members(/all|)/#", GUEST)
def member(call, inherited, number):
    for each in _members(call, inherited):
        if each["id"] == int(number):
            return each
    raise not_found()


@route("GET ~/labels", GUEST, {"search": str, "include_ancestor_groups": bool, **PAGING})
def labels(call):
    call.require_token()
    part = call.given.get("search", "").lower()
    names = sorted(name for name in call.repo.known_labels if part in name.lower())
    return call.page(names, lambda name: views.label(call.repo, name))


@route("GET ~/repository/branches/*")
def branch(call, name):
    repo = call.repo
    if name not in repo.branches:
        raise not_found("Branch")
    return {
        "name": name,
        "commit": {"id": repo.branches[name]},
        "default": name == repo.default_branch,
        "protected": repo.is_protected(name),
        "developers_can_push": repo.is_protected(name) and repo.role_to_push(name) <= DEVELOPER,
        "can_push": bool(call.token) and repo.role_of(call.by) >= repo.role_to_push(name),
    }


@route("GET ~/protected_branches", takes=PAGING)
def protected_branches(call):
    def view(pattern):
        levels = [{"access_level": call.repo.protected[pattern]}]
        rules = {"push_access_levels": levels, "merge_access_levels": levels}
        return {"name": pattern, "allow_force_push": False, **rules}

    return call.page(list(call.repo.protected), view)
