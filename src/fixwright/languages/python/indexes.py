"""Where uv looks for packages: the profile's `indexes`, and what our own variables say.

No login is in the installer's variables. A requirement could have uv expand one into any address,
a project could give an index of its own the name of one, and a build script could read them all.
"""

import json
import re
import tomllib
from collections.abc import Iterator, Sequence
from urllib.parse import quote

from fixwright import forges
from fixwright.domain.errors import Refusal
from fixwright.domain.profile import Index
from fixwright.sandbox.dependencies import without_login
from fixwright.sandbox.toolchain import connection_settings
from fixwright.settings.environment import inherited, not_set, variable

_CONNECTION = ("UV_NATIVE_TLS", "UV_SYSTEM_CERTS", "UV_HTTP_TIMEOUT", "UV_INDEX_STRATEGY")
_FORGES = "|".join(each.prefix for each in forges.variables() if each.is_reserved)
_OUR_KEYS = re.compile(rf"(OPENROUTER|{_FORGES}|OTEL|FIXWRIGHT(?!_INDEX_))_\w+")
_NAMED = re.compile(r"([\w.-]+)=(.*)")


def installer_settings() -> dict[str, str]:
    """The only variables of ours that the installer sees."""
    return {n: variable(n) for n in _CONNECTION if variable(n)} | connection_settings()


def uv_configuration(indexes: Sequence[Index]) -> str:
    """A `uv.toml` with the indexes in order, each with its login in its address."""
    own = [
        _with_login(each.url, each.username, _password(each.password_env))
        if each.password_env
        else each.url
        for each in indexes
    ]
    tables = [f"url = {_quoted(url)}" for url in (*own, *_extra())]
    tables += [f"url = {_quoted(url)}\ndefault = true" for url in _default()]
    return "".join(f"[[index]]\n{table}\n" for table in tables)


def addresses(indexes: Sequence[Index]) -> list[str]:
    """What decides an environment. A new password does not."""
    ours = (" ".join(each) for each in (_extra(), _default()))
    return [*(each.url for each in indexes), *map(without_login, ours)]


def with_our_logins(options: Sequence[str], indexes: Sequence[Index]) -> list[str]:
    """A requirements file may name one of ours, with a login such as ${TOKEN} that is not set."""
    ours = {index.url.rstrip("/") for index in indexes}
    bare = ((option, without_login(option)) for option in options)
    return [plain if plain.split()[-1].rstrip("/") in ours else option for option, plain in bare]


def require_declared(pyproject: str, indexes: Sequence[Index], options: Sequence[str]) -> None:
    """Without the project's own index, its private names would be taken from the public one."""
    if _default():  # the operator's own choice of where everything comes from
        return
    known = {_host(url) for url in (*(each.url for each in indexes), *_extra(), *options)}
    for url in _declared(pyproject):
        if _host(url) not in {*known, "pypi.org", "pypi.python.org", ""}:
            raise Refusal(
                "dependencies_failed",
                f"pyproject.toml takes packages from {without_login(url)}, and the public index "
                "may have a stranger's of the same names. List it under `indexes`, or in UV_INDEX.",
            )


def _declared(pyproject: str) -> list[str]:
    """An explicit index serves only the packages that name it."""
    try:
        tools = tomllib.loads(pyproject).get("tool", {})
        uv, poetry, pdm = (tools.get(name, {}) for name in ("uv", "poetry", "pdm"))
        pins = json.dumps([uv.get("sources"), poetry.get("dependencies"), poetry.get("group")])
        urls = [uv.get("index-url", ""), *uv.get("extra-index-url", [])]
        for index in (*uv.get("index", []), *poetry.get("source", []), *pdm.get("source", [])):
            is_explicit = index.get("explicit") or index.get("priority") == "explicit"
            if not is_explicit or json.dumps(index.get("name")) in pins:
                urls.append(index.get("url", ""))
    except (ValueError, TypeError, AttributeError):
        return []  # reading its dependencies says what is wrong with it
    return list(map(str, urls))


def _host(address: str) -> str:
    return without_login(address).partition("://")[2].partition("/")[0].lower()


def _extra() -> list[str]:
    return [*_listed("UV_INDEX"), *_listed("UV_EXTRA_INDEX_URL", "PIP_EXTRA_INDEX_URL")]


def _default() -> list[str]:
    return [*_listed("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")]


def _listed(*variables: str) -> Iterator[str]:
    """From the first that is set. As for uv, `NAME=URL` takes UV_INDEX_NAME_PASSWORD."""
    for entry in next(filter(None, map(inherited().get, variables)), "").split():
        name, url = named.groups() if (named := _NAMED.fullmatch(entry)) else ("", entry)
        prefix = f"UV_INDEX_{re.sub('[.-]', '_', name).upper()}"
        user, password = (inherited().get(f"{prefix}_{n}", "") for n in ("USERNAME", "PASSWORD"))
        yield _with_login(url, user, password) if user or password else url


def _with_login(url: str, user: str, password: str) -> str:
    login = f"{quote(user, safe='')}:{quote(password, safe='')}"
    return without_login(url).replace("://", f"://{login}@", 1)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _password(variable: str) -> str:
    if _OUR_KEYS.fullmatch(variable):
        message = f"`indexes` names {variable}, and no installer is given fixwright's own settings."
        raise Refusal("dependencies_failed", f"{message} Put the password in another variable.")
    if password := inherited().get(variable, "").strip():
        return password
    raise Refusal("dependencies_failed", not_set(variable, "`indexes` names it"))
