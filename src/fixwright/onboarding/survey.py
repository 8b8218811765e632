"""What a service's files say about the profile that it needs. Nothing of the service is run."""

import ast
import codecs
import posixpath
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from fixwright.domain.allowance import SecretHostRule
from fixwright.domain.record import JsonObject
from fixwright.domain.secret_files import holds_secrets
from fixwright.domain.tree import Entry, Tree
from fixwright.git import git, top_of
from fixwright.languages.python import django_project
from fixwright.onboarding.openapi import find_openapi
from fixwright.onboarding.telemetry import Telemetry, is_relevant, telemetry_of

MAX_FILE_BYTES = 256 * 1024
OPEN_DRAFTS = 5

_CONTRACTS = ("contract", "spec", "specification", "api", "readme")
_NOT_THE_SERVICE = {
    "docs",
    "doc",
    "examples",
    "scripts",
    "checks",
    "setup.py",
    "conftest.py",
    "manage.py",
}
_GENERATED = {"venv", ".venv", "env", "build", "dist", "node_modules"}
_MANIFEST = re.compile(r"(requirements[^/]*|requirements/[^/]*)\.txt|[^/]*\.(toml|ini|cfg)|go\.mod")
_SENSITIVE = re.compile(r"(.*/)?([^/]*\.(dump|sql\.gz)|secrets?\.(?!py$|go$|[cm]?[jt]s$)\w+)")
_OUTSIDE = re.compile(r"(?<![\w./-])\.\./[\w./-]*\w")
_INDEX = re.compile(
    r"""(?mx) (?: ^\s*(?:-i|--index-url|--extra-index-url)[\s=]+
                | ^\[\[tool\.(?:uv\.index|poetry\.source|pdm\.source)\]\][^\[]*?url\s*=\s*["'] )
        (https?://) (?: ([^/\s:@]*) (?::([^/\s]*))? @ )? ([^\s"']+)"""
)
_APP = re.compile(
    r"(?m)^(?:(application)\s*="
    r"|(\w+)(?:: \w+)?\s*=\s*(?:\w+\.)?(?:FastAPI|Flask|Starlette|Quart|Litestar)\("
    r"|def (create_app)\(\s*(?:\)|\w+[^,)]*=))"
)
_SERVICE_SIGNS = {
    "postgres": re.compile(r"psycopg|asyncpg|backends\.post(gres|gis)"),
    "redis": re.compile(r"(?im)^[\s\"']*(django.)?redis\b"),
}
_TEST_DATABASE = {
    "HOST": "127.0.0.1",
    "PORT": "5432",
    "USER": "postgres",
    "NAME": "postgres",
    "PASSWORD": "unchecked",
}
_REQUIRED_VARIABLE = re.compile(r"""environ\[["'](\w+)["']\](?!\s*=[^=])""")
_SET_BY_THE_SANDBOX = re.compile(r"DATABASE_URL|REDIS_URL|PG(HOST|PORT|USER|DATABASE)")


class Survey:
    def __init__(self, folder: Path, may_send: Callable[[str, str], bool]) -> None:
        """`may_send` says whether a variable of the owner's may go to an address."""
        self._folder, self._may_send = folder, may_send
        self._top = top_of(folder).resolve()
        listed = git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
        paths = listed.decode(errors="replace").split("\0")[:-1]
        self._paths = [path for path in paths if path.partition("/")[0] not in _GENERATED]
        self._tree: Tree = dict(
            self._read(lambda path: path.endswith(".py") or bool(_MANIFEST.fullmatch(path)))
        )
        self.root = git(folder, "rev-parse", "--show-prefix").decode().strip().rstrip("/") or "."
        name = re.sub(r"[^a-z0-9]+", "-", folder.resolve().name.lower())
        self.service = name.strip("-")[:63] or "service"
        self.notes: list[str] = []
        """What the owner still has to see to."""

    def _read(self, is_wanted: Callable[[str], bool]) -> Iterator[tuple[str, Entry]]:
        for path in filter(is_wanted, self._paths):
            file = self._folder / path
            with suppress(OSError):  # listed, and deleted since
                if self.is_inside(file) and file.stat().st_size <= MAX_FILE_BYTES:
                    yield path, Entry(file.read_bytes().removeprefix(codecs.BOM_UTF8))

    def is_inside(self, file: Path) -> bool:
        """Whether it is a file of the repository. A link may lead to any file of the owner's."""
        if not (file.is_file() and (real := file.resolve()).is_relative_to(self._top)):
            return False
        place = real.relative_to(self._top)
        return not (file.is_symlink() and (".git" in place.parts or holds_secrets(str(place))))

    def telemetry(self) -> Telemetry:
        texts = {path: entry.text or "" for path, entry in self._read(is_relevant)}
        return telemetry_of(texts, self._paths, self.service)

    def settings(self) -> JsonObject:
        """What crashes need: only what fixwright could not work out at each run."""
        found = {
            "version": 1,
            "service": self.service,
            "root": self.root != "." and self.root,
            "include": self._shared(),
            "hide": [
                f"/{path}"
                for path in self._paths
                if _SENSITIVE.fullmatch(path) and not holds_secrets(path)
            ],
            "indexes": self._indexes(),
            "tests": _suite_needs(self._tree, "\n".join(self._manifests().values())),
        }
        return {name: value for name, value in found.items() if value}

    def settings_for_rules(self) -> JsonObject:
        found = {
            "contract": {"path": self.contract},
            "replay": self._replay(),
            "changes": {"allow": self._allow()},
            "budget": {"open_drafts": OPEN_DRAFTS},
        }
        return {name: value for name, value in found.items() if value}

    @cached_property
    def openapi_files(self) -> list[str]:
        return find_openapi(self._folder, self._paths)

    @property
    def has_contract(self) -> bool:
        """A README may be read for rules, but is no sign that the owner wants any."""
        return self.contract in self._paths and "readme" not in self.contract.lower()

    @property
    def contract(self) -> str:
        for stem in _CONTRACTS:
            for path in sorted(self._paths, key=len):
                if re.fullmatch(rf"(docs?/)?{stem}\.(md|rst|txt)", path, re.IGNORECASE):
                    return path
        return "CONTRACT.md"

    def _manifests(self) -> dict[str, str]:
        paths = filter(_MANIFEST.fullmatch, self._tree)
        return {path: re.sub(r"(?m)(^|\s)#.*", "", self._tree[path].text or "") for path in paths}

    def _shared(self) -> list[str]:
        found = set()
        for path, text in self._manifests().items():
            for named in _OUTSIDE.findall(text):
                for start in (posixpath.dirname(path), ""):  # -r is from its file, and -e is not
                    place = posixpath.normpath(posixpath.join(start, named))
                    from_top = posixpath.normpath(f"{self.root}/{place}")
                    is_beside = place.startswith("../") and not from_top.startswith(
                        ("..", f"{self.root}/")
                    )
                    if is_beside and from_top != self.root and (self._folder / place).exists():
                        found.add(from_top)
        return sorted(found)

    def _indexes(self) -> list[JsonObject]:
        indexes: dict[str, JsonObject] = {}
        for scheme, user, password, rest in _INDEX.findall("\n".join(self._manifests().values())):
            if rest.startswith("pypi.org/") or scheme + rest in indexes:
                continue
            index = indexes[scheme + rest] = {"url": scheme + rest}
            if not user:
                self.notes.append(
                    f"If {scheme}{rest} needs a login, give it `username` and `password_env`."
                )
                continue
            variable = re.fullmatch(r"\$\{(\w+)\}", password or user)
            if password and "$" not in user:
                index["username"] = unquote(user)
            elif password:
                self.notes.append(f"Give {scheme}{rest} its `username`, which is {user} now.")
            index["password_env"] = self._password_env(variable and variable[1], scheme + rest)
            self.notes.append(f"Set {index['password_env']} wherever fixwright runs.")
            if not variable:
                self.notes.append(
                    "An index's password is committed, where tests can read it. Take it out."
                )
        return list(indexes.values())

    def _password_env(self, variable: str | None, url: str) -> str:
        if variable and self._may_send(variable, url):
            return variable
        if variable:
            allowance = SecretHostRule.of(variable, url).for_the_host
            self.notes.append(
                f"The repository would send your {variable} to {allowance.origin}. If that is "
                f"meant, name it as `password_env`, or pass `--allow-secret {allowance}`."
            )
        return "PACKAGE_INDEX_PASSWORD"

    def _replay(self) -> JsonObject:
        def likelihood(path: str) -> tuple[bool, bool, int]:
            return not path.endswith("wsgi.py"), not path.endswith("asgi.py"), path.count("/")

        for path in sorted(sorted(self._tree), key=likelihood):
            is_code = path.endswith(".py") and not re.search(r"(^|/)(test|conftest|example)", path)
            if is_code and (found := _APP.search(self._tree[path].text or "")):
                module = re.sub(r"^src/|(/__init__)?\.py$", "", path).replace("/", ".")
                if re.fullmatch(r"[^\W\d][\w.]*", module):
                    return {"app": f"{module}:{found[1] or found[2] or f'{found[3]}()'}"}
        return {}

    def _allow(self) -> list[str]:
        """The folders that hold Python, and somewhere for a regression test."""
        tops = {path.partition("/")[0] for path in self._paths if path.endswith(".py")}
        tops -= _NOT_THE_SERVICE
        patterns = {
            "/*.py" if top.endswith(".py") else f"{top}/**" for top in tops if top[0] != "."
        }
        has_others = {"go.mod", "package.json"} & {*self._paths}
        if not patterns or (has_others and not django_project.runs_own_tests(self._tree)):
            return ["**"]
        return sorted(patterns if "test/**" in patterns else patterns | {"tests/**"})


def _suite_needs(tree: Tree, manifests: str) -> JsonObject:
    """The services that the tests need, and the variables that point Django at them."""
    module = django_project.settings_module(tree)
    settings = [entry.text or "" for path, entry in tree.items() if module and "settings" in path]
    services: list[str | JsonObject] = [
        name
        for name, sign in _SERVICE_SIGNS.items()
        if any(map(sign.search, [manifests, *settings]))
    ]
    env = {name: "placeholder" for text in settings for name in _REQUIRED_VARIABLE.findall(text)}

    if "postgres" in services:
        named = {}
        for key, value in (pair for text in settings for pair in _default_database(text)):
            if variable := _variable_in(value):
                env[variable] = _TEST_DATABASE[key]
            elif key in ("USER", "NAME") and isinstance(value, ast.Constant) and value.value:
                named["user" if key == "USER" else "database"] = str(value.value)
        services[0] = {"name": "postgres", **named} if named else "postgres"
    if module and not django_project.runs_own_tests(tree) and "DJANGO_SETTINGS" not in manifests:
        env["DJANGO_SETTINGS_MODULE"] = module

    env = {
        name: value
        for name, value in env.items()
        if not (services and _SET_BY_THE_SANDBOX.fullmatch(name))
    }
    return {name: value for name, value in {"services": services, "env": env}.items() if value}


def _default_database(settings: str) -> Iterator[tuple[str, ast.expr]]:
    try:
        nodes = list(ast.walk(ast.parse(settings)))
    except (SyntaxError, ValueError):
        return
    for node in nodes:
        if isinstance(node, ast.Dict):
            pairs = zip(node.keys, node.values, strict=True)
            given = {key.value: value for key, value in pairs if isinstance(key, ast.Constant)}
            if "ENGINE" in given and "postg" in ast.unparse(given["ENGINE"]):
                yield from ((key, given[key]) for key in _TEST_DATABASE if key in given)
                return


def _variable_in(value: ast.expr) -> str | None:
    """`os.environ["X"]`, `os.getenv("X", ...)`, `env("X")` and their like."""
    found = re.search(r"""[(\[]'([A-Z][A-Z0-9_]*)'""", ast.unparse(value))
    return found[1] if found else None
